"""The constants of the whitening, from the Gaussian approximation.

A member's effects are whitened block by block, each given the earlier blocks and with the later ones integrated out.
That follows the block's own covariance exactly, and takes the later blocks' as the approximation has them. So the cost
grows with the cube of a block's size, and not of the number of traits.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesmeta.design.linear import block_diagonal, projection
from bayesmeta.numerics.simd import LANES
from bayesmeta.posterior.approximation import Approximation, Effects

# Quadratics overstate a skewed likelihood, and a one-sided one still more. Each of these shares of their precision
# about doubles such a model's effective draws.
_TRUST, _TRUST_IF_UNBOUNDED = 0.65, 0.2
# Weights below these cost more than they gain: between a member's blocks, and in what earlier effects expect.
_LEAST_CROSS, _LEAST_EXPECTED = 0.06, 1e-3
# Blocks of the covariance are whitened as one, up to this size, where the data confuse their variances this much.
_LARGEST_JOINED, _CONFUSED = 24, 0.1


class Whitening(NamedTuple):
    """One grouping's constants, by member and kind.

    Attributes
    ----------
    blocks
        The kinds of each block, from the block that is measured least. The correlations of a block's first few kinds
        depend on their own coordinates alone, or under the inverse Wishart of its last few. The best measured go there,
        or the data would confine the coordinates to a narrow, curved ridge.
    expected
        [member · kind, earlier effect], the coefficients being the first of those.
    precision, cross
        [member, kind, kind]: Λ within each block; and with earlier blocks, or zero where it is not worth its cost.
    """

    effects: Effects
    blocks: list[np.ndarray]
    precision: np.ndarray
    linear: np.ndarray
    expected: sparse.csr_array
    origin: np.ndarray
    cross: np.ndarray


def by_batch(values: np.ndarray) -> np.ndarray:
    """values[member, ...] as [batch, ..., lane], with zeros in the lanes that are left over."""
    padded = np.concatenate([values, np.zeros((-len(values) % LANES, *values.shape[1:]), values.dtype)])
    return np.moveaxis(padded.reshape(len(padded) // LANES, LANES, *values.shape[1:]), 1, -1)


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]


def _joined_blocks(effects: Effects, population: np.ndarray, spread: np.ndarray) -> list[np.ndarray]:
    """The covariance's blocks, joined by the correlation in the Fisher information on their overall scales."""
    root = np.linalg.cholesky(population)
    learned = ((np.eye(len(root)) - root.T @ spread @ root) ** 2).sum(axis=0)
    blocks = effects.grouping.covariance.blocks
    while len(blocks) > 1:
        member = np.array([np.isin(np.arange(len(root)), kinds) for kinds in blocks], float)
        information, size = member @ learned @ member.T + np.eye(len(blocks)), member.sum(axis=1)
        confusion = np.tril(information / np.sqrt(np.outer(np.diag(information), np.diag(information))), -1)
        later, earlier = np.unravel_index(
            (confusion * (size[:, None] + size <= _LARGEST_JOINED)).argmax(), confusion.shape
        )
        if confusion[later, earlier] < _CONFUSED:
            break
        blocks[earlier] = np.append(blocks[earlier], blocks.pop(later))
    return blocks


def _whitening(effects: Effects, trust: np.ndarray, expected: sparse.csr_array, earlier: np.ndarray) -> Whitening:
    population = np.linalg.inv(effects.covariance)
    spread = np.linalg.inv(population + np.sqrt(trust[:, None] * trust[..., None]) * effects.precision)
    measured = effects.measured
    blocks = [kinds[np.argsort(-measured[kinds])] for kinds in _joined_blocks(effects, population, spread)]
    blocks = [kinds[::-1] if effects.grouping.covariance.shape is None else kinds for kinds in blocks]
    blocks.sort(key=lambda kinds: measured[kinds].mean())
    order, inverse, factor = np.concatenate(blocks), np.zeros(spread.shape), np.zeros(spread.shape)
    inverse[:, order[:, None], order] = np.linalg.inv(np.linalg.cholesky(spread[:, order[:, None], order]))
    label = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))[np.argsort(order)]
    rows = (inverse * (label[:, None] == label)).mT @ inverse
    total, cross = rows * (label[:, None] == label), rows * (label[:, None] > label)
    for kinds in blocks:
        factor[:, kinds[:, None], kinds] = np.linalg.cholesky(total[:, kinds[:, None], kinds])
    pull = cross**2 * np.diagonal(spread, axis1=1, axis2=2)[:, None] / np.diagonal(total, axis1=1, axis2=2)[..., None]
    cross *= np.repeat(by_batch(pull).mean(axis=-1) > _LEAST_CROSS**2, LANES, axis=0)[: len(cross)]
    centre = _times(spread, trust * effects.pull)
    precision, usual = total - population, (expected @ earlier).reshape(centre.shape)
    linear = _times(total + cross, centre) + _times(precision + cross, usual)
    origin = np.linalg.solve(factor, (total + cross) @ (effects.mean - centre)[..., None])[..., 0]
    return Whitening(effects, blocks, precision, linear, expected, origin, cross)


def whitenings(approximation: Approximation, x: sparse.csr_array) -> list[Whitening]:
    """A participant's traits move with what the design expects of them. Items move as the approximation has it."""
    weight, found = np.diagonal(approximation.quadratics.precision, axis1=1, axis2=2).ravel(), []
    columns, earlier, response = x, approximation.coefficient, np.zeros((0, x.shape[1]))
    for effects in approximation.effects:
        grouping = effects.grouping
        expected = projection(grouping.z, grouping.is_overall, columns, weight)
        if effects is not approximation.effects[-1]:
            total = np.linalg.inv(effects.covariance) + effects.precision
            gain = block_diagonal(np.linalg.solve(effects.precision + 1e-3 * total, total))
            by_items = expected[:, x.shape[1] :]
            expected = sparse.hstack(
                [sparse.csr_array(-gain @ effects.response - by_items @ response), by_items], "csr"
            )
        expected.data[np.abs(expected.data) < _LEAST_EXPECTED] = 0
        expected.eliminate_zeros()
        found.append(_whitening(effects, np.where(effects.unbounded, _TRUST_IF_UNBOUNDED, _TRUST), expected, earlier))
        columns, earlier = sparse.hstack([columns, grouping.z], "csr"), np.append(earlier, effects.mean)
        response = np.vstack([response, effects.response])
    return found

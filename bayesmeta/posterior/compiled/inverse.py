"""From draws back to the sampler's coordinates, and the constant that the compiled density leaves out."""

import numpy as np

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.numerics.jit import announced, jit
from bayesmeta.numerics.memory import call_at
from bayesmeta.numerics.simd import LANES
from bayesmeta.posterior.compiled.assembly import Compiled
from bayesmeta.posterior.compiled.callback import CompiledDensity
from bayesmeta.posterior.compiled.covariance import partial_coordinates, sd_coordinate
from bayesmeta.posterior.compiled.density import work_layout
from bayesmeta.posterior.compiled.inputs import Blocks
from bayesmeta.posterior.compiled.walls import KEPT

_ROUNDS, _CLOSE, _LONGEST = 300, 1e-7, 0.4


@jit
def _solve_effects(
    address: int,
    context: int,
    blocks: Blocks,
    place: np.ndarray,
    walled: np.ndarray,
    factors: np.ndarray,
    kept: np.ndarray,
    wanted: np.ndarray,
    points: np.ndarray,
) -> None:
    """Newton's method for each point's z. A block's effects are linear in its own, and eased where they are `walled`.

    Each call of the density leaves the whitening's `factors` and what the walls have `kept` up to date.
    """
    size, first = points.shape[1], points.shape[1] - len(place)
    found, gap, step = np.empty(size), np.zeros(blocks.effect[-1]), np.zeros(blocks.effect[-1])
    for draw in range(len(points)):
        for _ in range(_ROUNDS):
            call_at(address, (context, -size, points[draw].ctypes.data, found.ctypes.data))
            for i in range(len(place)):
                gap[place[i]] = wanted[draw, first + i] - found[first + i]
            for i in range(len(walled)):
                gap[walled[i]] = min(max(gap[walled[i]] / kept[i * KEPT + 1], -_LONGEST), _LONGEST)
            widest = 0.0
            for b in range(len(blocks.members)):
                kinds = blocks.kind[b + 1] - blocks.kind[b]
                for member in range(blocks.members[b]):
                    row, lane = member // LANES * kinds, member % LANES
                    at, square = blocks.effect[b] + row * LANES + lane, blocks.square[b] + row * kinds * LANES + lane
                    for j in range(kinds):
                        moved = gap[at + j * LANES] / factors[square + (j * kinds + j) * LANES]
                        for k in range(j + 1, kinds):
                            moved += factors[square + (k * kinds + j) * LANES] * gap[at + k * LANES]
                        step[at + j * LANES], widest = moved, max(widest, abs(moved))
            if widest < _CLOSE:
                break
            for i in range(len(place)):
                points[draw, first + i] += step[place[i]]


def points_of(compiled: Compiled, draws: Draws) -> np.ndarray:
    """points[draw, coordinate] at which the compiled density gives these flattened draws."""
    posterior, density = compiled.posterior, CompiledDensity(compiled.posterior, compiled.order)
    vectors = np.hstack([getattr(draws, name).reshape(len(draws), -1) for name in Draws.dims()])
    wanted, points = np.ascontiguousarray(vectors[:, np.argsort(compiled.order)]), np.zeros(vectors.shape)
    prior, blocks, known = posterior.coefficients, posterior.blocks, len(posterior.coefficients.centre)
    points[:, :known] = np.linalg.solve(prior.mix, (wanted[:, :known] - prior.centre).T).T
    at = known + blocks.kind[-1]
    points[:, known:at] = sd_coordinate(wanted[:, known:at])
    for b, inverted in enumerate(blocks.inverted):
        label, span = posterior.priors.label[slice(*blocks.kind[b : b + 2])], slice(*at + blocks.pair[b : b + 2])
        pairs, matrix = (
            np.nonzero(np.tril(label[:, None] == label, -1)),
            np.tile(np.eye(len(label)), (len(draws), 1, 1)),
        )
        matrix[:, *pairs] = matrix[:, *pairs[::-1]] = wanted[:, span]
        points[:, span] = partial_coordinates(np.linalg.inv(matrix) if inverted else matrix, pairs)
    factors, kept, _ = work_layout(posterior)
    with announced():
        _solve_effects(
            density.address,
            density.context,
            blocks,
            posterior.sites.place,
            posterior.walls.effect,
            density.work[factors:],
            density.work[kept:],
            wanted,
            points,
        )
    return points


def log_constant(compiled: Compiled, design: Design, rng: np.random.Generator) -> tuple[float, float]:
    """What makes the compiled density that of the points and the data together, and its Monte Carlo error."""
    prior = compiled.posterior.coefficients
    normal = len(prior.sd) + len(compiled.posterior.sites.place)
    total = np.log(np.diag(prior.mix) / prior.sd).sum() - normal * np.log(2 * np.pi) / 2
    total -= sum(part.log_volume + part.log_total for part in (design.covariance, design.item_covariance))
    left, error = design.covariance.log_untapered(rng)
    return float(total - left), error

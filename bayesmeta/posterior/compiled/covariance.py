"""One block's covariance in the sampler's coordinates, with its prior.

The coordinates are each kind's SD, s = `standard_deviation`(u), and the partial correlations tanh(y) that build a
correlation matrix F Fᵀ. It is the one in which the prior makes them independent: the covariance's under LKJ, and the
precision's under the inverse Wishart, where the block is `inverted`. Let S be F Fᵀ or its inverse, so that it has the
covariance's correlations. Then the precision is Q = D S⁻¹ D with D = sqrt(diag(S)) / s, and the log prior is

    - Σ pair_weight · log cosh y  +  Σ f(-log D)  -  Σ (taper · s)⁴,

with f tabulated by `design.covariance_prior`. Pairs run row by row below the diagonal.

A block's `room` is [matrix, kind, kind], with rows padded to a whole number of lanes, and starts as zeros.
"""

import math

import numpy as np

from bayesmeta.numerics.interpolation import tabulated
from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import fast_exp, fast_log
from bayesmeta.numerics.simd import LANES, as_lanes, if_less, load, repeat, store
from bayesmeta.posterior.compiled.inputs import CovariancePriors

# Between these two an SD is sampled on a linear scale, which has no steep wall. Beyond them the scale is
# logarithmic, for the boundary at zero and for the prior's heavy tail.
SD_UNIT, SD_BEND = 0.25, 0.7
#: The matrices in a room: Q, the gradient by Q, S, F, and two to work in.
Q, BY_Q, SHAPE, _FACTOR, _FIRST, _SECOND, MATRICES = range(7)


@inline
def standard_deviation(u: float) -> tuple[float, float, float]:
    """s; d log s / du; and the derivative of the log of that, which is the Jacobian's share of the gradient."""
    soft, slope = softplus(u)
    grown = math.expm1(SD_UNIT * soft / SD_BEND)
    sinh = 0.5 * (grown + grown / (1 + grown))
    cosh = 1 + grown - sinh
    log_slope = SD_UNIT * slope * cosh / (SD_BEND * sinh)
    return SD_BEND * sinh, log_slope, 1 - slope - log_slope / (cosh * cosh)


def sd_coordinate(s: np.ndarray) -> np.ndarray:
    """The u that gives these SDs."""
    return np.log(np.expm1(np.arcsinh(s / SD_BEND) * SD_BEND / SD_UNIT))


def partial_coordinates(matrix: np.ndarray, pairs: tuple[np.ndarray, ...]) -> np.ndarray:
    """The y[..., pair] that gives the correlations of matrix[..., kind, kind]."""
    factor = np.linalg.cholesky(matrix)
    rest = np.sqrt(np.cumsum(factor[..., ::-1] ** 2, axis=-1))[..., ::-1]
    return np.arctanh(factor[..., pairs[0], pairs[1]] / rest[..., pairs[0], pairs[1]])


@inline
def natural(u: np.ndarray, y: np.ndarray, sd: np.ndarray, angle: np.ndarray) -> None:
    """Fill in sd[kind] with what `standard_deviation` gives, and angle[:, pair] with tanh, 1 / cosh and log cosh."""
    for j in range(len(u)):
        sd[j, 0], sd[j, 1], sd[j, 2] = standard_deviation(u[j])
    for i in range(0, len(y), LANES):
        lanes = load(y, i)
        shrunk = fast_exp(-abs(lanes))
        share = 2.0 / (1.0 + shrunk * shrunk)
        store(angle[0], i, if_less(lanes, 0.0, 1.0 - share, share - 1.0))
        store(angle[1], i, share * shrunk)
        store(angle[2], i, abs(lanes) - fast_log(share))


@lean
def _multiply(room: np.ndarray, left: int, right: int, out: int) -> None:
    """room[out] = room[left]ᵀ room[right]."""
    rows = as_lanes(room)
    for i in range(room.shape[1]):
        for stretch in range(rows.shape[2]):
            part = repeat(0.0)
            for m in range(room.shape[1]):
                part += room[left, m, i] * rows[right, m, stretch]
            rows[out, i, stretch] = part


@lean
def fill_precision(
    inverted: int, label: np.ndarray, sd: np.ndarray, angle: np.ndarray, pair: int, room: np.ndarray
) -> None:
    """Fill in F, S and Q, from the block's labels and rows of `sd`, and its angles, which start at `pair`."""
    rows, scale = as_lanes(room), scratch(1, len(sd))[0]
    for j in range(len(sd)):
        rest = 1.0
        for k in range(j):
            if label[j] == label[k]:
                room[_FACTOR, j, k] = room[_FIRST, k, j] = rest * angle[0, pair]
                rest, pair = rest * angle[1, pair], pair + 1
        room[_FACTOR, j, j], room[_FIRST, j, j], room[_SECOND, j, j] = rest, rest, 1.0
        for stretch in range(j // LANES + 1):
            part = rows[_SECOND, j, stretch]
            for k in range(stretch * LANES, j):
                part -= room[_FACTOR, j, k] * rows[_SECOND, k, stretch]
            rows[_SECOND, j, stretch] = part * (1 / rest)
    _multiply(room, _SECOND, _SECOND, SHAPE if inverted else Q)
    _multiply(room, _FIRST, _FIRST, Q if inverted else SHAPE)
    for j in range(len(sd)):
        scale[j] = math.sqrt(room[SHAPE, j, j]) / sd[j, 0]
    for j in range(len(sd)):
        for k in range(len(sd)):
            room[Q, j, k] *= scale[j] * scale[k]


@lean
def write_natural(label: np.ndarray, sd: np.ndarray, room: np.ndarray, out_sd: np.ndarray, out: np.ndarray) -> None:
    """Write the block's SDs, and its pairs' correlations."""
    shape, pair = room[SHAPE], 0
    for j in range(len(sd)):
        out_sd[j] = sd[j, 0]
        for k in range(j):
            if label[j] == label[k]:
                out[pair], pair = shape[j, k] / math.sqrt(shape[j, j] * shape[k, k]), pair + 1


@lean
def add_natural_gradient(
    label: np.ndarray, sd: np.ndarray, by_sd: np.ndarray, by_correlation: np.ndarray, room: np.ndarray
) -> None:
    """The adjoint of `write_natural`. With G the gradient by the covariance Σ, that by Q gains -Σ G Σ."""
    size, shape, pair = len(sd), room[SHAPE], 0
    sigma, by_sigma, row = scratch(size, size), scratch(size, size), scratch(1, size)[0]
    for j in range(size):
        by_sigma[j, j] += by_sd[j] / (2 * sd[j, 0])
        for k in range(j + 1):
            sigma[j, k] = sigma[k, j] = shape[j, k] / math.sqrt(shape[j, j] * shape[k, k]) * sd[j, 0] * sd[k, 0]
            if k < j and label[j] == label[k]:
                by_sigma[j, k] = by_sigma[k, j] = half = by_correlation[pair] / (2 * sd[j, 0] * sd[k, 0])
                by_sigma[j, j] -= half * sigma[j, k] / sd[j, 0] ** 2
                by_sigma[k, k] -= half * sigma[j, k] / sd[k, 0] ** 2
                pair += 1
    for j in range(size):
        for k in range(size):
            row[k] = 0.0
            for m in range(size):
                row[k] += sigma[j, m] * by_sigma[m, k]
        for k in range(size):
            for m in range(size):
                room[BY_Q, j, k] -= row[m] * sigma[m, k]


@lean
def log_prior(
    priors: CovariancePriors,
    inverted: int,
    kind: int,
    pair: int,
    members: int,
    sd: np.ndarray,
    angle: np.ndarray,
    room: np.ndarray,
    by_u: np.ndarray,
    by_y: np.ndarray,
) -> float:
    """The log prior plus members/2 · log|Q|, for the block whose kinds start at `kind`, and whose pairs end at `pair`.

    Writes its gradient, with the symmetric one in room[BY_Q] carried back.
    """
    size, total, scale = room.shape[1], 0.0, scratch(1, room.shape[1])[0]
    for j in range(size):
        i = kind + j
        scale[j] = math.sqrt(room[SHAPE, j, j]) / sd[i, 0]
        log_scale = math.log(scale[j])
        density, slope = tabulated(priors.table[i], -log_scale)
        penalty = (priors.taper[i] * sd[i, 0]) ** 4
        total += density - penalty + math.log(sd[i, 1]) + members * log_scale
        by_log_scale = members - slope
        for k in range(size):
            by_log_scale += 2 * room[BY_Q, j, k] * room[Q, j, k]
        by_u[i] = sd[i, 2] - (by_log_scale + 4 * penalty) * sd[i, 1]
        for k in range(size):
            room[_FIRST, j, k] = -by_log_scale / room[SHAPE, j, j] * room[SHAPE, j, k]
    if not inverted:
        _multiply(room, BY_Q, Q, _FIRST)
    _multiply(room, SHAPE if inverted else Q, _FIRST, _SECOND)
    # That becomes twice the gradient by F Fᵀ.
    for j in range(size):
        for k in range(size):
            both, found = scale[j] * scale[k], room[_SECOND, j, k]
            room[_SECOND, j, k] = found + 2 * room[BY_Q, j, k] * both if inverted else -2 * found / both
    _multiply(room, _SECOND, _FACTOR, _FIRST)
    factor, by_factor = room[_FACTOR], room[_FIRST]
    for j in range(size - 1, -1, -1):
        rest, later = factor[j, j], by_factor[j, j] * factor[j, j]
        for k in range(j - 1, -1, -1):
            if priors.label[kind + j] == priors.label[kind + k]:
                pair -= 1
                weight = priors.pair_weight[pair] + (members if inverted else -members)
                total -= weight * angle[2, pair]
                by_y[pair] = by_factor[j, k] * rest * angle[1, pair] - angle[0, pair] * (later + weight)
                later += by_factor[j, k] * factor[j, k]
                rest /= angle[1, pair]
    return total

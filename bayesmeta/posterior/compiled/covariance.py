"""One block's covariance in the sampler's coordinates, with its prior.

The coordinates are each kind's SD, s = `standard_deviation`(u), and the partial correlations tanh(y) that build the
correlation matrix R. The precision is Q = D R⁻¹ D, with D = diag(1 / s). Both priors on offer have the log density

    - Σ pair_weight · log cosh y  -  ½ inflation_weight · Σ log v  +  Σ f(log s - ½ log v),

with f tabulated. Under the inverse Wishart v = diag(R⁻¹), and under LKJ v = 1 and the inflation weight is zero.
`design.covariance_prior` derives them. Pairs run row by row below the diagonal.

A block's `room` is [matrix, kind, kind], with rows padded to a whole number of lanes, and starts as zeros.
"""

import math

import numpy as np

from bayesmeta.numerics.interpolation import tabulated
from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import fast_exp, fast_log
from bayesmeta.numerics.simd import LANES, as_lanes, if_less, load, repeat, store
from bayesmeta.posterior.compiled.inputs import CovariancePriors

# Between these two an SD is sampled on a linear scale, which has no steep wall. Beyond them the scale is
# logarithmic, for the boundary at zero and for the prior's heavy tail.
SD_UNIT, SD_BEND = 0.25, 0.7
#: The matrices in a room: Q, the gradient by Q, R's Cholesky factor, and two to work in.
Q, BY_Q, FACTOR, _FIRST, _SECOND, MATRICES = range(6)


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
    """The y that gives a matrix's correlations."""
    factor = np.linalg.cholesky(matrix)
    return np.arctanh(factor[pairs] / np.sqrt(np.cumsum(factor[:, ::-1] ** 2, axis=1)[:, ::-1][pairs]))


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
def fill_precision(label: np.ndarray, sd: np.ndarray, angle: np.ndarray, pair: int, room: np.ndarray) -> None:
    """Fill in the factor and Q, from the block's labels and rows of `sd`, and its angles, which start at `pair`."""
    rows = as_lanes(room)
    for j in range(len(sd)):
        rest = 1.0
        for k in range(j):
            if label[j] == label[k]:
                room[FACTOR, j, k] = rest * angle[0, pair]
                rest, pair = rest * angle[1, pair], pair + 1
        room[FACTOR, j, j], room[_FIRST, j, j] = rest, 1 / sd[j, 0]
        for stretch in range(j // LANES + 1):
            part = rows[_FIRST, j, stretch]
            for k in range(stretch * LANES, j):
                part -= room[FACTOR, j, k] * rows[_FIRST, k, stretch]
            rows[_FIRST, j, stretch] = part * (1 / rest)
    _multiply(room, _FIRST, _FIRST, Q)


@lean
def log_prior(
    priors: CovariancePriors,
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
    size, total = room.shape[1], 0.0
    for j in range(size):
        i, log_s, inflation_weight = kind + j, math.log(sd[kind + j, 0]), priors.inflation_weight[kind + j]
        log_w = -0.5 * math.log(room[Q, j, j]) if inflation_weight else log_s
        density, slope = tabulated(priors.table[i], log_w)
        total += density + math.log(sd[i, 1]) - inflation_weight * (log_s - log_w) - members * log_s
        by_log_s = slope - members
        for k in range(size):
            by_log_s -= 2 * room[BY_Q, j, k] * room[Q, j, k]
        by_u[i] = by_log_s * sd[i, 1] + sd[i, 2]
        if inflation_weight:
            room[BY_Q, j, j] -= 0.5 * (slope + inflation_weight) / room[Q, j, j]
    _multiply(room, BY_Q, Q, _FIRST)
    _multiply(room, Q, _FIRST, _SECOND)
    for j in range(size):
        for k in range(size):
            room[_SECOND, j, k] *= -2 * sd[kind + j, 0] * sd[kind + k, 0]
    _multiply(room, _SECOND, FACTOR, _FIRST)
    factor, by_factor = room[FACTOR], room[_FIRST]
    for j in range(size - 1, -1, -1):
        rest, later = factor[j, j], by_factor[j, j] * factor[j, j]
        for k in range(j - 1, -1, -1):
            if priors.label[kind + j] == priors.label[kind + k]:
                pair -= 1
                weight = priors.pair_weight[pair] - members
                total -= weight * angle[2, pair]
                by_y[pair] = by_factor[j, k] * rest * angle[1, pair] - angle[0, pair] * (later + weight)
                later += by_factor[j, k] * factor[j, k]
                rest /= angle[1, pair]
    return total

"""The traits' covariance in the sampler's coordinates, with its prior.

The coordinates are each trait's total SD, s = `standard_deviation`(u), and the partial correlations tanh(y)
that build R, the correlation matrix of the *precision*. With v = diag(R⁻¹) the precision is
Q = D R D, D = sqrt(v) / s. Both of the priors on offer then have the log density

    - Σ pair_weight · log cosh y  +  Σ inflation_weight · log v  +  Σ f(log s - conditional · ½ log v),

with f tabulated. `design.covariance_prior` derives the weights and f.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import fast_exp, fast_log
from bayesmeta.numerics.simd import LANES, as_lanes, if_less, load, repeat, store

# Between these two an SD is sampled on a linear scale, which has no steep wall. Beyond them the scale is
# logarithmic, for the boundary at zero and for the prior's heavy tail.
SD_UNIT, SD_BEND = 0.25, 0.7
TABLE_START, TABLE_STEP, TABLE_SIZE = -12.0, 0.05, 341


class CovariancePrior(NamedTuple):
    """Place j holds trait `order[j]`. `pair[j, k]`, for k < j, indexes y, or is -1 where the two are independent.

    The covariance of the last few places depends only on their own coordinates. The best measured traits
    therefore go last, or the data would confine the coordinates to a narrow, curved ridge.
    """

    order: np.ndarray
    pair: np.ndarray
    pair_weight: np.ndarray
    inflation_weight: np.ndarray
    conditional: float
    table: np.ndarray


class Parts(NamedTuple):
    """Q; the Cholesky factor of R; R⁻¹; the diagonal of D; and rows of tanh, 1 / cosh and log cosh of y."""

    q: np.ndarray
    factor: np.ndarray
    inverse: np.ndarray
    scale: np.ndarray
    angle: np.ndarray


@jit
def tabulated(table: np.ndarray, x: float) -> tuple[float, float]:
    """Cubic interpolation of rows (value, slope), straight beyond the ends, with its derivative."""
    position = (x - TABLE_START) / TABLE_STEP
    if not 0 < position < TABLE_SIZE - 1:
        i = 0 if position <= 0 else TABLE_SIZE - 1
        return table[i, 0] + table[i, 1] * (position - i) * TABLE_STEP, table[i, 1]
    i = int(position)
    w, rise = position - i, table[i + 1, 0] - table[i, 0]
    left, right = table[i, 1] * TABLE_STEP, table[i + 1, 1] * TABLE_STEP
    square, cube = 3 * rise - 2 * left - right, left + right - 2 * rise
    return table[i, 0] + w * (left + w * (square + w * cube)), (left + w * (2 * square + 3 * w * cube)) / TABLE_STEP


@jit
def standard_deviation(u: float) -> tuple[float, float, float]:
    """s; d log s / du; and the derivative of the log of that, which is the Jacobian's share of the gradient."""
    soft, slope = softplus(u)
    stretched = SD_UNIT * soft / SD_BEND
    log_slope = SD_UNIT * slope / (SD_BEND * math.tanh(stretched))
    return SD_BEND * math.sinh(stretched), log_slope, 1 - slope - log_slope / math.cosh(stretched) ** 2


def sd_coordinate(s: np.ndarray) -> np.ndarray:
    """The u that gives these SDs."""
    return np.log(np.expm1(np.arcsinh(s / SD_BEND) * SD_BEND / SD_UNIT))


@jit
def _square(size: int) -> np.ndarray:
    """A matrix of zeros whose rows are padded to a whole number of lanes."""
    return np.zeros((size, size + -size % LANES))


@jit
def _product(left: np.ndarray, right: np.ndarray, flip_left: bool) -> np.ndarray:
    out = _square(len(left))
    rows, given = as_lanes(out), as_lanes(right)
    for i in range(len(left)):
        for block in range(rows.shape[1]):
            part = repeat(0.0)
            for m in range(len(left)):
                part += (left[m, i] if flip_left else left[i, m]) * given[m, block]
            rows[i, block] = part
    return out


@jit
def precision(prior: CovariancePrior, u: np.ndarray, y: np.ndarray) -> Parts:
    size, angle = len(u), np.empty((3, len(y)))
    for i in range(0, len(y), LANES):
        own = load(y, i)
        shrunk = fast_exp(-abs(own))
        share = 2.0 / (1.0 + shrunk * shrunk)
        store(angle[0], i, if_less(own, 0.0, 1.0 - share, share - 1.0))
        store(angle[1], i, share * shrunk)
        store(angle[2], i, abs(own) - fast_log(share))
    factor, flipped, root, q, scale = (
        _square(size),
        _square(size),
        _square(size),
        np.empty((size, size)),
        np.empty(size),
    )
    rows = as_lanes(root)
    for j in range(size):
        rest = 1.0
        for k in range(j):
            i = prior.pair[j, k]
            if i >= 0:
                factor[j, k] = flipped[k, j] = rest * angle[0, i]
                rest *= angle[1, i]
        factor[j, j] = flipped[j, j] = rest
        root[j, j] = 1.0
        for block in range(j // LANES + 1):
            part = rows[j, block]
            for k in range(block * LANES, j):
                part -= factor[j, k] * rows[k, block]
            rows[j, block] = part * (1 / rest)
    inverse, correlation = _product(root, root, True), _product(factor, flipped, False)
    for j in range(size):
        scale[j] = math.sqrt(inverse[j, j]) / standard_deviation(u[j])[0]
    for j in range(size):
        for k in range(size):
            q[j, k] = correlation[j, k] * scale[j] * scale[k]
    return Parts(q, factor, inverse, scale, angle)


@jit
def log_prior(
    prior: CovariancePrior,
    u: np.ndarray,
    parts: Parts,
    people: int,
    by_q: np.ndarray,
    by_u: np.ndarray,
    by_y: np.ndarray,
) -> float:
    """The log prior plus people/2 · log|Q|. Writes its gradient, with a symmetric gradient by Q carried back."""
    q, factor, inverse, scale, angle = parts
    size, total = len(u), 0.0
    weighted = _square(size)
    for j in range(size):
        s, log_slope, bend = standard_deviation(u[j])
        log_v = math.log(inverse[j, j])
        density, slope = tabulated(prior.table[j], math.log(s) - 0.5 * prior.conditional * log_v)
        total += density + math.log(log_slope) + prior.inflation_weight[j] * log_v + people * math.log(scale[j])
        by_log_scale = float(people)
        for k in range(size):
            by_log_scale += 2 * by_q[j, k] * q[j, k]
        by_u[j] = (slope - by_log_scale) * log_slope + bend
        by_v = (prior.inflation_weight[j] + 0.5 * (by_log_scale - prior.conditional * slope)) / inverse[j, j]
        for k in range(size):
            weighted[j, k] = -by_v * inverse[j, k]
    by_r = _product(inverse, weighted, False)
    for j in range(size):
        for k in range(size):
            by_r[j, k] += by_q[j, k] * scale[j] * scale[k]
    by_factor = _product(factor, by_r, True)
    for j in range(size):
        rest, later = factor[j, j], 2 * by_factor[j, j] * factor[j, j]
        for k in range(j - 1, -1, -1):
            i = prior.pair[j, k]
            if i >= 0:
                weight = prior.pair_weight[i] + people
                total -= weight * angle[2, i]
                by_y[i] = 2 * by_factor[k, j] * rest * angle[1, i] - angle[0, i] * (later + weight)
                later += 2 * by_factor[k, j] * factor[j, k]
                rest /= angle[1, i]
    return total

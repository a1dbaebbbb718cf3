"""The likelihood of BIM, which its recall and recognition forms share.

Predicted confidence is Φ(a x + b), with a = P_exp / sqrt(1 - P_exp) and b = Φ⁻¹(M_conf) sqrt(1 + a²). Given x, an
outcome has the probability Φ((mean + rho x) / sqrt(1 - rho²)).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bayesmeta.families.bim_reports import log_reports
from bayesmeta.numerics.bivariate_normal import CORRELATION, HIGH, LOW, MEAN, log_strips
from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.kernel import BatchKernel
from bayesmeta.numerics.links import correlation
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.normal import cdf_pdf
from bayesmeta.numerics.simd import LANES, Lanes, clipped, if_less, load, store

# P_exp stops 3e-7 short of 0 and of 1.
WEIGHT_LIMIT = 5.0
# Discrete ratings are taken this many at a time.
_STRETCH = 64
_HUGE = 1e300


class Outcome(NamedTuple):
    """How an outcome depends on t, in which element 0 is P_exp.

    The elements that are its M_conf and rho; the sign of rho; and the weights of the last two elements in its mean.
    """

    m_conf: int
    rho: int
    sign: float
    weight: float
    last_weight: float


_M_CONF, _RHO, _SIGN, _WEIGHT, _LAST_WEIGHT, _FACTS = range(6)


def kernel_constants(outcomes: Sequence[Outcome], levels: int, scale: np.ndarray) -> np.ndarray:
    """`scale` holds the criteria between the levels or, with one level, what `interval_of` takes."""
    ends = [[-np.inf], scale, [np.inf]] if levels > 1 else [scale]
    return np.concatenate([[levels, len(outcomes)], np.ravel(outcomes), *ends])


@inline
def _arguments(t: np.ndarray, unit: int, outcomes: np.ndarray, k: int) -> tuple[float, float, float, float]:
    """An outcome's probits of P_exp and M_conf, its mean, and its rho on the link scale."""
    mean = outcomes[k, _WEIGHT] * t[unit, t.shape[1] - 2] + outcomes[k, _LAST_WEIGHT] * t[unit, t.shape[1] - 1]
    rho = outcomes[k, _SIGN] * t[unit, np.uint32(outcomes[k, _RHO])]
    return t[unit, 0], t[unit, np.uint32(outcomes[k, _M_CONF])], mean, rho


@inline
def _add_gradient(gradient: np.ndarray, unit: int, outcomes: np.ndarray, k: int, by: tuple[float, ...]) -> None:
    """The adjoint of `_arguments`."""
    gradient[unit, 0] += by[0]
    gradient[unit, np.uint32(outcomes[k, _M_CONF])] += by[1]
    gradient[unit, gradient.shape[1] - 2] += outcomes[k, _WEIGHT] * by[2]
    gradient[unit, gradient.shape[1] - 1] += outcomes[k, _LAST_WEIGHT] * by[2]
    gradient[unit, np.uint32(outcomes[k, _RHO])] += outcomes[k, _SIGN] * by[3]


@inline
def _line(t_exp: Lanes, t_conf: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes]:
    """a and b; then a's derivative by t_exp, and b's by t_exp and by t_conf."""
    p_exp, density = cdf_pdf(clipped(t_exp, WEIGHT_LIMIT))
    steep = 1.0 / np.sqrt(1.0 - p_exp)
    a = p_exp * steep
    a_slope = if_less(WEIGHT_LIMIT, abs(t_exp), 0.0, density * (1.0 - 0.5 * p_exp) * steep * steep * steep)
    spread = np.sqrt(1.0 + a * a)
    return a, t_conf * spread, a_slope, t_conf * a * a_slope / spread, spread


@lean
def _discrete(given: np.ndarray, strips: np.ndarray, logp: np.ndarray, slopes: np.ndarray, by: np.ndarray) -> None:
    """Fill in logp, and replace the `_arguments` in given[:, rating] by its derivatives by them.

    strips[LOW] and strips[HIGH] come with the ratings' criteria. The rest is room to work in.
    """
    for i in range(0, len(logp), LANES):
        a, b, a_slope, b_slope, spread = _line(load(given[0], i), load(given[1], i))
        (rho, rho_slope), scale = correlation(load(given[3], i)), 1.0 / a
        store(strips[LOW], i, (load(strips[LOW], i) - b) * scale)
        store(strips[HIGH], i, (load(strips[HIGH], i) - b) * scale)
        store(strips[MEAN], i, load(given[2], i))
        store(strips[CORRELATION], i, rho)
        store(slopes[0], i, a_slope * scale)
        store(slopes[1], i, b_slope * scale)
        store(slopes[2], i, spread * scale)
        store(slopes[3], i, rho_slope)
    log_strips(strips, logp, by)
    for i in range(0, len(logp), LANES):
        by_low, by_high = load(by[LOW], i), load(by[HIGH], i)
        by_scale = by_low * clipped(load(strips[LOW], i), _HUGE) + by_high * clipped(load(strips[HIGH], i), _HUGE)
        store(given[0], i, -by_scale * load(slopes[0], i) - (by_low + by_high) * load(slopes[1], i))
        store(given[1], i, -(by_low + by_high) * load(slopes[2], i))
        store(given[2], i, load(by[MEAN], i))
        store(given[3], i, load(by[CORRELATION], i) * load(slopes[3], i))


@jit
def _continuous(
    arguments: tuple[float, ...], rounding: np.ndarray, value: np.ndarray, count: np.ndarray, logp: np.ndarray
) -> tuple[float, float, float, float]:
    """Fill in logp for one outcome's ratings. Returns the gradient of sum(count * logp) by the `_arguments`."""
    (a, b, a_slope, b_slope, spread), (rho, rho_slope) = _line(arguments[0], arguments[1]), correlation(arguments[3])
    by_a, by_b, by_mean, by_rho = log_reports(a, b, arguments[2], rho, rounding, value, count, logp)
    return by_a * a_slope + by_b * b_slope, by_b * spread, by_mean, by_rho * rho_slope


@BatchKernel
def confidence_kernel(
    t: np.ndarray,
    start: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> float:
    levels, outcomes = np.uint32(constants[0]), view(constants, 2, (int(constants[1]), _FACTS))
    scale = constants[2 + outcomes.size :]
    if levels == 1:
        for unit in range(len(t)):
            first = start[unit]
            for last in range(first + 1, start[unit + 1] + 1):
                if last == start[unit + 1] or category[last] != category[first]:
                    k, rows, first = category[first], slice(first, last), last
                    found = _continuous(_arguments(t, unit, outcomes, k), scale, value[rows], count[rows], logp[rows])
                    _add_gradient(gradient, unit, outcomes, k, found)
        return 0.0
    work, owners, unit = scratch(16, _STRETCH), scratch(2, _STRETCH), 0
    given, strips = work[:4], work[4:8]
    for first in range(start[0], start[-1], _STRETCH):
        size = min(_STRETCH, start[-1] - first)
        for i in range(size):
            while start[unit + 1] <= first + i:
                unit += 1
            outcome, level = divmod(np.uint32(category[first + i]), levels)
            given[0, i], given[1, i], given[2, i], given[3, i] = _arguments(t, unit, outcomes, outcome)
            strips[LOW, i], strips[HIGH, i], owners[0, i], owners[1, i] = scale[level], scale[level + 1], unit, outcome
        _discrete(given, strips, logp[first : first + size], work[8:12], work[12:])
        for i in range(size):
            n = count[first + i]
            by = n * given[0, i], n * given[1, i], n * given[2, i], n * given[3, i]
            _add_gradient(gradient, np.uint64(owners[0, i]), outcomes, np.uint32(owners[1, i]), by)
    return 0.0

"""Continuous confidence: a noisy report of Φ(a x + b), joined with an outcome.

With x ~ N(0, 1) and s = sqrt(1 - rho²), the density of rating c together with a success is

    ∫ φ(x) Φ((mean + rho x) / s) K(c | Φ(a x + b)) dx,

where K is the density of normal noise or, for a rating that is rounded or censored, the probability that the
report falls in the interval that it stands for.

The trapezoid rule converges exponentially for such an integrand once its step is below the narrowest
feature. K is narrowest at u = a x + b = 0 and flat far from it, so nodes are evenly spaced in asinh(u), and
their step and range follow the parameters. All ratings of a cell share one set of nodes.
"""

import math

import numpy as np
from scipy.special import ndtri

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import (
    LOG_ROOT_2PI,
    cdf_pdf,
    fast_exp,
    log_cdf,
    log_cdf_slope,
    log_interval,
    log_pdf,
    logs_of_positive,
)
from bayesmeta.numerics.rounding import interval_of
from bayesmeta.numerics.simd import COUNTING, LANES, Lanes, as_lanes, load, repeat, total_of

NOISE = 0.025
_LOG_HEIGHT = -LOG_ROOT_2PI - math.log(NOISE)
_NOISE_WIDTH = NOISE * math.sqrt(2 * math.pi)
_MOST_NODES = 8000
# asinh(u) where predicted confidence is each whole percentage.
_POSITIONS = np.arcsinh(ndtri(np.arange(101) / 100))
# The shared nodes leave out x beyond ±8 and noise beyond 8 SDs. Smaller densities than this need them.
_SMALL = math.exp(-19)


@jit
def _grid(
    a: float, b: float, s: float, reach: float, focus: float, fineness: float, low: float, high: float
) -> tuple[float, float, int]:
    """Start, step and number of nodes in asinh(u) that resolve the outcome at |u| < focus.

    They cover |x| < reach, as far as predicted confidence is between low and high.
    """
    start = max(math.asinh(b - reach * a), _POSITIONS[max(int(100 * low), 0)])
    stop = max(min(math.asinh(b + reach * a), _POSITIONS[min(int(100 * high) + 1, 100)]), start)
    bulk = 1 + (abs(b) + 4 * a) ** 2
    precision = 1 / _NOISE_WIDTH**2 + (bulk + (1 + focus * focus) * (1 / (s * s) - 1)) / (a * a)
    wanted = (stop - start) * fineness * math.sqrt(precision)
    nodes = (int(wanted) // LANES + 1) * LANES if wanted < _MOST_NODES else _MOST_NODES
    return start, (stop - start) / (nodes - 1), nodes


@inline
def _node(grown: Lanes, shrunk: Lanes, step: float, a: float, b: float) -> tuple[Lanes, Lanes, Lanes]:
    """u, x and the weight dx, from e to the plus and to the minus asinh(u)."""
    u = 0.5 * (grown - shrunk)
    return u, (u - b) * (1 / a), (grown + shrunk) * (0.5 * step / a)


@jit
def log_report(low: float, high: float, predicted: float) -> tuple[float, float]:
    """log K of a report between low and high, or at them if they are equal; and its slope in predicted confidence."""
    error = (low - predicted) / NOISE
    if low == high:
        return _LOG_HEIGHT - 0.5 * error * error, error / NOISE
    mass, by_low, by_high = log_interval(error, (high - predicted) / NOISE)
    return mass, -(by_low + by_high) / NOISE


@jit
def _small_report(
    low: float, high: float, a: float, b: float, mean: float, rho: float
) -> tuple[float, float, float, float, float]:
    """One log density, however small, with derivatives by a, b, mean and rho."""
    s = math.sqrt(1 - rho * rho)
    best = -np.inf
    for i in range(-40, 41):
        x = i * abs(i) / 40
        height = log_report(low, high, cdf_pdf(a * x + b)[0])[0]
        best = max(best, log_pdf(x) + log_cdf((mean + rho * x) / s) + height)
    reach = math.sqrt(2 * (25 - best))
    start, step, nodes = _grid(a, b, s, reach, abs(b) + 6 * a, 1.3, 0.0, 1.0)
    top, total, by_a, by_b, by_mean, by_rho = -np.inf, 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(nodes):
        u, x, weight = _node(fast_exp(start + j * step), fast_exp(-start - j * step), step, a, b)
        predicted, slope = cdf_pdf(u)
        height, pull = log_report(low, high, predicted)
        height += log_pdf(x)
        if height < best - 30:
            continue
        outcome, hazard = log_cdf_slope((mean + rho * x) / s)
        height += outcome
        if height > top:
            shrink, top = math.exp(top - height), height
            total, by_a, by_b = total * shrink, by_a * shrink, by_b * shrink
            by_mean, by_rho = by_mean * shrink, by_rho * shrink
        part, hazard = weight * math.exp(height - top), hazard / s
        total += part
        by_a += part * pull * slope * x
        by_b += part * pull * slope
        by_mean += part * hazard
        by_rho += part * hazard * (x + rho * mean) / (s * s)
    return top + math.log(total), by_a / total, by_b / total, by_mean / total, by_rho / total


@inline
def _noise(low: float, high: float, rows: np.ndarray, j: int, is_known: bool) -> tuple[Lanes, Lanes]:
    """K itself, which is far quicker than its log, and its derivative by predicted confidence, at the nodes rows[:, j].

    The last two rows keep Φ and φ at the upper end. If `is_known`, that of the last interval is this one's lower end.
    """
    predicted = rows[1, j]
    if low == high:
        error = (low - predicted) * (1 / NOISE)
        density = fast_exp(_LOG_HEIGHT - 0.5 * error * error)
        return density, density * error * (1 / NOISE)
    if high == np.inf:
        mass, density = cdf_pdf((predicted - low) * (1 / NOISE))
        return mass, density * (1 / NOISE)
    below, at_low = repeat(0.0), repeat(0.0)
    if is_known:
        below, at_low = rows[5, j], rows[6, j]
    elif low > -np.inf:
        below, at_low = cdf_pdf((low - predicted) * (1 / NOISE))
    rows[5, j], rows[6, j] = cdf_pdf((high - predicted) * (1 / NOISE))
    return rows[5, j] - below, (at_low - rows[6, j]) * (1 / NOISE)


@lean
def _fill_nodes(a: float, b: float, mean: float, rho: float, start: float, step: float, rows: np.ndarray) -> None:
    """Rows of x; predicted confidence; the integrand without K; that times the slope of confidence; and its
    derivative by mean.
    """
    steep, position = 1 / math.sqrt(1 - rho * rho), start + load(COUNTING, 0) * step
    grown, shrunk, growth = fast_exp(position), fast_exp(-position), fast_exp(LANES * step)
    for j in range(rows.shape[1]):
        u, x, weight = _node(grown, shrunk, step, a, b)
        (predicted, slope), (outcome, density) = cdf_pdf(u), cdf_pdf((mean + rho * x) * steep)
        weight *= fast_exp(log_pdf(x))
        rows[0, j], rows[1, j], rows[2, j] = x, predicted, weight * outcome
        rows[3, j], rows[4, j] = weight * outcome * slope, weight * density * steep
        grown, shrunk = grown * growth, shrunk * (1 / growth)


@jit
def log_reports(
    a: float,
    b: float,
    mean: float,
    rho: float,
    rounding: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    logp: np.ndarray,
) -> tuple[float, float, float, float]:
    """Fill in logp for one or more ascending values, which `interval_of` reads with `rounding`.

    Returns the gradient of sum(count * logp) by a, b, mean and rho.
    """
    lowest, highest = 1.0, 0.0
    for i in range(len(value)):
        low, high = interval_of(value[i], rounding)
        lowest, highest = min(lowest, max(low, 0.0)), max(highest, min(high, 1.0))
    s = math.sqrt(1 - rho * rho)
    turn = min(max(-mean / rho, -6.0), 6.0) if rho != 0 else 0.0
    focus = abs(b + a * turn) + 4 * a * s
    start, step, nodes = _grid(a, b, s, 8.0, focus, 0.95, lowest - 8 * NOISE, highest + 8 * NOISE)
    work = np.empty((7, nodes))
    rows = as_lanes(work)
    _fill_nodes(a, b, mean, rho, start, step, rows)
    first, last, kept_end, apart = 0, 0, np.nan, scratch(1, 4)[0]
    by_a = by_b = by_mean = by_tilt = repeat(0.0)
    for i in range(len(value)):
        low, high = interval_of(value[i], rounding)
        if i and int(value[i] / 2) != int(value[i - 1] / 2):
            first, last = 0, 0
        known = last if abs(low - kept_end) < 1e-12 and low < high else 0
        kept_end = high if low < high else np.nan
        while first < rows.shape[1] and work[1, first * LANES + LANES - 1] < low - 8 * NOISE:
            first += 1
        while last < rows.shape[1] and work[1, last * LANES] < high + 8 * NOISE:
            last += 1
        mass = at_a = at_b = at_mean = at_tilt = repeat(0.0)
        for j in range(first, last):
            kernel, pull = _noise(low, high, rows, j, j < known)
            moved, turned = pull * rows[3, j], kernel * rows[4, j]
            mass, at_b, at_mean = mass + kernel * rows[2, j], at_b + moved, at_mean + turned
            at_a, at_tilt = at_a + moved * rows[0, j], at_tilt + turned * rows[0, j]
        p = total_of(mass)
        if p > _SMALL:
            logp[i], scale = p, count[i] / p
            by_a, by_b = by_a + scale * at_a, by_b + scale * at_b
            by_mean, by_tilt = by_mean + scale * at_mean, by_tilt + scale * at_tilt
        else:
            small = _small_report(low, high, a, b, mean, rho)
            logp[i] = small[0]
            for k in range(4):
                apart[k] += count[i] * small[k + 1]
    logs_of_positive(logp)
    by_rho = total_of(by_tilt + rho * mean * by_mean) / (s * s)
    return apart[0] + total_of(by_a), apart[1] + total_of(by_b), apart[2] + total_of(by_mean), apart[3] + by_rho

"""Discrete confidence: strips of a bivariate normal.

With x ~ N(0, 1) and s = sqrt(1 - rho²), a strip is

    P(low < x < high, success) = ∫ φ(x) Φ((mean + rho x) / s) dx   from low to high.

A failure is a success with mean and rho negated.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import cdf_pdf, fast_exp, fast_log, log_cdf_slope, log_pdf
from bayesmeta.numerics.simd import (
    LANES,
    Lanes,
    as_lanes,
    clipped,
    if_less,
    largest_of,
    load,
    present,
    repeat,
    store,
    whole_lanes,
)

#: The rows that describe strips, and that hold the derivatives by them.
LOW, HIGH, MEAN, CORRELATION = range(4)
_MOST_NODES = 16
# [nodes or weights, number of nodes, node] of the Gauss-Legendre rules on 0-1.
_RULES = np.zeros((2, _MOST_NODES + 1, _MOST_NODES))
for _size in range(1, _MOST_NODES + 1):
    _RULES[:, _size, :_size] = (np.polynomial.legendre.leggauss(_size) + np.array([[1], [0]])) / 2
_NODES, _WEIGHTS = _RULES[:, -1].copy()
# Below this, a difference of two CDFs has lost too many digits.
_SMALL = 1e-7
# Φ is 0 or 1 beyond this.
_FAR = 40.0


@inline
def _dependence(low: Lanes, high: Lanes, mean: Lanes, sign: Lanes, end: Lanes) -> Lanes:
    """What a correlation of sign · tanh(end) takes from a strip, by Plackett's identity, to within 2e-15.

    At each edge it integrates over the correlation tanh(y). The nodes are placed in v = e^(|y| / 2).
    """
    longest = largest_of(end)
    longest = longest if 0 < longest < 20 else 0.0
    panels = 1 + int(longest / 1.3)
    size = min(5 + int(8.6 * longest / panels), _MOST_NODES)
    low_plus, low_minus = 0.125 * _square(low + sign * mean), 0.125 * _square(low - sign * mean)
    high_plus, high_minus = 0.125 * _square(high + sign * mean), 0.125 * _square(high - sign * mean)
    first, growth, total = repeat(1.0), fast_exp(end * (0.5 / panels)), repeat(0.0)
    for _ in range(panels):
        length = first * (growth - 1.0)
        for node in range(size):
            v = first + length * _RULES[0, size, node]
            grown = _square(v * v)
            up = 1.0 + grown
            both = 1.0 / (grown * up)
            down, weight = up * up * both, v * grown * both * length * _RULES[1, size, node]
            at_high, at_low = fast_exp(-high_plus * up - high_minus * down), fast_exp(-low_plus * up - low_minus * down)
            total += weight * (at_high - at_low)
        first *= growth
    return total * sign * (2 / math.pi)


@inline
def _square(x: Lanes) -> Lanes:
    return x * x


@inline
def _at_edge(edge: Lanes, mean: Lanes, rho: Lanes, steep: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Φ(edge); then the derivatives of P(x < edge, success) by edge, by mean over φ(mean), and by rho."""
    (share, density), (given, slope) = cdf_pdf(edge), cdf_pdf((mean + rho * edge) * steep)
    return share, density * given, cdf_pdf((edge + rho * mean) * steep)[0], -density * slope * steep


@jit
def _log_integrand(x: float, mean: float, rho: float, s: float) -> tuple[float, float]:
    """The log integrand, and its derivative by mean."""
    outcome, slope = log_cdf_slope((mean + rho * x) / s)
    return log_pdf(x) + outcome, slope / s


@jit
def _small_strip(low: float, high: float, mean: float, rho: float) -> tuple[float, float, float, float, float]:
    """A strip's log, however small, with derivatives by low, high, mean and rho.

    The integrand is log-concave, so it is integrated outward from its mode until it has died away.
    """
    s = math.sqrt(1 - rho * rho)
    left, right = -abs(mean) - 4, abs(mean) + 4
    for _ in range(24):
        middle = 0.5 * (left + right)
        if rho * _log_integrand(middle, mean, rho, s)[1] > middle:
            left = middle
        else:
            right = middle
    mode = min(max(left, low), high)
    top, hazard = _log_integrand(mode, mean, rho, s)
    slope = rho * hazard - mode
    if abs(slope) * min(s, high - low) > 1000:
        # The integrand falls from this end as an exponential, to within a millionth.
        by_rho = hazard * (mode + rho * mean) / (s * s)
        return top - math.log(abs(slope)), min(slope, 0.0), max(slope, 0.0), hazard, by_rho
    mass, by_mean, by_rho = 0.0, 0.0, 0.0
    for direction in (-1.0, 1.0):
        start, room = mode, (high - mode if direction > 0 else mode - low)
        for _ in range(100):
            height, hazard = _log_integrand(start, mean, rho, s)
            if not (room > 0 and height > top - 30):
                break
            length = min(room, 3.0, 12 / abs(rho * hazard - start))
            if min(rho * start, rho * (start + direction * length)) + mean < 7 * s:
                length = min(length, max(4 * s, mean + rho * start - 7 * s))
            for j in range(len(_NODES)):
                x = start + direction * length * _NODES[j]
                height, hazard = _log_integrand(x, mean, rho, s)
                part = length * _WEIGHTS[j] * math.exp(height - top)
                mass += part
                by_mean += part * hazard
                by_rho += part * hazard * (x + rho * mean) / (s * s)
            start += direction * length
            room -= length
    value = top + math.log(mass)
    by_low = -math.exp(_log_integrand(low, mean, rho, s)[0] - value) if math.isfinite(low) else 0.0
    by_high = math.exp(_log_integrand(high, mean, rho, s)[0] - value) if math.isfinite(high) else 0.0
    return value, by_low, by_high, by_mean / mass, by_rho / mass


@inline
def _at(strips: np.ndarray, i: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    low, high = clipped(load(strips[LOW], i), _FAR), clipped(load(strips[HIGH], i), _FAR)
    return low, high, load(strips[MEAN], i), load(strips[CORRELATION], i)


@lean
def log_strips(strips: np.ndarray, logp: np.ndarray, by: np.ndarray) -> None:
    """Fill in the logs of the first len(logp) of strips[row, strip], and their derivatives by[row, strip].

    Short loops let the processor overlap the work on one set of lanes with that on the next.
    """
    work = as_lanes(scratch(3, whole_lanes(len(logp))))
    end, steep, p = work[0], work[1], work[2]
    for j in range(len(p)):
        size = if_less(0.0, present(len(logp), j), abs(load(strips[CORRELATION], j * LANES)), 0.0)
        steep[j] = 1.0 / np.sqrt(1.0 - size * size)
        end[j] = fast_log((1.0 + size) * steep[j])
    for j in range(len(p)):
        low, high, mean, rho = _at(strips, j * LANES)
        p[j] = -_dependence(low, high, mean, if_less(rho, 0.0, -1.0, 1.0), end[j])
    for j in range(len(p)):
        low, high, mean, rho = _at(strips, j * LANES)
        success, at_mean = cdf_pdf(mean)
        lower, upper = _at_edge(low, mean, rho, steep[j]), _at_edge(high, mean, rho, steep[j])
        p[j] += (upper[0] - lower[0]) * success
        store(by[LOW], j * LANES, -lower[1])
        store(by[HIGH], j * LANES, upper[1])
        store(by[MEAN], j * LANES, (upper[2] - lower[2]) * at_mean)
        store(by[CORRELATION], j * LANES, upper[3] - lower[3])
    for j in range(len(p)):
        store(logp, j * LANES, if_less(_SMALL, p[j], fast_log(p[j]), np.nan))
        scale = 1.0 / p[j]
        for row in range(4):
            store(by[row], j * LANES, load(by[row], j * LANES) * scale)
    for i in range(len(logp)):
        if math.isnan(logp[i]):
            found = _small_strip(strips[LOW, i], strips[HIGH, i], strips[MEAN, i], strips[CORRELATION, i])
            logp[i], by[LOW, i], by[HIGH, i], by[MEAN, i], by[CORRELATION, i] = found

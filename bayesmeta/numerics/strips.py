"""Discrete confidence: strips of a bivariate normal.

With x ~ N(0, 1) and s = sqrt(1 - rho²), a strip is

    P(low < x < high, success) = ∫ φ(x) Φ((mean + rho x) / s) dx   from low to high.

A failure is a success with mean and rho negated.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.normal import cdf_pdf, exp, log_cdf_slope, log_pdf

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(16)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
# Below this, a difference of two CDFs has lost too many digits.
_SMALL = 1e-7


@jit
def _rule(rho: float) -> np.ndarray:
    """Rows e^2y, e^-2y and weight, for integrating over the correlation tanh(y) from 0 to rho."""
    end = math.atanh(rho)
    panels = 1 + int(abs(end) / 1.3) if abs(end) < 20 else 1
    rule, length = np.empty((3, 16 * panels)), end / panels
    for panel in range(panels):
        for j in range(16):
            grown = exp((panel + _NODES[j]) * length)
            rule[0, 16 * panel + j] = grown * grown
            rule[1, 16 * panel + j] = 1 / (grown * grown)
            rule[2, 16 * panel + j] = _WEIGHTS[j] * length * grown / (math.pi * (1 + grown * grown))
    return rule


@jit
def _below(edge: float, mean: float, rho: float, rule: np.ndarray) -> tuple[float, float, float, float]:
    """P(x < edge, success) by Plackett's identity, with its derivatives by edge, mean and rho.

    The derivative by mean is left to be multiplied by φ(mean).
    """
    if edge < -37:
        return 0.0, 0.0, 0.0, 0.0
    success = cdf_pdf(mean)[0]
    if edge > 37:
        return success, 0.0, 1.0, 0.0
    s = math.sqrt(1 - rho * rho)
    plus, minus, both = (edge + mean) ** 2 / 8, (edge - mean) ** 2 / 8, (edge * edge + mean * mean) / 4
    shift = 0.0
    for j in range(rule.shape[1]):
        shift += rule[2, j] * exp(-plus * rule[0, j] - minus * rule[1, j] - both)
    share, density = cdf_pdf(edge)
    given, slope = cdf_pdf((mean + rho * edge) / s)
    return share * success - shift, density * given, cdf_pdf((edge + rho * mean) / s)[0], -density * slope / s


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
    total, by_mean, by_rho = 0.0, 0.0, 0.0
    for direction in (-1.0, 1.0):
        start, room = mode, (high - mode if direction > 0 else mode - low)
        for _ in range(100):
            height, hazard = _log_integrand(start, mean, rho, s)
            if not (room > 0 and height > top - 30):
                break
            length = min(room, 3.0, 12 / abs(rho * hazard - start))
            if min(rho * start, rho * (start + direction * length)) + mean < 7 * s:
                length = min(length, max(4 * s, mean + rho * start - 7 * s))
            for j in range(16):
                x = start + direction * length * _NODES[j]
                height, hazard = _log_integrand(x, mean, rho, s)
                part = length * _WEIGHTS[j] * math.exp(height - top)
                total += part
                by_mean += part * hazard
                by_rho += part * hazard * (x + rho * mean) / (s * s)
            start += direction * length
            room -= length
    value = top + math.log(total)
    by_low = -math.exp(_log_integrand(low, mean, rho, s)[0] - value) if math.isfinite(low) else 0.0
    by_high = math.exp(_log_integrand(high, mean, rho, s)[0] - value) if math.isfinite(high) else 0.0
    return value, by_low, by_high, by_mean / total, by_rho / total


@jit
def log_strips(
    edges: np.ndarray,
    mean: float,
    rho: float,
    first: int,
    category: np.ndarray,
    count: np.ndarray,
    logp: np.ndarray,
    by_edge: np.ndarray,
) -> tuple[float, float]:
    """Fill in logp where the category is one of these strips, which are numbered from `first`.

    Adds the gradient of sum(count * logp) by the edges to `by_edge`, and returns that by mean and rho.
    """
    rule, density = _rule(rho), exp(log_pdf(mean))
    by_mean, by_rho = 0.0, 0.0
    known, upper = -1, (0.0, 0.0, 0.0, 0.0)
    for i in range(len(category)):
        k = category[i] - first
        if k < 0 or k >= len(edges) - 1:
            continue
        lower = upper if known == k else _below(edges[k], mean, rho, rule)
        known, upper = k + 1, _below(edges[k + 1], mean, rho, rule)
        p = upper[0] - lower[0]
        if p > _SMALL:
            strip = (
                math.log(p),
                -lower[1] / p,
                upper[1] / p,
                density * (upper[2] - lower[2]) / p,
                (upper[3] - lower[3]) / p,
            )
        else:
            strip = _small_strip(edges[k], edges[k + 1], mean, rho)
        logp[i] = strip[0]
        by_edge[k] += count[i] * strip[1]
        by_edge[k + 1] += count[i] * strip[2]
        by_mean += count[i] * strip[3]
        by_rho += count[i] * strip[4]
    return by_mean, by_rho

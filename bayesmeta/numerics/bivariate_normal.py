"""Discrete confidence: strips of a bivariate normal.

With x ~ N(0, 1) and s = sqrt(1 - rho²), a strip is

    P(low < x < high, success) = ∫ φ(x) Φ((mean + rho x) / s) dx   from low to high.

A failure is a success with mean and rho negated.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.kernel import among
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import cdf_pdf, fast_exp, fast_log, log_cdf_slope, log_pdf
from bayesmeta.numerics.simd import LANES, Lanes, if_less, load, store, total_of

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(2 * LANES)
_NODES, _WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2
# Below this, a difference of two CDFs has lost too many digits.
_SMALL = 1e-7
# Φ is 0 or 1 beyond this.
_FAR = 40.0


@inline
def _rule(node: int, panel: int, length: float) -> tuple[Lanes, Lanes, Lanes]:
    """1 + e^2y, 1 + e^-2y and the weight, at a panel's nodes y from this one on."""
    y = (load(_NODES, node) + panel) * length
    grown, shrunk = fast_exp(y), fast_exp(-y)
    return 1.0 + grown * grown, 1.0 + shrunk * shrunk, load(_WEIGHTS, node) * (length / math.pi) / (grown + shrunk)


@lean
def _below(edges: np.ndarray, mean: float, rho: float, found: np.ndarray) -> None:
    """Fill in four rows: P(x < edge, success) by Plackett's identity, then its derivatives by edge, mean and rho.

    The identity integrates over the correlation tanh(y), from 0 to rho.
    """
    (success, at_mean), steep = cdf_pdf(mean), 1 / math.sqrt(1 - rho * rho)
    for k in range(0, len(edges), LANES):
        edge = load(edges, k)
        edge = if_less(edge, -_FAR, -_FAR, if_less(_FAR, edge, _FAR, edge))
        (share, density), (given, slope) = cdf_pdf(edge), cdf_pdf((mean + rho * edge) * steep)
        store(found[0], k, share * success)
        store(found[1], k, density * given)
        store(found[2], k, at_mean * cdf_pdf((edge + rho * mean) * steep)[0])
        store(found[3], k, -density * slope * steep)
    end = 0.5 * fast_log((1 + rho) / (1 - rho))
    panels = 1 + int(abs(end) / 1.3) if abs(end) < 20 else 1
    for panel in range(panels):
        up, down, weight = _rule(0, panel, end / panels)
        further_up, further_down, further_weight = _rule(LANES, panel, end / panels)
        for k in range(math.isinf(edges[0]), len(edges) - math.isinf(edges[-1])):
            plus, minus = (edges[k] + mean) ** 2 / 8, (edges[k] - mean) ** 2 / 8
            nearer, further = fast_exp(-plus * up - minus * down), fast_exp(-plus * further_up - minus * further_down)
            found[0, k] -= total_of(weight * nearer + further_weight * further)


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


@lean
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
    start, stop = among(category, first, len(edges) - 1)
    if start == stop:
        return 0.0, 0.0
    lowest, highest = category[start] - first, category[stop - 1] - first
    used, by_used = edges[lowest : highest + 2], by_edge[lowest : highest + 2]
    found, by_mean, by_rho = scratch(5, len(used)), 0.0, 0.0
    _below(used, mean, rho, found)
    for k in range(0, len(used) - 1, LANES):
        store(found[4], k, fast_log(load(found[0], k + 1) - load(found[0], k)))
    for i in range(start, stop):
        k = category[i] - category[start]
        p = found[0, k + 1] - found[0, k]
        if p > _SMALL:
            rise, turn = found[2, k + 1] - found[2, k], found[3, k + 1] - found[3, k]
            strip = found[4, k], -found[1, k] * (1 / p), found[1, k + 1] * (1 / p), rise * (1 / p), turn * (1 / p)
        else:
            strip = _small_strip(used[k], used[k + 1], mean, rho)
        logp[i] = strip[0]
        by_used[k] += count[i] * strip[1]
        by_used[k + 1] += count[i] * strip[2]
        by_mean += count[i] * strip[3]
        by_rho += count[i] * strip[4]
    return by_mean, by_rho

"""Discrete confidence: strips of a bivariate normal.

With x ~ N(0, 1) and s = sqrt(1 - rho²), a strip is

    P(low < x < high, success) = ∫ φ(x) Φ((mean + rho x) / s) dx   from low to high.

A failure is a success with mean and rho negated.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import both_sides, cdf_pdf, fast_exp, fast_log, log_cdf_slope, log_pdf, mills
from bayesmeta.numerics.simd import (
    COUNTING,
    LANES,
    Lanes,
    as_lanes,
    clipped,
    if_less,
    largest_of,
    load,
    repeat,
    store,
    total_of,
    whole_lanes,
)

#: The rows that describe strips, and that hold the derivatives by them.
LOW, HIGH, MEAN, CORRELATION = range(4)
# What is found at an edge: Φ(edge), and `_dependence`; then the derivatives of P(x < edge, success) by the edge, by the
# mean over φ(mean), and by rho.
_SHARE, _DEPENDENCE, _BY_EDGE, _BY_MEAN, _BY_RHO = range(5)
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
def _dependence(edge: Lanes, mean: Lanes, sign: Lanes, end: Lanes) -> Lanes:
    """What a correlation of sign · tanh(end) takes from P(x < edge, success), by Plackett's identity, to within 2e-15.

    It integrates over the correlation tanh(y). The nodes are placed in v = e^(|y| / 2).
    """
    longest = largest_of(end)
    longest = longest if 0 < longest < 20 else 0.0
    panels = 1 + int(longest / 1.3)
    size = min(5 + int(8.6 * longest / panels), _MOST_NODES)
    plus, minus = 0.125 * _square(edge + sign * mean), 0.125 * _square(edge - sign * mean)
    first, growth, total = repeat(1.0), fast_exp(end * (0.5 / panels)), repeat(0.0)
    for _ in range(panels):
        length = first * (growth - 1.0)
        for node in range(size):
            v = first + length * _RULES[0, size, node]
            grown = _square(v * v)
            up = 1.0 + grown
            both = 1.0 / (grown * up)
            down, weight = up * up * both, v * grown * both * length * _RULES[1, size, node]
            total += weight * fast_exp(-plus * up - minus * down)
        first *= growth
    return total * sign * (2 / math.pi)


@inline
def _square(x: Lanes) -> Lanes:
    return x * x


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
    for _ in range(8):
        width = (right - left) / (LANES + 1)
        x = left + width * (load(COUNTING, 0) + 1.0)
        left += width * total_of(if_less(x * s, rho * both_sides((mean + rho * x) / s)[2], 1.0, 0.0))
        right = left + width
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
            for j in range(0, _MOST_NODES, LANES):
                x, weight = start + direction * length * load(_NODES, j), length * load(_WEIGHTS, j)
                z = (mean + rho * x) / s
                both = weight * fast_exp(log_pdf(x) + log_pdf(z) - top)
                tail = both * mills(abs(z))
                mass += total_of(if_less(z, 0.0, tail, weight * fast_exp(log_pdf(x) - top) - tail))
                by_mean += total_of(both) / s
                by_rho += total_of(both * (x + rho * mean)) / s**3
            start += direction * length
            room -= length
    value = top + math.log(mass)
    by_low = -math.exp(_log_integrand(low, mean, rho, s)[0] - value) if math.isfinite(low) else 0.0
    by_high = math.exp(_log_integrand(high, mean, rho, s)[0] - value) if math.isfinite(high) else 0.0
    return value, by_low, by_high, by_mean / mass, by_rho / mass


@lean
def _distinct_edges(strips: np.ndarray, size: int, edges: np.ndarray, place: np.ndarray) -> int:
    """List the finite edges as edges[LOW, MEAN or CORRELATION, edge], and return their number.

    A strip that starts where the last one ended shares that edge. place[LOW or HIGH, strip] is -1 for an infinite one.
    """
    count = 0
    for i in range(size):
        mean, rho = strips[MEAN, i], strips[CORRELATION, i]
        for side in range(2):
            edge, last = strips[side, i], count - 1
            if edge == (np.inf if side else -np.inf):
                place[side, i] = -1
            elif count and edge == edges[LOW, last] and mean == edges[MEAN, last] and rho == edges[CORRELATION, last]:
                place[side, i] = last
            else:
                edges[LOW, count], edges[MEAN, count], edges[CORRELATION, count] = edge, mean, rho
                place[side, i], count = count, count + 1
    return count


@lean
def _at_edges(edges: np.ndarray, count: int, found: np.ndarray) -> None:
    """Fill in found[row, edge]. Short loops let the processor overlap the work on one set of lanes with the next."""
    given, out, batches = as_lanes(edges), as_lanes(found), whole_lanes(count) // LANES
    steep, end = out[_BY_RHO], out[_DEPENDENCE]
    for j in range(batches):
        size, given[LOW, j] = abs(given[CORRELATION, j]), clipped(given[LOW, j], _FAR)
        steep[j] = 1.0 / np.sqrt(1.0 - size * size)
        end[j] = fast_log((1.0 + size) * steep[j])
    for j in range(batches):
        sign = if_less(given[CORRELATION, j], 0.0, -1.0, 1.0)
        out[_DEPENDENCE, j] = _dependence(given[LOW, j], given[MEAN, j], sign, end[j])
    for j in range(batches):
        edge, mean, rho = given[LOW, j], given[MEAN, j], given[CORRELATION, j]
        (out[_SHARE, j], density), (success, slope) = cdf_pdf(edge), cdf_pdf((mean + rho * edge) * steep[j])
        out[_BY_EDGE, j], out[_BY_MEAN, j] = density * success, cdf_pdf((edge + rho * mean) * steep[j])[0]
        out[_BY_RHO, j] = -density * slope * steep[j]


@lean
def log_strips(strips: np.ndarray, logp: np.ndarray, by: np.ndarray) -> None:
    """Fill in the logs of the first len(logp) of strips[row, strip], and their derivatives by[row, strip]."""
    size = len(logp)
    edges, found, work = scratch(4, whole_lanes(2 * size)), scratch(5, whole_lanes(2 * size + 2)), scratch(3, size)
    place, share = work[:2], work[2]
    _at_edges(edges, _distinct_edges(strips, size, edges, place), found)
    # The last two places stand for minus and plus infinity.
    for row in range(5):
        found[row, -2], found[row, -1] = 0.0, row in (_SHARE, _BY_MEAN)
    for i in range(size):
        low, high = -2 if place[LOW, i] < 0 else int(place[LOW, i]), int(place[HIGH, i])
        share[i], logp[i] = found[_SHARE, high] - found[_SHARE, low], found[_DEPENDENCE, low] - found[_DEPENDENCE, high]
        by[LOW, i], by[HIGH, i] = -found[_BY_EDGE, low], found[_BY_EDGE, high]
        by[MEAN, i] = found[_BY_MEAN, high] - found[_BY_MEAN, low]
        by[CORRELATION, i] = found[_BY_RHO, high] - found[_BY_RHO, low]
    for i in range(0, size, LANES):
        success, at_mean = cdf_pdf(load(strips[MEAN], i))
        p = load(logp, i) + load(share, i) * success
        store(logp, i, if_less(_SMALL, p, fast_log(p), np.nan))
        scale = 1.0 / p
        for row in range(4):
            store(by[row], i, load(by[row], i) * (scale * at_mean if row == MEAN else scale))
    for i in range(len(logp)):
        if math.isnan(logp[i]):
            found = _small_strip(strips[LOW, i], strips[HIGH, i], strips[MEAN, i], strips[CORRELATION, i])
            logp[i], by[LOW, i], by[HIGH, i], by[MEAN, i], by[CORRELATION, i] = found

"""The likelihood of the static accounts of confidence.

With stimulus s and response r of ±1, the evidence turned toward the response is N(e, 1) with e = r s d′ / 2, and the
response has the probability Φ(mu) with mu = e - r c. A rating is the place of some y among that response's criteria.

    sdt         y is the evidence less r c
    lognormal   the same, with the criteria times exp(sigma z)
    ig          y ~ N(m e, 1), whatever the evidence
    the others  y ~ N(gain · e + visibility · d′, alpha² + tau²), whose covariance with the evidence is alpha

t holds d′, c, the account's own parameters, and each response's criteria. The lognormal's gaps are logs, because
much noise takes distances in the hundreds.
"""

import math

import numpy as np

from bayesmeta.numerics.bivariate_normal import CORRELATION, HIGH, LOW, MEAN, log_strips
from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.links import add_gap_gradient, edges_from_gaps
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import cdf_pdf, fast_exp, log_cdf_slopes, log_intervals, log_pdf
from bayesmeta.numerics.simd import COUNTING, LANES, as_lanes, clipped, if_less, load, repeat, total_of, whole_lanes

SDT, LOGNORMAL, IG, GN, PDA, WEV, RCE = range(7)
# The accounts' own parameters stop at these values on their link scales. Quadrature resolves no sharper dependence.
_LIMIT, _MOST_NOISE, _MOST_GAP = 6.0, 2.0, 100.0
_REACH, _MOST_NODES, _HUGE, _TINY = 8.0, 800, 1e100, 1e-280


@inline
def _weights(account: int, t: np.ndarray, slopes: np.ndarray) -> tuple[float, float, float, float]:
    """gain, visibility, alpha and tau. Fills in their derivatives slopes[own parameter, each of the four]."""
    first, is_free = math.exp(min(max(t[2], -_LIMIT), _LIMIT)), abs(t[2]) < _LIMIT
    if account == IG:
        slopes[0, 0] = first * is_free
        return first, 0.0, 0.0, 1.0
    if account == GN:
        slopes[0, 3] = first * is_free
        return 1.0, 0.0, 1.0, first
    if account == PDA:
        slopes[0, 0], slopes[0, 3] = first * is_free, 0.5 * math.sqrt(first) * is_free
        return 1 + first, 0.0, 1.0, math.sqrt(first)
    if account == WEV:
        w, density = cdf_pdf(t[3])
        slopes[0, 3], slopes[1, 0], slopes[1, 1], slopes[1, 2] = first * is_free, -density, density, -density
        return 1 - w, w, 1 - w, first
    return (0.5, 0.25, 0.5, 0.5) if account == RCE else (1.0, 0.0, 0.0, 1.0)


@inline
def _fill_tails(edge: float, mean: float, factor: np.ndarray, tail: np.ndarray, density: np.ndarray) -> None:
    """The nearer tail and the density of N(mean, 1) at the edge times each factor, which leaves 0 and infinity be."""
    for j in range(len(factor)):
        if edge >= _HUGE:
            tail[j] = density[j] = repeat(0.0)
        elif j and edge == 0:
            tail[j], density[j] = tail[0], density[0]
        else:
            tail[j], density[j] = cdf_pdf(-abs(clipped(edge * factor[j] - mean, _HUGE)))


@lean
def _log_mixtures(sigma: float, strips: np.ndarray, count: np.ndarray, logp: np.ndarray, by: np.ndarray) -> float:
    """As `log_strips`, for intervals of N(mean, 1) whose ends are scaled at random. Returns the gradient by sigma.

    The trapezoid rule in z has a step below the width over which the mass changes.
    """
    furthest, by_sigma = 0.0, 0.0
    for i in range(len(logp)):
        furthest = max(furthest, strips[MEAN, i])
    nodes = min(whole_lanes(int(2 * _REACH * math.hypot(1.25, sigma * (3 + 0.9 * furthest)))), _MOST_NODES)
    rows, step = as_lanes(scratch(7, nodes)), 2 * _REACH / nodes
    z, factor, weight, tail, density = rows[0], rows[1], rows[2], rows[3:5], rows[5:]
    for j in range(len(z)):
        z[j] = (load(COUNTING, 0) + (j * LANES + 0.5)) * step - _REACH
        factor[j], weight[j] = fast_exp(sigma * z[j]), step * fast_exp(log_pdf(z[j]))
    for i in range(len(logp)):
        low, high, mean = strips[LOW, i], min(strips[HIGH, i], _HUGE), strips[MEAN, i]
        if not (i > 0 and low == strips[HIGH, i - 1] and mean == strips[MEAN, i - 1]):
            _fill_tails(low, mean, factor, tail[i % 2], density[i % 2])
        _fill_tails(high, mean, factor, tail[1 - i % 2], density[1 - i % 2])
        mass = at_low = at_high = at_mean = at_sigma = repeat(0.0)
        for j in range(len(z)):
            start, stop = low * factor[j] - mean, high * factor[j] - mean
            below, before, above, after = tail[i % 2, j], density[i % 2, j], tail[1 - i % 2, j], density[1 - i % 2, j]
            between = if_less(0.0, start, below - above, if_less(stop, 0.0, above - below, 1.0 - above - below))
            mass, at_mean = mass + weight[j] * between, at_mean + weight[j] * (before - after)
            before, after = weight[j] * factor[j] * before, weight[j] * factor[j] * after
            at_low, at_high = at_low - before, at_high + after
            at_sigma += z[j] * (high * after - low * before)
        p = max(total_of(mass), _TINY)
        logp[i], by[LOW, i], by[HIGH, i] = math.log(p), total_of(at_low) / p, total_of(at_high) / p
        by[MEAN, i], by_sigma = total_of(at_mean) / p, by_sigma + count[i] * total_of(at_sigma) / p
    return by_sigma


@Kernel
def accounts_kernel(
    t: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """`constants` holds the account, the number of levels, and the criteria's anchor."""
    account, levels, anchor = int(constants[0]), int(constants[1]), int(constants[2])
    own, work, rated = len(t) - 2 * levels, scratch(6, levels + 1), scratch(10, len(category))
    edges, slope, by_edge, strips, by, slopes = work[:2], work[2:4], work[4:], rated[:4], rated[4:8], scratch(2, 4)
    gain, visibility, alpha, tau = _weights(account, t, slopes)
    narrow = 1 / math.hypot(alpha, tau)
    for said in range(2):
        first = 2 + own + said * (levels - 1)
        edges_from_gaps(t[first : first + levels - 1], anchor, edges[said], slope[said])
        for j in range(levels - 1 if account == LOGNORMAL else 0):
            slope[said, j] = math.exp(min(t[first + j], _MOST_GAP))
            edges[said, j + 1] = slope[said, j] + (edges[said, j] if j else 0.0)
    for i in range(len(category)):
        pair, k = divmod(np.uint32(category[i]), np.uint32(levels))
        r = 2.0 * (pair % 2) - 1
        e = r * (pair // 2 - 0.5) * t[0]
        centre = 0.0 if account == LOGNORMAL else e - r * t[1] if account == SDT else gain * e + visibility * t[0]
        strips[LOW, i], strips[HIGH, i] = (
            (edges[pair % 2, k] - centre) * narrow,
            (edges[pair % 2, k + 1] - centre) * narrow,
        )
        strips[MEAN, i], strips[CORRELATION, i] = e - r * t[1], alpha * narrow

    if account == LOGNORMAL:
        sigma = math.exp(min(t[2], _MOST_NOISE))
        gradient[2] += _log_mixtures(sigma, strips, count, logp, by) * sigma * (t[2] < _MOST_NOISE)
    elif account >= GN:
        log_strips(strips, logp, by)
    else:
        log_intervals(strips[LOW], strips[HIGH], logp, by[LOW], by[HIGH])
        if account == IG:
            log_cdf_slopes(strips[MEAN], rated[8], by[MEAN])

    by_gain, by_visibility, by_narrow, by_rho = 0.0, 0.0, 0.0, 0.0
    for i in range(len(category)):
        pair, k = divmod(np.uint32(category[i]), np.uint32(levels))
        r, by_low, by_high = 2.0 * (pair % 2) - 1, count[i] * by[LOW, i], count[i] * by[HIGH, i]
        side, by_mu, by_centre = r * (pair // 2 - 0.5), count[i] * by[MEAN, i], -(by_low + by_high) * narrow
        logp[i] += rated[8, i]
        by_edge[pair % 2, k] += by_low * narrow
        by_edge[pair % 2, k + 1] += by_high * narrow
        if account <= LOGNORMAL:
            by_mu, by_centre = by_mu + by_centre * (account == SDT), 0.0
        gradient[0] += side * by_mu + by_centre * (gain * side + visibility)
        gradient[1] -= r * by_mu
        by_gain, by_visibility = by_gain + by_centre * side * t[0], by_visibility + by_centre * t[0]
        by_narrow += by_low * max(strips[LOW, i], -_HUGE) + by_high * min(strips[HIGH, i], _HUGE)
        by_rho += count[i] * by[CORRELATION, i]
    # That by the log of 1 / sqrt(alpha² + tau²) goes on to both.
    by_spread = -(by_narrow + by_rho * alpha * narrow) * narrow * narrow
    by_weight = by_gain, by_visibility, by_rho * narrow + by_spread * alpha, by_spread * tau
    for p in range(own):
        for j in range(4):
            gradient[2 + p] += slopes[p, j] * by_weight[j]
    for said in range(2):
        first = 2 + own + said * (levels - 1)
        add_gap_gradient(slope[said], anchor, by_edge[said], gradient[first : first + levels - 1])

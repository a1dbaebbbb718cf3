"""Continuous confidence: a noisy report of Φ(a x + b), joined with an outcome.

With x ~ N(0, 1) and s = sqrt(1 - rho²), the density of rating c together with a success is

    ∫ φ(x) Φ((mean + rho x) / s) K(c | Φ(a x + b)) dx,

where K is normal noise, or at the ends of a censored scale the probability of falling beyond them.

The trapezoid rule converges exponentially for such an integrand once its step is below the narrowest
feature. K is narrowest at u = a x + b = 0 and flat far from it, so nodes are evenly spaced in asinh(u), and
their step and range follow the parameters. All ratings of a cell share one set of nodes.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, jit
from bayesmeta.numerics.normal import LOG_ROOT_2PI, cdf_pdf, exp, log_cdf, log_cdf_slope, log_pdf

NOISE = 0.025
_LOG_HEIGHT = -LOG_ROOT_2PI - math.log(NOISE)
_NOISE_WIDTH = NOISE * math.sqrt(2 * math.pi)
_MOST_NODES = 8000
# The shared nodes leave out x beyond ±8 and noise beyond 8 SDs. Smaller densities than this need them.
_SMALL = math.exp(-19)


@jit
def _grid(a: float, b: float, s: float, reach: float, focus: float, fineness: float) -> tuple[float, float, int]:
    """Start, step and number of nodes in asinh(u) that cover |x| < reach, and resolve the outcome at |u| < focus."""
    start, stop = math.asinh(b - reach * a), math.asinh(b + reach * a)
    bulk = 1 + (abs(b) + 4 * a) ** 2
    precision = 1 / _NOISE_WIDTH**2 + (bulk + (1 + focus * focus) * (1 / (s * s) - 1)) / (a * a)
    wanted = (stop - start) * fineness * math.sqrt(precision)
    nodes = (int(wanted) // 8 + 1) * 8 if wanted < _MOST_NODES else _MOST_NODES
    return start, (stop - start) / (nodes - 1), nodes


@inline
def _node(position: float, step: float, a: float, b: float) -> tuple[float, float, float]:
    """u, x and the weight dx at a position in asinh(u)."""
    grown = exp(position)
    shrunk = 1 / grown
    u = 0.5 * (grown - shrunk)
    return u, (u - b) / a, 0.5 * (grown + shrunk) * step / a


@jit
def log_report(rating: float, predicted: float, censored: bool) -> tuple[float, float]:
    """log K, and its derivative by predicted confidence."""
    error = (rating - predicted) / NOISE
    if censored and not 0 < rating < 1:
        side = 1.0 if rating <= 0 else -1.0
        mass, slope = log_cdf_slope(side * error)
        return mass, -side * slope / NOISE
    return _LOG_HEIGHT - 0.5 * error * error, error / NOISE


@jit
def _small_report(
    rating: float, a: float, b: float, mean: float, rho: float, censored: bool
) -> tuple[float, float, float, float, float]:
    """One log density, however small, with derivatives by a, b, mean and rho."""
    s = math.sqrt(1 - rho * rho)
    best = -np.inf
    for i in range(-40, 41):
        x = i * abs(i) / 40
        height = log_report(rating, cdf_pdf(a * x + b)[0], censored)[0]
        best = max(best, log_pdf(x) + log_cdf((mean + rho * x) / s) + height)
    reach = math.sqrt(2 * (25 - best))
    start, step, nodes = _grid(a, b, s, reach, abs(b) + 6 * a, 1.3)
    top, total, by_a, by_b, by_mean, by_rho = -np.inf, 0.0, 0.0, 0.0, 0.0, 0.0
    for j in range(nodes):
        u, x, weight = _node(start + j * step, step, a, b)
        predicted, slope = cdf_pdf(u)
        height, pull = log_report(rating, predicted, censored)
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
def _noise(
    rating: float, censored: bool, predicted: np.ndarray, weight: np.ndarray, kernel: np.ndarray, pull: np.ndarray
) -> float:
    """Fill in K and its derivative at each node, and return the integral."""
    total = 0.0
    if censored and not 0 < rating < 1:
        side = (1.0 if rating <= 0 else -1.0) / NOISE
        for j in range(len(predicted)):
            mass, density = cdf_pdf(side * (rating - predicted[j]))
            kernel[j], pull[j] = mass, -side * density
            total += weight[j] * mass
    else:
        for j in range(len(predicted)):
            error = (rating - predicted[j]) * (1 / NOISE)
            density = exp(_LOG_HEIGHT - 0.5 * error * error)
            kernel[j], pull[j] = density, density * error * (1 / NOISE)
            total += weight[j] * density
    return total


@jit
def log_reports(
    a: float,
    b: float,
    mean: float,
    rho: float,
    censored: bool,
    rating: np.ndarray,
    count: np.ndarray,
    logp: np.ndarray,
) -> tuple[float, float, float, float]:
    """Fill in logp for ratings in ascending order. Returns the gradient of sum(count * logp) by a, b, mean and rho."""
    by_a, by_b, by_mean, by_rho = 0.0, 0.0, 0.0, 0.0
    if len(rating) == 0:
        return by_a, by_b, by_mean, by_rho
    s = math.sqrt(1 - rho * rho)
    turn = min(max(-mean / rho, -6.0), 6.0) if rho != 0 else 0.0
    start, step, nodes = _grid(a, b, s, 8.0, abs(b + a * turn) + 4 * a * s, 0.95)
    work = np.zeros((9, nodes))
    x, predicted, slope, weight, hazard = work[0], work[1], work[2], work[3], work[4]
    kernel, pull, share, drag = work[5], work[6], work[7], work[8]
    for j in range(nodes):
        slope[j], x[j], weight[j] = _node(start + j * step, step, a, b)
    for j in range(nodes):
        predicted[j], slope[j] = cdf_pdf(slope[j])
    for j in range(nodes):
        prior = weight[j] * exp(log_pdf(x[j]))
        outcome, density = cdf_pdf((mean + rho * x[j]) * (1 / s))
        weight[j], hazard[j] = prior * outcome, prior * density
    first, last = 0, 0
    for i in range(len(rating)):
        while first < nodes and predicted[first + 7] < rating[i] - 8 * NOISE:
            first += 8
        while last < nodes and predicted[last] < rating[i] + 8 * NOISE:
            last += 8
        p = _noise(rating[i], censored, predicted[first:last], weight[first:last], kernel, pull)
        if p > _SMALL:
            logp[i], scale = math.log(p), count[i] / p
            near_share, near_drag = share[first:last], drag[first:last]
            for j in range(last - first):
                near_share[j] += scale * kernel[j]
                near_drag[j] += scale * pull[j]
        else:
            small = _small_report(rating[i], a, b, mean, rho, censored)
            logp[i] = small[0]
            by_a, by_b = by_a + count[i] * small[1], by_b + count[i] * small[2]
            by_mean, by_rho = by_mean + count[i] * small[3], by_rho + count[i] * small[4]
    for j in range(nodes):
        moved, turned = drag[j] * weight[j] * slope[j], share[j] * hazard[j] * (1 / s)
        by_a += moved * x[j]
        by_b += moved
        by_mean += turned
        by_rho += turned * (x[j] + rho * mean) * (1 / (s * s))
    return by_a, by_b, by_mean, by_rho

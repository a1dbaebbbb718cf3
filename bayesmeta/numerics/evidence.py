"""The standard distributions of evidence: their mass between two criteria, their tails, and means over them."""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import both_sides, fast_exp, log_intervals
from bayesmeta.numerics.simd import Lanes, clipped, if_less, whole_lanes

# Nodes are this far apart near zero, and further beyond about this distance.
_SPACING, _EVEN = 0.1, 3.0
# GUMBEL is that of a minimum, F(z) = 1 - exp(-e^z), whose long lower tail gives the asymmetric ROCs of recognition
# memory. GUMBEL_MAX is its mirror image.
GAUSSIAN, LOGISTIC, GUMBEL, GUMBEL_MAX = range(4)
DISTRIBUTIONS = {
    "gaussian": GAUSSIAN,
    "logistic": LOGISTIC,
    "gumbel": GUMBEL,
    "gumbel-min": GUMBEL,
    "gumbel-max": GUMBEL_MAX,
}


@jit
def _logistic(low: float, high: float) -> tuple[float, float, float]:
    (above, by_high), (below, by_low), narrow = softplus(-high), softplus(low), 1 / math.expm1(high - low)
    return math.log(-math.expm1(low - high)) - above - below, -by_low - narrow, by_high + narrow


@jit
def _gumbel(low: float, high: float) -> tuple[float, float, float]:
    start = math.exp(min(low, 700.0))
    if high > 700:
        return -start, -start, 0.0
    width = -math.exp(high) * math.expm1(low - high)
    return math.log(-math.expm1(-width)) - start, -start - start / math.expm1(width), math.exp(high) / math.expm1(width)


@lean
def log_between(
    kind: int, low: np.ndarray, high: np.ndarray, mass: np.ndarray, by_low: np.ndarray, by_high: np.ndarray
) -> None:
    """Fill in log(F(high) - F(low)), and its derivatives by low and by high. Either end may be infinite."""
    if kind == GAUSSIAN:
        log_intervals(low, high, mass, by_low, by_high)
        return
    for i in range(len(low)):
        if kind == GUMBEL_MAX:
            mass[i], mirrored_high, mirrored_low = _gumbel(-high[i], -low[i])
            by_low[i], by_high[i] = -mirrored_low, -mirrored_high
        else:
            mass[i], by_low[i], by_high[i] = (
                _logistic(low[i], high[i]) if kind == LOGISTIC else _gumbel(low[i], high[i])
            )


@inline
def tails(kind: int, z: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """F(z) and 1 - F(z), then the derivatives of their logs."""
    if kind == GAUSSIAN:
        return both_sides(z)
    if kind == LOGISTIC:
        odds = fast_exp(clipped(z, 600.0))
        return odds / (1.0 + odds), 1.0 / (1.0 + odds), 1.0 / (1.0 + odds), -odds / (1.0 + odds)
    rate = fast_exp(clipped(z if kind == GUMBEL else -z, 600.0))
    short = fast_exp(-rate)
    long = if_less(rate, 1e-3, rate * (1.0 - rate * (0.5 - rate * (1 / 6 - rate / 24))), 1.0 - short)
    slope = rate * short / long
    return (long, short, slope, -rate) if kind == GUMBEL else (short, long, rate, -slope)


def nodes(kind: int) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights for a mean over the distribution, in whole lanes. They thin out in the tails."""
    low, high = {GAUSSIAN: (-8.5, 8.5), LOGISTIC: (-36, 36), GUMBEL: (-36, 3.7), GUMBEL_MAX: (-3.7, 36)}[kind]
    first, last = np.arcsinh(np.array([low, high]) / _EVEN)
    position = np.linspace(first, last, whole_lanes(int((last - first) * _EVEN / _SPACING)))
    z = _EVEN * np.sinh(position)
    x = -z if kind == GUMBEL_MAX else z
    log_density = {GAUSSIAN: -z * z / 2, LOGISTIC: -2 * np.logaddexp(z / 2, -z / 2)}.get(kind, x - np.exp(x))
    weight = np.exp(log_density) * np.cosh(position)
    return z, weight / weight.sum()

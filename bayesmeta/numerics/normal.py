"""The standard normal distribution, accurate in its tails.

The inlined functions have no branches and call no library. They take a number or `lanes`, and loops over them
use the processor's vector units. That makes them several times faster than the C library's.
"""

import math
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.simd import LANES, Lanes, exponent, if_less, load, store, two_to

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_PIVOT = 5.0
# Between these, the log of Φ itself is accurate.
_PLAIN_FROM, _PLAIN_TO = -30.0, 3.0


def _scaled_mills(t: Any) -> Any:
    z = _PIVOT * (1 + t) / (1 - t)
    return (z + _PIVOT) * math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


_MILLS = np.ascontiguousarray(chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_mills, 21))[::-1])
_TAYLOR = np.array([1 / math.factorial(n) for n in range(13, -1, -1)])
_ATANH = 2 / np.arange(23.0, 0, -2)


@inline
def _polynomial(coefficients: np.ndarray, terms: int, x: Lanes) -> Lanes:
    square = x * x
    odd, even = coefficients[0] * square + coefficients[2], coefficients[1] * square + coefficients[3]
    for i in range(4, terms, 2):
        odd, even = odd * square + coefficients[i], even * square + coefficients[i + 1]
    return odd * x + even


@inline
def fast_exp(x: Lanes) -> Lanes:
    """e to the x, for x up to 700; zero below -700."""
    held = if_less(-700.0, x, x, -700.0)
    power = np.floor(held * 1.4426950408889634 + 0.5)
    return if_less(-700.0, x, _polynomial(_TAYLOR, 14, held - power * 0.6931471805599453) * two_to(power), 0.0)


@inline
def fast_log(x: Lanes) -> Lanes:
    """The natural logarithm, for x between 1e-300 and 1e300."""
    power = exponent(x * 1.4142135623730951)
    near_one = x * two_to(-power)
    s = (near_one - 1.0) / (near_one + 1.0)
    return s * _polynomial(_ATANH, 12, s * s) + power * 0.6931471805599453


@lean
def logs_of_positive(values: np.ndarray) -> None:
    """Replace probabilities and densities by their logs. What is not positive is the log of a small one already."""
    for i in range(0, len(values), LANES):
        lanes = load(values, i)
        store(values, i, if_less(0.0, lanes, fast_log(lanes), lanes))


@inline
def mills(z: Lanes) -> Lanes:
    """Φ(-z) / φ(z) for z ≥ 0."""
    inverse = 1.0 / (z + _PIVOT)
    return _polynomial(_MILLS, 22, 1.0 - 2 * _PIVOT * inverse) * inverse


@inline
def log_pdf(z: Lanes) -> Lanes:
    return -0.5 * z * z - LOG_ROOT_2PI


@inline
def cdf_pdf(z: Lanes) -> tuple[Lanes, Lanes]:
    """Φ(z) and φ(z)."""
    density = fast_exp(log_pdf(z))
    tail = density * mills(abs(z))
    return if_less(z, 0.0, tail, 1.0 - tail), density


@inline
def both_sides(z: Lanes) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Φ(z) and 1 - Φ(z), then the derivatives of their logs."""
    density, ratio = fast_exp(log_pdf(z)), mills(abs(z))
    rare, common = density * ratio, 1.0 - density * ratio
    both = 1.0 / (ratio * common)
    steep, gentle = common * both, rare * both
    lower, upper = if_less(z, 0.0, rare, common), if_less(z, 0.0, common, rare)
    return lower, upper, if_less(z, 0.0, steep, gentle), -if_less(z, 0.0, gentle, steep)


@jit
def log_cdf(z: float) -> float:
    """log Φ(z)."""
    if z < 0:
        return log_pdf(z) + math.log(mills(-z))
    return math.log1p(-fast_exp(log_pdf(z)) * mills(z))


@jit
def log_cdf_slope(z: float) -> tuple[float, float]:
    """log Φ(z) and its derivative."""
    share, _, slope, _ = both_sides(z)
    return (math.log(share) if _PLAIN_FROM < z < _PLAIN_TO else log_cdf(z)), slope


@lean
def log_cdf_slopes(z: np.ndarray, mass: np.ndarray, slope: np.ndarray) -> None:
    """Fill in log Φ(z) and its derivative."""
    for i in range(0, len(z), LANES):
        share, _, rise, _ = both_sides(load(z, i))
        store(mass, i, fast_log(share))
        store(slope, i, rise)
    for i in range(len(z)):
        if not _PLAIN_FROM < z[i] < _PLAIN_TO:
            mass[i] = log_cdf(z[i])


@lean
def log_interval(low: float, high: float) -> tuple[float, float, float]:
    """log(Φ(high) - Φ(low)), however small, and its derivatives by low and by high. One end may be infinite."""
    near, far = min(high, -low), min(low, -high)
    if high - low < 1e-6:
        mass = log_pdf(0.5 * (low + high)) + math.log(high - low)
    else:
        mass = log_cdf(near) + math.log(-math.expm1(log_cdf(far) - log_cdf(near)))
    return mass, -math.exp(log_pdf(low) - mass), math.exp(log_pdf(high) - mass)


@lean
def log_intervals(low: np.ndarray, high: np.ndarray, mass: np.ndarray, by_low: np.ndarray, by_high: np.ndarray) -> None:
    """Fill in log(Φ(high) - Φ(low)), and its derivatives by low and by high. Either end may be infinite."""
    for i in range(0, len(low), LANES):
        start, stop = load(low, i), load(high, i)
        side = if_less(-stop, start, -1.0, 1.0)
        (lower, at_low), (upper, at_high) = cdf_pdf(side * start), cdf_pdf(side * stop)
        between = abs(upper - lower)
        store(mass, i, fast_log(between))
        store(by_low, i, -at_low / between)
        store(by_high, i, at_high / between)
    for i in range(len(low)):
        if not (high[i] - low[i] >= 1e-6 and min(high[i], -low[i]) >= _PLAIN_FROM):
            mass[i], by_low[i], by_high[i] = log_interval(low[i], high[i])

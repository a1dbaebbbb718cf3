"""The standard normal distribution, accurate in its tails.

``exp`` and ``cdf_pdf`` have no branches and call no library, so loops over them use the processor's vector
units. That makes the quadratures several times faster than they are on the C library's functions.
"""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from bayesmeta.numerics.jit import inline, jit

LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)
_PIVOT = 5.0


def _scaled_mills(t: Any) -> Any:
    z = _PIVOT * (1 + t) / (1 - t)
    return (z + _PIVOT) * math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


_MILLS = np.ascontiguousarray(chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_mills, 21))[::-1])
_TAYLOR = np.array([1 / math.factorial(n) for n in range(13, -1, -1)])


@intrinsic
def _float_from_bits(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float64))

    return types.float64(types.int64), generate


@inline
def _polynomial(coefficients: np.ndarray, terms: int, x: float) -> float:
    odd, even, square = 0.0, 0.0, x * x
    for i in range(0, terms, 2):
        odd, even = odd * square + coefficients[i], even * square + coefficients[i + 1]
    return odd * x + even


@inline
def exp(x: float) -> float:
    """e to the x, for x up to 700; zero below -700."""
    held = x if x > -700.0 else -700.0
    power = np.floor(held * 1.4426950408889634 + 0.5)
    value = _polynomial(_TAYLOR, 14, held - power * 0.6931471805599453)
    value *= _float_from_bits((np.int64(np.int32(power)) + 1023) << 52)
    return value if x > -700.0 else 0.0


@inline
def _mills(z: float) -> float:
    """Φ(-z) / φ(z) for z ≥ 0."""
    inverse = 1 / (z + _PIVOT)
    return _polynomial(_MILLS, 22, 1 - 2 * _PIVOT * inverse) * inverse


@inline
def log_pdf(z: float) -> float:
    return -0.5 * z * z - LOG_ROOT_2PI


@inline
def cdf_pdf(z: float) -> tuple[float, float]:
    """Φ(z) and φ(z)."""
    density = exp(log_pdf(z))
    tail = density * _mills(abs(z))
    return (tail if z < 0 else 1 - tail), density


@inline
def both_sides(z: float) -> tuple[float, float, float, float]:
    """Φ(z) and 1 - Φ(z), then the derivatives of their logs."""
    density, mills = exp(log_pdf(z)), _mills(abs(z))
    rare, common = density * mills, 1 - density * mills
    both = 1 / (mills * common)
    steep, gentle = common * both, rare * both
    lower, upper = (rare if z < 0 else common), (common if z < 0 else rare)
    return lower, upper, (steep if z < 0 else gentle), -(gentle if z < 0 else steep)


@jit
def log_cdf(z: float) -> float:
    """log Φ(z)."""
    if z < 0:
        return log_pdf(z) + math.log(_mills(-z))
    return math.log1p(-exp(log_pdf(z)) * _mills(z))


@jit
def log_cdf_slope(z: float) -> tuple[float, float]:
    """log Φ(z) and its derivative."""
    share, _, slope, _ = both_sides(z)
    return (math.log(share) if -30 < z < 3 else log_cdf(z)), slope


@jit
def log_interval(low: float, high: float) -> tuple[float, float, float]:
    """log(Φ(high) - Φ(low)), and its derivatives by low and by high. Either end may be infinite."""
    near, far = (-low, -high) if low > -high else (high, low)
    (upper, at_near), (lower, at_far) = cdf_pdf(near), cdf_pdf(far)
    if high - low < 1e-6:
        value = log_pdf(0.5 * (low + high)) + math.log(high - low)
    elif near < -30:
        value = log_cdf(near)
        value += math.log(-math.expm1(log_cdf(far) - value))
    else:
        mass = upper - lower
        at_low, at_high = (at_near, at_far) if low > -high else (at_far, at_near)
        return math.log(mass), -at_low / mass, at_high / mass
    return value, -math.exp(log_pdf(low) - value), math.exp(log_pdf(high) - value)

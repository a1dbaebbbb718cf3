"""The mass that a standard distribution of evidence has between two criteria."""

import math

import numpy as np

from bayesmeta.numerics.jit import jit, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import log_intervals

# The Gumbel is that of a minimum, F(z) = 1 - exp(-e^z), which gives the asymmetric ROCs of recognition memory.
GAUSSIAN, LOGISTIC, GUMBEL = 0, 1, 2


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
        mass[i], by_low[i], by_high[i] = _logistic(low[i], high[i]) if kind == LOGISTIC else _gumbel(low[i], high[i])

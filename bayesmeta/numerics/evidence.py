"""The mass that a standard distribution of evidence has between two criteria."""

import math

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import log_interval

# The Gumbel is that of a minimum, F(z) = 1 - exp(-e^z), which gives the asymmetric ROCs of recognition memory.
GAUSSIAN, LOGISTIC, GUMBEL = 0, 1, 2


@jit
def log_between(kind: int, low: float, high: float) -> tuple[float, float, float]:
    """log(F(high) - F(low)), and its derivatives by low and by high. Either end may be infinite."""
    if kind == GAUSSIAN:
        return log_interval(low, high)
    if kind == LOGISTIC:
        (above, by_high), (below, by_low), narrow = softplus(-high), softplus(low), 1 / math.expm1(high - low)
        return math.log(-math.expm1(low - high)) - above - below, -by_low - narrow, by_high + narrow
    start = math.exp(min(low, 700.0))
    if high > 700:
        return -start, -start, 0.0
    width = -math.exp(high) * math.expm1(low - high)
    return math.log(-math.expm1(-width)) - start, -start - start / math.expm1(width), math.exp(high) / math.expm1(width)

"""Numbers as APA style writes them."""

import math
from typing import NamedTuple, Self

import numpy as np

from bayesmeta.evidence.figures import Figure

_LARGEST = math.log(10_000)


def decimal(value: float, places: int = 2, bounded: bool = False) -> str:
    """A number that cannot exceed 1 is `bounded`, and has no leading zero."""
    text = f"{abs(value):,.{places}f}"
    return "−" * bool(round(value, places) < 0) + (text.removeprefix("0") if bounded else text)


def two_digits(log_ratio: float) -> str:
    ratio = float(f"{math.exp(log_ratio):.2g}")
    return f"{ratio:,.{max(1 - math.floor(math.log10(ratio)), 0)}f}"


def bayes_factor(figure: Figure, symbol: str = "BF10") -> str:
    """A bound is written as one, and so is a figure beyond 10,000 or its inverse."""
    value, bound = figure.value, figure.bound
    if not math.isfinite(value) or (bound and (value < 0) == (bound == "lower")):
        return f"{symbol} not estimated"
    if abs(value) > _LARGEST:
        text = f"{symbol} > 10,000" if value > 0 else f"{symbol} < 0.0001"
    else:
        text = f"{symbol} {({'lower': '>', 'upper': '<', None: '='})[bound]} {two_digits(value)}"
    return text if figure.is_precise else f"{text} (unreliable)"


class Size(NamedTuple):
    """A posterior mean and its 95% interval."""

    mean: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: np.ndarray) -> Self:
        return cls(float(draws.mean()), *map(float, np.quantile(draws, [0.025, 0.975])))

    def __neg__(self) -> "Size":
        return Size(-self.mean, -self.upper, -self.lower)

    @property
    def places(self) -> int:
        """Two decimals, or as many as show the interval's width."""
        return min(max(2, -math.floor(math.log10((self.upper - self.lower) / 3 or 1))), 8)

    def text(self, bounded: bool = False) -> str:
        mean, lower, upper = (decimal(value, self.places, bounded) for value in self)
        return f"{mean}, 95% CrI [{lower}, {upper}]"

"""A log Bayes factor as it is reported, and what it takes to decide."""

from typing import NamedTuple

import numpy as np

DECISIVE = float(np.log(3))


class Figure(NamedTuple):
    """A log Bayes factor, its Monte Carlo error, and whether it is only an "upper" or a "lower" bound."""

    value: float
    error: float
    bound: str | None = None

    def inverse(self) -> "Figure":
        return Figure(-self.value, self.error, self.bound and {"upper": "lower", "lower": "upper"}[self.bound])

    @property
    def wins(self) -> bool:
        return self.value > DECISIVE and self.bound != "upper"

    def __str__(self) -> str:
        if self.bound:
            side = "at most" if self.bound == "upper" else "at least"
            return f"{side} {self.value:.1f} (a bound: it is too extreme to resolve)"
        return f"{self.value:.2f} (Monte Carlo error {self.error:.2f})"

"""A log Bayes factor as it is reported, and what it takes to decide."""

from typing import NamedTuple

import numpy as np

DECISIVE = float(np.log(3))
#: The greatest Monte Carlo error with which a log Bayes factor may be reported. Far from zero, a share of it will do.
RELIABLE, _RELATIVE = 0.25, 0.05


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

    def exceeds(self, value: float) -> bool:
        """Whether it does so beyond its error."""
        return self.value - 2 * self.error > value and self.bound != "upper"

    @property
    def is_precise(self) -> bool:
        return self.bound is not None or self.error <= max(RELIABLE, _RELATIVE * abs(self.value))

    def __str__(self) -> str:
        if self.bound:
            side = "at most" if self.bound == "upper" else "at least"
            return f"{side} {self.value:.1f} (a bound: it is too extreme to resolve)"
        return f"{self.value:.2f} (Monte Carlo error {self.error:.2f})"

"""The declared rating scale, and ratings read on it."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from bayesmeta.data.limits import MAX_LEVELS
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError

_WIDEST_DISCRETE = 20
_STRAY_SHARE = 0.2
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Ratings:
    """One rating per row.

    Attributes
    ----------
    level
        The 0-based level or bin, 0 throughout if continuous, and -1 where missing.
    unit
        The rating before any binning, moved to [0, 1], and NaN where missing.
    n_levels
        The number of levels, or None if continuous.
    """

    level: np.ndarray
    unit: np.ndarray
    n_levels: int | None


@dataclass(frozen=True)
class Scale:
    """Ratings from `low` to `high`, cut into `levels` bins of equal width if that is given."""

    low: float
    high: float
    levels: int | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(end, Real) and math.isfinite(end) for end in (self.low, self.high)):
            raise InputError(f"scale (--scale) takes two numbers, such as 0 100, not {self.low!r} and {self.high!r}.")
        if self.low >= self.high:
            raise InputError(
                f"The scale runs from {self.low:g} to {self.high:g}, but its lowest rating must come first. "
                "If small ratings mean high confidence, reverse them in the data."
            )
        if self.levels is not None:
            if self.levels not in range(2, MAX_LEVELS + 1):
                raise InputError(
                    f"levels (--levels) must be a whole number from 2 to {MAX_LEVELS}, not {self.levels!r}."
                )
            object.__setattr__(self, "levels", int(self.levels))

    def read(self, table: Table, name: str) -> Ratings:
        """Read a column of ratings."""
        values, discrete = self._values(table, name)
        span = self.high - self.low
        return self._ratings((values - self.low) / span, round(span) + 1 if discrete else None)

    def read_bipolar(self, table: Table, name: str) -> tuple[np.ndarray, Ratings]:
        """Split ratings from sure S1 (`low`) to sure S2 (`high`) into a response of 0 or 1, and a confidence.

        Confidence rises outwards from the middle, and `levels` counts the bins on one side.
        """
        values, discrete = self._values(table, name)
        half = (self.high - self.low) / 2
        offset = values - (self.low + half)
        table.reject(
            np.abs(offset) < _ROUNDING * half,
            name,
            f"{self.low + half:g} is the middle of the scale, so it stands for neither response",
            "Leave these rows out with --where, or give the response and the confidence in separate columns.",
        )
        response = np.where(np.isnan(values), np.nan, offset > 0)
        if not discrete:
            return response, self._ratings(np.minimum(np.abs(offset) / half, 1), None)
        per_side = math.ceil(half)
        return response, self._ratings((np.ceil(np.abs(offset)) - 1) / max(per_side - 1, 1), per_side)

    def _ratings(self, unit: np.ndarray, points: int | None) -> Ratings:
        if points and self.levels and self.levels > points:
            raise InputError(f"levels (--levels) is {self.levels}, but these ratings have only {points}. Lower it.")
        n_levels = self.levels or points
        bins = n_levels or 1
        level = np.minimum(np.floor(unit * bins + _ROUNDING), bins - 1)
        return Ratings(np.nan_to_num(level, nan=-1).astype(np.int64), unit, n_levels)

    def _values(self, table: Table, name: str) -> tuple[np.ndarray, bool]:
        """The checked ratings, and whether they are discrete."""
        values = table.numbers(name)
        span, declared = self.high - self.low, f"{self.low:g} to {self.high:g}"
        table.reject(
            (values < self.low - _ROUNDING * span) | (values > self.high + _ROUNDING * span),
            name,
            f"some ratings lie outside the scale of {declared}",
            "Correct them or the scale (--scale), or leave the rows out with --where.",
        )
        values = np.clip(values, self.low, self.high)
        fractional = np.abs(values - np.round(values)) > _ROUNDING
        if self.high >= 2 and not np.any((values < 0) | (values > 1)):
            table.reject(
                values > 0 if span > _WIDEST_DISCRETE else fractional,
                name,
                f"every rating lies between 0 and 1, but the scale is {declared}",
                "If they are proportions, or cells formatted as percentages, use --scale 0 1.",
            )
        if span > _WIDEST_DISCRETE or self.low % 1 or self.high % 1:
            return values, False
        if not fractional.any():
            return np.round(values), True
        # Sliders pile up at their ends, so only the ratings between the ends tell a slider from a slip.
        if self.levels is None and fractional.sum() < _STRAY_SHARE * np.sum((values > self.low) & (values < self.high)):
            table.reject(
                fractional,
                name,
                f"a few ratings are fractions, though the rest are whole numbers from {declared}",
                "Correct them, leave the rows out with --where, or cut the scale into bins with --levels.",
            )
        return values, False

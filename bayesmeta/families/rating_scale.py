"""A scale of confidence: its levels or bins, and how ratings on it are coded and written."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesmeta.data.bins import bin_names, quantile_bins
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.scale import Ratings, Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, joined
from bayesmeta.families.base import Category, Family, Responses
from bayesmeta.numerics.rounding import rating_of
from bayesmeta.options import check_names, option


def declared_scale(scale: object, levels: int | None = None) -> Scale:
    if not isinstance(scale, tuple) or len(scale) != 2:
        raise InputError("Declare the lowest and highest possible rating, as in scale=(0, 100) or --scale 0 100.")
    return Scale(*scale, levels)


def tidy(rating: np.ndarray) -> np.ndarray:
    """Without the last digits' error, so that a rating of 30 is not written as 30.000000000000004."""
    return np.round(rating, 9)


@dataclass(frozen=True, kw_only=True)
class RatingScale(Family):
    """A trial has one of a few outcomes and a confidence. Categories run by outcome, then by rating level."""

    #: Each outcome, and whether it is a correct answer.
    outcomes: ClassVar[dict[Category, bool]]
    fewest_levels: ClassVar[int] = 2
    takes_continuous: ClassVar[bool] = False

    confidence: str = option("confidence", "column", "the column of confidence ratings")
    scale: tuple[float, float] | None = option(None, "pair", "the lowest and highest possible rating")
    levels: int | None = option(None, "integer", "the number of equal bins to cut the ratings into")
    binning: str = option("equal", "text", "equal, for bins of one width; or quantile, for each person's of equal use")
    edges: tuple[float, ...] = option((), "names", "in place of levels, the lowest rating of each bin but the first")
    continuous: bool | None = option(None, "flag", "whether ratings are continuous (default: by scale and values)")
    reverse: bool = option(False, "flag", "whether low ratings mean high confidence")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_bins()
        if self.levels and self.continuous:
            raise InputError("levels makes the ratings discrete, so continuous cannot be set with it.")
        declared_scale(self.scale, self.levels)
        if (self.is_continuous and not self.takes_continuous) or not (self.is_continuous or self.levels or self.points):
            raise self._needs_bins()
        if not self.is_continuous and self.n_levels < self.fewest_levels:
            raise InputError(f"The {self.title} needs {self.fewest_levels} or more levels, not {self.n_levels}.")

    def _check_bins(self) -> None:
        check_names([self.binning], ["equal", "quantile"], "kind of bins", "binning")
        if (self.edges or self.binning == "quantile") and self.takes_continuous:
            raise InputError(f"In the {self.title} a level stands for a fixed range of confidence. Use equal bins.")
        if self.binning == "quantile" and (self.edges or not self.levels):
            raise InputError("Quantile bins take their number, as in levels=4 (--levels 4), and no edges.")
        if self.edges:
            edges, (low, high) = pd.to_numeric(list(self.edges), errors="coerce"), self.on_scale(np.array([0, 1]))
            if not (np.diff([low, *edges, high + 1e-9]) > 0).all() or self.levels not in (None, len(edges) + 1):
                raise InputError(
                    f"edges must rise from above {low:g} up to {high:g}, and be one fewer than any levels."
                )
            object.__setattr__(self, "edges", tuple(map(float, edges)))
            object.__setattr__(self, "levels", len(edges) + 1)

    def _needs_bins(self) -> InputError:
        return InputError(f"Column {self.confidence!r} holds continuous ratings. Cut them into bins: --levels 7.")

    @property
    def declared(self) -> Scale:
        return declared_scale(self.scale, self.levels)

    @property
    def points(self) -> int:
        """The number of confidence values on the scale, or 0 if it is too wide or has fractional ends."""
        low, high = self.declared.low, self.declared.high
        return 0 if high - low > 20 or low % 1 or high % 1 else round(high - low) + 1

    @property
    def is_continuous(self) -> bool:
        if self.continuous is not None:
            return self.continuous
        return not self.levels and self.points < (self.fewest_levels if self.takes_continuous else 1)

    @property
    def n_levels(self) -> int:
        """Categories per outcome: one if ratings are continuous."""
        return 1 if self.is_continuous else self.levels or self.points

    def ratings(self, table: Table) -> Ratings:
        return self.declared.read(table, self.confidence)

    def bind(self, table: Table, study: str | None) -> Self:
        found = self.ratings(table).n_levels
        if found is None and self.continuous is False:
            raise self._needs_bins()
        return replace(self, continuous=found is None or bool(self.continuous))

    def rating_at(self, unit: np.ndarray, outcome: int) -> np.ndarray:
        """The rating that states this confidence on 0-1, with this outcome."""
        return self.on_scale(1 - unit if self.reverse else unit)

    @property
    def _cuts(self) -> np.ndarray:
        """The bins' edges, as confidence on 0-1."""
        if not self.edges:
            return np.linspace(0, 1, self.n_levels + 1)
        cuts = np.array([0, *np.interp(self.edges, self.on_scale(np.array([0, 1])), [0, 1]), 1])
        return 1 - cuts[::-1] if self.reverse else cuts

    def _level_names(self, outcome: int) -> list[str]:
        """From the least confidence up, in the user's own ratings."""
        if self.binning == "quantile":
            return [f"Q{k + 1}" for k in range(self.n_levels)]
        if self.levels:
            return bin_names(self.rating_at(self._cuts, outcome))
        return [f"{rating:zg}" for rating in tidy(self.rating_at(np.linspace(0, 1, self.n_levels), outcome))]

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        if self.is_continuous:
            return tuple(self.outcomes)
        return tuple(
            Category(tree, f"{name}, confidence {level}")
            for outcome, (tree, name) in enumerate(self.outcomes)
            for level in self._level_names(outcome)
        )

    def notes(self, data: Dataset) -> list[str]:
        span = f"{self.declared.low:g} to {self.declared.high:g}" + (", reversed" if self.reverse else "")
        if self.is_continuous:
            return [f"Ratings are continuous, from {span}."]
        bins = "bins, by each participant's quantiles," if self.binning == "quantile" else "equal bins"
        bins = f"bins, cut at {joined(f'{edge:g}' for edge in self.edges)}," if self.edges else bins
        return [f"Ratings are discrete: {self.n_levels} {bins if self.levels else 'levels'} from {span}."]

    def coded(self, outcome: np.ndarray, ratings: Ratings, reverse: bool) -> Responses:
        """Join each row's outcome, NaN where missing, with its rating. The detail is its confidence before binning."""
        level = np.searchsorted(self.edges, self.on_scale(ratings.unit) + 1e-9) if self.edges else ratings.level
        level = self.n_levels - 1 - level if reverse else level
        category = np.nan_to_num(outcome).astype(int) * self.n_levels + (0 if self.is_continuous else level)
        category[np.isnan(outcome) | (ratings.level < 0)] = -1
        value = 1 - ratings.unit if reverse else ratings.unit
        return Responses(category, value if self.is_continuous else None, value)

    def by_participant(self, responses: Responses, person: np.ndarray, trials: np.ndarray) -> Responses:
        if self.binning != "quantile" or responses.detail is None:
            return responses
        category, rated = responses.category.copy(), responses.category >= 0
        level = quantile_bins(responses.detail[rated], person[rated], trials[rated], self.n_levels)
        category[rated] += level - category[rated] % self.n_levels
        return responses._replace(category=category)

    def unit_confidence(self, category: np.ndarray, value: np.ndarray) -> np.ndarray:
        """Confidence on 0-1. A bin stands at its middle."""
        if self.is_continuous:
            return rating_of(value)
        level = category % self.n_levels
        return (self._cuts[level] + self._cuts[level + 1]) / 2 if self.levels else level / (self.n_levels - 1)

    def on_scale(self, unit: np.ndarray) -> np.ndarray:
        """Confidence on 0-1 in the scale's own units, higher being surer."""
        return self.declared.low + (self.declared.high - self.declared.low) * unit

    @property
    def extremes(self) -> tuple[float, float]:
        return (self.declared.high, self.declared.low) if self.reverse else (self.declared.low, self.declared.high)

    def as_given(self, unit: np.ndarray) -> Self:
        """This family without bins, for the confidences on 0-1 that were read."""
        plain = copy.copy(self)
        for cached in "categories", "tree_of", "_one_of_each":
            vars(plain).pop(cached, None)
        on_points = self.points > 1 and np.allclose(unit * (self.points - 1), np.round(unit * (self.points - 1)))
        object.__setattr__(plain, "levels", None)
        object.__setattr__(plain, "edges", ())
        object.__setattr__(plain, "continuous", self.is_continuous or not on_points)
        return plain

    @property
    def is_whole(self) -> bool:
        """Whether every level can be written as a whole number."""
        return not self.is_continuous and self.n_levels <= self.points

    def writable(self, unit: np.ndarray) -> np.ndarray:
        """Confidence on 0-1 at the nearest point of a whole scale. A tie goes down, as a bin holds its lower edge."""
        return np.ceil(unit * (self.points - 1) - 0.5 - 1e-9) / (self.points - 1) if self.is_whole else unit

    def written_confidence(self, category: np.ndarray, value: np.ndarray) -> np.ndarray:
        unit = self.unit_confidence(category, value)
        rating = self.on_scale(self.writable(1 - unit if self.reverse else unit))
        return np.round(rating).astype(int) if self.is_whole else tidy(rating)

    @property
    def span(self) -> float:
        """From the least confidence to the most, in the scale's units."""
        return float(np.ptp(self.on_scale(np.array([0.0, 1.0]))))

"""What the families with a confidence rating share: the scale, and the check that it runs the right way."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from bayesmeta.data.scale import Ratings, Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Category, Family, Responses
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import option

if TYPE_CHECKING:
    from bayesmeta.data.dataset import Dataset


def declared_scale(scale: object, levels: int | None = None) -> Scale:
    if not isinstance(scale, tuple) or len(scale) != 2:
        raise InputError("Declare the lowest and highest possible rating, as in scale=(0, 100) or --scale 0 100.")
    return Scale(*scale, levels)


def clearly_negative(values: np.ndarray) -> bool:
    """Whether participants' values are so consistently below zero that a miscoding is the likely cause."""
    values = values[np.isfinite(values)]
    if len(values) < 5 or np.mean(values < 0) < 0.7:
        return False
    return bool(values.mean() < -4 * values.std(ddof=1) / np.sqrt(len(values)))


@dataclass(frozen=True, kw_only=True)
class Rated(Family):
    """A trial has one of a few outcomes and a confidence. Categories run by outcome, then by rating level."""

    #: Each outcome, and whether it is a correct answer.
    outcomes: ClassVar[dict[Category, bool]]
    fewest_levels: ClassVar[int] = 2
    takes_continuous: ClassVar[bool] = False

    confidence: str = option("confidence", "column", "the column of confidence ratings")
    scale: tuple[float, float] | None = option(None, "pair", "the lowest and highest possible rating")
    levels: int | None = option(None, "integer", "the number of equal bins to cut the ratings into")
    continuous: bool | None = option(None, "flag", "whether ratings are continuous (default: by scale and values)")
    reverse: bool = option(False, "flag", "whether low ratings mean high confidence")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.levels and self.continuous:
            raise InputError("levels makes the ratings discrete, so continuous cannot be set with it.")
        declared_scale(self.scale, self.levels)

    @property
    def declared(self) -> Scale:
        return declared_scale(self.scale, self.levels)

    @property
    def points(self) -> int:
        """The number of confidence values on the scale, if it is discrete."""
        return round(self.declared.high - self.declared.low) + 1

    @property
    def is_continuous(self) -> bool:
        if self.continuous is not None:
            return self.continuous
        return not self.levels and not (self.fewest_levels if self.takes_continuous else 0) <= self.points <= 21

    @property
    def n_levels(self) -> int:
        """Categories per outcome: one if ratings are continuous."""
        return 1 if self.is_continuous else self.levels or self.points

    def ratings(self, table: Table) -> Ratings:
        return self.declared.read(table, self.confidence)

    def bind(self, table: Table, study: str | None) -> Self:
        found = self.ratings(table).n_levels
        if found is None and (self.continuous is False or not self.takes_continuous):
            raise InputError(f"Column {self.confidence!r} holds continuous ratings. Cut them into bins: --levels 7.")
        bound = replace(self, continuous=found is None or bool(self.continuous and self.takes_continuous))
        if not bound.is_continuous and bound.n_levels < self.fewest_levels:
            raise InputError(f"The {self.title} needs {self.fewest_levels} or more levels, not {bound.n_levels}.")
        return bound

    @property
    def categories(self) -> tuple[Category, ...]:
        if self.is_continuous:
            return tuple(self.outcomes)
        levels = range(1, self.n_levels + 1)
        return tuple(Category(tree, f"{name}, confidence {k}") for tree, name in self.outcomes for k in levels)

    @property
    def notes(self) -> tuple[str, ...]:
        span = f"{self.declared.low:g} to {self.declared.high:g}" + (", reversed" if self.reverse else "")
        if self.is_continuous:
            return (f"Ratings are continuous, from {span}.",)
        return (f"Ratings are discrete: {self.n_levels} {'equal bins' if self.levels else 'levels'} from {span}.",)

    def coded(self, outcome: np.ndarray, ratings: Ratings, reverse: bool) -> Responses:
        """Join each row's outcome, NaN where missing, with its rating."""
        level = self.n_levels - 1 - ratings.level if reverse else ratings.level
        category = np.nan_to_num(outcome).astype(int) * self.n_levels + (0 if self.is_continuous else level)
        category[np.isnan(outcome) | (ratings.level < 0)] = -1
        value = 1 - ratings.unit if reverse else ratings.unit
        return Responses(category, value if self.is_continuous else None)

    def unit_confidence(self, category: np.ndarray, value: np.ndarray) -> np.ndarray:
        """Confidence on 0-1. A bin stands at its middle."""
        if self.is_continuous:
            return value
        level = category % self.n_levels
        return (level + 0.5) / self.n_levels if self.levels else level / (self.n_levels - 1)

    def written_confidence(self, category: np.ndarray, value: np.ndarray) -> np.ndarray:
        unit, scale = self.unit_confidence(category, value), self.declared
        rating = scale.low + (scale.high - scale.low) * (1 - unit if self.reverse else unit)
        whole = not self.is_continuous and self.n_levels <= self.points <= 21 and scale.low % 1 == 0
        return np.round(rating).astype(int) if whole else rating

    def is_correct(self, data: Observations) -> np.ndarray:
        return np.array(list(self.outcomes.values()))[data.category // self.n_levels]

    def suspicion(self, data: "Dataset") -> str | None:
        seen = data.observations
        frame = pd.DataFrame({"person": data.person[seen.unit], "correct": self.is_correct(seen), "n": seen.trials})
        frame["sum"] = self.unit_confidence(seen.category, seen.value) * seen.trials
        totals = frame.groupby(["person", "correct"]).sum()
        means = (totals["sum"] / totals["n"]).unstack().reindex(columns=[False, True])
        if not clearly_negative((means[True] - means[False]).to_numpy()):
            return None
        return (
            f"Column {self.confidence!r}: most participants are more confident when they are wrong, so the scale or "
            "the coding of the answers looks reversed. If low ratings mean high confidence, set reverse (--reverse)."
        )

    def describe(self, data: "Dataset") -> dict[str, pd.DataFrame]:
        from bayesmeta.results.measures import confidence_measures

        return {"measures": confidence_measures(self, data)}

    def type_1(self, data: Observations) -> dict[str, np.ndarray]:
        """Descriptive measures of each unit's memory, beside its accuracy."""
        return {}

    def one_rating(self, data: Observations) -> np.ndarray:
        """A mask of the units in which every trial has the same confidence."""
        confidence = pd.Series(self.unit_confidence(data.category, data.value))
        distinct = confidence.groupby(data.unit).nunique().reindex(range(len(data.start) - 1), fill_value=0)
        return distinct.to_numpy() <= 1


@dataclass(frozen=True, kw_only=True)
class Recall(Rated):
    """A recall test: each item is recalled or not, and has a confidence."""

    outcomes = {Category("", "not recalled"): False, Category("", "recalled"): True}  # noqa: RUF012

    correct: str = option("correct", "column", "the column that says whether the item was recalled")
    correct_value: str | None = option(None, "text", "the value in that column that means recalled")

    def read(self, table: Table, study: str | None) -> Responses:
        positive = None if self.correct_value is None else str(self.correct_value)
        return self.coded(
            table.binary(self.correct, positive, option="correct_value"), self.ratings(table), self.reverse
        )

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, np.ndarray]:
        recalled = category // self.n_levels
        if self.correct_value is not None:
            recalled = np.where(recalled, str(self.correct_value), "not recalled")
        return {self.confidence: self.written_confidence(category, value), self.correct: recalled}

    def one_outcome(self, data: Observations) -> np.ndarray:
        """A mask of the units in which all items were recalled, or none."""
        units, correct = len(data.start) - 1, self.is_correct(data)
        return (np.bincount(data.unit, correct, units) == 0) | (np.bincount(data.unit, ~correct, units) == 0)

"""What the families with a confidence rating share: the scale, and the check that it runs the right way."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesmeta.data.bins import equal_bins, quantile_bins
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.scale import Ratings, Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, joined
from bayesmeta.families import calibration
from bayesmeta.families.base import Category, Family, Responses, Roc, bins_of
from bayesmeta.families.direction import Association
from bayesmeta.families.measures import meta_information, padded_auroc, resolution
from bayesmeta.families.scale_use import other_units, unused_end, use_of_scale
from bayesmeta.numerics.kernel import Observations, gather
from bayesmeta.numerics.rounding import rating_of
from bayesmeta.options import check_names, option

# The bins of equal width in which continuous ratings are calibrated.
_BINS = 10


def declared_scale(scale: object, levels: int | None = None) -> Scale:
    if not isinstance(scale, tuple) or len(scale) != 2:
        raise InputError("Declare the lowest and highest possible rating, as in scale=(0, 100) or --scale 0 100.")
    return Scale(*scale, levels)


def tidy(rating: np.ndarray) -> np.ndarray:
    """Without the last digits' error, so that a rating of 30 is not written as 30.000000000000004."""
    return np.round(rating, 9)


@dataclass(frozen=True, kw_only=True)
class Rated(Family):
    """A trial has one of a few outcomes and a confidence. Categories run by outcome, then by rating level."""

    #: Each outcome, and whether it is a correct answer.
    outcomes: ClassVar[dict[Category, bool]]
    fewest_levels: ClassVar[int] = 2
    takes_continuous: ClassVar[bool] = False
    #: The lowest probability of being right that a participant can state.
    guessing_rate: ClassVar[float] = 0.0

    confidence: str = option("confidence", "column", "the column of confidence ratings")
    scale: tuple[float, float] | None = option(None, "pair", "the lowest and highest possible rating")
    levels: int | None = option(None, "integer", "the number of equal bins to cut the ratings into")
    binning: str = option("equal", "text", "equal, for bins of one width; or quantile, for each person's of equal use")
    edges: tuple[float, ...] = option((), "names", "in place of levels, the lowest rating of each bin but the first")
    continuous: bool | None = option(None, "flag", "whether ratings are continuous (default: by scale and values)")
    reverse: bool = option(False, "flag", "whether low ratings mean high confidence")
    chances: tuple[float, float] | None = option(
        None, "pair", "for calibration, the chances of being right that the least and the most confidence state"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_bins()
        if self.levels and self.continuous:
            raise InputError("levels makes the ratings discrete, so continuous cannot be set with it.")
        declared_scale(self.scale, self.levels)
        ends = self.chances
        if ends is not None and not (
            np.shape(ends) == (2,) and all(isinstance(p, int | float) for p in ends) and 0 <= ends[0] < ends[1] <= 1
        ):
            raise InputError(f"chances are two rising probabilities from 0 to 1, such as (0.5, 1); not {ends!r}.")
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

    @property
    def categories(self) -> tuple[Category, ...]:
        if self.is_continuous:
            return tuple(self.outcomes)
        levels = range(1, self.n_levels + 1)
        return tuple(Category(tree, f"{name}, confidence {k}") for tree, name in self.outcomes for k in levels)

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
        if self.edges:
            ends = np.interp(self.edges, self.on_scale(np.array([0, 1])), [0, 1])
            middles = (np.append(0, ends) + np.append(ends, 1)) / 2
            return (1 - middles[::-1] if self.reverse else middles)[level]
        return (level + 0.5) / self.n_levels if self.levels else level / (self.n_levels - 1)

    def on_scale(self, unit: np.ndarray) -> np.ndarray:
        """Confidence on 0-1 in the scale's own units, higher being surer."""
        return self.declared.low + (self.declared.high - self.declared.low) * unit

    @property
    def extremes(self) -> tuple[float, float]:
        """The ratings that stand for a confidence of 0 and of 1."""
        return (self.declared.high, self.declared.low) if self.reverse else (self.declared.low, self.declared.high)

    def as_given(self, unit: np.ndarray) -> Self:
        """This family without bins, for the confidences on 0-1 that were read."""
        plain = copy.copy(self)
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
    def reversal(self) -> str:
        """The remedy for a scale that runs the wrong way."""
        if self.reverse:
            return "If high ratings mean high confidence, leave out reverse (--reverse)."
        return "If low ratings mean high confidence, set reverse (--reverse)."

    def is_correct(self, data: Observations) -> np.ndarray:
        return np.array(list(self.outcomes.values()))[data.category // self.n_levels]

    @property
    def depends_on_ends(self) -> str:
        """What an unused end of a discrete scale would change, if anything."""
        return "the bins" if self.levels and self.binning == "equal" and not self.edges else ""

    def scale_doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        yield from other_units(table, data, self.confidence, self.declared)
        if self.depends_on_ends and self.points:
            yield from unused_end(table, data, self.confidence, self.declared, self.depends_on_ends, only_middle=False)

    def decision_doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        return iter(())

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        yield from self.scale_doubts(table, data)
        yield from self.decision_doubts(table, data)
        seen = data.observations
        if Association.of(data, self.is_correct(seen), self.unit_confidence(seen.category, seen.value)).is_negative:
            yield Doubt(
                "reversed-scale",
                f"Column {self.confidence!r}: participants are more confident when they are wrong, so the scale or "
                f"the coding of the answers looks reversed. {self.reversal}",
            )

    def _as_given(self, data: Dataset, group: np.ndarray) -> tuple[Observations, np.ndarray, Self]:
        """Each group of units' outcomes and confidences, without bins; which are right; and their scale."""
        rows = np.flatnonzero(data.row_unit >= 0)
        assert data.row_detail is not None
        confidence, outcome = data.row_detail[rows], data.row_category[rows] // self.n_levels
        seen = gather(group.max() + 1, group[data.row_unit[rows]], outcome, confidence, data.row_trials[rows])[0]
        return seen, np.array(list(self.outcomes.values()))[seen.category], self.as_given(confidence)

    @property
    def span(self) -> float:
        """From the least confidence to the most, in the scale's units."""
        return float(np.ptp(self.on_scale(np.array([0.0, 1.0]))))

    def _measures(self, data: Dataset, within: tuple[str, ...]) -> pd.DataFrame:
        """By participant and cell, those that need no fit."""
        group, first = data.grouped(within)
        seen, correct, given = self._as_given(data, group)
        trials, found = np.bincount(seen.unit, seen.trials), resolution(seen, correct, given.span)
        return data.labelled(first).assign(
            trials=trials.astype(int),
            accuracy=np.bincount(seen.unit, seen.trials * correct) / trials,
            mean_confidence=given.on_scale(np.bincount(seen.unit, seen.trials * seen.value) / trials),
            gamma=found.pop("gamma"),
            auroc=padded_auroc(seen, correct, bins_of(given) * given.n_levels),
            **self.type_1(data.pooled(group)),
            **found,
            **({} if given.is_continuous else {"meta_i": meta_information(seen, correct)}),
        )

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        measures = {
            str(name): column.to_numpy() for name, column in self._measures(data, ()).select_dtypes("number").items()
        }
        return measures | use_of_scale(table, data, self.confidence)

    def rocs(self, columns: np.ndarray) -> list[Roc]:
        outcome, correct = columns.reshape(len(self.outcomes), -1), np.array(list(self.outcomes.values()))
        return [Roc(2, "right against wrong", outcome[~correct, ::-1], outcome[correct, ::-1])]

    def _as_probabilities(self, seen: Observations, correct: np.ndarray) -> calibration.Stated | None:
        """From confidences on 0-1. Percentages or fractions from the guessing rate up are taken to be probabilities."""
        ends, rate = (self.declared.low, self.declared.high), self.guessing_rate
        is_plain = ends in ((100 * rate, 100), (rate, 1)) and self.span == ends[1] - ends[0]
        if not (self.chances or (is_plain and (self.is_continuous or self.levels or self.points != 2))):
            return None
        (low, high), bins = self.chances or (rate, 1), _BINS if self.is_continuous else self.n_levels
        level = equal_bins(seen.value, bins)
        return calibration.Stated(seen._replace(value=low + (high - low) * seen.value), correct, level)

    def stated(self, data: Observations) -> calibration.Stated | None:
        """A bin of equal width stands for its middle. Other bins stand for no one probability."""
        if self.edges or self.binning != "equal":
            return None
        return self._as_probabilities(
            data._replace(value=self.unit_confidence(data.category, data.value)), self.is_correct(data)
        )

    def fitted_measures(self, seen: Observations) -> pd.DataFrame:
        """Further measures of each unit, from its outcomes and its confidences on this scale."""
        return pd.DataFrame()

    def describe(self, data: Dataset) -> dict[str, pd.DataFrame]:
        group, first = data.grouped(data.roles.within)
        (seen, correct, given), labels = self._as_given(data, group), data.labelled(first)
        tables = {"measures": self._measures(data, data.roles.within).join(given.fitted_measures(seen))}
        if stated := given._as_probabilities(seen, correct):
            tables["calibration"] = labels.assign(**calibration.scores(stated))
            tables["calibration_curve"] = calibration.curve(stated, labels["cell"].to_numpy())
        return tables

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

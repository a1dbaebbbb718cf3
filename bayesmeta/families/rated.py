"""What the families with a confidence rating share: descriptive measures, calibration, and doubts about the scale."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from bayesmeta.data.bins import equal_bins
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families import calibration
from bayesmeta.families.base import Roc, bins_of
from bayesmeta.families.direction import Association
from bayesmeta.families.measures import means_by, meta_information, padded_auroc, resolution
from bayesmeta.families.rating_scale import RatingScale
from bayesmeta.families.scale_use import other_units, unused_end, use_of_scale
from bayesmeta.numerics.kernel import Observations, gather
from bayesmeta.options import option

# The bins of equal width in which continuous ratings are calibrated.
_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Rated(RatingScale):
    #: The lowest probability of being right that a participant can state.
    guessing_rate: ClassVar[float] = 0.0

    chances: tuple[float, float] | None = option(
        None, "pair", "for calibration, the chances of being right that the least and the most confidence state"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        ends = self.chances
        if ends is not None and not (
            np.shape(ends) == (2,) and all(isinstance(p, int | float) for p in ends) and 0 <= ends[0] < ends[1] <= 1
        ):
            raise InputError(f"chances are two rising probabilities from 0 to 1, such as (0.5, 1); not {ends!r}.")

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

    def _measures(
        self, data: Dataset, group: np.ndarray, seen: Observations, correct: np.ndarray, given: Self
    ) -> pd.DataFrame:
        """For each group of units, those that need no fit."""
        trials, found = np.bincount(seen.unit, seen.trials), resolution(seen, correct, given.span)
        return pd.DataFrame(
            {
                "trials": trials.astype(int),
                "accuracy": means_by(seen.unit, seen.trials, correct),
                "mean_confidence": given.on_scale(means_by(seen.unit, seen.trials, seen.value)),
                "gamma": found.pop("gamma"),
                "auroc": padded_auroc(seen, correct, bins_of(given) * given.n_levels),
                **self.type_1(data.pooled(group)),
                **found,
                **({} if given.is_continuous else {"meta_i": meta_information(seen, correct)}),
            }
        )

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        measures = self._measures(data, data.person, *self._as_given(data, data.person))
        return {str(name): column.to_numpy() for name, column in measures.items()} | use_of_scale(
            table, data, self.confidence
        )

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
        tables = {
            "measures": pd.concat(
                [labels, self._measures(data, group, seen, correct, given), given.fitted_measures(seen)], axis=1
            )
        }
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

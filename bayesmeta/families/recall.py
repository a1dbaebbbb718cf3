"""What the models of recall with a confidence rating share."""

from dataclasses import dataclass

import numpy as np

from bayesmeta.data.table import Table
from bayesmeta.families.base import Category, Responses
from bayesmeta.families.rated import Rated
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import option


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

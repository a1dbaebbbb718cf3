"""The data and replicates of them, as tables of counts."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.data.bins import bin_names, equal_bins
from bayesmeta.data.dataset import cell_labels, group_rows
from bayesmeta.design.draws import Draws
from bayesmeta.families.base import bins_of
from bayesmeta.numerics.kernel import Observations, to_counts
from bayesmeta.numerics.rounding import rating_of

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target


class CountTables:
    """Counts by participant, within cell and category, for the data and for replicates of them."""

    def __init__(self, model: "Target") -> None:
        self.model, data, family = model, model.data, model.family
        self.bins = bins_of(family)
        self.tree = np.repeat(family.tree_of, self.bins)
        self.within = model.design.coding.index(data.units, data.roles.within)
        self.shape = (data.n_participants, self.within.max() + 1, len(self.tree))
        self.row = data.person * self.shape[1] + self.within
        self.trials = data.trials_by_tree(family.tree_of)[:, self.tree]
        self.observed = self.count(data.observations)

    def total(self, by_unit: np.ndarray) -> np.ndarray:
        """values[unit, ...] summed to [participant, within cell, ...]."""
        total = np.zeros((self.shape[0] * self.shape[1], *by_unit.shape[1:]))
        np.add.at(total, self.row, by_unit)
        return total.reshape(*self.shape[:2], *by_unit.shape[1:])

    def count(self, data: Observations) -> np.ndarray:
        category = data.category * self.bins + equal_bins(rating_of(data.value), self.bins)
        return self.total(to_counts(data._replace(category=category), len(self.tree)))

    def replicates(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        return np.array([self.count(self.model.replicate(t, rng)) for t in self.model.unit_values(draws)], np.float32)

    def moments(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expected counts [participant, column] at p[unit, category], and their mean multinomial covariance."""
        expected, (people, cells, width) = p * self.trials, self.shape
        noise = np.zeros((cells, width, cells, width))
        for cell in range(cells):
            in_cell = self.within == cell
            noise[cell, :, cell] = np.diag(expected[in_cell].sum(0)) - expected[in_cell].T @ p[in_cell] * (
                self.tree[:, None] == self.tree
            )
        return self.total(expected).reshape(people, -1), noise.reshape(cells * width, -1) / people

    @cached_property
    def responses(self) -> pd.DataFrame:
        """What each column counts: its `tree` and `response`, and for continuous ratings its `bin` and their range."""
        family = self.model.family
        table = pd.DataFrame(np.repeat(family.categories, self.bins, axis=0), columns=["tree", "response"])
        if self.bins > 1:
            ranges = np.array(bin_names(np.linspace(*family.extremes, self.bins + 1)))
            table = table.assign(bin=table.index % self.bins + 1, ratings=ranges[table.index % self.bins])
        return table

    def shares(self, replicates: np.ndarray) -> pd.DataFrame:
        """Each category's share of its tree in each cell, observed and predicted."""
        data, parts = self.model.data, []
        cell, first = group_rows([data.units[name] for name in self.model.design.factors], len(data.units))
        same_tree = (self.tree[:, None] == self.tree) * 1.0
        for index, label in enumerate(cell_labels(data.units.iloc[first], self.model.design.factors)):
            people, within = np.unique(data.person[cell == index]), self.within[first[index]]
            seen, again = self.observed[people, within].sum(0), replicates[:, people, within].sum(1, dtype=float)
            trials = seen @ same_tree
            again = again / np.maximum(trials, 1)
            lower, upper = np.quantile(again, [0.025, 0.975], axis=0)
            columns = {
                "observed": seen / np.maximum(trials, 1),
                "predicted": again.mean(0),
                "lower": lower,
                "upper": upper,
            }
            parts.append(self.responses.assign(cell=label, **columns)[trials > 0])
        table = pd.concat(parts, ignore_index=True)
        return table[["cell", *table.columns.drop("cell")]]

"""Factors and covariates as the columns of a design matrix.

A frame here has a column per factor, covariate and item. A missing level stands for the average over that
factor, a missing covariate for its mean, and a missing item for the typical one.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, cell_labels, group_rows
from bayesmeta.design.formula import Product
from bayesmeta.errors import InputError


def sum_to_zero(levels: int) -> np.ndarray:
    """Orthonormal Helmert contrasts [level, contrast]: each later level against the mean of those before it."""
    later = np.arange(1, levels)
    level = np.arange(levels)[:, None]
    return ((level == later) * later - (level < later)) / np.sqrt(later * (later + 1))


class Column(NamedTuple):
    """A coefficient times `unit` is an effect per unit of its covariates, or a difference between levels.

    `label` is its name among the coefficients, and `meaning` says the same to a reader.
    """

    label: str
    values: np.ndarray
    unit: float = 1.0
    is_mean: bool = False
    meaning: str = ""

    def times(self, other: "Column") -> "Column":
        label = ":".join(filter(None, (self.label, other.label)))
        meaning = ":".join(filter(None, (part.meaning or part.label for part in (self, other))))
        return Column(label, self.values * other.values, self.unit * other.unit, meaning=meaning)


class Coding:
    """The levels, centres and scales that the data's design fixes.

    `units` are the data's, with their participants if some random effect is nested in them.
    """

    def __init__(self, data: Dataset) -> None:
        self.units, self.scales = data.units, {}
        if any(data.roles.participant in group for group in data.roles.groups.values()):
            self.units = data.units.assign(
                **{str(data.roles.participant): pd.Categorical.from_codes(data.person, data.names)}
            )
        for name in data.roles.covariates:
            values = data.units[name].to_numpy()[data.grouped([name])[1]]
            if np.ptp(values) == 0:
                raise InputError(f"The covariate {name!r} is {values[0]:g} throughout. Take it out of the formula.")
            self.scales[name] = float(values.mean()), float(values.std(ddof=1))

    def combinations(self, factors: Sequence[str]) -> pd.DataFrame:
        """The combinations of levels that occur, in order; one empty row if there are no factors."""
        first = group_rows([self.units[name] for name in factors], len(self.units))[1]
        return self.units.iloc[first][list(factors)].reset_index(drop=True)

    def index(self, frame: pd.DataFrame, factors: Sequence[str]) -> np.ndarray:
        """Each row's place among the combinations, or -1."""
        known = self.combinations(factors)
        group = group_rows([pd.concat([known[name], frame[name]]) for name in factors], len(known) + len(frame))[0]
        place = np.full(group.max() + 1, -1)
        place[group[: len(known)]] = np.arange(len(known))
        return place[group[len(known) :]]

    def contrasts(self, frame: pd.DataFrame, factors: Sequence[str]) -> list[Column]:
        """The sum-to-zero effects among the combinations of these factors."""
        labels, name = cell_labels(self.combinations(factors), factors), ", ".join(factors)
        basis = np.vstack([sum_to_zero(len(labels)), np.zeros(len(labels) - 1)])[self.index(frame, factors)]
        columns = []
        for k in range(1, len(labels)):
            earlier = labels[0] if k == 1 else f"mean({'; '.join(labels[:k])})"
            meaning = f"{name} ({labels[k]} - {earlier})"
            columns.append(Column(f"{name}={labels[k]}", basis[:, k - 1], np.sqrt((k + 1) / k), meaning=meaning))
        return columns

    def indicators(self, frame: pd.DataFrame, factors: Sequence[str]) -> list[Column]:
        """A column for each combination of these factors."""
        place, labels = self.index(frame, factors), cell_labels(self.combinations(factors), factors)
        return [Column(label, (place == k) * 1.0) for k, label in enumerate(labels)]

    def _variable(self, frame: pd.DataFrame, name: str, in_full: bool) -> list[Column]:
        if name not in self.scales:
            return (self.indicators if in_full else self.contrasts)(frame, [name])
        centre, scale = self.scales[name]
        return [Column(name, np.nan_to_num((frame[name].to_numpy(float) - centre) / scale), 1 / scale)]

    def columns(
        self, frame: pd.DataFrame, terms: Sequence[Product], given: Sequence[Product] = ((),)
    ) -> Iterator[Column]:
        """The columns of terms that follow the `given` ones. The empty term is the intercept.

        As in R, a factor has contrasts where the term without it comes earlier, and else a column for each level.
        """
        earlier = set(map(frozenset, given))
        for term in terms:
            in_full = [name for name in term if name not in self.scales and frozenset(term) - {name} not in earlier]
            earlier |= {frozenset(term), *(frozenset(term) - {name} for name in in_full)}
            for choice in itertools.product(*(self._variable(frame, name, name in in_full) for name in term)):
                yield functools.reduce(Column.times, choice, Column("", np.ones(len(frame))))

"""Factors and covariates as the columns of a design matrix.

A frame here has a column per factor, covariate and item. A missing level stands for the average over that
factor, a missing covariate for its mean, and a missing item for the typical one.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, cell_labels, group_rows
from bayesmeta.errors import InputError


def sum_to_zero(levels: int) -> np.ndarray:
    """Orthonormal Helmert contrasts [level, contrast]: each later level against the mean of those before it."""
    later = np.arange(1, levels)
    level = np.arange(levels)[:, None]
    return ((level == later) * later - (level < later)) / np.sqrt(later * (later + 1))


class Coding:
    """The levels, centres and scales that the data's design fixes."""

    def __init__(self, data: Dataset) -> None:
        self._units, self.scales = data.units, {}
        for name in data.roles.covariates:
            values = data.units[name].to_numpy()[data.grouped([name])[1]]
            if np.ptp(values) == 0:
                raise InputError(f"The covariate {name!r} is {values[0]:g} throughout. Take it out of the formula.")
            self.scales[name] = float(values.mean()), float(values.std(ddof=1))

    def combinations(self, factors: Sequence[str]) -> pd.DataFrame:
        """The combinations of levels that occur, in order; one empty row if there are no factors."""
        first = group_rows([self._units[name] for name in factors], len(self._units))[1]
        return self._units.iloc[first][list(factors)].reset_index(drop=True)

    def index(self, frame: pd.DataFrame, factors: Sequence[str]) -> np.ndarray:
        """Each row's place among the combinations, or -1."""
        known = self.combinations(factors)
        group = group_rows([pd.concat([known[name], frame[name]]) for name in factors], len(known) + len(frame))[0]
        place = np.full(group.max() + 1, -1)
        place[group[: len(known)]] = np.arange(len(known))
        return place[group[len(known) :]]

    def contrasts(self, frame: pd.DataFrame, factors: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """Names and columns of the sum-to-zero effects among the combinations of these factors."""
        labels, name = cell_labels(self.combinations(factors), factors), ", ".join(factors)
        basis = np.vstack([sum_to_zero(len(labels)), np.zeros(len(labels) - 1)])
        names = [f"{name}[{label}]" for label in labels[1:]]
        return names, basis[self.index(frame, factors)]

    def term(self, frame: pd.DataFrame, variables: Sequence[str]) -> tuple[list[str], np.ndarray]:
        """Names and columns of a formula's term."""
        parts = []
        for name in variables:
            if name in self.scales:
                centre, scale = self.scales[name]
                parts.append([(name, np.nan_to_num((frame[name].to_numpy(float) - centre) / scale))])
            else:
                names, columns = self.contrasts(frame, [name])
                parts.append(list(zip(names, columns.T, strict=True)))
        products = [tuple(zip(*choice, strict=True)) for choice in itertools.product(*parts)]
        columns = np.array([np.prod(values, axis=0) for _, values in products]).reshape(-1, len(frame))
        return [":".join(names) for names, _ in products], columns.T

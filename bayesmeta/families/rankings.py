"""What the models of one studied item among new ones share. The items are ranked, or one of them is chosen."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, joined, listed
from bayesmeta.families.base import Category, Family, Responses
from bayesmeta.families.recognition_ratings import has_label
from bayesmeta.families.strength_classes import checked_classes
from bayesmeta.options import option

MOST_ALTERNATIVES = 50
# The standard errors by which a group must be below chance for its responses to look reversed.
_CLEARLY = 4


def check_alternatives(alternatives: int | None, fewest: int) -> None:
    if alternatives is not None and not fewest <= alternatives <= MOST_ALTERNATIVES:
        raise InputError(f"alternatives must be from {fewest} to {MOST_ALTERNATIVES}, not {alternatives}.")


def ranked_items(table: Table, column: str, study: str | None, alternatives: int | None) -> np.ndarray:
    """The number of items on each row's trial: as given, or else its study's last rank."""
    rank, most = table.numbers(column), alternatives or MOST_ALTERNATIVES
    problem = f"some ranks are not whole numbers from 1 up to {most}"
    remedy = "Number the ranks from 1, for the first choice, and leave a missing one empty."
    table.reject((rank < 1) | (rank > most) | (rank % 1 > 0), column, problem, remedy)
    studies = table.labels(study).codes if study else np.zeros(len(table))
    return np.fmax(pd.Series(rank).groupby(studies).transform("max").to_numpy(), alternatives or 3)


@dataclass(frozen=True, kw_only=True)
class AmongNew(Family):
    """There is a tree per class of studied items and number of alternatives."""

    pools_studies = True

    strength: str = option("strength", "column", "the column of classes of studied items, if there are several")
    classes: tuple[str, ...] = option((), "names", "the labels of studied items (default: all)")
    alternatives: int | None = option(None, "integer", "the items on a trial (default for ranks: each study's last)")
    set_size: str | None = option(
        None, "column", "the column of that number, if it varies (default: 'set_size', if any)"
    )
    set_sizes: tuple[int, ...] = option((), "names", "the numbers of items that occur (default: those in the data)")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(str(size).isdecimal() for size in self.set_sizes):
            raise InputError(f"set_sizes are whole numbers, not {listed(self.set_sizes)}.")
        for size in self.sizes:
            check_alternatives(size, 2)

    @property
    def studied(self) -> list[str]:
        return list(map(str, self.classes)) or (["weak", "strong"] if self.strength else ["old"])

    @property
    def sizes(self) -> list[int]:
        return list(map(int, self.set_sizes)) or [4 if self.alternatives is None else self.alternatives]

    def responses(self, size: int) -> dict[str, range]:
        """The studied item's ranks, from 0, that each response stands for."""
        return {f"rank {k + 1}": range(k, k + 1) for k in range(size)}

    @property
    def outcomes(self) -> list[tuple[int, int, range]]:
        """Each category's class, number of alternatives and ranks."""
        kinds = ((k, size) for k in range(len(self.studied)) for size in self.sizes)
        return [(k, size, ranks) for k, size in kinds for ranks in self.responses(size).values()]

    @property
    def categories(self) -> tuple[Category, ...]:
        trees = (
            (name + f" among {size}" * (len(self.sizes) > 1), size) for name in self.studied for size in self.sizes
        )
        return tuple(Category(tree, response) for tree, size in trees for response in self.responses(size))

    @property
    def unmodelled(self) -> tuple[str, ...]:
        return ("other items",)

    @abstractmethod
    def response_index(self, table: Table) -> np.ndarray:
        """Each row's place among the `responses`, or NaN."""

    @abstractmethod
    def written(self, index: np.ndarray) -> dict[str, Any]:
        """The inverse of that."""

    def undeclared_sizes(self, table: Table, study: str | None) -> np.ndarray:
        """Each row's number of alternatives, if no column has it."""
        if self.alternatives is None:
            raise InputError(
                "Say how many items a trial had, with alternatives (--alternatives 4) or a set_size column."
            )
        return np.full(len(table), self.alternatives)

    def _sizes(self, table: Table, study: str | None) -> np.ndarray:
        if not self.set_size:
            return self.undeclared_sizes(table, study)
        size, problem = (
            table.numbers(self.set_size),
            f"some set sizes are not whole numbers from 2 to {MOST_ALTERNATIVES}",
        )
        wrong = ~np.isin(size, np.arange(2, MOST_ALTERNATIVES + 1)) & ~np.isnan(self.response_index(table))
        table.reject(wrong, self.set_size, problem, "Give the number of items on each trial, the studied one included.")
        return size

    def bind(self, table: Table, study: str | None) -> Self:
        strength = self.strength * (table.has(self.strength) or self.strength != "strength" or bool(self.classes))
        set_size = "set_size" * table.has("set_size") if self.set_size is None else self.set_size
        bound = replace(self, strength=strength, set_size=set_size)
        labels = self.classes or tuple(table.labels(strength).categories if strength else ["old"])
        found = np.unique(bound._sizes(table, study)[~np.isnan(self.response_index(table))]).astype(int)
        return replace(bound, classes=checked_classes(strength, labels), set_sizes=self.set_sizes or tuple(found))

    def read(self, table: Table, study: str | None) -> Responses:
        index, category = self.response_index(table), np.full(len(table), len(self.categories))
        is_one_size = len(self.sizes) == 1 and not self.set_size
        sizes, first = np.full(len(table), self.sizes[0]) if is_one_size else self._sizes(table, study), 0
        table.reject(
            index >= sizes, self.columns[-1], "some ranks are beyond the trial's number of items", "Correct them."
        )
        for name in self.studied:
            rows = has_label(table, self.strength, name, "classes") if self.strength else True
            for size in self.sizes:
                category = np.where(rows & (sizes == size), first + np.nan_to_num(index).astype(int), category)
                first += len(self.responses(size))
        unlabelled = table.labels(self.strength).codes < 0 if self.strength else False
        return Responses(np.where(np.isnan(index) | unlabelled, -1, category))

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        kind, size = np.array([outcome[:2] for outcome in self.outcomes])[category].T
        set_size = "set_size" * (len(self.sizes) > 1) if self.set_size is None else self.set_size
        columns = {self.strength: np.array(self.studied)[kind], set_size: size}
        index = category - np.searchsorted(self.tree_of, self.tree_of)[category]
        return {name: column for name, column in columns.items() if name} | self.written(index)

    def notes(self, data: Dataset) -> list[str]:
        return [f"Each trial has {joined(self.sizes, 'or')} items. Studied items: {listed(self.studied)}."]

    def _first_choices(self, data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By fitted participant: the trials, those with the studied item first, and as many as chance would give."""
        counts = data.tally[data.fitted, : len(self.categories)]
        first, chance = np.array([(ranks.start == 0, 1 / size) for _, size, ranks in self.outcomes]).T
        return counts.sum(axis=1), counts @ first, counts @ chance

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        trials, right, _ = self._first_choices(data)
        with np.errstate(invalid="ignore"):
            return {"accuracy": right / trials}

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        trials, right, chance = (each.sum() for each in self._first_choices(data))
        if right < chance - _CLEARLY * np.sqrt(chance * (1 - chance / trials)):
            yield Doubt(
                "below-chance",
                f"Column {self.columns[-1]!r}: the studied item comes first in {right / trials:.0%} of the trials, "
                "which is below chance, so the responses look reversed. Recode them so that 1 is first, or right.",
            )


@dataclass(frozen=True, kw_only=True)
class Rankings(AmongNew):
    citation = (
        "Kellen, D., & Klauer, K. C. (2014). Discrete-state and continuous models of recognition memory: Testing core "
        "properties under minimal assumptions. Journal of Experimental Psychology: Learning, Memory, and Cognition, "
        "40, 1795-1804."
    )

    rank: str = option("rank", "column", "the column of the old item's rank, where 1 is judged most likely old")

    def response_index(self, table: Table) -> np.ndarray:
        ranked_items(table, self.rank, None, self.alternatives)
        return table.numbers(self.rank) - 1

    def written(self, index: np.ndarray) -> dict[str, Any]:
        return {self.rank: index + 1}

    def undeclared_sizes(self, table: Table, study: str | None) -> np.ndarray:
        return ranked_items(table, self.rank, study, self.alternatives)

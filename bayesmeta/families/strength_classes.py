"""What the full models of recognition ratings share: new items, and any number of classes of studied ones."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmeta.data.bins import bin_names
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.limits import MAX_LEVELS
from bayesmeta.data.scale import Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Category, Responses, Roc
from bayesmeta.families.direction import Association, below_chance
from bayesmeta.families.rating_scale import declared_scale
from bayesmeta.families.recognition_ratings import RecognitionRatings, has_label
from bayesmeta.families.scale_use import other_units, use_of_scale
from bayesmeta.options import option

NEW, LEFT, OLD = 0, -1, 1


def suffixes_of(classes: list[str]) -> list[str]:
    """Each class as it appears in parameters' names."""
    names = [re.sub(r"\W+", "_", name).strip("_") for name in classes]
    return names if all(names) and len({*names, "new"}) > len(names) else [str(k + 1) for k in range(len(names))]


def checked_classes(column: str, classes: tuple[str, ...]) -> tuple[str, ...]:
    if not 0 < len(classes) <= MAX_LEVELS:
        raise InputError(f"Column {column!r} needs 1 to {MAX_LEVELS} labels of studied items, not {len(classes)}.")
    return classes


def _is_among(label: str, labels: Iterable[object]) -> bool:
    return label.casefold() in {str(other).casefold() for other in labels}


@dataclass(frozen=True, kw_only=True)
class StrengthClasses(RecognitionRatings):
    """There is a tree per class, and in 2AFC per side of the target. Its categories are the ratings."""

    strength: str = option("strength", "column", "the column that says whether, or how strongly, an item was studied")
    new: str = option("new", "text", "the label of new items")
    classes: tuple[str, ...] = option((), "names", "the labels of studied items (default: all others)")
    lures: tuple[str, ...] = option(
        (), "names", "the labels of new items that resemble studied ones, and so are familiar"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.n_levels <= MAX_LEVELS and self.classes:
            raise InputError(f"The scale has {self.n_levels} points. Cut it into bins, as in --levels 6.")
        if self.lures and self.target:
            raise InputError("lures are classes of an old-new task. Leave out lures, or set target=''.")

    @property
    def declared(self) -> Scale:
        return declared_scale(self.scale, self.levels)

    @property
    def n_levels(self) -> int:
        return self.points(self.declared)

    @property
    def studied(self) -> list[str]:
        """The classes that have parameters of their own, the lures among them."""
        known = list(map(str, self.classes)) or ["old"]
        return known + [str(lure) for lure in self.lures if not _is_among(str(lure), known)]

    @property
    def suffixes(self) -> list[str]:
        return suffixes_of(self.studied)

    @property
    def kinds(self) -> list[tuple[int, int]]:
        """Each tree's class, or -1 for new items; and which end of the scale is right for it."""
        sides = [
            (LEFT, OLD) if self.target else (NEW if _is_among(name, self.lures) else OLD,) for name in self.studied
        ]
        return [(k, side) for k, ends in enumerate(sides) for side in ends] + [(-1, NEW)] * (self.new != "")

    @cached_property
    def categories(self) -> tuple[Category, ...]:
        where = {LEFT: " left", OLD: " right"} if self.target else {}
        trees = [str(self.new) if k < 0 else self.studied[k] + where.get(side, "") for k, side in self.kinds]
        edges = np.linspace(self.declared.low, self.declared.high, self.n_levels + 1)[:: -1 if self.reverse else 1]
        names = bin_names(edges) if self.levels else self.written_rating(np.arange(self.n_levels), self.declared)
        return tuple(Category(tree, f"rating {name}") for tree in trees for name in names)

    @property
    def unmodelled(self) -> tuple[str, ...]:
        return ("other items",)

    def notes(self, data: Dataset) -> list[str]:
        task = "two-alternative, from sure left to sure right" if self.target else "old-new, from sure new to sure old"
        old = listed(name for name in self.studied if not _is_among(name, self.lures))
        lures = f" Lures: {listed(self.lures)}." * bool(self.lures)
        return [f"Ratings are discrete: {self.n_levels} levels, {task}. Studied items: {old}.{lures}"]

    def bind(self, table: Table, study: str | None) -> Self:
        self.level(table, self.declared)
        bound, labels = super().bind(table, study), table.labels(self.strength)
        lacks_new = bound.target and str(self.new).casefold() not in labels.categories.str.casefold()
        new = np.zeros(len(table), bool) if lacks_new else has_label(table, self.strength, self.new, "new")
        classes = self.classes or tuple(labels[~new].remove_unused_categories().categories)
        for lure in self.lures:
            has_label(table, self.strength, lure, "lures")
        return replace(bound, classes=checked_classes(self.strength, classes), new="" if lacks_new else self.new)

    def read(self, table: Table, study: str | None) -> Responses:
        level, side, tree = self.level(table, self.declared), self.side(table), np.full(len(table), -1)
        for index, (k, end) in enumerate(self.kinds):
            rows = has_label(table, self.strength, *((self.new, "new") if k < 0 else (self.studied[k], "classes")))
            if self.target and k >= 0:
                remedy = "Fill it in. Fit old-new and two-alternative studies separately (--where)."
                table.reject(
                    rows & np.isnan(side) & (level >= 0), self.target, "some studied items have no side", remedy
                )
                rows &= side == (end == OLD)
            tree[rows] = index
        category = np.where(tree >= 0, tree * self.n_levels + level, len(self.categories))
        return Responses(np.where((level < 0) | (table.labels(self.strength).codes < 0), -1, category))

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        tree, level = np.divmod(category, self.n_levels)
        k, side = np.array(self.kinds)[tree].T
        columns = {
            self.strength: np.array([*self.studied, str(self.new)])[k],
            self.rating: self.written_rating(level, self.declared),
        }
        right = "right" if self.right is None else str(self.right)
        labels = np.array(["", right, "right" if right.casefold() == "left" else "left"])
        return columns | ({self.target: labels[side]} if self.target else {})

    def rocs(self, columns: np.ndarray) -> list[Roc]:
        tree = columns.reshape(len(self.trees), 1, -1)[..., ::-1]
        pairs = [(2 * k, 2 * k + 1) if self.target else (-1, k) for k in range(len(self.studied))]
        return [Roc(1, name, tree[x], tree[y]) for name, (x, y) in zip(self.studied, pairs, strict=True)]

    @property
    def uses_middle(self) -> bool:
        """Whether the model treats the halves or the ends of the scale apart."""
        return True

    def _accuracy(self, data: Dataset) -> np.ndarray:
        """By fitted participant, the share of ratings in the right half of the scale. The middle counts half."""
        side = np.sign(np.arange(self.n_levels) - (self.n_levels - 1) / 2)
        right = (1 + np.outer(np.where(np.array(self.kinds)[:, 1] == OLD, 1, -1), side).ravel()) / 2
        counts = data.tally[data.fitted, : len(self.categories)]
        with np.errstate(invalid="ignore"):
            return counts @ right / counts.sum(axis=1)

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        return {"accuracy": self._accuracy(data)} | use_of_scale(table, data, self.rating)

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        yield from other_units(table, data, self.rating, self.declared)
        if self.uses_middle or self.levels:
            yield from self.scale_doubts(table, data, self.declared, np.ones(len(table), bool))
        tree, level = np.divmod(data.observations.category, self.n_levels)
        problem = (
            f"Column {self.rating!r}: participants are below chance, so the scale looks reversed. "
            "If low ratings mean old, or right, set reverse (--reverse)."
        )
        rated = Association.of(data, (np.array(self.kinds)[:, 1] == OLD)[tree], level)
        yield from below_chance(data, rated, self._accuracy(data), problem)

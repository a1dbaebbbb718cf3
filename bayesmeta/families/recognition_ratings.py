"""Ratings that run from sure new to sure old or, with two alternatives, from sure left to sure right."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.scale import Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family
from bayesmeta.families.scale_use import unused_end
from bayesmeta.options import option


@dataclass(frozen=True, kw_only=True)
class RecognitionRatings(Family):
    pools_studies = True

    rating: str = option("rating", "column", "the column of ratings, from sure new to sure old or left to right")
    scale: Any = option(None, "pair", "the lowest and highest possible rating")
    levels: int | None = option(None, "integer", "the number of equal bins to cut the ratings into")
    reverse: bool = option(False, "flag", "whether low ratings mean old, or right")
    target: str | None = option(None, "column", "in 2AFC, the side of the studied item (default: 'target', if any)")
    right: str | None = option(None, "text", "the value of target at the high end of the scale")

    def bind(self, table: Table, study: str | None) -> Self:
        return replace(self, target=("target" if table.has("target") else "") if self.target is None else self.target)

    def points(self, scale: Scale) -> int:
        """The number of levels on a scale."""
        return scale.levels or round(scale.high - scale.low) + 1

    def level(self, table: Table, scale: Scale) -> np.ndarray:
        """Each row's level, counted from sure new or sure left, or -1 where missing."""
        ratings = scale.read(table, self.rating)
        if ratings.n_levels is None:
            raise InputError(f"Column {self.rating!r} holds continuous ratings. Cut them into bins: --levels 6.")
        return np.where(self.reverse & (ratings.level >= 0), ratings.n_levels - 1 - ratings.level, ratings.level)

    def scale_doubts(self, table: Table, data: Dataset, scale: Scale, rows: np.ndarray) -> Iterator[Doubt]:
        """For a model in which the middle of the scale, or its bins, decide what these rows' ratings mean."""
        changed = "the bins" if self.levels else "its middle"
        return unused_end(table, data, self.rating, scale, changed, only_middle=not self.levels, among=rows)

    def side(self, table: Table) -> np.ndarray:
        """Each row's target: 0 for left, 1 for right, NaN where there is none."""
        if not self.target:
            return np.full(len(table), np.nan)
        try:
            return table.sides(
                self.target, self.target, None if self.right is None else str(self.right), option="right"
            )[0]
        except InputError as error:
            raise InputError(f"{error}\nIf this is an old-new task, set target='' (--target '').") from None

    def written_rating(self, level: np.ndarray, scale: Scale) -> np.ndarray:
        points = self.points(scale)
        level = points - 1 - level if self.reverse else level
        if not scale.levels:
            return round(scale.low) + level
        span = scale.high - scale.low
        whole = span >= points - 1 and scale.low % 1 == scale.high % 1 == 0
        middle = scale.low + span * (level + 0.5) / points
        # Halves go down, because a bin holds its lower edge.
        return np.ceil(middle - 0.5 - 1e-9).astype(int) if whole else middle.round(6)


def has_label(table: Table, column: str, label: str, option_name: str) -> np.ndarray:
    """A mask of the rows with this label, in any letter case. The label must occur."""
    labels = table.labels(column)
    matches = np.flatnonzero(labels.categories.str.casefold() == str(label).strip().casefold())
    if not len(matches):
        raise InputError(
            f"Column {column!r} has no label {label!r}, only {listed(map(repr, labels.categories)) or 'empty cells'}. "
            f"Say which marks the {option_name} items with {option_name} (--{option_name})."
        )
    return np.isin(labels.codes, matches)

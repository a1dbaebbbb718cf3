"""Confidence ratings from old-new or two-alternative tasks, as levels of error."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmeta.critical_test.weak_and_strong import WeakAndStrong
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.scale import Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Responses
from bayesmeta.families.rating_scale import declared_scale
from bayesmeta.families.recognition_ratings import RecognitionRatings
from bayesmeta.families.scale_use import use_of_scale
from bayesmeta.options import check_names, option


@dataclass(frozen=True, kw_only=True)
class RatedErrors(WeakAndStrong, RecognitionRatings):
    """An error is a rating in the wrong half of the scale. `scale` may map each study to its own."""

    title = "critical test of SDT against 2HT"
    if_reversed = "the scale runs the other way (set --reverse)"

    error_levels: int | None = option(None, "integer", "the levels of error to keep, by merging the most extreme")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= len(self.error_names) <= self._fewest:
            raise InputError(
                f"The test needs two or more levels of error, and at most half of the scale's points. "
                f"The scale has {self._fewest}, and error_levels is {self.error_levels}."
            )

    @property
    def scales(self) -> dict[str, Scale]:
        """The scale by study, or under "" if there is one for all."""
        given = self.scale if isinstance(self.scale, Mapping) and self.scale else {"": self.scale}
        return {study: declared_scale(scale, self.levels) for study, scale in given.items()}

    @property
    def _fewest(self) -> int:
        return min(self.points(scale) // 2 for scale in self.scales.values())

    @property
    def error_names(self) -> list[str]:
        return [f"error level {k + 1}" for k in range(self._fewest if self.error_levels is None else self.error_levels)]

    def notes(self, data: Dataset) -> list[str]:
        return [
            f"Ratings are discrete. Errors on '{self.weak}' and '{self.strong}' items are fitted in "
            f"{len(self.error_names)} levels, of which level 1 is the most confident."
        ]

    def _parts(self, table: Table, study: str | None) -> list[tuple[np.ndarray, Scale]]:
        if "" in self.scales:
            return [(np.ones(len(table), bool), self.scales[""])]
        if not study:
            raise InputError("scale differs by study, so name the column of studies with study (--study).")
        labels = table.labels(study)
        check_names(labels.categories, self.scales, "scale for the study", "scale")
        return [(np.asarray(labels == name), self.scales[name]) for name in labels.categories]

    def _check_tasks(self, table: Table, study: str | None, sided: np.ndarray) -> None:
        """Within a study, either every studied item has a side or none has."""
        group = table.labels(study).codes if study else np.zeros(len(table), int)
        rated = np.logical_or(*self.studied(table)) & ~np.isnan(table.numbers(self.rating))
        table.reject(
            rated & ~sided & np.isin(group, group[sided]),
            self.target or self.rating,
            "some trials of a two-alternative study do not say where the target was",
            "Fill it in. If these are old-new trials, give them a study of their own (--study).",
        )

    def rated(self, table: Table, study: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's level, or -1 where missing, and the number of points on its scale."""
        level, points = np.empty((2, len(table)), int)
        for rows, scale in self._parts(table, study):
            level[rows], points[rows] = self.level(table.take(rows), scale), self.points(scale)
        return level, points

    def error_level(self, level: np.ndarray, left: np.ndarray, points: np.ndarray | int) -> np.ndarray:
        """Ratings of studied items as levels of error, or -1 for none. `left` marks the targets on the left."""
        level, half = np.where(left, points - 1 - level, level), points // 2
        return np.where(level < half, np.maximum(level - half + len(self.error_names), 0), -1)

    def read(self, table: Table, study: str | None) -> Responses:
        side = self.side(table)
        self._check_tasks(table, study, ~np.isnan(side))
        level, points = self.rated(table, study)
        category = self.coded(table, self.error_level(level, side == 0, points), level < 0)
        return Responses(category, detail=np.nan_to_num(4 * side - 2, nan=1))

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        if len(self.scales) > 1:
            raise InputError("Simulated ratings can be written on one scale only, not on one per study.")
        (scale,), (strength, error) = self.scales.values(), self.decoded(category)
        level = np.where(error < 0, self.points(scale) - 1, error + self.points(scale) // 2 - len(self.error_names))
        columns = {self.strength: strength, self.rating: self.written_rating(level, scale)}
        return columns | ({self.target: self.right or "right"} if self.target else {})

    def participant_measures(self, table: Table, data: Dataset) -> dict[str, np.ndarray]:
        return super().participant_measures(table, data) | use_of_scale(table, data, self.rating)

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        # A table of errors alone has one half of the scale, as it should.
        if self._errors_and_hits(data.tally[data.fitted])[..., 1].any():
            studies = table.labels(data.roles.study).codes if data.roles.study else np.zeros(len(table))
            for rows, scale in self._parts(table, data.roles.study):
                for study in np.unique(studies[rows]):
                    yield from self.scale_doubts(table, data, scale, studies == study)
        yield from super().doubts(table, data)

"""Coded observations, grouped by participant and by everything that can change a parameter."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError, listed
from bayesmeta.numerics.kernel import Observations, gather

MISSING = "missing response"
_MOST_COMBINATIONS = 100_000


@dataclass(frozen=True)
class Roles:
    """Column names. `within` and `between` include the factors that only a formula names.

    `items` serve only to group random effects. `groups` has each group as a formula writes it, and as it is taken:
    the columns whose combinations are its levels, or none if those are the participants.
    """

    participant: str | None
    study: str | None
    count: str | None
    within: tuple[str, ...]
    between: tuple[str, ...]
    covariates: tuple[str, ...]
    items: tuple[str, ...]
    groups: Mapping[tuple[str, ...], tuple[str, ...]]

    @property
    def factors(self) -> tuple[str, ...]:
        return (*self.within, *self.between, *([self.study] if self.study else []))

    @property
    def columns(self) -> list[str]:
        named = (self.participant, self.count, *self.factors, *self.covariates, *self.items)
        return [name for name in named if name]


@dataclass(frozen=True, eq=False)
class Dataset:
    """A unit is one participant under one combination of within factors, trial covariates and items.

    Attributes
    ----------
    roster
        Everyone in the table: `participant`, `study` if there are studies, and `left_out`, the reason or "".
    tally
        Trials per row of the roster: by category, then by unmodelled category, then the missing ones.
    units
        The factors, covariates and items of each unit of the fitted participants, under their column names.
    person
        Each unit's participant, counted among those fitted. Units are sorted by it.
    row_observation
        Each table row's observation; -1 if the likelihood has no term for it; -2 if it is missing.
    row_unit, row_category, row_detail
        Each table row's unit, or -1 if it has none; and its category and any detail, as the family read them.
    """

    roles: Roles
    roster: pd.DataFrame
    tally: np.ndarray
    units: pd.DataFrame
    person: np.ndarray
    observations: Observations
    row_observation: np.ndarray
    row_trials: np.ndarray
    row_unit: np.ndarray
    row_category: np.ndarray
    row_detail: np.ndarray | None

    @property
    def fitted(self) -> np.ndarray:
        """A mask on the roster."""
        return (self.roster["left_out"] == "").to_numpy()

    @property
    def participants(self) -> pd.DataFrame:
        """The ids of those fitted."""
        return self.roster[self.fitted].drop(columns="left_out").reset_index(drop=True)

    @property
    def names(self) -> list[str]:
        """A distinct name for each of those fitted."""
        ids = self.participants
        return list(ids["study"] + ": " + ids["participant"] if "study" in ids else ids["participant"])

    @property
    def n_participants(self) -> int:
        return int(self.fitted.sum())

    @property
    def n_trials(self) -> int:
        return int(self.observations.trials.sum())

    @property
    def has_table(self) -> bool:
        """Whether the observations are those of the table's rows, and no replicate of them."""
        return bool((self.row_observation >= 0).any())

    @property
    def first_unit(self) -> np.ndarray:
        """Where each participant's units start, and the last one's end."""
        return np.searchsorted(self.person, np.arange(self.n_participants + 1))

    def trials_by_tree(self, tree_of: np.ndarray) -> np.ndarray:
        """trials[unit, tree]."""
        trials = np.zeros((len(self.person), tree_of.max() + 1), np.int64)
        data = self.observations
        np.add.at(trials, (data.unit, tree_of[data.category]), data.trials.astype(np.int64))
        return trials

    def grouped(self, columns: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's group by participant and these columns, and each group's first unit."""
        return group_rows([self.person, *(self.units[name] for name in columns)], len(self.person))

    def pooled(self, group: np.ndarray) -> Observations:
        """The observations, with the units of each group merged into one."""
        data = self.observations
        return gather(int(group.max()) + 1, group[data.unit], data.category, data.value, data.trials)[0]

    def labelled(self, units: np.ndarray) -> pd.DataFrame:
        """`participant` and `cell` of these units, and a column per factor if there are several."""
        frame, factors = self.units.iloc[units].reset_index(drop=True), self.roles.factors
        ids = self.participants["participant"].to_numpy()[self.person[units]]
        levels = {name: frame[name].astype("str") for name in factors if name not in ("participant", "cell")}
        return pd.DataFrame(
            {"participant": ids, "cell": cell_labels(frame, factors)} | (levels if len(factors) > 1 else {})
        )

    def left_out(self) -> pd.DataFrame:
        """A row per participant and reason: `participant`, `reason`, `trials`."""
        ids = self.roster.drop(columns="left_out")
        missing = ids.assign(reason=MISSING, trials=self.tally[:, -1])[self.tally[:, -1] > 0]
        people = ids.assign(reason=self.roster["left_out"], trials=self.tally[:, :-1].sum(axis=1))[~self.fitted]
        return pd.concat([missing, people]).sort_index(kind="stable").astype({"trials": int}).reset_index(drop=True)

    def without(self, exclusions: Mapping[str, np.ndarray]) -> "Dataset":
        """Leave out the participants in these masks on the roster, each for the first reason that applies."""
        reason = self.roster["left_out"].to_numpy(object).copy()
        for why, mask in exclusions.items():
            reason[mask & (reason == "")] = why
        stays = (reason == "")[self.fitted]
        if stays.all():
            return self
        if not stays.any():
            raise InputError(f"No participant is left to fit, for these reasons: {listed(dict.fromkeys(reason))}.")
        units, kept = np.flatnonzero(stays[self.person]), stays[self.person][self.observations.unit]
        renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), [-2, -1])
        return replace(
            self,
            roster=self.roster.assign(left_out=reason),
            units=rows_of(self.units, units),
            person=(np.cumsum(stays) - 1)[self.person[units]],
            observations=self.observations.take(units),
            row_observation=renumbered[self.row_observation],
            row_unit=np.append(np.where(stays[self.person], np.cumsum(stays[self.person]) - 1, -1), -1)[self.row_unit],
        )

    def with_observations(self, observations: Observations) -> "Dataset":
        """The same design with other responses, which belong to no table rows."""
        return replace(self, observations=observations, row_observation=np.full(len(self.row_trials), -1))


def group_rows(columns: Sequence[np.ndarray | pd.Series], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows in sorted order. Returns each row's number, and each number's first row."""
    group = np.zeros(rows, np.int64)
    for column in columns:
        codes = pd.factorize(column, sort=True)[0] + 1
        group = pd.factorize(group * (codes.max(initial=0) + 1) + codes, sort=True)[0]
    first = np.empty(group.max(initial=-1) + 1, np.int64)
    first[group[::-1]] = np.arange(rows)[::-1]
    return group, first


def _collide(levels: Sequence[pd.Index]) -> bool:
    """Whether two combinations of these factors' levels, or of some of them, could be joined to one label."""
    if len(levels) < 2 or not any(", " in level for names in levels for level in names):
        return False
    if math.prod(len(names) + 1 for names in levels) > _MOST_COMBINATIONS:
        return True
    parts = {tuple(filter(None, cell)) for cell in itertools.product(*([*names, ""] for names in levels))}
    return len({", ".join(cell) for cell in parts}) < len(parts)


def cell_labels(frame: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """Each row's levels of these factors, joined by commas. Where that is ambiguous, levels with commas are quoted."""
    group, first = group_rows([frame[name] for name in factors], len(frame))
    rows = frame.iloc[first][list(factors)].to_numpy(object)
    quotes = _collide([frame[name].astype("category").cat.categories for name in factors])
    cells = ([f'"{level}"' if quotes and "," in level else level for level in row if pd.notna(level)] for row in rows)
    return np.array([", ".join(cell) for cell in cells], object)[group].tolist()


def rows_of(frame: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """These rows, with only the levels that they use."""
    frame = frame.iloc[rows].reset_index(drop=True)
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame

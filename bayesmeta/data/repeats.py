"""Trials that are counted more than once, or less: totals, copies, and a column of counts that is none or is missed.

These look at the coded rows, so they hold for every layout and family. Each weighs its pattern against chance.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bayesmeta.data.cells import number_of
from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import listed

# A pattern is no chance if the log of its probability is below minus this.
_SURPRISE = 12
_SUMMARY = re.compile(r"(grand |sub)?totals?\b.*|(sum|mean|average|overall):?", re.IGNORECASE)
_FIRST_ROWS = 5000


def _surprise_of_matching(counts: np.ndarray) -> np.ndarray:
    """For each count, about minus the log probability that another like it is the same."""
    return 0.5 * np.log1p(4 * np.pi * counts)


def _is_total(counts: np.ndarray) -> np.ndarray:
    """A mask of the rows of counts[row, category] that are the sum of two or more others, beyond chance."""
    is_half = (2 * counts == counts.sum(axis=0)).all(axis=1)
    return is_half & (len(counts) > 2) & (_surprise_of_matching(counts).sum(axis=1) > _SURPRISE)


def totals(data: Dataset) -> Iterator[Doubt]:
    remedy = "Delete those rows, or leave them out with --where."
    named = np.array([bool(_SUMMARY.fullmatch(name)) for name in data.participants["participant"]])
    if (summary := named | _is_total(data.tally[data.fitted])).any():
        who = listed(map(repr, np.array(data.names)[summary].tolist()))
        yield Doubt("totals", f"Column {data.roles.participant!r}: {who} looks like a summary of the others. {remedy}")
    seen = data.observations
    for name in data.roles.within:
        levels = data.units[name].cat
        size, level = data.tally.shape[1], levels.codes.to_numpy(np.int64)[seen.unit]
        counts = np.bincount(level * size + seen.category, seen.trials, len(levels.categories) * size)
        if (summary := _is_total(counts.reshape(-1, size))).any():
            which = listed(map(repr, levels.categories[summary]))
            yield Doubt("totals", f"Column {name!r}: the counts of {which} are the sum of the other levels'. {remedy}")


class _Runs:
    """The fitted rows in runs, each in the table's order. `code` stands for a row's response and its count."""

    def __init__(self, data: Dataset, rows: np.ndarray, run: np.ndarray) -> None:
        order = np.argsort(run, kind="stable")
        self.rows, run = rows[order], run[order]
        self.start = np.flatnonzero(np.diff(run, prepend=-1))
        self.size = np.diff(self.start, append=len(run))
        self.place = np.arange(len(run)) - np.repeat(self.start, self.size)
        value = np.append(data.observations.value, [0, 0])[data.row_observation[self.rows]]
        self.code = data.row_category[self.rows] + 997 * value + 1009 * np.pi * data.row_trials[self.rows]
        changes = (np.diff(self.code, prepend=0) != 0) & (self.place > 0)
        # A sorted run is one of few that its counts allow, so only its changes are a surprise.
        each = _surprise_of_matching(data.row_trials[self.rows]) if data.roles.count else changes * np.log(2)
        self.surprise, self.person = self.total(each), data.person[data.row_unit[self.rows[self.start]]]

    def total(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.start)


def _copied_files(table: Table, data: Dataset, rows: np.ndarray) -> Iterator[Doubt]:
    """A participant's rows in one file that another file holds too, under any name."""
    file = table.source[rows]
    if not np.ptp(file):
        return
    runs = _Runs(data, rows, file.astype(np.int64) * data.n_participants + data.person[data.row_unit[rows]])
    weights = np.random.default_rng(0).random(runs.size.max())
    content, first = group_rows([runs.size, runs.total(runs.code * weights[runs.place])], len(runs.size))
    original, own_file = first[content], table.source[runs.rows[runs.start]]
    least = np.where(runs.person == runs.person[original], _SURPRISE / 4, 2 * _SURPRISE)
    if len(copies := np.flatnonzero((own_file != own_file[original]) & (runs.surprise > least))):
        copy, source = (table.place(runs.rows[runs.start[run]]) for run in (copies[0], original[copies[0]]))
        yield Doubt("copies", f"The trials from {copy} on repeat those from {source} on. Leave the copy out.")


def _in_two_halves(runs: _Runs, unit: np.ndarray) -> np.ndarray:
    """A mask of the runs whose second half repeats the first in the same cells, unless that is periodic itself."""
    half = np.repeat(runs.size // 2, runs.size)
    later = np.minimum(np.arange(len(half)) + half, len(half) - 1)
    differs = (runs.place < half) & ((runs.code != runs.code[later]) | (unit != unit[later]))
    twice = (runs.size % 2 == 0) & (runs.total(differs) == 0) & (runs.surprise > 2 * _SURPRISE)
    for run in np.flatnonzero(twice):
        first = runs.code[runs.start[run] :][: runs.size[run] // 2].tobytes()
        twice[run] = (first + first).find(first, 1) == len(first)
    return twice


def _all_twins(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """A mask of the participants in whose data, in any order, every row stands twice."""
    seen, rows = data.observations, rows[data.row_observation[rows] >= 0]
    owner, people = data.person[seen.unit], data.n_participants
    if not data.roles.count:
        pairs, odd = np.bincount(owner, seen.trials == 2, people), np.bincount(owner, seen.trials % 2, people)
        return (odd == 0) & (pairs > 0) & (np.bincount(owner, minlength=people) * np.log(2) > 1.5 * _SURPRISE)
    observation, trials = data.row_observation[rows], data.row_trials[rows]
    is_twin = (np.bincount(observation)[observation] == 2) & (2 * trials == seen.trials[observation])
    doubled = np.bincount(owner[observation], ~is_twin, people) == 0
    surprise = np.bincount(owner, _surprise_of_matching(seen.trials / 2), people)
    return doubled & ((surprise.sum() if doubled.all() else surprise) > _SURPRISE)


def copies(table: Table, data: Dataset) -> Iterator[Doubt]:
    rows = np.flatnonzero(data.row_unit >= 0)
    yield from _copied_files(table, data, rows)
    runs, doubled = _Runs(data, rows, data.person[data.row_unit[rows]]), _all_twins(data, rows)
    doubled[runs.person] |= _in_two_halves(runs, data.row_unit[runs.rows])
    if doubled.any():
        who = listed(np.array(data.names)[doubled])
        yield Doubt("copies", f"Every trial of participant {who} is in the data twice. Delete the copies.")


def repeats_a_response(table: Table, keys: Sequence[str]) -> np.ndarray:
    """A mask of the rows that have an earlier row's values in all these columns."""
    group, first = group_rows([table.codes(name) for name in keys], len(table))
    return first[group] != np.arange(len(table))


def single_trials(table: Table, data: Dataset, responses: Sequence[str]) -> Iterator[Doubt]:
    """A table of frequencies whose column of counts was not named, so that nobody gives any response twice."""
    keys = [*data.roles.columns, *responses]
    if data.roles.count or repeats_a_response(table.take(np.arange(min(len(table), _FIRST_ROWS))), keys).any():
        return
    kinds = len(group_rows([table.codes(name) for name in responses], len(table))[1])
    rows = np.bincount(data.row_unit[data.row_unit >= 0])
    if 2 * kinds > len(table) and kinds > data.tally.shape[1]:
        return
    used = {table.resolve(name) for name in keys}
    columns = [name for name in table.columns if name not in used and _holds_counts(table, name)]
    if (rows * (rows - 1)).sum() / (2 * kinds) > _SURPRISE / (2 if columns else 0.5) and not repeats_a_response(
        table, keys
    ).any():
        hint = f"one of {listed(map(repr, columns))}" if len(columns) > 1 else repr(columns[0]) if columns else "it"
        yield Doubt(
            "single-trials",
            "No participant gives any response twice, as if each row were a response with its frequency. "
            f"If a column holds the frequencies, name {hint} with count (--count).",
        )


def _holds_counts(table: Table, name: str) -> bool:
    values = np.array([number_of(text) for text in table.texts(name)])
    return len(values) > 1 and bool(((values >= 0) & (values % 1 == 0)).all())

"""Trials, long counts, wide counts and a file per participant: which one a table is, and slips peculiar to each."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Roles, group_rows
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.repeats import repeats_a_response
from bayesmeta.data.table import Table
from bayesmeta.design.formula import parse_formula
from bayesmeta.design.roles import assign_roles, check_participant
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, listed

type WideCells = Mapping[str, Mapping[str, str]]

# A value that holds for this many trials, in one file only, could be an id.
_TRIALS_PER_ID = 8
_MEANT = "If it does, say so with count='count' (--count count). If each row is one trial, set count='' (--count '')."


def _design(table: Table, spec: Spec) -> list[str]:
    return [name for name in (spec.participant, spec.study, *spec.within, *spec.between) if name and table.has(name)]


def _by_pattern(table: Table, pattern: str) -> WideCells:
    parts = re.split(r"\{([^{}]+)\}", pattern)
    expression = "(.+?)".join(map(re.escape, parts[::2]))
    matches = {name: re.fullmatch(expression, name, re.IGNORECASE) for name in table.columns} if len(parts) < 12 else {}
    cells = {name: dict(zip(parts[1::2], match.groups(), strict=True)) for name, match in matches.items() if match}
    if len(parts) < 3 or not cells:
        raise InputError(
            f"No column fits the wide pattern {pattern!r}. The columns are {listed(table.columns, 20)}. "
            "Put the names of the long columns in braces, as in '{strength}_{rating}' for weak_1 or strong_6."
        )
    return cells


def wide_cells(table: Table, wide: Any, spec: Spec) -> WideCells:
    """What each column of counts stands for; nothing if the table is long."""
    design = _design(table, spec)
    cells = _by_pattern(table, wide) if isinstance(wide, str) else wide or spec.family.wide(table, design) or {}
    return {name: cell for name, cell in cells.items() if table.resolve(name) not in map(table.resolve, design)}


def lengthened(table: Table, cells: WideCells, spec: Spec) -> tuple[Table, Table]:
    """The wide table with its ids, and the same as a long one. With no column for ids, each row is a participant."""
    others = len(table.columns) - len(cells) - len({table.resolve(name) for name in _design(table, spec)})
    if spec.participant == "participant" and not table.has("participant") and not others:
        table = table.with_column("participant", table.position + 1)
    if not any(spec.participant in cell for cell in cells.values()):
        check_participant(table, spec)
    return table, table.melt(cells, "count")


def repeated_rows(table: Table, cells: WideCells, roles: Roles) -> Iterator[Doubt]:
    """Rows of wide counts for one participant and cell. They are summed if that is usual and a column differs."""
    keys = [name for name in roles.columns if name != roles.count and table.has(name)]
    if not roles.participant or roles.participant not in keys or not (again := repeats_a_response(table, keys)).any():
        return
    counts = {table.resolve(name) for name in cells}
    same = repeats_a_response(table, [name for name in table.columns if name not in counts])
    if same.any() or np.median(np.bincount(group_rows([table.codes(name) for name in keys], len(table))[0])) < 2:
        rows = np.flatnonzero(same if same.any() else again)
        who = listed(dict.fromkeys(np.asarray(table.labels(roles.participant, case_matters=True))[rows]))
        yield Doubt(
            "repeated-rows",
            f"Column {roles.participant!r}: participant {who} has more than one row of counts (again on "
            f"{listed(map(table.place, rows[:3]))}), which would be summed. Delete any copies, give different people "
            "their own ids, or name the factor that tells the rows apart (--within).",
        )


def _could_be_ids(table: Table, name: str, is_wide: bool) -> bool:
    """Whether the column tells people apart in another way than the files do."""
    codes = table.codes(name)
    pairs, values, files = (
        len(group_rows([table.source, codes], len(table))[1]),
        len(np.unique(codes)),
        len(np.unique(table.source)),
    )
    if pairs == values == files or values == 1:
        return False
    if name in table.id_columns:
        return is_wide or 2 * pairs <= len(table)
    return pairs == values and files > 1 and len(table) >= _TRIALS_PER_ID * values and pairs >= 2 * files


def file_ids(table: Table, spec: Spec, cells: WideCells) -> Iterator[Doubt]:
    if not spec.participant or not table.is_file_name(spec.participant):
        return
    formulas = [name for text in spec.formulas.values() for name in parse_formula(text).columns]
    named = (*_design(table, spec), *spec.family.columns, *cells, *formulas)
    used = {table.resolve(name) for name in named if table.has(name)}
    unused = [name for name in table.columns if name not in used]
    if found := [name for name in unused if _could_be_ids(table, name, bool(cells))]:
        yield Doubt(
            "file-ids",
            f"The files have no column {spec.participant!r}, so each would be one participant. But "
            f"{listed(map(repr, found))} looks like ids. Name it with participant (--participant {found[0]}).",
        )


def check_counts_are_meant(table: Table, spec: Spec) -> None:
    """A column called `count` may number the trials. Then it counts up, or responses repeat as frequencies' do not."""
    roles = assign_roles(table, spec)
    keys = [name for name in (*roles.columns, *spec.family.columns) if name != spec.count]
    problem = "a participant's response has several rows, so this column may not hold frequencies"
    table.reject(repeats_a_response(table, keys), "count", problem, _MEANT)
    number = pd.Series(table.numbers("count"))
    people = [table.codes(name) for name in (roles.participant, roles.study) if name]
    each = number.groupby(people or np.zeros(len(table))).agg(["min", "max", "size", "nunique"])
    is_series = (each["max"] - each["min"] + 1 == each["nunique"]) & (each["nunique"] >= 2 * _TRIALS_PER_ID)
    if len(table) > _TRIALS_PER_ID and ((number.diff() == 1).mean() > 0.75 or is_series.mean() > 0.75):
        table.reject(
            number.notna().to_numpy(),
            "count",
            "it counts up like a trial's number, so it may not hold frequencies",
            _MEANT,
        )

"""From what the user points at to the one long table that a model reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesmeta.data.dataset import group_rows
from bayesmeta.data.files import read_table
from bayesmeta.data.roles import assign_roles
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.options import normalise, option
from bayesmeta.spec import Spec


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data."""

    where: str | None = option(None, "text", "the rows to keep, as in 'jol <= 100 and block == B2'")
    header: tuple[str, ...] = option((), "names", "column names by position, for a file without a header")
    sheet: str | None = option(None, "text", "the worksheet, or the variable of a .mat file")
    wide: Any = option(None, "text", "the pattern of the names of columns of counts, as in '{strength}_{rating}'")
    covariates: Any = option(None, "text", "a second table, joined by participant")

    def __post_init__(self) -> None:
        normalise(self)


def _wide_cells(table: Table, pattern: str) -> dict[str, dict[str, str]]:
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


def _check_counts_are_meant(table: Table, spec: Spec) -> None:
    """A column called `count` may number the trials. Then responses repeat, as they do not in a table of counts."""
    roles = assign_roles(table, spec)
    keys = [name for name in (*roles.columns, *spec.family.columns) if name != spec.count]
    group, first = group_rows([table.labels(name, missing=False, case_matters=True).codes for name in keys], len(table))
    table.reject(
        first[group] != np.arange(len(table)),
        "count",
        "a participant's response has several rows, so this column may not hold frequencies",
        "If it does, say so with count='count' (--count count). If each row is one trial, set count='' (--count '').",
    )


def load(data: Any, reading: Reading, spec: Spec) -> tuple[Table, Spec, list[str]]:
    """The table; the spec with what only the table can settle; and the columns that a second table added."""
    table = read_table(data, header=reading.header or None, sheet=reading.sheet, file_column=spec.participant or None)
    if spec.study is None:
        declared = {name.casefold() for name in (*spec.within, *spec.between)}
        pooled = spec.family.pools_studies and table.has("study") and "study" not in declared
        spec = replace(spec, study="study" if pooled else "")
    added: list[str] = []
    if reading.covariates is not None:
        second, before = read_table(reading.covariates), table.columns
        table = table.join(
            second, [name for name in (spec.study, spec.participant) if name and second.has(name)] or ["participant"]
        )
        added = [name for name in table.columns if name not in before]

    cells = (
        _wide_cells(table, reading.wide) if isinstance(reading.wide, str) else reading.wide or spec.family.wide(table)
    )
    if isinstance(cells, Mapping):
        ids = {name.casefold() for name in (spec.participant, spec.study, *spec.within, *spec.between) if name}
        table = table.melt({name: cell for name, cell in cells.items() if name.casefold() not in ids}, "count")
        spec = replace(spec, count="count")
    if reading.where:
        table = table.where(reading.where)
    spec = replace(spec, family=spec.family.bind(table, spec.study or None))
    if spec.count is None:
        spec = replace(spec, count="count" if table.has("count") else "")
        if spec.count:
            _check_counts_are_meant(table, spec)
    return table, spec, added

"""From what the user points at to the one long table that a model reads."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.data.files import read_table
from bayesmeta.data.roles import assign_roles
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.options import normalise, option
from bayesmeta.spec import Spec
from bayesmeta.trees.mdt import read_mdt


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


def join_covariates(table: Table, covariates: Any, spec: Spec) -> tuple[Table, list[str]]:
    """The table with a second one's columns, matched by participant and study, and the names of those columns."""
    second = read_table(covariates)
    ids = [*([spec.study] if spec.study and second.has(spec.study) else []), spec.participant or "participant"]
    return table.join(second, ids), [name for name in second.columns if name not in map(second.resolve, ids)]


def _lengthen(table: Table, cells: Mapping[str, Mapping[str, str]], spec: Spec) -> Table:
    """Wide counts as long ones. If there are no other columns to hold ids, each row is a participant."""
    design = {
        table.resolve(name)
        for name in (spec.participant, spec.study, *spec.within, *spec.between)
        if name and table.has(name)
    }
    cells = {name: cell for name, cell in cells.items() if table.resolve(name) not in design}
    if (
        spec.participant == "participant"
        and not table.has("participant")
        and len(table.columns) == len(cells) + len(design)
    ):
        table = table.numbered("participant")
    return table.melt(cells, "count")


def load(data: Any, reading: Reading, spec: Spec) -> tuple[Table, Spec, list[str]]:
    """The table; the spec with what only the table can settle; and the columns that a second table added."""
    files = data if isinstance(data, list | tuple) else [data]
    if len(files) == 1 and isinstance(files[0], str | Path) and Path(files[0]).suffix.lower() == ".mdt":
        data = pd.DataFrame(read_mdt(files[0]))
    table = read_table(data, header=reading.header or None, sheet=reading.sheet, file_column=spec.participant or None)
    if spec.study is None:
        declared = {name.casefold() for name in (*spec.within, *spec.between)}
        pooled = spec.family.pools_studies and table.has("study") and "study" not in declared
        spec = replace(spec, study="study" if pooled else "")
    design = [name for name in (spec.participant, spec.study, *spec.within, *spec.between) if name]
    if (
        cells := _wide_cells(table, reading.wide)
        if isinstance(reading.wide, str)
        else reading.wide or spec.family.wide(table, design)
    ):
        table, spec = _lengthen(table, cells, spec), replace(spec, count="count")
    table, added = (table, []) if reading.covariates is None else join_covariates(table, reading.covariates, spec)
    if reading.where:
        table = table.where(reading.where)
    spec = replace(spec, family=spec.family.bind(table, spec.study or None))
    if spec.count is None:
        spec = replace(spec, count="count" if table.has("count") else "")
        if spec.count:
            _check_counts_are_meant(table, spec)
    return table, spec, added

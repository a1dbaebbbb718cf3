"""From what the user points at to the one long table that a model reads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesmeta.data.doubts import Doubt
from bayesmeta.data.files import read_table
from bayesmeta.data.grid import Hints
from bayesmeta.data.paths import is_one_file
from bayesmeta.data.table import Table
from bayesmeta.data.where import in_words
from bayesmeta.design.covariates import join_by_id
from bayesmeta.design.layouts import check_counts_are_meant, file_ids, lengthened, repeated_rows, wide_cells
from bayesmeta.design.roles import assign_roles
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, counted
from bayesmeta.options import normalise, option
from bayesmeta.trees.mdt import read_mdt


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data."""

    where: str | None = option(None, "text", "the rows to keep, as in 'rating <= 100 and block == B2'")
    header: tuple[str, ...] = option((), "names", "column names by position, for a file without a header")
    skip: int = option(0, "integer", "the rows of labels or units to skip below the column names")
    encoding: str | None = option(None, "text", "the encoding of text files, such as cp1250 (default: detected)")
    sheet: str | None = option(None, "text", "the worksheet, or the variable of a .mat or .rda file")
    wide: Any = option(None, "text", "the pattern of the names of columns of counts, as in '{strength}_{rating}'")
    covariates: Any = option(None, "text", "a second table, joined by participant")
    correlate_with: tuple[str, ...] = option((), "names", "participant covariates to correlate with the traits")

    def __post_init__(self) -> None:
        normalise(self)
        if self.skip < 0:
            raise InputError(f"skip (--skip) is a number of rows, not {self.skip}.")


class Loaded(NamedTuple):
    """The table; the spec with what only the table can settle; and the covariates that no formula needs to name."""

    table: Table
    spec: Spec
    covariates: tuple[str, ...]
    notes: list[str]
    doubts: list[Doubt]


def _read(data: Any, reading: Reading, spec: Spec) -> Table:
    only = data[0] if isinstance(data, list | tuple) and len(data) == 1 else data
    if is_one_file(only) and Path(only).suffix.lower() == ".mdt":
        data = pd.DataFrame(read_mdt(only, reading.encoding))
    labels = spec.family.model_file.labels if spec.family.model_file else ()
    hints = Hints(encoding=reading.encoding, skip=reading.skip, labels=labels)
    header, participant = reading.header or None, spec.participant or None
    return read_table(data, header=header, sheet=reading.sheet, file_column=participant, hints=hints)


def _on_files(table: Table, spec: Spec) -> Iterator[str]:
    if spec.participant and table.is_file_name(spec.participant):
        yield f"There is no column {spec.participant!r}, so each file is a participant, with the file's name as id."
    elif spec.participant and table.has(spec.participant) and np.ptp(table.source):
        ids = [table.codes(name) for name in (spec.participant, spec.study) if name and table.has(name)]
        if pooled := int((pd.Series(table.source).groupby(ids).nunique() > 1).sum()):
            yield f"The ids of {counted(pooled, 'participant')} are in several files, whose trials are pooled."


def _in_order_of_rows(table: Table, second: Table, spec: Spec) -> Table:
    """TreeBUGS's file of covariates has no ids, and a row for each row of counts."""
    name = spec.participant or "participant"
    ids = table.labels(name)
    if len(second) != len(table) or len(ids.categories) != len(table):
        raise InputError(
            f"The covariates have no column {name!r}, and without ids their {len(second):,} rows must match a table "
            f"of counts that has one row per participant. This one has {len(table):,} rows. Add that column to both."
        )
    return second.with_column(name, np.asarray(ids))


def _to_correlate(table: Table, spec: Spec, reading: Reading, added: list[str]) -> tuple[str, ...]:
    """Those named; or the numbers of a second table that has no other use."""
    if reading.correlate_with:
        return tuple(table.resolve(name, "correlate_with") for name in reading.correlate_with)
    if not added:
        return ()
    roles = assign_roles(table, spec)
    used = {table.resolve(name) for name in (*roles.factors, *roles.covariates, *roles.items) if name != roles.study}
    names = [table.resolve(name) for name in added]
    return () if used & set(names) else tuple(name for name in names if table.holds_numbers(name))


def load(data: Any, reading: Reading, spec: Spec) -> Loaded:
    table = _read(data, reading, spec)
    second = (
        None if reading.covariates is None else read_table(reading.covariates, hints=Hints(encoding=reading.encoding))
    )
    if spec.study is None:
        declared = {name.casefold() for name in (*spec.within, *spec.between)}
        pooled = spec.family.pools_studies and table.has("study") and "study" not in declared
        spec = replace(spec, study="study" if pooled else "")
    notes = [*table.notes, *(second.notes if second else ()), *_on_files(table, spec)]
    cells = wide_cells(table, reading.wide, spec)
    doubts, by_person = list(file_ids(table, spec, cells)), table
    if cells:
        by_person, table = lengthened(table, cells, spec)
        spec = replace(spec, count="count")
    if second and cells and spec.participant and not second.has(spec.participant) and not second.id_columns:
        second = _in_order_of_rows(by_person, second, spec)
        notes.append("The covariates have no ids, so they were matched to the participants in the order of the rows.")
    table, added = join_by_id(table, second, spec) if second else (table, [])
    if reading.where:
        table = table.where(reading.where)
        kept = np.unique(table.position)
        notes.append(f"Of {table.n_read:,} rows, the {len(kept):,} in which {in_words(reading.where)} were kept.")
        by_person = by_person.take(kept) if cells else table
    spec = replace(spec, family=spec.family.bind(table, spec.study or None))
    if cells:
        doubts += repeated_rows(by_person, cells, assign_roles(table, spec))
    if spec.count is None:
        spec = replace(spec, count="count" if table.has("count") else "")
        if spec.count:
            check_counts_are_meant(table, spec)
    is_filter = added and reading.where and table.tested_by(reading.where) & set(map(table.resolve, added))
    return Loaded(table, spec, _to_correlate(table, spec, reading, [] if is_filter else added), notes, doubts)

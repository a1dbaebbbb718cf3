"""From the rows of a text file or worksheet to named columns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice, zip_longest
from statistics import median_high
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesmeta.data.cells import as_text, number_of
from bayesmeta.data.column import Places
from bayesmeta.data.limits import check_shape
from bayesmeta.errors import InputError

type Row = tuple[int, Sequence[str]]

_HEAD_ROWS = 100
_BATCH_ROWS = 500


class Hints(NamedTuple):
    """What the user said of a file. `labels` are a model's categories, which may be numbers and yet head columns."""

    has_header: bool = True
    sheet: str | None = None
    encoding: str | None = None
    skip: int = 0
    labels: Sequence[str] = ()


class Grid(NamedTuple):
    """The columns of one file or frame. `names` is None where the source has none. `guess` is as in `Text`."""

    names: list[str] | None
    columns: list[pd.Series]
    places: Places
    guess: str = ""


def from_rows(rows: Iterable[Row], unit: str, owner: str, hints: Hints) -> Grid:
    """Gather numbered rows, less empty ones, any title above the header, and repeats of the header."""
    body: Iterator[Row] = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(body, _HEAD_ROWS))
    if not head:
        raise InputError(f"{owner} is empty.")
    if not hints.has_header:
        columns, lines = _transpose(islice(chain(head, body), hints.skip, None), owner)
        return Grid(None, columns, Places.within(unit, owner, lines))

    start = _header_index([cells for _, cells in head])
    line, header = head[start]
    names = [as_text(name) for name in header]
    if _numbers(header) == _filled(header) and sorted(filter(None, names)) != sorted(hints.labels):
        raise InputError(
            f"{owner} seems to have no header: {unit} {line} holds only numbers. "
            "Name its columns in order with header (--header)."
        )
    skipped = hints.skip or _qualtrics_rows([cells for _, cells in head[start + 1 : start + 3]])
    below = islice(chain(head[start + 1 :], body), skipped, None)
    columns, lines = _transpose((row for row in below if row[1] != header), owner)
    if _has_row_names(header, [cells for _, cells in head[start + 1 + skipped :]], columns):
        names.insert(0, "")
    places = Places.within(unit, owner, lines)
    for column in columns[len(names) :]:
        if len(overlong := np.flatnonzero(column.str.strip() != "")):
            raise InputError(
                f"There are more cells on {places.describe(overlong[0])} than the {len(names)} in the header "
                f"({unit} {line}). Put quotes round any value that holds the separator, or name the extra column."
            )
    columns += [pd.Series("", index=range(len(lines)), dtype="str")] * (len(names) - len(columns))
    return Grid(names, columns[: len(names)], places)


def _qualtrics_rows(rows: Sequence[Sequence[str]]) -> int:
    """Qualtrics puts the questions and their import ids below the names."""
    return next((k + 1 for k, row in enumerate(rows) if any(cell.startswith('{"ImportId"') for cell in row)), 0)


def _filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _numbers(cells: Sequence[str]) -> int:
    return sum(not math.isnan(number_of(cell.strip())) for cell in cells)


def _header_index(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is over half as full as a usual one, and not a caption of a fuller row of words."""
    filled = [_filled(row) for row in rows]
    usual = median_high([count for count in filled if count > 1] or [1])
    start = next(i for i, count in enumerate(filled) if 2 * count > usual)
    for i in range(start + 1, len(rows)):
        if filled[start] >= usual or (filled[i] >= usual and _numbers(rows[i])):
            break
        if filled[i] >= usual:
            return i
    return start


def _has_row_names(header: Sequence[str], rows: Sequence[Sequence[str]], columns: Sequence[pd.Series]) -> bool:
    """R's `write.table` starts each row with a unique name, for which the header has no cell."""
    return (
        len(columns) == len(header) + 1
        and all(len(row) == len(columns) for row in rows)
        and (columns[-1].str.strip() != "").all()
        and columns[0].is_unique
    )


def _transpose(rows: Iterable[Row], owner: str) -> tuple[list[pd.Series], np.ndarray]:
    """Move rows into Arrow columns a batch at a time, so that few Python strings are ever alive."""
    chunks: list[list[pa.Array]] = []
    lines: list[int] = []
    for batch in batched(rows, _BATCH_ROWS):
        numbers, cells = zip(*batch, strict=True)
        width = max(map(len, cells))
        check_shape(len(lines) + len(batch), width, owner)
        chunks += [[pa.nulls(len(lines), pa.large_string())] for _ in range(width - len(chunks))]
        for column, values in zip_longest(chunks, zip_longest(*cells), fillvalue=[None] * len(batch)):
            column.append(pa.array(values, pa.large_string()))
        lines += numbers
    columns = [pd.Series(pc.fill_null(pa.chunked_array(column), ""), dtype="str") for column in chunks]
    return columns, np.array(lines, dtype=np.int64)

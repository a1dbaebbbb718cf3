"""Read files or a frame into one Table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.cells import as_text, loose
from bayesmeta.data.column import Cells, Places
from bayesmeta.data.formats import READERS, from_frame, from_matrix, kind_of, read_text
from bayesmeta.data.grid import Grid, Hints
from bayesmeta.data.limits import MAX_FILE_BYTES, check_limit, check_shape
from bayesmeta.data.paths import data_files, is_one_file
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed


def read_table(
    source: Any,
    *,
    header: Sequence[str] | None = None,
    sheet: str | None = None,
    file_column: str | None = None,
    hints: Hints | None = None,
    owner: str = "the data frame",
) -> Table:
    """Read a table of trials or counts.

    Parameters
    ----------
    source
        One or more files, folders or patterns; a pandas or Polars frame; a matrix; or a Table, which is returned.
    header
        Names for the columns, in order, of a file that has none.
    sheet
        The worksheet, or the variable of a .mat or .rda file, where there are several.
    file_column
        If several files have no column of this name, it is added, and holds each file's name without its extension.
    owner
        What errors call a frame.
    """
    hints = (hints or Hints())._replace(has_header=header is None, sheet=sheet)
    if isinstance(source, Table):
        return source
    if type(source).__module__.partition(".")[0] == "polars" and hasattr(source, "to_pandas"):
        source = source.to_pandas()
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return _table(_named(from_matrix(source, "the matrix", hints, "position", first=0), header))
    if isinstance(source, pd.DataFrame) or (isinstance(source, np.ndarray) and source.dtype.names):
        return _table(_named(from_frame(pd.DataFrame(source), owner, "position", first=0), header))

    paths = data_files(source)
    short = len({path.name for path in paths}) == len(paths)
    grids, n_rows = [], 0
    for path in paths:
        grids.append(_named(_read_file(path, path.name if short else str(path), hints), header))
        n_rows += len(grids[-1].places.line)
        check_shape(n_rows, len(grids[-1].columns), "The set of files")
    table = _table(grids[0]) if is_one_file(source) else _stack(grids, paths, file_column)
    if guesses := sorted({grid.guess for grid in grids} - {""}):
        note = f"The text was read as {listed(guesses)}. If labels look garbled, set encoding (--encoding)."
        return replace(table, notes=(note,))
    return table


def _read_file(path: Path, owner: str, hints: Hints) -> Grid:
    try:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{owner} is empty.")
        check_limit(path.stat().st_size, MAX_FILE_BYTES, "bytes", owner)
        return READERS.get(kind_of(path), read_text)(path, owner, hints)
    except (InputError, ImportError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}.") from error
    except Exception as error:  # The libraries share no base class for a damaged file.
        raise InputError(
            f"Cannot read {path}: {str(error).rstrip('.')}. Check that it opens, and that its extension is right."
        ) from error


def _named(grid: Grid, header: Sequence[str] | None) -> Grid:
    owner, width = grid.places.sources[0][1], len(grid.columns)
    if not len(grid.places.line):
        raise InputError(f"There are no rows of data in {owner}.")
    if header is None:
        if grid.names is None:
            raise InputError(
                f"The {width} columns of {owner} have no names. Give them in order with header (--header)."
            )
        return grid

    names = [as_text(name) for name in (header.split(",") if isinstance(header, str) else header)]
    if len(names) > width or any(any(Cells(extra, grid.places).distinct[1]) for extra in grid.columns[len(names) :]):
        raise InputError(f"header (--header) gives {len(names)} names, but {owner} has {width} columns. Name each one.")
    columns = grid.columns[: len(names)]
    if grid.names is None and any(
        name and loose(as_text(column.iloc[0])) == loose(name) for name, column in zip(names, columns, strict=True)
    ):
        raise InputError(f"{owner} already has a header row. Leave out header (--header).")
    return grid._replace(names=names, columns=columns)


def _table(grid: Grid) -> Table:
    columns = zip(grid.names or (), grid.columns, strict=True)
    return Table.from_cells([(name, Cells(values, grid.places)) for name, values in columns], grid.places)


def _stack(grids: Sequence[Grid], paths: Sequence[Path], file_column: str | None) -> Table:
    """Put the files one below another, matching columns by name."""
    sizes = [len(grid.places.line) for grid in grids]
    file = np.repeat(np.arange(len(grids), dtype=np.int32), sizes)
    lines = np.concatenate([grid.places.line for grid in grids])
    places = Places(tuple(grid.places.sources[0] for grid in grids), file, lines)

    keyed = [_by_name(grid) for grid in grids]
    columns = []
    for key, (name, _) in {key: value for each in keyed for key, value in each.items()}.items():
        parts = [
            each[key][1] if key in each else pd.Series("", index=range(size), dtype="str")
            for each, size in zip(keyed, sizes, strict=True)
        ]
        if len({part.dtype for part in parts}) > 1:
            parts = [part.astype(object) for part in parts]
        absent = tuple(owner for (_, owner), each in zip(places.sources, keyed, strict=True) if key not in each)
        columns.append((name, Cells(pd.concat(parts, ignore_index=True), places, absent_from=absent)))

    table = Table.from_cells(columns, places)
    if file_column is None or table.has(file_column):
        return table
    stems = [Path(path.name.removesuffix(".gz")).stem for path in paths]
    if repeated := [stem for stem, count in Counter(stems).items() if count > 1]:
        raise InputError(
            f"Several files are called {listed(repeated)}, so their names cannot stand for {file_column!r}. "
            "Rename them, or add that column to each."
        )
    names = Cells(pd.Series(stems, dtype="str").take(file), places, is_file_name=True)
    return Table.from_cells([*columns, (file_column, names)], places)


def _by_name(grid: Grid) -> dict[tuple[str, int], tuple[str, pd.Series]]:
    """Key the columns loosely, unless that would confuse two of them. Exact repeats are numbered."""
    names = grid.names or []
    spellings = Counter(loose(name) for name in set(names))
    seen: Counter[str] = Counter()
    keyed = {}
    for name, values in zip(names, grid.columns, strict=True):
        key = loose(name) if spellings[loose(name)] == 1 else name
        keyed[key, seen[key]] = name, values
        seen[key] += 1
    return keyed

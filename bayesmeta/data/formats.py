"""One reader for each kind of file. Each imports its library when it is called."""

import csv
import gzip
import io
import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayesmeta.data.cells import as_text, labelled, loose
from bayesmeta.data.column import Places
from bayesmeta.data.grid import Grid, Hints, Row, from_rows
from bayesmeta.data.limits import MAX_FILE_BYTES, check_limit, check_shape
from bayesmeta.errors import InputError, listed
from bayesmeta.text import Text, decoded

_SAMPLE_CHARACTERS, _BLOCK = 8_000, 2**24


def from_frame(frame: pd.DataFrame, owner: str, unit: str = "row", first: int = 1) -> Grid:
    """The frame's columns, and any named levels of its index."""
    check_shape(len(frame), len(frame.columns), owner)
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    places = Places.within(unit, owner, np.arange(len(frame)) + first)
    return Grid([as_text(name) for name in frame.columns], [column for _, column in frame.items()], places)


def from_matrix(matrix: np.ndarray, owner: str, hints: Hints, unit: str = "row", first: int = 1) -> Grid:
    """Its columns have no names, unless the model numbers as many categories."""
    numbers = [str(k + 1) for k in range(matrix.shape[1])]
    grid = from_frame(pd.DataFrame(matrix), owner, unit, first)
    return grid._replace(names=numbers if hints.has_header and numbers == list(hints.labels) else None)


def kind_of(path: Path) -> str:
    """The extension that says how to read a file, which is the one before any .gz."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).suffix.lower()


def _text(path: Path, owner: str, hints: Hints) -> Text:
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        data = b"".join(islice(iter(lambda: file.read(_BLOCK), b""), MAX_FILE_BYTES // _BLOCK + 1))
    check_limit(len(data), MAX_FILE_BYTES, "bytes", owner)
    return decoded(data, owner, hints.encoding)


def read_text(path: Path, owner: str, hints: Hints) -> Grid:
    text, guess = _text(path, owner, hints)
    if "\0" in text:
        raise InputError(f"{owner} is not plain text. Save it as CSV UTF-8 or as .xlsx.")
    # StringIO would hold four bytes a character.
    stream = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    del text

    sample = "".join(stream.readlines(_SAMPLE_CHARACTERS))[: 10 * _SAMPLE_CHARACTERS].strip("\n")
    stream.seek(0)
    separators = [",", ";", "\t", "|"] + ([] if kind_of(path) in (".csv", ".tsv") else [" "])
    separator = _separator(sample, [mark for mark in separators if mark in sample] or [","], owner)
    return from_rows(_records(stream, separator, owner), "line", owner, hints)._replace(guess=guess)


def _separator(sample: str, candidates: list[str], owner: str) -> str:
    """Importing the detector takes a tenth of a small fit, so it is asked only if there is a choice."""
    if candidates == [","]:
        return ","
    from clevercsv import Detector

    if (dialect := Detector().detect(sample, delimiters=candidates)) is None:
        raise InputError(f"Cannot tell what separates the columns of {owner}. Save it with commas or tabs.")
    return dialect.delimiter or ","


def _records(stream: Iterable[str], separator: str, owner: str) -> Iterator[Row]:
    """Each record with the line on which it starts. A stray quotation mark must not swallow the rows below it."""
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if reader.line_num > line and any(_holds_rows(cell, separator, len(cells)) for cell in cells):
                raise csv.Error("a cell holds whole rows")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot read line {line} of {owner}: {error}. Look there for a quotation mark that is not closed."
        ) from error


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return "\n" in cell and separator != " " and cell.partition("\n")[2].count(separator) >= max(width - 1, 1)


def read_workbook(path: Path, owner: str, hints: Hints) -> Grid:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with CalamineWorkbook.from_path(path) as book:
        choices = book.sheet_names
        if hints.sheet is None:
            widths = {
                each.name: book.get_sheet_by_name(each.name, load_merged_cells=False).width
                for each in book.sheets_metadata
                if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
            }
            # A sheet of one column is a page of notes, unless there is nothing else.
            choices = [name for name in widths if widths[name] > 1] or [name for name in widths if widths[name]]
        chosen = _choose(choices, hints.sheet, "worksheet", owner)
        worksheet = book.get_sheet_by_name(chosen, load_merged_cells=path.suffix.lower() != ".ods")
        last_row, last_column = worksheet.end or (0, 0)
        check_shape(last_row, last_column, owner)
        rows = worksheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in worksheet.merged_cell_ranges or ():
            if left <= last_column:
                for row in rows[top + 1 : bottom + 1]:
                    row[left] = rows[top][left]
    numbered = ((number, [as_text(cell) for cell in row]) for number, row in enumerate(rows, 1))
    return from_rows(numbered, "row", owner, hints)


def read_labelled(path: Path, owner: str, hints: Hints) -> Grid:
    """SPSS and Stata, whose numbers may have value labels."""
    import pyreadstat

    read = pyreadstat.read_dta if kind_of(path) == ".dta" else pyreadstat.read_sav
    _, meta = read(path, metadataonly=True, encoding=hints.encoding)
    check_shape(meta.number_rows or 0, meta.number_columns or 0, owner)
    frame, meta = read(path, output_format="pandas", encoding=hints.encoding)
    for name, labels in meta.variable_value_labels.items():
        texts = {code: labelled(label, code) for code, label in labels.items() if label and not isinstance(code, str)}
        frame[name] = frame[name].map(texts).astype(object).fillna(frame[name])
    return from_frame(frame, owner, "case")


def read_r(path: Path, owner: str, hints: Hints) -> Grid:
    import rdata

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # A tibble's own classes are unknown to it.
        found = rdata.read_rds(path, default_encoding=hints.encoding or "utf-8")
    named = {str(name): content for name, content in found.items()} if isinstance(found, dict) else {path.stem: found}
    tables = {name: content for name, content in named.items() if getattr(content, "ndim", 0) == 2}
    table = tables[_choose(list(tables), hints.sheet, "data frame", owner)]
    if isinstance(table, np.ndarray):
        return from_matrix(table, owner, hints)
    return from_frame(table if isinstance(table, pd.DataFrame) else table.to_pandas().rename_axis(index=None), owner)


def read_json(path: Path, owner: str, hints: Hints) -> Grid:
    """A list of trials, as jsPsych saves them, alone or as the one list in an object."""
    text, guess = _text(path, owner, hints)
    found = json.loads(text)
    lists = found if isinstance(found, dict) else {path.stem: found}
    trials = {
        k: content
        for k, content in lists.items()
        if isinstance(content, list) and all(isinstance(t, dict) for t in content)
    }
    frame = pd.DataFrame(trials[_choose(list(trials), hints.sheet, "list of trials", owner)], dtype=object)
    return from_frame(frame, owner, "trial")._replace(guess=guess)


def read_matlab(path: Path, owner: str, hints: Hints) -> Grid:
    from scipy.io import matlab

    if matlab.matfile_version(str(path))[0] == 2:
        raise InputError(f"{owner} is in MATLAB's v7.3 format. Save it again with save(..., '-v7').")
    shapes = {
        name: shape
        for name, shape, kind in matlab.whosmat(str(path))
        if len(shape) == 2 and max(shape) > 1 and kind.startswith(("double", "single", "int", "uint", "logical"))
    }
    name = _choose(list(shapes), hints.sheet, "numeric matrix", owner)
    check_shape(shapes[name][0], shapes[name][1], owner)
    matrix = matlab.loadmat(str(path), variable_names=[name])[name]
    return from_matrix(matrix, owner, hints)


def read_parquet(path: Path, owner: str, hints: Hints) -> Grid:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, file.metadata.num_columns, owner)
        return from_frame(file.read().to_pandas(), owner)


READERS: dict[str, Callable[[Path, str, Hints], Grid]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".sav", ".zsav", ".dta"), read_labelled),
    **dict.fromkeys((".rds", ".rda", ".rdata"), read_r),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    ".mat": read_matlab,
    ".json": read_json,
}
#: What a folder is searched for.
SUFFIXES = (".csv", ".tsv", ".txt", *READERS)


def _choose(choices: Sequence[str], wanted: str | None, kind: str, owner: str) -> str:
    if not choices:
        raise InputError(f"{owner} has no {kind} with data in it.")
    matches = choices if wanted is None else [name for name in choices if name == wanted]
    matches = matches or [name for name in choices if loose(name) == loose(str(wanted))]
    if len(matches) != 1:
        problem = f"more than one {kind}" if wanted is None else f"no {kind} called {wanted!r}"
        raise InputError(f"{owner} has {problem}. Set sheet (--sheet) to one of {listed(map(repr, choices), 30)}.")
    return matches[0]

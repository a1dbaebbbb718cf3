"""An immutable table whose rows remember the file and line that they came from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmeta.data.cells import as_text, is_missing_number, loose, number_of
from bayesmeta.data.codings import OUTCOMES, SIDES, code_two_values
from bayesmeta.data.column import Cells, Column, Places
from bayesmeta.data.limits import check_shape
from bayesmeta.data.where import select
from bayesmeta.errors import InputError, listed
from bayesmeta.options import check_names

_CONFIDENCE_DATABASE = {"participant": "subj_idx", "correct": "accuracy"}
_ID = re.compile(
    r"(participant|subject|subj?|ppt?|pp?n|ss|vp|person|observer|worker|respondent|prolific|user)"
    r"[\W_]?(idx?|pid|nr|no|num|number|code|name)?|[ps]?id",
    re.IGNORECASE,
)
_COLUMN_OPTIONS = frozenset(
    {"participant", "confidence", "correct", "stimulus", "response", "strength", "rating", "rank", "count", "target"}
)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows of named cells, read as labels or numbers on request. Make one with `read_table`.

    Attributes
    ----------
    position
        Each row's 0-based position among the data rows first read.
    n_read
        The number of those rows.
    undecided
        Whether `where` kept the row only because a number that it tested is missing.
    notes
        What had to be guessed in reading it.
    """

    _columns: tuple[Column, ...]
    _places: Places
    position: np.ndarray
    undecided: np.ndarray
    notes: tuple[str, ...] = ()
    # Once it is melted, errors still list the columns that the user's files have.
    _written: tuple[str, ...] = ()

    @classmethod
    def from_cells(cls, columns: Sequence[tuple[str, Cells]], places: Places) -> "Table":
        rows = np.arange(len(places.line))
        return cls(tuple(Column(name, cells, rows) for name, cells in columns), places, rows, np.zeros(len(rows), bool))

    def __post_init__(self) -> None:
        self.position.flags.writeable = False
        self.undecided.flags.writeable = False

    def __len__(self) -> int:
        return len(self.position)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {listed(self.columns)}>"

    @property
    def n_read(self) -> int:
        return len(self._places.line)

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the columns that have one."""
        return tuple(column.name for column in self._columns if column.name)

    def place(self, row: int) -> str:
        """Where a row came from, such as 'line 89 of jol.csv'."""
        return self._places.describe(self.position[row])

    @property
    def source(self) -> np.ndarray:
        """The number of each row's file."""
        return self._places.source[self.position]

    @property
    def id_columns(self) -> list[str]:
        """The columns that are named as ids usually are."""
        return [name for name in self.columns if _ID.fullmatch(name)]

    def is_file_name(self, name: str) -> bool:
        return any(column.cells.is_file_name for column in self._matches(name))

    def codes(self, name: str) -> np.ndarray:
        """A number per row that is the same where the text is. Unlike `labels`, it refuses no column."""
        return (self._matches(name) or [self._column(name)])[0].distinct()[0]

    def texts(self, name: str) -> list[str]:
        """The distinct texts behind `codes`."""
        return self._matches(name)[0].distinct()[1]

    def holds_numbers(self, name: str) -> bool:
        """Whether the column has numbers, and nothing else but missing values."""
        texts = [text for text in self.texts(name) if not is_missing_number(text)]
        return bool(texts) and not any(np.isnan(number_of(text)) for text in texts)

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def resolve(self, name: str, option: str | None = None) -> str:
        """The table's own spelling of a name. If there is no such column, the error tells the user to set `option`."""
        return self._column(name, option).name

    def labels(self, name: str, missing: bool = True, *, case_matters: bool = False) -> pd.Categorical:
        """The column as text, with code -1 where missing. With `missing=False`, only empty cells are missing."""
        return self._column(name).labels(missing, case_matters)

    def numbers(self, name: str) -> np.ndarray:
        """The column as floats, NaN where missing."""
        return self._column(name).numbers()

    def is_text(self, name: str) -> bool:
        """Whether none of the column's values is a number."""
        return all(np.isnan(number_of(label)) for label in self.labels(name).categories)

    def counts(self, name: str) -> np.ndarray:
        """The column as non-negative integers. None may be missing."""
        return self._column(name).counts()

    def binary(self, name: str, positive: str | None = None, *, option: str) -> np.ndarray:
        """The column as 0, 1 and NaN. `positive` is the value that is 1, and `option` is how the user gives it."""
        return code_two_values([self._column(name)], OUTCOMES, positive, option)[0]

    def sides(
        self, stimulus: str, response: str, positive: str | None = None, *, option: str = "positive"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Two columns in one shared coding: 0 for S1, 1 for S2 (`positive`), NaN where missing."""
        shown, said = code_two_values([self._column(stimulus), self._column(response)], SIDES, positive, option)
        return shown, said

    def reject(self, mask: np.ndarray, name: str, problem: str, remedy: str) -> None:
        """If any row is masked, raise an error that shows the first few with their lines and values."""
        if np.any(mask):
            self._column(name).reject(mask, problem, remedy)

    def take(self, mask_or_indices: np.ndarray | Sequence[int]) -> "Table":
        """The chosen rows, which keep their lines."""
        chosen = np.asarray(mask_or_indices)
        if chosen.dtype != bool:
            chosen = chosen.astype(np.intp)
        shared = {id(column.rows): column.rows for column in self._columns}
        taken = {key: rows[chosen] for key, rows in shared.items()}
        columns = tuple(replace(column, rows=taken[id(column.rows)]) for column in self._columns)
        return replace(self, _columns=columns, position=self.position[chosen], undecided=self.undecided[chosen])

    def where(self, condition: str) -> "Table":
        """The rows that the condition does not rule out. A test of a missing number rules nothing out."""
        kept, undecided = select(condition, lambda name: self._column(name, "where"), len(self), "where")
        if not kept.any():
            raise InputError(f"No row meets the condition {condition!r}. Correct where (--where).")
        return replace(self, undecided=self.undecided | undecided).take(kept)

    def tested_by(self, condition: str) -> set[str]:
        """The columns that a condition for `where` tests."""
        tested, nothing = set(), self.take([])

        def column(name: str) -> Column:
            tested.add(self.resolve(name, "where"))
            return nothing._column(name)

        select(condition, column, 0, "where")
        return tested

    def meets(self, condition: str, option: str) -> np.ndarray:
        """A mask of the rows that surely meet the condition, which the user gave as `option`."""

        def column(name: str) -> Column:
            check_names([] if self.has(name) else [name], self.columns, "measure", option)
            return self._column(name)

        kept, undecided = select(condition, column, len(self), option)
        return kept & ~undecided

    def melt(self, cells: Mapping[str, Mapping[str, str]], count: str) -> "Table":
        """Wide counts to long: a row for each row and key of `cells`, whose values fill the new columns."""
        wide = [self._column(name) for name in cells]
        if len({id(column) for column in wide}) < len(wide):
            raise InputError(f"Two of {listed(cells, 30)} name the same column. Give each its own column.")
        check_shape(len(self) * len(wide), len(self._columns), "The table of counts, in long form,")
        added = list(dict.fromkeys(name for values in cells.values() for name in values))
        replaced = {loose(name) for name in (*added, count)}
        others = tuple(column for column in self._columns if column not in wide and loose(column.name) not in replaced)
        long = replace(self, _columns=others).take(np.repeat(np.arange(len(self)), len(wide)))

        key = np.tile(np.arange(len(wide)), len(self))
        values = {name: np.array([cell.get(name, "") for cell in cells.values()], dtype=object)[key] for name in added}
        values[count] = np.column_stack([column.text() for column in wide]).ravel()
        places, rows = self._places.take(long.position), np.arange(len(long))
        headings = pd.Categorical([column.name for column in wide])[key]
        new = [
            Column(name, Cells(pd.Series(text, dtype="str"), places, headings), rows) for name, text in values.items()
        ]
        return replace(long, _columns=(*long._columns, *new), _written=self.columns)

    def with_column(self, name: str, values: np.ndarray) -> "Table":
        cells = Cells(pd.Series(values).astype("str"), self._places.take(self.position))
        return replace(self, _columns=(*self._columns, Column(name, cells, np.arange(len(self)))))

    def join(self, other: "Table", on: Sequence[str]) -> "Table":
        """Add the other table's columns, matching rows by the labels in `on`.

        A column that both tables have must agree, and is kept once.
        """
        on = [on] if isinstance(on, str) else list(on)
        own_ids, other_ids = self._ids(on), other._ids(on)
        _, first, group = np.unique(other_ids.factorize()[0], return_index=True, return_inverse=True)
        match = other_ids[first].get_indexer(own_ids)
        self.reject(
            match < 0,
            on[-1],
            f"some ids have no row in {other._owner}",
            "Add them there, spelled alike, or leave them out with --where.",
        )

        keys = [other._column(name) for name in on]
        extra = replace(
            other, _columns=tuple(column for column in other._columns if column.name and column not in keys)
        )
        used = np.isin(group, match)
        for column in extra._columns:
            text = column.text()
            column.reject(
                used & (text != text[first[group]]),
                f"an earlier row gives another value for the same {' and '.join(on)}",
                "Keep one row for each.",
            )
        added = []
        for column in extra.take(first[match])._columns:
            if any(loose(present.name) == loose(column.name) for present in self._columns):
                present = self._column(column.name)
                present.reject(
                    present.text() != column.text(),
                    f"{other._owner} has a column of this name with other values",
                    "Rename or delete one of the two.",
                )
            else:
                added.append(column)
        written = self._written and (*self._written, *(column.name for column in added))
        return replace(self, _columns=(*self._columns, *added), _written=written)

    def to_frame(self, names: Sequence[str]) -> pd.DataFrame:
        """The columns as categoricals of text, from which `read_table` gives the same labels and numbers."""
        return pd.DataFrame({name: self._column(name).categorical() for name in names})

    @property
    def _owner(self) -> str:
        return listed((owner for _, owner in self._places.sources), 3)

    def _ids(self, names: Sequence[str]) -> pd.MultiIndex:
        labels = [self.labels(name) for name in names]
        for name, ids in zip(names, labels, strict=True):
            self.reject(ids.codes < 0, name, "some ids are missing", "Fill them in, or delete the rows.")
        return pd.MultiIndex.from_arrays([np.asarray(ids) for ids in labels])

    def _matches(self, name: str) -> list[Column]:
        named = [column for column in self._columns if column.name]
        return (
            [column for column in named if column.name == as_text(name)]
            or [column for column in named if loose(column.name) == loose(name)]
            or [column for column in named if loose(column.name) == _CONFIDENCE_DATABASE.get(name)]
        )

    def _column(self, name: str, option: str | None = None) -> Column:
        matches = self._matches(name)
        if not matches:
            option = option or (name if name in _COLUMN_OPTIONS else None)
            setting = f"{option} (--{option.replace('_', '-')})" if option else f"the option that names {name!r}"
            if loose(name) in map(loose, self._written):
                raise InputError(f"Column {name!r} of {self._owner} is read as counts. Change {setting}, or wide.")
            columns = listed(map(repr, self._written or self.columns), 40)
            raise InputError(
                f"There is no column {name!r} in {self._owner}. The columns are {columns}."
                f"\nUse one of these in {setting}. If the file has no header row, name its columns with --header."
            )
        if len(matches) > 1:
            numbers = listed(self._columns.index(column) + 1 for column in matches)
            raise InputError(f"Columns {numbers} of {self._owner} are each called {name!r}. Rename all but one.")
        if absent := matches[0].cells.absent_from:
            raise InputError(f"There is no column {name!r} in {listed(absent)}, though the other files have one.")
        return matches[0]

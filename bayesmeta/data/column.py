"""One column of a table: its cells, where each came from, and its reading as labels or numbers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmeta.data.cells import (
    MISSING_LABELS,
    as_text,
    is_missing_number,
    is_whole,
    label_of,
    natural_key,
    number_of,
    spelling,
)
from bayesmeta.errors import InputError, listed

_SHOWN = 5
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SUMMARIES = frozenset({"total", "totals", "grand total", "sum", "mean"})


@dataclass(frozen=True, eq=False)
class Places:
    """Where each row came from. A source is a pattern such as ("line", "jol.csv")."""

    sources: tuple[tuple[str, str], ...]
    source: np.ndarray
    line: np.ndarray

    @classmethod
    def within(cls, unit: str, owner: str, lines: np.ndarray) -> "Places":
        return cls(((unit, owner),), np.zeros(len(lines), np.int32), lines)

    def take(self, rows: np.ndarray) -> "Places":
        return Places(self.sources, self.source[rows], self.line[rows])

    def describe(self, row: int) -> str:
        unit, owner = self.sources[self.source[row]]
        return f"{unit} {self.line[row]} of {owner}"


@dataclass(frozen=True, eq=False)
class Cells:
    """A column as it was read, shared by every selection of its rows.

    `headings` names each cell's own column where several were stacked, and `absent_from` the files without it.
    """

    values: pd.Series
    places: Places
    headings: pd.Categorical | None = None
    absent_from: tuple[str, ...] = ()
    is_file_name: bool = False

    @property
    def has_own_order(self) -> bool:
        return isinstance(self.values.dtype, pd.CategoricalDtype)

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's index into the distinct texts, and those texts. An empty cell is the text ''."""
        # Hashing would take True for 1, and fails on lists.
        values = self.values.map(as_text, na_action="ignore") if self.values.dtype == object else self.values
        codes, found = pd.factorize(values, sort=self.has_own_order)
        merged, texts = pd.factorize(np.array([*map(as_text, found.tolist()), ""], dtype=object))
        return merged.astype(np.int32)[codes], texts


@dataclass(frozen=True, eq=False)
class Column:
    """Some rows of a column. Only distinct values are ever parsed."""

    name: str
    cells: Cells
    rows: np.ndarray

    def distinct(self) -> tuple[np.ndarray, list[str]]:
        """Each row's index into the texts that occur in these rows, and those texts."""
        codes, texts = self.cells.distinct
        codes = codes[self.rows]
        occurs = np.bincount(codes, minlength=len(texts)) > 0
        return (np.cumsum(occurs) - 1)[codes], texts[occurs].tolist()

    def text(self) -> np.ndarray:
        codes, texts = self.cells.distinct
        return texts[codes[self.rows]]

    def test(self, predicate: Callable[[str], object]) -> np.ndarray:
        """Whether each row's text satisfies the predicate."""
        codes, texts = self.distinct()
        return np.array([bool(predicate(text)) for text in texts], dtype=bool)[codes]

    def reject(self, mask: np.ndarray, problem: str, remedy: str) -> None:
        bad = self.rows[np.asarray(mask, dtype=bool)]
        if not len(bad):
            return
        codes, texts = self.cells.distinct
        shown, headings = bad[:_SHOWN], self.cells.headings
        names = [self.name] if headings is None else list(dict.fromkeys(headings[shown]))
        lines = [f"Column {listed(map(repr, names))}: {problem.rstrip('.')}."]
        for row in shown:
            text = texts[codes[row]]
            value = repr(text if len(text) <= 60 else text[:60] + "…") if text else "empty"
            heading = f", column {headings[row]!r}" if headings is not None and len(names) > 1 else ""
            lines.append(f"  {self.cells.places.describe(row)}{heading}: {value}")
        if len(bad) > _SHOWN:
            lines.append(f"  and {len(bad) - _SHOWN:,} more")
        raise InputError("\n".join([*lines, remedy]))

    def categorical(self) -> pd.Categorical:
        """The text of every cell, unparsed, with the levels in order."""
        codes, texts = self.distinct()
        return self._levels(codes, texts)

    def labels(self, missing: bool, case_matters: bool) -> pd.Categorical:
        codes, texts = self.distinct()
        names = ["" if missing and text in MISSING_LABELS else label_of(text) for text in texts]
        if all(is_whole(name) for name in names if name):
            names = [name and as_text(number_of(name)) for name in names]
        labels = self._levels(codes, names)
        if not case_matters:
            self._reject_respellings(labels)
        self._reject_summary_row(labels)
        return labels

    def numbers(self) -> np.ndarray:
        return self._numbers.copy()

    @cached_property
    def _numbers(self) -> np.ndarray:
        codes, texts = self.distinct()
        values = np.array([number_of(text) for text in texts], dtype=float)
        unreadable = np.isnan(values)
        unreadable[unreadable] = [not is_missing_number(texts[i]) for i in np.flatnonzero(unreadable)]
        self.reject(
            unreadable[codes],
            "some values are not numbers",
            "Correct them, leave the cells empty if the values are missing, or leave the rows out with --where.",
        )
        commas = [text for text in texts if "," in text and label_of(text) == text]
        if commas and all(_MAYBE_THOUSANDS.fullmatch(text) for text in commas):
            self.reject(
                self.test(set(commas).__contains__),
                "the comma could mark decimals or thousands",
                "Write these numbers with a decimal point and no thousands separator.",
            )
        return values[codes]

    def counts(self) -> np.ndarray:
        values = self.numbers()
        self.reject(np.isnan(values), "some counts are missing", "Write 0 where a response was never given.")
        if self.test(lambda text: text.isdigit()).any():
            self.reject(
                self.test(_MAYBE_THOUSANDS.fullmatch),
                "the separator could mark decimals or thousands",
                "Write counts as plain whole numbers.",
            )
        self.reject(
            (values < 0) | (values != np.floor(values)) | (values > 2**53),
            "counts must be whole numbers, 0 or more",
            "Give the number of trials, not a proportion or a padded count.",
        )
        return values.astype(np.int64)

    def _levels(self, codes: np.ndarray, names: Sequence[str]) -> pd.Categorical:
        levels = [name for name in dict.fromkeys(names) if name]
        if not self.cells.has_own_order:
            levels.sort(key=natural_key)
        categories = pd.Index(levels, dtype="str")
        return pd.Categorical.from_codes(categories.get_indexer(pd.Index(names, dtype="str"))[codes], categories)

    def _reject_respellings(self, labels: pd.Categorical) -> None:
        uses = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.categories))
        usual: dict[str, str] = {}
        for label in labels.categories[np.argsort(-uses, kind="stable")].tolist():
            first = usual.setdefault(spelling(label), label)
            if first != label:
                self.reject(
                    labels == label,
                    f"{label!r} and {first!r} differ only in letter case, spacing or a final full stop",
                    "Spell them alike if they are the same, or rename one if they are not.",
                )

    def _reject_summary_row(self, labels: pd.Categorical) -> None:
        if len(labels) > 2 and str(labels[-1]).casefold().rstrip(":") in _SUMMARIES:
            alike = labels == labels[-1]
            if alike.sum() == 1:
                self.reject(
                    alike, "the last row looks like a summary of the others", "Delete it, or leave it out with --where."
                )

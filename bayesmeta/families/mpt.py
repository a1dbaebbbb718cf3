"""Any multinomial processing tree, from its model file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmeta.data.cells import loose, natural_key
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Category, ModelFile, Responses
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.options import option
from bayesmeta.trees import Restricted, build_tree, library, read_equations


@dataclass(frozen=True, kw_only=True)
class ProcessingTree(TreeFamily):
    name = "mpt"
    title = "multinomial processing tree"

    equations: Any = option(None, "text", "the model: an .eqn or 'easy' file, its text, or a library name")
    category: str = option("category", "column", "with a row per trial or count, the column of categories")
    tree_column: str | None = option(None, "column", "the column of trees, if two trees have a category of one name")
    counts: tuple[str, ...] = option((), "names", "the columns of counts: CATEGORY=COLUMN, or in the model's order")

    def __post_init__(self) -> None:
        if isinstance(self.counts, Mapping):
            object.__setattr__(self, "counts", [f"{label}={column}" for label, column in self.counts.items()])
        super().__post_init__()
        object.__setattr__(self, "counts", tuple(map(str, self.counts)))
        if self.equations is None:
            raise InputError(f"Give the model with equations (--equations): a file, or one of {listed(library(), 20)}.")
        object.__setattr__(self, "equations", read_equations(self.equations).rstrip("\n") + "\n")

    @cached_property
    def tree(self) -> Restricted:
        return build_tree(self.equations, self.restrict)

    @property
    def model_file(self) -> ModelFile:
        return ModelFile(self.equations, self.restrict, tuple(label for _, label in self.tree.categories))

    @property
    def categories(self) -> tuple[Category, ...]:
        return tuple(Category(*pair) for pair in self.tree.categories)

    @property
    def _repeats_labels(self) -> bool:
        return len({label for _, label in self.tree.categories}) < len(self.tree.categories)

    @property
    def _tree_column(self) -> str:
        return self.tree_column or ("tree" if self._repeats_labels else "")

    @property
    def _spellings(self) -> list[list[str]]:
        """The ways in which columns may be named after the categories."""
        with_trees = [[f"{tree}{join}{label}" for tree, label in self.tree.categories] for join in ("_", ".", ":", "")]
        return with_trees if self._repeats_labels else [list(self.model_file.labels), *with_trees]

    @property
    def _counts_by_name(self) -> list[str] | None:
        """The columns in `counts` in the model's order, if each names its category or is named as it is."""
        given = [(entry.partition("=")[0].strip(), entry.partition("=")[2].strip() or entry) for entry in self.counts]
        for key in str, loose:
            columns = {key(label): column for label, column in given}
            for labels in self._spellings:
                if sorted(map(key, labels)) == sorted(columns) and len(columns) == len(given):
                    return [columns[key(label)] for label in labels]
        return None

    def doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        """MPTinR and TreeBUGS sort a file's trees and categories, and their users' columns follow that order."""
        if not self.counts or self._counts_by_name or self.tree.positional:
            return
        pairs = list(self.tree.categories)
        ordered = sorted(pairs, key=lambda pair: tuple(map(natural_key, pair)))
        if pairs != ordered and self.equations not in (read_equations(name) for name in library()):
            labels = self._spellings[0]
            yield Doubt(
                "count-order",
                f"The columns in counts would be taken in the order of the model file ({listed(labels, 30)}), but "
                f"MPTinR sorts the categories ({listed((labels[pairs.index(pair)] for pair in ordered), 30)}). Say "
                f"which is which, as in --counts {labels[0]}={self.counts[0]} ..., or name the columns as the "
                "categories.",
            )

    def _count_columns(self, table: Table, design: list[str]) -> list[str]:
        pairs = self.tree.categories
        if self.counts:
            names = self._counts_by_name or list(self.counts)
        elif self.tree.positional and all(map(table.has, self.model_file.labels)):
            names = list(self.model_file.labels)
        elif self.tree.positional:
            names = [
                name
                for name in table.columns
                if name not in {table.resolve(role) for role in design if table.has(role)}
            ]
        else:
            names = max(self._spellings, key=lambda spelling: sum(map(table.has, spelling)))
            if absent := [name for name in names if not table.has(name)]:
                raise InputError(
                    f"There is no column of counts for the categories {listed(absent, 20)}. The columns are "
                    f"{listed(table.columns, 30)}. Rename them, list them in the model's order with counts (--counts), "
                    "or name a column that holds each trial's category (--category)."
                )
        if len(names) != len(pairs):
            raise InputError(
                f"The model has {len(pairs)} categories, but there are {len(names)} columns for them: "
                f"{listed(names, 30)}. List the columns of counts in the model's order with counts (--counts)."
            )
        return names

    def wide(self, table: Table, design: list[str]) -> Mapping[str, Mapping[str, str]] | None:
        if table.has(self.category) and not self.counts:
            return None
        return {
            name: {self.category: label} | ({self._tree_column: tree} if self._tree_column else {})
            for name, (tree, label) in zip(self._count_columns(table, design), self.tree.categories, strict=True)
        }

    def bind(self, table: Table, study: str | None) -> Self:
        if self._tree_column:
            table.resolve(self._tree_column, "tree_column")
        return replace(self, tree_column=self._tree_column)

    def read(self, table: Table, study: str | None) -> Responses:
        known = {label for _, label in self.tree.categories}
        said = table.labels(self.category, missing=not known & {"NA", "NaN", "nan", "null"}, case_matters=True)
        shown = table.labels(self._tree_column, missing=False, case_matters=True) if self._tree_column else None
        category = np.full(len(table), -1)
        for index, (tree, label) in enumerate(self.tree.categories):
            category[(said == label) & (True if shown is None else shown == tree)] = index
        remedy = f"The model's categories are {listed((category.label for category in self.categories), 40)}."
        table.reject((category < 0) & (said.codes >= 0), self.category, "some responses are not in the model", remedy)
        return Responses(category)

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        tree, label = np.array(self.tree.categories)[category].T
        return ({self._tree_column: tree} if self._tree_column else {}) | {self.category: label}

"""Any multinomial processing tree, from its model file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Category, Responses
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.options import option
from bayesmeta.trees import Tree, build_tree, library, read_equations


@dataclass(frozen=True, kw_only=True)
class ProcessingTree(TreeFamily):
    name = "mpt"
    title = "multinomial processing tree"

    equations: Any = option(None, "text", "the model: an .eqn or 'easy' file, its text, or a library name")
    category: str = option("category", "column", "with a row per trial or count, the column of categories")
    tree_column: str | None = option(None, "column", "the column of trees, if two trees have a category of one name")
    counts: tuple[str, ...] = option((), "names", "the columns of counts, in the order of the model's categories")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.equations is None:
            raise InputError(f"Give the model with equations (--equations): a file, or one of {listed(library(), 20)}.")
        object.__setattr__(self, "equations", read_equations(self.equations).rstrip("\n") + "\n")

    @cached_property
    def tree(self) -> Tree:
        return build_tree(self.equations, self.restrict)

    @property
    def model_file(self) -> tuple[str, tuple[str, ...]]:
        return self.equations, self.restrict

    @property
    def categories(self) -> tuple[Category, ...]:
        return tuple(Category(*pair) for pair in self.tree.categories)

    @property
    def _repeats_labels(self) -> bool:
        return len({label for _, label in self.tree.categories}) < len(self.tree.categories)

    @property
    def _tree_column(self) -> str:
        return self.tree_column or ("tree" if self._repeats_labels else "")

    def _count_columns(self, table: Table, design: list[str]) -> list[str]:
        pairs = self.tree.categories
        if self.counts:
            names = list(self.counts)
        elif self.tree.positional:
            names = [
                name for name in table.columns if name not in {table.resolve(own) for own in design if table.has(own)}
            ]
        else:
            spellings = [[f"{tree}{join}{label}" for tree, label in pairs] for join in ("_", ".", ":", "")]
            spellings[:0] = [] if self._repeats_labels else [[label for _, label in pairs]]
            names = max(spellings, key=lambda own: sum(map(table.has, own)))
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

"""What the families that are given as tree equations share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.table import Table
from bayesmeta.families.base import Family
from bayesmeta.families.parameters import PROBIT, Parameter
from bayesmeta.options import option
from bayesmeta.trees import Tree, check_identifiable, read_restrictions
from bayesmeta.trees.kernel import program, tree_kernel


@dataclass(frozen=True, kw_only=True)
class TreeFamily(Family):
    citation = (
        "Klauer, K. C. (2010). Hierarchical multinomial processing tree models: A latent-trait approach. "
        "Psychometrika, 75(1), 70-98."
    )
    kernel = tree_kernel

    restrict: tuple[str, ...] = option((), "texts", "restrictions such as D1=D2, g=.5, a<b or g=FE, or a file of them")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "restrict", read_restrictions(self.restrict))

    @property
    @abstractmethod
    def tree(self) -> Tree: ...

    def meaning(self, name: str) -> str:
        return "a probability of the tree"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        tree, found = self.tree, []
        for name in tree.parameters:
            tied = "".join(f", equal to {alias}" for alias, kept in tree.aliases.items() if kept == name)
            prior = tree.priors.get(name, (0.0, 1.0))
            found.append(Parameter(name, PROBIT, self.meaning(name) + tied, prior, common=name in tree.shared))
        return tuple(found)

    @cached_property
    def constants(self) -> np.ndarray:
        return program(self.tree.branches, len(self.tree.categories))

    def notes(self, data: Dataset) -> list[str]:
        restrictions = [f"Restrictions: {', '.join(self.restrict)}."] if self.restrict else []
        return [*super().notes(data), *restrictions, *self.tree.notes]

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self.tree.derived(np.stack([values[name] for name in self.tree.parameters], axis=-1))

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        check_identifiable(self.tree, slots, names, observed)

    def check_counts(self, table: Table, category: np.ndarray, trials: np.ndarray) -> None:
        impossible = np.setdiff1d(np.arange(len(self.categories)), self.tree.branches.category)
        problem = "the restricted model gives these responses a probability of zero"
        table.reject(np.isin(category, impossible) & (trials > 0), self.columns[0], problem, "Lift a restriction.")

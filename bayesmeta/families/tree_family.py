"""What the families that are given as tree equations share."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.table import Table
from bayesmeta.families.base import Family
from bayesmeta.families.parameters import IDENTITY, LOG, PROBIT, SOFTPLUS, Parameter
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.options import option
from bayesmeta.trees import Restricted, Tree, check_identifiable, read_restrictions
from bayesmeta.trees.kernel import program, tree_kernel
from bayesmeta.trees.normal_model import NormalModel
from bayesmeta.trees.tape import record, tape_kernel

_LINKS = {link.name: link for link in (IDENTITY, LOG, SOFTPLUS, PROBIT)}


@dataclass(frozen=True, kw_only=True)
class TreeFamily(Family):
    citation = (
        "Klauer, K. C. (2010). Hierarchical multinomial processing tree models: A latent-trait approach. "
        "Psychometrika, 75(1), 70-98."
    )

    restrict: tuple[str, ...] = option((), "texts", "restrictions such as D1=D2, g=.5, a<b or g=FE, or a file of them")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "restrict", read_restrictions(self.restrict))

    @property
    @abstractmethod
    def tree(self) -> Restricted: ...

    @property
    def kernel(self) -> Kernel:  # type: ignore[override]
        return tree_kernel if isinstance(self.tree, Tree) else tape_kernel

    @property
    def tapered(self) -> bool:  # type: ignore[override]
        return bool(self.tree.links)

    def meaning(self, name: str) -> str:
        return "a parameter of the model file" if name in self.tree.links else "a probability of the tree"

    def label(self, name: str) -> str:
        """The parameters of a user's own model keep their names."""
        return (
            name
            if self.model_file
            else self.meaning(name).removeprefix("probability of ").replace("detecting", "detection of")
        )

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        tree, found = self.tree, []
        for name in tree.parameters:
            tied = "".join(f", equal to {alias}" for alias, kept in tree.aliases.items() if kept == name)
            link, prior = _LINKS[tree.links.get(name, PROBIT.name)], tree.priors.get(name, (0.0, 1.0))
            meaning, ties = self.meaning(name) + tied, tree.ties.get(name, ())
            found.append(
                Parameter(name, link, meaning, prior, common=name in tree.shared, ties=ties, label=self.label(name))
            )
        return tuple(found)

    @property
    def aliases(self) -> Mapping[str, str]:
        return self.tree.aliases

    @cached_property
    def constants(self) -> np.ndarray:
        if isinstance(self.tree, Tree):
            return program(self.tree.branches, len(self.tree.categories))
        assert isinstance(self.tree, NormalModel)
        return record(self.tree)

    def notes(self, data: Dataset) -> list[str]:
        restrictions = [f"Restrictions: {', '.join(self.restrict)}."] if self.restrict else []
        return [*super().notes(data), *restrictions, *self.tree.notes]

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self.tree.derived(np.stack([values[name] for name in self.tree.parameters], axis=-1))

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        check_identifiable(self.tree, slots, names, observed)

    def check_counts(self, table: Table, category: np.ndarray, trials: np.ndarray) -> None:
        impossible = np.flatnonzero(self.tree.impossible)
        problem = "the restricted model gives these responses a probability of zero"
        table.reject(np.isin(category, impossible) & (trials > 0), self.columns[0], problem, "Lift a restriction.")

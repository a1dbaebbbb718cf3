"""A model file after its restrictions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayesmeta.errors import InputError, listed
from bayesmeta.trees.branches import Branches
from bayesmeta.trees.orders import Placement
from bayesmeta.trees.polynomials import evaluate


@dataclass(frozen=True, eq=False)
class Restricted(ABC):
    """A model file with its restrictions applied. `theta[..., parameter]` holds the free parameters' natural values.

    Attributes
    ----------
    categories : (tree, label) pairs, grouped by tree.
    parameters : the free ones, in order of first appearance in the file.
    aliases : for each tied name, the name that its tie took. An order constraint may have re-expressed that one.
    constants : the value of each fixed name.
    shared : the free parameters that have one value for everyone.
    links : identity, log or softplus, for each free parameter that is no probability.
    priors : the (mean, sd) of a free parameter on its link scale, where that is not (0, 1).
    ties : for a free parameter of an order constraint, the ends (-1, 1) at which that holds with equality.
    notes : what the user should know about how the model was read.
    positional : whether the categories have only numbers, so that data are matched by column order.
    """

    #: What to do about a category whose probability can be negative.
    if_negative: ClassVar[str]

    categories: tuple[tuple[str, str], ...]
    parameters: tuple[str, ...]
    aliases: dict[str, str]
    constants: dict[str, float]
    shared: tuple[str, ...]
    links: dict[str, str]
    priors: dict[str, tuple[float, float]]
    ties: dict[str, tuple[int, ...]]
    notes: tuple[str, ...]
    positional: bool

    @property
    def trees(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name, _ in self.categories))

    @property
    def tree_of_category(self) -> np.ndarray:
        """Each category's index into `trees`."""
        index = {name: i for i, name in enumerate(self.trees)}
        return np.array([index[name] for name, _ in self.categories])

    @abstractmethod
    def probabilities(self, theta: ArrayLike) -> np.ndarray:
        """``[..., categories]``."""

    @abstractmethod
    def jacobian(self, theta: np.ndarray) -> np.ndarray:
        """[category, parameter]: each category's gradient over its own size, so that rare ones count as much."""

    @abstractmethod
    def derived(self, theta: ArrayLike) -> dict[str, np.ndarray]:
        """The original parameters that order constraints re-expressed, each of shape ``[...]``."""

    @property
    def impossible(self) -> np.ndarray:
        """A mask of the categories that have no probability whatever the parameters."""
        anywhere = np.random.default_rng(0).uniform(0.4, 0.6, len(self.parameters))
        return self.probabilities(self.spread(anywhere)) == 0

    def spread(self, unit: np.ndarray) -> np.ndarray:
        """theta over its usual range, from numbers between 0 and 1."""
        return unit

    def _checked(self, theta: ArrayLike) -> np.ndarray:
        theta = np.asarray(theta, dtype=float)
        if theta.shape[-1:] != (len(self.parameters),):
            raise InputError(f"The values have shape {theta.shape}; the last axis must be {listed(self.parameters)}.")
        return theta

    def _by_name(self, theta: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.parameters, np.moveaxis(theta, -1, 0), strict=True))


@dataclass(frozen=True, eq=False)
class Tree(Restricted):
    """A processing tree proper. `ordered` has how each re-expressed parameter follows from its bounds and its share."""

    if_negative = "Every parameter ranges over [0, 1]: for a, b and 1-a-b, write a, (1-a)*b and (1-a)*(1-b)."

    ordered: dict[str, Placement]
    branches: Branches

    def branch_probabilities(self, theta: ArrayLike) -> np.ndarray:
        """``theta[..., parameters]`` to ``[..., branches]``."""
        theta = self._checked(theta)
        branches = self.branches
        result = np.tile(branches.coefficient, (*theta.shape[:-1], 1))
        for p, (success, failure) in enumerate(zip(branches.success.T, branches.failure.T, strict=True)):
            used = np.flatnonzero(success + failure)
            value = theta[..., p, None]
            result[..., used] *= value ** success[used] * (1 - value) ** failure[used]
        return result

    def probabilities(self, theta: ArrayLike) -> np.ndarray:
        terms = self.branch_probabilities(theta)
        result = np.zeros((*terms.shape[:-1], len(self.categories)))
        filled, starts = np.unique(self.branches.category, return_index=True)
        result[..., filled] = np.add.reduceat(terms, starts, axis=-1)
        return result

    def jacobian(self, theta: np.ndarray) -> np.ndarray:
        branches, terms = self.branches, self.branch_probabilities(theta)
        size = np.bincount(branches.category, np.abs(terms), len(self.categories))
        slopes = branches.success / theta - branches.failure / (1 - theta)
        jacobian = np.zeros((len(self.categories), len(theta)))
        np.add.at(jacobian, branches.category, slopes * (terms / size[branches.category])[:, None])
        return jacobian

    def derived(self, theta: ArrayLike) -> dict[str, np.ndarray]:
        values = self._by_name(self._checked(theta))
        return {name: np.asarray(evaluate(placed.value, values)) for name, placed in self.ordered.items()}

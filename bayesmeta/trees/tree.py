"""A processing tree after its restrictions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bayesmeta.errors import InputError, listed
from bayesmeta.trees.branches import Branches
from bayesmeta.trees.orders import Placement
from bayesmeta.trees.polynomials import evaluate


@dataclass(frozen=True, eq=False)
class Tree:
    """A model file with its restrictions applied.

    Attributes
    ----------
    trees : the names of the trees.
    categories : (tree, label) pairs, grouped by tree.
    parameters : the free probabilities, in order of first appearance in the file.
    aliases : for each tied name, the name that its tie took. An order constraint may have re-expressed that one.
    constants : the value of each fixed name.
    shared : the free parameters that have one value for everyone.
    ordered : how each re-expressed parameter follows from its bounds and its free share.
    priors : the (mean, sd) of a free parameter's probit, where that is not (0, 1).
    branches : the branches, over `parameters` and `categories`.
    notes : what the user should know about how the model was read.
    positional : whether the categories have only numbers, so that data are matched by column order.
    """

    trees: tuple[str, ...]
    categories: tuple[tuple[str, str], ...]
    parameters: tuple[str, ...]
    aliases: dict[str, str]
    constants: dict[str, float]
    shared: tuple[str, ...]
    ordered: dict[str, Placement]
    priors: dict[str, tuple[float, float]]
    branches: Branches
    notes: tuple[str, ...]
    positional: bool

    @property
    def tree_of_category(self) -> np.ndarray:
        """Each category's index into `trees`."""
        index = {name: i for i, name in enumerate(self.trees)}
        return np.array([index[name] for name, _ in self.categories])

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
        """``theta[..., parameters]`` to ``[..., categories]``."""
        terms = self.branch_probabilities(theta)
        result = np.zeros((*terms.shape[:-1], len(self.categories)))
        filled, starts = np.unique(self.branches.category, return_index=True)
        result[..., filled] = np.add.reduceat(terms, starts, axis=-1)
        return result

    def derived(self, theta: ArrayLike) -> dict[str, np.ndarray]:
        """The original parameters that order constraints re-expressed, each of shape ``[...]``."""
        values = dict(zip(self.parameters, np.moveaxis(self._checked(theta), -1, 0), strict=True))
        return {name: np.asarray(evaluate(placed.value, values)) for name, placed in self.ordered.items()}

    def _checked(self, theta: ArrayLike) -> np.ndarray:
        theta = np.asarray(theta, dtype=float)
        if theta.shape[-1:] != (len(self.parameters),):
            raise InputError(f"The values have shape {theta.shape}; the last axis must be {listed(self.parameters)}.")
        return theta

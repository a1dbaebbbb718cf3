"""Whether the category probabilities determine the parameters, by the rank of their Jacobian."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayesmeta.errors import InputError, listed
from bayesmeta.trees.tree import Restricted

_POINTS = 3
_RANK_TOLERANCE = 1e-10

#: [category, parameter], at a point that is given as a number between 0 and 1 for each parameter.
type Jacobian = Callable[[np.ndarray], np.ndarray]


def check_identifiable(
    tree: Restricted,
    cells: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    observed: ArrayLike | None = None,
) -> None:
    """Raise an `InputError` that names the parameters that trade off, if one person's data cannot determine them.

    The test is local: it does not detect separate solutions, such as two parameters that can swap.

    Parameters
    ----------
    cells : int ``[cells, parameters]``, the index into `names` of the value that each parameter takes in each
        cell, or -1 where it is fixed. By default there is one cell.
    names : the names of the distinct values; by default `tree.parameters`.
    observed : bool ``[cells, trees]``, which trees have data; by default all.
    """
    index = np.arange(len(tree.parameters))[None] if cells is None else np.asarray(cells)
    names = tree.parameters if names is None else names
    has_data = np.ones((len(index), len(tree.trees)), bool) if observed is None else np.asarray(observed, bool)
    if index.shape[1:] != (len(tree.parameters),) or index.max() >= len(names):
        raise ValueError(f"cells must have {len(tree.parameters)} columns, and index the {len(names)} names.")
    observed = has_data[:, tree.tree_of_category]
    check_rank(
        lambda unit: tree.jacobian(tree.spread(unit)), index, names, observed, "Restrict them, as in a=b or a=.5"
    )


def check_rank(jacobian: Jacobian, index: np.ndarray, names: Sequence[str], observed: np.ndarray, remedy: str) -> None:
    """The same for any model of counts, with `observed[cell, category]`."""
    rng = np.random.default_rng(0)
    null = min((_null_space(jacobian, index, len(names), observed, rng) for _ in range(_POINTS)), key=len)
    if not len(null):
        return
    projector = null.T @ null
    problems = []
    for group in _linked(np.abs(projector) > 1e-9):
        members = listed((names[i] for i in group), 20)
        if len(group) == 1:
            problems.append(f"{members} has no effect on any category with data")
        else:
            problems.append(f"{members} trade off ({round(projector[group, group].sum())} too many)")
    raise InputError(
        f"The model is not identifiable: the data can determine only {len(names) - len(null)} of its "
        f"{len(names)} parameters. {'; '.join(problems)}. {remedy}"
        + (", or let fewer of them differ between conditions." if len(index) > 1 else ".")
    )


def _null_space(
    jacobian: Jacobian, index: np.ndarray, size: int, observed: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Orthonormal rows: the directions in which no probability changes, at a random point."""
    values, fixed = rng.uniform(0.2, 0.8, size + 1), rng.uniform(0.2, 0.8, index.shape[1])
    blocks = [np.zeros((size, size))]
    for cell, used in zip(index, observed, strict=True):
        blocks.append(jacobian(np.where(cell < 0, fixed, values[cell]))[used] @ (cell[:, None] == np.arange(size)))
    _, singular, directions = np.linalg.svd(np.concatenate(blocks), full_matrices=False)
    return directions[singular < _RANK_TOLERANCE * singular.max(initial=1)]


def _linked(adjacent: np.ndarray) -> list[list[int]]:
    """The connected groups of indices, leaving out those with no link."""
    groups: list[set[int]] = []
    for row in adjacent[adjacent.any(axis=1)]:
        group = set(np.flatnonzero(row).tolist())
        groups = [g for g in groups if not g & group] + [group.union(*(g for g in groups if g & group))]
    return sorted(map(sorted, groups))

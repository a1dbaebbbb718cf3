"""Branches, laid out for the compiled tree kernel."""

import numpy as np

from bayesmeta.trees.branches import Branches


def program(branches: Branches, categories: int) -> np.ndarray:
    """Where each category starts and the last one ends, the branches by category, and the most that one has.

    A branch is its coefficient, where it ends, and its factors, each as often as its power. Kernels take floats,
    so the whole numbers are stored as their bits.
    """
    powers = np.hstack([branches.success, branches.failure])
    bits, layout = branches.coefficient.astype(float).view(np.int64), [0] * (categories + 1)
    for category in range(categories):
        layout[category] = len(layout)
        for branch in np.flatnonzero(branches.category == category):
            factors = np.repeat(np.arange(powers.shape[1]), powers[branch].astype(int))
            layout += [bits[branch], len(layout) + 2 + len(factors), *factors]
    layout[categories] = len(layout)
    return np.array([*layout, np.bincount(branches.category).max()], np.int64).view(float)

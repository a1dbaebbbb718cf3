"""Branches, laid out for the compiled tree kernel."""

import numpy as np

from bayesmeta.trees.branches import Branches


def program(branches: Branches, categories: int) -> np.ndarray:
    """The number of branches; where each category starts and the last ends; then the branches by category.

    A branch is its coefficient's log size and sign, its number of factors, and each factor with its power.
    """
    powers = np.stack([branches.success, branches.failure], axis=-1).reshape(len(branches.category), -1)
    starts, body = [], []
    for category in range(categories):
        starts.append(categories + 2 + len(body))
        for branch in np.flatnonzero(branches.category == category):
            coefficient, factors = branches.coefficient[branch], np.flatnonzero(powers[branch])
            body += [np.log(abs(coefficient)), np.sign(coefficient), len(factors)]
            body += np.column_stack([factors, powers[branch, factors]]).ravel().tolist()
    return np.array([len(branches.category), *starts, categories + 2 + len(body), *body], float)

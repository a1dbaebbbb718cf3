"""A processing tree in its one numerical form: a list of branches."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Branches:
    """Branch b adds ``coefficient[b] * prod(theta ** success[b] * (1 - theta) ** failure[b])`` to its category.

    ``category`` and ``coefficient`` have one entry per branch. ``success`` and ``failure`` hold whole
    powers, with a row per branch and a column per parameter.
    """

    category: np.ndarray
    coefficient: np.ndarray
    success: np.ndarray
    failure: np.ndarray

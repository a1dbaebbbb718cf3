"""Linear predictors as arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True, eq=False)
class Linear:
    """t[row, element] = offset + matrix @ (coefficients, item effects) + the deviation on trait `trait`.

    `slot` numbers a participant's distinct values, as `trait` would if people differed in all of them.
    Both are -1 where there is none.
    """

    offset: np.ndarray
    matrix: sparse.csr_array
    slot: np.ndarray
    trait: np.ndarray

    def take(self, rows: np.ndarray) -> "Linear":
        width = self.offset.shape[1]
        matrix = self.matrix[(rows[:, None] * width + np.arange(width)).ravel()]
        return Linear(self.offset[rows], matrix, self.slot[rows], self.trait[rows])

    def fixed_part(self, effects: np.ndarray) -> np.ndarray:
        """t[..., row, element] of the median participant. Item effects that are not given are zero."""
        flat = effects.reshape(-1, effects.shape[-1])
        values = (self.matrix[:, : flat.shape[1]] @ flat.T).T
        return self.offset + values.reshape(*effects.shape[:-1], *self.offset.shape)

    def own_part(self, deviation: np.ndarray, row: np.ndarray, person: np.ndarray) -> np.ndarray:
        """What deviation[..., person, trait] adds to t[..., row, element], for pairs of a row and a person."""
        if deviation.shape[-1] == 0:
            return np.zeros((*deviation.shape[:-2], len(row), self.trait.shape[1]))
        return np.where(self.trait[row] >= 0, deviation[..., person[:, None], self.trait[row]], 0.0)

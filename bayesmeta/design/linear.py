"""Linear predictors as arrays."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

# It leaves an effect that a member has no data for at zero.
_RIDGE = 1e-10


def block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    """From blocks[block, row, column]."""
    count, size, _ = blocks.shape
    matrix = sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1)), (count * size,) * 2).tocsr()
    matrix.eliminate_zeros()
    return matrix


def diagonal_blocks(matrix: sparse.sparray, size: int) -> np.ndarray:
    """blocks[block, row, column] of a block-diagonal matrix."""
    entries, blocks = matrix.tocoo(), np.zeros((matrix.shape[0] // size, size, size))
    blocks[entries.row // size, entries.row % size, entries.col % size] = entries.data
    return blocks


def projection(
    z: sparse.csr_array, skipped: np.ndarray, columns: sparse.csr_array, weight: np.ndarray
) -> sparse.csr_array:
    """The effects that imitate each column best, by weighted least squares.

    Each member of z has an effect for each entry of the mask `skipped`. Those that it marks stay at zero.
    """
    size, z = len(skipped), (z * np.resize(~skipped, z.shape[1])).tocsr()
    weighted = (z * weight[:, None]).T.tocsr()
    inverse = np.linalg.inv(diagonal_blocks(weighted @ z, size) + _RIDGE * np.eye(size))
    return block_diagonal(inverse) @ (weighted @ columns)


def times(matrix: sparse.csr_array, vectors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """matrix @ vectors[..., column], with the rows in this shape."""
    flat = vectors.reshape(int(np.prod(vectors.shape[:-1])), vectors.shape[-1])
    return (matrix @ flat.T).T.reshape(*vectors.shape[:-1], *shape)


@dataclass(frozen=True, eq=False)
class Linear:
    """t[row, element] = offset + X β + Z b, where b holds the item effects and a participant's deviations.

    The matrices have a row for each row and element.

    Attributes
    ----------
    matrix
        X, and beside it the items' columns of Z.
    by_trait
        One participant's columns of Z.
    slot
        [row, element]: which of a participant's distinct values this is, or -1 if it is a constant.
    """

    offset: np.ndarray
    matrix: sparse.csr_array
    by_trait: sparse.csr_array
    slot: np.ndarray

    def take(self, rows: np.ndarray) -> "Linear":
        width = self.offset.shape[1]
        chosen = (rows[:, None] * width + np.arange(width)).ravel()
        return Linear(self.offset[rows], self.matrix[chosen], self.by_trait[chosen], self.slot[rows])

    @property
    def trait_weights(self) -> np.ndarray:
        """`by_trait` as weights[row, element, trait]."""
        return self.by_trait.toarray().reshape(*self.offset.shape, self.by_trait.shape[1])

    def by_person(self, person: np.ndarray, people: int) -> sparse.csr_array:
        """All participants' columns of Z, by participant and then trait, for rows that belong to these."""
        z, traits = self.by_trait, self.by_trait.shape[1]
        first = np.repeat(np.repeat(person * traits, self.offset.shape[1]), np.diff(z.indptr))
        return sparse.csr_array((z.data, first + z.indices, z.indptr), (z.shape[0], people * traits))

    def fixed_part(self, effects: np.ndarray) -> np.ndarray:
        """t[..., row, element] of the median participant. Item effects that are not given are zero."""
        matrix = self.matrix if effects.shape[-1] == self.matrix.shape[1] else self.matrix[:, : effects.shape[-1]]
        return self.offset + times(matrix, effects, self.offset.shape)

    def person_part(self, deviation: np.ndarray, person: np.ndarray | None = None) -> np.ndarray:
        """What deviation[..., person, trait] adds to t[..., row, element], for rows that belong to these participants.

        Without `person`, deviation[..., trait] is that of one participant in every row.
        """
        if person is None:
            return times(self.by_trait, deviation, self.offset.shape)
        *leading, people, traits = deviation.shape
        return times(self.by_person(person, people), deviation.reshape(*leading, people * traits), self.offset.shape)

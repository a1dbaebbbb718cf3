"""Draws of everything that the hierarchy leaves unknown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from bayesmeta.design.design import Design
from bayesmeta.design.priors import sample_sizes


def _along(*dims: str) -> Any:
    return field(metadata={"dims": dims})


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays whose leading axes are (chain, draw), or (draw) alone once flattened, and whose others are named here.

    This is the one layout of a draw: the sampler's vectors hold these fields in this order, and `Design.coords`
    labels their axes. `correlation` has the free pairs of `Covariance.pairs`.
    """

    coefficient: np.ndarray = _along("term")
    sd: np.ndarray = _along("trait")
    correlation: np.ndarray = _along("pair")
    item_sd: np.ndarray = _along("item_group")
    item_effect: np.ndarray = _along("item")
    deviation: np.ndarray = _along("participant", "trait")

    @classmethod
    def dims(cls) -> dict[str, tuple[str, ...]]:
        return {part.name: part.metadata["dims"] for part in fields(cls)}

    @classmethod
    def shapes(cls, design: Design, people: int) -> dict[str, tuple[int, ...]]:
        length = {dim: len(labels) for dim, labels in design.coords.items()} | {"participant": people}
        return {name: tuple(length[dim] for dim in dims) for name, dims in cls.dims().items()}

    @classmethod
    def sizes(cls, design: Design, people: int) -> dict[str, int]:
        return {name: math.prod(shape) for name, shape in cls.shapes(design, people).items()}

    @classmethod
    def from_vectors(cls, vectors: np.ndarray, design: Design, people: int) -> "Draws":
        """Split what the sampler wrote. If the vectors stop before the deviations, nobody has any."""
        sizes = list(cls.sizes(design, people).values())
        parts = np.split(vectors, np.cumsum(sizes)[:-1], axis=-1)
        shapes = cls.shapes(design, people if vectors.shape[-1] == sum(sizes) else 0).values()
        return cls(*(part.reshape(*vectors.shape[:-1], *shape) for part, shape in zip(parts, shapes, strict=True)))

    @classmethod
    def from_prior(cls, design: Design, people: int, draws: int, rng: np.random.Generator) -> "Draws":
        """Direct simulation from the priors as they are stated."""
        coefficient = rng.normal(design.prior_mean, design.prior_sd, (draws, len(design.coefficients)))
        sd, correlation = design.covariance.sample(rng, draws)
        item_sd = sample_sizes([group.prior for group in design.item_groups], rng, draws)
        item_effect = rng.normal(0, item_sd[:, design.item_group])
        deviation = rng.normal(size=(draws, people, sd.shape[1])) @ np.linalg.cholesky(correlation).mT * sd[:, None]
        rows, columns = design.covariance.pairs
        return cls(coefficient, sd, correlation[:, rows, columns], item_sd, item_effect, deviation)

    @classmethod
    def joined(cls, parts: Sequence["Draws"]) -> "Draws":
        """Flattened draws, end to end."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.dims()))

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Draws":
        return Draws(*(change(getattr(self, name)) for name in self.dims()))

    def __getitem__(self, index: int | slice | np.ndarray | None) -> "Draws":
        return self._map(lambda values: values[index])

    def __len__(self) -> int:
        return len(self.coefficient)

    def flat(self, most: int | None = None) -> "Draws":
        """The chains end to end, thinned evenly to at most `most` draws."""
        chains, length = self.coefficient.shape[:2]
        index = np.linspace(0, chains * length - 1, min(most or chains * length, chains * length)).astype(int)
        if len(index) == chains * length:
            return self._map(lambda values: values.reshape(len(index), *values.shape[2:]))
        return self._map(lambda values: values[index // length, index % length])

    def without_people(self) -> "Draws":
        return replace(self, deviation=self.deviation[..., :0, :])

    @property
    def effects(self) -> np.ndarray:
        """Coefficients and item effects, as `Linear.fixed_part` takes them."""
        return np.concatenate([self.coefficient, self.item_effect], axis=-1)

    def correlation_matrix(self, design: Design) -> np.ndarray:
        size, (rows, columns) = len(design.traits), design.covariance.pairs
        matrix = np.zeros((*self.sd.shape[:-1], size, size)) + np.eye(size)
        matrix[..., rows, columns] = matrix[..., columns, rows] = self.correlation
        return matrix

"""Draws of everything that the hierarchy leaves unknown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bayesmeta.hierarchy.design import Design


@dataclass(frozen=True, eq=False)
class Draws:
    """Arrays whose leading axes are (chain, draw), or (draw) alone once flattened.

    `correlation` has the free pairs of `Covariance.pairs`, and `deviation` is by participant and trait.
    """

    coefficient: np.ndarray
    sd: np.ndarray
    correlation: np.ndarray
    item_sd: np.ndarray
    item_effect: np.ndarray
    deviation: np.ndarray

    @staticmethod
    def sizes(design: Design, people: int) -> list[int]:
        return [*map(len, design.coords.values()), people * len(design.traits)]

    @classmethod
    def from_vectors(cls, vectors: np.ndarray, design: Design, people: int) -> "Draws":
        """Split what the sampler wrote. If the vectors stop before the deviations, nobody has any."""
        coefficient, sd, correlation, item_sd, item_effect, deviation = np.split(
            vectors, np.cumsum(cls.sizes(design, people))[:-1], axis=-1
        )
        shape = (people if deviation.size or not design.traits else 0, len(design.traits))
        return cls(coefficient, sd, correlation, item_sd, item_effect, deviation.reshape(*vectors.shape[:-1], *shape))

    @classmethod
    def from_prior(cls, design: Design, people: int, draws: int, rng: np.random.Generator) -> "Draws":
        """Direct simulation from the priors as they are stated."""
        coefficient = rng.normal(design.prior_mean, design.prior_sd, (draws, len(design.coefficients)))
        sd, correlation = design.covariance.sample(rng, draws)
        item_sd = np.abs([group.prior.sample(rng, (draws,)) for group in design.item_groups]).T.reshape(draws, -1)
        item_effect = rng.normal(0, item_sd[:, design.item_group])
        deviation = rng.normal(size=(draws, people, sd.shape[1])) @ np.linalg.cholesky(correlation).mT * sd[:, None]
        rows, columns = design.covariance.pairs
        return cls(coefficient, sd, correlation[:, rows, columns], item_sd, item_effect, deviation)

    @classmethod
    def joined(cls, parts: Sequence["Draws"]) -> "Draws":
        """Flattened draws, end to end."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Draws":
        return Draws(*(change(getattr(self, field.name)) for field in fields(self)))

    def __getitem__(self, index: int | slice | np.ndarray) -> "Draws":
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

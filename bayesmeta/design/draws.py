"""Draws of everything that the hierarchy leaves unknown."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from bayesmeta.design.design import Design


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
    item_correlation: np.ndarray = _along("item_pair")
    item_effect: np.ndarray = _along("item")
    deviation: np.ndarray = _along("participant", "trait")

    @classmethod
    def dims(cls) -> dict[str, tuple[str, ...]]:
        return {part.name: part.metadata["dims"] for part in fields(cls)}

    @classmethod
    def shapes(cls, design: Design) -> dict[str, tuple[int, ...]]:
        length = {dim: len(labels) for dim, labels in design.coords.items()} | {"participant": design.people}
        return {name: tuple(length[dim] for dim in dims) for name, dims in cls.dims().items()}

    @classmethod
    def sizes(cls, design: Design) -> dict[str, int]:
        return {name: math.prod(shape) for name, shape in cls.shapes(design).items()}

    @classmethod
    def places(cls, design: Design) -> "Draws":
        """Where a vector holds each value."""
        return cls.from_vectors(np.arange(sum(cls.sizes(design).values())), design)

    @classmethod
    def from_vectors(cls, vectors: np.ndarray, design: Design) -> "Draws":
        """Split what a sampler wrote. If the vectors stop before the deviations, nobody has any."""
        shapes, ends = cls.shapes(design), np.cumsum(list(cls.sizes(design).values()))
        if vectors.shape[-1] < ends[-1]:
            shapes["deviation"] = 0, len(design.traits)
        parts = zip(np.split(vectors, ends, axis=-1), shapes.values(), strict=False)
        return cls(*(part.reshape(*vectors.shape[:-1], *shape) for part, shape in parts))

    @classmethod
    def population_from_prior(cls, design: Design, draws: int, rng: np.random.Generator) -> "Draws":
        """Direct simulation from the priors as they are stated, without any participant or item."""
        coefficient = rng.normal(design.prior_mean, design.prior_sd, (draws, len(design.coefficients)))
        people, items = (prior.sample(rng, draws) for prior in (design.covariance, design.item_covariance))
        return cls(coefficient, *people, *items, np.zeros((draws, 0)), np.zeros((draws, 0, 0)))

    @classmethod
    def from_prior(cls, design: Design, draws: int, rng: np.random.Generator) -> "Draws":
        population = cls.population_from_prior(design, draws, rng)
        item_effect, deviation = population.new_items(design, rng), population.new_people(design, design.people, rng)
        return replace(population, item_effect=item_effect, deviation=deviation)

    def new_people(self, design: Design, people: int, rng: np.random.Generator) -> np.ndarray:
        """deviation[..., participant, trait] of a new sample from the population."""
        root = design.covariance.root(self.sd, self.correlation)
        return rng.normal(size=(*root.shape[:-2], people, len(design.traits))) @ root.mT

    def new_items(self, design: Design, rng: np.random.Generator) -> np.ndarray:
        """item_effect[..., item] of a new sample from the population."""
        root = design.item_covariance.root(self.item_sd, self.item_correlation)
        effects = np.empty((*root.shape[:-2], len(design.item_group)))
        for kinds in design.item_covariance.blocks:
            places = design.item_effects_of(kinds)
            effects[..., places] = (
                rng.normal(size=(*root.shape[:-2], *places.shape)) @ root[..., kinds[:, None], kinds].mT
            )
        return effects

    @classmethod
    def joined(cls, parts: Sequence["Draws"]) -> "Draws":
        """Flattened draws, end to end."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.dims()))

    def _map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Draws":
        return Draws(*(change(getattr(self, name)) for name in self.dims()))

    def __getitem__(self, index: Any) -> "Draws":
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

    def mean(self) -> "Draws":
        """One draw, from flattened ones."""
        return self._map(lambda values: values.mean(axis=0, keepdims=True))

    def without_people(self) -> "Draws":
        return replace(self, deviation=self.deviation[..., :0, :])

    @property
    def population(self) -> np.ndarray:
        """The start of a draw's vector: the coefficients, SDs and correlations."""
        return np.concatenate([self.coefficient, self.sd, self.correlation, self.item_sd, self.item_correlation], -1)

    @property
    def effects(self) -> np.ndarray:
        """Coefficients and item effects, as `Linear.fixed_part` takes them."""
        return np.concatenate([self.coefficient, self.item_effect], axis=-1)

"""Random effects as PyMC distributions: normal around zero, and whitened for the sampler."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.design.linear import block_diagonal
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.stated.covariance import precision_matrix
from bayesmeta.posterior.stated.ops import affine, inverse_root, placing, product


class _Layout:
    """A variable's values as columns[member, kind, 1]. `places` has each value's among those; the rest are zero."""

    def __init__(self, members: int, kinds: int, places: np.ndarray) -> None:
        self.members, self.kinds, self.places = members, kinds, places
        self._placing = placing(places.ravel(), members * kinds)

    def columns(self, value: Any) -> Any:
        return affine(np.zeros((self.members, self.kinds, 1)), self._placing, value, self.places.shape)

    def values(self, columns: Any) -> Any:
        return affine(np.zeros(self.places.shape), self._placing.T, columns, (self.members, self.kinds, 1))

    def log_diagonals(self, matrices: Any) -> Any:
        """For each value, the log of its entry on the diagonal of its member's matrix, or of the only one."""
        shape, (member, kind) = matrices.type.shape, np.divmod(self.places.ravel(), self.kinds)
        chosen = placing(np.ravel_multi_index((member % shape[0], kind, kind), shape), int(np.prod(shape))).T
        return pt.log(affine(np.zeros(self.places.shape), chosen, matrices, shape))

    def stack(self, matrix: Any) -> Any:
        """As a stack of one, whether or not PyMC has given it a leading axis."""
        return pt.specify_shape(matrix if matrix.ndim == 3 else matrix[None], (1, self.kinds, self.kinds))


class _Whitening(Transform):
    """The change of variables of `compiled.whitening`, for a variable whose inputs end in (Q, r)."""

    name = "whitened"
    ndim_supp = 1

    def __init__(self, layout: _Layout, precision: np.ndarray) -> None:
        self.layout, self.precision = layout, precision

    def _total(self, inputs: tuple[Any, ...]) -> Any:
        return self.layout.stack(inputs[-2]) + self.precision

    def forward(self, value: Any, *inputs: Any) -> Any:
        total, (effects, pull) = self._total(inputs), map(self.layout.columns, (value, inputs[-1]))
        return self.layout.values(product(inverse_root(total), product(total, effects) - pull))

    def backward(self, value: Any, *inputs: Any) -> Any:
        root, (z, pull) = inverse_root(self._total(inputs)), map(self.layout.columns, (value, inputs[-1]))
        return self.layout.values(product(root, product(root, pull) + z, flip_left=True))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.layout.log_diagonals(inverse_root(self._total(inputs))).sum(axis=-1)


def _normal(name: str, layout: _Layout, population: Any, precision: np.ndarray, pull: Any) -> Any:
    """`population` is the precision. The other two only tell the sampler what each member's data say."""

    def logp(value: Any, population: Any, pull: Any) -> Any:
        population, effects = layout.stack(population), layout.columns(value)
        squares = value * layout.values(product(population, effects)) + np.log(2 * np.pi)
        return -(squares / 2 + layout.log_diagonals(inverse_root(population))).sum(axis=-1)

    def random(population: np.ndarray, pull: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        shape = pull.shape if size is None else (*size, pull.shape[-1])
        batch, root = shape[: len(shape) - layout.places.ndim], np.linalg.cholesky(np.linalg.inv(population))
        root = root if layout.places.ndim > 1 else root[..., None, :, :]
        return (root @ rng.normal(size=(*batch, layout.members, layout.kinds, 1))).reshape(*batch, -1)[
            ..., layout.places
        ]

    return pm.CustomDist(
        name,
        population[0],
        pull,
        logp=logp,
        random=random,
        support_point=lambda rv, size, population, pull: pt.zeros(layout.places.shape),
        signature="(k,k),(n)->(n)",
        default_transform=_Whitening(layout, precision),
        dims=Draws.dims()[name],
    )


def deviations(design: Design, approximation: Approximation, expected: Any) -> Any:
    """`expected` is what the design expects of each trait."""
    effects, sites = approximation.effects[-1], block_diagonal(approximation.effects[-1].precision)
    people, size = shape = effects.mean.shape
    usual = (sites @ (design.trait_rows @ approximation.coefficient)).reshape(shape)
    population = precision_matrix(design.covariance, np.argsort(-effects.measured), "sd", "correlation")
    layout = _Layout(people, size, np.arange(people * size).reshape(shape))
    return _normal(
        "deviation", layout, population, effects.precision, affine(effects.pull + usual, -sites, expected, shape)
    )


def item_effects(design: Design, approximation: Approximation) -> Any:
    """All groupings side by side, as if the shorter ones had further members."""
    places, size, kind = Draws.places(design), len(design.item_groups), design.item_group
    member, pull = np.arange(len(kind)) - np.searchsorted(kind, kind), np.zeros(len(kind))
    precision = np.zeros((member.max() + 1, size, size))
    for effects in approximation.effects[: len(approximation.effects) - bool(design.traits)]:
        kinds = effects.grouping.sd - places.item_sd[0]
        precision[: len(effects.mean), kinds[:, None], kinds] = effects.precision
        pull[effects.grouping.effect - places.item_effect[0]] = effects.pull
    population = precision_matrix(design.item_covariance, np.arange(size), "item_sd", "item_correlation")
    return _normal("item_effect", _Layout(len(precision), size, member * size + kind), population, precision, pull)

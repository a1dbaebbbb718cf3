"""A quick Gaussian approximation of the posterior, which sets the sampler's coordinates and its start.

Each unit's log-likelihood is replaced by a quadratic that matches its gradient around the unit's current
estimate. The linear model is solved under those quadratics, the covariances take an EM step, and so on in
turn. Nothing here changes the posterior that is sampled.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from bayesmeta.data.dataset import Dataset
from bayesmeta.design.design import Design
from bayesmeta.design.grouping import Grouping, groupings
from bayesmeta.design.linear import block_diagonal, diagonal_blocks
from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import unit_totals
from bayesmeta.numerics.kernel import Observations
from bayesmeta.posterior.quadratics import Quadratics, bounded, toward

_ROUNDS, _ITERATIONS = 24, 12
# Quadratics overstate a one-sided likelihood, and so understate the SD of a weakly measured trait.
_SLACK = 0.06
_FURTHEST = 6
# An effect is unbounded on a side if a move this far costs the log-likelihood less than this.
_FAR, _SLIGHT = 4, 2


class Effects(NamedTuple):
    """One grouping's share of the approximation.

    Attributes
    ----------
    covariance
        The population's [kind, kind].
    mean, precision
        [member, kind]; and what the data add to the population's precision, [member, kind, kind].
    response
        [member · kind, coefficient]: how the mean moves with the coefficients.
    unbounded
        A mask [member, kind] of the effects that the data bound on one side at most.
    """

    grouping: Grouping
    covariance: np.ndarray
    mean: np.ndarray
    precision: np.ndarray
    response: np.ndarray
    unbounded: np.ndarray | bool = False

    @property
    def conditional(self) -> np.ndarray:
        """Each member's covariance, given all else."""
        return np.linalg.inv(np.linalg.inv(self.covariance) + self.precision)

    @property
    def pull(self) -> np.ndarray:
        """[member, kind]: the linear term of the data, which gives the mean."""
        return ((np.linalg.inv(self.covariance) + self.precision) @ self.mean[..., None])[..., 0]

    @property
    def measured(self) -> np.ndarray:
        """By kind, how much the data say about its variance."""
        return ((1 - np.diagonal(self.conditional, axis1=1, axis2=2) / np.diag(self.covariance)) ** 2).sum(axis=0)


@dataclass(frozen=True, eq=False)
class Approximation:
    """The quadratics; the coefficients' mean and covariance; and the random effects, in the order of `groupings`."""

    quadratics: Quadratics
    coefficient: np.ndarray
    uncertainty: np.ndarray
    effects: list[Effects]


def _conjugate_gradients(matrix: sparse.csr_array, inverse: sparse.csr_array, right: np.ndarray) -> np.ndarray:
    """Nearly matrix⁻¹ right[:, column], with a rough inverse as the preconditioner."""
    solution, direction = np.zeros(right.shape), inverse @ right
    size = (right * direction).sum(axis=0)
    for _ in range(_ITERATIONS):
        moved = matrix @ direction
        step = size / ((direction * moved).sum(axis=0) + 1e-300)
        solution, right = solution + step * direction, right - step * moved
        rough, last = inverse @ right, size
        size = (right * rough).sum(axis=0)
        direction = rough + size / (last + 1e-300) * direction
    return solution


class _LinearModel:
    def __init__(self, design: Design) -> None:
        self.design, self.groupings, self.offset = design, groupings(design), design.by_unit.offset
        self.x = design.by_unit.matrix[:, : len(design.coefficients)]
        self.z = sparse.hstack([self.x[:, :0], *(grouping.z for grouping in self.groupings)], format="csr")
        self._flipped = self.z.T.tocsr()
        ends = np.cumsum([0, *(grouping.effect.size for grouping in self.groupings)])
        self.spans = list(map(slice, ends[:-1], ends[1:]))

    def solve(self, quadratics: Quadratics, covariances: list[np.ndarray]) -> Approximation:
        design, weight, prior = self.design, block_diagonal(quadratics.precision), self.design.prior_sd**-2
        weighted, together = weight @ self.x, self._flipped @ weight @ self.z
        pull = quadratics.linear.ravel() - weight @ self.offset.ravel()
        right = np.column_stack([(self._flipped @ weighted).toarray(), self._flipped @ pull])
        precisions = [
            diagonal_blocks(together[span, span], len(c)) for span, c in zip(self.spans, covariances, strict=True)
        ]
        shrinkage = [np.broadcast_to(np.linalg.inv(c), p.shape) for c, p in zip(covariances, precisions, strict=True)]
        conditional = [np.linalg.inv(q + p) for q, p in zip(shrinkage, precisions, strict=True)]
        if len(conditional) > 1:
            extra, rough = (
                sparse.block_diag(list(map(block_diagonal, each)), "csr") for each in (shrinkage, conditional)
            )
            solved = _conjugate_gradients(together + extra, rough, right)
        else:
            solved = (
                (conditional[0] @ right.reshape(*conditional[0].shape[:2], -1)).reshape(right.shape)
                if conditional
                else right
            )
        reduced = np.column_stack([(self.x.T @ weighted).toarray(), self.x.T @ pull]) - right[:, :-1].T @ solved
        uncertainty = np.linalg.inv(bounded(reduced[:, :-1]) + np.diag(prior))
        beta = uncertainty @ (reduced[:, -1] + prior * design.prior_mean)
        beta = np.clip(beta, *(design.prior_mean + sign * _FURTHEST * design.prior_sd for sign in (-1, 1)))
        mean = np.clip(solved[:, -1] - solved[:, :-1] @ beta, -_FURTHEST, _FURTHEST)
        effects = [
            Effects(grouping, covariance, mean[span].reshape(grouping.effect.shape), precision, -solved[span, :-1])
            for grouping, covariance, span, precision in zip(
                self.groupings, covariances, self.spans, precisions, strict=True
            )
        ]
        return Approximation(quadratics, beta, uncertainty, effects)

    def values(self, coefficient: np.ndarray, effects: list[Effects]) -> np.ndarray:
        """t[unit, element]."""
        flat = sum((each.grouping.z @ each.mean.ravel() for each in effects), self.x @ coefficient)
        return self.offset + flat.reshape(self.offset.shape)


def _unit_spread(design: Design, person: np.ndarray, conditional: np.ndarray) -> np.ndarray:
    """The covariance [unit, element, element] of t, from each participant's. It goes by each element's first trait."""
    z, shape = design.by_unit.by_trait, design.by_unit.offset.shape
    varies, trait = (np.diff(z.indptr) > 0).reshape(shape), np.append(z.indices, 0)[z.indptr[:-1]].reshape(shape)
    return conditional[person[:, None, None], trait[:, :, None], trait[:, None]] * (
        varies[:, :, None] & varies[:, None]
    )


def _net_of_later(approximation: Approximation) -> list[Effects]:
    """With each precision less what later groupings can take up, as participants can their school's effect."""
    weight, effects = block_diagonal(approximation.quadratics.precision), list(approximation.effects)
    for place, earlier in enumerate(effects[:-1]):
        size, precision = earlier.grouping.size, earlier.precision.copy()
        for later in effects[place + 1 :]:
            cross = (earlier.grouping.z.T @ weight @ later.grouping.z).tocsr()
            taken = cross @ block_diagonal(later.conditional)
            for j, k in np.ndindex(size, size):
                precision[:, j, k] -= (taken[j::size] * cross[k::size]).sum(axis=1)
        effects[place] = earlier._replace(precision=bounded(precision))
    return effects


def _unbounded(family: Family, seen: Observations, t: np.ndarray, grouping: Grouping) -> np.ndarray:
    here, found = unit_totals(family, seen, t), np.empty(grouping.effect.shape, bool)
    for kind in range(grouping.size):
        z = grouping.z[:, kind :: grouping.size].tocoo()
        move, (member, unit) = z.sum(axis=1).reshape(t.shape), np.unique([z.col, z.row // t.shape[1]], axis=1)
        falls = (here - unit_totals(family, seen, t + step * move) for step in (-_FAR, _FAR))
        found[:, kind] = np.fmin(*(np.bincount(member, fall[unit], len(found)) for fall in falls)) < _SLIGHT
    return found


def approximate(design: Design, data: Dataset) -> Approximation:
    model, family, seen = _LinearModel(design), design.spec.family, data.observations
    covariances, t = [0.4 * np.eye(grouping.size) for grouping in model.groupings], model.values(design.prior_mean, [])
    identity = np.broadcast_to(np.eye(t.shape[1]), (*t.shape, t.shape[1]))
    quadratics = Quadratics.around(family, seen, t, 0.1 * identity)
    for _ in range(_ROUNDS):
        found, spread = model.solve(quadratics, covariances), 1e-3 * identity
        for place, effects in enumerate(found.effects):
            conditional, unit = effects.conditional, np.eye(effects.grouping.size)
            moments = (effects.mean.T @ effects.mean + conditional.sum(axis=0)) * effects.grouping.covariance.together
            covariances[place] = (moments + 0.3 * unit) / (len(conditional) + 1) + _SLACK * unit
        if design.traits:
            spread = spread + _unit_spread(design, data.person, conditional)
        t = toward(family, seen, t, model.values(found.coefficient, found.effects))
        quadratics = quadratics.blended(Quadratics.around(family, seen, t, spread))
    found = model.solve(quadratics, covariances)
    net = [each._replace(unbounded=_unbounded(family, seen, t, each.grouping)) for each in _net_of_later(found)]
    return replace(found, effects=net)

"""A quick Gaussian approximation of the posterior, which sets the sampler's coordinates and its start.

Each unit's log-likelihood is replaced by a quadratic that matches its gradient around the unit's current
estimate. The linear model is solved under those quadratics, the covariance takes an EM step, and so on in
turn. Nothing here changes the posterior that is sampled.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.design.design import Design
from bayesmeta.numerics.posterior_inputs import Coefficients, Items, Posterior, Sites
from bayesmeta.numerics.simd import LANES
from bayesmeta.numerics.steep_likelihood import NO_WALLS, Walls

_ROUNDS = 24
_PROBE = 2.3
# Quadratics overstate a one-sided likelihood, and so understate the SD of a weakly measured trait. Some slack in
# the variance and partial trust in them nearly double such a model's effective draws, and cost others nothing.
_SLACK, _TRUST = 0.06, 0.65
_SHORTENINGS, _STEEPEST_FALL = 6, 2
_LONGEST_STEP, _FURTHEST, _MOST_PRECISION = 0.6, 6, 1e9


@dataclass(frozen=True, eq=False)
class Approximation:
    """The compiled posterior in its new coordinates; the quadratics; and where a chain should start."""

    posterior: Posterior
    unit_precision: np.ndarray
    precision: np.ndarray
    linear: np.ndarray
    sd: np.ndarray
    item_effects: np.ndarray


def _bounded(matrix: np.ndarray) -> np.ndarray:
    """The nearest symmetric matrices that have no negative, and no absurdly large, eigenvalues."""
    values, vectors = np.linalg.eigh((matrix + matrix.mT) / 2)
    return (vectors * np.clip(values, 0, _MOST_PRECISION)[..., None, :]) @ vectors.mT


def _quadratics(design: Design, data: Dataset, t: np.ndarray, spread: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Precision and linear term per unit, from gradients on either side of t along the axes of `spread`.

    A probe that runs into a wall would report the wall's curvature, so it is shortened.
    """
    steps = np.moveaxis(np.linalg.cholesky(spread) * _PROBE, -1, 0).copy()
    gradients, again = np.empty((2, *steps.shape)), np.arange(len(t))
    for tries_left in range(_SHORTENINGS, -1, -1):
        probes = t[again] + np.stack([steps[:, again], -steps[:, again]])
        gradients[:, :, again] = np.nan_to_num(design.spec.family.evaluate(data.observations.take(again), probes)[1])
        bend = np.abs(((gradients[1] - gradients[0]) * steps).sum(axis=-1)) / (2 * _PROBE**2)
        if not (tries_left and len(again := np.flatnonzero((bend > 4).any(axis=0)))):
            break
        steps *= np.where(bend > 4, np.maximum(1 / np.sqrt(np.maximum(bend, 4)), 0.3), 1)[..., None]
    precision = _bounded(np.linalg.solve(2 * np.moveaxis(steps, 0, 1), np.moveaxis(gradients[1] - gradients[0], 0, 1)))
    return precision, gradients.mean(axis=(0, 1)) + (precision @ t[..., None])[..., 0]


def _toward(design: Design, data: Dataset, t: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each unit a step nearer its target. A step into a wall would wreck the quadratics, so it is halved."""

    def log_likelihood(units: np.ndarray, at: np.ndarray) -> np.ndarray:
        seen = data.observations.take(units)
        return np.bincount(seen.unit, design.spec.family.evaluate(seen, at[units])[0] * seen.trials, len(units))

    step, again = target - t, np.arange(len(t))
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    least = log_likelihood(again, t) - _STEEPEST_FALL
    for _ in range(_SHORTENINGS):
        again = again[~(log_likelihood(again, t + step) >= least[again])]
        step[again] /= 2
    return t + step


def _padded(values: np.ndarray, axis: int) -> np.ndarray:
    """With zeros along an axis, up to a whole number of lanes."""
    widths = np.zeros((values.ndim, 2), int)
    widths[axis, 1] = -values.shape[axis] % LANES
    return np.ascontiguousarray(np.pad(values, widths))


def _by_batch(values: np.ndarray) -> np.ndarray:
    """values[person, ..., trait] as [batch, ..., trait · lane]."""
    padded = _padded(values, 0)
    lanes = np.moveaxis(padded.reshape(len(padded) // LANES, LANES, *values.shape[1:]), 1, -1)
    return np.ascontiguousarray(lanes).reshape(*lanes.shape[:-2], values.shape[-1] * LANES)


def _items(design: Design, information: np.ndarray, effects: np.ndarray) -> Items:
    first = np.searchsorted(design.item_group, np.arange(len(design.item_groups) + 1))
    elements = [term.element for term in design.coefficients]
    intercept = np.array([elements.index(group.element) for group in design.item_groups], np.int64)
    stretch = np.sqrt(1 + np.bincount(design.item_group, information * effects**2) / np.diff(first))
    return Items(information, design.item_table, first, intercept, stretch)


def _walls(design: Design, data: Dataset, trait: np.ndarray) -> Walls:
    """The family's walls in participants' traits. Where cells share a trait, those of the first that has any.

    Items and trial covariates give each trial a wall of its own, and no one map can ease them all.
    """
    if len(data.grouped(data.roles.within)[1]) < len(trait):
        return NO_WALLS
    walls = design.spec.family.walls(data.observations)
    own = trait[walls.unit, walls.element]
    group, first = group_rows([data.person[walls.unit], own], len(own))
    return Walls(*(column[(own >= 0) & (walls.unit == walls.unit[first][group])] for column in walls))


def approximate(design: Design, data: Dataset) -> Approximation:
    people, size, known = data.n_participants, len(design.traits), len(design.coefficients)
    by_unit = design.patterns.take(design.pattern)
    trait, offset, (units, width) = by_unit.trait, by_unit.offset, by_unit.trait.shape
    x, items = by_unit.matrix[:, :known], by_unit.matrix[:, known:]
    own = np.flatnonzero(trait >= 0)
    place = (data.person[:, None] * size + trait).ravel()[own]
    select = sparse.csr_array((np.ones(len(own)), (own, place)), (units * width, people * size))
    rows, columns = np.broadcast_arrays(trait[:, :, None], trait[:, None, :])
    both = (rows >= 0) & (columns >= 0)
    entry = ((data.person[:, None, None] * size + rows) * size + columns)[both]

    prior_precision, effects = design.prior_sd**-2, np.zeros(items.shape[1])
    covariance, t = 0.4 * np.eye(size), offset + (x @ design.prior_mean).reshape(units, width)
    spread = np.tile(0.1 * np.eye(width), (units, 1, 1))
    precision, linear = _quadratics(design, data, t, spread)
    for _ in range(_ROUNDS):
        newer = _quadratics(design, data, t, spread)
        precision, linear = 0.35 * precision + 0.65 * newer[0], 0.35 * linear + 0.65 * newer[1]
        blocks = sparse.bsr_array((precision, np.arange(units), np.arange(units + 1))).tocsr()
        theirs = np.bincount(entry, precision[both], people * size**2).reshape(people, size, size)
        conditional = np.linalg.inv(np.linalg.inv(covariance) + theirs)

        pull, weighted = linear.ravel() - blocks @ (offset.ravel() + items @ effects), blocks @ x
        cross = (select.T @ weighted).toarray().reshape(people, size, known)
        solved = conditional @ cross
        information = (x.T @ weighted).toarray() - np.tensordot(cross, solved, ([0, 1], [0, 1]))
        uncertainty = np.linalg.inv(_bounded(information) + np.diag(prior_precision))
        own_pull = (select.T @ pull).reshape(people, size)
        beta = uncertainty @ (x.T @ pull - np.tensordot(own_pull, solved, 2) + prior_precision * design.prior_mean)
        beta = np.clip(beta, *(design.prior_mean + sign * _FURTHEST * design.prior_sd for sign in (-1, 1)))
        deviation = np.clip((conditional @ own_pull[..., None])[..., 0] - solved @ beta, -_FURTHEST, _FURTHEST)

        moments = deviation.T @ deviation + conditional.sum(axis=0)
        covariance = (moments * design.covariance.together + 0.3 * np.eye(size)) / (people + 1) + _SLACK * np.eye(size)
        target = offset.ravel() + x @ beta + select @ deviation.ravel() + items @ effects
        item_information = items.T @ blocks.diagonal()
        effects += 0.5 * (items.T @ (linear.ravel() - blocks @ target) - 10 * effects) / (item_information + 10)
        t = _toward(design, data, t, target.reshape(units, width))
        spread = np.tile(1e-3 * np.eye(width), (units, 1, 1))
        spread[both] += conditional.ravel()[entry]

    own_linear = (select.T @ linear.ravel()).reshape(people, size)
    signal = np.diagonal(theirs, axis1=1, axis2=2) * np.diag(covariance)
    order = np.argsort(((signal / (1 + signal)) ** 2).sum(axis=0))
    family, untilted = design.spec.family, (np.zeros((0, known)), np.zeros(0), np.zeros(0))
    posterior = Posterior(
        family.kernel.address,
        family.constants,
        data.observations,
        design.compiled,
        Coefficients(design.prior_mean, design.prior_sd, beta, np.linalg.cholesky(uncertainty), *untilted),
        design.covariance.compiled(order),
        _items(design, item_information, effects),
        Sites(_padded(_TRUST * precision, -1), _by_batch(_TRUST * theirs), _by_batch(_TRUST * own_linear)),
        _walls(design, data, trait),
    )
    return Approximation(posterior, precision, theirs, own_linear, np.sqrt(np.diag(covariance))[order], effects)

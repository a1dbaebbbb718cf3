"""Each unit's log-likelihood as a quadratic in its parameters."""

from typing import NamedTuple

import numpy as np

from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import unit_totals
from bayesmeta.numerics.kernel import Observations

_PROBE = 2.3
_SHORTENINGS, _STEEPEST_FALL = 6, 2
_LONGEST_STEP, _MOST_PRECISION = 0.6, 1e9
# A prior pulls about this hard at most, so a unit with a steeper gradient is still far from where it belongs.
_GENTLE = 6.0


def bounded(matrix: np.ndarray) -> np.ndarray:
    """The nearest symmetric matrices that have no negative, and no absurdly large, eigenvalues."""
    values, vectors = np.linalg.eigh((matrix + matrix.mT) / 2)
    return (vectors * np.clip(values, 0, _MOST_PRECISION)[..., None, :]) @ vectors.mT


class Quadratics(NamedTuple):
    """-½ tᵀ precision t + linearᵀ t, with precision[unit, element, element] and linear[unit, element]."""

    precision: np.ndarray
    linear: np.ndarray

    @classmethod
    def around(cls, family: Family, data: Observations, t: np.ndarray, spread: np.ndarray) -> "Quadratics":
        """From gradients on either side of t[unit, element], along the axes of the covariances in `spread`.

        A probe that runs into a wall would report the wall's curvature, so it is shortened. Where the likelihood is
        steep but has no curvature, it is given enough to put the quadratic's peak within reach.
        """
        steps = np.moveaxis(np.linalg.cholesky(spread) * _PROBE, -1, 0).copy()
        gradients, again = np.empty((2, *steps.shape)), np.arange(len(t))
        for tries_left in range(_SHORTENINGS, -1, -1):
            probes = t[again] + np.stack([steps[:, again], -steps[:, again]])
            gradients[:, :, again] = np.nan_to_num(family.evaluate(data.take(again), probes)[1])
            bend = np.abs(((gradients[1] - gradients[0]) * steps).sum(axis=-1)) / (2 * _PROBE**2)
            if not (tries_left and len(again := np.flatnonzero((bend > 4).any(axis=0)))):
                break
            steps *= np.where(bend > 4, np.maximum(1 / np.sqrt(np.maximum(bend, 4)), 0.3), 1)[..., None]
        curvature = np.linalg.solve(2 * np.moveaxis(steps, 0, 1), np.moveaxis(gradients[1] - gradients[0], 0, 1))
        (values, vectors), gradient = np.linalg.eigh((curvature + curvature.mT) / 2), gradients.mean(axis=(0, 1))
        least = np.maximum(np.abs(gradient[:, None] @ vectors)[:, 0] - _GENTLE, 0) / _LONGEST_STEP
        precision = (vectors * np.minimum(np.maximum(values, least), _MOST_PRECISION)[:, None]) @ vectors.mT
        return cls(precision, gradient + (precision @ t[..., None])[..., 0])

    def blended(self, newer: "Quadratics") -> "Quadratics":
        return Quadratics(*(0.35 * old + 0.65 * new for old, new in zip(self, newer, strict=True)))


def toward(family: Family, data: Observations, t: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each unit a step nearer its target. A step into a wall would wreck the quadratics, so it is halved."""

    def log_likelihood(units: np.ndarray, at: np.ndarray) -> np.ndarray:
        return unit_totals(family, data.take(units), at[units])

    step, again = target - t, np.arange(len(t))
    step /= np.maximum(np.abs(step).max(axis=1, keepdims=True) / _LONGEST_STEP, 1)
    least = log_likelihood(again, t) - _STEEPEST_FALL
    for _ in range(_SHORTENINGS):
        if not len(again := again[~(log_likelihood(again, t + step) >= least[again])]):
            break
        step[again] /= 2
    return t + step

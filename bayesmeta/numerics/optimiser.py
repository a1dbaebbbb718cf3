"""Many small maximum-likelihood problems, by damped Newton steps within bounds."""

import math
from typing import NamedTuple

import numpy as np

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.kernel import Observations, log_likelihood
from bayesmeta.numerics.memory import scratch


class Problems(NamedTuple):
    """Problem g owns the units from first_unit[g] on. Parameter p of a unit is x[slot[unit, p]] of its problem,
    or held[unit, p] where the slot is -1.
    """

    kernel: int
    constants: np.ndarray
    data: Observations
    first_unit: np.ndarray
    slot: np.ndarray
    held: np.ndarray


@jit
def _objective(problems: Problems, g: int, x: np.ndarray, logp: np.ndarray, gradient: np.ndarray) -> float:
    first, width = problems.first_unit[g], problems.slot.shape[1]
    slot = problems.slot[first : problems.first_unit[g + 1]]
    t, by_t = scratch(len(slot), width), scratch(len(slot), width)
    for unit in range(len(slot)):
        for p in range(width):
            t[unit, p] = x[slot[unit, p]] if slot[unit, p] >= 0 else problems.held[first + unit, p]
    total = log_likelihood(problems.kernel, problems.constants, problems.data, first, t, logp, by_t)
    for j in range(len(x)):
        gradient[j] = 0.0
    for unit in range(len(slot)):
        for p in range(width):
            if slot[unit, p] >= 0:
                gradient[slot[unit, p]] += by_t[unit, p]
    return total


@jit
def _newton_step(curvature: np.ndarray, damping: float, gradient: np.ndarray, step: np.ndarray) -> bool:
    """Solve (curvature + damping) step = gradient by elimination. False unless that matrix is positive definite."""
    size = len(step)
    system = np.empty((size, size + 1))
    for i in range(size):
        for j in range(size):
            system[i, j] = 0.5 * (curvature[i, j] + curvature[j, i]) + (damping if i == j else 0.0)
        system[i, size] = gradient[i]
    for i in range(size):
        if not system[i, i] > 0:
            return False
        for row in range(size):
            factor = system[row, i] / system[i, i] if row != i else 0.0
            for j in range(i, size + 1):
                system[row, j] -= factor * system[i, j]
    for i in range(size):
        step[i] = system[i, size] / system[i, i]
    return True


@jit
def _climb(problems: Problems, g: int, x: np.ndarray, low: np.ndarray, high: np.ndarray, logp: np.ndarray) -> float:
    size = len(x)
    gradient, other, step, trial = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    curvature, free = np.empty((size, size)), np.empty(size)
    best, damping = _objective(problems, g, x, logp, gradient), 1.0
    for _ in range(300):
        for j in range(size):
            free[j] = not ((x[j] <= low[j] and gradient[j] <= 0) or (x[j] >= high[j] and gradient[j] >= 0))
        for j in range(size):
            if free[j]:
                was = x[j]
                x[j] += 1e-5
                _objective(problems, g, x, logp, other)
                x[j] = was
            for i in range(size):
                curvature[j, i] = (gradient[i] - other[i]) * 1e5 if free[j] and free[i] else 0.0
        for j in range(size):
            gradient[j] *= free[j]
        gain = 0.0
        while gain <= 0 and damping < 1e12:
            if _newton_step(curvature, damping, gradient, step):
                longest, promise = 1.0, 0.0
                for j in range(size):
                    longest, promise = max(longest, abs(step[j])), promise + step[j] * gradient[j]
                if promise < 1e-10:
                    return best
                for j in range(size):
                    trial[j] = min(max(x[j] + step[j] / longest, low[j]), high[j])
                value = _objective(problems, g, trial, logp, other)
                gain = value - best if math.isfinite(value) else 0.0
            damping = max(damping / 8, 1e-9) if gain > 0 else damping * 6
        if gain <= 0:
            break
        best += gain
        for j in range(size):
            x[j], gradient[j] = trial[j], other[j]
        if gain < 1e-8 and damping < 1e-3:
            break
    return best


@jit
def maximise(
    problems: Problems, first: int, points: np.ndarray, low: np.ndarray, high: np.ndarray, values: np.ndarray
) -> None:
    """Move each points[g, start] of the problems from `first` on to a local maximum, and write its value."""
    logp = np.empty(len(problems.data.category))
    for g in range(points.shape[0]):
        for start in range(points.shape[1]):
            values[g, start] = _climb(problems, first + g, points[g, start], low, high, logp)

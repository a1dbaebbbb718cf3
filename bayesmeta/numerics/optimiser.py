"""Many small maximum-likelihood problems, by damped Newton steps within bounds."""

import math
from typing import Any, NamedTuple

import numpy as np

from bayesmeta.numerics.jit import jit, lean
from bayesmeta.numerics.kernel import Observations, log_likelihood
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.threads import in_threads

_STEP = 1e-5
# Jobs are handed to the threads in about this many batches, of at least this many climbs.
_BATCHES, _CLIMBS = 32, 64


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
def _copies(data: Observations, first: int, last: int, copies: int) -> Observations:
    """The observations of these units, so many times over."""
    begin, size, units = data.start[first], data.start[last] - data.start[first], last - first
    start, category = np.empty(copies * units + 1, np.int64), np.empty(copies * size, np.int64)
    value, trials = np.empty(copies * size), np.empty(copies * size)
    for copy in range(copies):
        for unit in range(units + 1):
            start[copy * units + unit] = copy * size + data.start[first + unit] - begin
        for i in range(size):
            at, source = copy * size + i, begin + i
            category[at], value[at], trials[at] = data.category[source], data.value[source], data.trials[source]
    return Observations(start, category, value, trials)


@lean
def _objective(problem: Problems, x: np.ndarray, work: Any, gradient: np.ndarray) -> float:
    """Leaves each unit's t and gradient in the first rows of `work`."""
    (t, by_t, logp), slot = work, problem.slot
    for unit in range(len(slot)):
        for p in range(slot.shape[1]):
            t[unit, p] = x[slot[unit, p]] if slot[unit, p] >= 0 else problem.held[unit, p]
    total = log_likelihood(problem.kernel, problem.constants, problem.data, 0, t[: len(slot)], logp, by_t[: len(slot)])
    for j in range(len(x)):
        gradient[j] = 0.0
    for unit in range(len(slot)):
        for p in range(slot.shape[1]):
            if slot[unit, p] >= 0:
                gradient[slot[unit, p]] += by_t[unit, p]
    return total


@lean
def _fill_curvature(problem: Problems, free: np.ndarray, work: Any, curvature: np.ndarray) -> None:
    """Among the free slots, where `_objective` was last called. Each further copy of the units has an element moved."""
    (t, by_t, logp), slot, (units, width) = work, problem.slot, problem.slot.shape
    moved, copies = scratch(1, width)[0], 1
    for p in range(width):
        for unit in range(units):
            if slot[unit, p] >= 0 and free[slot[unit, p]]:
                moved[p] = copies
        if moved[p]:
            for unit in range(units):
                for q in range(width):
                    t[copies * units + unit, q] = t[unit, q] + _STEP * (q == p)
            copies += 1
    rows = slice(units, copies * units)
    log_likelihood(problem.kernel, problem.constants, problem.data, units, t[rows], logp, by_t[rows])
    for i in range(len(free)):
        for j in range(len(free)):
            curvature[i, j] = 0.0
    for unit in range(units):
        for p in range(width):
            for q in range(width):
                i, j = slot[unit, p], slot[unit, q]
                if i >= 0 and j >= 0 and free[i] and free[j]:
                    curvature[i, j] += (by_t[unit, q] - by_t[int(moved[p]) * units + unit, q]) * (1 / _STEP)


@lean
def _newton_step(
    curvature: np.ndarray, damping: float, gradient: np.ndarray, root: np.ndarray, step: np.ndarray
) -> bool:
    """Solve (curvature + damping) step = gradient by Cholesky. False unless that matrix is positive definite."""
    for i in range(len(step)):
        step[i] = gradient[i]
        for j in range(i + 1):
            rest = 0.5 * (curvature[i, j] + curvature[j, i]) + (damping if i == j else 0.0)
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if j < i:
                root[i, j] = rest * root[j, j]
                step[i] -= root[i, j] * step[j]
            elif rest > 0:
                root[i, i] = 1 / math.sqrt(rest)
            else:
                return False
        step[i] *= root[i, i]
    for i in range(len(step) - 1, -1, -1):
        step[i] *= root[i, i]
        for j in range(i):
            step[j] -= root[i, j] * step[i]
    return True


@lean
def _climb(problem: Problems, x: np.ndarray, low: np.ndarray, high: np.ndarray, work: Any, room: np.ndarray) -> float:
    size = len(x)
    gradient, other, step, trial, free = room[0], room[1], room[2], room[3], room[4]
    curvature, root = room[5 : 5 + size], room[5 + size :]
    best, damping = _objective(problem, x, work, gradient), 1.0
    for _ in range(300):
        for j in range(size):
            free[j] = not ((x[j] <= low[j] and gradient[j] <= 0) or (x[j] >= high[j] and gradient[j] >= 0))
            gradient[j] *= free[j]
        _fill_curvature(problem, free, work, curvature)
        gain = 0.0
        while gain <= 0 and damping < 1e12:
            if _newton_step(curvature, damping, gradient, root, step):
                longest, promise = 1.0, 0.0
                for j in range(size):
                    longest, promise = max(longest, abs(step[j])), promise + step[j] * gradient[j]
                if promise < 1e-10:
                    return best
                for j in range(size):
                    trial[j] = min(max(x[j] + step[j] / longest, low[j]), high[j])
                value = _objective(problem, trial, work, other)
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
    problems: Problems, which: np.ndarray, points: np.ndarray, low: np.ndarray, high: np.ndarray, values: np.ndarray
) -> None:
    """Move each points[job, start] of problem which[job] to a local maximum between low[job] and high[job].

    Its log-likelihood goes to values[job, start].
    """
    width, room = problems.slot.shape[1], np.empty((5 + 2 * points.shape[2], points.shape[2]))
    for job in range(len(which)):
        first, last = problems.first_unit[which[job]], problems.first_unit[which[job] + 1]
        data, rows = _copies(problems.data, first, last, width + 1), (last - first) * (width + 1)
        slot, held = problems.slot[first:last], problems.held[first:last]
        problem = Problems(problems.kernel, problems.constants, data, problems.first_unit, slot, held)
        work = np.empty((rows, width)), np.empty((rows, width)), np.empty(len(data.trials))
        for start in range(points.shape[1]):
            values[job, start] = _climb(problem, points[job, start], low[job], high[job], work, room)


def maximise_all(
    problems: Problems, which: np.ndarray, starts: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same on all cores, for limits that may be those of every job. Returns the points and their values."""
    low, high = (np.array(np.broadcast_to(end, (len(which), starts.shape[2])), order="C") for end in (low, high))
    points, values = np.ascontiguousarray(np.clip(starts, low[:, None], high[:, None])), np.empty(starts.shape[:2])
    size = max(len(which) // _BATCHES, _CLIMBS // starts.shape[1], 1)

    def work(first: int) -> None:
        jobs = slice(first, first + size)
        maximise(problems, which[jobs], points[jobs], low[jobs], high[jobs], values[jobs])

    if len(which) > size:
        in_threads(work, range(0, len(which), size))
    else:
        work(0)
    return points, np.where(np.isnan(values), -np.inf, values)

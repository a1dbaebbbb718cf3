"""One transition of the No-U-Turn sampler, with steps that shorten themselves where the posterior is steep.

This is WALNUTS (Bou-Rabee, Carpenter, Kleppe and Liu, 2026). A step is tried whole, then in 2, 4, ... leapfrog pieces,
until the energy along it stays within a tolerance. The orbit ends at a step that would be cut more coarsely on the
way back, which keeps the chain reversible. A step that no cut can make is a divergence.

A state is [row, coordinate]. Its point is the orbit's first one plus S times its travel, where S is the `Metric`.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from numba import types

from bayesmeta.numerics.jit import announced, jit, lean
from bayesmeta.numerics.memory import call_at
from bayesmeta.posterior.metric import stretch_along

MOST_DEPTH = 10
#: The uniform random numbers that a transition may use.
UNIFORMS = 2**MOST_DEPTH + 2 * MOST_DEPTH
#: What a transition reports. The last two are shares of its steps, and a shortened step counts as not accepted.
STATISTICS = ("logp", "energy", "n_steps", "depth", "diverging", "acceptance_rate", "shortened")
_LOGP, _ENERGY, _STEPS, _DEPTH, _DIVERGING, _ACCEPTANCE, _SHORTENED = range(len(STATISTICS))
#: The rows of a state. The force is Sᵀ times the gradient.
POINT, GRADIENT, _TRAVEL, MOMENTUM, _FORCE, ROWS = range(6)
#: The states that a transition needs room for: the chain's own, two to work in, and three for the orbit's ends.
CURRENT, _CANDIDATE, _SPARE, _ENDS, STATES = 0, 1, 2, 3, 6
# How far the energy may stray within a step, and within an orbit. With more, chains stick in curved ridges.
_TOLERANCE, _WILD = 1.0, 1000.0


@lean
def _copy(source: np.ndarray, target: np.ndarray, first: int, rows: int) -> None:
    for row in range(rows):
        for i in range(source.shape[1]):
            target[row, i] = source[first + row, i]


@lean
def _fill_force(metric: Any, state: np.ndarray) -> None:
    scale, axes, stretch = metric
    for i in range(len(scale)):
        state[_FORCE, i] = scale[i] * state[GRADIENT, i]
    stretch_along(axes, stretch, state[_FORCE])


@lean
def _integrate(
    fixed: Any, start: np.ndarray, energy: float, step: float, pieces: int, end: np.ndarray
) -> tuple[float, float]:
    """Take a step in so many pieces. Returns the log density, and the energy or NaN if that strayed too far."""
    address, context, metric, origin, stop, report = fixed
    (scale, axes, stretch), low, high, logp, step = metric, energy, energy, 0.0, step / pieces
    point, travel, momentum, force = end[POINT], end[_TRAVEL], end[MOMENTUM], end[_FORCE]
    _copy(start, end[_TRAVEL:], _TRAVEL, 3)
    for _ in range(pieces):
        for i in range(len(point)):
            momentum[i] += 0.5 * step * force[i]
            point[i] = travel[i] = travel[i] + step * momentum[i]
        stretch_along(axes, stretch, point)
        for i in range(len(point)):
            point[i] = origin[i] + scale[i] * point[i]
        logp = call_at(address, (context, len(point), point.ctypes.data, end[GRADIENT].ctypes.data))
        _fill_force(metric, end)
        kinetic = 0.0
        for i in range(len(point)):
            momentum[i] += 0.5 * step * force[i]
            kinetic += 0.5 * momentum[i] * momentum[i]
        energy, report[_STEPS] = kinetic - logp, report[_STEPS] + 1
        low, high = min(low, energy), max(high, energy)
        if stop[0] or not (math.isfinite(energy) and high - low <= _TOLERANCE):
            return logp, np.nan
    return logp, energy


@lean
def _has_turned(early: np.ndarray, late: np.ndarray, direction: float) -> bool:
    """Each is [travel or momentum, coordinate]."""
    at_early, at_late = 0.0, 0.0
    for i in range(early.shape[1]):
        apart = direction * (late[0, i] - early[0, i])
        at_early, at_late = at_early + apart * early[1, i], at_late + apart * late[1, i]
    return at_early < 0 or at_late < 0


@jit
def transition(
    address: int,
    context: int,
    metric: tuple[np.ndarray, np.ndarray, np.ndarray],
    step: float,
    halvings: int,
    least_depth: int,
    most_depth: int,
    uniform: np.ndarray,
    states: np.ndarray,
    marks: np.ndarray,
    stop: np.ndarray,
    report: np.ndarray,
) -> None:
    """Move states[CURRENT], which holds a point, its gradient and a new momentum. The report has its log density.

    A tree of less than `least_depth` is not asked whether it has turned, and none grows beyond `most_depth`.
    `marks` is room for the travel and momentum at the start of each open subtree. Setting stop[0] cuts the work short.
    """
    current, first = states[CURRENT], -report[_LOGP]
    origin = states[_CANDIDATE, _FORCE]
    fixed = address, context, metric, origin, stop, report
    _fill_force(metric, current)
    for i in range(len(origin)):
        origin[i], current[_TRAVEL, i], first = current[POINT, i], 0.0, first + 0.5 * current[MOMENTUM, i] ** 2
    for k in range(_STEPS, len(report)):
        report[k] = 0.0
    # The end that is to grow, and the other one.
    near, far, free, near_energy, far_energy, signed = _ENDS, _ENDS + 1, _ENDS + 2, first, first, step
    _copy(current, states[near], 0, ROWS)
    _copy(current, states[far], 0, ROWS)
    report[_ENERGY], total, leaves, ended, kept = first, 1.0, 0, False, (0.0, 0.0)
    for depth in range(most_depth):
        if uniform[2 * depth] < 0.5:
            near, far, near_energy, far_energy, signed = far, near, far_energy, near_energy, -signed
        weight, open_marks = 0.0, 0
        for leaf in range(1 << depth):
            end, leaves = states[free], leaves + 1
            for cut in range(halvings + 1):
                logp, energy = _integrate(fixed, states[near], near_energy, signed, 1 << cut, end)
                if not math.isnan(energy):
                    break
            report[_SHORTENED] += cut > 0
            report[_DIVERGING] = ended = not energy - first < _WILD
            for coarser in range(cut - 1, -1, -1):
                ended = ended or not math.isnan(
                    _integrate(fixed, end, energy, -signed, 1 << coarser, states[_SPARE])[1]
                )
            if ended:
                break
            near, free, near_energy, share = free, near, energy, math.exp(min(first - energy, 600.0))
            weight += share
            report[_ACCEPTANCE] += min(share, 1.0) * (cut == 0)
            if uniform[2 * MOST_DEPTH + leaves] * weight < share:
                _copy(end, states[_CANDIDATE], POINT, 2)
                kept = logp, energy
            if leaf % 2 == 0:
                _copy(end, marks[open_marks], _TRAVEL, 2)
                open_marks += 1
            closing, level = leaf, 1
            while closing % 2:
                ended |= level >= least_depth and _has_turned(marks[open_marks - 1], end[_TRAVEL:], signed)
                closing, level = closing // 2, level + 1
                open_marks -= closing % 2
            if ended:
                break
        if ended:
            break
        report[_DEPTH] = depth + 1
        if uniform[2 * depth + 1] * total < weight:
            _copy(states[_CANDIDATE], current, POINT, 2)
            report[_LOGP], report[_ENERGY] = kept
        total += weight
        if depth + 1 >= least_depth and _has_turned(states[far, _TRAVEL:], states[near, _TRAVEL:], signed):
            break
    report[_ACCEPTANCE] /= leaves
    report[_SHORTENED] /= leaves


@cache
def compiled() -> Any:
    """`transition`, compiled before any thread asks for it."""
    floats, number, whole = types.float64[::1], types.float64, types.int64
    metric, room = types.Tuple([floats, number[:, ::1], floats]), (number[:, :, ::1],) * 2
    with announced():
        return transition.compile((whole, whole, metric, number, *(whole,) * 3, floats, *room, whole[::1], floats))

"""The likelihood of any multinomial processing tree, for eight units at a time.

Of P parameters, factor p is Φ(t[p]), and factor P + p is 1 - Φ(t[p]).
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.kernel import BatchKernel
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import both_sides, log_cdf, logs_of_positive
from bayesmeta.numerics.simd import LANES, Lanes, as_lanes, if_less, repeat
from bayesmeta.trees.branches import Branches

_UNDERFLOW = 1e-250
# About how many sets of lanes for parameters and categories are worked on at a time.
_ROOM = 80
# Unsigned indices are not checked for counting from the end.
_ONE, _TWO = np.uint64(1), np.uint64(2)


def program(branches: Branches, categories: int) -> np.ndarray:
    """Where each category starts and the last one ends, and then the branches by category.

    A branch is its coefficient, where it ends, and its factors, each as often as its power. Kernels take floats,
    so the whole numbers are stored as their bits.
    """
    powers = np.hstack([branches.success, branches.failure]).astype(int)
    bits, layout = branches.coefficient.astype(float).view(np.int64), [0] * (categories + 1)
    for category in range(categories):
        layout[category] = len(layout)
        for branch in np.flatnonzero(branches.category == category):
            factors = np.repeat(np.arange(powers.shape[1]), powers[branch])
            layout += [bits[branch], len(layout) + 2 + len(factors), *factors]
    layout[categories] = len(layout)
    return np.array(layout, np.int64).view(float)


@inline
def _log_branch(t: np.ndarray, program: np.ndarray, at: int) -> float:
    layout, total = program.view(np.int64), math.log(program[at])
    for factor in layout[at + 2 : layout[at + 1]]:
        total += log_cdf(t[factor] if factor < len(t) else -t[factor - len(t)])
    return total


@lean
def _tiny_category(t: np.ndarray, program: np.ndarray, category: int, count: float, used: np.ndarray) -> float:
    """One unit's log probability, however small. Adds to `used` how often its trials took each factor."""
    layout, total = program.view(np.int64), -np.inf
    at = layout[category]
    while at < layout[category + 1]:
        total, at = np.logaddexp(total, _log_branch(t, program, at)), layout[at + 1]
    at = layout[category]
    while at < layout[category + 1]:
        share = count * math.exp(_log_branch(t, program, at) - total)
        for factor in layout[at + 2 : layout[at + 1]]:
            used[factor] += share
        at = layout[at + 1]
    return total


@inline
def _branch(program: np.ndarray, at: np.uint64, factor: np.ndarray) -> Lanes:
    layout, product = program.view(np.uint64), repeat(program[at])
    for place in range(at + _TWO, layout[at + _ONE]):
        product *= factor[layout[place]]
    return product


@inline
def _category(program: np.ndarray, category: int, factor: np.ndarray, count: Lanes, used: np.ndarray) -> Lanes:
    """The same for lanes, but for the probability itself. Where that underflows, nothing is added."""
    layout, total = program.view(np.uint64), repeat(0.0)
    at, last = layout[category], layout[category + 1]
    while at < last:
        total, at = total + _branch(program, at, factor), layout[at + _ONE]
    at, scale = layout[category], if_less(_UNDERFLOW, total, count / total, 0.0)
    while at < last:
        share = scale * _branch(program, at, factor)
        for place in range(at + _TWO, layout[at + _ONE]):
            used[layout[place]] += share
        at = layout[at + _ONE]
    return total


@inline
def _turn(
    t: np.ndarray, start: np.ndarray, category: np.ndarray, count: np.ndarray, turned: np.ndarray, counts: np.ndarray
) -> tuple[int, int]:
    """Fill in turned[parameter, unit] and counts[category, unit]. Returns the range of the categories that occur."""
    lowest, highest = len(counts), 0
    for unit in range(len(t)):
        for p in range(t.shape[1]):
            turned[p, unit] = t[unit, p]
        for i in range(np.uint64(start[unit]), np.uint64(start[unit + 1])):
            counts[np.uint64(category[i]), unit] += count[i]
            lowest, highest = min(lowest, category[i]), max(highest, category[i] + 1)
    return lowest, highest


@BatchKernel
def tree_kernel(
    t: np.ndarray,
    start: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    program: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> float:
    size, categories = t.shape[1], program.view(np.int64)[0] - 1
    at_once = LANES * min(-(-len(t) // LANES), 1 + _ROOM // (size + categories))
    # Each has a column per unit. The probabilities take the place of the counts, and the gradient that of t.
    turned, used, counts = scratch(size, at_once), scratch(2 * size, at_once), scratch(categories, at_once)
    factor, slope = as_lanes(scratch(2 * size, at_once)), as_lanes(scratch(2 * size, at_once))
    by_parameter, by_factor, by_category = as_lanes(turned), as_lanes(used), as_lanes(counts)
    for first in range(0, len(t), max(at_once, 1)):
        units = min(at_once, len(t) - first)
        lowest, highest = _turn(t[first : first + units], start[first:], category, count, turned, counts)
        for p in range(size):
            for j in range(by_parameter.shape[1]):
                factor[p, j], factor[size + p, j], slope[p, j], slope[size + p, j] = both_sides(by_parameter[p, j])
        for k in range(lowest, highest):
            for j in range(by_category.shape[1]):
                by_category[k, j] = _category(program, k, factor[:, j], by_category[k, j], by_factor[:, j])
        for unit in range(units):
            for i in range(np.uint64(start[first + unit]), np.uint64(start[first + unit + 1])):
                logp[i] = counts[np.uint64(category[i]), unit]
                if not logp[i] > _UNDERFLOW:
                    logp[i] = _tiny_category(t[first + unit], program, category[i], count[i], used[:, unit])
        for k in range(lowest, highest):
            for j in range(by_category.shape[1]):
                by_category[k, j] = repeat(0.0)
        for p in range(size):
            for j in range(by_parameter.shape[1]):
                by_parameter[p, j] = by_factor[p, j] * slope[p, j] + by_factor[size + p, j] * slope[size + p, j]
                by_factor[p, j] = by_factor[size + p, j] = repeat(0.0)
        for unit in range(units):
            for p in range(size):
                gradient[first + unit, p] += turned[p, unit]
    logs_of_positive(logp[start[0] : start[-1]])
    return 0.0

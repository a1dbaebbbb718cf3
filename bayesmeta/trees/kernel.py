"""The likelihood of any multinomial processing tree.

Φ is most of its cost, and so is computed for a stretch of units at once. Of P parameters, a unit's factor p is Φ(t[p]),
and its factor `_stride(P)` + p is 1 - Φ(t[p]).
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.kernel import BatchKernel
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.normal import both_sides, log_cdf, logs_of_positive
from bayesmeta.numerics.simd import LANES, load, store
from bayesmeta.trees.branches import Branches

_UNDERFLOW, _STRETCH = 1e-250, 64
# Unsigned indices are not checked for counting from the end.
_ONE, _TWO = np.uint64(1), np.uint64(2)


@inline
def _stride(parameters: int) -> int:
    return parameters + _STRETCH + LANES


def program(branches: Branches, categories: int) -> np.ndarray:
    """Where each category starts and the last one ends, the branches by category, and the most that one has.

    A branch is its coefficient, where it ends, and its factors, each as often as its power. Kernels take floats,
    so the whole numbers are stored as their bits.
    """
    powers, size = np.hstack([branches.success, branches.failure]).astype(int), branches.success.shape[1]
    factor = np.append(np.arange(size), _stride.py_func(size) + np.arange(size))
    bits, layout = branches.coefficient.astype(float).view(np.int64), [0] * (categories + 1)
    for category in range(categories):
        layout[category] = len(layout)
        for branch in np.flatnonzero(branches.category == category):
            factors = np.repeat(factor, powers[branch])
            layout += [bits[branch], len(layout) + 2 + len(factors), *factors]
    layout[categories] = len(layout)
    return np.array([*layout, np.bincount(branches.category).max()], np.int64).view(float)


@lean
def _tiny_branches(t: np.ndarray, program: np.ndarray, category: int, branch: np.ndarray) -> tuple[float, float]:
    """Fill in a category's branches over a common scale. Returns their sum, and the log of the probability."""
    layout, number, top, total = program.view(np.int64), 0, -np.inf, 0.0
    at = layout[category]
    while at < layout[category + 1]:
        branch[number] = math.log(program[at])
        for factor in layout[at + 2 : layout[at + 1]]:
            branch[number] += log_cdf(t[factor] if factor < len(t) else -t[factor - _stride(len(t))])
        top, at, number = max(top, branch[number]), layout[at + 1], number + 1
    for b in range(number):
        branch[b] = math.exp(branch[b] - top)
        total += branch[b]
    return total, top + math.log(total) if number else -np.inf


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
    layout, size, stride = program.view(np.uint64), t.shape[1], _stride(t.shape[1])
    work, branch, at_once = scratch(3, 2 * stride), scratch(1, layout[-1])[0], 1 + _STRETCH // size
    factor, slope, used = work[0], work[1], work[2]
    for first in range(0, len(t), at_once):
        units = min(at_once, len(t) - first)
        stretch, by_stretch = view(t, first * size, (units * size,)), view(gradient, first * size, (units * size,))
        for p in range(0, len(stretch), LANES):
            lower, upper, by_lower, by_upper = both_sides(load(stretch, p))
            store(factor, p, lower)
            store(slope, p, by_lower)
            store(factor, stride + p, upper)
            store(slope, stride + p, by_upper)
        for unit in range(first, first + units):
            base = np.uint64((unit - first) * size)
            for i in range(np.uint64(start[unit]), np.uint64(start[unit + 1])):
                begin, last = layout[np.uint64(category[i])], layout[np.uint64(category[i] + 1)]
                at, number, total = begin, np.uint64(0), 0.0
                while at < last:
                    product, end, at = program[at], layout[at + _ONE], at + _TWO
                    while at < end:
                        product, at = product * factor[base + layout[at]], at + _ONE
                    branch[number], total, number = product, total + product, number + _ONE
                logp[i] = total
                if not total >= _UNDERFLOW:
                    total, logp[i] = _tiny_branches(view(t, unit * size, (size,)), program, category[i], branch)
                at, number, scale = begin, np.uint64(0), count[i] / total
                while at < last:
                    share, end, at, number = scale * branch[number], layout[at + _ONE], at + _TWO, number + _ONE
                    while at < end:
                        used[base + layout[at]] += share
                        at += _ONE
        failed, by_failure = used[stride:], slope[stride:]
        for p in range(len(stretch)):
            by_stretch[p] += used[p] * slope[p] + failed[p] * by_failure[p]
            used[p] = failed[p] = 0.0
    logs_of_positive(logp[start[0] : start[-1]])
    return 0.0

"""The likelihood of any multinomial processing tree.

`trees.likelihood.program` lays out the branches. Of P parameters, factor p is Φ(t[p]) and factor P + p is 1 - Φ(t[p]).
"""

import math

import numpy as np

from bayesmeta.numerics.jit import lean
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import both_sides, fast_log, log_cdf
from bayesmeta.numerics.simd import LANES, load, store

_UNDERFLOW = 1e-250
# Unsigned indices are not checked for counting from the end.
_ONE, _TWO = np.uint64(1), np.uint64(2)


@lean
def _tiny_branches(
    t: np.ndarray, program: np.ndarray, first: int, last: int, branch: np.ndarray
) -> tuple[float, float]:
    """Fill in a category's branches over a common scale. Returns their sum, and the log of that scale."""
    layout, at, number, top, total = program.view(np.int64), first, 0, -np.inf, 0.0
    while at < last:
        branch[number] = math.log(program[at])
        for factor in layout[at + 2 : layout[at + 1]]:
            branch[number] += log_cdf(t[factor] if factor < len(t) else -t[factor - len(t)])
        top, at, number = max(top, branch[number]), layout[at + 1], number + 1
    for b in range(number):
        branch[b] = math.exp(branch[b] - top)
        total += branch[b]
    return total, top


@Kernel
def tree_kernel(
    t: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    program: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> None:
    layout, size, work = program.view(np.uint64), len(t), scratch(3, 2 * len(t) + LANES)
    factor, slope, used = work[0], work[1], work[2]
    branch, probability = scratch(1, layout[-1])[0], scratch(1, len(logp))[0]
    for p in range(0, size, LANES):
        lower, upper, by_lower, by_upper = both_sides(load(t, p))
        store(factor[:size], p, lower)
        store(slope[:size], p, by_lower)
        store(factor, size + p, upper)
        store(slope, size + p, by_upper)
    for i in range(len(category)):
        first, last = layout[category[i]], layout[category[i] + 1]
        at, number, total, logp[i] = first, 0, 0.0, 0.0
        while at < last:
            product, end, at = program[at], layout[at + _ONE], at + _TWO
            while at < end:
                product, at = product * factor[layout[at]], at + _ONE
            branch[number], total, number = product, total + product, number + 1
        if not total >= _UNDERFLOW:
            total, logp[i] = _tiny_branches(t, program, np.int64(first), np.int64(last), branch)
        at, number, scale, probability[i] = first, 0, count[i] / total, total
        while at < last:
            share, end, at, number = scale * branch[number], layout[at + _ONE], at + _TWO, number + 1
            while at < end:
                used[layout[at]] += share
                at += _ONE
    for i in range(0, len(logp), LANES):
        store(logp, i, load(logp, i) + fast_log(load(probability, i)))
    for p in range(size):
        gradient[p] += used[p] * slope[p] + used[size + p] * slope[size + p]

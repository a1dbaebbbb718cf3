"""The likelihood of any multinomial processing tree.

`trees.likelihood.program` lays out the branches. Factor 2p is Φ(t[p]), and factor 2p + 1 is 1 - Φ(t[p]).
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.normal import both_sides, log_cdf

_UNDERFLOW = 1e-250


@inline
def _log_branch(t: np.ndarray, layout: np.ndarray, at: int) -> float:
    total = 0.0
    for term in range(at + 2, layout[at + 1]):
        total += log_cdf(t[layout[term] >> 1] * (1 - 2 * (layout[term] & 1)))
    return total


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
    layout, factors = program.view(np.int64), 2 * len(t)
    work = np.empty(2 * factors + len(program))
    factor, slope, branch = work[:factors], work[factors : 2 * factors], work[2 * factors :]
    for p in range(len(t)):
        factor[2 * p], factor[2 * p + 1], slope[2 * p], slope[2 * p + 1] = both_sides(t[p])
    for i in range(len(category)):
        first, last = layout[category[i]], layout[category[i] + 1]
        at, total, top = first, 0.0, 0.0
        while at < last:
            product = program[at]
            for term in range(at + 2, layout[at + 1]):
                product *= factor[layout[term]]
            branch[at], total, at = product, total + product, layout[at + 1]
        if total < _UNDERFLOW:
            at, total, top = first, 0.0, -np.inf
            while at < last:
                top, at = max(top, _log_branch(t, layout, at)), layout[at + 1]
            at = first
            while at < last:
                branch[at] = program[at] * math.exp(_log_branch(t, layout, at) - top)
                total, at = total + branch[at], layout[at + 1]
        logp[i] = top + math.log(total)
        at, scale = first, count[i] / total
        while at < last:
            for term in range(at + 2, layout[at + 1]):
                gradient[layout[term] >> 1] += scale * branch[at] * slope[layout[term]]
            at = layout[at + 1]

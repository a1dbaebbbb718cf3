"""The likelihood of any multinomial processing tree, in logs."""

import math

import numpy as np

from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.normal import cdf_pdf, log_cdf, log_pdf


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
    """`trees.likelihood.program` lays out the branches. Factor 2p is Φ(t[p]), and factor 2p + 1 is 1 - Φ(t[p])."""
    factors = 2 * len(t)
    work = np.empty(2 * factors + int(program[0]))
    for p in range(len(t)):
        rare = 2 * p + (t[p] > 0)
        tail, density = cdf_pdf(-abs(t[p]))
        work[rare ^ 1], work[factors + (rare ^ 1)] = math.log(1 - tail), density / (1 - tail)
        if tail > 1e-200:
            work[rare], work[factors + rare] = math.log(tail), density / tail
        else:
            work[rare] = log_cdf(-abs(t[p]))
            work[factors + rare] = math.exp(log_pdf(t[p]) - work[rare])
        work[factors + 2 * p + 1] *= -1
    for i in range(len(category)):
        first, last = int(program[1 + category[i]]), int(program[2 + category[i]])
        at, branches, top = first, 2 * factors, -np.inf
        while at < last:
            height, end = program[at], at + 3 + 2 * int(program[at + 2])
            for term in range(at + 3, end, 2):
                height += program[term + 1] * work[int(program[term])]
            work[branches], top = height, max(top, height)
            at, branches = end, branches + 1
        at, total = first, 0.0
        for branch in range(2 * factors, branches):
            work[branch] = program[at + 1] * (1.0 if work[branch] == top else math.exp(work[branch] - top))
            total += work[branch]
            at += 3 + 2 * int(program[at + 2])
        logp[i] = top if total == 1 else top + math.log(total)
        at = first
        for branch in range(2 * factors, branches):
            share, end = count[i] * work[branch] / total, at + 3 + 2 * int(program[at + 2])
            for term in range(at + 3, end, 2):
                factor = int(program[term])
                gradient[factor >> 1] += share * program[term + 1] * work[factors + factor]
            at = end

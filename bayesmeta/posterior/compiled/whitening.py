"""One block's random effects from standard normal coordinates, for eight members at a time.

A Gaussian approximation of a member's likelihood has precision Λ and linear term r = h - Λ m, where m is what the
earlier effects expect of it. With the population's precision Q and C Cᵀ = Q + Λ, the effects are
d = C⁻ᵀ (C⁻¹ r + z). That is centred where a member has much data and non-centred where it has little. It is a change
of variables, so a poor approximation costs speed and never accuracy.

Every array but Q holds `lanes`, one per member: vectors as [batch, kind], and matrices as [batch, kind, kind].
"""

import numpy as np

from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.normal import fast_log
from bayesmeta.numerics.simd import LANES, as_lanes, present, repeat, total_of


@inline
def _solve(c: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = C⁻¹ right."""
    for j in range(len(c)):
        rest = right[j]
        for k in range(j):
            rest -= c[j, k] * out[k]
        out[j] = rest * c[j, j]


@inline
def _solve_transposed(c: np.ndarray, out: np.ndarray) -> None:
    """out = C⁻ᵀ out."""
    for j in range(len(c) - 1, -1, -1):
        solved = out[j] = out[j] * c[j, j]
        for k in range(j):
            out[k] -= c[j, k] * solved


@lean
def whiten(
    members: int,
    q: np.ndarray,
    precision: np.ndarray,
    linear: np.ndarray,
    expected: np.ndarray,
    z: np.ndarray,
    factor: np.ndarray,
    centre: np.ndarray,
    d: np.ndarray,
) -> float:
    """Fill in C, with the reciprocals of its diagonal; C⁻¹ r; and d. Adds d to m. Returns the sum of -log|C|."""
    size, terms = len(q), repeat(0.0)
    for batch in range(len(z)):
        c, site, held, logs = factor[batch], precision[batch], present(members, batch), repeat(0.0)
        for j in range(size):
            right, pivot = linear[batch, j], q[j, j] + site[j, j]
            for k in range(size):
                right -= site[j, k] * expected[batch, k]
            for k in range(j):
                pivot -= c[j, k] * c[j, k]
                right -= c[j, k] * centre[batch, k]
            c[j, j] = reciprocal = 1.0 / np.sqrt(pivot)
            for i in range(j + 1, size):
                rest = q[j, i] + site[j, i]
                for k in range(j):
                    rest -= c[i, k] * c[j, k]
                c[i, j] = c[j, i] = rest * reciprocal
            centre[batch, j] = right * reciprocal
            d[batch, j], logs = centre[batch, j] + z[batch, j], logs + fast_log(reciprocal)
        _solve_transposed(c, d[batch])
        terms += held * logs
        for j in range(size):
            expected[batch, j] += d[batch, j]
    return total_of(terms)


@lean
def population(q: np.ndarray, d: np.ndarray, by_d: np.ndarray, by_q: np.ndarray) -> float:
    """The sum of -½ dᵀQd. Fills in its gradients."""
    terms = repeat(0.0)
    for batch in range(len(d)):
        for j in range(len(q)):
            pull = repeat(0.0)
            for k in range(len(q)):
                pull -= q[j, k] * d[batch, k]
            by_d[batch, j] = pull
            terms += 0.5 * d[batch, j] * pull
    for j in range(len(q)):
        for k in range(j + 1):
            moment = repeat(0.0)
            for batch in range(len(d)):
                moment += d[batch, j] * d[batch, k]
            by_q[j, k] = by_q[k, j] = -0.5 * total_of(moment)
    return total_of(terms)


@lean
def carry_back(
    members: int,
    precision: np.ndarray,
    factor: np.ndarray,
    centre: np.ndarray,
    d: np.ndarray,
    by_d: np.ndarray,
    by_z: np.ndarray,
    by_linear: np.ndarray,
    by_expected: np.ndarray,
    by_q: np.ndarray,
) -> None:
    """Fill in the gradients by z, h and m, from those by d and, in `by_expected`, by d + m.

    That by Q gains what comes from running the factorisation backward.
    """
    size = len(by_q)
    work = as_lanes(scratch(2 * size, size * LANES))
    by_sum, twice_by_q = view(work, 0, (size, size)), view(work, size * size, (size, size))
    for batch in range(len(d)):
        c, by_r, held = factor[batch], by_linear[batch], present(members, batch)
        for j in range(size):
            by_d[batch, j] += by_expected[batch, j]
        _solve(c, by_d[batch], by_z[batch])
        for j in range(size):
            by_r[j] = by_z[batch, j]
        _solve_transposed(c, by_r)
        for j in range(size - 1, -1, -1):
            pull = by_expected[batch, j]
            for i in range(size - 1, -1, -1):
                pull -= precision[batch, j, i] * by_r[i]
            by_expected[batch, j] = pull
            for i in range(size - 1, j - 1, -1):
                rest = -d[batch, i] * by_z[batch, j] - by_r[i] * centre[batch, j]
                if i == j:
                    rest -= held * c[j, j]
                for k in range(j + 1, size):
                    rest -= by_sum[i, k] * c[j, k]
                by_sum[i, j] = by_sum[j, i] = rest = rest * c[j, j]
                twice_by_q[j, i] += rest
    for j in range(size):
        for i in range(j, size):
            by_q[i, j] = by_q[j, i] = by_q[j, i] + 0.5 * total_of(twice_by_q[j, i])

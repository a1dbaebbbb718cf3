"""Participants' deviations from standard normal coordinates, for a batch of participants at once.

A Gaussian approximation of a participant's likelihood has precision Λ and linear term r. With the
population's precision Q and C Cᵀ = Q + Λ, the deviation is d = C⁻ᵀ (C⁻¹ r + z). That is centred where a
participant has much data and non-centred where they have little. It is a change of variables, so a poor
approximation costs speed and never accuracy.

Every array but Q holds `lanes`, one per participant.
"""

import numpy as np

from bayesmeta.numerics.jit import lean
from bayesmeta.numerics.normal import fast_log
from bayesmeta.numerics.simd import Lanes, repeat


@lean
def factorise(q: np.ndarray, own: np.ndarray, c: np.ndarray) -> None:
    """Write the Cholesky factor of Q + Λ to c: the reciprocals of its diagonal, and the rest on both sides of it."""
    for j in range(len(c)):
        for i in range(j, len(c)):
            rest = q[j, i] + own[j, i]
            for k in range(j):
                rest -= c[i, k] * c[j, k]
            c[i, j] = c[j, i] = 1.0 / np.sqrt(rest) if i == j else rest * c[j, j]


@lean
def solve(c: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = C⁻¹ right."""
    for j in range(len(c)):
        rest = right[j]
        for k in range(j):
            rest -= c[j, k] * out[k]
        out[j] = rest * c[j, j]


@lean
def solve_transposed(c: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """out = C⁻ᵀ right."""
    for j in range(len(c) - 1, -1, -1):
        rest = right[j]
        for k in range(len(c) - 1, j, -1):
            rest -= c[j, k] * out[k]
        out[j] = rest * c[j, j]


@lean
def population_terms(q: np.ndarray, c: np.ndarray, d: np.ndarray, by_d: np.ndarray) -> Lanes:
    """-½ dᵀQd - log|C|. Sets by_d to -Qd."""
    terms = repeat(0.0)
    for j in range(len(c)):
        pull = repeat(0.0)
        for k in range(len(c)):
            pull -= q[j, k] * d[k]
        by_d[j] = pull
        terms += 0.5 * d[j] * pull + fast_log(c[j, j])
    return terms


@lean
def add_precision_gradient(
    c: np.ndarray,
    d: np.ndarray,
    moved: np.ndarray,
    centre: np.ndarray,
    by_z: np.ndarray,
    by_r: np.ndarray,
    present: Lanes,
    by_sum: np.ndarray,
    by_q: np.ndarray,
) -> None:
    """Add twice the gradient by Q to the upper triangle of by_q, by running `factorise` backward.

    `moved` is the d that the population terms were given, `centre` is C⁻¹ r, and `present` is 1 in the lanes that
    hold a participant. `by_sum` is room for twice the gradient by Q + Λ.
    """
    for j in range(len(c) - 1, -1, -1):
        for i in range(len(c) - 1, j - 1, -1):
            rest = -d[i] * by_z[j] - by_r[i] * centre[j]
            if i == j:
                rest -= present * c[j, j]
            for k in range(len(c) - 1, j, -1):
                rest -= by_sum[i, k] * c[j, k]
            by_sum[i, j] = by_sum[j, i] = rest = rest * c[j, j]
            by_q[j, i] += rest - moved[i] * moved[j]

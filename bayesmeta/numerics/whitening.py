"""Participants' deviations from standard normal coordinates, for a batch of participants at once.

A Gaussian approximation of a participant's likelihood has precision Λ and linear term r. With the
population's precision Q and C Cᵀ = Q + Λ, the deviation is d = C⁻ᵀ (C⁻¹ r + z). That is centred where a
participant has much data and non-centred where they have little. It is a change of variables, so a poor
approximation costs speed and never accuracy.

The last axis of every array runs over the participants, so that the inner loops vectorise.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import jit


@jit
def factorise(q: np.ndarray, own: np.ndarray, c: np.ndarray) -> None:
    """Write the Cholesky factor of Q + Λ to c, with the reciprocals of its diagonal."""
    size, _, lanes = c.shape
    total = np.empty(lanes)
    for j in range(size):
        for i in range(j, size):
            for n in range(lanes):
                total[n] = q[i, j] + own[i, j, n]
            for k in range(j):
                for n in range(lanes):
                    total[n] -= c[i, k, n] * c[j, k, n]
            if i == j:
                for n in range(lanes):
                    c[j, j, n] = 1 / math.sqrt(total[n])
            else:
                for n in range(lanes):
                    c[i, j, n] = total[n] * c[j, j, n]


@jit
def solve(c: np.ndarray, right: np.ndarray, out: np.ndarray, transposed: bool) -> None:
    """out = C⁻¹ right, or C⁻ᵀ right."""
    size, lanes = out.shape
    for step in range(size):
        j = size - 1 - step if transposed else step
        for n in range(lanes):
            out[j, n] = right[j, n]
        for done in range(step):
            k = size - 1 - done if transposed else done
            high, low = max(j, k), min(j, k)
            for n in range(lanes):
                out[j, n] -= c[high, low, n] * out[k, n]
        for n in range(lanes):
            out[j, n] *= c[j, j, n]


@jit
def population_terms(q: np.ndarray, c: np.ndarray, d: np.ndarray, by_d: np.ndarray, people: int) -> float:
    """The sum of -½ dᵀQd - log|C| over the first `people` lanes. Sets by_d to -Qd."""
    size, lanes = d.shape
    total = 0.0
    for j in range(size):
        for n in range(lanes):
            by_d[j, n] = 0.0
        for k in range(size):
            if q[j, k] != 0:
                for n in range(lanes):
                    by_d[j, n] -= q[j, k] * d[k, n]
        for n in range(people):
            total += 0.5 * d[j, n] * by_d[j, n]
        for first in range(0, people, 16):
            product = 1.0
            for n in range(first, min(first + 16, people)):
                product *= c[j, j, n]
            total += math.log(product)
    return total


@jit
def add_precision_gradient(
    c: np.ndarray,
    d: np.ndarray,
    centre: np.ndarray,
    by_z: np.ndarray,
    by_r: np.ndarray,
    people: int,
    by_c: np.ndarray,
    by_q: np.ndarray,
) -> None:
    """Add the gradient by Q, through d, C and -½ dᵀQd, by running `factorise` backward. `centre` is C⁻¹ r."""
    size, lanes = d.shape
    for i in range(size):
        for j in range(i + 1):
            for n in range(lanes):
                by_c[i, j, n] = -d[i, n] * by_z[j, n] - by_r[i, n] * centre[j, n]
    for j in range(size - 1, -1, -1):
        for i in range(size - 1, j - 1, -1):
            if i == j:
                for n in range(lanes):
                    by_c[j, j, n] = 0.5 * (by_c[j, j, n] - c[j, j, n]) * c[j, j, n]
            else:
                for n in range(lanes):
                    by_c[i, j, n] *= c[j, j, n]
                    by_c[j, j, n] -= by_c[i, j, n] * c[i, j, n]
            for k in range(j):
                for n in range(lanes):
                    by_c[i, k, n] -= by_c[i, j, n] * c[j, k, n]
                    by_c[j, k, n] -= by_c[i, j, n] * c[i, k, n]
            total, half = 0.0, (0.5 if i == j else 1.0)
            for n in range(people):
                total += by_c[i, j, n] - half * d[i, n] * d[j, n]
            by_q[i, j] += 0.5 * total
            by_q[j, i] += 0.5 * total

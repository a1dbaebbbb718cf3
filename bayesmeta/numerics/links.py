"""Compiled inverse links, each with its derivative, for use inside kernels."""

import math

import numpy as np

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.normal import cdf_pdf

# A correlation stops at ±.99994. Quadrature cannot resolve a sharper dependence, nor can data.
CORRELATION_LIMIT = 4.0


@jit
def softplus(t: float) -> tuple[float, float]:
    """log(1 + e^t) and its derivative."""
    small = math.exp(-abs(t))
    return max(t, 0.0) + math.log1p(small), (1.0 if t > 0 else small) / (1 + small)


@jit
def correlation(t: float) -> tuple[float, float]:
    """2Φ(t) - 1 and its derivative."""
    cdf, pdf = cdf_pdf(min(max(t, -CORRELATION_LIMIT), CORRELATION_LIMIT))
    return 2 * cdf - 1, (2 * pdf if abs(t) < CORRELATION_LIMIT else 0.0)


@jit
def edges_from_gaps(t: np.ndarray, anchor: int) -> np.ndarray:
    """Ordered criteria between -inf and inf: t[anchor] is a criterion, the others are softplus gaps outward.

    With an anchor of -1 all are gaps, upward from a first edge of zero.
    """
    edges = np.empty(len(t) + 2)
    edges[0], edges[-1] = -np.inf, np.inf
    edges[anchor + 1] = t[anchor] if anchor >= 0 else 0.0
    for i in range(anchor + 1, len(t)):
        edges[i + 1] = edges[i] + softplus(t[i])[0]
    for i in range(anchor - 1, -1, -1):
        edges[i + 1] = edges[i + 2] - softplus(t[i])[0]
    return edges


@jit
def add_gap_gradient(t: np.ndarray, anchor: int, by_edge: np.ndarray, gradient: np.ndarray) -> None:
    """Carry a gradient by the result of `edges_from_gaps` back to t."""
    above, below = 0.0, 0.0
    for i in range(len(t) - 1, anchor, -1):
        above += by_edge[i + 1]
        gradient[i] += above / (1 + math.exp(-t[i]))
    for i in range(anchor):
        below += by_edge[i + 1]
        gradient[i] -= below / (1 + math.exp(-t[i]))
    if anchor >= 0:
        gradient[anchor] += above + below + by_edge[anchor + 1]

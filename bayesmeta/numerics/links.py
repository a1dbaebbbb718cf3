"""Compiled inverse links, each with its derivative, for use inside kernels."""

import numpy as np

from bayesmeta.numerics.jit import jit, lean
from bayesmeta.numerics.normal import cdf_pdf, fast_exp, fast_log
from bayesmeta.numerics.simd import LANES, Lanes, clipped, if_less, load, store

# A correlation stops at ±.99994. Quadrature cannot resolve a sharper dependence, nor can data.
CORRELATION_LIMIT = 4.0


@jit
def softplus(t: Lanes) -> tuple[Lanes, Lanes]:
    """log(1 + e^t) and its derivative."""
    small = fast_exp(-abs(t))
    series = small * (1.0 - small * (0.5 - small * (1 / 3 - 0.25 * small)))
    rest = if_less(small, 5e-4, series, fast_log(1.0 + small))
    return if_less(t, 0.0, 0.0, t) + rest, if_less(t, 0.0, small, 1.0) / (1.0 + small)


@jit
def correlation(t: Lanes) -> tuple[Lanes, Lanes]:
    """2Φ(t) - 1 and its derivative."""
    cdf, pdf = cdf_pdf(clipped(t, CORRELATION_LIMIT))
    return 2.0 * cdf - 1.0, if_less(abs(t), CORRELATION_LIMIT, 2.0 * pdf, 0.0)


@lean
def edges_from_gaps(t: np.ndarray, anchor: int, edges: np.ndarray, slope: np.ndarray) -> None:
    """Fill in ordered criteria between -inf and inf, and the slope of each gap.

    t[anchor] is a criterion, and the others are softplus gaps outward. With an anchor of -1 all are gaps, upward
    from a first edge of zero.
    """
    for i in range(0, len(t), LANES):
        gap, rise = softplus(load(t, i))
        store(edges, i + 1, gap)
        store(slope, i, rise)
    edges[0], edges[len(t) + 1] = -np.inf, np.inf
    edges[anchor + 1] = t[anchor] if anchor >= 0 else 0.0
    for i in range(anchor + 1, len(t)):
        edges[i + 1] += edges[i]
    for i in range(anchor - 1, -1, -1):
        edges[i + 1] = edges[i + 2] - edges[i + 1]


@lean
def add_gap_gradient(slope: np.ndarray, anchor: int, by_edge: np.ndarray, gradient: np.ndarray) -> None:
    """Carry a gradient by the edges of `edges_from_gaps` back to t."""
    above, below = 0.0, 0.0
    for i in range(len(gradient) - 1, anchor, -1):
        above += by_edge[i + 1]
        gradient[i] += above * slope[i]
    for i in range(anchor):
        below += by_edge[i + 1]
        gradient[i] -= below * slope[i]
    if anchor >= 0:
        gradient[anchor] += above + below + by_edge[anchor + 1]

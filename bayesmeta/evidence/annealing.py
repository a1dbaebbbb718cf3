"""Paths between a Gaussian and a posterior.

In coordinates ξ in which the Gaussian is standard, the posterior is exp(-|ξ|² / 2 + excess). A path passes through the
densities with β · excess in its place, moving by Hamiltonian Monte Carlo at each. Its work is the sum of Δβ · excess.
"""

import math
from typing import Any

import numpy as np

from bayesmeta.numerics.jit import jit, lean
from bayesmeta.numerics.memory import call_at
from bayesmeta.posterior.metric import stretch_along

_JITTER = 0.3


@lean
def _excess(target: Any, xi: np.ndarray, point: np.ndarray, gradient: np.ndarray) -> float:
    address, context, centre, (scale, axes, stretch) = target
    for i in range(len(xi)):
        point[i] = xi[i]
    stretch_along(axes, stretch, point)
    for i in range(len(xi)):
        point[i] = centre[i] + scale[i] * point[i]
    total = call_at(address, (context, len(xi), point.ctypes.data, gradient.ctypes.data))
    for i in range(len(xi)):
        gradient[i] *= scale[i]
    stretch_along(axes, stretch, gradient)
    for i in range(len(xi)):
        total, gradient[i] = total + 0.5 * xi[i] * xi[i], gradient[i] + xi[i]
    return total if math.isfinite(total) else -np.inf


@jit
def anneal(target: Any, betas: np.ndarray, leaps: int, seed: int, xi: np.ndarray) -> tuple[float, float]:
    """Move ξ along a path. Returns its work, and the mean acceptance rate.

    A move is a quarter turn of the Gaussian's own motion, which is exact, with so many `leaps` between kicks.
    """
    np.random.seed(seed)  # noqa: NPY002
    size, room = len(xi), np.empty((5, len(xi)))
    point, gradient, moved, force, momentum = room[0], room[1], room[2], room[3], room[4]
    excess, accepted = _excess(target, xi, point, gradient), 0.0
    work = (betas[1] - betas[0]) * excess
    for k in range(1, len(betas) - 1):
        beta, angle = betas[k], math.pi / 2 / leaps * (1 + _JITTER * (2 * np.random.random() - 1))  # noqa: NPY002
        cosine, sine, gain, reached = math.cos(angle), math.sin(angle), -beta * excess, excess
        for i in range(size):
            moved[i], force[i], momentum[i] = xi[i], gradient[i], np.random.standard_normal()  # noqa: NPY002
            gain += 0.5 * (moved[i] ** 2 + momentum[i] ** 2)
        for leap in range(leaps):
            kick = beta * angle * (1.0 if leap else 0.5)
            for i in range(size):
                pushed = momentum[i] + kick * force[i]
                moved[i], momentum[i] = cosine * moved[i] + sine * pushed, cosine * pushed - sine * moved[i]
            reached = _excess(target, moved, point, force)
            if reached == -np.inf:
                break
        gain += beta * reached
        for i in range(size):
            gain -= 0.5 * (moved[i] ** 2 + (momentum[i] + 0.5 * beta * angle * force[i]) ** 2)
        if gain > -700:
            accepted += math.exp(min(gain, 0.0))
        if math.log(np.random.random()) < gain:  # noqa: NPY002
            excess = reached
            for i in range(size):
                xi[i], gradient[i] = moved[i], force[i]
        work += (betas[k + 1] - beta) * excess
    return work, accepted / max(len(betas) - 2, 1)

"""The linear map under which the posterior is nearest to a standard normal in Fisher divergence.

It follows from the spread of the draws and of their gradients (Seyboldt, Carlson and Carpenter, 2026).
"""

from typing import NamedTuple

import numpy as np

from bayesmeta.numerics.jit import lean

# The draws' worth of belief that no axis needs a stretch; the most axes; and the least stretch worth having.
_BELIEF, _MOST_AXES, _LEAST = 20, 20, 1.3


def _root(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * np.sqrt(values)) @ vectors.T


@lean
def stretch_along(axes: np.ndarray, stretch: np.ndarray, vector: np.ndarray) -> None:
    for k in range(len(axes)):
        along = 0.0
        for i in range(axes.shape[1]):
            along += axes[k, i] * vector[i]
        for i in range(axes.shape[1]):
            vector[i] += along * (stretch[k] - 1) * axes[k, i]


class Metric(NamedTuple):
    """Stretch along the orthonormal axes[axis, one of the first coordinates], then scale each coordinate."""

    scale: np.ndarray
    axes: np.ndarray
    stretch: np.ndarray

    @classmethod
    def diagonal(cls, scale: np.ndarray) -> "Metric":
        return cls(scale, np.zeros((0, 0)), np.zeros(0))

    def rescaled(self, spread: np.ndarray, steepness: np.ndarray) -> "Metric":
        """From each coordinate's variance, and its gradient's. One that has not moved keeps its scale."""
        with np.errstate(all="ignore"):
            scale = (spread / steepness) ** 0.25
        return self.diagonal(np.where(np.isfinite(scale) & (scale > 0), scale, self.scale))

    def stretched(self, points: np.ndarray, gradients: np.ndarray) -> "Metric":
        """From the first coordinates of points[draw, coordinate], and of their gradients."""
        scale = self.scale[: points.shape[1]]
        scaled = [each - each.mean(axis=0) for each in (points / scale, gradients * scale)]
        basis = np.linalg.qr(np.vstack(scaled).T)[0]
        spread, steepness = (each.T @ each + _BELIEF * np.eye(each.shape[1]) for each in np.array(scaled) @ basis)
        with np.errstate(all="ignore"):
            root = _root(steepness)
            wanted = np.nan_to_num(
                np.linalg.solve(root, np.linalg.solve(root, _root(np.nan_to_num(root @ spread @ root))).T)
            )
            values, vectors = np.linalg.eigh(wanted)
            size = np.where(values > 0, np.abs(np.log(values)) / 2, 0)
        kept = [k for k in np.argsort(-size)[:_MOST_AXES] if size[k] > np.log(_LEAST)]
        return Metric(self.scale, np.ascontiguousarray((basis @ vectors[:, kept]).T), np.sqrt(values[kept]))

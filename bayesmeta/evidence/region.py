"""Linear constraints on the coefficients, and their probability under the normal prior."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr


@dataclass(frozen=True, eq=False)
class Region:
    """Each row of `matrix @ coefficients + offset` is zero where `equal`, and positive elsewhere."""

    matrix: np.ndarray
    offset: np.ndarray
    equal: np.ndarray

    def values(self, coefficient: np.ndarray) -> np.ndarray:
        return coefficient @ self.matrix.T + self.offset

    def violation(self, row: int) -> "Region":
        """The half-space in which one inequality fails."""
        return Region(-self.matrix[[row]], -self.offset[[row]], np.zeros(1, bool))

    @property
    def is_empty(self) -> bool:
        """Whether no coefficients meet every constraint with room to spare."""
        if len(self.offset) == 1:
            return False
        from scipy.optimize import linprog

        rows, equal = np.column_stack([-self.matrix, ~self.equal]), self.equal
        objective, bounds = (
            np.append(np.zeros(self.matrix.shape[1]), -1),
            [(None, None)] * self.matrix.shape[1] + [(None, 1)],
        )
        found = linprog(objective, rows[~equal], self.offset[~equal], rows[equal], self.offset[equal], bounds)
        return bool(not found.success or found.x[-1] < 1e-7)

    def log_prior(self, mean: np.ndarray, sd: np.ndarray) -> float:
        """The log density of the equalities at zero, plus the log probability of the inequalities given them."""
        from scipy.sparse.csgraph import connected_components

        centre, covariance = self.values(mean), (self.matrix * sd**2) @ self.matrix.T
        equal, rest, total = self.equal, ~self.equal, 0.0
        if equal.any():
            among_equal = covariance[np.ix_(equal, equal)]
            gain = np.linalg.solve(among_equal, covariance[equal]).T
            total -= 0.5 * (
                centre[equal] @ np.linalg.solve(among_equal, centre[equal])
                + np.linalg.slogdet(2 * np.pi * among_equal)[1]
            )
            centre, covariance = centre - gain @ centre[equal], covariance - gain @ covariance[equal]
        centre, covariance = centre[rest], covariance[np.ix_(rest, rest)]
        parts, part = connected_components(np.abs(covariance) > 1e-12)
        return float(
            total + sum(_log_orthant(centre[part == i], covariance[np.ix_(part == i, part == i)]) for i in range(parts))
        )


def _log_orthant(centre: np.ndarray, covariance: np.ndarray) -> float:
    if len(centre) == 1:
        variance = covariance[0, 0]
        return float(log_ndtr(centre[0] / np.sqrt(variance))) if variance > 1e-12 else 0.0 if centre[0] > 0 else -np.inf
    from scipy.stats import multivariate_normal

    with np.errstate(divide="ignore"):
        share = multivariate_normal.cdf(
            centre, cov=covariance, allow_singular=True, maxpts=100_000, abseps=1e-12, rng=0
        )
        return float(np.log(share if share > 1e-15 else 0.0))

"""Linear constraints on a basis of quantities, and that of the coefficients, whose normal prior gives exact answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws

#: From values[..., row], their log density.
type LogDensity = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class Region:
    """Each row of `matrix @ quantities + offset` is zero where `equal`, and positive elsewhere."""

    basis: "Basis"
    matrix: np.ndarray
    offset: np.ndarray
    equal: np.ndarray

    def values(self, draws: Draws) -> np.ndarray:
        return self.basis.quantities(draws) @ self.matrix.T + self.offset

    def violation(self, row: int) -> "Region":
        """The half-space in which one inequality fails."""
        return Region(self.basis, -self.matrix[[row]], -self.offset[[row]], np.zeros(1, bool))

    def tie(self, rows: np.ndarray) -> "Region":
        """Where these rows are zero."""
        return Region(self.basis, self.matrix[rows], self.offset[rows], np.ones(len(rows), bool))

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


def log_normal(x: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    return -0.5 * ((x @ np.linalg.inv(covariance) * x).sum(axis=-1) + np.linalg.slogdet(2 * np.pi * covariance)[1])


class Basis:
    """The coefficients."""

    def __init__(self, design: Design) -> None:
        self.design = design

    def quantities(self, draws: Draws) -> np.ndarray:
        return draws.coefficient

    def inputs(self, region: Region) -> np.ndarray:
        """A mask of what the region depends on: among the coefficients, or among all of `Draws.population`."""
        return np.asarray(region.matrix.any(axis=0))

    def linearised(self, region: Region, draws: Draws, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows as weights on the `inputs` that are used and an offset, as nearly as can be among these draws."""
        return region.matrix, region.offset

    def _moments(self, region: Region, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return region.matrix @ self.design.prior_mean + region.offset, (region.matrix * sd**2) @ region.matrix.T

    def prior_density(self, region: Region) -> tuple[LogDensity, np.ndarray]:
        """That of the rows' values, and their correlation."""
        centre, covariance = self._moments(region, self.design.prior_sd)
        sd = np.sqrt(np.diag(covariance))
        return lambda values: log_normal(values - centre, covariance), covariance / np.outer(sd, sd)

    def log_prior(self, region: Region, sd: np.ndarray) -> float:
        """The log density of the equalities at zero, plus the log probability of the inequalities given them.

        `sd` has the coefficients' prior SDs.
        """
        from scipy.sparse.csgraph import connected_components

        (centre, covariance), equal, rest, total = self._moments(region, sd), region.equal, ~region.equal, 0.0
        if equal.any():
            among_equal = covariance[np.ix_(equal, equal)]
            gain = np.linalg.solve(among_equal, covariance[equal]).T
            total += float(log_normal(centre[equal], among_equal))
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

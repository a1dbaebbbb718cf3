"""The prior on the traits' covariance: its form in the sampler's coordinates, and direct draws from it.

Scaled inverse Wishart. The covariance is diag(η) Σ diag(η) with Σ⁻¹ ~ Wishart(I, K + 1). A Wishart's
diagonal is χ² with K + 1 degrees of freedom, independent of its correlation matrix R, which is uniform.
So the prior is a uniform R, and independent *conditional* SDs w = |η| / χ, where w = s / sqrt(v) and
v = diag(R⁻¹). The density of log w is a convolution, tabulated once; η and χ need not be sampled.

LKJ(shape). The traits' own correlation matrix has determinant 1 / (|R| Π v), and moving from it to R has the
Jacobian (|R| Π sqrt(v))^-(K + 1). The total SDs s have the prior that is given for η.

Each block of correlated traits has such a prior, with its own K.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from bayesmeta.design.priors import Prior, sample_sizes
from bayesmeta.errors import InputError
from bayesmeta.numerics.covariance import TABLE_SIZE, TABLE_START, TABLE_STEP, CovariancePrior

_GRID = TABLE_START + TABLE_STEP * np.arange(TABLE_SIZE)


def lkj_shape(name: str) -> float | None:
    """The shape in a name such as `lkj(2)`, or None for the inverse Wishart."""
    if match := re.fullmatch(r"lkj(?:\((\d*\.?\d+)\))?", name.lower().replace(" ", "")):
        if (shape := float(match[1] or 1)) > 0:
            return shape
    elif re.sub(r"[\s_-]", "", name.lower()) == "inversewishart":
        return None
    raise InputError(f"covariance cannot be {name!r}. Choose inverse-wishart, lkj, or lkj with a shape, as in lkj(2).")


@cache
def _conditional_table(prior: Prior, freedom: int) -> np.ndarray:
    """Log density and slope of log(|η| / χ) on the grid."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    coarse = np.linspace(TABLE_START - 8, np.log(prior.largest), 120)
    edges = np.union1d(coarse, np.log(np.linspace(0, prior.largest, 30)[1:]))
    log_eta = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
    log_weight = np.log(np.outer(np.maximum(np.diff(edges), 1e-300), weights).ravel())
    log_chi = log_eta - _GRID[:, None]
    square = np.exp(2 * log_chi)
    terms = log_weight + prior.log_size_density(np.exp(log_eta))[0] + freedom * log_chi - square / 2
    top = terms.max(axis=1)
    share = np.exp(np.maximum(terms - top[:, None], -50))
    return np.column_stack([top + np.log(share.sum(axis=1)), ((square - freedom) * share).sum(1) / share.sum(1)])


def sd_tables(priors: Sequence[Prior]) -> np.ndarray:
    """Log density and slope of log SD on the grid, for SDs that have these priors themselves."""
    if any(prior.kind == "uniform" for prior in priors):
        raise InputError("A uniform prior is only for eta under the inverse Wishart. Use halfnormal or exponential.")
    tables = [np.column_stack(prior.log_size_density(np.exp(_GRID))) for prior in priors]
    return np.array(tables).reshape(len(priors), TABLE_SIZE, 2)


@dataclass(frozen=True, eq=False)
class Covariance:
    """Traits with the same `block` may correlate. `shape` is None for the scaled inverse Wishart."""

    block: np.ndarray
    spread: tuple[Prior, ...]
    shape: float | None

    @property
    def together(self) -> np.ndarray:
        return self.block[:, None] == self.block

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """Rows and columns, below the diagonal, of the free correlations."""
        return np.nonzero(np.tril(self.together, -1))

    def in_order(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pair's later and earlier place in this order, and the traits of its block from the earlier on."""
        ends = np.argsort(order)[np.array(self.pairs)]
        later, earlier = np.maximum(*ends), np.minimum(*ends)
        return later, earlier, np.triu(self.together[np.ix_(order, order)]).sum(axis=1)[earlier]

    def compiled(self, order: np.ndarray) -> CovariancePrior:
        """The prior in coordinates that take the traits in this order."""
        later, earlier, remaining = self.in_order(order)
        pair = np.full(self.together.shape, -1)
        pair[later, earlier] = np.arange(len(later))
        spread = [self.spread[k] for k in order]
        size, uniform = self.together.sum(axis=1)[order], remaining.astype(float)
        if self.shape is None:
            tables = [_conditional_table(prior, int(k) + 1) for prior, k in zip(spread, size, strict=True)]
            table = np.reshape(tables, (-1, TABLE_SIZE, 2))
            return CovariancePrior(order, pair, uniform, np.zeros(len(size)), 1.0, table)
        weight = uniform - 2 * (self.shape + size[earlier])
        return CovariancePrior(order, pair, weight, 0.5 - self.shape - size / 2, 0.0, sd_tables(spread))

    def sample(self, rng: np.random.Generator, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Total SDs and correlation matrices, drawn as the prior is stated."""
        from scipy.stats import wishart

        sigma = np.zeros((draws, *self.together.shape))
        for block in np.unique(self.block):
            members = np.flatnonzero(self.block == block)
            size = len(members)
            freedom = size + 1 if self.shape is None else size - 1 + 2 * self.shape
            drawn = np.reshape(wishart.rvs(freedom, np.eye(size), draws, rng), (draws, size, size))
            sigma[:, members[:, None], members] = np.linalg.inv(drawn) if self.shape is None else drawn
        own = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2))
        eta = sample_sizes(self.spread, rng, draws)
        return eta * (own if self.shape is None else 1), sigma / own[:, :, None] / own[:, None, :]

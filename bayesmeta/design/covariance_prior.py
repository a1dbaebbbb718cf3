"""The prior on the traits' covariance: its form in the sampler's coordinates, and direct draws from it.

Scaled inverse Wishart. The covariance is diag(η) Σ diag(η) with Σ⁻¹ ~ Wishart(I, K + 1). A Wishart's
diagonal is χ² with K + 1 degrees of freedom, independent of its correlation matrix R, which is uniform.
So the prior is a uniform R, and independent *conditional* SDs w = |η| / χ, where w = s / sqrt(v) and
v = diag(R⁻¹). The density of log w is a convolution, tabulated once; η and χ need not be sampled.

In terms of the traits' own correlation matrix C, v = diag(C⁻¹), and the uniform R has the density
(|C| Π sqrt(v))^-(K + 1).

Tapered. The same, times exp(-Σ (s / 3)⁴). The inverse Wishart gives one SD in a hundred more than 10 on the link scale,
where the likelihoods of some models have steps and several modes.

LKJ(shape). C has the density |C|^(shape - 1), and the total SDs s have the prior that is given for η.

Each block of correlated traits has such a prior, with its own K.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import betaln, logsumexp

from bayesmeta.design.priors import Prior, sample_sizes
from bayesmeta.errors import InputError
from bayesmeta.numerics.interpolation import GRID, TABLE_SIZE, TABLE_START, TABLE_STEP

TAPERED, TAPER = "tapered", 3.0
_TAPER_DRAWS = 3000


def lkj_shape(name: str) -> float | None:
    """The shape in a name such as `lkj(2)`, or None for the inverse Wishart."""
    if match := re.fullmatch(r"lkj(?:\((\d*\.?\d+)\))?", name.lower().replace(" ", "")):
        if (shape := float(match[1] or 1)) > 0:
            return shape
    elif re.sub(r"[\s_-]", "", name.lower()) in ("inversewishart", TAPERED):
        return None
    raise InputError(
        f"covariance cannot be {name!r}. Choose inverse-wishart, tapered, lkj, or lkj with a shape, as in lkj(2)."
    )


@cache
def _conditional_table(prior: Prior, freedom: int) -> np.ndarray:
    """Log density and slope of log(|η| / χ) on the grid."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    coarse = np.linspace(TABLE_START - 8, np.log(prior.largest), 120)
    edges = np.union1d(coarse, np.log(np.linspace(0, prior.largest, 30)[1:]))
    log_eta = (edges[:-1, None] + np.diff(edges)[:, None] * (nodes + 1) / 2).ravel()
    log_weight = np.log(np.outer(np.maximum(np.diff(edges), 1e-300), weights).ravel())
    log_chi = log_eta - GRID[:, None]
    square = np.exp(2 * log_chi)
    terms = log_weight + prior.log_size_density(np.exp(log_eta))[0] + freedom * log_chi - square / 2
    top = terms.max(axis=1)
    share = np.exp(np.maximum(terms - top[:, None], -50))
    return np.column_stack([top + np.log(share.sum(axis=1)), ((square - freedom) * share).sum(1) / share.sum(1)])


def _table(prior: Prior, size: int, shape: float | None) -> np.ndarray:
    if shape is None:
        return _conditional_table(prior, size + 1)
    return np.column_stack(prior.log_size_density(np.exp(GRID)))


@dataclass(frozen=True, eq=False)
class Covariance:
    """Traits with the same `block` may correlate. `shape` is None for the scaled inverse Wishart.

    `taper` is the reciprocal of the SD at which the prior tapers off, or 0.
    """

    block: np.ndarray
    spread: tuple[Prior, ...]
    shape: float | None
    taper: float

    @classmethod
    def of(cls, keys: list[str], spread: Sequence[Prior], shape: float | None, taper: float = 0.0) -> "Covariance":
        """With a block for each distinct key."""
        if shape is not None and any(prior.kind == "uniform" for prior in spread):
            raise InputError(
                "A uniform prior is only for eta under the inverse Wishart. Use halfnormal or exponential."
            )
        return cls(np.array([keys.index(key) for key in keys], np.int64), tuple(spread), shape, taper)

    def take(self, traits: np.ndarray) -> "Covariance":
        return Covariance(self.block[traits], tuple(self.spread[k] for k in traits), self.shape, self.taper)

    @property
    def blocks(self) -> list[np.ndarray]:
        """The traits of each block."""
        return [np.flatnonzero(self.block == block) for block in np.unique(self.block)]

    @property
    def together(self) -> np.ndarray:
        return self.block[:, None] == self.block

    @property
    def pairs(self) -> tuple[np.ndarray, ...]:
        """Rows and columns, below the diagonal, of the free correlations."""
        return np.nonzero(np.tril(self.together, -1))

    @property
    def tables(self) -> np.ndarray:
        """[trait, knot, value or slope]: the log density of log w under the inverse Wishart, and else of log s."""
        tables = [
            _table(prior, int(size), self.shape)
            for prior, size in zip(self.spread, self.together.sum(axis=1), strict=True)
        ]
        return np.reshape(tables, (-1, TABLE_SIZE, 2))

    @property
    def pair_weights(self) -> np.ndarray:
        """With tanh(y) a pair's partial correlation in R, or under LKJ in C, y has the density cosh(y)^-weight."""
        return np.triu(self.together).sum(axis=1)[self.pairs[1]] + 2 * ((self.shape or 1.0) - 1)

    @property
    def log_volume(self) -> float:
        """The log of the integral of those densities."""
        return float(betaln(self.pair_weights / 2, 0.5).sum())

    @property
    def log_total(self) -> float:
        """The same for the `tables`."""
        return float((logsumexp(self.tables[..., 0], axis=1) + np.log(TABLE_STEP)).sum())

    def log_untapered(self, rng: np.random.Generator) -> tuple[float, float]:
        """The log of the share of the prior that the taper leaves, and its Monte Carlo error."""
        if not self.taper or not len(self.block):
            return 0.0, 0.0
        drawn = (self.take(members).untapered(rng, _TAPER_DRAWS)[0] for members in self.blocks)
        left = np.array([np.exp(-((self.taper * sd) ** 4).sum(axis=1)) for sd in drawn])
        share = left.mean(axis=1)
        return float(np.log(share).sum()), float(np.sqrt((left.var(axis=1) / share**2).sum() / _TAPER_DRAWS))

    def inflation(self, correlation: np.ndarray) -> np.ndarray | float:
        """[..., trait]: each SD over the size whose density is tabulated."""
        if self.shape is not None:
            return 1.0
        return np.sqrt(np.diagonal(np.linalg.inv(self.matrix(correlation)), axis1=-2, axis2=-1))

    def log_sd_density(self, sd: np.ndarray, inflation: np.ndarray | float) -> np.ndarray:
        """Of the logs of sd[draw, trait], given their correlations and up to a constant."""
        total = -((self.taper * sd) ** 4).sum(axis=1)
        for x, table in zip(np.log(sd / inflation).T, self.tables, strict=True):
            total += np.interp(x, GRID, table[:, 0]) + table[0, 1] * np.minimum(x - GRID[0], 0)
        return total

    def matrix(self, correlation: np.ndarray) -> np.ndarray:
        """[..., trait, trait] from correlation[..., pair]."""
        size, (rows, columns) = len(self.block), self.pairs
        matrix = np.zeros((*correlation.shape[:-1], size, size)) + np.eye(size)
        matrix[..., rows, columns] = matrix[..., columns, rows] = correlation
        return matrix

    def root(self, sd: np.ndarray, correlation: np.ndarray) -> np.ndarray:
        """The Cholesky factor [..., trait, trait] of the covariance."""
        return np.linalg.cholesky(self.matrix(correlation)) * sd[..., None]

    def passes(self, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A random mask, by which rejection sampling applies the taper."""
        return rng.exponential(size=sd.shape) > (self.taper * sd) ** 4 if self.taper else np.ones(sd.shape, bool)

    def sample(self, rng: np.random.Generator, draws: int) -> tuple[np.ndarray, np.ndarray]:
        """Total SDs [draw, trait] and correlations [draw, pair], drawn as the prior is stated."""
        (sd, correlation), block_of_pair = self.untapered(rng, draws), self.block[self.pairs[0]]
        for members in self.blocks:
            pairs, again = np.flatnonzero(block_of_pair == self.block[members[0]]), np.arange(draws)
            while len(again := again[~self.passes(sd[np.ix_(again, members)], rng).all(axis=1)]):
                redrawn = self.take(members).untapered(rng, len(again))
                sd[np.ix_(again, members)], correlation[np.ix_(again, pairs)] = redrawn
        return sd, correlation

    def untapered(self, rng: np.random.Generator, draws: int) -> tuple[np.ndarray, np.ndarray]:
        from scipy.stats import wishart

        scale, correlation = np.empty((draws, len(self.block))), np.empty((draws, len(self.pairs[0])))
        for members in self.blocks:
            size = len(members)
            freedom = size + 1 if self.shape is None else size - 1 + 2 * self.shape
            drawn = np.reshape(wishart.rvs(freedom, np.eye(size), draws, rng), (draws, size, size))
            sigma, (rows, columns) = np.linalg.inv(drawn) if self.shape is None else drawn, np.tril_indices(size, -1)
            scale[:, members] = root = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2))
            inside = self.block[self.pairs[0]] == self.block[members[0]]
            correlation[:, inside] = sigma[:, rows, columns] / root[:, rows] / root[:, columns]
        return sample_sizes(self.spread, rng, draws) * (scale if self.shape is None else 1), correlation

"""Posterior probabilities of regions far in the tail, by umbrella sampling.

Counting draws fails where no draw falls. Each rung of the ladder samples the posterior again, tilted a little
further toward the region by a known smooth penalty. All runs, the fit's own included, are then pooled with
the weights that undo the tilts (the multistate Bennett estimator). The same weights, times a ratio of priors,
give the answer under other priors. Errors come from leaving out one stretch of the chains at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit, logsumexp

from bayesmeta.design.draws import Draws
from bayesmeta.evidence.region import Region
from bayesmeta.posterior.compiled.inputs import Coefficients
from bayesmeta.posterior.progress import Report
from bayesmeta.posterior.sampling import Budget, sample

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

PRECISION = 0.12
_FEWEST_HITS = 60
_BLOCKS_PER_CHAIN = 5
# A new rung keeps this share of the last one's effective draws.
_OVERLAP = 0.12
# In a Gaussian tail that moves it by 1.5 posterior SDs, and so by less than this.
_STRIDE = 2

#: From log weights of the pooled draws, which sum to one: a log probability or density.
Estimator = Callable[[np.ndarray], float]


class Estimate(NamedTuple):
    value: float
    error: float


def _distances(prior: Coefficients, values: np.ndarray) -> np.ndarray:
    return values[..., : prior.tilt.shape[1]] @ prior.tilt.T + prior.tilt_offset


def _log_density(prior: Coefficients, values: np.ndarray) -> np.ndarray:
    """At values that start as `Draws.population` does, up to the prior of the SDs and correlations."""
    penalty = np.logaddexp(0, -_distances(prior, values)) @ prior.tilt_strength
    return -0.5 * (((values[..., : len(prior.mean)] - prior.mean) / prior.sd) ** 2).sum(axis=-1) - penalty


def _change(old: Coefficients, new: Coefficients, coefficient: np.ndarray) -> tuple[float, np.ndarray]:
    """What a new prior adds to the log density of one without a tilt, and the gradient of that."""
    slope = (expit(-_distances(new, coefficient)) * new.tilt_strength) @ new.tilt
    slope -= (coefficient - old.mean) * (new.sd**-2 - old.sd**-2)
    return float(_log_density(new, coefficient) - _log_density(old, coefficient)), slope


def effective_share(log_weight: np.ndarray) -> float:
    return float(np.exp(2 * logsumexp(log_weight) - logsumexp(2 * log_weight)) / len(log_weight))


def _log_mixture(log_density: np.ndarray, sizes: np.ndarray, constants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log density of all runs mixed, at each draw, with the runs' log normalising constants solved for."""
    for _ in range(2000):
        terms = log_density + (np.log(sizes) - constants)[:, None]
        top = terms.max(axis=0)
        share = np.exp(terms - top)
        total = share.sum(axis=0)
        share /= total
        excess = share.sum(axis=1) - sizes
        if np.abs(excess).max() < 1e-4:
            break
        if np.abs(excess / sizes).max() > 0.3:
            constants = constants + np.log(np.maximum(excess / sizes + 1, 1e-12))
        else:
            constants = constants + np.linalg.lstsq(np.diag(excess + sizes) - share @ share.T, excess, rcond=1e-12)[0]
    return top + np.log(total), constants


@dataclass
class Ladder:
    """The runs so far, each a prior with its draws. `pooled` has them end to end, and a rung has `draws` per chain.

    A saved fit does not hold the code of additions to its PyMC model, and so gets no rungs.
    """

    fit: "Sampled"
    rungs: int
    report: Report
    draws: int = 500

    def __post_init__(self) -> None:
        if self.fit.additions and not self.fit.extended:
            self.rungs = 0
        self._base = self.fit.model.compiled.posterior.coefficients
        self._priors = [self._base]
        self._runs = [self.fit.draws.without_people()]
        self._own = self._runs[0].flat()
        self.trouble = False
        self._pool()

    def _pool(self) -> None:
        self.pooled = Draws.joined([run.flat() for run in self._runs])
        shapes = [run.coefficient.shape[:2] for run in self._runs]
        block = np.concatenate([np.arange(c * n) * _BLOCKS_PER_CHAIN // n for c, n in shapes])
        run = np.repeat(np.arange(len(shapes)), [c * n for c, n in shapes])
        density = np.array([_log_density(prior, self.pooled.population) for prior in self._priors])
        whole, constants = _log_mixture(density, np.bincount(run), np.zeros(len(shapes)))
        self._mixtures = np.full((block.max() + 2, len(run)), np.inf)
        self._mixtures[0] = whole
        for left_out, mixture in enumerate(self._mixtures[1:]):
            kept = block != left_out
            mixture[kept] = _log_mixture(density[:, kept], np.bincount(run[kept]), constants)[0]

    def log_weights(self, sd: np.ndarray | None = None) -> np.ndarray:
        """Normalised [all draws or all but one block, draw], for the fit's prior or one with these SDs."""
        weights = (
            _log_density(self._base if sd is None else self._base._replace(sd=sd), self.pooled.coefficient)
            - self._mixtures
        )
        return weights - logsumexp(weights, axis=1, keepdims=True)

    def estimate(self, estimator: Estimator, sd: np.ndarray | None = None) -> Estimate:
        with np.errstate(all="ignore"):
            whole, *parts = map(estimator, self.log_weights(sd))
            error = np.sqrt((len(parts) - 1) * np.var(parts))
        return Estimate(whole, float(error) if np.isfinite(error) else np.inf)

    def add(self, prior: Coefficients) -> None:
        """Sample under another prior, and pool."""
        fit, number, added = self.fit, len(self._runs), len(self.fit.additions.labels)
        design, sizes = fit.model.design, Draws.sizes(fit.model.design)
        tilt = partial(_change, self._base, prior)
        run = sample(
            fit.extended.space(tilt) if fit.extended else fit.model.compiled.under(prior).space,
            lambda vectors: ([""] * prior.tilt.shape[1], vectors[..., added:]),
            np.random.SeedSequence([fit.seed, number]),
            Budget(self.draws, self.draws, attempts=1),
            lambda _, done, total: self.report(f"Bayes factor, extra run {number}", done, total),
            head=added + prior.tilt.shape[1],
            width=added + sum(sizes.values()) - sizes["deviation"],
            first_attempt=fit.attempt,
        )
        self.trouble |= not run.convergence.worst_r_hat < 1.1 or run.statistics["diverging"].mean() > 0.01
        self._priors.append(prior)
        self._runs.append(Draws.from_vectors(run.vectors[..., added:], design).without_people())
        self._pool()

    def widen(self, sd: np.ndarray) -> None:
        """Repeat the last run under a wider prior."""
        self.add(self._priors[-1]._replace(sd=sd))

    def nearness(self, region: Region, draws: Draws) -> np.ndarray:
        """The log of a weight that is 1 in the region and 0 outside it, or a Gaussian kernel for equalities."""
        values, weight = region.values(draws), np.zeros(len(draws))
        if region.equal.any():
            spread = np.atleast_2d(np.cov(region.values(self._own)[:, region.equal].T))
            width = min(0.3 * 1.5 ** (len(spread) - 1), 1)
            weight = -0.5 * (values[:, region.equal] @ np.linalg.inv(spread * width**2) * values[:, region.equal]).sum(
                1
            )
        return np.where((values[:, ~region.equal] > 0).all(axis=1), weight, -np.inf)

    def estimator(self, region: Region) -> Estimator:
        """The region's probability. For equalities, a density fitted as log-quadratic under the kernel."""
        near, values = self.nearness(region, self.pooled), region.values(self.pooled)[:, region.equal]

        def estimate(log_weight: np.ndarray) -> float:
            mass = float(logsumexp(log_weight + near))
            if not region.equal.any() or not np.isfinite(mass):
                return mass
            weight = np.exp(log_weight + near - mass)
            mean = weight @ values
            spread = ((values - mean).T * weight) @ (values - mean)
            return float(mass - 0.5 * (mean @ np.linalg.pinv(spread) @ mean + np.linalg.slogdet(2 * np.pi * spread)[1]))

        return estimate

    def hits(self, region: Region) -> float:
        return float(np.exp(self.nearness(region, self.pooled)).sum())

    def resolved(self, region: Region) -> bool:
        return self.hits(region) >= _FEWEST_HITS and self.estimate(self.estimator(region)).error <= PRECISION

    def bounded(self, region: Region, log_probability: float) -> bool:
        """Whether the region is too far for all the rungs to reach, and known to be less probable than this."""
        if self.distances(region).min() > -_STRIDE * (self.rungs + 2):
            return False
        return self.estimate(self.estimator(self.reached(region))).value < log_probability

    def reached(self, region: Region) -> Region:
        """The region itself if enough draws fall in it; else a more probable one that they do fall in."""
        if self.hits(region) >= _FEWEST_HITS / 2:
            return region
        values, spread = region.values(self.pooled), region.values(self._own).std(axis=0)
        distance = (np.where(region.equal, np.abs(values), -values) / spread).max(axis=1)
        nearest = np.argsort(distance)[:_FEWEST_HITS]
        shift = np.where(region.equal, -values[nearest].mean(axis=0), max(distance[nearest].max(), 0) * spread)
        return replace(region, offset=region.offset + shift)

    def distances(self, region: Region) -> np.ndarray:
        """How many posterior SDs inside each constraint the fit's mean lies."""
        values = region.values(self._own)
        return values.mean(axis=0) / values.std(axis=0)

    def climb(self, region: Region, done: Callable[[], bool]) -> None:
        """Add rungs toward a region until `done`, or the budget is spent."""
        spread, strength, last = region.values(self._own).std(axis=0), 0.0, self._own
        # In a model with additions, a tilt moves the coefficients alone.
        moved = region.basis.inputs(region)[: len(self._base.mean) if self.fit.extended else None]
        while len(self._runs) <= self.rungs and not done() and moved.any():
            rows, offsets = region.basis.linearised(region, last, moved)
            rows, offsets = rows / spread[:, None], offsets / spread
            rows, offsets = np.vstack([rows, -rows[region.equal]]), np.append(offsets, -offsets[region.equal])
            if np.exp(self.nearness(region, last)).mean() < 0.2:
                penalty = np.logaddexp(0, -(last.population[:, : len(moved)] @ rows.T + offsets)).sum(axis=1)
                steps = np.geomspace(max(4, 3 * strength), 0.05, 40)
                strength += next((step for step in steps if effective_share(-step * penalty) > _OVERLAP), steps[-1])
            self.add(self._base._replace(tilt=rows, tilt_offset=offsets, tilt_strength=np.full(len(rows), strength)))
            last = self._runs[-1].flat()

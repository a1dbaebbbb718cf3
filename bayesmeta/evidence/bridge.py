"""A fit's marginal likelihood, by bridge sampling between annealed paths.

A Gaussian fitted to the draws overlaps too little with a posterior of hundreds of values. So paths run from it to the
posterior (Neal, 2001), and back from posterior draws. The optimal bridge (Bennett, 1976; Meng and Wong, 1996) between
the two sets of paths gives the ratio of the normalising constants. The Gaussian is fitted to the first half of each
chain, and the paths start from the second.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.special import expit

from bayesmeta.evidence.annealing import anneal
from bayesmeta.numerics.jit import announced
from bayesmeta.numerics.threads import in_threads
from bayesmeta.posterior.compiled.inverse import log_constant, points_of
from bayesmeta.posterior.density import Space
from bayesmeta.posterior.metric import Metric
from bayesmeta.posterior.progress import Report

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_FITTED, _FEWEST_PATHS, _MOST_PATHS = 600, 24, 200
# The share of the fit's gradients that may be spent; and the moves that are enough, per unit of the excess's variance.
_SHARE, _ENOUGH = 0.7, 600
_LEAPS, _TRIALS = (2, 3, 4, 6, 9, 13, 20), 40
# With fewer paths than this in the overlap, the error is itself a guess.
_LEAST_OVERLAP = 4


class Marginal(NamedTuple):
    """The log marginal likelihood, its Monte Carlo error, and whether the paths overlapped enough to trust both."""

    value: float
    error: float
    overlapped: bool


def bridge(forward: np.ndarray, backward: np.ndarray) -> Marginal:
    """From the work of equally many paths each way, both counted toward the posterior."""
    finite = np.append(forward, backward)[np.isfinite(np.append(forward, backward))]
    low, high = finite.min() - 20, finite.max() + 20
    for _ in range(200):
        middle = (low + high) / 2
        shares = expit([forward - middle, middle - backward])
        low, high = (middle, high) if shares[0].sum() > shares[1].sum() else (low, middle)
    with np.errstate(invalid="ignore"):
        error = np.sqrt((shares.var(axis=1, ddof=1) / shares.mean(axis=1) ** 2).sum() / len(forward))
    return Marginal(float(middle), float(np.nan_to_num(error, nan=np.inf)), bool(shares[0].sum() >= _LEAST_OVERLAP))


class _Paths:
    """Between the posterior and a Gaussian fitted to these points."""

    def __init__(self, space: Space, points: np.ndarray, rng: np.random.Generator) -> None:
        density, self._space, self._rng = space.density(), space, rng
        gradients = np.array([density(point)[1] for point in points])
        metric = Metric.diagonal(space.scatter).rescaled(points.var(axis=0), gradients.var(axis=0))
        self._metric = metric.stretched(points[:, : space.shared], gradients[:, : space.shared])
        self._centre = points.mean(axis=0)

    @property
    def log_volume(self) -> float:
        """Of the Gaussian."""
        return float(np.log(np.sqrt(2 * np.pi) * self._metric.scale).sum() + np.log(self._metric.stretch).sum())

    def standardised(self, points: np.ndarray) -> np.ndarray:
        scale, axes, stretch = self._metric
        xi = (points - self._centre) / scale
        xi[:, : axes.shape[1]] += (xi[:, : axes.shape[1]] @ axes.T * (1 / stretch - 1)) @ axes
        return xi

    def run(self, starts: np.ndarray, betas: np.ndarray, leaps: int) -> np.ndarray:
        """[work or acceptance rate, path]."""

        def some(paths: np.ndarray) -> list[tuple[float, float]]:
            density = self._space.density()
            target = density.address, density.context, self._centre, tuple(self._metric)
            return [anneal(target, betas, leaps, seeds[path], starts[path].copy()) for path in paths]

        seeds = self._rng.integers(2**31, size=len(starts))
        return np.concatenate(in_threads(some, np.array_split(np.arange(len(starts)), min(len(starts), 8)))).T

    def leaps(self, starts: np.ndarray) -> int:
        """The number that gives the most accepted moves for the work, and a fair share of them."""
        chosen, best = _LEAPS[-1], 0.0
        for leaps in _LEAPS:
            if best * leaps >= 1:
                break
            rate = self.run(starts[:: max(len(starts) // _TRIALS, 1)], np.ones(3), leaps)[1].mean()
            chosen, best = max((chosen, best), (leaps, rate**2 / leaps), key=lambda pair: pair[1])
        return chosen


def log_marginal(fit: "Sampled", effort: float, report: Report) -> Marginal:
    """`effort` multiplies the work, which is otherwise less than the fit's own."""
    model, rng = fit.model, np.random.default_rng([fit.seed, 1996])
    half = fit.draws.sd.shape[1] // 2
    early, late = (
        points_of(model.compiled, fit.draws[np.s_[:, part]].flat(most))
        for part, most in ((slice(half), _FITTED), (slice(half, None), _MOST_PATHS))
    )
    paths = _Paths(model.compiled.space, early, rng)
    starts = paths.standardised(late)
    with announced():
        variance = paths.run(starts, np.array([0.0, 1.0]), 1)[0].var()
    leaps = paths.leaps(starts)
    moves = effort * min(_SHARE * fit.statistics["n_steps"].sum() / leaps, _ENOUGH * (variance + 1))
    count = min(int(np.clip(moves / (2 * variance + 2), _FEWEST_PATHS, _MOST_PATHS)), len(starts))
    betas = np.sin(np.linspace(0, np.pi / 2, int(moves / (2 * count)) + 2)) ** 2
    starts, work = starts[np.linspace(0, len(starts) - 1, count).astype(int)], np.zeros((2, 0))
    for part in np.array_split(starts, 3):
        report("Marginal likelihood", work.shape[1], count)
        forward = paths.run(rng.normal(size=part.shape), betas, leaps)[0]
        work = np.hstack([work, [forward, -paths.run(part, betas[::-1].copy(), leaps)[0]]])
    found, (constant, error) = bridge(*work), log_constant(model.compiled, model.design, rng)
    return found._replace(value=found.value + paths.log_volume + constant, error=float(np.hypot(found.error, error)))

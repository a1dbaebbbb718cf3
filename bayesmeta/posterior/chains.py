"""Four chains that tune together and advance together, a thread each."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from bayesmeta.errors import InputError
from bayesmeta.posterior import orbit
from bayesmeta.posterior.density import Space
from bayesmeta.posterior.metric import Metric
from bayesmeta.posterior.orbit import GRADIENT, MOMENTUM, POINT, STATISTICS

CHAINS = 4
_LOGP, _ACCEPTANCE, _SHORTENED, _DIVERGING = map(
    STATISTICS.index, ("logp", "acceptance_rate", "shortened", "diverging")
)
# A step that is cut often ends its orbit, so a steep region is explored well only if few are.
_CUT_COSTS = 4
# A chain that cuts this share of its steps is held up.
_STEEP = 0.04
_KINDS = {"n_steps": np.int64, "depth": np.int64, "diverging": bool}
# Steps vary by this share from draw to draw, so that no orbit's length keeps matching a period.
_JITTER = 0.15
_FIRST_STEP, _STARTS = 0.15, 20
# The shares of the tuning after which the chains pool what they have seen. The last stretch tunes the step alone.
_WINDOWS = np.array([0.06, 0.16, 0.36, 0.8, 1.0])
_STUCK = (
    "The sampler cannot {}: near the best estimate, the posterior or its slope is not a finite number, or is too steep "
    "for any step. Look for a fixed value or a prior that makes some responses impossible."
)


class Care(NamedTuple):
    """Tuning draws; the acceptance rate aimed at; and the most times that a step is halved.

    No orbit ends at a U-turn before it has doubled `least_depth` times. That is for slow chains. If they are
    `held_up` in a steep region, half of their orbits take steps a third as long.
    """

    tune: int
    acceptance: float
    halvings: int
    least_depth: int = 0
    held_up: bool = False

    @property
    def most_depth(self) -> int:
        """A lengthened orbit is past its U-turn, so doubling it again gains little, unless its steps are short."""
        return self.least_depth if self.least_depth and not self.held_up else orbit.MOST_DEPTH


class _Chain:
    def __init__(self, space: Space, seed: np.random.SeedSequence, stop: np.ndarray, width: int | None) -> None:
        self._density, self._rng, self._stop, self._width = space.density(), np.random.default_rng(seed), stop, width
        self._states = np.empty((orbit.STATES, orbit.ROWS, len(space.centre)))
        self._marks, self._report = np.empty((orbit.MOST_DEPTH, 2, len(space.centre))), np.empty(len(STATISTICS))
        self.state, self._transition = self._states[orbit.CURRENT], orbit.compiled()
        self.draws: list[np.ndarray] = []
        self.statistics: list[list[float]] = []
        for tries in range(_STARTS):
            self.state[POINT] = self._rng.normal(space.centre, space.scatter * 0.7**tries)
            self._report[_LOGP], self.state[GRADIENT] = self._density(self.state[POINT])
            if np.isfinite(self._report[_LOGP] + self.state[GRADIENT].sum()):
                return
        raise InputError(_STUCK.format("start"))

    def draw(self, metric: Metric, step: float, care: Care) -> float:
        """Make a transition, and keep its draw. Returns its acceptance rate, less a penalty for steps that were cut."""
        density, uniform = self._density, self._rng.random(orbit.UNIFORMS + 2)
        self._rng.standard_normal(out=self.state[MOMENTUM])
        step *= (1 + _JITTER * (2 * uniform[-1] - 1)) / (3 if care.held_up and uniform[-2] < 0.5 else 1)
        limits = care.halvings, care.least_depth, care.most_depth
        room = self._states, self._marks, self._stop, self._report
        self._transition(density.address, density.context, tuple(metric), step, *limits, uniform, *room)
        if not self._stop[0]:
            self.draws.append(density.natural(self.state[POINT])[: self._width].copy())
            self.statistics.append([*self._report.tolist(), step])
        return float(max(self._report[_ACCEPTANCE] - _CUT_COSTS * self._report[_SHORTENED], -0.5))


class Chains:
    """Their draws depend on the seed alone, and each keeps its first `width` values.

    `watch` is called ten times a second while they run, and may raise to stop them for good.
    """

    def __init__(
        self, space: Space, seed: np.random.SeedSequence, width: int | None, watch: Callable[[], None]
    ) -> None:
        self._stop, self._shared, self._watch = np.zeros(1, np.int64), space.shared, watch
        self._chains = [_Chain(space, child, self._stop, width) for child in seed.spawn(CHAINS)]
        self._metric, self._step = Metric.diagonal(space.scatter), _FIRST_STEP

    def __len__(self) -> int:
        """The draws of the slowest chain."""
        return min(len(chain.statistics) for chain in self._chains)

    def _each[Result](self, work: Callable[[_Chain], Result]) -> list[Result]:
        with ThreadPoolExecutor(CHAINS) as pool:
            try:
                jobs = [pool.submit(work, chain) for chain in self._chains]
                self._watch()
                while wait(jobs, 0.1).not_done:
                    self._watch()
                return [job.result() for job in jobs]
            except BaseException:
                self._stop[0] = 1
                raise

    def _window(self, draws: int, care: Care, rate: float) -> tuple[np.ndarray, np.ndarray]:
        """Draw while the step adapts. Returns variance[point or gradient, coordinate], and the shared ones' values."""

        def work(chain: _Chain) -> tuple[np.ndarray, list[np.ndarray], float]:
            moments, log_steps = np.zeros((2, 2, chain.state.shape[1])), [math.log(self._step)]
            shared: list[np.ndarray] = []
            while len(shared) < draws and not self._stop[0]:
                acceptance = chain.draw(self._metric, math.exp(log_steps[-1]), care)
                log_steps.append(log_steps[-1] + rate * (acceptance - care.acceptance))
                seen = chain.state[[POINT, GRADIENT]]
                moments += seen, seen * seen
                shared.append(seen[:, : self._shared].copy())
            return moments / draws, shared, float(np.mean(log_steps[len(log_steps) // 3 :]))

        moments, shared, log_steps = zip(*self._each(work), strict=True)
        (mean, square), self._step = np.mean(moments, axis=0), math.exp(np.mean(log_steps))
        return square - mean**2, np.concatenate(shared).swapaxes(0, 1)

    def tune(self, care: Care) -> None:
        """Find the metric and the step."""
        for window, draws in enumerate(np.diff(np.rint(_WINDOWS * care.tune).astype(int), prepend=0)):
            variances, shared = self._window(int(draws), care, 1 / (1 + window))
            if all(len({row[_LOGP] for row in chain.statistics}) == 1 for chain in self._chains) and self.diverged:
                raise InputError(_STUCK.format("move"))
            if window < len(_WINDOWS) - 1:
                self._metric = self._metric.rescaled(*variances)
                self._metric = self._metric.stretched(*shared) if window > 1 else self._metric

    def advance(self, draws: int, care: Care) -> None:
        """Until each has this many draws."""

        def work(chain: _Chain) -> None:
            while len(chain.statistics) < draws and not self._stop[0]:
                chain.draw(self._metric, self._step, care)

        self._each(work)

    def lengthened(self, care: Care) -> Care:
        """With twice the steps in an orbit: for a slow direction, whose orbits the quick ones end too soon."""
        statistics = self.taken(0)[1]
        depth = max(round(statistics["depth"].mean()), care.least_depth) + 1
        return care._replace(least_depth=depth, held_up=care.held_up or statistics["shortened"].mean(1).max() > _STEEP)

    @property
    def diverged(self) -> bool:
        return any(row[_DIVERGING] for chain in self._chains for row in chain.statistics)

    def taken(self, width: int | None = None) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """vectors[chain, draw, the first `width` values], and the sampler's statistics[chain, draw]."""
        vectors = np.array([[draw[:width] for draw in chain.draws[: len(self)]] for chain in self._chains])
        table = np.array([chain.statistics[: len(self)] for chain in self._chains])
        names = (*STATISTICS, "step_size")
        return vectors, {name: table[..., k].astype(_KINDS.get(name, float)) for k, name in enumerate(names)}

    def forget(self) -> None:
        for chain in self._chains:
            chain.draws, chain.statistics = [], []

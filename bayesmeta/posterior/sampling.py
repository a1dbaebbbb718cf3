"""Sample until converged: draw more while the chains are short, and step more carefully if they diverge."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesmeta.errors import InputError
from bayesmeta.options import check_count
from bayesmeta.posterior.chains import CHAINS, Care, Chains
from bayesmeta.posterior.convergence import INTERRUPTED, TIME_LIMIT, Convergence, shortfall
from bayesmeta.posterior.density import Space
from bayesmeta.posterior.diagnostics import ess_and_r_hat
from bayesmeta.posterior.progress import Report

ATTEMPTS = (Care(150, 0.78, 10), Care(150, 0.88, 13), Care(200, 0.95, 15), Care(300, 0.98, 16), Care(400, 0.995, 17))
# The most numbers that the chains may store, which holds a fit to about 3 GB.
_MOST_VALUES = 170_000_000
# A last attempt that has diverged cannot converge. It draws on, for steadier estimates, up to this many steps a chain.
_STEPS_IN_VAIN = 100_000
# The fewest draws per chain that have diagnostics; and how many of the worst quantities are looked at before the rest.
_FEWEST, _LAGGARDS = 10, 12
# Chains that would need more draws than this get longer orbits, up to this depth. They get them again once their
# draws have doubled, if they would need twice as many.
_SLOW, _DEEPEST = 3000, 7
# An R-hat in tuning shows as much beforehand. The orbits double for each of these that it exceeds.
_APART = (1.15, 1.3)
# With so few unknowns the usual acceptance rate allows steps that are too long for the tails, and short ones are cheap.
_FEW_UNKNOWNS, _CAREFUL = 60, 0.93

#: From vectors[chain, draw, value]: the names of what must converge, and their values[chain, draw, quantity].
type Monitor = Callable[[np.ndarray], tuple[list[str], np.ndarray]]


@dataclass(frozen=True)
class Budget:
    """The fewest and the most draws per chain, the most attempts, and the most seconds.

    An interrupt ends the sampling as the time limit does if `keep_interrupted`, and is raised otherwise.
    """

    draws: int = 400
    max_draws: int = 10_000
    attempts: int = len(ATTEMPTS)
    time_limit: float | None = None
    keep_interrupted: bool = False

    def __post_init__(self) -> None:
        if min(self.draws, self.max_draws) < _FEWEST or self.attempts < 1:
            raise InputError(f"draws and max_draws must be {_FEWEST} or more, and attempts 1 or more.")
        if self.time_limit is not None and not (isinstance(self.time_limit, int | float) and self.time_limit > 0):
            raise InputError(f"time_limit is a number of seconds above 0, not {self.time_limit!r}.")

    def most_draws(self, size: int) -> int:
        return min(self.max_draws, max(self.draws, _MOST_VALUES // (CHAINS * size)))


class Sample(NamedTuple):
    vectors: np.ndarray
    statistics: dict[str, np.ndarray]
    convergence: Convergence
    attempt: int
    care: Care


def checked_seed(seed: int | None) -> int:
    """The seed, or a new one to record if none is given."""
    return int(np.random.default_rng().integers(2**31)) if seed is None else check_count("seed", seed, 0)


class _Run:
    """The monitor needs the first `head` values of a draw, and only the first `width` are kept."""

    def __init__(
        self,
        space: Space,
        monitor: Monitor,
        head: int,
        width: int | None,
        seed: np.random.SeedSequence,
        budget: Budget,
        report: Report,
    ) -> None:
        self._monitor, self._head, self._budget, self._report = monitor, head, budget, report
        self._patience = space.patience
        self._most = budget.most_draws(width or len(space.centre))
        self._least_acceptance, self._care = _CAREFUL * (len(space.centre) <= _FEW_UNKNOWNS), ATTEMPTS[0]
        self._chains = Chains(space, seed, width, self._watch)
        self._deadline = time.monotonic() + (budget.time_limit or math.inf)
        # What is being done, the draws of this attempt that have been dropped, and those expected in all.
        self._doing, self._dropped, self._expected = "", 0, 0
        # The longest stretch of draws that was dropped, in case the run is stopped before it has a better one.
        self._fallback: tuple[np.ndarray, dict[str, np.ndarray]] | None = None

    def _watch(self) -> None:
        self._report(self._doing, self._dropped + len(self._chains), self._expected)
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def _drop(self) -> None:
        if self._fallback is None or len(self._chains) > self._fallback[0].shape[1]:
            self._fallback = self._chains.taken()
        self._chains.forget()

    def _tune(self, care: Care) -> Care:
        """Returns the care to draw with, which has longer orbits if the chains are still far apart."""
        self._chains.tune(care)
        values = self._monitor(self._chains.taken(self._head)[0][:, care.tune // 3 :])[1]
        for _ in range(int((ess_and_r_hat(values)[1][:, None] > _APART).any(axis=0).sum())):
            care = self._chains.lengthened(care)
        self._drop()
        self._dropped = care.tune
        return care

    def attempt(self, number: int, is_last: bool) -> Convergence | None:
        """Nothing, if it diverged and another may follow."""
        care, chains, draws = ATTEMPTS[number], self._chains, min(self._budget.draws, self._most)
        care = care._replace(tune=care.tune * self._patience, acceptance=max(care.acceptance, self._least_acceptance))
        self._doing, self._dropped, self._care = f"Sampling, attempt {number + 1}", 0, care
        self._expected = care.tune + min(2 * draws, self._most)
        care, laggards, due, slow = self._tune(care), None, Budget.draws, _SLOW
        while True:
            chains.advance(draws, care)
            if chains.diverged and not is_last:
                self._drop()
                return None
            vectors, statistics = chains.taken(self._head)
            names, values = self._monitor(vectors)
            is_spent = draws == self._most or (
                chains.diverged and statistics["n_steps"].sum() > CHAINS * _STEPS_IN_VAIN
            )
            behind = 0.0 if laggards is None or is_spent else shortfall(values[..., laggards]).max()
            if not behind > 1:
                found, by_quantity = Convergence.assessed(names, values, statistics)
                if found.mixed or is_spent:
                    return found
                behind, laggards = by_quantity.max(), np.argsort(-by_quantity)[:_LAGGARDS]
            if draws * behind > slow and draws >= due and care.least_depth < _DEEPEST:
                care, due, slow = chains.lengthened(care), 2 * draws, 2 * _SLOW
            self._expected = care.tune + int(np.fmin(draws * max(behind, 1.2), self._most))
            draws = min(draws + max(draws // 8, int(draws * np.fmin(behind / 3 - 1, 0.5))), self._most)

    def result(self, found: Convergence, attempt: int) -> Sample:
        self._fallback = None
        return Sample(*self._chains.taken(), found, attempt, self._care)

    def stopped(self, reason: str, attempt: int) -> Sample | None:
        """With the draws since tuning. If those are few, with the most that any stretch had, tuning included."""
        if len(self._chains) >= _FEWEST:
            self._fallback = None if len(self._chains) >= 100 else self._fallback
            self._drop()
        if self._fallback is None:
            return None
        vectors, statistics = self._fallback
        found = Convergence.assessed(*self._monitor(vectors[..., : self._head]), statistics)[0]
        return Sample(vectors, statistics, replace(found, stopped=reason), attempt, self._care)


def sample(
    space: Space,
    monitor: Monitor,
    seed: np.random.SeedSequence,
    budget: Budget,
    report: Report,
    *,
    head: int,
    width: int | None = None,
    first_attempt: int = 0,
) -> Sample:
    """Draw until the monitored quantities have converged or the budget is spent.

    The monitor is given the first `head` values of each draw, and the first `width` are returned.
    """
    run, attempt = _Run(space, monitor, head, width, seed, budget, report), first_attempt
    last = min(first_attempt + budget.attempts, len(ATTEMPTS)) - 1
    try:
        while (found := run.attempt(attempt, attempt == last)) is None:
            attempt += 1
        return run.result(found, attempt)
    except KeyboardInterrupt:
        if not budget.keep_interrupted or (kept := run.stopped(INTERRUPTED, attempt)) is None:
            raise
    except TimeoutError:
        if (kept := run.stopped(TIME_LIMIT, attempt)) is None:
            raise InputError(
                f"time_limit ran out before the chains had {_FEWEST} draws each. Allow more time."
            ) from None
    return kept

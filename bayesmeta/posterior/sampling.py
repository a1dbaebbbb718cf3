"""Sample until converged: draw more while the chains are short, and step more carefully if they diverge."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.errors import InputError
from bayesmeta.numerics.covariance import sd_coordinate
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.posterior.nuts import CHAINS, Chains
from bayesmeta.posterior.progress import Report

# Tuning steps and target acceptance rate of each attempt.
ATTEMPTS = ((200, 0.82), (300, 0.94), (500, 0.99), (600, 0.998), (800, 0.9997))
# The most numbers that the chains may store, which holds a fit to about 3 GB.
_MOST_VALUES = 130_000_000
# A last attempt that has diverged cannot converge. It draws on, for steadier estimates, up to this many steps a chain.
_STEPS_IN_VAIN = 100_000
_SCATTER = {"coefficient": 1, "sd": 0.4, "correlation": 0.1, "item_sd": 0.4, "item_effect": 1, "deviation": 0.7}


@dataclass(frozen=True)
class Budget:
    """The fewest and the most draws per chain, and the most attempts."""

    draws: int = 400
    max_draws: int = 10_000
    attempts: int = len(ATTEMPTS)

    def __post_init__(self) -> None:
        if min(self.draws, self.max_draws) < 10 or self.attempts < 1:
            raise InputError("draws and max_draws must be 10 or more, and attempts 1 or more.")

    def checkpoints(self, size: int, tune: int) -> Iterator[int]:
        most = min(self.max_draws, max(self.draws, _MOST_VALUES // (CHAINS * size) - tune))
        draws = self.draws
        while draws < most:
            yield draws
            draws += draws // 4
        yield most


@dataclass(frozen=True, eq=False)
class Sample:
    draws: Draws
    statistics: dict[str, np.ndarray]
    convergence: Convergence
    attempt: int


def checked_seed(seed: int | None) -> int:
    """The seed, or a new one to record if none is given."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return int(seed)


def _starts(approximation: Approximation, sizes: dict[str, int]) -> Callable[[int], np.ndarray]:
    """Points scattered around the approximation, about as widely as the posterior."""
    centres = {name: np.zeros(size) for name, size in sizes.items()} | {
        "sd": sd_coordinate(np.clip(approximation.sd, 0.05, 5)),
        "item_effect": approximation.item_effects * np.sqrt(approximation.posterior.items.information + 10),
    }
    centre = np.concatenate([*centres.values()])
    scatter = np.repeat([_SCATTER[name] for name in sizes], [*sizes.values()])
    return lambda seed: np.random.default_rng(seed).normal(centre, scatter)


def sample(
    design: Design,
    approximation: Approximation,
    monitor: Callable[[Draws], tuple[list[str], np.ndarray]],
    seed: np.random.SeedSequence,
    budget: Budget,
    report: Report,
    *,
    first_attempt: int = 0,
    deviations: bool = True,
) -> Sample:
    """Draw until the monitored quantities have converged or the budget is spent.

    `monitor` gives their names, and their values[chain, draw, quantity].
    """
    people = len(approximation.posterior.predictors.first_unit) - 1
    sizes = Draws.sizes(design, people)
    size, start = sum(sizes.values()), _starts(approximation, sizes)
    head = size - sizes["deviation"]
    last = min(first_attempt + budget.attempts, len(ATTEMPTS)) - 1
    for attempt, own_seed in zip(range(first_attempt, last + 1), seed.generate_state(len(ATTEMPTS)), strict=False):
        tune, target = ATTEMPTS[attempt]
        checkpoints = list(budget.checkpoints(size, tune))
        settings = {"seed": int(own_seed), "tune": tune, "draws": checkpoints[-1]}
        with Chains(approximation.posterior, size, start, target_accept=target, **settings) as chains:
            for draws in checkpoints:
                while (done := chains.wait()) < draws and (attempt == last or not chains.diverged_before(draws)):
                    report(
                        "Sampling" if attempt == first_attempt else "Sampling with smaller steps",
                        tune + done,
                        tune + draws,
                    )
                if done < draws:
                    break
                vectors, statistics = chains.first(draws, head)
                found = Convergence.of(*monitor(Draws.from_vectors(vectors, design, people)), statistics)
                if found.divergences and attempt < last:
                    break
                futile = found.divergences and statistics["n_steps"].sum() > CHAINS * _STEPS_IN_VAIN
                if found.mixed or futile or draws == checkpoints[-1]:
                    vectors = chains.first(draws)[0] if deviations else vectors
                    return Sample(Draws.from_vectors(vectors, design, people), statistics, found, attempt)
    raise AssertionError("the last attempt always returns")

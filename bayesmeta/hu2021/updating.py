"""The extended model, in which each trial's experience also changes the belief.

After i trials the belief has variance v = 1 / (1 + i / sigma_lb²) and mean v (mu_b + Σe / sigma_lb²), and the
next trial takes it as its prior. Confidence is the posterior probability that strength is beyond the criterion.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.families.bayesian_inference import BayesianInference
from bayesmeta.families.bim import RecallBIM
from bayesmeta.families.recognition_bim import TwoChoiceBIM
from bayesmeta.options import check_count
from bayesmeta.simulation import family_of

Pair = tuple[float, float]


def _check(participants: int, trials: int, sigma_l: float, sigma_lb: float, rho: float) -> None:
    check_count("participants", participants)
    check_count("trials", trials)
    for name, value in {"sigma_l": sigma_l, "sigma_lb": sigma_lb}.items():
        if not value > 0:
            raise InputError(f"{name} is a standard deviation, so it must be above 0, not {value!r}.")
    if not -1 <= rho <= 1:
        raise InputError(f"rho is a correlation from -1 to 1, not {rho!r}.")


def _latent(shape: tuple[int, int], rho: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Standardised experience and memory strength, by participant and trial."""
    x, noise = rng.normal(size=(2, *shape))
    return x, rho * x + np.sqrt(1 - rho**2) * noise


def _beliefs(experience: np.ndarray, counted: np.ndarray, mu_b: float, sigma_lb: float) -> np.ndarray:
    """The belief's mean and variance before each trial, when the `counted` trials update it."""
    seen, total = (np.cumsum(values, axis=1) - values for values in (counted * 1.0, counted * experience))
    variance = 1 / (1 + seen / sigma_lb**2)
    return np.array([variance * (mu_b + total / sigma_lb**2), variance])


def _above(criterion: float, experience: np.ndarray, belief: np.ndarray, sigma_l: float) -> np.ndarray:
    """The posterior probability that strength is above the criterion."""
    precision = 1 / belief[1] + 1 / sigma_l**2
    return ndtr(((belief[0] / belief[1] + experience / sigma_l**2) / precision - criterion) * np.sqrt(precision))


def _table(
    family: Family,
    outcome: np.ndarray,
    predicted: np.ndarray,
    experience: np.ndarray,
    belief: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    assert isinstance(family, BayesianInference)
    participant, trial = np.indices(outcome.shape).reshape(2, -1) + 1
    responses = family.write(*family.reported(outcome.ravel().astype(int), predicted.ravel(), rng))
    hidden = {"experience": experience.ravel(), "mu_b": belief[0].ravel(), "sigma_b": np.sqrt(belief[1]).ravel()}
    return pd.DataFrame({"participant": participant, "trial": trial} | responses | hidden)


def simulate_recall_updating(
    participants: int = 100,
    trials: int = 100,
    *,
    sigma_lb: float = 10.0,
    sigma_l: float = 1.0,
    mu_e: float = 0.5,
    mu_b: float = 0.0,
    mu_m: float = 0.0,
    rho: float = 0.0,
    seed: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Recall trials in order, with each one's experience and the belief (`mu_b`, `sigma_b`) that it was rated under.

    The defaults are the paper's simulation. Beliefs change faster when `sigma_lb` is small, and not at all when it
    is infinite. `options` are those of `BIM` that say how ratings are written; the default scale is 0 to 100.
    """
    _check(participants, trials, sigma_l, sigma_lb, rho)
    family, rng = family_of(RecallBIM, {"scale": (0, 100)} | options), np.random.default_rng(seed)
    x, strength = _latent((participants, trials), rho, rng)
    experience = mu_e + x
    belief = _beliefs(experience, np.ones(x.shape, bool), mu_b, sigma_lb)
    return _table(family, mu_m + strength > 0, _above(0, experience, belief, sigma_l), experience, belief, rng)


def simulate_recognition_updating(
    participants: int = 100,
    trials: int = 100,
    *,
    sigma_lb: float = 10.0,
    sigma_l: float = 1.0,
    mu_e: Pair = (-0.5, 0.5),
    mu_b: Pair = (0.0, 0.0),
    d_prime: float = 1.0,
    criterion: float = 0.0,
    rho: float = 0.5,
    seed: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Two-choice trials in order, half of each stimulus, as `simulate_recall_updating` gives for recall.

    `mu_e` is by stimulus and `mu_b` by response, S1 first. A trial uses and updates its response's belief only.
    """
    _check(participants, trials, sigma_l, sigma_lb, rho)
    if np.shape(mu_e) != (2,) or np.shape(mu_b) != (2,):
        raise InputError(f"mu_e and mu_b each take a value for S1 and one for S2, not {mu_e!r} and {mu_b!r}.")
    family, rng = family_of(TwoChoiceBIM, {"scale": (0, 100)} | options), np.random.default_rng(seed)
    shown = rng.permuted(np.tile(np.arange(trials) % 2, (participants, 1)), axis=1)
    x, strength = _latent((participants, trials), rho, rng)
    experience, said = np.array(mu_e)[shown] + x, (shown - 0.5) * d_prime + strength > criterion
    belief = np.where(
        said, _beliefs(experience, said, mu_b[1], sigma_lb), _beliefs(experience, ~said, mu_b[0], sigma_lb)
    )
    above = _above(criterion, experience, belief, sigma_l)
    return _table(family, 2 * shown + said, np.where(said, above, 1 - above), experience, belief, rng)

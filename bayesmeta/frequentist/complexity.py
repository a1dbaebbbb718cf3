"""The Fisher information approximation to description length (Rissanen, 1996; Wu, Myung and Batchelder, 2010).

    FIA = -log L + S/2 · log(N / 2π) + log ∫ sqrt(det I(θ)) dθ,

where I is the information in one trial. The integral is the same in any coordinates. It is taken over the probits, by
quasi-random importance sampling from logistic variables whose centre and covariance follow the integrand.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, logsumexp, softmax

from bayesmeta.families.base import Family
from bayesmeta.families.parameters import PROBIT
from bayesmeta.frequentist.structure import alike, free_values, score_rows
from bayesmeta.numerics.threads import in_threads
from bayesmeta.posterior.cases import Cases

# The independent scrambles that give the error; each one's points, and those where people differ much in their trials.
_SCRAMBLES, _POINTS, _FEWER, _MANY_MIXES = 8, 2048, 256, 16
# The most rounds that fit the proposal; its scale per SD; and the most points that one effective point may cost then.
_ROUNDS, _SCALE, _LOSS = 15, 0.58, 4


class Complexity(NamedTuple):
    """Summed over problems: what FIA adds to -log L, the log integral in that, and the Monte Carlo error of both."""

    penalty: float
    log_integral: float
    error: float


def has_complexity(family: Family) -> bool:
    """Whether every parameter is a probability. The integral over an unbounded one need not exist."""
    return not family.is_continuous and all(p.link is PROBIT and not p.bounds for p in family.parameters)


def _log_integrals(one: Cases, mixes: np.ndarray) -> np.ndarray:
    """[scramble, mix], for the shares of the trials mixes[mix, unit · category] that each category's tree has."""
    from scipy.stats import qmc

    weights, centre = free_values(one)
    root, points = np.eye(len(centre)), _POINTS if len(mixes) <= _MANY_MIXES else _FEWER

    def weighted(seed: int, size: int, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        uniform = qmc.Sobol(len(centre), rng=seed).random(size).clip(1e-10, 1 - 1e-10)
        x = centre + logit(uniform) @ root.T
        p, rows = score_rows(one, weights, x)
        signs, logs = zip(*(np.linalg.slogdet(rows.mT @ (rows * (p * mix)[..., None])) for mix in shares), strict=True)
        proposal = np.log(uniform * (1 - uniform)).sum(axis=1) - np.log(np.diag(root)).sum()
        return x, np.where(np.array(signs) > 0, np.array(logs) / 2, -np.inf) - proposal

    settled = 0
    for seed in range(_ROUNDS):
        x, (log_weight,) = weighted(_SCRAMBLES + seed, _POINTS // 2, mixes.mean(axis=0, keepdims=True))
        # While few points count, the weights are flattened, so that the proposal moves only part of the way.
        tempered = (softmax(power * log_weight) for power in 0.7 ** np.arange(40))
        steps, share = next(pair for pair in enumerate(tempered) if pair[1] @ pair[1] * len(x) < _LOSS)
        centre, root = share @ x, _SCALE * np.linalg.cholesky(np.atleast_2d(np.cov(x.T, aweights=share)))
        if (settled := settled + (steps == 0)) == 2:
            break
    return np.array(
        in_threads(lambda seed: logsumexp(weighted(seed, points, mixes)[1], axis=1), range(_SCRAMBLES))
    ) - np.log(points)


def complexity(cases: Cases, parameters: np.ndarray) -> Complexity:
    """`parameters` counts what each problem's trials determine. If that is not all its values, there is no FIA."""
    trials = np.bincount(cases.problem, cases.trials.sum(axis=1))
    shares = cases.trials[:, cases.family.tree_of] / np.maximum(trials, 1)[cases.problem, None]
    total, deviations = 0.0, np.zeros(_SCRAMBLES)
    for problems, one in alike(cases):
        if parameters[problems[0]] < len(free_values(one)[1]):
            return Complexity(np.nan, np.nan, np.nan)
        mixes = shares[np.isin(cases.problem, problems)].reshape(len(problems), -1)
        mixes, people = np.unique(mixes.round(12), axis=0, return_counts=True)
        logs = _log_integrals(one, mixes)
        mean = logsumexp(logs, axis=0) - np.log(_SCRAMBLES)
        total, deviations = total + mean @ people, deviations + np.expm1(logs - mean) @ people
    penalty = total + parameters @ np.log(trials / (2 * np.pi)) / 2
    return Complexity(float(penalty), float(total), float(deviations.std(ddof=1) / np.sqrt(_SCRAMBLES)))


def least_valid_share(penalties: np.ndarray, parameters: np.ndarray) -> float:
    """The multiple of the trials below which a model with more parameters can get the smaller penalty.

    Heck, Moshagen and Erdfelder (2014). It is zero if all the models have as many.
    """
    more, less = np.nonzero(parameters[:, None] > parameters)
    return float(np.exp(2 * (penalties[less] - penalties[more]) / (parameters[more] - parameters[less])).max(initial=0))

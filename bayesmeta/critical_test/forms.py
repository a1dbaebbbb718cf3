"""How each form of SDT expects a participant's errors to spread over the levels, for weak and for strong items.

Strength shifts the evidence. The two error rates say by how much, and in ratings the pooled levels say where the
criteria lie. Those are margins of the participant's tables, on which the test conditions, so nothing is used twice.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtr, ndtri, softmax

from bayesmeta.critical_test.strata import Strata

#: Error rates for weak and strong items, for a table that holds errors alone. They are a gain of 0.6 in d′.
TYPICAL_RATES = (0.4, 0.2)
_LOWEST_CRITERION, _HALVINGS = -30.0, 32
# Where an old item meets new ones, its SD against theirs matters. This is the usual one: a zROC's slope of 0.8.
_OLD_SD = 1.25
_NODES = np.linspace(-7, 7, 281)
_WEIGHTS = softmax(-(_NODES**2) / 2)


class _Evidence(NamedTuple):
    cdf: Callable[[np.ndarray], np.ndarray]
    quantile: Callable[[np.ndarray], np.ndarray]


#: Of one item. The Gumbel has its long tail below, which makes its effect the smallest.
_SINGLE = {
    "gaussian": _Evidence(ndtr, ndtri),
    "logistic": _Evidence(expit, logit),
    "gumbel": _Evidence(lambda x: -np.expm1(-np.exp(x)), lambda p: np.log(-np.log1p(-p))),
}


def _beats_one(form: str, shift: np.ndarray) -> np.ndarray:
    """p[shift, node] that an old item, at each quadrature node of its own evidence, outdoes one new item."""
    evidence = _SINGLE[form]
    return evidence.cdf(_OLD_SD * evidence.quantile(ndtr(_NODES)) + shift[:, None])


@cache
def _paired(form: str) -> _Evidence:
    """The old item's evidence less the new one's, which is what 2AFC rates."""
    x = np.linspace(-25, 25, 5001)
    below = (1 - _beats_one(form, -x)) @ _WEIGHTS
    usable = (below > 1e-9) & (below < 1 - 1e-9)
    x, log_odds = x[usable], logit(below[usable])
    return _Evidence(lambda at: expit(np.interp(at, x, log_odds)), lambda p: np.interp(logit(p), log_odds, x))


def pooled_shares(strata: Strata) -> np.ndarray:
    """shares[stratum, weak or strong, level] as 2HT expects them: the same at both strengths."""
    pooled = strata.errors.sum(axis=1, keepdims=True) + 0.5
    return np.repeat(pooled / pooled.sum(axis=-1, keepdims=True), 2, axis=1)


def _rated(evidence: _Evidence, rate: np.ndarray, weight: np.ndarray, pooled: np.ndarray) -> np.ndarray:
    """Criteria are placed by bisection, so that the two strengths mixed by `weight` give the pooled shares."""
    wanted, top = pooled.cumsum(axis=-1)[:, :-1], evidence.quantile(rate)[..., None]
    criteria, step = np.full(wanted.shape, _LOWEST_CRITERION / 2), -_LOWEST_CRITERION / 4
    for _ in range(_HALVINGS):
        reached = evidence.cdf(top + criteria[:, None]) / rate[..., None]
        criteria = criteria + np.where((weight[..., None] * reached).sum(axis=1) > wanted, -step, step)
        step /= 2
    return np.diff(evidence.cdf(top + criteria[:, None]) / rate[..., None], prepend=0, append=1)


@cache
def _second_by_error_rate(form: str, alternatives: int) -> tuple[np.ndarray, np.ndarray]:
    """Ascending log odds of not ranking the old item first, and the log odds that it is then second."""
    below = _beats_one(form, np.linspace(15, -6, 421))
    first, second = below ** (alternatives - 1), (alternatives - 1) * (1 - below) * below ** (alternatives - 2)
    error = (1 - first) @ _WEIGHTS
    usable = (error > 1e-7) & (error < 1 - 1e-7)
    return logit(error[usable]), logit((second @ _WEIGHTS)[usable] / error[usable])


def predicted_shares(strata: Strata, form: str) -> np.ndarray:
    """shares[stratum, weak or strong, level] of the errors under this form."""
    errors, trials, pooled = strata.errors.sum(axis=-1), strata.trials, pooled_shares(strata)
    rate = (errors + 0.5) / (trials + 1) if strata.has_hits else np.tile(TYPICAL_RATES, (len(errors), 1))
    weight = (rate * trials if strata.has_hits else errors) + 1e-9
    weight, shares = weight / weight.sum(axis=1, keepdims=True), np.empty(pooled.shape)
    for alternatives in np.unique(strata.alternatives):
        chosen = strata.alternatives == alternatives
        if alternatives > 2:
            second = np.interp(logit(rate[chosen]), *_second_by_error_rate(form, int(alternatives)))
            shares[chosen] = expit(np.stack([-second, second], axis=-1))
        else:
            evidence = _SINGLE[form] if alternatives == 1 else _paired(form)
            shares[chosen] = _rated(evidence, rate[chosen], weight[chosen], pooled[chosen, 0])
    return shares


def predicted_log_odds_ratios(strata: Strata, form: str) -> np.ndarray:
    """[stratum, split]: the log odds of a more extreme error for strong items, less those for weak ones."""
    shares = np.maximum(predicted_shares(strata, form), 1e-300)
    log_odds = np.log(shares.cumsum(axis=-1)[..., :-1]) - np.log(shares[..., 1:])
    return log_odds[:, 1] - log_odds[:, 0]

"""Predictive checks: do data simulated from the model look like the data?"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.design.draws import Draws
from bayesmeta.results.count_tables import CountTables
from bayesmeta.results.discrepancies import person_misfit, t1, t2, t2_terms
from bayesmeta.results.finding import Finding, p_value
from bayesmeta.results.misfit import in_covariances, in_means
from bayesmeta.results.names import Names

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target

_LEVEL = 0.05
# One draw in so many serves to find where T2 misfits.
_THINNING = 10


def _outside(shares: pd.DataFrame) -> int:
    return int(((shares["observed"] < shares["lower"] - 1e-9) | (shares["observed"] > shares["upper"] + 1e-9)).sum())


def _exceeds(replicated: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of draws whose replicated statistic is the greater. A tie counts half."""
    return np.mean(np.where(np.isclose(replicated, observed), 0.5, replicated > observed), axis=0)


def posterior_check(fit: "Sampled", most_draws: int | None = None) -> Finding:
    """T1 and T2 (Klauer, 2010), each participant's misfit, and the response distribution with predictive bands."""
    model, tables, people = fit.model, CountTables(fit.model), fit.model.data.n_participants
    draws = fit.draws.flat(most_draws or int(np.clip(100_000 // len(model.data.person), 200, 600)))
    replicates, seen = tables.replicates(draws, np.random.default_rng(fit.seed)), tables.observed.reshape(people, -1)
    if model.family.is_continuous:
        # A bin has no closed form, so every draw is compared with the mean over draws.
        totals = np.maximum(tables.total(tables.trials), 1)
        fixed = tables.moments((replicates.mean(axis=0) / totals).reshape(-1, len(tables.tree))[tables.row])
    statistics, misfit = np.empty((len(draws), 2, 2)), np.empty((len(draws), 2, people))
    terms = np.zeros((seen.shape[1],) * 2)
    for i, (again, t) in enumerate(zip(replicates, model.unit_values(draws), strict=True)):
        expected, noise = fixed if model.family.is_continuous else tables.moments(model.family.probabilities(t))
        if i % _THINNING == 0:
            terms += t2_terms(seen, expected, noise)
        for side, counts in enumerate((again.reshape(people, -1).astype(float), seen)):
            statistics[i, side] = t1(counts, expected), t2(counts, expected, noise)
            misfit[i, side] = person_misfit(counts, expected)

    p_values, shares = _exceeds(statistics[:, 0], statistics[:, 1]), tables.shares(replicates)
    kept = 2 if people > 1 else 1
    overall = pd.DataFrame(
        {
            "statistic": ["T1", "T2"],
            "observed": statistics[:, 1].mean(0),
            "replicated": statistics[:, 0].mean(0),
            "p": p_values,
        }
    )[:kept]
    by_person = model.data.participants.assign(
        observed=misfit[:, 1].mean(0), replicated=misfit[:, 0].mean(0), p=_exceeds(misfit[:, 0], misfit[:, 1])
    )
    fits = bool((overall["p"] >= _LEVEL).all())
    covariances = (
        f"and how people differ has {p_value(p_values[1])} (T2)" if kept == 2 else "and T2 needs two participants"
    )
    sentence = (
        f"The model {'describes the data' if fits else 'misses something in the data'}: the mean response frequencies "
        f"have {p_value(p_values[0])} (T1), {covariances}, where p below .05 marks misfit. "
        f"{_outside(shares)} of {len(shares)} response shares fall outside their 95% predictive bands, "
        f"and {(by_person['p'] < _LEVEL).sum()} of {people} participants show misfit of their own."
    )
    names, places = Names(model=model), []
    if p_values[0] < _LEVEL:
        places.append(in_means(shares, names))
    if kept == 2 and p_values[1] < _LEVEL:
        places.append(in_covariances(tables, terms, names))
    samples = pd.DataFrame(
        statistics.reshape(-1, 4), columns=["t1_replicated", "t2_replicated", "t1_observed", "t2_observed"]
    )
    values = {"t1_p": float(p_values[0]), "t2_p": float(p_values[1]) if kept == 2 else None, "where": " ".join(places)}
    sentence = " ".join([sentence, *places])
    found = {"statistics": overall, "responses": shares, "participants": by_person, "draws": samples}
    return Finding("Posterior predictive check", "fits" if fits else "misfit", sentence, values, found).qualified(fit)


def prior_check(model: "Target", draws: int, seed: int) -> Finding:
    tables, rng = CountTables(model), np.random.default_rng(seed)
    prior = Draws.from_prior(model.design, draws, rng)
    shares = tables.shares(tables.replicates(prior, rng))
    lower, median, upper = np.quantile(model.groups.values(prior.coefficient), [0.025, 0.5, 0.975], axis=0)
    groups = model.groups.rows[["parameter", "cell"]].assign(median=median, lower=lower, upper=upper)
    outside = _outside(shares)
    sentence = (
        f"{outside} of {len(shares)} observed response shares fall outside the 95% bands that the priors predict."
    )
    verdict = "plausible" if outside <= 0.2 * len(shares) else "conflict"
    return Finding(
        "Prior predictive check", verdict, sentence, {"outside": outside}, {"responses": shares, "parameters": groups}
    )

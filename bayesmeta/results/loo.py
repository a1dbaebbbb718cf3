"""Leave-one-out cross-validation from one fit, by Pareto-smoothed importance sampling.

For either kind, 1 / p(left out | the rest) is the posterior mean of a ratio: 1 / p(trial | everything) for a
trial, and 1 / p(participant | group-level values) for a participant.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesmeta.errors import InputError, counted
from bayesmeta.numerics.threads import in_threads
from bayesmeta.options import check_names
from bayesmeta.posterior.sampling import Budget
from bayesmeta.results.finding import Finding
from bayesmeta.results.marginal import Marginal
from bayesmeta.results.smoothing import highest_reliable_k, smoothed

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_MOST_DRAWS, _FEWEST_DRAWS, _AT_ONCE = 2000, 500, 1_000_000
# Points per proposal when traits are integrated out. Where k is still high, the next is tried.
_POINTS = (3, 16)
_PARTS = 10
#: Doubtful cases do not matter while they could move a score by less than this share of its standard error.
NEGLIGIBLE = 0.1


def _log_mean(values: np.ndarray) -> np.ndarray:
    """The log of the mean of the exponentials, along the last axis."""
    return np.asarray(logsumexp(values, axis=-1) - np.log(values.shape[-1]))


def _estimates(log_ratio: np.ndarray) -> np.ndarray:
    """For log_ratio[case, draw], rows of: elpd, k, and the change in elpd that each stretch of the draws asks for."""
    mean, k = smoothed(log_ratio)
    ratio = np.exp(log_ratio - log_ratio.max(axis=1, keepdims=True))
    parts = np.stack([part.mean(axis=1) for part in np.array_split(ratio, _PARTS, axis=1)], axis=1)
    return np.column_stack([-mean, k, parts / parts.mean(axis=1, keepdims=True) - 1])


def _by_trial(fit: "Sampled") -> tuple[np.ndarray, np.ndarray, int, int]:
    """Each observation's estimates and in-sample log density; the number of draws; the number repaired."""
    model, design, data = fit.model, fit.model.design, fit.model.data
    draws = fit.draws.flat(int(np.clip(2e8 // len(data.observations.trials), _FEWEST_DRAWS, _MOST_DRAWS)))
    effects, load = draws.effects, np.cumsum(np.diff(data.observations.start) + len(model.family.elements))

    def chunk(units: np.ndarray) -> np.ndarray:
        t = design.unit_values(effects, draws.deviation, units)
        logp = np.ascontiguousarray(model.family.evaluate(data.observations.take(units), t)[0].T)
        return np.column_stack([_log_mean(logp), _estimates(-logp)])

    cuts = np.flatnonzero(np.diff(load * len(draws) // _AT_ONCE)) + 1
    results = np.vstack(in_threads(chunk, np.split(np.arange(len(load)), cuts)))
    found, owner, limit = results[:, 1:], data.person[data.observations.unit], highest_reliable_k(len(draws))
    high = found[:, 1] > limit
    if high.any() and design.traits and not fit.additions:
        marginal = Marginal(model, draws, fit.seed)

        def repair(person: int) -> None:
            observed = np.flatnonzero(owner == person)
            for each in _POINTS:
                if len(chosen := np.flatnonzero(found[observed, 1] > limit)):
                    weight, logp = marginal.points(person, each, chosen)
                    ratio = logsumexp(weight[..., None] - logp, axis=1) - logsumexp(weight, axis=1)[:, None]
                    found[observed[chosen]] = _estimates(ratio.T)

        in_threads(repair, np.unique(owner[high]))
    return found, results[:, 0], len(draws), int(data.observations.trials[high & (found[:, 1] <= limit)].sum())


def _by_participant(fit: "Sampled") -> tuple[np.ndarray, np.ndarray, int, int]:
    if fit.model.data.n_participants < 2:
        raise InputError("Leaving a participant out takes two or more participants. Leave out a trial instead.")
    draws = fit.draws.flat(_MOST_DRAWS)
    marginal = Marginal(fit.model, draws, fit.seed)

    def one(person: int) -> np.ndarray:
        likelihood = _log_mean(marginal.points(person, 2 * _POINTS[0])[0])
        return np.append(_log_mean(likelihood), _estimates(-likelihood[None]))

    results = np.array(in_threads(one, range(fit.model.data.n_participants)))
    return results[:, 1:], results[:, 0], len(draws), 0


def total_and_error(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The sum of values that each stand for `weights` cases, and its standard error."""
    total = float(values @ weights)
    return total, float(np.sqrt((values - total / weights.sum()) ** 2 @ weights))


def _refitted(fit: "Sampled", leave_out: str, case: int) -> np.ndarray | None:
    """One case's estimates from a fit without it, if that converges. They need no smoothing, so k is NaN."""
    model, seen = fit.model, fit.model.data.observations
    trial = np.arange(len(seen.trials)) == case
    removed = trial if leave_out == "trial" else (model.data.person[seen.unit] == case) * seen.trials
    without = fit.of(
        model.with_observations(seen._replace(trials=seen.trials - removed)), fit.seed, Budget(), fit.progress
    )
    if not without.converged:
        return None
    draws = without.draws.flat(_MOST_DRAWS)
    if leave_out == "trial":
        unit = seen.unit[[case]]
        t = model.design.unit_values(draws.effects, draws.deviation, unit)
        logp = model.family.evaluate(seen.take(unit), t)[0][:, case - seen.start[unit[0]]]
    else:
        logp = _log_mean(Marginal(model, draws, fit.seed, posterior=False).points(case, _POINTS[-1])[0])
    return np.concatenate([[_log_mean(logp), np.nan], -_estimates(logp[None])[0, 2:]])


def _cross_validated(fit: "Sampled", leave_out: str, refit: bool) -> Finding:
    data = fit.model.data
    if leave_out == "trial":
        (found, in_sample, draws, repaired), cases = _by_trial(fit), fit.model.observed()
    else:
        (found, in_sample, draws, repaired), cases = _by_participant(fit), pd.DataFrame({"participant": data.names})
    worst, refits = float(found[:, 1].max()), 0
    for case in np.flatnonzero(refit & (found[:, 1] > highest_reliable_k(draws))):
        if (exact := _refitted(fit, leave_out, int(case))) is not None:
            found[case], refits = exact, refits + 1
    weights = cases["trials"].to_numpy() if leave_out == "trial" else np.ones(len(cases))
    (elpd, se), limit = total_and_error(found[:, 0], weights), highest_reliable_k(draws)
    high, mcse = (
        int(weights[found[:, 1] > limit].sum()),
        float(np.std(weights @ found[:, 2:], ddof=1) / np.sqrt(_PARTS)),
    )
    # Importance sampling that fails leaves the score too near the in-sample one, by less than that distance again.
    doubt = float(weights @ (np.maximum(in_sample - found[:, 0], 1) * (found[:, 1] > limit)))
    sentence = (
        f"Leaving out one {leave_out} at a time, the expected log predictive density is {elpd:.1f} (SE {se:.1f})."
    )
    if repaired:
        sentence += f" For {counted(repaired, 'influential trial')}, the participant's traits were integrated out."
    if refits:
        sentence += f" The model was refitted for {counted(refits, 'influential case')}."
    if high:
        cases_in_all = counted(weights.sum(), leave_out)
        sentence += (
            f" The Pareto k is above {limit:.2f} for {high} of {cases_in_all}, which could move it by {doubt:.0f}."
        )
        sentence += "" if doubt <= NEGLIGIBLE * se else " That makes it unreliable."
        sentence += "" if refit or fit.additions else " With refit=True the model is fitted again without each."
    values = {"leave_out": leave_out, "elpd": elpd, "se": se, "mcse": mcse, "p_loo": float(in_sample @ weights - elpd)}
    values |= {
        "high_k": high,
        "worst_k": worst,
        "refits": refits,
        "repaired": repaired,
        "doubt": doubt,
        "reliable": fit.converged and doubt <= NEGLIGIBLE * se,
    }
    pointwise = cases.assign(elpd=found[:, 0], pareto_k=found[:, 1])
    return Finding(
        "Cross-validation",
        "reliable" if values["reliable"] else "unreliable",
        sentence,
        values,
        {"pointwise": pointwise},
    )


def leave_one_out(fit: "Sampled", leave_out: str = "trial", refit: bool = False) -> Finding:
    check_names([leave_out], ["trial", "participant"], "choice", "leave_out")
    if refit or leave_out == "participant":
        fit.additions.refuse(
            "refitting, or leaving out a participant,", "they may hold data on the case that is left out"
        )
    return fit.kept(("loo", leave_out, refit), lambda: _cross_validated(fit, leave_out, refit).qualified(fit))

"""Study 3: one condition's ratings, predicted from the other's and from the beliefs that people stated.

With P = p_exp, the paper's Equation 8 is Φ⁻¹(m_conf) = (P mu_e + (1 - P) mu_b) / sqrt(1 - P (1 - P)), and
mu_b = Φ⁻¹(belief). An item is taken to give the same experience in both conditions.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayesmeta.data.files import read_table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.bayesian_inference import slope_and_shift
from bayesmeta.families.bim import RecallBIM
from bayesmeta.hu2021.trials import best_values, bim_family, posterior_by_row
from bayesmeta.model import Model
from bayesmeta.results.finding import Finding

# The authors let sigma_l run from 0.1 to 5.
_WEIGHTS = 1 / (1 + np.geomspace(0.1, 5, 2000) ** 2)


def _probit_of_mean(p_exp: np.ndarray, mu_e: np.ndarray, mu_b: np.ndarray) -> np.ndarray:
    return (p_exp * mu_e + (1 - p_exp) * mu_b) / np.sqrt(1 - p_exp * (1 - p_exp))


def _matching_weight(mean: float, mu_e: float, mu_b: float, near: float) -> float:
    """The p_exp at which Equation 8 comes closest to this mean rating. Of two exact ones, that nearer to `near`."""
    miss = ndtr(_probit_of_mean(_WEIGHTS, np.array(mu_e), np.array(mu_b))) - mean
    roots = _WEIGHTS[:-1][miss[:-1] * miss[1:] <= 0]
    return roots[np.abs(roots - near).argmin()] if len(roots) else _WEIGHTS[np.abs(miss).argmin()]


def _trials(model: Model, beliefs: Any) -> pd.DataFrame:
    """A row per table row: who, which condition, its place in that condition, and the belief."""
    roles, table = model.data.roles, model.table
    if not isinstance(bim_family(model), RecallBIM) or roles.count or len(roles.within) != 1:
        raise InputError("The prediction takes a BIM of recall with a row per trial and one within factor.")
    if len(levels := model.data.units[roles.within[0]].cat.categories) != 2:
        raise InputError(f"The prediction pairs two conditions, but there are {listed(levels)}. Choose with where.")
    if any(rule.fixed is None and not rule.within for rule in model.design.rules):
        raise InputError("The prediction fits each condition alone, so no parameter may be shared between them.")
    keys = [name for name in (roles.study, roles.participant, *roles.within) if name]
    joined = table.join(read_table(beliefs), keys)
    belief = joined.numbers("belief")
    remedy = "Give each as a proportion; move a 0 or a 1 in by half an item."
    joined.reject(~((belief > 0) & (belief < 1)), "belief", "some beliefs are not strictly between 0 and 1", remedy)

    person = pd.MultiIndex.from_arrays([np.zeros(len(table)), *(table.labels(key).codes for key in keys[:-1])])
    frame = pd.DataFrame({"person": person.factorize()[0], "side": levels.get_indexer(table.labels(keys[-1]))})
    frame["place"] = frame.groupby(["person", "side"]).cumcount()
    sizes = pd.crosstab(frame["person"], frame["side"])
    table.reject(
        (sizes[0] != sizes[1]).to_numpy()[frame["person"]],
        keys[max(len(keys) - 2, 0)],
        "the conditions have unequal numbers of rows, so their items cannot be paired",
        "List the same items in the same order in both, leaving a missing rating empty.",
    )
    return frame.assign(mu_b=ndtri(belief)).set_axis(table.position)


def predict_ratings(model: Model, beliefs: Any, *, match_mean: bool = True) -> Finding:
    """Predict each rating from the same item's rating in the other condition, by maximum likelihood.

    Parameters
    ----------
    model
        A `BIM` with two within conditions, in which each participant has the same items in the same order.
    beliefs
        A path or frame with the model's participant and condition columns, and `belief`: the expected proportion.
    match_mean
        True is the authors' version, which takes the predicted condition's p_exp and m_conf from its observed mean
        rating. False uses none of that condition's ratings: it keeps the other's p_exp, and changes only the belief.
    """
    frame, family, t = _trials(model, beliefs), bim_family(model), best_values(model)
    seen, observation = model.data.observations, model.data.row_observation
    frame, observation = frame[observation >= 0], observation[observation >= 0]
    p_exp, t_conf = ndtr(t[seen.unit[observation], 0]), t[seen.unit[observation], 1]
    posterior = posterior_by_row(model, t[None])
    frame = frame.assign(
        rating=family.unit_confidence(seen.category, seen.value)[observation],
        x=posterior["mode"],
        p_exp=p_exp,
        mu_e=(t_conf * np.sqrt(1 - p_exp * (1 - p_exp)) - (1 - p_exp) * frame["mu_b"]) / p_exp,
    )
    keys = ["person", "side", "place"]
    source = frame.drop(columns="mu_b").assign(side=1 - frame["side"]).set_index(keys)
    pairs = frame[[*keys, "mu_b"]].assign(observed=frame["rating"]).join(source, on=keys, how="inner").sort_index()

    if match_mean:
        cells = pairs.groupby(["person", "side"])
        known = cells.agg({"observed": "mean", "mu_e": "first", "mu_b": "first", "p_exp": "first"}).to_numpy()
        weight = np.array([_matching_weight(*cell) for cell in known])[cells.ngroup()]
        probit = ndtri(known[cells.ngroup(), 0])
    else:
        weight = pairs["p_exp"].to_numpy()
        probit = _probit_of_mean(weight, pairs["mu_e"].to_numpy(), pairs["mu_b"].to_numpy())
    a, b = slope_and_shift(ndtri(weight), probit)
    trials = posterior.loc[pairs.index, ["participant", "cell"]].assign(
        observed=family.on_scale(pairs["observed"]),
        predicted=family.on_scale(ndtr(a * pairs["x"] + b)),
        other=family.on_scale(pairs["rating"]),
    )
    return _finding(trials, pairs["person"], match_mean)


def _finding(trials: pd.DataFrame, person: pd.Series, match_mean: bool) -> Finding:
    def correlations(rows: pd.DataFrame) -> pd.Series:
        found = rows[["observed", "predicted", "other"]].corr()["observed"]
        return pd.Series({"r": found["predicted"], "r_other": found["other"]})

    overall, people = correlations(trials), trials.groupby(person)
    participants = people[["participant"]].first().join(people.apply(correlations)).reset_index(drop=True)
    slope, intercept = np.polyfit(trials["predicted"], trials["observed"], 1)
    values = {**overall, "mean_r": participants["r"].mean(), "mean_r_other": participants["r_other"].mean()}
    used = "each condition's own mean rating" if match_mean else "none of the ratings that they predict"
    sentence = (
        f"The predictions use {used}, and correlate with the ratings at r = {overall['r']:.3f}. "
        f"The other condition's ratings alone give r = {overall['r_other']:.3f}."
    )
    return Finding(
        "Prediction against the other condition's rating",
        "better" if overall["r"] > overall["r_other"] else "no better",
        sentence,
        values | {"slope": slope, "intercept": intercept},
        {"trials": trials, "participants": participants},
    )

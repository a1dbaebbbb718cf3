"""Each trial's processing experience x, given its rating and outcome.

p(x | trial) ∝ φ(x) · P(outcome | x) · p(rating | x), which is summed over narrow cells of x. Their edges are
even steps in x, joined with even steps in a x + b and with the criteria, so that they follow a sharp likelihood.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr, softmax

from bayesmeta.errors import InputError
from bayesmeta.families.bayesian_inference import RHO, BayesianInference, slope_and_shift
from bayesmeta.families.bim_reports import log_report
from bayesmeta.families.two_choice import TwoChoice
from bayesmeta.model import Model
from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.rounding import interval_of
from bayesmeta.options import check_count
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.target import Target

if TYPE_CHECKING:
    from bayesmeta.fit import Fit

_X_REACH, _U_REACH = 10.0, 4.0
# Steps of each kind: for one set of values, and for each of many draws.
_FINE, _COARSE = 2000, 160
_AT_ONCE = 2_000_000


def bim_family(model: Target) -> BayesianInference:
    if not isinstance(family := getattr(model, "family", None), BayesianInference):
        given = f"the {family.title}" if family else f"a {type(model).__name__}"
        raise InputError(f"This analysis takes a BIM or RecognitionBIM model, not {given}.")
    return family


def best_values(model: Target) -> np.ndarray:
    """t[unit, element] by maximum likelihood. Where rho is undetermined it is 0, so the outcome has no say."""
    found, is_rho = Maxima.of(model).found, np.array(model.family.elements) == "rho"
    return np.where(found.undetermined["rho"][:, None] & is_rho, 0, found.t)


def _given_outcome(family: BayesianInference, t: np.ndarray, outcome: int) -> tuple[np.ndarray, ...]:
    """From t[draw, element]: a, b, and the mean and rho of P(outcome | x) = Φ((mean + rho x) / sqrt(1 - rho²))."""
    value, sign = dict(zip(family.elements, t.T[..., None], strict=True)), 2 * (outcome % 2) - 1
    rho = RHO.link.natural(value["rho"])
    if not isinstance(family, TwoChoice):
        return *slope_and_shift(value["p_exp"], value["m_conf"]), sign * value["mu_m"], sign * rho
    shown, said = divmod(outcome, 2)
    mean = sign * ((shown - 0.5) * value["d_prime"] - value["criterion"])
    return *slope_and_shift(value["p_exp"], value[f"m_conf_s{shown + 1}_r{said + 1}"]), mean, rho


@jit
def _fill_log_reports(value: float, rounding: np.ndarray, predicted: np.ndarray, log: np.ndarray) -> None:
    low, high = interval_of(value, rounding)
    for i in range(len(log)):
        log[i] = log_report(low, high, predicted[i])[0]


def _log_rating(family: BayesianInference, rating: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """log p[rating, draw, cell] up to a constant. A rating is a coded value, or a level."""
    if not family.is_continuous:
        level = np.minimum(np.floor(predicted * family.n_levels), family.n_levels - 1)
        return np.where(level == rating[:, None, None], 0.0, -np.inf)
    log = np.empty((len(rating), *predicted.shape))
    for row, value in enumerate(rating):
        _fill_log_reports(value, family.rounding, predicted.ravel(), log[row].ravel())
    return log


def _summaries(family: BayesianInference, t: np.ndarray, outcome: int, rating: np.ndarray) -> np.ndarray:
    """[rating, (mean, sd, lower, upper, mode)] for one outcome of one unit, mixed over t[draw, element]."""
    a, b, mean, rho = _given_outcome(family, t, outcome)
    steps = np.linspace(-1, 1, (_FINE if len(t) == 1 else _COARSE) + 1)
    marks = (np.append(_U_REACH * steps, family.criteria) - b) / a
    edges = np.sort(np.hstack([np.tile(_X_REACH * steps, (len(t), 1)), marks]))
    x, width = (edges[:, 1:] + edges[:, :-1]) / 2, np.maximum(np.diff(edges), 1e-300)
    latent, predicted = log_ndtr((mean + rho * x) / np.sqrt(1 - rho**2)) - x**2 / 2, ndtr(a * x + b)
    order, rows = np.argsort(edges, axis=None), []
    ascending = edges.ravel()[order]
    for part in np.array_split(rating, min(-(-len(rating) * x.size // _AT_ONCE), len(rating))):
        log_density = latent + _log_rating(family, part, predicted)
        modes = x[np.arange(len(t)), log_density.argmax(axis=-1)].mean(axis=-1)
        weights = softmax(log_density + np.log(width), axis=-1) / len(t)
        for weight, mode in zip(weights, modes, strict=True):
            # The mixture's density is a step function, which jumps at every draw's edges.
            density = np.diff(weight / width, prepend=0, append=0).ravel()[order].cumsum()[:-1]
            limits = np.interp([0.025, 0.975], np.cumsum(density * np.diff(ascending)), ascending[1:])
            centre = np.sum(weight * x)
            rows.append([centre, np.sqrt(np.sum(weight * (x - centre) ** 2)), *limits, mode])
    return np.array(rows)


def posterior_by_row(model: Target, t: np.ndarray) -> pd.DataFrame:
    """The posterior of each fitted row of the model's table, at t[draw, unit, element]."""
    family, data, seen = bim_family(model), model.data, model.data.observations
    outcome, level = np.divmod(seen.category, family.n_levels)
    rating, found = seen.value if family.is_continuous else level, np.empty((len(level), 5))
    for (unit, of_outcome), ratings in pd.Series(rating).groupby([seen.unit, outcome]):
        found[ratings.index] = _summaries(family, t[:, unit], of_outcome, ratings.to_numpy())
    rows = np.flatnonzero(data.row_observation >= 0)
    ratings = data.row_observation[rows]
    table = data.labelled(seen.unit[ratings])
    table[["mean", "sd", "lower", "upper", "mode"]] = found[ratings]
    return table.set_axis(model.table.position[rows])


def experience(source: "Fit | Model", draws: int = 200) -> pd.DataFrame:
    """The posterior of each trial's standardised processing experience, indexed by its position in the data.

    From a `Fit` it is a mixture over `draws` posterior draws; from a model it is at the maximum-likelihood
    estimates. `lower` and `upper` are a 95% interval, and `mode` is the most probable value, averaged over
    any draws. In recognition, higher values favour the response that was given.
    """
    model = source if isinstance(source, Model) else source.model
    bim_family(model)
    if isinstance(source, Model):
        return posterior_by_row(source, best_values(source)[None])
    chosen = source.draws.flat(check_count("draws", draws))
    return source.flagged(posterior_by_row(model, model.design.unit_values(chosen.effects, chosen.deviation)))

"""Maximum likelihood, participant by participant."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError
from bayesmeta.hierarchy.design import Design
from bayesmeta.inference.threads import in_threads
from bayesmeta.numerics.kernel import Observations
from bayesmeta.numerics.optimiser import Problems, maximise

_BATCH = 16
# A value is undetermined if moving it far changes the log-likelihood by less than this.
_FLAT = 1e-6


class Maximum(NamedTuple):
    """By unit: t[unit, element], whether each is at a bound or makes no difference, and the log-likelihood."""

    t: np.ndarray
    at_bound: np.ndarray
    flat: np.ndarray
    log_likelihood: np.ndarray


def _by_unit(design: Design, data: Observations, t: np.ndarray) -> np.ndarray:
    return np.bincount(data.unit, design.spec.family.evaluate(data, t)[0] * data.trials, len(t))


def _starts(centre: np.ndarray, spread: np.ndarray, count: int) -> np.ndarray:
    """The centre, then points of a Latin hypercube around it."""
    rng = np.random.default_rng(0)
    strata = rng.permuted(np.tile(np.arange(count - 1), (len(centre), 1)), axis=1).T
    return centre + spread * np.vstack([np.zeros(len(centre)), ndtri((strata + 0.5) / max(count - 1, 1))])


def maximum(design: Design, data: Dataset, starts: int | None = None) -> Maximum:
    family, linear = design.spec.family, design.patterns
    if data.roles.covariates or data.roles.items:
        raise InputError(
            "Maximum likelihood fits each participant's cells, and takes no covariates or items. Use fit()."
        )
    observations, given = family.for_ml(data.observations)
    slot, held = linear.slot[design.pattern], linear.offset[design.pattern]
    bounds = np.array([rule.parameter.search_range for rule in design.rules for _ in rule.parameter.elements])
    means = np.concatenate([np.broadcast_to(p.prior[0], len(p.elements)) for p in family.parameters])
    spreads = np.array([p.prior[1] for p in family.parameters for _ in p.elements])
    owner = data.person[:, None] * (len(design.slots) + 1) + slot
    alone = np.array([len(np.unique(column)) == len(column) for column in owner.T]) | (slot < 0).all(axis=0)
    for parameter, span in family.spans():
        if parameter.name in given and alone[span].all() and (slot[:, span] >= 0).all():
            held[:, span], slot[:, span] = family.linear(parameter.name, given[parameter.name]), -1

    # Units are separate problems unless a participant's cells share a value.
    if alone.all():
        first_unit, slot = np.arange(len(slot) + 1), np.where(slot >= 0, np.arange(slot.shape[1]), -1)
    else:
        first_unit = data.first_unit
    used, where = np.unique(np.append(-1, slot), return_inverse=True)
    slot, element = where[1:].reshape(slot.shape) - 1, np.zeros(len(used), int)
    element[slot + 1] = np.arange(slot.shape[1])
    low, high = bounds[element[1:]].T.copy()
    points = np.clip(_starts(means[element[1:]], spreads[element[1:]], starts or family.ml_starts), low, high)
    points, values = np.tile(points, (len(first_unit) - 1, 1, 1)), np.empty((len(first_unit) - 1, len(points)))
    problems = Problems(family.kernel.address, family.constants, observations, first_unit, slot, held)

    def solve(first: int) -> None:
        maximise(problems, first, points[first : first + _BATCH], low, high, values[first : first + _BATCH])

    in_threads(solve, range(0, len(points), _BATCH))
    problem = np.repeat(np.arange(len(points)), np.diff(first_unit))
    best = np.pad(points[np.arange(len(points)), np.nan_to_num(values, nan=-np.inf).argmax(axis=1)], ((0, 0), (0, 1)))
    t = np.where(slot >= 0, best[problem[:, None], slot], held)

    reached, flat = _by_unit(design, observations, t), slot >= 0
    for p in range(t.shape[1]):
        for shift in (-1, 1):
            moved = np.where(np.arange(t.shape[1]) == p, means + shift * spreads, t)
            change = np.abs(_by_unit(design, observations, moved) - reached)
            flat[:, p] &= pd.Series(change).groupby(owner[:, p]).transform("sum").to_numpy() < _FLAT
    at_bound = (slot >= 0) & ~flat & ((t <= bounds[:, 0] + 1e-6) | (t >= bounds[:, 1] - 1e-6))
    return Maximum(t, at_bound, flat, _by_unit(design, data.observations, t))


def maximum_likelihood_table(design: Design, data: Dataset, starts: int | None = None) -> pd.DataFrame:
    """A row per participant and cell, empty where the data cannot determine a value."""
    family, found = design.spec.family, maximum(design, data, starts)
    values = family.natural(np.where(found.flat, np.nan, found.t))
    fixed = {element for rule in design.rules if rule.fixed is not None for element in rule.parameter.elements}
    for name, mask in (family.undetermined(data.observations) | family.undefined(data.observations)).items():
        if name not in fixed:
            values[name] = np.where(mask, np.nan, values[name])
    flagged = [(name, found.at_bound[:, p] & ~np.isnan(values[name])) for p, name in enumerate(family.elements)]
    at_bound = [" ".join(name for name, mask in flagged if mask[unit]) for unit in range(len(found.t))]
    table = pd.DataFrame(values | {"log_likelihood": found.log_likelihood, "at_bound": at_bound})
    return pd.concat([data.labelled(np.arange(len(data.person))), table], axis=1)


def summarise_maxima(table: pd.DataFrame) -> pd.DataFrame:
    """Means over participants, in the columns of a fit's summary. `sd` is between participants."""
    values = table.drop(columns="log_likelihood").select_dtypes("number")
    by_cell = {
        name: own.groupby(table["cell"], sort=False).agg(["mean", "std", "count"]) for name, own in values.items()
    }
    found = pd.concat(by_cell, names=["parameter"]).rename(columns={"std": "sd"})
    n = found.pop("count")
    half = stdtrit(n - 1, 0.975) * found["sd"] / np.sqrt(n)
    found = found.assign(lower=found["mean"] - half, upper=found["mean"] + half, ess_bulk=np.nan, r_hat=np.nan, n=n)
    return found.reset_index()

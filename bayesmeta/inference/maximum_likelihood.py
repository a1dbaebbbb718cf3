"""Maximum likelihood, participant by participant.

With few trials the maximum is often no single point. Where the likelihood keeps rising toward a bound, the
estimate is put on that bound and flagged. Where many values fit equally well, none is reported.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError
from bayesmeta.hierarchy.design import Design
from bayesmeta.inference.search import Search, unit_totals
from bayesmeta.numerics.optimiser import Problems


class Maximum(NamedTuple):
    """By unit: t[unit, element], whether each is at a bound or undetermined, and the log-likelihood."""

    t: np.ndarray
    at_bound: np.ndarray
    flat: np.ndarray
    log_likelihood: np.ndarray


def _problems(design: Design, data: Dataset) -> Problems:
    """A problem per unit, or per participant if their cells share a value."""
    family, linear = design.spec.family, design.patterns
    observations, given = family.for_ml(data.observations)
    slot, held = linear.slot[design.pattern], linear.offset[design.pattern]
    owner = data.person[:, None] * (len(design.slots) + 1) + slot
    alone = np.array([len(np.unique(column)) == len(column) for column in owner.T]) | (slot < 0).all(axis=0)

    # The given values are estimates only together: if one is shared or fixed, the others are searched too.
    spans = {parameter.name: span for parameter, span in family.spans() if parameter.name in given}
    if all(alone[span].all() and (slot[:, span] >= 0).all() for span in spans.values()):
        for name, span in spans.items():
            held[:, span], slot[:, span] = family.linear(name, given[name]), -1

    first_unit = np.arange(len(slot) + 1) if alone.all() else data.first_unit
    slot = np.where(slot >= 0, np.arange(slot.shape[1]), -1) if alone.all() else slot
    slot = np.unique(np.append(-1, slot), return_inverse=True)[1][1:].reshape(slot.shape) - 1
    return Problems(family.kernel.address, family.constants, observations, first_unit, slot, held)


def maximum(design: Design, data: Dataset, starts: int | None = None) -> Maximum:
    """The highest point found from `starts` starting points, by default the family's number."""
    if data.roles.covariates or data.roles.items:
        raise InputError(
            "Maximum likelihood fits each participant's cells, and takes no covariates or items. Use fit()."
        )
    if starts is not None and not (isinstance(starts, int | np.integer) and starts > 0):
        raise InputError(f"starts is a number of starting points, 1 or more, not {starts!r}.")
    family = design.spec.family
    search = Search(family, _problems(design, data))
    best, differing = search.climb(starts or family.ml_starts)
    doubtful = differing | search.vague()
    search.probe((doubtful | search.at_bound).any(axis=1))

    # A shared value is determined if any of the cells that share it says something of it.
    masks, none = family.undetermined(data.observations), np.zeros(len(data.person), bool)
    silent = np.column_stack([masks.get(name, none) for name in family.elements])
    coupled = doubtful & ~search.flat
    search.flat |= search.by_slot(~silent) == 0
    loose = coupled & ~search.flat & ~search.at_bound
    for problem in np.flatnonzero(loose.any(axis=1)):
        movable = loose[problem] | (coupled[problem] & search.flat[problem])
        if not search.follow_ridge(int(problem), best[problem], movable):
            search.flat[problem] |= loose[problem] & differing[problem]

    flat = search.by_unit(search.flat, silent & (design.patterns.slot[design.pattern] >= 0))
    at_bound = search.by_unit(search.at_bound, False) & ~flat
    return Maximum(search.t, at_bound, flat, unit_totals(family, data.observations, search.t))


def maximum_likelihood_table(design: Design, data: Dataset, starts: int | None = None) -> pd.DataFrame:
    """A row per participant and cell, empty where the data cannot determine a value."""
    family, found = design.spec.family, maximum(design, data, starts)
    with np.errstate(invalid="ignore"):
        values = family.natural(np.where(found.flat, np.nan, found.t))
    derived = {
        name: mask for name, mask in family.undetermined(data.observations).items() if name not in family.elements
    }
    fixed = {element for rule in design.rules if rule.fixed is not None for element in rule.parameter.elements}
    for name, mask in (derived | family.undefined(data.observations)).items():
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

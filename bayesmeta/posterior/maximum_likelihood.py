"""Maximum likelihood, participant by participant.

With few trials the maximum is often no single point. Where the likelihood keeps rising toward a bound, the
estimate is put on that bound and flagged, and left empty if the bound stands for infinity. Where many values fit
equally well, none is reported.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesmeta.data.dataset import Dataset
from bayesmeta.design.design import Design
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family, unit_totals
from bayesmeta.numerics.optimiser import Problems
from bayesmeta.posterior.determination import infinite, on_ridges
from bayesmeta.posterior.search import Search


class Maximum(NamedTuple):
    """By unit: t[unit, element], whether each is at a bound, and the log-likelihood.

    `undetermined` and `infinite` hold a mask of the units for each element and derived quantity.
    """

    t: np.ndarray
    at_bound: np.ndarray
    undetermined: dict[str, np.ndarray]
    infinite: dict[str, np.ndarray]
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


def check_separable(design: Design, data: Dataset) -> None:
    """Refuse what ties participants or trials together, and so cannot be fitted one participant at a time."""
    if data.roles.covariates or design.item_groups:
        raise InputError(
            "Maximum likelihood fits each participant's cells, and takes no covariates or items. Use fit()."
        )
    common = [rule.parameter.name for rule in design.rules if rule.fixed is None and not rule.varies]
    if common and data.n_participants > 1:
        raise InputError(
            f"Maximum likelihood fits each participant alone, so it cannot give them all one {listed(common)} (common, "
            "or a restriction to FE). Use fit() or leave out --ml; or fix the value, or let it vary."
        )


def maximum(design: Design, data: Dataset, starts: int | None = None) -> Maximum:
    """The highest point found from `starts` starting points, by default the family's number."""
    check_separable(design, data)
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
    coupled, left_out = doubtful & ~search.flat, search.by_slot(~silent) == 0
    search.flat |= left_out
    loose = coupled & ~search.flat & ~search.at_bound
    for problem in np.flatnonzero(loose.any(axis=1)):
        movable = loose[problem] | (coupled[problem] & search.flat[problem])
        if not search.follow_ridge(int(problem), best[problem], movable):
            search.flat[problem] |= loose[problem] & differing[problem]

    flat = search.by_unit(search.flat, silent & (design.patterns.slot[design.pattern] >= 0))
    undetermined = on_ridges(search, best, (search.at_bound & ~search.flat) | coupled, left_out)
    with np.errstate(invalid="ignore"):
        for name, values in family.natural(np.where(flat, np.nan, search.t)).items():
            undetermined[name] |= np.isnan(values) | (name not in family.elements and masks.get(name, False))
    at_bound = search.by_unit(search.at_bound, False) & ~flat
    return Maximum(search.t, at_bound, undetermined, infinite(search), unit_totals(family, data.observations, search.t))


def maximum_likelihood_table(design: Design, data: Dataset, starts: int | None = None) -> pd.DataFrame:
    """A row per participant and cell, empty where the data cannot determine a finite value."""
    family, found = design.spec.family, maximum(design, data, starts)
    fixed = {element for rule in design.rules if rule.fixed is not None for element in rule.parameter.elements}
    undefined = {name: mask for name, mask in family.undefined(data.observations).items() if name not in fixed}
    values = {
        name: np.where(found.undetermined[name] | found.infinite[name] | undefined.get(name, False), np.nan, estimate)
        for name, estimate in family.natural(found.t).items()
    }
    flagged = {
        name: found.at_bound[:, p] & (found.infinite[name] | ~np.isnan(values[name]))
        for p, name in enumerate(family.elements)
    }
    at_bound = [" ".join(name for name, mask in flagged.items() if mask[unit]) for unit in range(len(found.t))]
    table = pd.DataFrame(values | {"log_likelihood": found.log_likelihood, "at_bound": at_bound})
    return pd.concat([data.labelled(np.arange(len(data.person))), table], axis=1)


def natural_ranges(family: Family) -> pd.DataFrame:
    """The `low` and `high` limit of each quantity: what its extremes settle at as the link scale grows."""
    size = len(family.elements)
    corners = np.vstack([np.ones(size), -np.ones(size), np.random.default_rng(0).choice([-1, 1], (512, size))])
    near, far = (pd.DataFrame(family.natural(reach * corners)).agg(["min", "max"]).T for reach in (40, 80))
    limits = np.where(np.isclose(near, far), far.round(9), [-np.inf, np.inf])
    return pd.DataFrame(limits, far.index, ["low", "high"])


def summarise_maxima(table: pd.DataFrame, family: Family | None = None) -> pd.DataFrame:
    """Means over participants, in the columns of a fit's summary. `sd` is between participants.

    `n` counts the values behind each mean, and `left_out` the empty ones. With a family, whose natural values these
    must then be, intervals stop at the ends of each quantity's range.
    """
    values = table.drop(columns="log_likelihood").select_dtypes("number")
    by_cell = {
        name: estimates.groupby(table["cell"], sort=False).agg(["mean", "std", "count", "size"])
        for name, estimates in values.items()
    }
    found = pd.concat(by_cell, names=["parameter"]).rename(columns={"std": "sd"}).reset_index()
    n, size = found.pop("count"), found.pop("size")
    half = stdtrit(n - 1, 0.975) * found["sd"] / np.sqrt(n)
    low, high = natural_ranges(family).loc[found["parameter"]].to_numpy().T if family else (-np.inf, np.inf)
    lower, upper = np.maximum(found["mean"] - half, low), np.minimum(found["mean"] + half, high)
    return found.assign(lower=lower, upper=upper, ess_bulk=np.nan, r_hat=np.nan, n=n, left_out=size - n)

"""Maximum likelihood, for each participant or for pooled counts.

With few trials the maximum is often no single point. Where the likelihood keeps rising toward a bound, the
estimate is put on that bound and flagged, and left empty if the bound stands for infinity. Where many values fit
equally well, none is reported.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.base import Family
from bayesmeta.families.gradients import check_gradient
from bayesmeta.options import check_count
from bayesmeta.posterior.cases import POOLED, Cases, cases_of
from bayesmeta.posterior.determination import infinite, on_ridges
from bayesmeta.posterior.search import Search

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target


class Maximum(NamedTuple):
    """By unit: t[unit, element], whether each is at a bound, and the log-likelihood.

    `undetermined` and `infinite` hold a mask of the units for each element and derived quantity.
    """

    t: np.ndarray
    at_bound: np.ndarray
    undetermined: dict[str, np.ndarray]
    infinite: dict[str, np.ndarray]
    log_likelihood: np.ndarray

    @property
    def is_irregular(self) -> np.ndarray:
        """A mask of the units with a value on a bound, or on a ridge."""
        return np.any([self.at_bound.any(axis=1), *self.undetermined.values()], axis=0)


def maximum(cases: Cases, starts: int | None = None) -> Maximum:
    """The highest point found from `starts` starting points, by default the family's number."""
    family, search = cases.family, Search(cases)
    best, differing = search.climb(family.ml_starts if starts is None else check_count("starts", starts))
    doubtful = differing | search.vague()
    search.probe((doubtful | search.at_bound).any(axis=1))

    # A shared value is determined if any of the cells that share it says something of it.
    masks, none = family.undetermined(cases.data), np.zeros(len(cases.slot), bool)
    silent = np.column_stack([masks.get(name, none) for name in family.elements])
    coupled, left_out = doubtful & ~search.flat, search.by_slot(~silent) == 0
    search.flat |= left_out
    loose = coupled & ~search.flat & ~search.at_bound
    for problem in np.flatnonzero(loose.any(axis=1)):
        movable = loose[problem] | (coupled[problem] & search.flat[problem])
        if not search.follow_ridge(int(problem), best[problem], movable):
            search.flat[problem] |= loose[problem] & differing[problem]

    flat = search.by_unit(search.flat, silent & (cases.slot >= 0))
    undetermined = on_ridges(search, best, (search.at_bound & ~search.flat) | coupled, left_out)
    with np.errstate(invalid="ignore"):
        for name, values in family.natural(np.where(flat, np.nan, search.t)).items():
            undetermined[name] |= np.isnan(values) | (name not in family.elements and masks.get(name, False))
    at_bound = search.by_unit(search.at_bound, False) & ~flat
    return Maximum(search.t, at_bound, undetermined, infinite(search), cases.log_likelihood(search.t))


@dataclass(frozen=True, eq=False)
class Maxima:
    """A model's cases with their maximum. `units` has a unit of the data for each of theirs."""

    data: Dataset
    pool: bool
    cases: Cases
    units: np.ndarray
    found: Maximum

    @classmethod
    def of(cls, model: "Target", pool: bool = False, starts: int | None = None, conventions: bool = True) -> "Maxima":
        model.refuse_additions("Maximum likelihood")
        cases, units = cases_of(model.design, model.data, pool)
        check_gradient(model.family, model.data.observations)
        cases = replace(cases, conventions=conventions)
        return cls(model.data, pool, cases, units, maximum(cases, starts))

    @property
    def labels(self) -> pd.DataFrame:
        labels = self.data.labelled(self.units)
        return labels.assign(participant=POOLED) if self.pool else labels

    @cached_property
    def values(self) -> dict[str, np.ndarray]:
        """Natural values by unit, NaN where the data cannot determine a finite one."""
        family, found = self.cases.family, self.found
        fixed = np.array(family.elements)[(self.cases.slot < 0).all(axis=0)]
        undefined = {name: mask for name, mask in family.undefined(self.cases.data).items() if name not in fixed}
        return {
            name: np.where(found.undetermined[name] | found.infinite[name] | undefined.get(name, False), np.nan, value)
            for name, value in family.natural(found.t).items()
        }

    @property
    def table(self) -> pd.DataFrame:
        """A row per unit: its labels, the values, `log_likelihood` and `at_bound`."""
        found, values = self.found, self.values
        flagged = {
            name: found.at_bound[:, p] & (found.infinite[name] | ~np.isnan(values[name]))
            for p, name in enumerate(self.cases.family.elements)
        }
        at_bound = [" ".join(name for name, mask in flagged.items() if mask[unit]) for unit in range(len(found.t))]
        table = pd.DataFrame(values | {"log_likelihood": found.log_likelihood, "at_bound": at_bound})
        return pd.concat([self.labels, table], axis=1)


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
    values = table.iloc[:, : list(table).index("log_likelihood")].select_dtypes("number")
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

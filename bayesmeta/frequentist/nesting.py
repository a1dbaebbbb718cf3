"""Whether one model is a restriction of another, judged by what they can predict and not by how they are written."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.families.base import from_counts, reordered
from bayesmeta.frequentist.likelihood_ratio import Model, Test, members
from bayesmeta.frequentist.structure import parameter_counts
from bayesmeta.posterior.cases import Cases
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.search import Search

# The restricted model's predictions that are tried: so many near its priors' centres, and so many further out.
_NEAR, _FAR = 4, 60
_TRIALS, _MISS, _MORE_STARTS = 1e5, 1e-2, 24
# So many prior SDs from the centre, a link is at its end.
_EDGE = 3.5


def _case_of(maxima: Maxima) -> np.ndarray:
    return maxima.data.person[maxima.units] * (not maxima.pool)


def _parents(restricted: Maxima, general: Maxima) -> np.ndarray | None:
    """The restricted model's unit for each of the general one's, if that has all its factors."""
    factors = restricted.data.roles.factors
    if not set(factors) <= set(general.data.roles.factors):
        return None
    levels = pd.concat(
        [side.data.units.iloc[side.units][list(factors)].astype("str") for side in (restricted, general)]
    )
    keys = [np.append(_case_of(restricted), _case_of(general)), *(levels[name] for name in factors)]
    group, first = group_rows(keys, len(levels))
    parent = first[group[len(restricted.units) :]]
    return parent if parent.max() < len(restricted.units) else None


def _by_design(restricted: Cases, general: Cases) -> bool:
    """Whether it is the same family, with further values fixed or shared."""
    if restricted.family != general.family:
        return False
    fixed, owner = general.slot < 0, general.owner
    if (restricted.slot[fixed] >= 0).any() or (restricted.offset != general.offset)[fixed].any():
        return False
    pairs = group_rows([owner[~fixed], restricted.owner[~fixed], restricted.offset[~fixed]], int(np.sum(~fixed)))[1]
    return len(pairs) == len(np.unique(owner[~fixed]))


def _imitations(restricted: Cases, general: Cases, case: np.ndarray) -> np.ndarray | None:
    """The general model's t[unit, element] for the restricted one's central predictions, if it can match all."""
    fullest = np.bincount(case, (general.trials > 0).sum(axis=1)).argmax()
    units, point = members(case, np.full(_NEAR + _FAR, fullest))
    search, rng = Search(restricted.take(units)), np.random.default_rng(0)
    reach = np.where(point < _NEAR, 0.3, 1.2)[restricted.is_first[units], None]
    x = np.clip(rng.normal(search.centre, reach * search.spread), search.low, search.high)
    used = restricted.trials[units][:, restricted.family.tree_of] > 0
    counts = from_counts(_TRIALS * used * restricted.family.probabilities(search.t_at(x)))
    target = replace(general.take(units), data=reordered(counts, restricted.family, general.family))
    for starts in general.family.ml_starts, _MORE_STARTS + general.family.ml_starts:
        (search := Search(target)).climb(starts)
        misses = np.bincount(point, target.saturated - target.log_likelihood(search.t))
        if misses.max() < _MISS:
            return search.t[point < _NEAR]
    return None


def nested_test(restricted: Maxima, general: Maxima) -> Test | None:
    """The test of one against the other, on the general model's units, if it is a restriction of that."""
    family, case = restricted.cases.family, _case_of(general)
    if (parent := _parents(restricted, general)) is None or set(family.categories) != set(
        general.cases.family.categories
    ):
        return None
    data = reordered(general.cases.data, general.cases.family, family)
    cases = Cases.of(family, data, restricted.cases.owner[parent], restricted.cases.offset[parent])
    cases, t = replace(cases, conventions=False), restricted.found.t[parent]
    if _by_design(cases, general.cases):
        imitating = np.where((cases.slot < 0) & (general.cases.slot >= 0), t, np.nan)
        # The restricted maximum is a point of the general model, which must not end below it.
        search = Search(general.cases)
        starts = np.stack([search.x_at(general.found.t), search.x_at(t)], axis=1)
        points, values = search.solve(np.arange(len(starts)), starts, search.low, search.high)
        best = search.t_at(points[np.arange(len(points)), values.argmax(axis=1)])
    elif family.is_continuous or (found := _imitations(cases, general.cases, case)) is None:
        return None
    else:
        imitating, best = np.where(general.cases.slot.max(axis=0) >= 0, found, np.nan), general.found.t
    limits = [(*p.search_range, centre, p.prior[1]) for p in general.cases.family.parameters for centre in p.centres]
    low, high, centre, spread = np.transpose(limits)
    on_edge = ((imitating <= low) | (imitating >= high) | (np.abs(imitating - centre) > _EDGE * spread)).any()
    more, fewer = (np.bincount(case[side.is_first], parameter_counts(side)) for side in (general.cases, cases))
    bounded = Test.on_bounds(restricted.found)[parent] | Test.on_bounds(general.found) | on_edge
    return Test(Model(cases, t), Model(general.cases, best), case, more - fewer, bounded)

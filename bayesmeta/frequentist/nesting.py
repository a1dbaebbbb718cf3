"""Whether one model is a restriction of another, judged by what they can predict and not by how they are written."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import reordered
from bayesmeta.frequentist.likelihood_ratio import Side, Test, members
from bayesmeta.frequentist.structure import parameter_counts
from bayesmeta.numerics.kernel import from_counts
from bayesmeta.posterior.cases import Cases
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.search import Search, search_limits

# The restricted model's predictions that are tried: their number, and their spread in SDs of its priors.
_NEAR, _FAR = (4, 0.3), (60, 1.2)
_TRIALS, _MISS, _MORE_STARTS = 1e5, 1e-2, 24
# So many prior SDs from the centre, a link is at its end.
_EDGE = 3.5


def _case_of(maxima: Maxima) -> np.ndarray:
    return maxima.data.person[maxima.units] * (not maxima.pool)


def _parents(restricted: Maxima, general: Maxima) -> np.ndarray | None:
    """The restricted model's unit for each of the general one's, if that has all its factors."""
    factors = restricted.data.roles.factors if restricted.pool else restricted.data.roles.within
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


def _imitation(restricted: Cases, general: Cases, case: np.ndarray, points: int, reach: float) -> np.ndarray | None:
    """The general model's t[unit, element] for so many of the restricted one's predictions, if it matches all."""
    fullest = np.bincount(case, (general.trials > 0).sum(axis=1)).argmax()
    units, point = members(case, np.full(points, fullest))
    search, rng = Search(restricted.take(units)), np.random.default_rng(0)
    x = np.clip(rng.normal(search.centre, reach * search.spread, search.x.shape), search.low, search.high)
    used = restricted.trials[units][:, restricted.family.tree_of] > 0
    counts = from_counts(_TRIALS * used * restricted.family.probabilities(search.t_at(x)))
    target = replace(general.take(units), data=reordered(counts, restricted.family, general.family))
    t, left = np.zeros(target.slot.shape), np.arange(len(units))
    for starts in general.family.ml_starts, _MORE_STARTS + general.family.ml_starts:
        search = Search(target.take(left))
        search.climb(starts)
        t[left] = search.t
        missed = np.bincount(point, target.saturated - target.log_likelihood(t)) > _MISS
        if not missed.any() or missed.mean() > 0.5:
            break
        left = np.flatnonzero(missed[point])
    return None if missed.any() else t


def _imitating(restricted: Cases, general: Cases, case: np.ndarray) -> np.ndarray | None:
    """The general model's free values as it imitates the restricted one, if it always can. Others are NaN."""
    if restricted.family.is_continuous or (near := _imitation(restricted, general, case, *_NEAR)) is None:
        return None
    if _imitation(restricted, general, case, *_FAR) is None:
        return None
    return np.where(general.slot.max(axis=0) >= 0, near, np.nan)


def _is_on_edge(family: Family, t: np.ndarray) -> bool:
    low, high, centre, spread = search_limits(family)
    return bool(((t <= low) | (t >= high) | (np.abs(t - centre) > _EDGE * spread)).any())


def nested_test(restricted: Maxima, general: Maxima) -> Test | None:
    """The test of one against the other, on the general model's units, if it is a restriction of that."""
    family, wide, case = restricted.cases.family, general.cases, _case_of(general)
    if (parent := _parents(restricted, general)) is None or set(family.categories) != set(wide.family.categories):
        return None
    data, t = reordered(wide.data, wide.family, family), restricted.found.t[parent]
    narrow = Cases.of(family, data, restricted.cases.owner[parent], restricted.cases.offset[parent])
    narrow, best = replace(narrow, conventions=False), general.found.t
    if _by_design(narrow, wide):
        # The restricted maximum is a point of the general model, which must not end below it.
        search = Search(wide)
        search.keep_best(np.stack([search.x_at(best), search.x_at(t)], axis=1))
        imitating, best = np.where((narrow.slot < 0) & (wide.slot >= 0), t, np.nan), search.t
    elif (found := _imitating(narrow, wide, case)) is None:
        return None
    else:
        imitating = found
    more, fewer = (np.bincount(case[side.is_first], parameter_counts(side)) for side in (wide, narrow))
    bounded = restricted.found.is_irregular[parent] | general.found.is_irregular | _is_on_edge(wide.family, imitating)
    return Test(Side(narrow, t), Side(wide, best), case, more - fewer, bounded)

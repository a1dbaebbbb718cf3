"""Likelihood-ratio tests, against χ² where that holds and by a parametric bootstrap elsewhere.

A test has independent cases, usually participants. Each has a statistic of its own, and so has their sum.

Two things would make a bootstrap of the sum reject too often, because a small error in each case adds up.

- Where an order constraint holds with equality, half of the estimates lie inside it. So samples are drawn with every
  order tied that the data do not clearly separate (the moment selection of Andrews and Soares, 2010).
- Estimates from few trials are more extreme than the truth. So each sample is itself resampled once, and the null
  distribution is shifted by the change in its mean (after the fast double bootstrap of Davidson and MacKinnon, 2007).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from bayesmeta.errors import joined
from bayesmeta.families.likelihood import reordered
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import check_count
from bayesmeta.posterior.cases import Cases
from bayesmeta.posterior.search import Search

CHI_SQUARED, BOOTSTRAP = "chi-squared", "bootstrap"
# The least expected count at which χ² holds, and the deviance within which an order is taken to be tied.
_SPARSE, _CLOSE = 5.0, 4.0
# A sum gets so many fits in all, and the fewest and the most samples. Then the same for tests of single cases.
_SUMMED, _SINGLE = (20_000, 200, 2000), (600, 30, 1000)
# A single case is sampled on, up to the most, until so many samples have exceeded its statistic.
_EXCEEDING = 10
# Sampling stops early where the samples so far put p below this: for one case, and for a sum after its first few.
_REMOTE, _REMOTE_SUM, _PILOT = 1e-4, 1e-7, 20
_COMBINATIONS, _AT_ONCE, _TIE = 5000, 400_000, 1e-6


def least_expected(cases: int) -> float:
    """For χ² to hold of a sum, whose error grows with the root of the number of cases."""
    return _SPARSE * max(1.0, np.sqrt(cases) / 2)


def share_exceeding(null: np.ndarray, observed: np.ndarray | float) -> np.ndarray:
    """The p-value from null[sample, ...], in which NaN is no sample."""
    return (1 + (null >= observed - _TIE).sum(axis=0)) / (1 + (~np.isnan(null)).sum(axis=0))


def _extrapolated(null: np.ndarray, observed: np.ndarray | float) -> np.ndarray:
    """The p-value from a scaled χ² with the mean of null[sample, ...] and its variance, but no less than that of χ²."""
    mean = np.maximum(np.nanmean(null, axis=0), 1)
    scale = np.maximum(np.nanvar(null, axis=0) / (2 * mean), 1)
    return chdtrc(mean / scale, observed / scale)


def members(case: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For units sorted by case: those of the chosen cases, which may be repeated; and each one's place in `chosen`."""
    first, last = np.searchsorted(case, chosen), np.searchsorted(case, chosen, "right")
    place = np.repeat(np.arange(len(chosen)), last - first)
    return np.arange(len(place)) + (last - np.cumsum(last - first))[place], place


def _tied(cases: Cases, t: np.ndarray) -> np.ndarray:
    """The estimates again, with each order constraint an equality unless that fits clearly worse."""
    ties = [parameter.ties for parameter in cases.family.parameters for _ in parameter.elements]
    if not any(ties):
        return t
    search = Search(cases)
    x, best = search.x_at(t), np.bincount(cases.problem, cases.log_likelihood(t))
    limits = np.tile([search.low, search.high], (len(x), 1, 1))
    for slot, element in enumerate(search.element):
        for end in ties[element]:
            tried = limits.copy()
            tried[..., slot] = limits[:, [int(end > 0)], slot]
            points, values = search.solve(np.arange(len(x)), search.inside(x)[:, None], tried[:, 0], tried[:, 1])
            close = 2 * (best - values[:, 0]) < _CLOSE
            x[close], best[close], limits[close] = points[close, 0], values[close, 0], tried[close]
    return search.t_at(x)


class Side(NamedTuple):
    """One side of a test: its cases, and their estimates t[unit, element]."""

    cases: Cases
    t: np.ndarray

    def take(self, units: np.ndarray) -> "Side":
        return Side(self.cases.take(units), self.t[units])

    def refitted(self, data: Observations) -> "Side":
        search = Search(cases := replace(self.cases, data=data))
        search.climb(1, self.t)
        return Side(cases, search.t)

    def replicate(self, rng: np.random.Generator) -> Observations:
        family = self.cases.family
        drawn = family.simulate(self.t, np.rint(self.cases.trials).astype(np.int64), rng)
        return family.recording.recorded(drawn, self.cases.data, rng)


class Outcome(NamedTuple):
    """p-values and where each is from, by case or for the sum. `reasons` say why χ² does not hold."""

    p: np.ndarray
    source: np.ndarray
    samples: int
    reasons: list[str]

    @property
    def sentence(self) -> str:
        doubt = f"χ² does not hold, because of {joined(self.reasons)}" if self.reasons else ""
        if not self.samples:
            return doubt and f"{doubt}, so p is only approximate without the bootstrap."
        return f"{doubt}{', so ' * bool(doubt)}p is from a parametric bootstrap of {self.samples:,} samples."


@dataclass(frozen=True, eq=False)
class Test:
    """A restricted model against a general one with the same units and data, or else against their proportions.

    `case` is each unit's, in order, and `df` each case's. `bounded` marks the units with an estimate on a bound, or on
    a ridge.
    """

    restricted: Side
    general: Side | None
    case: np.ndarray
    df: np.ndarray
    bounded: np.ndarray

    def _statistic(self, restricted: Side, general: Side | None, case: np.ndarray) -> np.ndarray:
        best = general.cases.log_likelihood(general.t) if general else restricted.cases.saturated
        return np.maximum(2 * np.bincount(case, best - restricted.cases.log_likelihood(restricted.t)), 0)

    @cached_property
    def observed(self) -> np.ndarray:
        return self._statistic(self.restricted, self.general, self.case)

    @cached_property
    def _truth(self) -> Side:
        return Side(self.restricted.cases, _tied(*self.restricted))

    def _doubts(self, summed: bool) -> dict[str, np.ndarray]:
        """Masks of the cases for which χ² does not hold, by reason."""
        cases, t = self.restricted
        families = [side.cases.family for side in (self.restricted, self.general) if side]
        ordered, sparse = any(p.ties for family in families for p in family.parameters), np.zeros(len(t), bool)
        if not cases.family.is_continuous:
            expected = cases.expected(t)
            sparse = ((expected > 1e-100) & (expected < least_expected(len(self.df) if summed else 1))).any(axis=1)
        by_unit = {
            "an order constraint": np.full(len(t), ordered),
            "a value on its bound": self.bounded,
            "sparse cells": sparse,
        }
        is_level = self.general is not None and not ordered and not self.df.any()
        by_unit["a restriction that leaves as many parameters"] = np.full(len(t), is_level)
        testable = (self.df > 0) | ordered | is_level
        return {why: (np.bincount(self.case, mask) > 0) & testable for why, mask in by_unit.items()}

    def _sampled(self, cases: np.ndarray, samples: int, depth: int, rng: np.random.Generator) -> np.ndarray:
        """Statistics [level, sample, case]. Each level is drawn from the estimates of the one before."""
        size = np.bincount(self.case, np.diff(self.restricted.cases.data.start) + 8)[cases].sum()
        jobs, parts = np.tile(cases, samples), []
        for chosen in np.array_split(jobs, min(int(size * samples // _AT_ONCE) + 1, len(jobs))):
            units, case = members(self.case, chosen)
            truth, general, levels = self._truth.take(units), self.general and self.general.take(units), []
            for _ in range(depth):
                data = truth.replicate(rng)
                fitted = truth.refitted(data)
                general = general and general.refitted(reordered(data, truth.cases.family, general.cases.family))
                levels.append(self._statistic(fitted, general, case))
                truth = Side(fitted.cases, _tied(*fitted)) if len(levels) < depth else truth
            parts.append(levels)
        return np.concatenate(parts, axis=1).reshape(depth, samples, len(cases))

    def _plan(self, bootstrap: int | None, summed: bool) -> tuple[np.ndarray, int, list[str]]:
        """The cases to sample, the samples of each, and the reasons."""
        doubts = self._doubts(summed)
        reasons = [why for why, mask in doubts.items() if mask.any()]
        fits, fewest, most = _SUMMED if summed else _SINGLE
        cases = np.flatnonzero(np.any(list(doubts.values()), axis=0))
        if bootstrap is None:
            return cases, int(np.clip(fits // max(len(cases), 1), fewest, most)) * bool(len(cases)), reasons
        cases = np.union1d(cases, np.flatnonzero(self.df > 0)) if check_count("bootstrap", bootstrap, 0) else cases[:0]
        return cases, bootstrap * bool(len(cases)), reasons

    def by_case(self, bootstrap: int | None, rng: np.random.Generator) -> Outcome:
        """`bootstrap` is the number of samples. By default, cases get them where and as far as they need them."""
        cases, samples, reasons = self._plan(bootstrap, summed=False)
        p = np.where(self.df > 0, chdtrc(self.df, self.observed), np.nan)
        source = np.where(self.df > 0, CHI_SQUARED, "").astype(object)
        source[cases], null, going = BOOTSTRAP, np.zeros((0, len(cases))), np.ones(len(cases), bool)
        observed = self.observed[cases]
        while going.any():
            more = np.full((min(len(null), _SINGLE[2] - len(null)) or samples, len(cases)), np.nan)
            more[:, going] = self._sampled(cases[going], len(more), 1, rng)[0]
            null = np.vstack([null, more])
            few = (null >= observed - _TIE).sum(axis=0) < _EXCEEDING
            remote = (tail := _extrapolated(null, observed)) < _REMOTE * (bootstrap is None)
            p[cases] = np.where(remote, tail, share_exceeding(null, observed))
            going &= few & ~remote & (bootstrap is None and len(null) < _SINGLE[2])
        return Outcome(p, source, len(null), reasons)

    def summed(self, bootstrap: int | None, rng: np.random.Generator) -> Outcome:
        """The cases are independent, so their samples are combined at random, with χ² for those that need none."""
        cases, samples, reasons = self._plan(bootstrap, summed=True)
        observed, df = self.observed.sum(), np.delete(self.df, cases).sum()
        if not samples:
            p, source = (chdtrc(df, observed), CHI_SQUARED) if df > 0 else (np.nan, "")
            return Outcome(np.array(p), np.array(source), 0, reasons)
        depth = 1 + (len(cases) > 1)
        levels = self._sampled(cases, min(samples, _PILOT), depth, rng)
        if bootstrap is None and (tail := _extrapolated(self._sums(levels, df, rng), observed)) < _REMOTE_SUM:
            return Outcome(tail, np.array(BOOTSTRAP), _PILOT, reasons)
        if samples > _PILOT:
            levels = np.hstack([levels, self._sampled(cases, samples - _PILOT, depth, rng)])
        return Outcome(share_exceeding(self._sums(levels, df, rng), observed), np.array(BOOTSTRAP), samples, reasons)

    def _sums(self, levels: np.ndarray, df: float, rng: np.random.Generator) -> np.ndarray:
        if len(self.df) == 1:
            return levels[0, :, 0]
        sums = np.sum([rng.choice(column, _COMBINATIONS) for column in levels[0].T], axis=0)
        return sums + (levels[0] - levels[-1]).mean(axis=0).sum() + (rng.chisquare(df, _COMBINATIONS) if df > 0 else 0)

"""What maximum likelihood fits: units of observations, and the values that they have in common."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.design.design import Design
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import unit_totals
from bayesmeta.numerics.kernel import Observations, to_counts
from bayesmeta.numerics.optimiser import Problems

POOLED = "pooled"


@dataclass(frozen=True, eq=False)
class Cases:
    """A problem is a run of units that share values, and `is_first` marks where each starts.

    Element p of a unit is value slot[unit, p] of its problem, or offset[unit, p] where the slot is -1. `conventions` is
    whether the family's `for_ml` applies, and `apart` masks the elements that every unit has to itself.
    """

    family: Family
    data: Observations
    is_first: np.ndarray
    slot: np.ndarray
    offset: np.ndarray
    apart: np.ndarray
    conventions: bool = True

    @classmethod
    def of(cls, family: Family, data: Observations, owner: np.ndarray, offset: np.ndarray) -> "Cases":
        """Units with the same owner[unit, element] share that value. It is -1 for a constant."""
        units, codes = np.arange(len(owner)), [group_rows([column], len(owner))[0] for column in owner.T]
        reach = units.copy()
        for code, column in zip(codes, owner.T, strict=True):
            last = np.zeros(len(owner), int)
            last[code] = units
            reach = np.maximum(reach, np.where(column >= 0, last[code], 0))
        is_first = np.append(True, np.maximum.accumulate(reach)[:-1] == units[:-1])
        slot, problem, used = np.full(owner.shape, -1), np.cumsum(is_first) - 1, 0
        for p, code in enumerate(codes):
            free = np.flatnonzero(owner[:, p] >= 0)
            value = group_rows([problem[free], code[free]], len(free))[0]
            lowest = np.full(len(owner), len(owner))
            np.minimum.at(lowest, problem[free], value)
            slot[free, p] = used + value - lowest[problem[free]]
            used = max(used, slot[:, p].max() + 1)
        apart = np.array([code.max() + 1 == len(owner) for code in codes]) & (owner >= 0).all(axis=0)
        return cls(family, data, is_first, slot, offset, apart)

    @cached_property
    def problem(self) -> np.ndarray:
        """Each unit's."""
        return np.cumsum(self.is_first) - 1

    @property
    def owner(self) -> np.ndarray:
        return np.where(self.slot >= 0, self.problem[:, None] * (self.slot.max() + 1) + self.slot, -1)

    def take(self, units: np.ndarray) -> "Cases":
        """The units must make up whole problems, which may be repeated."""
        chosen = {name: getattr(self, name)[units] for name in ("is_first", "slot", "offset")}
        return replace(self, data=self.data.take(units), **chosen)

    @cached_property
    def counts(self) -> np.ndarray:
        """[unit, category]."""
        return to_counts(self.data, len(self.family.categories))

    @cached_property
    def trials(self) -> np.ndarray:
        """[unit, tree]."""
        return self.counts @ (self.family.tree_of[:, None] == np.arange(len(self.family.trees)))

    def expected(self, t: np.ndarray) -> np.ndarray:
        """The counts [unit, category] that a discrete family expects at t[unit, element]."""
        return self.family.probabilities(t) * self.trials[:, self.family.tree_of]

    def log_likelihood(self, t: np.ndarray) -> np.ndarray:
        """By unit."""
        return unit_totals(self.family, self.data, t)

    @property
    def saturated(self) -> np.ndarray:
        """Each unit's log-likelihood at its own proportions; NaN for continuous responses."""
        unit, seen = self.data.unit, self.data
        terms = seen.trials * np.log(seen.trials / self.trials[unit, self.family.tree_of[seen.category]])
        return np.bincount(unit, terms, len(self.slot)) + (np.nan if self.family.is_continuous else 0)

    @property
    def jointly(self) -> "Cases":
        """With every value searched, on the observations that the family's conventions give."""
        return replace(
            self, data=self.family.for_ml(self.data)[0] if self.conventions else self.data, conventions=False
        )

    @property
    def problems(self) -> Problems:
        family, slot, held = self.family, self.slot.copy(), self.offset.copy()
        observations, given = family.for_ml(self.data) if self.conventions else (self.data, {})
        # The given values are estimates only together: if one is shared or fixed, the others are searched too.
        spans = {parameter.name: span for parameter, span in family.spans() if parameter.name in given}
        if all(self.apart[span].all() for span in spans.values()):
            for name, span in spans.items():
                held[:, span], slot[:, span] = family.linear(name, given[name]), -1
        slot = (np.cumsum(np.bincount(np.append(0, slot + 1)) > 0) - 2)[slot + 1]
        first_unit = np.append(np.flatnonzero(self.is_first), len(slot))
        return Problems(family.kernel.address, family.constants, observations, first_unit, slot, held)


def check_separable(design: Design, data: Dataset, pool: bool = False) -> None:
    """Refuse what ties participants or trials together, and so cannot be fitted one participant at a time."""
    if data.roles.covariates or design.item_groups:
        raise InputError(
            "Maximum likelihood fits each participant's cells, and takes no covariates or items. Use fit()."
        )
    common = [rule.parameter.name for rule in design.rules if rule.fixed is None and not rule.varies]
    if common and data.n_participants > 1 and not pool:
        raise InputError(
            f"Maximum likelihood fits each participant alone, so it cannot give them all one {listed(common)} (common, "
            "or a restriction to FE). Use fit() or leave out --ml; or fix the value, let it vary, or pool (--pool)."
        )


def _pooled(design: Design, data: Dataset) -> tuple[Cases, np.ndarray]:
    """A group's values are its own, but for those whose formulas leave out the factors that define it."""
    study = [data.roles.study] if data.roles.study else []
    group, first = group_rows([data.units[name] for name in (*study, *design.factors[::-1])], len(data.person))
    units, linear = data.units.iloc[first], design.patterns.take(design.pattern[first])
    owner, rows = linear.slot.copy(), linear.matrix.toarray().reshape(*linear.slot.shape, -1)
    for rule in design.rules:
        cell = group_rows([units[name] for name in (*rule.within, *rule.between)], len(units))[0]
        if (
            rule.formula
            and np.linalg.matrix_rank(pd.DataFrame(rows[:, rule.span.start]).groupby(cell).mean()) <= cell.max()
        ):
            raise InputError(
                f"A pooled fit gives a parameter a value per combination of its factors, and the formula for "
                f"{rule.parameter.name} does not. Cross them with *, or use fit()."
            )
        among = group_rows([units[name] for name in (*rule.between, *study)], len(units))[0]
        owner[:, rule.span] += among[:, None] * len(design.slots) * (owner[:, rule.span] >= 0)
    return Cases.of(design.spec.family, data.pooled(group), owner, linear.offset), first


def cases_of(design: Design, data: Dataset, pool: bool = False) -> tuple[Cases, np.ndarray]:
    """Of each participant, or of each group's summed counts. Also returns a unit of the data for each of theirs."""
    check_separable(design, data, pool)
    if pool:
        return _pooled(design, data)
    slot, offset = design.patterns.slot[design.pattern], design.patterns.offset[design.pattern]
    owner = np.where(slot >= 0, data.person[:, None] * len(design.slots) + slot, -1)
    return Cases.of(design.spec.family, data.observations, owner, offset), np.arange(len(slot))

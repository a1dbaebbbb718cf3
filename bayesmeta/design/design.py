"""A data set's cells, terms and covariance, and each unit's linear predictors."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.data.limits import MAX_CELLS
from bayesmeta.design.coding import Coding
from bayesmeta.design.covariance_prior import TAPER, TAPERED, Covariance, lkj_shape
from bayesmeta.design.identification import check_formulas
from bayesmeta.design.linear import Linear, projection, times
from bayesmeta.design.rules import make_rules
from bayesmeta.design.spec import SCOPES, Spec
from bayesmeta.design.terms import Term, Terms
from bayesmeta.errors import InputError, listed


def _pairs(names: list[str], covariance: Covariance) -> list[str]:
    return [f"{names[k]} ~ {names[j]}" for j, k in zip(*covariance.pairs, strict=True)]


class Design:
    """The structure that a spec gives to a data set. It does not depend on the responses."""

    def __init__(self, spec: Spec, data: Dataset) -> None:
        self.spec, self.roles, self.coding = spec, data.roles, Coding(data)
        self.rules = make_rules(spec, data.roles, data.n_participants)
        self.people, self._units, self._person = data.n_participants, self.coding.units, data.person
        self.factors = (*self.roles.within, *self.roles.between)
        if len(self.coding.combinations(self.roles.factors)) > MAX_CELLS:
            raise InputError(f"The factors {listed(self.roles.factors)} make more than the limit of {MAX_CELLS} cells.")
        self.cells = self._cells()
        trials = data.n_trials / len(data.grouped(self.roles.within)[1])
        self._terms = terms = Terms(spec, self.rules, self.coding, self.roles.study, self.cells, trials)
        self.coefficients, self.item_groups = terms.coefficients, terms.item_groups
        self.slots, self.traits, self.correlate = terms.slots, terms.traits, terms.correlate
        self.covariance = self._covariance()
        self.item_covariance = Covariance.of(
            [term.block for term in self.item_groups],
            [term.prior for term in self.item_groups],
            self.covariance.shape or 1.0,
        )
        levels = [terms.levels(term.group) for term in self.item_groups]
        self.item_group = np.repeat(np.arange(len(levels)), list(map(len, levels))).astype(np.int64)
        self.item_levels = [level for labels in levels for level in labels]
        self.pattern, first = group_rows([column for _, column in self._units.items()], len(self._units))
        self.patterns = self.linear(self._units.iloc[first])
        check_formulas(terms, data, self._units.iloc[first])
        self._check_family(data)

    def _cells(self) -> pd.DataFrame:
        """Each combination of within and between factors averaged over studies, then each in each study."""
        parts = [self.coding.combinations(self.factors)]
        if self.roles.study:
            parts.append(self.coding.combinations(self.roles.factors))
        return self.blank(pd.concat(parts, ignore_index=True))

    def blank(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The frame with the units' columns, those that it lacks being missing."""
        return frame.reindex(columns=self._units.columns).astype(self._units.dtypes)

    def _covariance(self) -> Covariance:
        kin = {element: p.kin for p in self.spec.family.parameters if p.kin for element in p.elements}
        named = {p.name: p.elements for p in self.spec.family.parameters if p.name not in SCOPES}

        def key(trait: Term) -> str:
            if self.correlate == "none" or trait.element not in named.get(self.correlate, [trait.element]):
                return trait.name
            joined = kin.get(trait.element) if self.correlate == "related" else None
            return trait.block or ("" if self.correlate == "all" else joined or trait.element)

        keys = list(map(key, self.traits))
        taper = (self.spec.covariance == TAPERED) / TAPER
        return Covariance.of(keys, [trait.prior for trait in self.traits], lkj_shape(self.spec.covariance), taper)

    def _check_family(self, data: Dataset) -> None:
        family, cells = self.spec.family, self.blank(self.coding.combinations(self.roles.within))
        observed = np.zeros((len(cells), len(family.trees)), bool)
        np.logical_or.at(
            observed, self.coding.index(data.units, self.roles.within), data.trials_by_tree(family.tree_of)
        )
        family.check_design(self.linear(cells).slot, [slot.name for slot in self.slots], observed)

    def linear(self, frame: pd.DataFrame) -> Linear:
        """The predictors for each row of a frame that has the units' columns."""
        return self._terms.linear(frame)

    @cached_property
    def cell_linear(self) -> Linear:
        return self.linear(self.cells)

    @cached_property
    def coords(self) -> dict[str, list[str]]:
        """Labels along the last axis of each field of `Draws` but the deviations, in their order."""
        traits, groups = [trait.name for trait in self.traits], [group.name for group in self.item_groups]
        return {
            "term": [term.name for term in self.coefficients],
            "trait": traits,
            "pair": _pairs(traits, self.covariance),
            "item_group": groups,
            "item_pair": _pairs(groups, self.item_covariance),
            "item": [f"{groups[g]}: {level}" for g, level in zip(self.item_group, self.item_levels, strict=True)],
        }

    @cached_property
    def by_unit(self) -> Linear:
        return self.patterns.take(self.pattern)

    @cached_property
    def by_person(self) -> sparse.csr_array:
        """The participants' columns of Z: [unit · element, participant · trait]."""
        return self.by_unit.by_person(self._person, self.people)

    def item_effects_of(self, kinds: np.ndarray) -> np.ndarray:
        """The places among the item effects, [level, kind], of some `item_groups` that have the same levels."""
        return np.column_stack([np.flatnonzero(self.item_group == kind) for kind in kinds])

    @property
    def is_overall(self) -> np.ndarray:
        """A mask of the traits that shift several elements, and so have no mean of their own."""
        elements = set(self.spec.family.elements)
        return np.array([trait.element not in elements for trait in self.traits], bool)

    @cached_property
    def trait_rows(self) -> sparse.csr_array:
        """weights[participant · trait, coefficient] of what the design expects of each trait, over its units."""
        x = self.by_unit.matrix[:, : len(self.coefficients)]
        return projection(self.by_person, self.is_overall, x, np.ones(x.shape[0]))

    @property
    def cell_rows(self) -> np.ndarray:
        """weights[cell, element, coefficient] of the group values on the link scale."""
        matrix = self.cell_linear.matrix[:, : len(self.coefficients)]
        return matrix.toarray().reshape(*self.cell_linear.offset.shape, -1)

    @property
    def prior_mean(self) -> np.ndarray:
        return np.array([term.prior.first for term in self.coefficients], float)

    @property
    def prior_sd(self) -> np.ndarray:
        return np.array([term.prior.second for term in self.coefficients], float)

    def unit_values(self, effects: np.ndarray, deviation: np.ndarray, units: np.ndarray | None = None) -> np.ndarray:
        """t[..., unit, element] from coefficients joined with item effects, and deviation[..., person, trait]."""
        if units is not None:
            chosen = self.patterns.take(self.pattern[units])
            return chosen.fixed_part(effects) + chosen.person_part(deviation, self._person[units])
        flat = deviation.reshape(*deviation.shape[:-2], self.by_person.shape[1])
        fixed = self.patterns.fixed_part(effects)[..., self.pattern, :]
        return fixed + times(self.by_person, flat, self.by_unit.offset.shape)

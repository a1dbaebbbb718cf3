"""A data set's cells, terms and covariance, and each unit's linear predictors."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.data.limits import MAX_CELLS
from bayesmeta.design.coding import Coding
from bayesmeta.design.covariance_prior import Covariance, lkj_shape, sd_tables
from bayesmeta.design.linear import Linear
from bayesmeta.design.rules import make_rules
from bayesmeta.design.spec import Spec
from bayesmeta.design.terms import Terms
from bayesmeta.errors import InputError, listed
from bayesmeta.numerics.posterior_inputs import Predictors

# With more traits than this, `correlate="auto"` lets only those of one parameter, or of one kin, correlate.
FULL_COVARIANCE = 16


class Design:
    """The structure that a spec gives to a data set. It does not depend on the responses."""

    def __init__(self, spec: Spec, data: Dataset) -> None:
        self.spec, self.roles, self.coding = spec, data.roles, Coding(data)
        self.rules = make_rules(spec, data.roles, data.n_participants)
        self._units, self._person, self._first_unit = data.units, data.person, data.first_unit
        self.factors = (*self.roles.within, *self.roles.between)
        if len(self.coding.combinations(self.roles.factors)) > MAX_CELLS:
            raise InputError(f"The factors {listed(self.roles.factors)} make more than the limit of {MAX_CELLS} cells.")
        self.cells = self._cells()
        self._terms = terms = Terms(spec, self.rules, self.coding, self.roles.study, self.cells)
        self.coefficients, self.item_groups = terms.coefficients, terms.item_groups
        self.slots, self.traits = terms.slots, terms.traits
        self.covariance = self._covariance()
        self.item_table = sd_tables([group.prior for group in self.item_groups])
        levels = [self._units[group.label].cat.categories for group in self.item_groups]
        self.item_group = np.repeat(np.arange(len(levels)), [len(own) for own in levels]).astype(np.int64)
        self.item_levels = [level for own in levels for level in own]
        self.pattern, first = group_rows([column for _, column in data.units.items()], len(data.units))
        self.patterns = self.linear(data.units.iloc[first])
        self._check_identified(data)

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
        self.correlate = self.spec.correlate
        if self.correlate == "auto":
            self.correlate = "all" if len(self.traits) <= FULL_COVARIANCE else "related" if kin else "parameter"
        joined = kin if self.correlate == "related" else {}
        keys = [
            {"all": "", "none": trait.name}.get(self.correlate, joined.get(trait.element, trait.element))
            for trait in self.traits
        ]
        block = np.array([keys.index(key) for key in keys], np.int64)
        covariance = Covariance(block, tuple(trait.prior for trait in self.traits), lkj_shape(self.spec.covariance))
        if covariance.shape is not None:
            sd_tables(covariance.spread)
        return covariance

    def _check_identified(self, data: Dataset) -> None:
        for rule in (rule for rule in self.rules if rule.formula):
            columns = self._terms.matrix(rule, data.units.iloc[np.unique(self.pattern, return_index=True)[1]])
            if np.linalg.matrix_rank(columns) < columns.shape[1]:
                raise InputError(
                    f"The terms of the formula for {rule.parameter.name} cannot be told apart in these data: "
                    "one follows from the others, or a combination of levels never occurs. Drop a term."
                )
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
            "pair": [f"{traits[k]} ~ {traits[j]}" for j, k in zip(*self.covariance.pairs, strict=True)],
            "item_group": groups,
            "item": [f"{groups[g]}: {level}" for g, level in zip(self.item_group, self.item_levels, strict=True)],
        }

    @cached_property
    def trait_rows(self) -> sparse.csr_array:
        """weights[participant · trait, coefficient] of what the design expects of each trait, over its units."""
        trait, size = self.patterns.trait[self.pattern], len(self.traits)
        unit, element = np.nonzero(trait >= 0)
        row, source = self._person[unit] * size + trait[unit, element], self.pattern[unit] * trait.shape[1] + element
        shape = ((len(self._first_unit) - 1) * size, self.patterns.matrix.shape[0])
        return (
            sparse.csr_array((1 / np.bincount(row)[row], (row, source)), shape)
            @ self.patterns.matrix[:, : len(self.coefficients)]
        )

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
            own = self.patterns.take(self.pattern[units])
            return own.fixed_part(effects) + own.own_part(deviation, np.arange(len(units)), self._person[units])
        fixed = self.patterns.fixed_part(effects)[..., self.pattern, :]
        return fixed + self.patterns.own_part(deviation, self.pattern, self._person)

    @property
    def compiled(self) -> Predictors:
        offset, trait, matrix = self.patterns.offset, self.patterns.trait, self.patterns.matrix
        rows, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return Predictors(self._first_unit, self.pattern, offset, trait, rows, columns, matrix.data)

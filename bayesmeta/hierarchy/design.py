"""The linear predictors: which coefficients, traits and item effects make up each parameter in each unit."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmeta.data.dataset import Dataset, cell_labels, group_rows
from bayesmeta.data.limits import MAX_CELLS, MAX_TRAITS
from bayesmeta.errors import InputError, listed
from bayesmeta.hierarchy.coding import Coding, Column
from bayesmeta.hierarchy.covariance_prior import Covariance, lkj_shape, sd_tables
from bayesmeta.hierarchy.priors import Prior, Priors
from bayesmeta.hierarchy.rules import Rule, make_rules
from bayesmeta.numerics.participants import Predictors
from bayesmeta.spec import Spec

# With more traits than this, `correlate="auto"` lets only those of one parameter, or of one kin, correlate.
FULL_COVARIANCE = 16
_MOST_COEFFICIENTS = 2000


class Term(NamedTuple):
    """A coefficient, trait or item SD: the element it belongs to, its cell or effect, and its prior."""

    element: str
    label: str
    prior: Prior
    is_mean: bool = False
    unit: float = 1.0
    meaning: str = ""

    @property
    def name(self) -> str:
        return f"{self.element}[{self.label}]" if self.label else self.element


@dataclass(frozen=True, eq=False)
class Linear:
    """t[row, element] = offset + matrix @ (coefficients, item effects) + the deviation on trait `trait`.

    `slot` numbers a participant's distinct values, as `trait` would if people differed in all of them.
    Both are -1 where there is none.
    """

    offset: np.ndarray
    matrix: sparse.csr_array
    slot: np.ndarray
    trait: np.ndarray

    def take(self, rows: np.ndarray) -> "Linear":
        width = self.offset.shape[1]
        matrix = self.matrix[(rows[:, None] * width + np.arange(width)).ravel()]
        return Linear(self.offset[rows], matrix, self.slot[rows], self.trait[rows])

    def fixed_part(self, effects: np.ndarray) -> np.ndarray:
        """t[..., row, element] of the median participant. Item effects that are not given are zero."""
        flat = effects.reshape(-1, effects.shape[-1])
        values = (self.matrix[:, : flat.shape[1]] @ flat.T).T
        return self.offset + values.reshape(*effects.shape[:-1], *self.offset.shape)

    def own_part(self, deviation: np.ndarray, row: np.ndarray, person: np.ndarray) -> np.ndarray:
        """What deviation[..., person, trait] adds to t[..., row, element], for pairs of a row and a person."""
        if deviation.shape[-1] == 0:
            return np.zeros((*deviation.shape[:-2], len(row), self.trait.shape[1]))
        return np.where(self.trait[row] >= 0, deviation[..., person[:, None], self.trait[row]], 0.0)


class Design:
    """The structure that a spec gives to a data set. It does not depend on the responses."""

    def __init__(self, spec: Spec, data: Dataset) -> None:
        self.spec, self.roles, self.coding = spec, data.roles, Coding(data)
        self.rules = make_rules(spec, data.roles, data.n_participants)
        self._priors = Priors(spec.priors, [rule.parameter.name for rule in self.rules])
        self._units, self._person, self._first_unit = data.units, data.person, data.first_unit
        self.factors = (*self.roles.within, *self.roles.between)
        if len(self.coding.combinations(self.roles.factors)) > MAX_CELLS:
            raise InputError(f"The factors {listed(self.roles.factors)} make more than the limit of {MAX_CELLS} cells.")
        self.cells = self._cells()
        self.coefficients: list[Term] = []
        self.slots: list[Term] = []
        self.item_groups: list[Term] = []
        self._name_terms()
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

    def _own_cells(self, rule: Rule, frame: pd.DataFrame) -> tuple[list[str], np.ndarray]:
        """The within cells where a parameter is free, and each row's place among them or -1."""
        labels = cell_labels(self.coding.combinations(rule.within), rule.within)
        skipped = int(rule.parameter.reference is not None)
        return labels[skipped:], np.maximum(self.coding.index(frame, rule.within) - skipped, -1)

    def _columns(self, rule: Rule, frame: pd.DataFrame) -> list[Column]:
        """The columns of each of a parameter's elements: the means, then the effects on each mean."""
        if rule.formula:
            means = [Column("", np.ones(len(frame)), is_mean=True)]
            effects = [column for term in rule.formula.terms for column in self.coding.term(frame, term)]
        else:
            labels, place = self._own_cells(rule, frame)
            means = [Column(label, (place == i) * 1.0, is_mean=True) for i, label in enumerate(labels)]
            effects = self.coding.contrasts(frame, rule.between)
        if self.roles.study and not (rule.formula and self.roles.study in rule.formula.variables):
            effects += self.coding.contrasts(frame, [self.roles.study])
        return means + [mean.times(effect) for mean in means for effect in effects]

    def _matrix(self, rule: Rule, frame: pd.DataFrame) -> np.ndarray:
        return np.reshape([column.values for column in self._columns(rule, frame)], (-1, len(frame))).T

    def _name_terms(self) -> None:
        self._varies: list[bool] = []
        spread = Prior("normal", 1 if lkj_shape(self.spec.covariance) is None else 0, 1)
        for rule in (rule for rule in self.rules if rule.fixed is None):
            parameter, columns = rule.parameter, self._columns(rule, self.cells)
            beta, item = (self._priors.of(parameter.name, key, Prior("normal", 0, 1)) for key in ("beta", "item"))
            eta, cells = self._priors.of(parameter.name, "eta", spread), self._own_cells(rule, self.cells)[0]
            for element, centre in zip(parameter.elements, parameter.centres, strict=True):
                mu = self._priors.of(parameter.name, "mu", Prior("normal", float(centre), parameter.prior[1]))
                for label, _, unit, is_mean, meaning in columns:
                    self.coefficients.append(
                        Term(element, label, mu if is_mean else beta, is_mean, unit, meaning or label)
                    )
                self.item_groups += [Term(element, name, item) for name in (rule.formula.items if rule.formula else ())]
                self.slots += [Term(element, cell, eta) for cell in cells]
                self._varies += [rule.varies] * len(cells)
        self.traits = [slot for slot, varies in zip(self.slots, self._varies, strict=True) if varies]
        if not self.coefficients:
            raise InputError("Every parameter is fixed, so there is nothing to estimate.")
        if len(self.traits) > MAX_TRAITS or len(self.coefficients) > _MOST_COEFFICIENTS:
            raise InputError(
                f"This design has {len(self.traits)} traits and {len(self.coefficients)} coefficients; the limits are "
                f"{MAX_TRAITS} and {_MOST_COEFFICIENTS}. Share parameters across cells (--shared), or use fewer levels."
            )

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
            columns = self._matrix(rule, data.units.iloc[np.unique(self.pattern, return_index=True)[1]])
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
        rows, width = len(frame), self.rules[-1].span.stop
        offset, slot = np.zeros((rows, width)), np.full((rows, width), -1)
        entries, coefficient, item, slots = [], 0, len(self.coefficients), 0
        for rule in self.rules:
            if rule.fixed is not None:
                offset[:, rule.span] = rule.fixed
                continue
            columns, (cells, place) = self._matrix(rule, frame), self._own_cells(rule, frame)
            row, column = np.nonzero(columns)
            offset[place < 0, rule.span] = rule.parameter.reference or 0
            for p in range(rule.span.start, rule.span.stop):
                entries.append((row * width + p, coefficient + column, columns[row, column]))
                slot[:, p] = np.where(place >= 0, slots + place, -1)
                coefficient, slots = coefficient + columns.shape[1], slots + len(cells)
                for name in rule.formula.items if rule.formula else ():
                    codes = frame[name].cat.codes.to_numpy(np.int64)
                    known = np.flatnonzero(codes >= 0)
                    entries.append((known * width + p, item + codes[known], np.ones(len(known))))
                    item += len(frame[name].cat.categories)
        row, column, weight = (np.concatenate(part) for part in zip(*entries, strict=True))
        trait_of = np.append(np.where(self._varies, np.cumsum(self._varies) - 1, -1), -1)
        return Linear(offset, sparse.csr_array((weight, (row, column)), (rows * width, item)), slot, trait_of[slot])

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

"""Which coefficients, traits and item effects make up each parameter."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmeta.data.dataset import cell_labels
from bayesmeta.data.limits import MAX_TRAITS
from bayesmeta.design.coding import Coding, Column
from bayesmeta.design.covariance_prior import lkj_shape
from bayesmeta.design.linear import Linear
from bayesmeta.design.priors import Prior, Priors
from bayesmeta.design.rules import Rule
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError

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


class Terms:
    """`slots` are a participant's distinct values, and `traits` those of them in which people differ."""

    def __init__(self, spec: Spec, rules: list[Rule], coding: Coding, study: str | None, cells: pd.DataFrame) -> None:
        self.rules, self.coding, self._study = rules, coding, study
        self.coefficients: list[Term] = []
        self.slots: list[Term] = []
        self.item_groups: list[Term] = []
        self._varies: list[bool] = []
        priors = Priors(spec.priors, [rule.parameter.name for rule in rules])
        spread = Prior("normal", 1 if lkj_shape(spec.covariance) is None else 0, 1)
        for rule in (rule for rule in self.rules if rule.fixed is None):
            parameter, columns = rule.parameter, self._columns(rule, cells)
            beta, item = (priors.of(parameter.name, key, Prior("normal", 0, 1)) for key in ("beta", "item"))
            eta, labels = priors.of(parameter.name, "eta", spread), self._own_cells(rule, cells)[0]
            for element, centre in zip(parameter.elements, parameter.centres, strict=True):
                mu = priors.of(parameter.name, "mu", Prior("normal", float(centre), parameter.prior[1]))
                for label, _, unit, is_mean, meaning in columns:
                    self.coefficients.append(
                        Term(element, label, mu if is_mean else beta, is_mean, unit, meaning or label)
                    )
                self.item_groups += [Term(element, name, item) for name in (rule.formula.items if rule.formula else ())]
                self.slots += [Term(element, label, eta) for label in labels]
                self._varies += [rule.varies] * len(labels)
        self.traits = [slot for slot, varies in zip(self.slots, self._varies, strict=True) if varies]
        if not self.coefficients:
            raise InputError("Every parameter is fixed, so there is nothing to estimate.")
        if len(self.traits) > MAX_TRAITS or len(self.coefficients) > _MOST_COEFFICIENTS:
            raise InputError(
                f"This design has {len(self.traits)} traits and {len(self.coefficients)} coefficients; the limits are "
                f"{MAX_TRAITS} and {_MOST_COEFFICIENTS}. Share parameters across cells (--shared), or use fewer levels."
            )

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
        if self._study and not (rule.formula and self._study in rule.formula.variables):
            effects += self.coding.contrasts(frame, [self._study])
        return means + [mean.times(effect) for mean in means for effect in effects]

    def matrix(self, rule: Rule, frame: pd.DataFrame) -> np.ndarray:
        return np.reshape([column.values for column in self._columns(rule, frame)], (-1, len(frame))).T

    def linear(self, frame: pd.DataFrame) -> Linear:
        """The predictors for each row of a frame that has the units' columns."""
        rows, width = len(frame), self.rules[-1].span.stop
        offset, slot = np.zeros((rows, width)), np.full((rows, width), -1)
        entries, coefficient, item, slots = [], 0, len(self.coefficients), 0
        for rule in self.rules:
            if rule.fixed is not None:
                offset[:, rule.span] = rule.fixed
                continue
            columns, (cells, place) = self.matrix(rule, frame), self._own_cells(rule, frame)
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

"""Which coefficients, traits and item effects make up each parameter."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesmeta.data.dataset import cell_labels
from bayesmeta.data.limits import MAX_TRAITS
from bayesmeta.design.coding import Coding, Column
from bayesmeta.design.covariance_prior import lkj_shape
from bayesmeta.design.formula import Product
from bayesmeta.design.linear import Linear
from bayesmeta.design.priors import Prior, Priors
from bayesmeta.design.rules import Rule
from bayesmeta.design.spec import SCOPES, Spec
from bayesmeta.errors import InputError
from bayesmeta.options import check_names

_MOST_COEFFICIENTS = 2000
# With more traits than this, `correlate="auto"` cuts the covariance into blocks.
_FULL_COVARIANCE = 16
# It adds an overall trait below so many trials per element. With more, the elements hardly shrink, and the trait only
# slows the sampler.
_FEW_TRIALS = 25


class Term(NamedTuple):
    """A coefficient, trait or item SD: the element it belongs to, its cell or effect, and its prior.

    Attributes
    ----------
    unit, meaning
        As for a `Column`. The meaning of a mean, a cell's trait or an item's intercept is empty.
    group
        The columns whose levels have this item effect.
    block
        Random effects correlate only if this is the same. It is empty for the traits that `correlate` governs.
    """

    element: str
    label: str
    prior: Prior
    is_mean: bool = False
    unit: float = 1.0
    meaning: str = ""
    group: Product = ()
    block: str = ""

    @property
    def name(self) -> str:
        return f"{self.element}[{self.label}]" if self.label else self.element

    @property
    def over(self) -> str:
        """What a random effect differs between."""
        return ":".join(self.group) or "participants"


class Effect(NamedTuple):
    """A column of a random effect, with the `group` and `block` of its terms."""

    column: Column
    group: Product
    block: str

    def term(self, element: str, prior: Prior) -> Term:
        label, _, unit, _, meaning = self.column
        name, block = " | ".join(filter(None, (label, ":".join(self.group)))), self.block and f"{element} {self.block}"
        return Term(element, name, prior, False, unit, meaning or label, self.group, block)


class _Entries:
    """A sparse matrix that grows by columns."""

    def __init__(self, rows: int, width: int) -> None:
        self._height, self._width, self._used = rows * width, width, 0
        self._parts = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]

    def add(self, elements: Sequence[int], values: np.ndarray, place: np.ndarray | int = 0, size: int = 1) -> None:
        """So many more columns. Each row has its value in the one at its place, unless that is -1."""
        rows = np.flatnonzero((values != 0) & (place >= 0))
        columns = self._used + np.broadcast_to(place, values.shape)[rows]
        self._parts += [(values[rows], rows * self._width + element, columns) for element in elements]
        self._used += size

    @property
    def matrix(self) -> sparse.csr_array:
        values, rows, columns = map(np.concatenate, zip(*self._parts, strict=True))
        return sparse.csr_array((values, (rows, columns)), (self._height, self._used))


class Terms:
    """`slots` are a participant's distinct values. `traits` are those in which people differ, and their slopes."""

    def __init__(
        self, spec: Spec, rules: list[Rule], coding: Coding, study: str | None, cells: pd.DataFrame, trials: float
    ) -> None:
        """`trials` is their mean number per participant and within cell."""
        self.rules, self.coding, self._study = rules, coding, study
        self.coefficients: list[Term] = []
        self.slots: list[Term] = []
        self.traits: list[Term] = []
        self.item_groups: list[Term] = []
        priors = Priors(spec.priors, [rule.parameter.name for rule in rules])
        spread = Prior("normal", 1 if lkj_shape(spec.covariance) is None else 0, 1)
        for rule in (rule for rule in self.rules if rule.fixed is None):
            parameter, columns, effects = rule.parameter, self.columns(rule, cells), list(self.effects(rule, cells))
            beta, item = (priors.of(parameter.name, key, Prior("normal", 0, 1)) for key in ("beta", "item"))
            eta, labels = priors.of(parameter.name, "eta", spread), self._free_cells(rule, cells)[0]
            for element, centre in zip(parameter.elements, parameter.centres, strict=True):
                mu = priors.of(parameter.name, "mu", Prior("normal", float(centre), parameter.prior[1]))
                for label, _, unit, is_mean, meaning in columns:
                    self.coefficients.append(
                        Term(element, label, mu if is_mean else beta, is_mean, unit, meaning or label)
                    )
                slots = [Term(element, label, eta) for label in labels]
                self.slots += slots
                self.traits += slots * rule.varies + [each.term(element, eta) for each in effects if not each.group]
                self.item_groups += [each.term(element, item) for each in effects if each.group]
        if not self.coefficients:
            raise InputError("Every parameter is fixed, so there is nothing to estimate.")
        if (traits := max(len(self.traits), len(self.item_groups))) > MAX_TRAITS or len(
            self.coefficients
        ) > _MOST_COEFFICIENTS:
            raise InputError(
                f"This design has {traits} traits and {len(self.coefficients)} coefficients; the limits are "
                f"{MAX_TRAITS} and {_MOST_COEFFICIENTS}. Share parameters across cells (--shared), or use fewer levels."
            )

        self.correlate = self._correlate(spec, trials)
        for name, (rule, _) in self._overall.items():
            self.traits += [
                Term(name, label, priors.of(rule.parameter.name, "eta", spread))
                for label in self._free_cells(rule, cells)[0]
            ]

    def _correlate(self, spec: Spec, trials: float) -> str:
        parameters = spec.family.parameters
        check_names([spec.correlate], [*SCOPES, *(p.name for p in parameters)], "choice", "correlate")
        if spec.correlate != "auto" or len(self.traits) <= _FULL_COVARIANCE:
            return "all" if spec.correlate == "auto" else spec.correlate
        if any(p.kin for p in parameters):
            return "related"
        return (
            "overall" if trials < _FEW_TRIALS * sum(len(p.elements) for p in parameters if p.overall) else "parameter"
        )

    @property
    def _overall(self) -> dict[str, tuple[Rule, list[int]]]:
        """By name, each overall trait: the rule whose cells it has, and the elements that it shifts."""
        rules = [rule for rule in self.rules if rule.parameter.overall and rule.varies and self.correlate == "overall"]
        found: dict[str, tuple[Rule, list[int]]] = {}
        for rule in sorted(rules, key=lambda rule: len(rule.within)):
            found.setdefault(rule.parameter.overall, (rule, []))[1].extend(range(rule.span.start, rule.span.stop))
        return {name: (rule, elements) for name, (rule, elements) in found.items() if len(elements) > 1}

    def _free_cells(self, rule: Rule, frame: pd.DataFrame) -> tuple[list[str], np.ndarray]:
        """The within cells where a parameter is free, and each row's place among them or -1."""
        labels = cell_labels(self.coding.combinations(rule.within), rule.within)
        skipped = int(rule.parameter.reference is not None)
        return labels[skipped:], np.maximum(self.coding.index(frame, rule.within) - skipped, -1)

    def columns(self, rule: Rule, frame: pd.DataFrame) -> list[Column]:
        """The columns of X for each of a parameter's elements: the means, then the effects on each mean."""
        if rule.formula:
            means = [Column("", np.ones(len(frame)), is_mean=True)]
            effects = list(self.coding.columns(frame, rule.formula.terms))
        else:
            labels, place = self._free_cells(rule, frame)
            means = [Column(label, (place == i) * 1.0, is_mean=True) for i, label in enumerate(labels)]
            effects = self.coding.contrasts(frame, rule.between)
        if self._study and not (rule.formula and self._study in rule.formula.variables):
            effects += self.coding.contrasts(frame, [self._study])
        return means + [mean.times(effect) for mean in means for effect in effects]

    def effects(self, rule: Rule, frame: pd.DataFrame) -> Iterator[Effect]:
        """The random effects of each of a parameter's elements, beside a participant's cells."""
        for number, part in enumerate((*rule.slopes, *rule.items)):
            terms = [term for term in part.terms if part.group or set(term) & set(self.coding.scales)]
            joins_cells = part.correlated and not part.group and len(terms) < len(part.terms)
            for k, column in enumerate(self.coding.columns(frame, terms, given=())):
                yield Effect(column, part.group, "" if joins_cells else f"{number} {k * (not part.correlated)}")

    def levels(self, group: Product) -> list[str]:
        return cell_labels(self.coding.combinations(group), group)

    def linear(self, frame: pd.DataFrame) -> Linear:
        """The predictors for each row of a frame that has the units' columns."""
        shape, slots = (len(frame), self.rules[-1].span.stop), 0
        offset, slot, (x, by_item, by_trait) = np.zeros(shape), np.full(shape, -1), (_Entries(*shape) for _ in range(3))
        for rule in self.rules:
            if rule.fixed is not None:
                offset[:, rule.span] = rule.fixed
                continue
            columns, effects = self.columns(rule, frame), list(self.effects(rule, frame))
            cells, place = self._free_cells(rule, frame)
            levels = {
                part.group: (self.coding.index(frame, part.group), len(self.levels(part.group))) for part in rule.items
            }
            offset[place < 0, rule.span] = rule.parameter.reference or 0
            for element in range(rule.span.start, rule.span.stop):
                slot[:, element], slots = np.where(place >= 0, slots + place, -1), slots + len(cells)
                for column in columns:
                    x.add([element], column.values)
                if rule.varies:
                    by_trait.add([element], np.ones(len(frame)), place, len(cells))
                for column, group, _ in effects:
                    (by_item if group else by_trait).add([element], column.values, *levels.get(group, ()))
        for rule, elements in self._overall.values():
            cells, place = self._free_cells(rule, frame)
            by_trait.add(elements, np.ones(len(frame)), place, len(cells))
        return Linear(offset, sparse.hstack([x.matrix, by_item.matrix], format="csr"), by_trait.matrix, slot)

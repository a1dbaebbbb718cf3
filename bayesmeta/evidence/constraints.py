"""Hypotheses such as `a[deep] > a[shallow] > 0.5`, parsed into linear constraints."""

import itertools
import re
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from bayesmeta.data.dataset import group_rows
from bayesmeta.design.design import Design
from bayesmeta.errors import InputError, listed
from bayesmeta.evidence.labels import Labels
from bayesmeta.evidence.region import Region
from bayesmeta.families.parameters import IDENTITY, Link

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_LONGEST = 2000


@dataclass(frozen=True, eq=False)
class Constraints(Region):
    """A hypothesis's region, with what a test needs to know of each row.

    Attributes
    ----------
    people
        weights[row, group, trait]: the same comparison in the traits of each group of participants that it involves.
    unit
        What a difference of 1 on the link scale, or of 1 per SD of a covariate, adds to the row.
    labels
        The comparison in the user's words.
    """

    people: np.ndarray
    unit: np.ndarray
    labels: np.ndarray

    @property
    def ends(self) -> np.ndarray:
        """A mask of the rows that are the ends of an interval."""
        direction = self.matrix / np.linalg.norm(self.matrix, axis=1, keepdims=True)
        return (direction @ direction.T < -1 + 1e-9).any(axis=1)


class _Value(NamedTuple):
    """weights @ coefficients + offset, on the scale of `link`. An effect is a plain number, and has no link."""

    weights: np.ndarray
    offset: float
    link: Link | None
    people: np.ndarray
    unit: float = 1.0


class _Sum(NamedTuple):
    terms: list[tuple[float, _Value]]
    constant: float
    text: str


class _Parser:
    def __init__(self, text: str, design: Design) -> None:
        self.text, self.design, self.labels = text, design, Labels(design)
        token = rf"{_NUMBER}|[^\W\d][\w.]*(?:{self.labels.pattern})?|[<>=]=?|\S"
        self.tokens = [*re.findall(token, text[:_LONGEST]), ""]
        if len(text) > _LONGEST:
            self.fail(f"the limit is {_LONGEST} characters")
        between = [name for name in design.roles.factors if name not in design.roles.within]
        self.group = group_rows([design.cells[name] for name in between], len(design.cells))[0]

    def _people(self, cells: np.ndarray, element: int) -> np.ndarray:
        """weights[group, trait] of an average over cells. Two further groups are left for effects."""
        weights = np.zeros((self.group.max() + 3, len(self.design.traits)))
        np.add.at(weights, self.group[cells], self.design.cell_linear.trait_weights[cells, element] / cells.sum())
        return weights

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"Cannot test {self.text[:100]!r}: {problem}.")

    def take(self, *choices: str) -> str:
        return self.tokens.pop(0) if self.tokens[0] in choices else ""

    def _cells(self, name: str, label: str) -> np.ndarray:
        readings = self.labels.cells(label)
        if len(readings) > 1:
            self.fail(f"{label!r} can be read as levels of two factors; write factor=level, or put a level in quotes")
        if not readings:
            effects = [term.meaning for term in self.design.coefficients if term.element == name and not term.is_mean]
            known = [*sorted({level for _, level in self.labels.levels}), *effects]
            self.fail(f"{label!r} is no level or effect. There are {listed(known, 30) or 'none'}")
        if not readings[0].any():
            self.fail(f"the data have no cell {label!r}")
        return readings[0]

    def value(self) -> _Value:
        token, design = self.tokens.pop(0), self.design
        name, _, label = token.removesuffix("]").partition("[")
        rules = {rule.parameter.name: rule for rule in design.rules if rule.parameter.size is None}
        if name not in rules:
            problem = f"{name!r} is no parameter that can be tested" if name else "it ends early"
            self.fail(f"{problem}. Choose from {listed(rules, 40)}")
        p = rules[name].span.start
        for index, term in enumerate(design.coefficients):
            is_named = label.strip() in (term.label, term.meaning) and not self.labels.cells(label.strip())
            if not term.is_mean and term.element == name and is_named:
                # An effect is measured by people's own slopes, or else as a difference between two groups would be.
                slope = np.array([trait.name == term.name and bool(trait.meaning) for trait in design.traits], float)
                people = self._people(self._cells(name, ""), p)
                spread = np.outer([1, 0], slope) if slope.any() else np.outer([1, -1], people.sum(axis=0))
                people[-2:], people[:-2] = spread * term.unit, 0
                return _Value(np.eye(len(design.coefficients))[index] * term.unit, 0.0, None, people, term.unit)
        cells = self._cells(name, label.strip())
        weights, offset = design.cell_rows[cells, p].mean(axis=0), design.cell_linear.offset[cells, p].mean()
        return _Value(weights, offset, rules[name].parameter.link, self._people(cells, p))

    def sum(self) -> _Sum:
        ahead = list(self.tokens)
        terms, constant, sign = [], 0.0, self.take("+", "-") or "+"
        while sign:
            weight, number = float(f"{sign}1"), re.fullmatch(_NUMBER, self.tokens[0])
            if number:
                weight *= float(self.tokens.pop(0))
            if number and not self.take("*"):
                constant += weight
            else:
                terms.append((weight, self.value()))
            sign = self.take("+", "-")
        return _Sum(terms, constant, " ".join(ahead[: -len(self.tokens)]))

    def difference(self, larger: _Sum, smaller: _Sum) -> _Value:
        """larger - smaller, with a natural bound moved to the link scale."""
        terms, constant = larger.terms + [(-w, value) for w, value in smaller.terms], larger.constant - smaller.constant
        linked = [(w, value.link) for w, value in terms if value.link not in (None, IDENTITY) and value.link]
        if len(terms) == 1 and linked:
            weight, link = linked[0]
            with np.errstate(all="ignore"):
                constant = -weight * float(link.linear(np.array(-constant / weight)))
            if not np.isfinite(constant):
                self.fail("a number lies outside its parameter's range, or on its edge")
        elif linked and (len(linked) < len(terms) or len({link for _, link in linked}) > 1):
            self.fail("it compares parameters that are on different scales")
        elif linked and (constant or abs(sum(w for w, _ in linked)) > 1e-9):
            self.fail("sums are taken on the link scale, so they must be contrasts, compared with each other or with 0")
        weights = sum((w * value.weights for w, value in terms), np.zeros(len(self.design.coefficients)))
        if np.abs(weights).max() < 1e-9:
            self.fail("the model makes one of its comparisons true or false whatever the data")
        offset, people = (sum(w * getattr(value, part) for w, value in terms) for part in ("offset", "people"))
        weights, people = (np.where(np.abs(part) < 1e-12, 0, part) for part in (weights, people))
        return _Value(weights, constant + offset, None, people, max(abs(w) * value.unit for w, value in terms))

    def chain(self) -> list[tuple[Any, ...]]:
        """Each comparison's fields of `Constraints`."""
        sides, signs = [self.sum()], []
        while sign := self.take("<", ">", "<=", ">=", "=", "=="):
            signs.append(sign[0])
            sides.append(self.sum())
        if not signs:
            self.fail("compare values with <, > or =, as in 'a[deep] > a[shallow] > 0.5'")
        rows = []
        for (left, right), sign in zip(itertools.pairwise(sides), signs, strict=True):
            row = self.difference(right, left) if sign == "<" else self.difference(left, right)
            rows.append(
                (row.weights, row.offset, sign == "=", row.people, row.unit, f"{left.text} {sign} {right.text}")
            )
        return rows


def parse_constraints(text: str, design: Design) -> Constraints:
    parser = _Parser(text, design)
    rows = parser.chain()
    while parser.take("and", "&", ",", ";"):
        rows += parser.chain()
    if parser.tokens[0]:
        parser.fail(f"did not expect {parser.tokens[0]!r}. Join constraints with 'and'")
    region = Constraints(*map(np.array, zip(*rows, strict=True)))
    equalities = region.matrix[region.equal]
    for joint in [equalities, *(np.vstack([equalities, row]) for row in region.matrix[~region.equal])]:
        if len(joint) and np.linalg.matrix_rank(joint) < len(joint):
            parser.fail("one constraint follows from its equalities, or contradicts them")
    if region.is_empty:
        parser.fail("its constraints contradict one another")
    return region


def check_expected_difference(size: float | None) -> None:
    if size is not None and not (isinstance(size, int | float) and 0 < size < np.inf):
        raise InputError(f"expected_difference is a size above 0 on the link scale, such as 0.3; not {size!r}.")

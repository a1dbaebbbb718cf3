"""Expressions in a model's group values, such as `D1[deep] * d1` or `correlation(a, b)`.

One that is a weighted sum of parameters has a value on the link scale. Any has one on the natural scale.
"""

import re
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np
from scipy.special import ndtr, ndtri

from bayesmeta.arithmetic import NAME, NUMBER, Node, Parser, value_of
from bayesmeta.data.dataset import group_rows
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.design.labels import Labels
from bayesmeta.errors import InputError, listed
from bayesmeta.families.parameters import Link

_LONGEST = 2000
_FUNCTIONS = {
    "^": np.power,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "pnorm": ndtr,
    "qnorm": ndtri,
    "natural": np.positive,
}
#: The functions of how participants differ, with their numbers of arguments.
SPREADS = {"sd": 1, "correlation": 2}


class Value(NamedTuple):
    """weights @ coefficients + offset, on the scale of `link`. An effect is a plain number, and has no link.

    `people` and `unit` are as in `Constraints`.
    """

    weights: np.ndarray
    offset: float
    link: Link | None
    people: np.ndarray
    unit: float = 1.0


class Sum(NamedTuple):
    terms: list[tuple[float, Value]]
    constant: float

    def times(self, factor: float) -> "Sum":
        return Sum([(factor * weight, value) for weight, value in self.terms], factor * self.constant)


def covariance_between(first: np.ndarray, second: np.ndarray, draws: Draws, design: Design) -> np.ndarray:
    """By draw, that of two weighted sums of the participants' traits."""
    (rows, columns), left, right = design.covariance.pairs, draws.sd * first, draws.sd * second
    used = np.flatnonzero((first[rows] * second[columns] != 0) | (first[columns] * second[rows] != 0))
    across = left[..., rows[used]] * right[..., columns[used]] + left[..., columns[used]] * right[..., rows[used]]
    return (left * right).sum(axis=-1) + (across * draws.correlation[..., used]).sum(axis=-1)


class Quantities:
    """A text being read. `verb` is what an error says cannot be done with it."""

    def __init__(self, text: str, design: Design, verb: str) -> None:
        self.text, self.design, self._verb, self._labels = str(text), design, verb, Labels(design)
        if len(self.text) > _LONGEST:
            self.fail(f"the limit is {_LONGEST} characters")
        token = rf"{NUMBER.pattern}|{NAME.pattern}(?:{self._labels.pattern})?|[<>=]=?|\*\*|\S"
        self.parser = Parser(re.findall(token, self.text), [*_FUNCTIONS, *SPREADS])
        between = [name for name in design.roles.factors if name not in design.roles.within]
        self.group = group_rows([design.cells[name] for name in between], len(design.cells))[0]

    def fail(self, problem: str) -> NoReturn:
        raise InputError(f"Cannot {self._verb} {self.text[:100]!r}: {problem.rstrip('.')}.")

    def expression(self) -> tuple[Node, str]:
        """The next one, and its text."""
        ahead = self.parser.ahead[::-1]
        try:
            node = self.parser.sum()
        except InputError as error:
            self.fail(str(error) if self.parser.ahead[-1] else "it ends early")
        for token in node.names:
            self.name(token)
        for call in (each for each in node.walk() if each.kind == "call"):
            if len(call.parts) != SPREADS.get(call.text, 1) or any(part.kind == "keyword" for part in call.parts):
                self.fail(f"{call.text} takes {'two values' if call.text == 'correlation' else 'one value'}")
        return node, " ".join(ahead[: -len(self.parser.ahead)])

    @cached_property
    def _known(self) -> list[str]:
        family = self.design.spec.family
        return list(family.natural(np.zeros(len(family.elements))))

    def name(self, token: str) -> tuple[str, str]:
        """The name that the family has for it, and its label."""
        (name, _, label), aliases = token.removesuffix("]").partition("["), self.design.spec.family.aliases
        if (name := aliases.get(name, name)) not in self._known:
            self.fail(f"{name!r} is no parameter that is estimated. Choose from {listed([*self._known, *aliases], 40)}")
        return name, label.strip()

    def _cells(self, name: str, label: str) -> np.ndarray:
        readings = self._labels.cells(label)
        if len(readings) > 1:
            self.fail(f"{label!r} can be read as levels of two factors; write factor=level, or put a level in quotes")
        if not readings:
            effects = [term.meaning for term in self.design.coefficients if term.element == name and not term.is_mean]
            known = [*sorted({level for _, level in self._labels.levels}), *effects]
            self.fail(f"{label!r} is no level or effect. There are {listed(known, 30) or 'none'}")
        if not readings[0].any():
            self.fail(f"the data have no cell {label!r}")
        return readings[0]

    def _people(self, cells: np.ndarray, element: int) -> np.ndarray:
        """weights[group, trait] of an average over cells. Two further groups are left for effects."""
        weights = np.zeros((self.group.max() + 3, len(self.design.traits)))
        np.add.at(weights, self.group[cells], self.design.cell_linear.trait_weights[cells, element] / cells.sum())
        return weights

    def contrast(self, element: int, weights: np.ndarray) -> Value:
        """A weighted sum of one element over the cells, whose weights sum to zero."""
        design, each = self.design, np.eye(len(weights), dtype=bool)
        people = np.sum([weights[k] * self._people(each[k], element) for k in np.flatnonzero(weights)], axis=0)
        offset = weights @ design.cell_linear.offset[:, element]
        return Value(weights @ design.cell_rows[:, element], offset, None, people * (np.abs(people) > 1e-12))

    def effect(self, name: str, label: str) -> Value | None:
        """The coefficient with this label, if there is one."""
        design = self.design
        for index, term in enumerate(design.coefficients):
            is_named = label in (term.label, term.meaning) and not self._labels.cells(label)
            if not term.is_mean and term.element == name and is_named:
                # An effect is measured by people's own slopes, or else as a difference between two groups would be.
                slope = np.array([trait.name == term.name and bool(trait.meaning) for trait in design.traits], float)
                people = self._people(self._cells(name, ""), design.spec.family.elements.index(name))
                spread = np.outer([1, 0], slope) if slope.any() else np.outer([1, -1], people.sum(axis=0))
                people[-2:], people[:-2] = spread * term.unit, 0
                return Value(np.eye(len(design.coefficients))[index] * term.unit, 0.0, None, people, term.unit)
        return None

    def _on_link(self, token: str, vectors: bool) -> Value | None:
        (name, label), design = self.name(token), self.design
        if effect := self.effect(name, label):
            return effect
        for parameter, span in design.spec.family.spans():
            if name in parameter.elements and (vectors or parameter.size is None):
                p, cells = span.start + parameter.elements.index(name), self._cells(name, label)
                weights, offset = design.cell_rows[cells, p].mean(axis=0), design.cell_linear.offset[cells, p].mean()
                return Value(weights, offset, parameter.link, self._people(cells, p))
        return None

    def linear(self, node: Node, vectors: bool = False) -> Sum | None:
        """As a weighted sum of parameters, if it is one. The elements of a vector count only if `vectors`."""
        if not node.names:
            with np.errstate(all="ignore"):
                return Sum([], float(value_of(node, lambda _: np.nan, _FUNCTIONS)))
        if node.kind == "name":
            return Sum([(1.0, value)], 0.0) if (value := self._on_link(node.text, vectors)) else None
        parts = [part for each in node.parts if node.kind in "+-*" and (part := self.linear(each, vectors))]
        varying = [part for part in parts if part.terms]
        if len(parts) < len(node.parts) or (node.kind == "*" and len(varying) > 1):
            return None
        if node.kind == "*":
            return varying[0].times(float(np.prod([part.constant for part in parts if not part.terms])))
        total = Sum([term for part in parts for term in part.terms], sum(part.constant for part in parts))
        return total.times(-1) if node.kind == "-" else total

    def _spread(self, call: Node, draws: Draws) -> np.ndarray:
        """An SD or a correlation on the link scale: of items' effects, or of sums of the participants' values."""
        design, items = self.design, [term.name for term in self.design.item_groups]
        written = ["{}[{}]".format(*self.name(part.text)) if part.kind == "name" else "" for part in call.parts]
        if all(name in items for name in written):
            first, last = items.index(written[0]), items.index(written[-1])
            if call.text == "sd":
                return draws.item_sd[..., first] * design.item_groups[first].unit
            return design.item_covariance.matrix(draws.item_correlation)[..., first, last]
        traits = []
        for part in call.parts:
            if (found := self.linear(part, vectors=True)) is None or not found.terms:
                self.fail(f"{call.text} takes parameters or their differences, on the link scale")
            traits.append(np.sum([weight * value.people for weight, value in found.terms], axis=(0, 1)))
            if np.abs(traits[-1]).sum() < 1e-9:
                self.fail(f"{call.text} needs something in which the model lets participants differ")
        sds = [np.sqrt(np.maximum(covariance_between(each, each, draws, design), 0)) for each in traits]
        return (
            sds[0] if call.text == "sd" else covariance_between(traits[0], traits[1], draws, design) / sds[0] / sds[1]
        )

    def natural(self, nodes: list[Node], draws: Draws, shift: np.ndarray | float = 0.0) -> np.ndarray:
        """values[..., node]. A name is averaged over the cells that its label leaves open, whose t gain `shift`."""
        in_cells = self.design.spec.family.natural(self.design.cell_linear.fixed_part(draws.coefficient) + shift)

        def leaf(node: Node) -> np.ndarray:
            if node.kind == "call":
                return self._spread(node, draws)
            name, label = self.name(node.text)
            if effect := self.effect(name, label):
                return draws.coefficient @ effect.weights
            return in_cells[name][..., self._cells(name, label)].mean(axis=-1)

        with np.errstate(all="ignore"):
            zeros = np.zeros(next(iter(in_cells.values())).shape[:-1])
            return np.stack([value_of(node, leaf, _FUNCTIONS) + zeros for node in nodes], axis=-1)


def parse_quantity(text: str, design: Design) -> tuple[Quantities, Node]:
    reader = Quantities(text, design, "derive")
    node = reader.expression()[0]
    if reader.parser.ahead[-1]:
        reader.fail(f"did not expect {reader.parser.ahead[-1]!r}. Give one expression, as in 'D * d' or 'a[x] - a[y]'")
    reader.natural([node], Draws.population_from_prior(design, 1, np.random.default_rng(0)))
    return reader, node

"""Hypotheses such as `a[deep] > a[shallow] > 0.5` or `D * d > 0.05`, parsed into constraints.

A bound on one parameter, and a contrast of parameters with one link, are linear in the coefficients. Any other
comparison is between functions of the natural values.
"""

import itertools
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesmeta.arithmetic import Node, difference
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.evidence.functions import Functions
from bayesmeta.evidence.quantities import SPREADS, Quantities, Value
from bayesmeta.evidence.region import Basis, Region
from bayesmeta.families.parameters import IDENTITY

_STEP = 1e-5
#: What counts as a difference of 1 in a correlation. That of an SD is the SD itself.
CORRELATION_UNIT = 0.75
_WHATEVER = "the model makes one of its comparisons true or false whatever the data"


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
    natural
        Whether it is between functions of the natural values.
    """

    people: np.ndarray
    unit: np.ndarray
    labels: np.ndarray
    natural: np.ndarray

    @property
    def ends(self) -> np.ndarray:
        """A mask of the rows that are the ends of an interval."""
        direction = self.matrix / np.linalg.norm(self.matrix, axis=1, keepdims=True)
        return (direction @ direction.T < -1 + 1e-9).any(axis=1)


class Comparison(NamedTuple):
    larger: Node
    smaller: Node
    equal: bool
    label: str


def comparisons_in(reader: Quantities) -> list[Comparison]:
    parser, found = reader.parser, list[Comparison]()
    while not found or parser.take("and", "&", ",", ";"):
        sides, signs = [reader.expression()], []
        while sign := parser.take("<", ">", "<=", ">=", "=", "=="):
            signs.append(sign[0])
            sides.append(reader.expression())
        if not signs:
            reader.fail("compare values with <, > or =, as in 'a[deep] > a[shallow] > 0.5'")
        for ((left, first), (right, second)), sign in zip(itertools.pairwise(sides), signs, strict=True):
            found.append(
                Comparison(*((right, left) if sign == "<" else (left, right)), sign == "=", f"{first} {sign} {second}")
            )
    if parser.ahead[-1]:
        reader.fail(f"did not expect {parser.ahead[-1]!r}. Join constraints with 'and'")
    return found


def _on_link(reader: Quantities, comparison: Comparison) -> Value | None:
    """larger - smaller, with a natural bound moved to the link scale, if that means what was written."""
    if (whole := reader.linear(difference(comparison.larger, comparison.smaller))) is None:
        return None
    terms, constant = whole
    linked = [(w, value.link) for w, value in terms if value.link not in (None, IDENTITY) and value.link]
    if len(terms) == 1 and linked and linked[0][0]:
        weight, link = linked[0]
        with np.errstate(all="ignore"):
            constant = -weight * float(link.linear(np.array(-constant / weight)))
    elif linked:
        is_one_scale = len(linked) == len(terms) and len({link for _, link in linked}) == 1
        if not is_one_scale or constant or abs(sum(w for w, _ in linked)) > 1e-9:
            return None
    weights = sum((w * value.weights for w, value in terms), np.zeros(len(reader.design.coefficients)))
    if not np.isfinite(constant + weights.sum()):
        reader.fail("a number lies outside its parameter's range, or on its edge")
    if np.abs(weights).max() < 1e-9:
        reader.fail(_WHATEVER)
    offset, people = (sum(w * getattr(value, part) for w, value in terms) for part in ("offset", "people"))
    weights, people = (np.where(np.abs(part) < 1e-12, 0, part) for part in (weights, people))
    return Value(weights, constant + offset, None, people, max(abs(w) * value.unit for w, value in terms))


def _slopes(reader: Quantities, node: Node, at: Draws) -> tuple[np.ndarray, float]:
    """A function's `people` and `unit`, from its derivatives at one draw."""
    design, groups, here = reader.design, reader.group.max() + 1, reader.natural([node], at).item()
    weights = np.moveaxis(design.cell_linear.trait_weights, -1, 0)
    shifts = _STEP * (reader.group == np.arange(groups + 2)[:, None])[:, None, :, None] * weights
    people, changes = (reader.natural([node], at, shifts)[..., 0] - here) / _STEP, [0.0]
    units: dict[str, np.ndarray | float] = {"coefficient": 1, "sd": at.sd, "item_sd": at.item_sd}
    for name, unit in (units | dict.fromkeys(["correlation", "item_correlation"], CORRELATION_UNIT)).items():
        if size := getattr(at, name).size:
            moved = replace(at[np.zeros(size, int)], **{name: getattr(at, name) + _STEP * unit * np.eye(size)})
            changes.append(np.abs(reader.natural([node], moved) - here).max() / _STEP)
    return np.where(np.abs(people) < 1e-7, 0, people), max(changes)


def _check_prior(reader: Quantities, basis: Functions, region: Region) -> None:
    values = basis.prior_values(region)
    if np.isnan(values).any():
        reader.fail("it is undefined for some values that the prior allows")
    above, below = (values > 1e-12).mean(axis=0), (values < -1e-12).mean(axis=0)
    if min(above.min(), below.min()) < 0.002 or (above + below).min() < 0.99:
        reader.fail(
            f"{_WHATEVER}, or its prior nearly does. To test a value on its edge, compare two fits with bayes_factor"
        )
    if region.equal.sum() > 1 and np.linalg.eigvalsh(np.corrcoef(values[:, region.equal].T)).min() < 1e-6:
        reader.fail("one constraint follows from its equalities, or contradicts them")


def parse_constraints(text: str, design: Design, around: Draws | None = None) -> Constraints:
    """What a test expects of a function depends on where it is taken: `around` one draw, or else anywhere."""
    reader, size = Quantities(text, design, "test"), len(design.coefficients)
    comparisons = comparisons_in(reader)
    linear = [_on_link(reader, comparison) for comparison in comparisons]
    sides = (side for each, row in zip(comparisons, linear, strict=True) if row is None for side in each[:2])
    nodes, rows = [node for node in dict.fromkeys(sides) if node.names], []
    for comparison, row in zip(comparisons, linear, strict=True):
        weights, offset = np.zeros(size + len(nodes)), 0.0
        if row is None:
            at = around or Draws.population_from_prior(design, 1, np.random.default_rng(0))
            people, unit = _slopes(reader, difference(*comparison[:2]), at)
            for sign, node in zip((1, -1), comparison[:2], strict=True):
                if node.names:
                    weights[size + nodes.index(node)] += sign
                else:
                    offset += sign * reader.natural([node], at).item()
        else:
            weights[:size], offset, _, people, unit = row
        rows.append((weights, offset, comparison.equal, people, unit, comparison.label, row is None))
    uses_spreads = any(each.text in SPREADS and each.kind == "call" for node in nodes for each in node.walk())
    basis = Functions(design, lambda draws: reader.natural(nodes, draws), uses_spreads) if nodes else Basis(design)
    region = Constraints(basis, *map(np.array, zip(*rows, strict=True)))
    if not region.matrix.any(axis=1).all():
        reader.fail(_WHATEVER)
    equalities = region.matrix[region.equal]
    for joint in [equalities, *(np.vstack([equalities, row]) for row in region.matrix[~region.equal])]:
        if len(joint) and np.linalg.matrix_rank(joint) < len(joint):
            reader.fail("one constraint follows from its equalities, or contradicts them")
    if region.is_empty:
        reader.fail("its constraints contradict one another")
    if isinstance(basis, Functions):
        _check_prior(reader, basis, region)
    return region

"""Re-express order constraints exactly, in free probabilities.

A parameter x with one nearest bound on each side is ``low + (high - low) * h``, with h free in [0, 1].
Taking x out leaves ``low < high`` among the others, and so on until none is left.
"""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from bayesmeta.errors import InputError, listed
from bayesmeta.trees.limits import MAX_ORDERED, require
from bayesmeta.trees.polynomials import Algebra, Polynomial, constant, factor, negative
from bayesmeta.trees.restrictions import Edge, Operand, Restrictions, name_order, shown

_ZERO, _ONE = Fraction(0), Fraction(1)


@dataclass(frozen=True)
class Placement:
    """The parameter `name` lies the share `free` of the way from `low` to `high`.

    `value`, `complement` and `width` are the parameter, one minus it, and ``high - low``, in free parameters.
    """

    name: str
    free: str
    low: Operand
    high: Operand
    value: Polynomial
    complement: Polynomial
    width: Polynomial

    @property
    def formula(self) -> str:
        low, high = shown(self.low), shown(self.high)
        if self.low == 0:
            return f"{self.name} = {high} * {self.free}"
        return f"{self.name} = {low} + ({high} - {low}) * {self.free}"


def operands_of(edges: Collection[Edge]) -> set[Operand]:
    found = {node for edge in edges for node in edge}
    require(len(found), MAX_ORDERED, "parameters and constants in order constraints")
    return found


def place_ordered(restrictions: Restrictions, algebra: Algebra) -> list[Placement]:
    """A placement for each ordered parameter, after those of its bounds."""
    nodes = operands_of(restrictions.below)
    numbers = sorted({node for node in nodes if isinstance(node, Fraction)} | {_ZERO, _ONE})
    names = sorted((node for node in nodes if isinstance(node, str)), key=name_order)
    edges: set[Edge] = {*restrictions.below, *pairwise(numbers)}
    edges |= {(_ZERO, name) for name in names} | {(name, _ONE) for name in names}

    value: dict[Operand, Polynomial] = {number: constant(number) for number in numbers}
    complement: dict[Operand, Polynomial] = {number: constant(1 - number) for number in numbers}
    gaps: dict[Edge, Polynomial] = {}
    taken = set(restrictions.meaning)
    placements = []
    for name, low, high in reversed(_take_apart(names, edges, restrictions.shared)):
        free = _free_name(name, low, high, taken)
        taken.add(free)
        width = gaps.get((low, high)) or algebra.positive(algebra.add([value[high], negative(value[low])]))
        gaps[low, name] = algebra.multiply(width, factor(free))
        gaps[name, high] = algebra.multiply(width, factor(free, success=False))
        value[name] = algebra.add([value[low], gaps[low, name]])
        complement[name] = algebra.add([complement[high], gaps[name, high]])
        placements.append(Placement(name, free, low, high, value[name], complement[name], width))
    return placements


def _take_apart(names: list[str], edges: set[Edge], shared: Collection[str]) -> list[tuple[str, Operand, Operand]]:
    """Remove the parameters one by one, giving each with its two bounds.

    Implied edges are dropped only when nothing else can go. While they stay, every width is a single
    product, which is what makes the shares independent under the uniform distribution.
    """
    edges = nearest(edges)
    left = list(names)
    steps = []
    while left:
        step = _removable(left, edges, shared)
        if step is None:
            edges = nearest(edges)
            step = _removable(left, edges, shared)
        if step is None:
            reason = "each has two unordered bounds on one side, and the nearer of two is not a product of parameters"
            if _removable(left, edges, ()):
                reason = "a value shared by everyone (FE) would have to be bounded by values that differ between people"
            raise InputError(
                f"The order constraints on {listed(left)} cannot be expressed exactly: {reason}. "
                "Order the bounds too, or drop a constraint."
            )
        name, low, high = step
        edges = {edge for edge in edges if name not in edge} | {(low, high)}
        left.remove(name)
        steps.append(step)
    return steps


def _removable(names: list[str], edges: set[Edge], shared: Collection[str]) -> tuple[str, Operand, Operand] | None:
    """A parameter with one bound on each side; a lowest one if possible, so that a < b gives a = b * h."""
    options = []
    for name in names:
        bounds = [a for a, b in edges if b == name] + [b for a, b in edges if a == name]
        varying = any(isinstance(bound, str) and bound not in shared for bound in bounds)
        if len(bounds) == 2 and not (name in shared and varying):
            options.append((name, bounds[0], bounds[1]))
    return min(options, key=lambda step: (isinstance(step[1], str), isinstance(step[2], str)), default=None)


def nearest(edges: set[Edge]) -> set[Edge]:
    """The edges that no others imply."""
    lower: dict[Operand, list[Operand]] = {}
    for low, high in sorted(edges, key=str):
        lower.setdefault(high, []).append(low)
    try:
        order = list(TopologicalSorter(lower).static_order())
    except CycleError as error:
        cycle = " < ".join(map(shown, error.args[1]))
        raise InputError(f"The restrictions are a contradiction: together they need {cycle}.") from None
    beneath: dict[Operand, set[Operand]] = {}
    kept: set[Edge] = set()
    for node in order:
        direct = set(lower.get(node, ()))
        implied = {far for near in direct for far in beneath[near]}
        beneath[node] = direct | implied
        kept |= {(near, node) for near in direct - implied}
    return kept


def _free_name(name: str, low: Operand, high: Operand, taken: Collection[str]) -> str:
    if low == 0 and high == 1:
        return name
    if low == 0:
        free = f"{name}_below_{shown(high)}"
    elif high == 1:
        free = f"{name}_above_{shown(low)}"
    else:
        free = f"{name}_between_{shown(low)}_{shown(high)}"
    while free in taken:
        free += "_"
    return free

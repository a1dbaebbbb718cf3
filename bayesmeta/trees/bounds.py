"""Re-express bounds and orders of parameters that need not be probabilities, in free ones."""

from collections.abc import Collection
from fractions import Fraction
from graphlib import TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from bayesmeta.arithmetic import Node, difference, named, number
from bayesmeta.errors import InputError, listed
from bayesmeta.trees.orders import nearest, operands_of
from bayesmeta.trees.restrictions import Edge, Operand, Restrictions, shown

_ZERO, _ONE = Fraction(0), Fraction(1)


class Bounded(NamedTuple):
    """A parameter's `value` in free ones; its own `free` one, with its link; and the ends of that which are ties."""

    value: Node
    free: str
    link: str
    ties: tuple[int, ...] = ()


def _placed(name: str, low: Operand | None, floor: Node, high: Fraction | None, is_scale: bool) -> Bounded:
    """`floor` is the value of the lower bound."""
    if (low, high) in ((None, None), (_ZERO, None), (_ZERO, _ONE)):
        link = "identity" if low is None else "probit" if high else "log" if is_scale else "softplus"
        return Bounded(named(name), name, link)
    free = f"{name}_below_{shown(high)}" if high is not None and not low else f"{name}_above_{shown(low or _ZERO)}"
    if high is None:
        return Bounded(Node("+", (floor, named(free))), free, "softplus")
    if low is None:
        return Bounded(difference(number(high), named(free)), free, "softplus")
    return Bounded(Node("+", (floor, Node("*", (difference(number(high), floor), named(free))))), free, "probit")


def place_bounded(
    names: list[str], implied: set[Edge], rules: Restrictions, shares: Collection[str], scales: Collection[str]
) -> dict[str, Bounded]:
    """Each lies a free distance above its one nearest lower bound, or a free share of the way to a constant."""
    edges: set[Edge] = {*implied, *rules.below}
    numbers = {node for node in operands_of(edges) if isinstance(node, Fraction)}
    edges |= {(_ZERO, name) for name in (*shares, *scales)} | {(name, _ONE) for name in shares}
    numbers |= {*[_ZERO] * bool(shares or scales), *[_ONE] * bool(shares)}
    edges = nearest(edges | set(pairwise(sorted(numbers))))
    lower = {name: [low for low, high in edges if high == name] for name in names}
    order = [node for node in TopologicalSorter(lower).static_order() if isinstance(node, str)]
    ceilings: dict[str, list[Fraction]] = {}
    for name in reversed(order):
        above = (high for low, high in edges if low == name)
        ceilings[name] = [each for high in above for each in (ceilings[high] if isinstance(high, str) else [high])]
    placed: dict[str, Bounded] = {}
    for name in order:
        low, high = next(iter(lower[name]), None), min(ceilings[name], default=None)
        if len(lower[name]) > 1 or (name in rules.shared and isinstance(low, str) and low not in rules.shared):
            raise InputError(
                f"{name} must lie above {listed(map(shown, lower[name]))}, which cannot be expressed exactly: that "
                "takes one lower bound, which is FE if the parameter is. Order the bounds too, or drop a restriction."
            )
        found = _placed(
            name, low, placed[low].value if isinstance(low, str) else number(low or 0), high, name in scales
        )
        stated = rules.below - implied
        ties = (-1,) * ((low, name) in stated) + (-1 if low is None else 1,) * ((name, high) in stated)
        placed[name] = found._replace(ties=ties)
    return placed

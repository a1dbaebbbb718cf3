"""Model files that call `pnorm`, as MPTinR's signal detection models do.

MPTinR takes each parameter's bounds as arguments. Here they follow from the file. A name outside every call is a
probability, one in a divisor is positive, and in Φ(b) - Φ(a) the parameters keep b above a.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from bayesmeta.arithmetic import Node, difference, named, number, value_of
from bayesmeta.errors import listed
from bayesmeta.trees.bounds import place_bounded
from bayesmeta.trees.equations import Equations
from bayesmeta.trees.polynomials import Algebra
from bayesmeta.trees.restrictions import Edge, parse_restrictions
from bayesmeta.trees.tree import Restricted

#: The call for Φ(high) - Φ(low).
BETWEEN = "between"
_BELOW, _ABOVE = number(-np.inf), number(np.inf)
_PRIORS = {"identity": (0.0, 2.0), "log": (0.0, 0.5), "softplus": (0.0, 1.0)}
_RANGES = {
    "identity": "Any number",
    "log": "Positive, as divisors",
    "softplus": "Positive, so that criteria stay in order",
}
# A step along the imaginary axis gives a derivative without rounding error.
_STEP = 1e-20


def between(low: Node, high: Node) -> Node:
    return Node("call", (low, high), BETWEEN)


def _mass(low: Any, high: Any) -> Any:
    return ndtr(-low) if np.all(high == np.inf) else ndtr(high) - ndtr(low)


def _value(node: Node, values: Mapping[str, Any]) -> Any:
    functions: dict[str, Any] = {BETWEEN: _mass, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "^": np.power}
    with np.errstate(all="ignore"):
        return value_of(node, lambda leaf: values[leaf.text], functions)


@dataclass(frozen=True, eq=False)
class NormalModel(Restricted):
    """Each category's probability, and each re-expressed parameter, as a formula in the free ones."""

    if_negative = "Keep its criteria in order with a restriction such as c1<c2, or write each as the last plus a step."

    formulas: tuple[Node, ...]
    ordered: dict[str, Node]

    def _at(self, theta: np.ndarray) -> np.ndarray:
        values = self._by_name(theta)
        return np.stack([_value(node, values) + np.zeros(theta.shape[:-1]) for node in self.formulas], axis=-1)

    def probabilities(self, theta: ArrayLike) -> np.ndarray:
        return self._at(self._checked(theta))

    def jacobian(self, theta: np.ndarray) -> np.ndarray:
        moved = self._at(theta + 1j * _STEP * np.eye(len(theta))).T
        return moved.imag / _STEP / np.maximum(moved.real, 1e-4)

    def derived(self, theta: ArrayLike) -> dict[str, np.ndarray]:
        values = self._by_name(self._checked(theta))
        return {name: _value(node, values) for name, node in self.ordered.items()}

    def spread(self, unit: np.ndarray) -> np.ndarray:
        links, z = np.array([self.links.get(name, "") for name in self.parameters]), ndtri(np.clip(unit, 0.01, 0.99))
        return np.select([links == "identity", links != ""], [z, np.exp(z / 2) / (1 + (links == "softplus"))], unit)


def _as_interval(node: Node) -> tuple[Node, ...]:
    """The ends of a normal mass, if it is one."""
    if node.kind == "number":
        return (_BELOW, _ABOVE) * (float(node.text) == 1)
    return node.parts if node.text == BETWEEN and node.kind == "call" else ()


def _with_intervals(node: Node) -> Node:
    """Each difference of normal masses as one mass, which stays accurate in the tails and shows an order."""
    if node.kind == "call" and node.text == "pnorm":
        return between(_BELOW, node.parts[0])
    if node.kind != "+":
        return node
    parts: list[Node] = []
    for part in sorted(node.parts, key=lambda part: part.kind == "-" and len(node.parts) == 2):
        taken = _as_interval(part.parts[0]) if part.kind == "-" else ()
        for place in reversed(range(len(parts) * bool(taken))):
            if (whole := _as_interval(parts[place])) and (whole[0] == taken[0] or whole[1] == taken[1]):
                parts[place] = between(taken[1], whole[1]) if whole[0] == taken[0] else between(whole[0], taken[0])
                break
        else:
            parts.append(part)
    return parts[0] if len(parts) == 1 else Node("+", tuple(parts))


def _outside_calls(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.text
    for part in node.parts if node.kind != "call" else ():
        yield from _outside_calls(part)


def _implied(low: Node, high: Node, bounded: set[str]) -> Iterator[Edge]:
    """The orders that keep `high` above `low`, where the gap is a multiple of a simple sum of unbounded parameters."""
    gap = difference(high, low)
    point = dict(zip(gap.names, np.random.default_rng(0).uniform(0.3, 0.7, len(gap.names)), strict=True))
    slopes = {name: _value(gap, point | {name: point[name] + 1j * _STEP}).imag / _STEP for name in set(point) - bounded}
    slopes = {name: slope for name, slope in slopes.items() if abs(slope) > 1e-9}
    rest, rising = _value(gap, point | dict.fromkeys(slopes, 0.0)), sorted(slopes, key=slopes.__getitem__)
    if len(slopes) == 1:
        root = Fraction(-rest / slopes[rising[0]]).limit_denominator(10**6)
        yield (root, rising[0]) if slopes[rising[0]] > 0 else (rising[0], root)
    elif len(slopes) == 2 and abs(sum(slopes.values())) + abs(rest) < 1e-9:
        yield rising[0], rising[1]
    elif slopes and slopes[rising[0]] > 0 and abs(rest) < 1e-9:
        yield from ((Fraction(0), name) for name in rising)


def _substituted(nodes: Sequence[Node], meaning: Mapping[str, Node]) -> list[Node]:
    return [
        node.rewritten(lambda leaf: meaning.get(leaf.text, leaf) if leaf.kind == "name" else leaf) for node in nodes
    ]


def build_normal_model(equations: Equations, restrictions: Sequence[str], algebra: Algebra) -> NormalModel:
    written = {key: Node("+", tuple(part.node for part in parts)) for key, parts in equations.by_category().items()}
    outside = {name for node in written.values() for name in _outside_calls(node)}
    rules = parse_restrictions(restrictions, equations.names, algebra, set(equations.names) - outside)
    formulas = _substituted(
        [node.rewritten(_with_intervals) for node in written.values()],
        {name: named(node) if isinstance(node, str) else number(node) for name, node in rules.meaning.items()},
    )
    nodes = {node for formula in formulas for node in formula.walk()}
    shares = {name for formula in formulas for name in _outside_calls(formula)}
    scales = {name for node in nodes if node.kind == "/" for name in node.names} - shares
    inner = (ends for ends in map(_as_interval, nodes) if ends and _BELOW not in ends and _ABOVE not in ends)
    edges = {edge for low, high in inner for edge in _implied(low, high, shares | scales)}
    names = list(dict.fromkeys(node for node in rules.meaning.values() if isinstance(node, str)))
    placed = place_bounded(names, edges, rules, shares, scales)
    links = {each.free: each.link for each in placed.values() if each.link != "probit"}
    ordered = {name: each.value for name, each in placed.items() if each.free != name}
    ranges = {what: [name for name in links if links[name] == link] for link, what in _RANGES.items()}
    return NormalModel(
        categories=tuple(written),
        parameters=tuple(placed[name].free for name in names),
        aliases=rules.aliases,
        constants=rules.constants,
        shared=tuple(placed[name].free for name in names if name in rules.shared),
        links=links,
        priors={name: _PRIORS[link] for name, link in links.items()},
        ties={each.free: each.ties for each in placed.values()},
        notes=(*equations.notes, *(f"{what}: {listed(names, 20)}." for what, names in ranges.items() if names)),
        positional=equations.positional,
        formulas=tuple(_substituted(formulas, ordered)),
        ordered=ordered,
    )

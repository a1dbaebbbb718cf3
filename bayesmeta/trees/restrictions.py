"""Parse restrictions, and resolve their equalities."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from bayesmeta.arithmetic import NAME, quoted
from bayesmeta.errors import InputError, listed
from bayesmeta.trees.expressions import parse_expression
from bayesmeta.trees.limits import MAX_CHARACTERS, require
from bayesmeta.trees.polynomials import Algebra

type Operand = str | Fraction
"""A parameter or a constant."""

type Edge = tuple[Operand, Operand]
"""A lower and a higher one."""

_RELATION = re.compile(r"(<=|>=|==|<|>|=)")
_SHARED = ("FE", "FIXED_EFFECT")
_FORMS = "Write a=b, a=.5, a<b, a>.5 or a=FE."


@dataclass(frozen=True)
class Restrictions:
    """`meaning` takes every name to its tie's name or its constant. `below` holds (lower, higher) pairs."""

    meaning: dict[str, Operand]
    shared: frozenset[str]
    below: frozenset[Edge]

    @property
    def aliases(self) -> dict[str, str]:
        return {name: node for name, node in self.meaning.items() if isinstance(node, str) and node != name}

    @property
    def constants(self) -> dict[str, float]:
        return {name: float(node) for name, node in self.meaning.items() if isinstance(node, Fraction)}


def split_restrictions(text: str) -> list[str]:
    """One restriction per line, comma or semicolon, without comments."""
    require(len(text), MAX_CHARACTERS, "characters in the restrictions")
    lines = (line.partition("#")[0] for line in text.removeprefix("\ufeff").splitlines())
    return [item.strip() for line in lines for item in re.split("[,;]", line) if item.strip()]


def name_order(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """Sort d2 before d10, and by case only to break a tie."""
    pieces = re.split("([0-9]+)", name.lower())
    return [(len(piece), piece) if i % 2 else piece for i, piece in enumerate(pieces)], name


def shown(node: Operand) -> str:
    return node if isinstance(node, str) else f"{float(node):g}"


def parse_restrictions(
    restrictions: Sequence[str], names: Sequence[str], algebra: Algebra, unbounded: Collection[str] = ()
) -> Restrictions:
    """Resolve the restrictions on a model with these parameters, all but the `unbounded` being probabilities."""
    ties: dict[Operand, set[Operand]] = {name: {name} for name in names}
    shared: list[Operand] = []
    below: list[Edge] = []
    for text in split_restrictions(restrictions if isinstance(restrictions, str) else "\n".join(restrictions)):
        where = f"Restriction {quoted(text)}"
        pieces = [piece.strip() for piece in _RELATION.split(text)]
        operands, relations = pieces[::2], pieces[1::2]
        if not relations or not all(operands) or not any(NAME.fullmatch(piece) for piece in operands):
            raise InputError(f"{where} does not restrict a parameter. {_FORMS}")
        nodes = [_operand(piece, names, algebra, where) for piece in operands]
        probabilities = [node for node in nodes if isinstance(node, str) and node not in unbounded]
        for piece, node in zip(operands, nodes, strict=True):
            if probabilities and isinstance(node, Fraction) and not 0 <= node <= 1:
                raise InputError(
                    f"{where}: {quoted(piece)} is outside [0, 1], and {probabilities[0]} is a probability."
                )
        for relation, (left, right) in zip(relations, pairwise(nodes), strict=True):
            if left is None or right is None:
                other = right if left is None else left
                if relation[0] != "=" or other is None or None in nodes[1:-1]:
                    raise InputError(f"{where}: FE must be at one end of a chain of equalities, as in a=FE or a=b=FE.")
                shared.append(other)
            elif relation[0] == "=":
                _tie(ties, left, right, where)
            else:
                below.append((left, right) if relation[0] == "<" else (right, left))

    meaning = {name: _representative(ties[name]) for name in names}

    def resolved(node: Operand) -> Operand:
        return meaning[node] if isinstance(node, str) else node

    return Restrictions(
        meaning,
        frozenset(node for node in map(resolved, shared) if isinstance(node, str)),
        frozenset((resolved(low), resolved(high)) for low, high in below),
    )


def _operand(text: str, names: Sequence[str], algebra: Algebra, where: str) -> Operand | None:
    """A parameter, a constant, or None for FE."""
    if text in names:
        return text
    if text in _SHARED:
        return None
    if NAME.fullmatch(text):
        raise InputError(f"{where}: the model has no parameter {quoted(text)}. It has {listed(names, 40)}.")
    expression = parse_expression(text, algebra, where)
    if expression.names or expression.has_calls:
        raise InputError(f"{where}: {quoted(text)} is neither one parameter nor a number. {_FORMS}")
    return expression.polynomial.get((), Fraction(0))


def _tie(ties: dict[Operand, set[Operand]], left: Operand, right: Operand, where: str) -> None:
    if right in ties.get(left, ()):
        return
    group = ties.get(left, {left}) | ties.get(right, {right})
    values = sorted(node for node in group if isinstance(node, Fraction))
    if len(values) > 1:
        raise InputError(f"{where} is a contradiction: it makes {shown(values[0])} equal to {shown(values[1])}.")
    ties.update(dict.fromkeys(group, group))


def _representative(group: set[Operand]) -> Operand:
    values = [node for node in group if isinstance(node, Fraction)]
    return values[0] if values else min(map(str, group), key=name_order)

"""One expression of a model file, expanded into branches. A call, such as one of `pnorm`, counts as one factor."""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from bayesmeta.arithmetic import MAX_NESTING, NAME, NUMBER, Node, Parser, difference, named, number, quoted
from bayesmeta.errors import InputError
from bayesmeta.trees.limits import MAX_DIGITS, MAX_PARAMETERS, MAX_POWER, LimitError, require
from bayesmeta.trees.polynomials import Algebra, Polynomial, constant, factor, negative

_TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|\*\*|\S")
_SIGNATURES = {"pnorm": ("q", "mean", "sd", "lower.tail"), "exp": ("x",), "log": ("x",), "sqrt": ("x",)}
_TRUTH = {named("TRUE"): 1, named("T"): 1, named("FALSE"): 0, named("F"): 0}


@dataclass(frozen=True)
class Expression:
    """An expression as parsed and as expanded, and its parameters in the order written."""

    node: Node
    polynomial: Polynomial
    names: tuple[str, ...]

    @property
    def has_calls(self) -> bool:
        return any(node.kind == "call" for node in self.node.walk())


def parse_expression(text: str, algebra: Algebra, where: str) -> Expression:
    """Expand `text` into branches. Errors begin with `where`, such as "Line 3"."""
    try:
        tokens = _TOKEN.findall(text)
        depths = accumulate((token == "(") - (token == ")") for token in tokens)
        require(max(depths, default=0), MAX_NESTING, "nested brackets")
        node = Parser(tokens, _SIGNATURES).whole()
        node = node.rewritten(_with_one_argument) if _SIGNATURES.keys() & tokens else node
        require(len(node.names), MAX_PARAMETERS, "parameters")
        return Expression(node, _expanded(node, algebra), node.names)
    except InputError as error:
        raise type(error)(f"{where}, in {quoted(text)}: {error}") from None


def _with_one_argument(node: Node) -> Node:
    """`pnorm` takes the arguments that it has in R, and becomes that of the standard normal."""
    if node.kind != "call":
        return node
    valid, given = _SIGNATURES[node.text], {part.text: part.parts[0] for part in node.parts if part.kind == "keyword"}
    unnamed = (part for part in node.parts if part.kind != "keyword")
    given |= zip([name for name in valid if name not in given], unnamed, strict=False)
    tail = _TRUTH.get(given.get("lower.tail", named("TRUE")))
    if len(given) < len(node.parts) or valid[0] not in given or set(given) - set(valid) or tail is None:
        raise InputError(f"Write {node.text}({', '.join(valid)}).")
    z = difference(given["q"], given["mean"]) if "mean" in given else given[valid[0]]
    call = node._replace(parts=(Node("*", (z, Node("/", (given["sd"],)))) if "sd" in given else z,))
    return call if tail else difference(number(1), call)


def _fraction(node: Node) -> Fraction:
    require(len(node.text), MAX_DIGITS, "digits in a number")
    return Fraction(node.text)


def _in_order(node: Node) -> Node:
    return node._replace(parts=tuple(sorted(node.parts))) if node.kind in "+*" else node


def _expanded(node: Node, algebra: Algebra) -> Polynomial:
    if node.kind in ("name", "call"):
        return factor(node.text if node.kind == "name" else repr(node.rewritten(_in_order)))
    if node.kind == "number":
        return algebra.add([constant(_fraction(node))])
    first = _expanded(node.parts[0], algebra)
    if node.kind == "-":
        return negative(first)
    if node.kind == "/":
        if set(first) != {()}:
            raise InputError("A divisor must be a number other than zero.")
        return constant(1 / first[()])
    if node.kind == "^":
        if node.parts[1].kind != "number" or (power := _fraction(node.parts[1])).denominator != 1:
            raise InputError(f"A power must be a whole number from 0 to {MAX_POWER}.")
        if power > MAX_POWER:
            raise LimitError(f"The power {power} is past the limit of {MAX_POWER}.")
        return algebra.product([first] * int(power))
    if node.kind == "*":
        for part in node.parts[1:]:
            first = algebra.multiply(first, _expanded(part, algebra))
        return first
    total = algebra.add([first, *(_expanded(part, algebra) for part in node.parts[1:])])
    return _complement(total) or algebra.positive(total)


def _complement(total: Polynomial) -> Polynomial | None:
    """A short cut for ``1 - x``, the commonest sum, which spares the budget of large files."""
    term = max(total, key=len, default=())
    if len(term) == 1 and total == {(): 1, term: -1}:
        name, success = term[0]
        return factor(name, not success)
    return None

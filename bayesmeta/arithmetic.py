"""Arithmetic as users write it, in model files and hypotheses. The text is only ever matched, never run.

sum     = ["+" | "-"] product {("+" | "-") product}
product = power {("*" | "/") ["-"] power}
power   = atom [("^" | "**") atom]
atom    = number | name | function "(" [name "="] sum {"," [name "="] sum} ")" | "(" sum ")"
"""

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from bayesmeta.errors import InputError

NAME = re.compile(r"[^\W\d][\w.]*")
NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
MAX_NESTING = 50


class Node(NamedTuple):
    """`kind` is number, name, call, keyword or ^; + or * of any number of parts; or their inverse, - or /, of one."""

    kind: str
    parts: tuple["Node", ...] = ()
    text: str = ""

    def walk(self) -> Iterator["Node"]:
        """Every node in the order written, each before its parts."""
        yield self
        for part in self.parts:
            yield from part.walk()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.text for node in self.walk() if node.kind == "name"))

    def rewritten(self, change: Callable[["Node"], "Node"]) -> "Node":
        """With every node changed, after its parts."""
        return change(self._replace(parts=tuple(part.rewritten(change) for part in self.parts)))


def number(value: Any) -> Node:
    return Node("number", text=repr(float(value)))


def named(name: str) -> Node:
    return Node("name", text=name)


def difference(left: Node, right: Node) -> Node:
    return Node("+", (left, Node("-", (right,))))


def quoted(text: str, most: int = 60) -> str:
    """The start of a user's text, fit to print in a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def value_of(node: Node, leaf: Callable[[Node], Any], functions: Mapping[str, Callable[..., Any]]) -> Any:
    """`leaf` gives the value of a name, and of a call to anything but these functions. Values are NumPy's."""
    if node.kind == "number":
        return float(node.text)
    if node.kind == "name" or (node.kind == "call" and node.text not in functions):
        return leaf(node)
    parts = [value_of(part, leaf, functions) for part in node.parts]
    if node.kind == "call":
        return functions[node.text](*parts)
    if node.kind in "+*":
        return sum(parts) if node.kind == "+" else math.prod(parts)
    return -parts[0] if node.kind == "-" else functions["^"](parts[0], parts[1] if node.kind == "^" else -1.0)


class Parser:
    """Any token that starts as a name does is one. Of those, only the `functions` may be called."""

    def __init__(self, tokens: list[str], functions: Collection[str]) -> None:
        self.ahead, self._functions, self._depth = ["", "", *reversed(tokens)], functions, 0

    def take(self, *options: str) -> str:
        return self.ahead.pop() if self.ahead[-1] in options else ""

    def unexpected(self, valid: str) -> InputError:
        found = quoted(self.ahead[-1]) if self.ahead[-1] else "the end of the line"
        return InputError(f"Found {found} where {valid} should be. Names hold letters, digits, _ and dots.")

    def whole(self) -> Node:
        node = self.sum()
        if self.ahead[-1]:
            raise self.unexpected("one of + - * / ^")
        return node

    def sum(self) -> Node:
        parts, sign = [], self.take("+", "-") or "+"
        while sign:
            parts.append(self._product() if sign == "+" else Node("-", (self._product(),)))
            sign = self.take("+", "-")
        return parts[0] if len(parts) == 1 else Node("+", tuple(parts))

    def _product(self) -> Node:
        parts = [self._power()]
        while operator := self.take("*", "/"):
            part = Node("-", (self._power(),)) if self.take("-") else self._power()
            parts.append(part if operator == "*" else Node("/", (part,)))
        return parts[0] if len(parts) == 1 else Node("*", tuple(parts))

    def _power(self) -> Node:
        base = self._atom()
        return Node("^", (base, self._atom())) if self.take("^", "**") else base

    def _argument(self) -> Node:
        if NAME.fullmatch(self.ahead[-1]) and self.ahead[-2] == "=":
            keyword, _ = self.ahead.pop(), self.ahead.pop()
            return Node("keyword", (self.sum(),), keyword)
        return self.sum()

    def _atom(self) -> Node:
        function = self.ahead.pop() if self.ahead[-1] in self._functions and self.ahead[-2] == "(" else ""
        if NAME.match(self.ahead[-1]):
            return named(self.ahead.pop())
        if NUMBER.fullmatch(self.ahead[-1]):
            return Node("number", text=self.ahead.pop())
        if not self.take("("):
            raise self.unexpected("a number, a name or (")
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise InputError(f"Too many nested brackets: the limit is {MAX_NESTING}.")
        parts = [self._argument() if function else self.sum()]
        while function and self.take(","):
            parts.append(self._argument())
        if not self.take(")"):
            raise self.unexpected("one of + - * / ^ )")
        self._depth -= 1
        return Node("call", tuple(parts), function) if function else parts[0]

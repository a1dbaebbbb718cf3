"""Parse one expression of a model file. The text is only ever matched, never run.

sum     = ["+" | "-"] product {("+" | "-") product}
product = power {("*" | "/") power}
power   = atom [("^" | "**") whole number]
atom    = number | name | "(" sum ")"
"""

import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from bayesmeta.errors import InputError
from bayesmeta.trees.limits import MAX_DIGITS, MAX_NESTING, MAX_PARAMETERS, MAX_POWER, LimitError, require
from bayesmeta.trees.polynomials import Algebra, Polynomial, constant, factor, negative

NAME = re.compile(r"[^\W\d][\w.]*")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{NAME.pattern}|\*\*|\S")


@dataclass(frozen=True)
class Expression:
    """An expanded expression, and its parameters in the order written."""

    polynomial: Polynomial
    names: tuple[str, ...]


def quoted(text: str, most: int = 60) -> str:
    """The start of a user's text, fit to print in a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def parse_expression(text: str, algebra: Algebra, where: str) -> Expression:
    """Expand `text` into branches. Errors begin with `where`, such as "Line 3"."""
    try:
        tokens = _TOKEN.findall(text)
        names = tuple(token for token in dict.fromkeys(tokens) if NAME.fullmatch(token))
        require(len(names), MAX_PARAMETERS, "parameters")
        depths = accumulate((token == "(") - (token == ")") for token in tokens)
        require(max(depths, default=0), MAX_NESTING, "nested brackets")
        return Expression(_Parser(tokens, algebra).whole(), names)
    except InputError as error:
        raise type(error)(f"{where}, in {quoted(text)}: {error}") from None


class _Parser:
    def __init__(self, tokens: list[str], algebra: Algebra) -> None:
        self._ahead = ["", *reversed(tokens)]
        self._algebra = algebra

    def whole(self) -> Polynomial:
        result = self._sum()
        if self._ahead[-1]:
            raise self._unexpected("one of + - * / ^")
        return result

    def _take(self, *options: str) -> str:
        return self._ahead.pop() if self._ahead[-1] in options else ""

    def _unexpected(self, valid: str) -> InputError:
        found = quoted(self._ahead[-1]) if self._ahead[-1] else "the end of the line"
        return InputError(f"Found {found} where {valid} should be. Names hold letters, digits, _ and dots.")

    def _sum(self) -> Polynomial:
        parts = []
        sign = self._take("+", "-") or "+"
        while sign:
            part = self._product()
            parts.append(part if sign == "+" else negative(part))
            sign = self._take("+", "-")
        if len(parts) == 1:
            return parts[0]
        total = self._algebra.add(parts)
        return _complement(total) or self._algebra.positive(total)

    def _product(self) -> Polynomial:
        result = self._power()
        while operator := self._take("*", "/"):
            other = self._power()
            if operator == "/":
                if set(other) != {()}:
                    raise InputError("A divisor must be a number other than zero.")
                other = constant(1 / other[()])
            result = self._algebra.multiply(result, other)
        return result

    def _power(self) -> Polynomial:
        base = self._atom()
        if not self._take("^", "**"):
            return base
        if not _NUMBER.fullmatch(self._ahead[-1]) or (power := self._number()).denominator != 1:
            raise InputError(f"A power must be a whole number from 0 to {MAX_POWER}.")
        if power > MAX_POWER:
            raise LimitError(f"The power {power} is past the limit of {MAX_POWER}.")
        return self._algebra.product([base] * int(power))

    def _atom(self) -> Polynomial:
        if NAME.fullmatch(self._ahead[-1]):
            return factor(self._ahead.pop())
        if _NUMBER.fullmatch(self._ahead[-1]):
            return self._algebra.add([constant(self._number())])
        if not self._take("("):
            raise self._unexpected("a number, a name or (")
        inner = self._sum()
        if not self._take(")"):
            raise self._unexpected("one of + - * / ^ )")
        return inner

    def _number(self) -> Fraction:
        require(len(self._ahead[-1]), MAX_DIGITS, "digits in a number")
        return Fraction(self._ahead.pop())


def _complement(total: Polynomial) -> Polynomial | None:
    """A short cut for ``1 - x``, the commonest sum, which spares the budget of large files."""
    term = max(total, key=len, default=())
    if len(term) == 1 and total == {(): 1, term: -1}:
        name, success = term[0]
        return factor(name, not success)
    return None

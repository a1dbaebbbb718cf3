"""Formulas such as `condition * age + (1 + condition | item)`. They are parsed as data, and never run."""

import itertools
import re
from dataclasses import dataclass
from typing import NamedTuple, NoReturn

from bayesmeta.errors import InputError

_TOKEN = re.compile(r"`[^`]+`|[^\W\d][\w.]*|\d+|\|\||\S")
_NAME = re.compile(r"`.|[^\W\d]")
_LONGEST, _MOST_VARIABLES = 500, 10

type Product = tuple[str, ...]


def _variables(terms: tuple[Product, ...]) -> list[str]:
    return list(dict.fromkeys(name for term in terms for name in term))


class Varying(NamedTuple):
    """Effects that differ between the levels of `group`. The empty product is the intercept.

    `nested` is whether the group was written with a slash, as in `school / class`.
    """

    terms: tuple[Product, ...]
    group: Product
    correlated: bool = True
    nested: bool = False

    @property
    def variables(self) -> list[str]:
        return _variables(self.terms)


@dataclass(frozen=True)
class Formula:
    """The terms beside the intercept, and the random effects."""

    terms: tuple[Product, ...]
    varying: tuple[Varying, ...]

    @property
    def variables(self) -> list[str]:
        """The columns that have an effect, fixed or random."""
        return _variables((*self.terms, *(term for part in self.varying for term in part.terms)))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.variables, *(name for part in self.varying for name in part.group)]))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, [*_TOKEN.findall(text.strip().removeprefix("~")), ""]

    def fail(self, problem: str) -> NoReturn:
        raise InputError(
            f"Cannot read the formula {self.text[:80]!r}: {problem}. A formula joins column names with +, * and :, "
            "and may add random effects such as (1 + lag | item). Put a name with spaces in backticks; compute "
            "transformations as columns."
        )

    def accept(self, *tokens: str) -> bool:
        if found := self.tokens[: len(tokens)] == list(tokens):
            del self.tokens[: len(tokens)]
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"did not expect {self.tokens[0]!r}" if self.tokens[0] else "it ends early")

    def name(self) -> str:
        if not _NAME.match(self.tokens[0]):
            self.expect("a name")
        return self.tokens.pop(0).strip("`")

    def is_at_random_effect(self) -> bool:
        """Whether a bracket opens here that has a bar of its own."""
        depths = itertools.accumulate((token == "(") - (token == ")") for token in self.tokens)
        inside = itertools.takewhile(lambda pair: pair[1] > 0, zip(self.tokens, depths, strict=True))
        return any(token in ("|", "||") and depth == 1 for token, depth in inside)

    def formula(self) -> Formula:
        terms: list[Product] = []
        varying: list[Varying] = []
        while True:
            if self.is_at_random_effect():
                varying += self.random_effect()
            else:
                terms += self.product(0)
            if not self.accept("+"):
                self.expect("")
                return Formula(_in_order([term for term in terms if term]), tuple(dict.fromkeys(varying)))

    def random_effect(self) -> list[Varying]:
        self.expect("(")
        has_intercept = not (self.accept("0", "+") or self.accept("-", "1", "+"))
        terms = self.sum(1)
        has_intercept &= not (self.accept("-", "1") or self.accept("+", "0"))
        if not (effects := _in_order([()] * has_intercept + [term for term in terms if term])):
            self.fail("a random effect has no term")
        if correlated := not self.accept("||"):
            self.expect("|")
        groups = [self.group()]
        while self.accept("/"):
            groups.append(tuple(dict.fromkeys(groups[-1] + self.group())))
        self.expect(")")
        return [Varying(effects, group, correlated, place > 0) for place, group in enumerate(groups)]

    def group(self) -> Product:
        names = [self.name()]
        while self.accept(":"):
            names.append(self.name())
        return tuple(dict.fromkeys(names))

    def sum(self, depth: int) -> list[Product]:
        terms = self.product(depth)
        while self.tokens[1:2] != ["0"] and self.accept("+"):
            terms += self.product(depth)
        return terms

    def product(self, depth: int) -> list[Product]:
        terms = self.interaction(depth)
        while self.accept("*"):
            right = self.interaction(depth)
            terms = _distinct(terms + right + _cross(terms, right))
        return terms

    def interaction(self, depth: int) -> list[Product]:
        terms = self.atom(depth)
        while self.accept(":"):
            terms = _cross(terms, self.atom(depth))
        return terms

    def atom(self, depth: int) -> list[Product]:
        if depth < 10 and self.accept("("):
            terms = self.sum(depth + 1)
            self.expect(")")
            return terms
        return [()] if self.accept("1") else [(self.name(),)]


def _cross(left: list[Product], right: list[Product]) -> list[Product]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a, b in itertools.product(left, right)])


def _distinct(terms: list[Product]) -> list[Product]:
    return list({frozenset(term): term for term in terms}.values())


def _in_order(terms: list[Product]) -> tuple[Product, ...]:
    return tuple(sorted(_distinct(terms), key=len))


def parse_formula(text: str) -> Formula:
    parser = _Parser(str(text))
    if len(parser.text) > _LONGEST or len(set(filter(_NAME.match, parser.tokens))) > _MOST_VARIABLES:
        parser.fail(f"the limit is {_LONGEST} characters and {_MOST_VARIABLES} columns")
    return parser.formula()

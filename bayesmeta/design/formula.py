"""Formulas such as `condition * age + (1 | item)`. They are parsed as data, and never run."""

import itertools
import re
from dataclasses import dataclass
from typing import NoReturn

from bayesmeta.errors import InputError

_TOKEN = re.compile(r"`[^`]+`|[^\W\d][\w.]*|\d+|\S")
_LONGEST, _MOST_VARIABLES = 500, 10

Term = tuple[str, ...]


@dataclass(frozen=True)
class Formula:
    """The terms beside the intercept, and the columns whose levels have crossed random effects."""

    terms: tuple[Term, ...]
    items: tuple[str, ...]

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text, self.tokens = text, [*_TOKEN.findall(text.strip().removeprefix("~")), ""]
        self.items: list[str] = []

    def fail(self, problem: str) -> NoReturn:
        raise InputError(
            f"Cannot read the formula {self.text[:80]!r}: {problem}. A formula joins column names with +, * and :, "
            "and may add (1 | item). Put a name with spaces in backticks; compute transformations as columns."
        )

    def accept(self, *tokens: str) -> bool:
        if found := self.tokens[: len(tokens)] == list(tokens):
            del self.tokens[: len(tokens)]
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.fail(f"did not expect {self.tokens[0]!r}" if self.tokens[0] else "it ends early")

    def name(self) -> str:
        if not re.match(r"`.|[^\W\d]", self.tokens[0]):
            self.expect("a name")
        return self.tokens.pop(0).strip("`")

    def sum(self, depth: int) -> list[Term]:
        terms: list[Term] = []
        while True:
            if depth == 0 and self.accept("(", "1", "|"):
                self.items.append(self.name())
                self.expect(")")
            else:
                terms += self.product(depth)
            if not self.accept("+"):
                return terms

    def product(self, depth: int) -> list[Term]:
        terms = self.interaction(depth)
        while self.accept("*"):
            right = self.interaction(depth)
            terms = _distinct(terms + right + _cross(terms, right))
        return terms

    def interaction(self, depth: int) -> list[Term]:
        terms = self.atom(depth)
        while self.accept(":"):
            terms = _cross(terms, self.atom(depth))
        return terms

    def atom(self, depth: int) -> list[Term]:
        if depth < 10 and self.accept("("):
            terms = self.sum(depth + 1)
            self.expect(")")
            return terms
        return [()] if self.accept("1") else [(self.name(),)]


def _cross(left: list[Term], right: list[Term]) -> list[Term]:
    return _distinct([tuple(dict.fromkeys(a + b)) for a, b in itertools.product(left, right)])


def _distinct(terms: list[Term]) -> list[Term]:
    return list({frozenset(term): term for term in terms}.values())


def parse_formula(text: str) -> Formula:
    parser = _Parser(str(text))
    if len(parser.text) > _LONGEST or len(set(parser.tokens) - set("+*:()|1") - {""}) > _MOST_VARIABLES:
        parser.fail(f"the limit is {_LONGEST} characters and {_MOST_VARIABLES} columns")
    terms = parser.sum(0)
    parser.expect("")
    return Formula(tuple(sorted(filter(None, _distinct(terms)), key=len)), tuple(dict.fromkeys(parser.items)))

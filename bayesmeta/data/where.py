"""Row selection. The condition is parsed by this grammar, and never run as code.

    either     = both {"or" both}
    both       = term {"and" term}
    term       = "not" term | "(" either ")" | comparison
    comparison = name (operator value | ["not"] "in" "(" value {"," value} ")" | "is" ["not"] "missing")

Each part gives every row a truth of 0, 1, or 1/2 where a tested number is missing (Kleene's logic).
"""

import itertools
import math
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesmeta.data.cells import MISSING_LABELS, as_text, is_missing_number, label_of, natural_key, number_of
from bayesmeta.data.column import Column
from bayesmeta.data.limits import MAX_CONDITION_DEPTH, MAX_CONDITION_LENGTH, check_limit
from bayesmeta.errors import InputError, listed

_UNDECIDED = 0.5
_EXAMPLES = {
    "where": 'JOL <= 100 and `block name` == "first half" and group in (a, b)',
    "exclude": "accuracy < 0.6 or trials < 50 or participant in (3, 17)",
}
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_WORDS = {
    "<": "was below",
    "<=": "was at most",
    ">": "was above",
    ">=": "was at least",
    "!=": "was not",
    "not": "was not",
}
_WORDS |= dict.fromkeys(["=", "==", "in", "is"], "was") | {"&": "and", "&&": "and", "|": "or", "||": "or"}
_TOKEN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*'|`[^`]*`|“[^”]*”)
      | (?P<symbol>[<>=!]=|&&|\|\||[<>=()\[\],&|])
      | (?P<word>[^\s"'`“<>=!()\[\],&|]+)
      | (?P<stray>\S)""",
    re.VERBOSE,
)


class _Token(NamedTuple):
    kind: str
    text: str


def select(condition: str, column: Callable[[str], Column], n_rows: int, option: str) -> tuple[np.ndarray, np.ndarray]:
    """Which rows to keep, and which of them are kept only because a tested number is missing."""
    check_limit(len(condition), MAX_CONDITION_LENGTH, "characters", "The condition")
    parser = _Parser(condition, column, option)
    truth = parser.either(np.ones(n_rows, bool), 0)
    if parser.next.kind != "end":
        raise parser.error("'and', 'or' or the end")
    return truth > 0, truth == _UNDECIDED


def in_words(condition: str, name: Callable[[str], str] = str) -> str:
    """A condition that has been read, as a clause in the past tense. `name` gives the words for a column."""
    tokens, words = [match[0] for match in _TOKEN.finditer(condition)], list[str]()
    expects_name, in_list = True, False
    for before, token in itertools.pairwise(["", *tokens]):
        word, is_quoted = token.lower(), token[0] in "\"'`“"
        if in_list:
            in_list = word not in ")]"
            words += [] if word in "([])" else ["or"] if word == "," else [token[1:-1] if is_quoted else token]
        elif expects_name:
            expects_name = word in ("not", "(")
            words.append({"not": "it was not so that", "(": "("}.get(word) or name(token[1:-1] if is_quoted else token))
        elif before in ("=", "==", "!=", *_ORDERS):
            words.append(token[1:-1] if is_quoted else token)
        else:
            expects_name, in_list = word in ("and", "&", "&&", "or", "|", "||"), word == "in"
            words.append(
                ""
                if in_list and before.lower() == "not"
                else "not"
                if word == "not" and before.lower() == "is"
                else _WORDS.get(word, token)
            )
    return " ".join(filter(None, words)).replace("( ", "(").replace(" )", ")")


class _Parser:
    """Recursive descent. `open_rows` are those that the parts to the left have not yet settled."""

    def __init__(self, condition: str, column: Callable[[str], Column], option: str) -> None:
        self.condition, self.option = condition, option
        self.column = column
        self.tokens = (_Token(str(match.lastgroup), match[0]) for match in _TOKEN.finditer(condition))
        self.advance()

    def advance(self) -> None:
        self.next = next(self.tokens, _Token("end", ""))

    def accept(self, *texts: str) -> str:
        text = self.next.text.lower()
        if text not in texts:
            return ""
        self.advance()
        return text

    def expect(self, *texts: str) -> str:
        if text := self.accept(*texts):
            return text
        raise self.error(" or ".join(map(repr, texts)))

    def error(self, expected: str) -> InputError:
        found = repr(self.next.text) if self.next.text else "the end"
        return InputError(
            f"Cannot read the condition {self.condition[:200]!r}: expected {expected}, but found {found}.\n"
            f"Write it like: {_EXAMPLES[self.option]}"
        )

    def atom(self, expected: str) -> _Token:
        kind, text = self.next
        if kind not in ("quoted", "word"):
            raise self.error(expected)
        self.advance()
        return _Token(kind, as_text(text[1:-1] if kind == "quoted" else text))

    def either(self, open_rows: np.ndarray, depth: int) -> np.ndarray:
        truth = self.both(open_rows, depth)
        while self.accept("or", "|", "||"):
            truth = np.maximum(truth, self.both(open_rows & (truth < 1), depth))
        return truth

    def both(self, open_rows: np.ndarray, depth: int) -> np.ndarray:
        truth = self.term(open_rows, depth)
        while self.accept("and", "&", "&&"):
            truth = np.minimum(truth, self.term(open_rows & (truth > 0), depth))
        return truth

    def term(self, open_rows: np.ndarray, depth: int) -> np.ndarray:
        check_limit(depth, MAX_CONDITION_DEPTH, "levels of nesting", "The condition")
        if self.accept("not"):
            return 1 - self.term(open_rows, depth + 1)
        if self.accept("("):
            truth = self.either(open_rows, depth + 1)
            self.expect(")")
            return truth
        return self.comparison(open_rows)

    def comparison(self, open_rows: np.ndarray) -> np.ndarray:
        name = self.atom("a column's name").text
        verb = self.expect("==", "=", "!=", *_ORDERS, "in", "not", "is")
        column = self.column(name)
        if verb in _ORDERS:
            bound = number_of(self.next.text)
            if math.isnan(bound):
                raise self.error(f"a number after {verb}")
            self.advance()
            values = np.full(len(open_rows), np.nan)
            values[open_rows] = _numbers(replace(column, rows=column.rows[open_rows]), f"{verb} {bound:g}")
            return np.where(np.isnan(values), _UNDECIDED, _ORDERS[verb](values, bound))
        if verb == "is":
            negated = bool(self.accept("not"))
            self.expect("missing")
            truth = _is_missing(column).astype(float)
        else:
            negated = verb in ("!=", "not")
            if verb == "not":
                self.expect("in")
            truth = _is_among(column, self.values() if verb in ("in", "not") else [self.atom("a value")], self.option)
        return 1 - truth if negated else truth

    def values(self) -> list[_Token]:
        closing = {"(": ")", "[": "]"}[self.expect("(", "[")]
        values = [self.atom("a value")]
        while self.expect(",", closing) == ",":
            values.append(self.atom("a value"))
        return values


def _numbers(column: Column, comparison: str) -> np.ndarray:
    """A word cannot be compared with a number, so the condition must rule it out first."""
    if words := [text for text in column.distinct()[1] if math.isnan(number_of(text)) and not is_missing_number(text)]:
        name = column.name if re.fullmatch(r"\w+", column.name) else f"`{column.name}`"
        ruled_out = listed(f'"{word[:30]}"' for word in words[:5])
        column.reject(
            column.test(set(words).__contains__),
            "some values are not numbers, so the condition cannot compare them",
            f"Correct them, or test for them first, as in: {name} not in ({ruled_out}) and {name} {comparison}",
        )
    return column.numbers()


def _is_missing(column: Column) -> np.ndarray:
    numeric = column.test(lambda text: not math.isnan(number_of(text))).any()
    return column.test(is_missing_number if numeric else MISSING_LABELS.__contains__)


def _is_among(column: Column, values: list[_Token], option: str) -> np.ndarray:
    """Unquoted numbers match by value, and all else as text in any letter case. An id such as 007 is text."""
    numbers, words = set(), {}
    for kind, text in values:
        if kind == "word" and not math.isnan(number_of(text)) and not re.match("0[0-9]", text):
            numbers.add(number_of(text))
        else:
            words[text.casefold()] = text
    present = {label_of(text) for text in column.cells.distinct[1]}
    if unknown := words.keys() - {label.casefold() for label in present}:
        raise InputError(
            f"Column {column.name!r} never holds {listed(repr(words[word]) for word in sorted(unknown))}. "
            f"Its values are {listed(map(repr, sorted(present - {''}, key=natural_key)), 20)}. "
            f"Correct {option} (--{option})."
        )
    found = column.test(lambda text: label_of(text).casefold() in words or number_of(text) in numbers)
    return np.where(~found & _is_missing(column), _UNDECIDED, found) if numbers else found.astype(float)

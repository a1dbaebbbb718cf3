"""Two-valued columns: which value is 1, and when the user has to say."""

import math
from collections.abc import Sequence

import numpy as np

from bayesmeta.data.cells import as_text, is_missing_number, label_of, natural_key, number_of
from bayesmeta.data.column import Column
from bayesmeta.errors import InputError, listed

type Pair = tuple[str, str]

OUTCOMES: tuple[Pair, ...] = (
    ("0", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("incorrect", "correct"),
    ("wrong", "correct"),
    ("error", "correct"),
    ("new", "old"),
)
SIDES: tuple[Pair, ...] = (
    ("0", "1"),
    ("1", "2"),
    ("-1", "1"),
    ("false", "true"),
    ("no", "yes"),
    ("n", "y"),
    ("new", "old"),
    ("left", "right"),
    ("s1", "s2"),
)


def code_two_values(
    columns: Sequence[Column], known: Sequence[Pair], positive: str | None, option: str
) -> list[np.ndarray]:
    """Code the columns as 0, 1 and NaN, all in the same way. Value labels are tried before their codes."""
    distinct = [column.distinct() for column in columns]
    for key in (_by_label, _by_number):
        keys = [[key(text) for text in texts] for _, texts in distinct]
        seen = {value for values in keys for value in values} - {""}
        one = _known_positive(seen, known) if positive is None else _stated_positive(seen, key(as_text(positive)))
        if one is not None:
            return [
                np.array([value == one if value else np.nan for value in values], dtype=float)[codes]
                for values, (codes, _) in zip(keys, distinct, strict=True)
            ]
    raise _explain(columns, positive, option)


def _by_number(text: str) -> str:
    number = number_of(text)
    if math.isnan(number):
        return "" if is_missing_number(text) else text.casefold()
    return as_text(number + 0.0)


def _by_label(text: str) -> str:
    return _by_number(label_of(text))


def _known_positive(seen: set[str], known: Sequence[Pair]) -> str | None:
    ones = [one for zero, one in known if seen <= {zero, one}]
    return ones[0] if len({one in seen for one in ones}) == 1 else None


def _stated_positive(seen: set[str], one: str) -> str | None:
    if one in seen:
        return one if len(seen) <= 2 else None
    return one if any(seen | {one} <= set(pair) for pair in (*OUTCOMES, *SIDES)) else None


def _values(column: Column) -> list[str]:
    """The column's values, commonest first."""
    codes, texts = column.distinct()
    uses: dict[str, int] = {}
    for text, count in zip(texts, np.bincount(codes), strict=True):
        if value := _by_label(text):
            uses[value] = uses.get(value, 0) + int(count)
    return sorted(uses, key=lambda value: -uses[value])


def _reject_strays(column: Column, usual: list[str]) -> None:
    column.reject(
        column.test(lambda text: _by_label(text) not in ("", *usual)),
        f"it must hold two values, but has others besides {usual[0]!r} and {usual[1]!r}",
        "Correct them, leave the cells empty if the values are missing, or leave the rows out with --where.",
    )


def _explain(columns: Sequence[Column], positive: str | None, option: str) -> InputError:
    held = [_values(column) for column in columns]
    for column, values in zip(columns, held, strict=True):
        if len(values) > 2:
            _reject_strays(column, sorted(values[:2]))
    holdings = " and ".join(
        f"column {column.name!r} holds {listed(map(repr, sorted(values, key=natural_key)))}"
        for column, values in zip(columns, held, strict=True)
    )
    flag = option if "--" in option else f"{option} (--{option.replace('_', '-')})"
    if len({value for values in held for value in values}) > 2:
        return InputError(f"The codings differ: {holdings}. Use the same two values in both.")
    if positive is not None:
        return InputError(f"{flag} is {positive!r}, but {holdings}. Give one of those values.")
    meaning = "counts as 1" if len(columns) == 1 else "is S2 (old, or signal)"
    return InputError(f"The coding is ambiguous: {holdings}. Set {flag} to the value that {meaning}.")

"""What the text of one cell means: a label, a number, or nothing."""

import math
import re
import unicodedata
from datetime import datetime, time

import numpy as np

_SPREADSHEET_ERRORS = {"#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
MISSING_LABELS = frozenset({"", ".", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", *_SPREADSHEET_ERRORS})
_MISSING_NUMBERS = frozenset(text.casefold() for text in MISSING_LABELS) | {"none", "-", "--", "–", "—"}

_NUMBER = re.compile(r"([+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?)\s?%?")
_THOUSANDS_SPACE = re.compile("(?<=[0-9])[\u00a0\u202f](?=[0-9]{3})")
_PLAIN_DIGITS = str.maketrans("０１２３４５６７８９．％－−", "0123456789.%--")
_WHOLE = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,14})(?:[.,]0+)?|[1-9](?:\.[0-9]+)?[eE]\+0[0-9])")
_LABELLED = re.compile(r"(.+) \[=([-+.0-9e]+)\]", re.DOTALL)
_INVISIBLE = re.compile("[\u200b\ufeff]")


def as_text(value: object) -> str:
    """The text of a cell of any type. A float keeps every digit, and a whole one loses its `.0`."""
    if isinstance(value, str):
        return value.strip() if value.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).strip()
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def labelled(label: str, code: float) -> str:
    """The text of a number that has a value label, as in SPSS. It reads as the label or as the number."""
    return f"{label} [={as_text(code)}]"


def label_of(text: str) -> str:
    """The cell read as a label."""
    match = text.endswith("]") and _LABELLED.fullmatch(text)
    return match[1] if match else text


def number_of(text: str) -> float:
    """The cell read as a finite number, or NaN."""
    if text.endswith("]") and (match := _LABELLED.fullmatch(text)):
        text = match[2]
    if not text.isascii():
        text = _THOUSANDS_SPACE.sub("", text.translate(_PLAIN_DIGITS))
    match = _NUMBER.fullmatch(text)
    number = float(match[1].replace(",", ".")) if match else math.nan
    return number if math.isfinite(number) else math.nan


def is_whole(text: str) -> bool:
    """Whether the text is a whole number as software writes one: 7, 7.00 or 1e+05, but not the id 007."""
    return bool(_WHOLE.fullmatch(text)) and number_of(text).is_integer()


def spelling(label: str) -> str:
    """What is left of a label without the differences that come from typing it twice."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())


def is_missing_number(text: str) -> bool:
    """Whether the cell stands for no value, in a column of numbers or of two-valued codes."""
    return text.casefold() in _MISSING_NUMBERS


def natural_key(text: str) -> tuple:
    """Sorts numbers by size, then other labels with `s2` before `s10`."""
    label = label_of(text)
    number = number_of(label)
    if not math.isnan(number):
        return 0, number, label
    parts = re.split(r"([0-9]+)", label.casefold())
    return 1, [float(part) if i % 2 else part for i, part in enumerate(parts)], label


def loose(name: str) -> str:
    """A name without its letter case, outer spaces, or the difference between a space and an underscore."""
    return "_".join(as_text(name).casefold().split())

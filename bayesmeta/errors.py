"""The error that users can mend, and the wording that its messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and the remedy."""


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join the first few items with commas, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def joined(items: Iterable[object], word: str = "and") -> str:
    """As in a sentence: a, b and c."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {word} {last}" if others else last

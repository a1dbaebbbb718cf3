"""Data that look like a slip, and could also be right. Each kind has a name, by which it alone is accepted."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from bayesmeta.errors import InputError

#: Those that `check_coding=False` accepts.
DIRECTIONS = (
    "reversed-scale",
    "below-chance",
    "swapped-strengths",
    "below-chance-participants",
    "accuracy-as-response",
)
GUARDS = (
    *DIRECTIONS,
    *("no-errors", "narrow-scale", "mixed-units", "unused-end"),
    *("totals", "copies", "repeated-rows", "file-ids", "single-trials", "count-order"),
    *("few-values", "outlying-covariate"),
)
#: How the note on accepted doubts begins. Saved fits hold it.
SET_ASIDE = "Doubts about the data that were set aside:"


class Doubt(NamedTuple):
    """`problem` names the cause, and says how to mend the data."""

    name: str
    problem: str


def settle(doubts: Iterable[Doubt], accepted: Collection[str]) -> list[str]:
    """Stop at the first doubt that is not accepted. Returns a note on those that were."""
    overridden = []
    for name, problem in doubts:
        if name not in accepted:
            raise InputError(f"{problem}\nIf the data are right as they are, add accept={name!r} (--accept {name}).")
        overridden.append(name)
    return [f"{SET_ASIDE} {', '.join(dict.fromkeys(overridden))}."] * bool(overridden)

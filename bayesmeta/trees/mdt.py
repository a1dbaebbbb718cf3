"""Read multiTree's ``.mdt`` count files."""

import re
from collections import Counter
from itertools import groupby
from pathlib import Path

from bayesmeta.arithmetic import quoted
from bayesmeta.errors import InputError, listed
from bayesmeta.trees.files import read_text
from bayesmeta.trees.limits import MAX_DATA_CHARACTERS

_ENTRY = re.compile(r"(\S+)\s+([0-9]{1,15})(?:\.0*)?\s*(?:#.*)?")


def read_mdt(path: str | Path, encoding: str | None = None) -> dict[str, list[str] | list[int]]:
    """Columns with a row per block: ``participant``, from the titles, and the counts of each category label.

    Blocks that share a title stay apart: each gets its place in the file, as in ``Data (2)``.
    """
    text = read_text(path, "Give the path of an .mdt file.", MAX_DATA_CHARACTERS, encoding)
    rows = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    blocks = [list(block) for is_rule, block in groupby(rows, lambda row: set(row[1]) == {"="}) if not is_rule]
    counts = [_counts(block[1:], path) for block in blocks]
    labels = list(dict.fromkeys(label for block in counts for label in block))
    if not labels:
        raise InputError(f"{path} has no counts. A block is a title, `category count` lines, and a line of = signs.")
    for ((number, title), *_), found in zip(blocks, counts, strict=True):
        if missing := [label for label in labels if label not in found]:
            raise InputError(
                f"{path}, line {number}: block {quoted(title)} has no count for {listed(missing)}. "
                f"Every block needs a title, and then {listed(labels)}."
            )
    titles = [block[0][1] for block in blocks]
    uses = Counter(titles)
    columns: dict[str, list[str] | list[int]] = {
        "participant": [title if uses[title] == 1 else f"{title} ({i})" for i, title in enumerate(titles, 1)]
    }
    for label in labels:
        columns[label] = [found[label] for found in counts]
    return columns


def _counts(rows: list[tuple[int, str]], path: str | Path) -> dict[str, int]:
    counts: dict[str, int] = {}
    for number, row in rows:
        if row.startswith("#"):
            continue
        where = f"{path}, line {number}"
        entry = _ENTRY.fullmatch(row)
        if entry is None:
            raise InputError(f"{where}: {quoted(row)} is not a category and a whole count of 0 or more.")
        if entry[1] in counts:
            raise InputError(
                f"{where}: category {quoted(entry[1])} is repeated. End each block with a line of = signs."
            )
        if entry[1] == "participant":
            raise InputError(f"{where}: 'participant' names the column of titles. Give the category another label.")
        counts[entry[1]] = int(entry[2])
    return counts

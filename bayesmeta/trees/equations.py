"""Parse the lines of a model file, in the ``.eqn`` format or MPTinR's "easy" format."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from bayesmeta.arithmetic import quoted
from bayesmeta.errors import InputError, listed
from bayesmeta.trees.expressions import Expression, parse_expression
from bayesmeta.trees.limits import MAX_BRANCHES, MAX_CHARACTERS, MAX_PARAMETERS, LimitError, require
from bayesmeta.trees.polynomials import Algebra, evaluate, factor

SUM_TOLERANCE = 1e-6
_LABELLED = re.compile(r"[\w)]\s+[\w(.]|^\w+[-+]\s+\w+[-+]\s")
_COUNT = re.compile(r"[0-9]{1,9}")

type _Numbered = tuple[int, str]


@dataclass(frozen=True)
class Line:
    """One line's share of a category's probability."""

    number: int
    tree: str
    label: str
    expression: Expression


@dataclass(frozen=True)
class Equations:
    """A parsed file. `names` are its parameters in order of first appearance."""

    lines: tuple[Line, ...]
    names: tuple[str, ...]
    notes: tuple[str, ...]
    positional: bool

    @property
    def has_calls(self) -> bool:
        return any(line.expression.has_calls for line in self.lines)

    def by_category(self) -> dict[tuple[str, str], list[Expression]]:
        """By tree and label, with each tree's categories together."""
        trees: dict[str, dict[str, list[Expression]]] = {}
        for line in self.lines:
            trees.setdefault(line.tree, {}).setdefault(line.label, []).append(line.expression)
        return {(tree, label): parts for tree, labels in trees.items() for label, parts in labels.items()}


def parse_equations(text: str, algebra: Algebra) -> Equations:
    """Parse either format. Only ``.eqn`` lines have words side by side, or start with labels like ``C+ R-``."""
    require(len(text), MAX_CHARACTERS, "characters in the model")
    raw = text.removeprefix("\ufeff").splitlines()
    rows = [(number, row) for number, line in enumerate(raw, 1) if (row := line.partition("#")[0].strip())]
    require(len(rows), MAX_BRANCHES, "lines in the model")
    labelled = sum(len(row.split()) > 2 and bool(_LABELLED.search(row)) for _, row in rows)
    positional = 2 * labelled < len(rows)
    lines, notes = (_easy(rows, raw, algebra), []) if positional else _eqn(rows, algebra)
    if not lines:
        raise InputError("The model has no branches. Write a line of `tree category expression` for each.")
    names = tuple(dict.fromkeys(name for line in lines for name in line.expression.names))
    require(len(names), MAX_PARAMETERS, "parameters")
    return Equations(tuple(lines), names, tuple(notes), positional)


def _random_point() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return defaultdict(lambda: np.asarray(rng.uniform(0.3, 0.7)))


def _easy(rows: list[_Numbered], raw: list[str], algebra: Algebra) -> list[Line]:
    """A blank line ends a tree, and so does a comment once the tree is whole."""
    lines: list[Line] = []
    tree, total, point = 1, 0.0, _random_point()
    for number, row in rows:
        between = raw[lines[-1].number : number - 1] if lines else []
        if not all(map(str.strip, between)) or (between and abs(total - 1) <= SUM_TOLERANCE):
            tree, total = tree + 1, 0.0
        lines.append(Line(number, str(tree), str(len(lines) + 1), parse_expression(row, algebra, f"Line {number}")))
        total += float(evaluate(lines[-1].expression.polynomial, point))
    return lines


def _eqn(rows: list[_Numbered], algebra: Algebra) -> tuple[list[Line], list[str]]:
    """A first line, and any line past the count, may be prose: it is a branch if a tree needs it."""
    if not rows:
        return [], []
    count = int(rows[0][1]) if _COUNT.fullmatch(rows[0][1]) else None
    if count is None:
        certain, doubtful = rows[1:], rows[:1]
    else:
        certain, doubtful = rows[1 : count + 1], rows[count + 1 :]
    lines = [_branch(row, algebra) for row in certain]
    needed, prose = _sift(doubtful, lines, algebra)
    lines = sorted(lines + needed, key=lambda line: line.number)

    notes = []
    if count is None:
        if prose and any(line.tree == rows[0][1].split()[0] for line in lines):
            notes.append(f"Line {prose[0]} was skipped as a title: the trees sum to one without it.")
    else:
        if count != len(lines):
            notes.append(f"Line {rows[0][0]} counts {count} branches, but the file has {len(lines)}. All were read.")
        if prose:
            notes.append(f"Text after the counted branches was skipped, on line {listed(prose)}.")
    return lines, notes


def _branch(row: _Numbered, algebra: Algebra) -> Line:
    number, text = row
    fields = text.split(maxsplit=2)
    if len(fields) < 3:
        raise InputError(f"Line {number}: {quoted(text)} is not `tree category expression`. Start a comment with #.")
    return Line(number, fields[0], fields[1], parse_expression(fields[2], algebra, f"Line {number}"))


def _sift(doubtful: list[_Numbered], certain: list[Line], algebra: Algebra) -> tuple[list[Line], list[int]]:
    """Split the doubtful rows into branches and the line numbers of prose."""
    point = _random_point()
    totals: dict[str, float] = defaultdict(float)
    for line in certain:
        totals[line.tree] += float(evaluate(line.expression.polynomial, point))

    parsed: dict[int, Line | InputError] = {}
    for row in doubtful:
        try:
            parsed[row[0]] = _branch(row, algebra)
        except LimitError:
            raise
        except InputError as error:
            parsed[row[0]] = error
    openers = [text.split()[0] for _, text in doubtful]
    repeated = {word for word, n in Counter(openers).items() if n > 1}
    computed = {line.tree for line in parsed.values() if isinstance(line, Line) and _has_arithmetic(line)}
    trees = set(totals) | (repeated & computed)

    needed, prose = [], []
    for tree, (number, result) in zip(openers, parsed.items(), strict=True):
        if tree not in trees:
            prose.append(number)
            continue
        gap = abs(totals[tree] - 1)
        if isinstance(result, Line):
            total = totals[tree] + float(evaluate(result.expression.polynomial, point))
            if gap > SUM_TOLERANCE or abs(total - 1) <= SUM_TOLERANCE:
                needed.append(result)
                totals[tree] = total
                continue
        elif gap > SUM_TOLERANCE:
            raise result
        prose.append(number)
    return needed, prose


def _has_arithmetic(line: Line) -> bool:
    """Whether the expression is more than the single word that would end three words of prose."""
    return line.expression.polynomial not in [factor(name) for name in line.expression.names[:1]]

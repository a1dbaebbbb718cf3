"""The diagram of a processing tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from matplotlib.collections import LineCollection

from bayesmeta.drawing.panels import RIGHT, Plot, sheet
from bayesmeta.drawing.style import BAND, GREY, styled, width_of, wrap
from bayesmeta.errors import InputError
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.posterior.target import Target
from bayesmeta.results.names import Given, Names
from bayesmeta.trees import read_equations
from bayesmeta.trees.equations import parse_equations
from bayesmeta.trees.polynomials import Algebra

MOST_BRANCHES = 300
_ROW, _PAD = 0.24, 0.3

type _Factor = tuple[str, bool]


class Branch(NamedTuple):
    """The factors that lead to a response, in the order written. `(name, False)` is one minus the parameter."""

    factors: tuple[_Factor, ...]
    response: str


@dataclass(frozen=True)
class _Node:
    """Reached by the edge `label`. Its `row` is its leaf's, or the middle of its children's."""

    label: str
    depth: int
    row: float
    children: Sequence["_Node"] = ()
    response: str = ""


def branches_of(text: str) -> dict[str, list[Branch]]:
    """Each tree's branches, before any restriction."""
    trees: dict[str, list[Branch]] = {}
    if (equations := parse_equations(text, Algebra())).has_calls:
        raise InputError("A model that calls functions such as pnorm has no tree diagram.")
    for line in equations.lines:
        for term, weight in line.expression.polynomial.items():
            factors = sorted(term, key=lambda factor: (line.expression.names.index(factor[0]), not factor[1]))
            response = line.label if weight == 1 else f"{line.label}  (× {float(weight):.4g})"
            trees.setdefault(line.tree, []).append(Branch(tuple(factors), response))
    return trees


def _split(branches: list[Branch]) -> dict[_Factor, list[Branch]]:
    """What is left of the branches after each next step: on a parameter that they all have, if there is one."""
    names = [[name for name, _ in branch.factors] for branch in branches]
    common = next((name for leading in names[:1] for name in leading if all(name in other for other in names)), None)
    parts: dict[_Factor, list[Branch]] = {}
    for (factors, response), branch_names in zip(branches, names, strict=True):
        at = branch_names.index(common) if common else 0
        parts.setdefault(factors[at], []).append(Branch(factors[:at] + factors[at + 1 :], response))
    return dict(sorted(parts.items(), key=lambda part: (not part[0][1]) * bool(common)))


def _grow(label: str, branches: list[Branch], depth: int, row: int, nodes: list[_Node]) -> _Node:
    """Add the node for these branches, whose leaves start at this row, after its descendants."""
    if len(branches) == 1 and not branches[0].factors:
        node = _Node(label, depth, row, response=wrap(branches[0].response, 2, 1))
    else:
        steps = [("", [branch]) for branch in branches if not branch.factors]
        parts = _split([branch for branch in branches if branch.factors])
        steps += [(name if success else f"1 − {name}", rest) for (name, success), rest in parts.items()]
        children = []
        for name, rest in steps:
            children.append(_grow(name, rest, depth + 1, row, nodes))
            row += len(rest)
        node = _Node(label, depth, (children[0].row + children[-1].row) / 2, children)
    nodes.append(node)
    return node


@styled()
def tree(source: Sampled | Target | str | Path, *, labels: Given = None) -> Plot:
    """The trees of an MPT model or its fit, or of a library name, a model file or its text."""
    model, note = source.model if isinstance(source, Sampled) else source, ""
    if isinstance(model, Target):
        if model.family.model_file is None:
            raise InputError(f"The {model.family.title} has no model file. Give an MPT model or a library name.")
        model, restrictions, _ = model.family.model_file
        note = f"Restrictions: {', '.join(restrictions)}" * bool(restrictions)
    trees = branches_of(read_equations(model))
    if (total := sum(map(len, trees.values()))) > MOST_BRANCHES:
        raise InputError(f"The model has {total} branches, and a diagram holds {MOST_BRANCHES}. Draw one tree's lines.")
    nodes: list[_Node] = []
    roots, row = {}, 0
    words = Names(labels)
    for name, written in trees.items():
        branches = [Branch(tuple((words(each), side) for each, side in path), words(said)) for path, said in written]
        roots[name], row = _grow("", branches, 0, row, nodes), row + len(branches) + 1
    names = [wrap(words(name), 1.3) for name in roots]
    step, deepest = max(width_of(node.label for node in nodes) + _PAD, 0.8), max(node.depth for node in nodes)
    start, end = -width_of(names) - _PAD, deepest * step + width_of(node.response for node in nodes) + _PAD
    width = max(end - start + 0.1 + RIGHT, 4.2)
    warning = source.warning if isinstance(source, Sampled) else ""
    figure, (axes,) = sheet([""], warning=warning, height=_ROW * row, left=0.1, bottom=0, width=width, note=note)
    axes.set(xlim=(start, start + width - 0.1 - RIGHT), ylim=(row - 1, -1))
    axes.set_axis_off()
    edges, box = [], {"boxstyle": "round,pad=0.25", "facecolor": BAND, "linewidth": 0}
    for node in nodes:
        x = node.depth * step
        for child in node.children:
            reach = x + step if child.children else deepest * step
            edges.append([(x, node.row), (x, child.row), (reach, child.row)])
            axes.text(x + 0.08, child.row - 0.04, child.label, va="bottom")
        if node.response:
            axes.text(deepest * step + 0.06, node.row, node.response, va="center", bbox=box)
    for name, root in zip(names, roots.values(), strict=True):
        edges.append([(-0.12, root.row), (0, root.row)])
        axes.text(-0.16, root.row, name, ha="right", va="center", bbox=box)
    axes.add_collection(LineCollection(edges, color=GREY, linewidth=1), autolim=False)
    return figure

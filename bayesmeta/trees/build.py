"""From the text of a model and its restrictions to what is fitted."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bayesmeta.errors import InputError, listed
from bayesmeta.trees.branches import Branches
from bayesmeta.trees.equations import SUM_TOLERANCE, Equations, parse_equations
from bayesmeta.trees.limits import MAX_BRANCHES, require
from bayesmeta.trees.order_priors import order_priors
from bayesmeta.trees.orders import Placement, place_ordered
from bayesmeta.trees.polynomials import Algebra, Polynomial, constant, factor
from bayesmeta.trees.restrictions import Operand, parse_restrictions
from bayesmeta.trees.tree import Restricted, Tree


def build_tree(text: str, restrictions: Sequence[str] = ()) -> Restricted:
    """Parse ``.eqn`` or "easy" text, apply the restrictions, and check that each tree is a distribution."""
    algebra = Algebra()
    equations = parse_equations(text, algebra)
    if equations.has_calls:
        from bayesmeta.trees.normal_model import build_normal_model

        tree: Restricted = build_normal_model(equations, restrictions, algebra)
    else:
        tree = _from_branches(equations, restrictions, algebra)
    _check_distributions(tree, equations)
    if not tree.parameters:
        raise InputError("The model has no free parameter. Leave at least one to estimate.")
    return tree


def _from_branches(equations: Equations, restrictions: Sequence[str], algebra: Algebra) -> Tree:
    rules = parse_restrictions(restrictions, equations.names, algebra)
    placements = place_ordered(rules, algebra)
    ordered = {placed.name: placed for placed in placements if placed.free != placed.name}
    free = {
        node: ordered[node].free if node in ordered else node
        for node in rules.meaning.values()
        if isinstance(node, str)
    }
    priors: dict[str, tuple[float, float]] = {}
    notes = equations.notes
    if ordered:
        priors, note = order_priors(placements)
        notes += (note,)

    replacements = _replacements(rules.meaning, ordered)
    categories = {
        category: algebra.positive(algebra.substitute(algebra.add(part.polynomial for part in parts), replacements))
        for category, parts in equations.by_category().items()
    }
    return Tree(
        categories=tuple(categories),
        parameters=tuple(free.values()),
        aliases=rules.aliases,
        constants=rules.constants,
        shared=tuple(share for name, share in free.items() if name in rules.shared),
        links={},
        priors=priors,
        ties={placed.free: (-1,) * (placed.low != 0) + (1,) * (placed.high != 1) for placed in ordered.values()},
        notes=notes,
        positional=equations.positional,
        ordered=ordered,
        branches=_branches(list(categories.values()), list(free.values())),
    )


def _replacements(meaning: dict[str, Operand], ordered: dict[str, Placement]) -> dict[tuple[str, bool], Polynomial]:
    """What each restricted parameter, and its complement, becomes."""
    result = {}
    for name, node in meaning.items():
        if isinstance(node, Fraction):
            result[name, True], result[name, False] = constant(node), constant(1 - node)
        elif node in ordered:
            result[name, True], result[name, False] = ordered[node].value, ordered[node].complement
        elif node != name:
            result[name, True], result[name, False] = factor(node), factor(node, success=False)
    return result


def _branches(categories: list[Polynomial], parameters: list[str]) -> Branches:
    rows = [(c, term, weight) for c, polynomial in enumerate(categories) for term, weight in polynomial.items()]
    require(len(rows), MAX_BRANCHES, "branches once expanded")
    column = {name: p for p, name in enumerate(parameters)}
    powers = np.zeros((2, len(rows), len(parameters)), dtype=np.int64)
    for b, (_, term, _) in enumerate(rows):
        for name, success in term:
            powers[int(success), b, column[name]] += 1
    return Branches(
        category=np.array([c for c, _, _ in rows], dtype=np.int64),
        coefficient=np.array([float(weight) for _, _, weight in rows]),
        success=powers[1],
        failure=powers[0],
    )


def _check_distributions(tree: Restricted, equations: Equations) -> None:
    """Test at seeded points, many near the corners, where small branches and negative values show."""
    theta = np.random.default_rng(0).beta(0.25, 0.25, (128, len(tree.parameters)))
    theta[:3] = np.array([[0.5], [0], [1]])
    probabilities = tree.probabilities(tree.spread(theta))
    member = tree.tree_of_category
    totals = np.add.reduceat(probabilities, np.unique(member, return_index=True)[1], axis=1)
    for t, name in enumerate(tree.trees):
        wrong = np.flatnonzero(~(np.abs(totals[:, t] - 1) <= SUM_TOLERANCE))
        if wrong.size:
            lines = listed((line.number for line in equations.lines if line.tree == name), 20)
            at = "when every parameter is .5" if wrong[0] == 0 and not tree.links else "at some parameter values"
            raise InputError(
                f"Tree {name!r} does not sum to one: it sums to {totals[wrong[0], t]:.7g} {at}. "
                f"Look for a missing, repeated or mistyped branch on line {lines}."
            )
    for (name, label), least in zip(tree.categories, probabilities.min(axis=0), strict=True):
        if least < -1e-9:
            lines = listed(line.number for line in equations.lines if (line.tree, line.label) == (name, label))
            raise InputError(
                f"Category {label!r} of tree {name!r} (line {lines}) can have a negative probability, {least:.3g}. "
                + tree.if_negative
            )

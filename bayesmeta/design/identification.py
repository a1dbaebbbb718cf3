"""Refusing a design whose terms the data cannot tell apart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.design.coding import Column
from bayesmeta.design.rules import Rule
from bayesmeta.design.terms import Terms
from bayesmeta.errors import InputError


def _are_independent(columns: Sequence[Column]) -> bool:
    return not columns or np.linalg.matrix_rank(np.array([column.values for column in columns])) == len(columns)


def _check_slopes(rule: Rule, units: pd.DataFrame, person: np.ndarray) -> None:
    """Beside an intercept, a random slope needs a variable that changes within the levels of its group."""
    for part in (*rule.slopes, *(part for part in rule.items if () in part.terms)):
        level, first = group_rows([units[name] for name in part.group] or [person], len(units))
        for name in part.variables:
            if len(group_rows([level, units[name]], len(units))[1]) == len(first):
                group = ":".join(part.group) or "participant"
                raise InputError(
                    f"The formula for {rule.parameter.name} lets the effect of {name!r} differ by {group}, but it has "
                    f"one value for each {group}. Take it out of the brackets."
                )


def check_formulas(terms: Terms, data: Dataset, patterns: pd.DataFrame) -> None:
    """`patterns` has the distinct rows of the units."""
    for rule in (rule for rule in terms.rules if rule.formula):
        _check_slopes(rule, terms.coding.units, data.person)
        by_group: dict[frozenset[str], list[Column]] = {}
        for column, group, _ in terms.effects(rule, patterns):
            by_group.setdefault(frozenset(group), []).append(column)
        if not all(map(_are_independent, [terms.columns(rule, patterns), *by_group.values()])):
            raise InputError(
                f"The terms of the formula for {rule.parameter.name} cannot be told apart in these data: "
                "one follows from the others, or a combination of levels never occurs. Drop a term."
            )

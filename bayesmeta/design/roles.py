"""What each column of a table is for."""

import numpy as np

from bayesmeta.data.dataset import Roles, group_rows
from bayesmeta.data.table import Table
from bayesmeta.design.formula import Product, Varying, parse_formula
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, listed
from bayesmeta.options import check_names


def _varies_within_people(table: Table, people: list[str], name: str) -> bool:
    codes = table.labels(name).codes
    ids = [table.labels(column).codes[codes >= 0] for column in people]
    rows = int((codes >= 0).sum())
    return len(group_rows([*ids, codes[codes >= 0]], rows)[1]) > len(group_rows(ids, rows)[1])


def _people(spec: Spec) -> list[str]:
    """The columns that tell participants apart."""
    return [name for name in (spec.participant, spec.study) if name]


def check_participant(table: Table, spec: Spec) -> None:
    if spec.participant and not table.has(spec.participant):
        try:
            table.resolve(spec.participant, "participant")
        except InputError as error:
            raise InputError(f"{error}\nFor one participant alone, set participant=None (--participant '').") from None


def _group_of(table: Table, spec: Spec, part: Varying) -> Product:
    """A random effect's group, with the participant's column spelled as in the spec; empty if it is the participant."""
    ids, people = spec.participant and table.resolve(spec.participant), _people(spec)
    group = tuple(people[0] if table.resolve(name, "formulas") == ids else name for name in part.group)
    if spec.participant not in group:
        return group
    varying = [name for name in group if name not in people and _varies_within_people(table, people, name)]
    if varying and part.nested and group[-1] == spec.participant:
        raise InputError(
            f"A formula nests participants in {varying[0]!r}, but one id appears under two of its levels. If these "
            "are different people, give them distinct ids."
        )
    return group if varying else ()


def assign_roles(table: Table, spec: Spec) -> Roles:
    """Take the declared roles, and decide those of the other columns in formulas: text makes a factor."""
    check_participant(table, spec)
    people, formulas = _people(spec), list(map(parse_formula, spec.formulas.values()))
    within, between = list(spec.within), list(spec.between)
    covariates: list[str] = []
    for name in (name for formula in formulas for name in formula.variables):
        table.resolve(name, "formulas")
        if name in (*within, *between, *covariates, spec.study):
            continue
        if not table.is_text(name):
            covariates.append(name)
        else:
            (within if _varies_within_people(table, people, name) else between).append(name)
    groups = {part.group: _group_of(table, spec, part) for formula in formulas for part in formula.varying}
    # A factor may help to make up a group, as in (1 | condition:item), but cannot be one alone.
    taken = (*people, *within, *between)
    items = dict.fromkeys(name for group in groups.values() for name in group if len(group) == 1 or name not in taken)
    roles = Roles(
        spec.participant or None,
        spec.study or None,
        spec.count or None,
        tuple(within),
        tuple(between),
        tuple(covariates),
        tuple(items),
        groups,
    )

    for role in ("count", "study", "within", "between"):
        for name in np.atleast_1d(getattr(spec, role) or []):
            table.resolve(str(name), role)
    named = [table.resolve(name) for name in (*roles.columns, *spec.family.columns)]
    if twice := {name for name in named if named.count(name) > 1}:
        raise InputError(f"The column {listed(map(repr, sorted(twice)))} is given two roles. Name it only once.")
    check_names(spec.numeric, covariates, "covariate in a formula called", "numeric")
    for name in spec.within:
        if len(table.labels(name).categories) > 1 and not _varies_within_people(table, people, name):
            raise InputError(f"Column {name!r} is declared as within, but nobody has two levels. Use --between {name}.")
    return roles

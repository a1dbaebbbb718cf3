"""What each column of a table is for."""

import numpy as np

from bayesmeta.data.dataset import Roles, group_rows
from bayesmeta.data.table import Table
from bayesmeta.design.formula import parse_formula
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, listed
from bayesmeta.options import check_names


def _varies_within_people(table: Table, people: list[str], name: str) -> bool:
    codes = table.labels(name).codes
    ids = [table.labels(column).codes[codes >= 0] for column in people]
    rows = int((codes >= 0).sum())
    return len(group_rows([*ids, codes[codes >= 0]], rows)[1]) > len(group_rows(ids, rows)[1])


def check_participant(table: Table, spec: Spec) -> None:
    if spec.participant and not table.has(spec.participant):
        try:
            table.resolve(spec.participant, "participant")
        except InputError as error:
            raise InputError(f"{error}\nFor one participant alone, set participant=None (--participant '').") from None


def assign_roles(table: Table, spec: Spec) -> Roles:
    """Take the declared roles, and decide those of the other columns in formulas: text makes a factor.

    Participants differ in every parameter already, so `(1 | participant)` adds nothing.
    """
    check_participant(table, spec)
    ids = table.resolve(spec.participant) if spec.participant else None
    people = [name for name in (spec.participant, spec.study) if name]
    within, between = list(spec.within), list(spec.between)
    covariates: list[str] = []
    items: list[str] = []
    for formula in map(parse_formula, spec.formulas.values()):
        items += [name for name in formula.items if name not in items and table.resolve(name, "formulas") != ids]
        for name in formula.variables:
            table.resolve(name, "formulas")
            if name in (*within, *between, *covariates, spec.study):
                continue
            if not table.is_text(name):
                covariates.append(name)
            else:
                (within if _varies_within_people(table, people, name) else between).append(name)
    roles = Roles(
        spec.participant or None,
        spec.study or None,
        spec.count or None,
        *map(tuple, (within, between, covariates, items)),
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

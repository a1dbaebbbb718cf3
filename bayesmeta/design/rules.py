"""What each parameter depends on, from the spec's options and formulas."""

from dataclasses import dataclass, replace

import numpy as np

from bayesmeta.data.dataset import Roles
from bayesmeta.design.formula import Formula, Varying, parse_formula
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, listed
from bayesmeta.families.parameters import Parameter
from bayesmeta.options import check_names


@dataclass(frozen=True, eq=False)
class Rule:
    """Without a formula, a parameter has a mean per combination of `within`, each with effects of `between`.

    Attributes
    ----------
    varies
        Whether people differ in it. They then have a trait per combination of `within`.
    fixed
        Its constant value on the link scale, if it has one.
    formula
        Its fixed terms. The random ones are `slopes`, which differ between participants, and `items`.
    """

    parameter: Parameter
    span: slice
    within: tuple[str, ...] = ()
    between: tuple[str, ...] = ()
    formula: Formula | None = None
    varies: bool = False
    fixed: np.ndarray | None = None
    slopes: tuple[Varying, ...] = ()
    items: tuple[Varying, ...] = ()


def _check_margins(name: str, formula: Formula, roles: Roles) -> None:
    present = {frozenset(term) for term in (*formula.terms, ())}
    for term in formula.terms:
        for factor in term:
            if factor in roles.factors and frozenset(term) - {factor} not in present:
                raise InputError(
                    f"The formula for {name} has {':'.join(term)} without its parts. Write {' * '.join(term)}."
                )


def _by_formula(rule: Rule, text: str, roles: Roles, people: int) -> Rule:
    """People differ in every cell of the formula's within factors, so a term for them adds only slopes."""
    name, formula = rule.parameter.name, parse_formula(text)
    _check_margins(name, formula, roles)
    parts = [part._replace(group=roles.groups[part.group], nested=False) for part in formula.varying]
    personal, fixed = [part for part in parts if not part.group and people > 1], Formula(formula.terms, ())
    if personal and not rule.varies:
        raise InputError(f"{name} is common to all participants, but its formula lets them differ. Keep one.")
    cells = Formula(formula.terms, tuple(personal)).variables
    return replace(
        rule,
        within=tuple(factor for factor in roles.within if factor in cells),
        between=tuple(factor for factor in roles.between if factor in fixed.variables),
        formula=fixed,
        slopes=tuple(personal),
        items=tuple(dict.fromkeys(part for part in parts if part.group)),
    )


def make_rules(spec: Spec, roles: Roles, people: int) -> list[Rule]:
    family = spec.family
    for option in ("formulas", "shared", "affects", "common", "fixed"):
        check_names(getattr(spec, option), (parameter.name for parameter in family.parameters), "parameter", option)
    ways = [*spec.formulas, *spec.fixed, *set(spec.shared), *set(spec.affects)]
    if twice := sorted({name for name in ways if ways.count(name) > 1}):
        raise InputError(f"{listed(twice)} is under two of formulas, fixed, shared and affects. Keep one.")
    if spec.affects and not spec.within:
        raise InputError("affects names the parameters that a within factor changes, but there is none. Set within.")

    for column, name in family.confined.items():
        if name in spec.formulas and column not in parse_formula(spec.formulas[name]).variables:
            raise InputError(f"The levels of {column!r} each have their own {name}, so put it in that formula too.")

    rules = []
    for parameter, span in family.spans():
        name = parameter.name
        varies = people > 1 and not parameter.common and name not in spec.common
        if name in spec.fixed:
            rules.append(Rule(parameter, span, fixed=family.linear(name, spec.fixed[name])))
        elif name in spec.formulas:
            if parameter.reference is not None:
                raise InputError(f"{name} is relative to the first cell, so it cannot take a formula.")
            rules.append(_by_formula(Rule(parameter, span, varies=varies), spec.formulas[name], roles, people))
        else:
            shared = name not in spec.affects if spec.affects else parameter.shared or name in spec.shared
            rules.append(Rule(parameter, span, family.changing(name, spec.within, shared), spec.between, None, varies))
    return rules

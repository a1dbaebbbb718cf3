"""What each parameter depends on, from the spec's options and formulas."""

from dataclasses import dataclass, replace

import numpy as np

from bayesmeta.data.dataset import Roles
from bayesmeta.design.formula import Formula, parse_formula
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
    """

    parameter: Parameter
    span: slice
    within: tuple[str, ...] = ()
    between: tuple[str, ...] = ()
    formula: Formula | None = None
    varies: bool = False
    fixed: np.ndarray | None = None


def _check_margins(name: str, formula: Formula, roles: Roles) -> None:
    present = {frozenset(term) for term in (*formula.terms, ())}
    for term in formula.terms:
        for factor in term:
            if factor in roles.factors and frozenset(term) - {factor} not in present:
                raise InputError(
                    f"The formula for {name} has {':'.join(term)} without its parts. Write {' * '.join(term)}."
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

    rules = []
    for parameter, span in family.spans():
        name = parameter.name
        varies = people > 1 and not parameter.common and name not in spec.common
        if name in spec.fixed:
            rules.append(Rule(parameter, span, fixed=family.linear(name, spec.fixed[name])))
        elif name in spec.formulas:
            formula = parse_formula(spec.formulas[name])
            if not varies and people > 1 and set(formula.items) - set(roles.items):
                raise InputError(f"{name} is common to all participants, but its formula lets them differ. Keep one.")
            formula = replace(formula, items=tuple(item for item in formula.items if item in roles.items))
            _check_margins(name, formula, roles)
            if parameter.reference is not None:
                raise InputError(f"{name} is relative to the first cell, so it cannot take a formula.")
            within, between = (
                tuple(f for f in kind if f in formula.variables) for kind in (roles.within, roles.between)
            )
            rules.append(Rule(parameter, span, within, between, formula, varies))
        else:
            shared = name not in spec.affects if spec.affects else parameter.shared or name in spec.shared
            rules.append(Rule(parameter, span, () if shared else spec.within, spec.between, None, varies))
    return rules

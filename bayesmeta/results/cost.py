"""How long a fit will take, from the size of its design alone."""

import numpy as np

from bayesmeta.design.draws import Draws
from bayesmeta.options import options_of
from bayesmeta.posterior.progress import duration
from bayesmeta.posterior.target import Target

# Seconds of one gradient: per distinct response, if discrete and if continuous; per unknown; and per member of a block
# of correlated effects, times the cube of its size.
_DISCRETE, _CONTINUOUS, _UNKNOWN, _BLOCK = 7e-8, 2.5e-7, 3e-8, 2e-10
# Gradients in a row on each of two cores, for one unknown. They grow with the fourth root of that number.
_GRADIENTS = 11_000
_QUICK, _SLOW = 8, 45


def expected_seconds(model: Target) -> float:
    design, unknowns = model.design, sum(Draws.sizes(model.design).values())
    responses = len(model.data.observations.trials) * (_CONTINUOUS if model.family.is_continuous else _DISCRETE)
    blocks = _BLOCK * max(design.people, 8) * sum(len(traits) ** 3 for traits in design.covariance.blocks)
    return float(_GRADIENTS * unknowns**0.25 * (responses + _UNKNOWN * unknowns + blocks))


def cost_note(model: Target) -> str:
    """For a slow fit, with the options that would cut its time."""
    design, seconds = model.design, expected_seconds(model)
    if seconds < _QUICK:
        return "Sampling should take a few seconds."
    levels = int(np.bincount(model.family.tree_of).max())
    remedies = {
        "tie parameters across the within cells (--shared or --affects)": bool(design.roles.within),
        "let fewer traits correlate (--correlate none)": max(map(len, design.covariance.blocks), default=0) > 16,
        "bin the ratings (--levels)": model.family.is_continuous
        or (levels > 12 and "levels" in options_of(model.family)),
        "drop items or trial covariates from the formulas": len(model.data.person) > len(model.person_cells),
        "merge the groups, or model them as (1 | group) in a formula": len(design.coefficients)
        > 20 * len(model.family.elements)
        and bool(design.roles.between),
    }
    cuts = [remedy for remedy, applies in remedies.items() if applies and seconds > _SLOW]
    note = f"Sampling should take about {duration(seconds)} on two cores, give or take a factor of three."
    return note + f" To cut that: {'; '.join(cuts)}." * bool(cuts) + " --time-limit caps it." * (seconds > _SLOW)

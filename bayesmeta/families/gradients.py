"""What a kernel's gradient shows: whether it is right, which no fit would reveal, and what is identified."""

from collections.abc import Callable

import numpy as np

from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import scores, unit_totals
from bayesmeta.numerics.kernel import Observations
from bayesmeta.trees.identifiability import check_rank

_STEP, _TOLERANCE = 1e-3, 1e-3
_UNITS, _MOST_OBSERVATIONS = 5, 100


def slopes(function: Callable[[np.ndarray], np.ndarray], point: np.ndarray) -> np.ndarray:
    """Derivatives [coordinate, ...] by five-point differences, whose step is large enough to outweigh rounding."""
    steps = _STEP * np.eye(point.shape[-1])
    near, far = (np.array([function(point + k * e) - function(point - k * e) for e in steps]) for k in (1, 2))
    return (8 * near - far) / (12 * _STEP)


def near_centres(family: Family, count: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    """t[point, element] around the priors' centres."""
    return rng.normal(family.centres, spread, (count, len(family.elements)))


def check_identified(family: Family, slots: np.ndarray, names: list[str], observed: np.ndarray, remedy: str) -> None:
    """`Family.check_design` for a discrete family, by the rank of its kernel's Jacobian."""
    check_rank(
        lambda unit: scores(family, family.centres + 2 * unit - 1)[1], slots, names, observed[:, family.tree_of], remedy
    )


def check_gradient(family: Family, data: Observations) -> None:
    """Try a few of these units, near the priors' centres. One that disagrees alone may lie on a kink."""
    if not family.kernel.has_gradient:
        return
    rng, sizes = np.random.default_rng(0), np.diff(data.start)
    data = data.take(rng.choice(np.flatnonzero(sizes), _UNITS))
    kept = rng.random(len(data.trials)) * np.diff(data.start)[data.unit] < _MOST_OBSERVATIONS
    start = np.searchsorted(data.unit[kept], np.arange(_UNITS + 1))
    data = Observations(start, data.category[kept], data.value[kept], data.trials[kept])
    t = near_centres(family, _UNITS, 0.3, rng)
    with np.errstate(all="ignore"):
        expected = slopes(lambda x: unit_totals(family, data, x), t).T
        found = family.evaluate(data, t)[1]
        agrees = np.abs(found - expected) <= _TOLERANCE * (np.abs(expected).max(axis=1, keepdims=True) + 1)
    if (wrong := (~agrees & np.isfinite(expected)).sum(axis=0) > 1).any():
        raise InputError(
            f"The kernel of the {family.title} gives a wrong gradient for {listed(np.array(family.elements)[wrong])}: "
            "it differs from the slope of the kernel's own values. Correct it, or drop the argument gradient, and it "
            "is computed numerically."
        )

"""What follows from any family's kernel and categories."""

import numpy as np

from bayesmeta.families.base import Family
from bayesmeta.numerics.kernel import Observations, from_counts, gather


def unit_totals(family: Family, data: Observations, t: np.ndarray) -> np.ndarray:
    """Each unit's log-likelihood at t[unit, element]."""
    return np.bincount(data.unit, family.evaluate(data, t)[0] * data.trials, len(t))


def scores(family: Family, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For t[..., element] of a discrete family: p[..., category], and its logs' gradients [..., category, element]."""
    size = len(family.categories)
    each = np.broadcast_to(t[..., None, :], (*t.shape[:-1], size, t.shape[-1]))
    logp, gradient = family.evaluate(from_counts(np.eye(size)), each)
    return np.exp(logp), gradient


def measure_of(family: Family) -> str:
    """What the likelihood is a probability or density of. Only fits with the same measure can be compared."""
    if not family.is_continuous:
        return f"{len(family.categories)} discrete categories"
    return "continuous ratings" + " with censored ends" * family.recording.censored


def reordered(data: Observations, source: Family, target: Family) -> Observations:
    """One family's observations, for another that has the same categories in any order."""
    if source.categories == target.categories:
        return data
    place = np.array([target.categories.index(category) for category in source.categories])
    return gather(len(data.start) - 1, data.unit, place[data.category], data.value, data.trials)[0]

"""Which natural values a maximum determines.

Each value that the curvature hardly confines, or that lies on a bound, is moved a little while the others are fitted
again. Whatever changes at no cost in likelihood is undetermined. So is whatever changes when a bound is moved outward,
because that bound stands for infinity.
"""

from collections.abc import Iterator

import numpy as np

from bayesmeta.families.base import Family
from bayesmeta.numerics.threads import in_threads
from bayesmeta.posterior.search import Search

# Natural values closer than this are the same. A parameter with stated bounds often nears one
# as an asymptote that is flat to the last digit, and is then known well enough to be reported on it.
_SAME, _SAME_IF_BOUNDED = 0.02, 0.1
# Moves, in those tolerances. One that costs nothing is followed by the next, to see what else the ridge changes.
_MOVES = np.array([1.2, 4, 12, 36])


def _tolerances(family: Family) -> dict[str, float]:
    return {
        name: _SAME_IF_BOUNDED if parameter.bounds else _SAME
        for parameter in family.parameters
        for name in parameter.elements
    }


def _targets(search: Search) -> np.ndarray:
    """[side, move, problem, slot]: the points on the link scale that each move leads to; NaN past a bound."""
    targets, tolerances = np.empty((2, len(_MOVES), *search.x.shape)), _tolerances(search.family)
    for parameter, span in search.family.spans():
        grid = np.linspace(parameter.search_range[0], parameter.search_range[1], 801)
        for k, name in enumerate(parameter.elements):
            natural = parameter.link.natural(np.where(np.arange(span.stop - span.start) == k, grid[:, None], 0))
            distance = np.append(0, np.abs(np.diff(natural, axis=0)).max(axis=1).cumsum())
            of_element = search.element == span.start + k
            here, move = np.interp(search.x[:, of_element], grid, distance), _MOVES[:, None, None] * tolerances[name]
            targets[..., of_element] = np.interp([here - move, here + move], distance, grid, np.nan, np.nan)
    return targets


def _equally_good(search: Search, best: np.ndarray, doubtful: np.ndarray, held: np.ndarray) -> Iterator[np.ndarray]:
    """Other maxima x[problem, slot], in each of which every problem has moved at most once."""

    def moved(job: tuple[int, np.ndarray]) -> np.ndarray:
        (slot, targets), x = job, search.x.copy()
        for problem in np.flatnonzero(doubtful[:, slot]):
            for target in targets[~np.isnan(targets[:, problem]), problem]:
                if (point := search.refitted(int(problem), slot, target, held[problem], best[problem])) is None:
                    break
                x[problem] = point
        return x

    jobs = [(int(slot), side[..., slot]) for side in _targets(search) for slot in np.flatnonzero(doubtful.any(axis=0))]
    yield from in_threads(moved, jobs)


def _differing(search: Search, others: Iterator[np.ndarray]) -> dict[str, np.ndarray]:
    """By quantity, a mask of the units in which its natural value at any of these points is another."""
    family, tolerances = search.family, _tolerances(search.family)
    here = family.natural(search.t)
    found = {name: np.zeros(len(search.problem), bool) for name in here}
    for x in others:
        for name, values in family.natural(search.t_at(x)).items():
            found[name] |= np.abs(values - here[name]) > tolerances.get(name, _SAME)
    return found


def on_ridges(search: Search, best: np.ndarray, doubtful: np.ndarray, held: np.ndarray) -> dict[str, np.ndarray]:
    """Masks of the units in which a quantity has other values that fit as well.

    `doubtful` marks the slots to move, and `held` those that the family leaves out by its own convention.
    """
    return _differing(search, _equally_good(search, best, doubtful & ~held, held))


def infinite(search: Search) -> dict[str, np.ndarray]:
    """Masks of the units in which a quantity has the value that it has only because the search had to stop."""
    outward = (search.x >= search.high) * 1.0 - (search.x <= search.low)
    slots = np.flatnonzero(outward.any(axis=0))
    return _differing(search, (search.x + outward * (np.arange(outward.shape[1]) == slot) for slot in slots))

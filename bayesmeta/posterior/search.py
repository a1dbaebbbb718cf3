"""The search for many maxima at once, and for the bounds and ridges on which they lie."""

import numpy as np
from scipy.special import ndtri

from bayesmeta.families.base import Family
from bayesmeta.families.likelihood import unit_totals
from bayesmeta.numerics.optimiser import maximise, maximise_all
from bayesmeta.posterior.cases import Cases

# Far out, a link is too flat to climb back from. So a start lies within this many prior SDs of the centre.
_INSIDE = 2.5
# Log-likelihoods this close are equal, and values this far apart on the link scale differ.
_TIE, _APART = 1e-6, 0.05
# A value whose standard error on the link scale is larger than this may lie on a ridge.
_VAGUE = 30.0
_STEP = 1e-5


def _starts(centre: np.ndarray, spread: np.ndarray, count: int) -> np.ndarray:
    """The centre, then points of a Latin hypercube around it."""
    rng = np.random.default_rng(0)
    strata = rng.permuted(np.tile(np.arange(count - 1), (len(centre), 1)), axis=1).T
    return centre + spread * np.vstack([np.zeros(len(centre)), ndtri((strata + 0.5) / max(count - 1, 1))])


def search_limits(family: Family) -> np.ndarray:
    """By element, on the link scale: the lower and the upper limit, and the prior's centre and SD."""
    return np.array([(*p.search_range, centre, p.prior[1]) for p in family.parameters for centre in p.centres], float).T


class Search:
    """The best x[problem, slot] so far, and the mask of those that are undetermined."""

    def __init__(self, cases: Cases) -> None:
        family, problems = cases.family, cases.problems
        self.family, self.problems, self.searched = family, problems, problems.slot >= 0
        self.x = np.zeros((len(problems.first_unit) - 1, problems.slot.max() + 1))
        self.flat = np.zeros(self.x.shape, bool)
        self.problem = cases.problem
        self.element = np.zeros(self.x.shape[1], int)
        self.element[problems.slot[self.searched]] = np.nonzero(self.searched)[1]
        self.low, self.high, self.centre, self.spread = search_limits(family)[:, self.element]

    def t_at(self, x: np.ndarray) -> np.ndarray:
        return self.by_unit(x, self.problems.held)

    def by_unit(self, values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
        """values[problem, slot] as [unit, element]."""
        padded = np.pad(values, ((0, 0), (0, 1)))
        return np.where(self.searched, padded[self.problem[:, None], self.problems.slot], otherwise)

    def by_slot(self, values: np.ndarray) -> np.ndarray:
        """values[unit, element] summed to [problem, slot]."""
        place = (self.problem[:, None] * self.x.shape[1] + self.problems.slot)[self.searched]
        return np.bincount(place, values[self.searched], self.x.size).reshape(self.x.shape)

    @property
    def t(self) -> np.ndarray:
        return self.t_at(self.x)

    @property
    def at_bound(self) -> np.ndarray:
        return (self.x <= self.low) | (self.x >= self.high)

    def x_at(self, t: np.ndarray) -> np.ndarray:
        """t[unit, element] as [problem, slot]. A slot that a problem lacks is at its centre."""
        uses = self.by_slot(np.ones(t.shape))
        return np.where(uses > 0, self.by_slot(t) / np.maximum(uses, 1), self.centre)

    def inside(self, x: np.ndarray) -> np.ndarray:
        return np.clip(x, self.centre - _INSIDE * self.spread, self.centre + _INSIDE * self.spread)

    def solve(self, which: np.ndarray, points: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
        """The local maxima and their values, from points[job, start, slot] of the problems which[job]."""
        return maximise_all(self.problems, which, points, low, high)

    def climb(self, starts: int, near: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Keep the best of so many starts, and of one near t[unit, element].

        Returns its values, and a mask of where equally good ones differ.
        """
        points = np.tile(_starts(self.centre, self.spread, starts), (len(self.x), 1, 1))
        if near is not None:
            points = np.concatenate([self.inside(self.x_at(near))[:, None], points], axis=1)
        return self.keep_best(points)

    def keep_best(self, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same from starts[problem, start, slot]."""
        points, values = self.solve(np.arange(len(starts)), starts, self.low, self.high)
        self.x, best = points[np.arange(len(points)), values.argmax(axis=1)], values.max(axis=1)
        tied = values >= best[:, None] - _TIE
        return best, (tied[..., None] & (np.abs(points - self.x[:, None]) > _APART)).any(axis=1)

    def probe(self, chosen: np.ndarray) -> None:
        """Move each value of these problems alone, to a bound if that is free. If any move is, it is undetermined."""
        units = np.flatnonzero(chosen[self.problem])
        data, loss = self.problems.data.take(units), np.zeros(self.searched.shape)
        reached = unit_totals(self.family, data, self.t[units])

        def costless(slots: np.ndarray, to: np.ndarray) -> np.ndarray:
            t = self.t_at(np.where(slots, to, self.x))
            loss[units] = (reached - unit_totals(self.family, data, t[units]))[:, None]
            return chosen[:, None] & slots & (self.by_slot(loss) < _TIE)

        for element in np.unique(self.element):
            slots = self.element == element
            down, up = costless(slots, self.low), costless(slots, self.high)
            if (down & up).any():
                self.flat |= down & up & costless(slots, self.centre)
            if (moved := (down != up) & ~self.at_bound).any():
                self.x = np.where(moved, np.where(down, self.low, self.high), self.x)
                reached = unit_totals(self.family, data, self.t[units])

    def information(self) -> tuple[np.ndarray, np.ndarray]:
        """Eigenvalues [problem, axis] and vectors [problem, slot, axis] of the curvature. On a bound it counts as 1."""
        t, free, slot = self.t, ~self.at_bound, self.problems.slot
        curvature = np.zeros((len(self.x), len(self.element) + 1, len(self.element) + 1))
        for p in np.unique(self.element):
            step = _STEP * (np.arange(t.shape[1]) == p)
            below, above = self.family.evaluate(self.problems.data, np.array([t - step, t + step]))[1]
            np.add.at(curvature, (self.problem[:, None], slot[:, [p]], slot), (below - above) / (2 * _STEP))
        curvature = np.nan_to_num(curvature + curvature.mT)[:, :-1, :-1] / 2
        return np.linalg.eigh(np.where(free[:, None] & free[..., None], curvature, np.eye(len(self.element))))

    def vague(self) -> np.ndarray:
        """A mask of the values within bounds that the curvature hardly confines, when they all move together."""
        values, vectors = self.information()
        return ~self.at_bound & ((vectors**2 / np.maximum(values, 1e-9)[:, None]).sum(axis=-1) > _VAGUE**2)

    def refitted(self, problem: int, slot: int, target: float, held: np.ndarray, best: float) -> np.ndarray | None:
        """The best point with one value at a target and the `held` ones unchanged, if it is as good as `best`."""
        point, value, held = self.x[problem].copy(), np.empty((1, 1)), held | (np.arange(len(held)) == slot)
        point[slot] = target
        low, high = np.where(held, point, self.low), np.where(held, point, self.high)
        maximise(self.problems, np.array([problem]), point.reshape(1, 1, -1), low[None], high[None], value)
        return point if value[0, 0] > best - _TIE else None

    def follow_ridge(self, problem: int, best: float, loose: np.ndarray) -> bool:
        """Pick a point on a ridge, by refitting with one loose value after another held. Returns whether it did.

        A value known to be undetermined is held at its prior mean, and any other at the one bound that it can reach.
        """
        flat, picked = self.flat[problem], False
        held = self.at_bound[problem] & ~flat
        for slot in [*np.flatnonzero(loose & flat), *np.flatnonzero(loose & ~flat)]:
            targets = [self.centre[slot]] if flat[slot] else [self.low[slot], self.high[slot]]
            ends = [end for to in targets if (end := self.refitted(problem, slot, to, held, best)) is not None]
            flat[slot] |= len(ends) == 2
            if len(ends) == 1:
                self.x[problem], held[slot], picked = ends[0], True, True
        return picked

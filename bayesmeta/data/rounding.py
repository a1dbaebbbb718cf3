"""The grids that people round continuous ratings to, and which one each participant used.

Someone who rounds to a step s gives each of its points s times the share that it would otherwise get, apart from
strays on finer grids. That scores every candidate on a person's ratings. A coarse grid has a small prior weight, so
that a few ratings do not pick it by chance, and the weight grows with the number of other participants who use it.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmeta.numerics.rounding import TOLERANCE, grid_of, rating_of, with_grid

# Steps as shares of the scale: of exact ratings, the finest and the coarsest candidate, and the finest that matters
# beside the noise of a report. Whole percentages compete as a candidate, and are then taken as exact.
_EXACT, _FINEST, _COARSEST, _MATERIAL = 0.001, 0.005, 0.5, 0.04
_STRAY_SHARE = 0.2
# A grid of k percent of the scale has the prior weight _WEIGHT / k², where one that does not matter has 1.
_WEIGHT = 0.05
_ROUNDS = 30


@dataclass(frozen=True, eq=False)
class Grids:
    """Grids on confidence from 0 to 1, the finest first. Grid 0 stands for exact ratings, and has a step of 0.

    Attributes
    ----------
    stated
        Each step in the scale's own units.
    origin, step
        One point of each grid, and its step, on 0-1.
    skips_zero
        Whether nobody can give a confidence of 0, as in the middle of a bipolar scale.
    declared
        The grid that the user named, or None if each participant's is to be found.
    """

    stated: np.ndarray
    origin: np.ndarray
    step: np.ndarray
    skips_zero: bool
    declared: int | None

    @classmethod
    def of(cls, scale: tuple[float, float], least: float, surest: float, step: float | None) -> "Grids":
        """For a scale on which the ratings `least` and `surest` stand for a confidence of 0 and of 1.

        A grid runs from end to end if its step divides the scale, and otherwise holds the step's multiples.
        """
        span = abs(surest - least)
        rounds = np.outer(10.0 ** (math.floor(math.log10(span)) + np.arange(-3, 1)), [1, 2, 2.5, 5]).ravel()
        usable = (rounds > (_FINEST - 1e-9) * span) & (rounds < (_COARSEST + 1e-9) * span)
        steps = rounds[usable] if step is None else np.append(rounds[usable & (rounds < step - 1e-9 * span)], step)
        steps = steps[steps > 0]
        start = np.where(_is_whole((scale[1] - scale[0]) / steps), scale[0], 0)
        stated, origin = np.append(0, steps), np.append(0, (start - least) / (surest - least))
        return cls(stated, origin, stated / span, least not in scale, None if step is None else len(steps))

    @property
    def constants(self) -> np.ndarray:
        """What `interval_of` takes after its first number."""
        return np.append(float(self.skips_zero), np.column_stack([self.origin, self.step])[1:])

    def holds(self, rating: np.ndarray) -> np.ndarray:
        """A mask[rating, grid] of the grids that each rating lies on."""
        on = _is_whole((rating[:, None] - self.origin[1:]) / self.step[1:]) | _is_end(rating)[:, None]
        return np.column_stack([np.ones(len(rating), bool), on])

    @property
    def _finer(self) -> np.ndarray:
        """A mask[grid, other] of the grids that divide each one more finely, exact ratings among them."""
        divides = np.column_stack([np.ones(len(self.step), bool), _is_whole(self.step[:, None] / self.step[1:])])
        return np.tril(divides, -1)

    def _found(self, rating: np.ndarray, person: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """The most probable grid of each person."""
        counts = pd.Series(trials).groupby([person, rating]).sum()
        owner, value = (counts.index.get_level_values(level).to_numpy() for level in (0, 1))
        # A pile on one rating may be a narrow spread, which says nothing of the grid. Nor do the ends, which all have.
        is_mode = counts.groupby(owner).rank(method="first", ascending=False) == 1
        weight = np.minimum(counts, 2 * counts.mask(is_mode, 0).groupby(owner).transform("max") + 1) * ~_is_end(value)
        finer, size = self._finer, np.maximum(self.step, _EXACT)
        strays = _STRAY_SHARE * finer / np.maximum(finer.sum(axis=1, keepdims=True), 1)
        distinct, place = np.unique(value, return_inverse=True)
        log_share = np.log((self.holds(distinct) * size) @ (strays + np.diag(1 - strays.sum(axis=1))).T)
        score = np.column_stack([np.bincount(owner, weight * column[place]) for column in log_share.T])
        prior, belief = np.where(size < _MATERIAL, 1, _WEIGHT / (100 * size) ** 2), np.zeros(score.shape)
        for _ in range(_ROUNDS):
            belief = softmax(score + np.log(prior + np.maximum(belief.sum(axis=0) - belief, 0)), axis=1)
        best = belief.argmax(axis=1)
        return np.where(size[best] < _MATERIAL, 0, best)

    def coded(self, rating: np.ndarray, person: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Each rating with its participant's grid. A stray gets the coarsest finer one that holds it and matters."""
        if self.declared == 0:
            return rating
        usual = self._found(rating, person, trials)[person] if self.declared is None else self.declared
        allowed = (self._finer & ((self.step >= _MATERIAL) | (self.step == 0))) | np.eye(len(self.step), dtype=bool)
        distinct, place = np.unique(rating, return_inverse=True)
        grid = (self.holds(distinct)[place] & allowed[usual]) * np.arange(len(self.step), dtype=np.int8)
        return with_grid(rating, grid.max(axis=1).astype(int))

    def rounded(self, report: np.ndarray, grid: np.ndarray | int) -> np.ndarray:
        """Exact reports on 0-1, each at the nearest point of its grid and coded with it."""
        origin, step = self.origin[grid], np.where(grid, self.step[grid], 1)
        below = origin + np.floor((report - origin) / step + 1e-9) * step
        below, above = np.round(np.clip([below, below + step], 0, 1), 12)
        lower = (report - below < above - report) & ~(self.skips_zero & (below < TOLERANCE * step))
        return with_grid(np.where(grid, np.where(lower, below, above), report), grid)

    def notes(self, value: np.ndarray, person: np.ndarray, trials: np.ndarray) -> list[str]:
        """What was found, or declared, in sentences."""
        grid, by_person = grid_of(value), np.zeros(person.max() + 1, int)
        np.maximum.at(by_person, person, grid)
        if not grid.any():
            return ["No participant's ratings show rounding, so they are taken as exact."] * (self.declared is None)
        used, people = np.unique(by_person, return_counts=True)
        hows = (f"in steps of {self.stated[k]:g}" if k else "not at all" for k in used)
        kinds = [f"{n} {how}" for n, how in zip(people, hows, strict=True)]
        found = f"Of {len(by_person)} participants, these rounded their ratings: {', '.join(kinds[::-1])}."
        lead = found if self.declared is None else f"Ratings are rounded to {self.stated[-1]:g}."
        strays = trials[(grid < by_person[person]) & ~_is_end(rating_of(value))].sum()
        finer = f" Ratings off their participant's grid, {strays:,.0f} in all, are taken as finer." * bool(strays)
        return [f"{lead} A rounded rating stands for the interval nearest to it.{finer}"]


def _is_whole(number: np.ndarray) -> np.ndarray:
    return np.abs(number - np.round(number)) < TOLERANCE


def _is_end(rating: np.ndarray) -> np.ndarray:
    return (rating == 0) | (rating == 1)

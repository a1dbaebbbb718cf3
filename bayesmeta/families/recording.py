"""How continuous ratings are written down."""

from dataclasses import dataclass

import numpy as np

from bayesmeta.data.rounding import Grids
from bayesmeta.errors import InputError
from bayesmeta.numerics.kernel import Observations, gather
from bayesmeta.numerics.rounding import grid_of


@dataclass(frozen=True)
class Recording:
    """Exactly. `censored` is whether a rating at an end of the scale stands for all beyond it."""

    censored: bool = False

    def coded(self, value: np.ndarray, person: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Ratings on 0-1 as the kernel takes them."""
        return value

    def recorded(self, drawn: Observations, like: Observations | None, rng: np.random.Generator) -> Observations:
        """Simulated ratings as they would be written down: in each unit as in `like`, or else as the options say."""
        return drawn

    def steps(self, value: np.ndarray) -> np.ndarray:
        """The step, in the scale's units, that each rating was rounded to; 0 if it is exact."""
        return np.zeros(len(value))


@dataclass(frozen=True, kw_only=True)
class Rounding(Recording):
    """To each participant's own grid, or to the declared `step`, in this column."""

    grids: Grids
    step: float | None
    column: str

    def coded(self, value: np.ndarray, person: np.ndarray, trials: np.ndarray) -> np.ndarray:
        coded = self.grids.coded(value, person, trials)
        inner = trials * (value > 0) * (value < 1)
        if self.step and (off := inner @ (grid_of(coded) != self.grids.declared)) > inner.sum() / 2:
            raise InputError(
                f"Column {self.column!r}: {off:,.0f} of {trials.sum():,.0f} ratings are off the grid of step "
                f"{self.step:g}. Leave out step (--step), so that each participant's own is found."
            )
        return coded

    def recorded(self, drawn: Observations, like: Observations | None, rng: np.random.Generator) -> Observations:
        """Each trial is rounded as a random one of its unit's real trials was."""
        if not (self.step if like is None else grid_of(like.value).any()):
            return drawn
        rows = np.repeat(np.arange(len(drawn.trials)), drawn.trials.astype(int))
        unit, grid = drawn.unit[rows], self.grids.declared or 0
        if like is not None:
            reached = np.append(0, like.trials.cumsum())
            picked = rng.uniform(reached[like.start[unit]], reached[like.start[unit + 1]])
            grid = grid_of(like.value)[np.searchsorted(reached, picked, "right") - 1]
        value = self.grids.rounded(drawn.value[rows], grid)
        return gather(len(drawn.start) - 1, unit, drawn.category[rows], value, np.ones(len(rows)))[0]

    def steps(self, value: np.ndarray) -> np.ndarray:
        return self.grids.stated[grid_of(value)]

"""What the recall and recognition forms of the Bayesian inference model (Hu et al., 2021) share."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from scipy.special import ndtr, ndtri

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.rounding import Grids
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Walls
from bayesmeta.families.bim_confidence import WEIGHT_LIMIT, Outcome, confidence_kernel, kernel_constants
from bayesmeta.families.bim_reports import NOISE
from bayesmeta.families.parameters import CORRELATION, PROBIT, Parameter
from bayesmeta.families.rated import Rated
from bayesmeta.families.recording import Recording, Rounding
from bayesmeta.numerics.kernel import Observations, gather
from bayesmeta.options import option

# The authors' bounds for maximum likelihood.
PROPORTION = (0.01, 0.99)
P_EXP = Parameter(
    "p_exp",
    PROBIT,
    "weight of processing experience, against prior belief",
    bounds=PROPORTION,
    label="weight of experience",
)
RHO = Parameter(
    "rho",
    CORRELATION,
    "correlation of experience with memory strength",
    bounds=(-0.99, 0.99),
    label="experience-memory correlation",
)


def slope_and_shift(t_exp: np.ndarray, t_conf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """a and b of predicted confidence Φ(a x + b), from the probits of p_exp and m_conf."""
    p_exp = ndtr(np.clip(t_exp, -WEIGHT_LIMIT, WEIGHT_LIMIT))
    a = p_exp / np.sqrt(1 - p_exp)
    return a, t_conf * np.sqrt(1 + a * a)


@dataclass(frozen=True, kw_only=True)
class BayesianInference(Rated):
    """Confidence is the posterior probability of being right, given processing experience and prior belief."""

    citation = (
        "Hu, X., Zheng, J., Su, N., Fan, T., Yang, C., Yin, Y., Fleming, S. M., & Luo, L. (2021). "
        "A Bayesian inference model for metamemory. Psychological Review, 128(5), 824-855."
    )
    fewest_levels = 3
    takes_continuous = True
    kernel = confidence_kernel
    outcome_terms: ClassVar[tuple[Outcome, ...]]

    censored: bool = option(True, "flag", "whether ratings at the scale's ends get the probability of going beyond")
    step: float | None = option(
        None, "number", "the step that ratings are rounded to (default: each participant's own, if any); 0 for exact"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        span = abs(self.extremes[1] - self.extremes[0])
        if self.step and not 1e-4 * span <= self.step <= span:
            raise InputError(f"step (--step) is 0, or from {1e-4 * span:g} to {span:g} on this scale; not {self.step}.")
        if self.step and not self.censored:
            raise InputError("censored=False is the paper's density of exact ratings, so it takes no step. Drop one.")

    def bind(self, table: Table, study: str | None) -> Self:
        bound = super().bind(table, study)
        if self.step and not bound.is_continuous:
            raise InputError(
                f"step (--step) is for continuous ratings, but these are fitted as {bound.n_levels} levels. "
                "Leave it out, or set continuous (--continuous) in place of any levels."
            )
        return bound

    @property
    def mean_confidence(self) -> Parameter:
        ends = self.extremes if self.is_continuous and self.extremes != (0, 1) else None
        return Parameter("m_conf", PROBIT, "mean confidence", bounds=PROPORTION, ends=ends)

    @cached_property
    def grids(self) -> Grids:
        scale = self.declared.low, self.declared.high
        return Grids.of(scale, *self.extremes, self.step if self.censored else 0)

    @cached_property
    def rounding(self) -> np.ndarray:
        """What `interval_of` takes."""
        return np.append(float(self.censored), self.grids.constants)

    @property
    def criteria(self) -> np.ndarray:
        return ndtri(np.arange(1, self.n_levels) / self.n_levels)

    @property
    def constants(self) -> np.ndarray:
        return kernel_constants(
            self.outcome_terms, self.n_levels, self.rounding if self.is_continuous else self.criteria
        )

    @property
    def recording(self) -> Recording:
        if not self.is_continuous:
            return super().recording
        return Rounding(self.censored, grids=self.grids, step=self.step, column=self.confidence)

    def notes(self, data: Dataset) -> list[str]:
        if not self.is_continuous:
            return super().notes(data)
        ends, seen = f"Ratings at the ends are {'' if self.censored else 'not '}censored.", data.observations
        return [*super().notes(data), ends, *self.grids.notes(seen.value, data.person[seen.unit], seen.trials)]

    @property
    def depends_on_ends(self) -> str:
        return "the confidence that each rating stands for"

    def walls(self, data: Observations) -> Walls:
        """Someone who uses one level, or two neighbours, may have any small p_exp. As it nears zero, their m_conf
        is held ever more sharply within that level, or on the criterion between the two.
        """
        if self.is_continuous:
            return super().walls(data)
        outcome, level = np.divmod(data.category, self.n_levels)
        m_conf = np.take([each.m_conf for each in self.outcome_terms], outcome)
        shape, place = (len(data.start) - 1, len(self.elements)), (data.unit, m_conf)
        lowest, highest = np.full(shape, self.n_levels), np.full(shape, -1)
        np.minimum.at(lowest, place, level)
        np.maximum.at(highest, place, level)
        span = np.where((highest - lowest <= 1).all(axis=1, keepdims=True), highest - lowest, -1)
        kinds = [(span == 0) & (highest < self.n_levels - 1), span == 1, (span == 0) & (lowest > 0)]
        unit, element, kind = np.nonzero(np.stack(kinds, axis=-1))
        position = self.criteria[lowest[unit, element] - (kind == 2)]
        return Walls(unit, element, np.zeros_like(unit), position, kind - 1.0)

    def reported(
        self, outcome: np.ndarray, predicted: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each simulated trial's category and value, from its outcome and predicted confidence."""
        if self.is_continuous:
            return outcome, np.clip(rng.normal(predicted, NOISE), 0, 1)
        level = np.minimum((predicted * self.n_levels).astype(int), self.n_levels - 1)
        return outcome * self.n_levels + level, np.zeros(len(outcome))

    def report(
        self, units: int, unit: np.ndarray, outcome: np.ndarray, predicted: np.ndarray, rng: np.random.Generator
    ) -> Observations:
        """Those trials as observations."""
        return gather(units, unit, *self.reported(outcome, predicted, rng), np.ones(len(unit)))[0]

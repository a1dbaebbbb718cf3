"""What the recall and recognition forms of the Bayesian inference model (Hu et al., 2021) share."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtr, ndtri

from bayesmeta.families.parameters import CORRELATION, PROBIT, Parameter
from bayesmeta.families.rated import Rated
from bayesmeta.numerics.confidence import WEIGHT_LIMIT
from bayesmeta.numerics.kernel import Observations, gather
from bayesmeta.numerics.reports import NOISE
from bayesmeta.numerics.walls import Walls
from bayesmeta.options import option

# The authors' bounds for maximum likelihood.
PROPORTION = (0.01, 0.99)
P_EXP = Parameter("p_exp", PROBIT, "weight of processing experience, against prior belief", bounds=PROPORTION)
RHO = Parameter("rho", CORRELATION, "correlation of experience with memory strength", bounds=(-0.99, 0.99))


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
    #: The element that is each outcome's mean confidence. Element 0 is p_exp.
    m_conf_of: ClassVar[tuple[int, ...]]

    censored: bool = option(True, "flag", "whether ratings at the scale's ends get the probability of going beyond")

    @property
    def constants(self) -> np.ndarray:
        return np.append(float(self.censored), ndtri(np.arange(1, self.n_levels) / self.n_levels))

    @property
    def measure(self) -> str:
        return super().measure + (" with censored ends" if self.is_continuous and self.censored else "")

    @property
    def notes(self) -> tuple[str, ...]:
        ends = "Ratings at the ends are censored." if self.censored else "Ratings at the ends are not censored."
        return (*super().notes, ends) if self.is_continuous else super().notes

    def walls(self, data: Observations) -> Walls:
        """Someone who uses one level, or two neighbours, may have any small p_exp. As it nears zero, their m_conf
        is held ever more sharply within that level, or on the criterion between the two.
        """
        if self.is_continuous:
            return super().walls(data)
        outcome, level = np.divmod(data.category, self.n_levels)
        shape, place = (len(data.start) - 1, len(self.elements)), (data.unit, np.take(self.m_conf_of, outcome))
        lowest, highest = np.full(shape, self.n_levels), np.full(shape, -1)
        np.minimum.at(lowest, place, level)
        np.maximum.at(highest, place, level)
        span = np.where((highest - lowest <= 1).all(axis=1, keepdims=True), highest - lowest, -1)
        kinds = [(span == 0) & (highest < self.n_levels - 1), span == 1, (span == 0) & (lowest > 0)]
        unit, element, kind = np.nonzero(np.stack(kinds, axis=-1))
        position = self.constants[lowest[unit, element] + (kind < 2)]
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

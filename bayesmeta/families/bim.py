"""The Bayesian inference model for recall.

Processing experience is x ~ N(0, 1). Predicted confidence is Φ(a x + b), and
P(recalled | x) = Φ((mu_m + rho x) / sqrt(1 - rho²)).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayesmeta.families.bayesian_inference import P_EXP, RHO, BayesianInference, slope_and_shift
from bayesmeta.families.bim_confidence import Outcome
from bayesmeta.families.parameters import IDENTITY, Parameter
from bayesmeta.families.recall import Recall
from bayesmeta.numerics.kernel import Observations


@dataclass(frozen=True, kw_only=True)
class RecallBIM(BayesianInference, Recall):
    name = "bim"
    title = "Bayesian inference model for recall"
    outcome_terms = tuple(Outcome(m_conf=1, rho=3, sign=sign, weight=sign, last_weight=0) for sign in (-1, 1))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            P_EXP,
            self.mean_confidence,
            Parameter(
                "mu_m",
                IDENTITY,
                "mean memory strength, the probit of the recall rate",
                bounds=(-5, 5),
                label="memory strength",
            ),
            RHO,
        )

    @property
    def ml_starts(self) -> int:
        return 2 if self.is_continuous else 4

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        one_rating, one_outcome = self.one_rating(data), self.one_outcome(data)
        return {"p_exp": one_rating, "mu_m": one_outcome, "rho": one_rating | one_outcome}

    def simulate(self, t: np.ndarray, trials: np.ndarray, rng: np.random.Generator) -> Observations:
        unit = np.repeat(np.arange(len(t)), trials[:, 0])
        (a, b), rho = slope_and_shift(t[:, 0], t[:, 1]), RHO.link.natural(t[:, 3])
        x, noise = rng.normal(size=(2, len(unit)))
        recalled = t[unit, 2] + rho[unit] * x + np.sqrt(1 - rho**2)[unit] * noise > 0
        return self.report(len(t), unit, recalled.astype(int), ndtr(a[unit] * x + b[unit]), rng)

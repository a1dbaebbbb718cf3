"""The Bayesian inference model for recognition.

With strength and experience turned toward the response that was given, a trial is the "recalled" half of the
recall model. Its mean strength is the distance beyond the criterion, and each pair of stimulus and response
has its own mean confidence.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.special import ndtr

from bayesmeta.families.bayesian_inference import P_EXP, PROPORTION, RHO, BayesianInference, slope_and_shift
from bayesmeta.families.bim_confidence import Outcome
from bayesmeta.families.parameters import Parameter
from bayesmeta.families.two_choice import CRITERION, TwoChoice
from bayesmeta.numerics.kernel import Observations


@dataclass(frozen=True, kw_only=True)
class TwoChoiceBIM(BayesianInference, TwoChoice):
    name = "recognition-bim"
    title = "Bayesian inference model for recognition"
    # The mean is said · (shown · d′ - criterion).
    outcome_terms = tuple(
        Outcome(m_conf=1 + pair, rho=5, sign=1, weight=said * shown, last_weight=-said)
        for pair, (shown, said) in enumerate(product((-0.5, 0.5), (-1, 1)))
    )

    @property
    def ml_starts(self) -> int:
        return 24

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        # rho shifts all four ratings together. If they could not correlate, it would stand in for how confident a
        # person is overall, and the posterior would have a mode for each of its signs.
        confidence = replace(self.mean_confidence, kin="m_conf")
        confidences = (
            replace(
                confidence,
                name=f"m_conf_s{s}_r{r}",
                meaning=f"mean confidence when S{s} is shown and S{r} said",
                label=f"confidence in S{r} given S{s}",
            )
            for s in (1, 2)
            for r in (1, 2)
        )
        caveat = "it is barely identified in recognition, where it trades off with the m_conf. Do not interpret it."
        return (P_EXP, *confidences, replace(RHO, caveat=caveat), self.sensitivity, CRITERION)

    def finite_rate(self, rate: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return np.clip(rate, *PROPORTION)

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        return super().undetermined(data) | dict.fromkeys(("p_exp", "rho"), self.one_rating(data))

    def simulate(self, t: np.ndarray, trials: np.ndarray, rng: np.random.Generator) -> Observations:
        unit, shown = np.divmod(np.repeat(np.arange(trials.size), trials.ravel()), 2)
        rho, (x, noise) = RHO.link.natural(t[:, 5])[unit], rng.normal(size=(2, len(unit)))
        said = (shown - 0.5) * t[unit, 6] + rho * x + np.sqrt(1 - rho**2) * noise > t[unit, 7]
        (a, b), pair = slope_and_shift(t[:, :1], t[:, 1:5]), 2 * shown + said
        return self.report(len(t), unit, pair, ndtr(a[unit, 0] * np.where(said, x, -x) + b[unit, pair]), rng)

"""2HT weighed against each form of SDT, and the rule that makes a verdict of it.

Under a form, the true log odds ratios are one multiple of those that it predicts for each participant, with a gamma
prior of shape 3 and mean 1. SDT wins if its forms beat 2HT on average, and 2HT only if it beats every one. With an
`effect_scale` there is one rival instead, in which each split has its own ratio with a half-normal prior.
"""

from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtri

from bayesmeta.critical_test.errors import Errors
from bayesmeta.critical_test.forms import pooled_shares, predicted_log_odds_ratios, predicted_shares
from bayesmeta.critical_test.odds_ratios import MULTIPLES, Curve, curve
from bayesmeta.critical_test.strata import Strata
from bayesmeta.evidence.figures import DECISIVE

FIXED = "fixed prior"
#: The chance of a verdict for which a number of participants is given.
ASSURANCE = 0.8
_SHAPE = 3
# The prior SD of a log odds ratio where it is estimated, or tested for the opposite direction.
_RATIO_SD = 0.4


def _gamma(mean: float) -> np.ndarray:
    return (_SHAPE - 1) * np.log(MULTIPLES) - _SHAPE * MULTIPLES / mean


def _half_normal(sd: float) -> np.ndarray:
    return -0.5 * (MULTIPLES / sd) ** 2


class Weighing:
    """Every log Bayes factor here is for 2HT. `scale` stretches the prior on the size of SDT's effect."""

    def __init__(self, family: Errors, strata: Strata) -> None:
        self.family, self.strata = family, strata
        self._errors, self._stratum = strata.comparable()

    @cached_property
    def forms(self) -> dict[str, Curve]:
        ratios = {form: predicted_log_odds_ratios(self.strata, form) for form in self.family.forms}
        return {form: curve(self._errors, ratio[self._stratum]) for form, ratio in ratios.items()}

    @cached_property
    def splits(self) -> list[Curve]:
        """Of one ratio for everyone at each split, in units of its prior SD, and positive in SDT's direction."""
        each = -(self.family.effect_scale or _RATIO_SD) * np.eye(len(self.family.splits))
        return [curve(self._errors, np.tile(ratio, (len(self._errors), 1))) for ratio in each]

    def by_form(self, scale: float = 1.0) -> dict[str, float]:
        if self.family.effect_scale:
            return {FIXED: -sum(split.against_zero(_half_normal(scale)) for split in self.splits)}
        return {form: -curve.against_zero(_gamma(scale)) for form, curve in self.forms.items()}

    def log_bf(self, scale: float = 1.0) -> float:
        """Against the forms' average."""
        each = np.array(list(self.by_form(scale).values()))
        return float(np.log(len(each)) - logsumexp(-each))

    @cached_property
    def opposite(self) -> bool:
        """Whether errors are more extreme for strong items at a split, of which none was singled out beforehand."""
        each = [split.against_zero(_half_normal(1), -1) for split in self.splits]
        return bool(logsumexp(each) - np.log(len(each)) > DECISIVE)

    def verdict(self, scale: float = 1.0) -> str:
        if self.opposite:
            return "inconclusive"
        if self.log_bf(scale) < -DECISIVE:
            return "sdt"
        return "2ht" if min(self.by_form(scale).values()) > DECISIVE else "inconclusive"

    def odds_ratios(self) -> np.ndarray:
        """[split, (median, lower, upper)] of one odds ratio for everyone, under a prior that favours no direction."""
        found = [split.quantiles(_half_normal(1), [0.5, 0.975, 0.025]) for split in self.splits]
        return np.exp(-(self.family.effect_scale or _RATIO_SD) * np.array(found))

    @property
    def _closest(self) -> str:
        """The form that is hardest to tell from 2HT."""
        return min(self.forms, key=lambda form: self.forms[form].information)

    def growth_needed(self) -> float:
        """How many times as large a study must be to beat every form with `ASSURANCE`, if 2HT is true."""
        if self.family.effect_scale or not (information := self.forms[self._closest].information):
            return np.nan
        low, high = 1.0, 1e4
        while high > 1.001 * low:
            middle = np.sqrt(low * high)
            beaten = -Curve.expected(middle, ndtri(ASSURANCE)).against_zero(_gamma(1)) > DECISIVE
            low, high = (low, middle) if beaten else (middle, high)
        return high / information

    def false_verdicts(self, rng: np.random.Generator) -> dict[str, bool]:
        """Whether each verdict comes up when the errors are drawn again from the account that it rejects."""
        truths = {"sdt": pooled_shares(self.strata), "2ht": predicted_shares(self.strata, self._closest)}
        return {
            verdict: Weighing(self.family, self.strata.redrawn(shares, rng)).verdict() == verdict
            for verdict, shares in truths.items()
        }

"""The errors on weak and strong items as a test between theories. Its parts are imported when they are needed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.critical_test.errors import FORMS, Errors
from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import joined
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_CAPTIONS = {
    "equation_4_sensitivity": "Equation 4 under narrower and wider priors",
    "odds_ratios": "Odds of the more extreme error, strong over weak (2HT predicts 1, SDT less)",
    "by_form": "Each form of SDT: its Bayes factor, and the effect as a multiple of the one that it predicts",
    "by_study": "The verdict in each study",
    "conditional_errors": "Each participant's conditional errors",
    "direction": "Observed differences between weak and strong items",
}
_HEADINGS = {
    "log_bf_2ht_over_best_form": "log BF, 2HT over the best form",
    "prior_multiple": "prior effect, times the predicted",
    "log_bf_2ht_over_sdt": "log BF, 2HT over SDT",
    "effect_scale": "prior SD of the log odds ratio",
    "odds_ratio": "odds ratio",
    "share_diagnostic": "share diagnostic",
    "share_as_sdt_predicts": "share as SDT predicts",
    "share_tied": "share tied",
    "median_difference": "median difference",
    "spearman_r": "Spearman's r with the strength effect",
    "strength_effect": "strength effect",
}


@dataclass(frozen=True, kw_only=True)
class WeakAndStrong(Errors, TheoryTest):
    theories = ("sdt", "2ht")
    captions = _CAPTIONS
    headings = _HEADINGS
    # It simulates errors alone, which leaves nothing to screen on.
    own_data_options = MappingProxyType({"screen": False})
    own_data_note = "Participants are those who pass the screening, and trials count {}."

    def describe(self, data: Dataset) -> dict[str, pd.DataFrame]:
        from bayesmeta.critical_test.error_profiles import describe_errors

        return describe_errors(self, data)

    @property
    def method(self) -> str:
        rival = (
            f"those that SDT predicts for each participant with {joined(FORMS[form] for form in self.forms)} evidence, "
            "times a common multiple with a gamma prior of shape 3 and mean 1. We required a Bayes factor of 3 for "
            "SDT averaged over these forms, or for 2HT over each of them."
        )
        if self.effect_scale:
            rival = f"a negative one (SDT), under the negative half of a normal(0, {self.effect_scale:g}) prior."
        return (
            "The verdict rests on each participant's tables of errors by strength, given their margins. Its Bayes "
            f"factor compares log odds ratios of zero at every level (2HT) with {rival}"
        )

    def evidence(self, fit: "Sampled") -> Finding:
        from bayesmeta.critical_test.verdict import critical_evidence

        return critical_evidence(self, fit)

    def statement(self, evidence: Finding) -> tuple[str, str]:
        from bayesmeta.critical_test.statement import verdict_in_words

        return verdict_in_words(evidence)

    def planned(self, data: Dataset, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, bool]]:
        from bayesmeta.critical_test.verdict import planned_verdict

        return planned_verdict(self, data, rng)

    def pictures(self, fit: "Sampled", labels: Mapping[str, str] | None) -> Iterator[tuple[Any, str]]:
        from bayesmeta.critical_test.plots import critical_test

        caption = (
            "The group's deltas, and each participant's observed difference against their gain in hits. "
            "Equation 4 rests on the deltas. The verdict rests on the odds ratios, which can detect a small effect."
        )
        yield critical_test(fit, labels=labels), caption

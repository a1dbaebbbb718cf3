"""The results section: each finding with its direction, size, interval and Bayes factor."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import pandas as pd

from bayesmeta.evidence.analysis import Analysis
from bayesmeta.evidence.apa import Size
from bayesmeta.evidence.effects import Effect, design_effects
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.evidence.ties import is_settled
from bayesmeta.options import check_names
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.prose.effects import effect_in_words
from bayesmeta.prose.hypotheses import Hypothesis
from bayesmeta.prose.wording import Statement, Wording
from bayesmeta.results.estimates import main_parameters, summary
from bayesmeta.results.finding import Finding, p_value
from bayesmeta.results.names import Given, capitalised


class Results:
    """The findings are the tests that were asked for; or else each effect on the `parameters`, or their values.

    If `sparing`, a slow fit gets no extra runs for those effects.
    """

    def __init__(
        self,
        fit: Sampled,
        check: Finding | None,
        evidence: Finding | None,
        hypotheses: Sequence[Finding],
        labels: Given,
        parameters: Sequence[str] = (),
        sparing: bool = False,
    ) -> None:
        self.fit, self._check, self._evidence, self._sparing = fit, check, evidence, sparing
        self.words, rows = Wording(labels, fit.model), fit.model.groups.rows["parameter"]
        self.hypotheses = [Hypothesis(fit, finding, self.words) for finding in hypotheses]
        check_names(parameters, dict.fromkeys(rows), "parameter", "paragraph")
        sound = [name for name in main_parameters(fit, rows) if not self.words.caveat(name)]
        self.parameters = list(parameters) or ([] if evidence or hypotheses else sound)

    @classmethod
    def of(cls, analysis: Analysis, labels: Given) -> Self:
        return cls(analysis.fit, analysis.check, analysis.evidence, analysis.hypotheses, labels, sparing=True)

    @cached_property
    def tests(self) -> list[Statement]:
        test = self.fit.model.family
        own = [Statement(*test.statement(self._evidence))] if self._evidence and isinstance(test, TheoryTest) else []
        return own + [hypothesis.in_words() for hypothesis in self.hypotheses]

    @cached_property
    def effects(self) -> list[Effect]:
        return design_effects(self.fit, self.parameters, self._sparing)

    def _on_parameter(self, name: str) -> list[str]:
        if effects := [effect for effect in self.effects if effect.parameter == name]:
            return [str(effect_in_words(effect, self.words)) for effect in effects]
        rows = self.summary[self.summary["parameter"] == name]
        if len(rows) > 1:
            return []
        value = self.words.value(name, Size(*rows[["mean", "lower", "upper"]].iloc[0]))
        return [f"{capitalised(self.words.subject(name))} was {value}."]

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary(self.fit)[self.fit.model.groups.over_studies]

    def _opening(self) -> list[str]:
        fit, check = self.fit, self._check
        whose = " for the median participant" * bool(fit.model.design.traits)
        sentences = [f"{fit.convergence}"] * (not fit.converged)
        if check:
            tests = f"{p_value(check.t1_p)} for the mean frequencies"
            tests += "" if check.t2_p is None else f" and {p_value(check.t2_p)} for their covariances"
            fits = "described" if check.verdict == "fits" else "did not fully describe"
            sentences.append(f"The model {fits} the data, with posterior predictive {tests}.")
        if self.hypotheses or self.parameters:
            sentences.append(f"Estimates are posterior means{whose}, with 95% credible intervals (CrI).")
        if len(self.effects) > 1:
            sentences.append("Each Bayes factor is two-sided, and none is corrected for their number.")
        if self._sparing and any(effect.figure.bound and not is_settled(effect.figure) for effect in self.effects):
            sentences.append("[Strong effects have only a bound here. fit.paragraph() takes the time to improve it.]")
        return sentences

    @property
    def paragraphs(self) -> list[str]:
        """One, unless a parameter has several effects: then each has its own."""
        groups = [[*self._opening(), *map(str, self.tests)], *filter(None, map(self._on_parameter, self.parameters))]
        if all(len(group) == 1 for group in groups[1:]):
            groups = [[sentence for group in groups for sentence in group]]
        return [" ".join(group) for group in groups]

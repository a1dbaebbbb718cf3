"""The front door from a fit to its tables, findings and files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.evidence.theory_test import TheoryTest, evidence_of
from bayesmeta.options import several
from bayesmeta.paths import check_replaceable, replacing
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results import estimates
from bayesmeta.results.display import describe_fit
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    import xarray


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Sampled):
    """A model with its posterior draws. If it has not converged, every table and finding from it says so."""

    def __repr__(self) -> str:
        return describe_fit(self).text()

    def _repr_html_(self) -> str:
        return describe_fit(self).html()

    def summary(self, population_mean: bool = False) -> pd.DataFrame:
        """Group values on the natural scale, with 95% intervals.

        They are the median participant's. With `population_mean`, they are the mean over participants. Variables
        that were added to the PyMC model follow.
        """
        return estimates.whole_summary(self, population_mean)

    def standard_deviations(self) -> pd.DataFrame:
        """How much participants, and items if there are any, differ on the link scale."""
        return estimates.standard_deviations(self)

    def effects(self) -> pd.DataFrame:
        """Coefficients on the link scale: a covariate's per unit, a level's against the mean of the earlier levels."""
        return estimates.effects(self)

    def items(self) -> pd.DataFrame:
        """Each item's effects on the link scale."""
        return estimates.items(self)

    def participants(self, intervals: bool = False) -> pd.DataFrame:
        """Posterior means, a row per participant and cell; with `intervals`, a row per parameter too."""
        return estimates.participants(self, intervals)

    def contrast(self, *factors: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Differences in group values between a factor's levels, or the interaction of several factors.

        They are averaged over the other factors, except those in `by`. What the model fixes has no row: a shared
        parameter's difference, for example, or an interaction that its formula leaves out.
        """
        return estimates.contrasts(self, factors, several(by))

    def derive(self, *expressions: str) -> pd.DataFrame:
        """A summary of each expression in the natural group values, such as `D * d` or `sd(a[x]) / sd(a[y])`."""
        from bayesmeta.evidence.derived import derive

        return derive(self, expressions)

    def correlations(self, covariates: Any = None, accept: str | Sequence[str] = ()) -> pd.DataFrame:
        """Correlations between traits, and between traits and participant covariates.

        `covariates` is a list of the data's columns or a second table. By default they are the model's own.
        `accept` is as for a model.
        """
        return estimates.correlations(self, covariates, several(accept))

    def individual_differences(self, *parameters: str, runs: int = 4) -> Finding:
        """Each parameter's `reliability`, and its `correlations` between within cells, each with a Bayes factor.

        A correlation far from zero takes up to `runs` extra runs of the sampler.
        """
        from bayesmeta.evidence.individuals import individual_differences

        return individual_differences(self, parameters, runs)

    def check(self, draws: int | None = None) -> Finding:
        """Posterior predictive checks: T1 and T2, each participant's misfit, and the response distribution."""
        from bayesmeta.results.checks import posterior_check

        return posterior_check(self, draws)

    def calibration(self, draws: int = 200) -> Finding:
        """For ratings that are probabilities: the `scores` and the `curve`, as observed and as the model predicts."""
        from bayesmeta.results.calibration import predicted_calibration

        return predicted_calibration(self, draws)

    @property
    def has_evidence(self) -> bool:
        """Whether the model is a test with a verdict of its own."""
        return isinstance(self.model.family, TheoryTest)

    def evidence(self) -> Finding:
        """The verdict of a critical test, with both Bayes factors and their sensitivity to the prior."""
        return evidence_of(self)

    def robustness(self, **options: Any) -> Finding:
        """Where a critical test's evidence falls among that of data simulated from SDT and from 2HT."""
        if not isinstance(family := self.model.family, TheoryTest) or not (found := family.robustness(self, options)):
            raise InputError(f"The {self.model.family.title} has no robustness analysis. The critical test has.")
        return found.qualified(self)

    def hypothesis(self, text: str, *, runs: int = 10, expected_difference: float | None = None) -> Finding:
        """The verdict on constraints on group values, such as `p_exp[delayed] > p_exp[immediate] > 0.5`.

        They may be on any expression that `derive` takes. Each is tested against no difference. `expected_difference`
        is the prior mean of a difference's size, on the scale of the comparison; by default it is half the SD between
        participants. A hypothesis far in the tail takes up to `runs` extra runs of the sampler, and then gets a bound.
        """
        from bayesmeta.evidence.hypothesis import test_hypothesis

        return test_hypothesis(self, text, runs, expected_difference)

    def loo(self, leave_out: Literal["trial", "participant"] = "trial", *, refit: bool = False) -> Finding:
        """The expected log predictive density of a trial, or of a whole participant, that the fit has not seen.

        With `refit`, each case that is too influential for importance sampling costs one more fit.
        """
        from bayesmeta.results.loo import leave_one_out

        return leave_one_out(self, leave_out, refit)

    def pooling(self) -> Finding:
        """Pooled, separate and hierarchical estimates side by side, with a test of whether participants differ."""
        from bayesmeta.frequentist.pooling import compare_pooling

        return compare_pooling(self)

    def simulate(self, seed: int | None = None) -> pd.DataFrame:
        """A new table of trials for the same participants, from one posterior draw."""
        rng, draws = np.random.default_rng(seed), self.draws.flat()
        draw = draws[int(rng.integers(len(draws)))]
        return self.model.simulate_at(self.model.design.unit_values(draw.effects, draw.deviation), rng)

    @property
    def datatree(self) -> "xarray.DataTree":
        """The draws and the data, as ArviZ and PyMC take them. Large groups are computed when they are read."""
        from bayesmeta.results.datatree import to_datatree

        return to_datatree(self)

    def paragraph(
        self,
        hypotheses: str | Sequence[str] = (),
        *,
        parameters: str | Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        expected_difference: float | None = None,
    ) -> str:
        """The results as text for a paper, each with its direction, size, interval and Bayes factor.

        They are a critical test's verdict, these hypotheses, and each effect of the design on these `parameters`.
        With none of those, they are the effects on all main parameters. `labels` are as for the plots.
        """
        from bayesmeta.evidence.analysis import tests_of
        from bayesmeta.prose.results import Results

        tests = tests_of(self, several(hypotheses), expected_difference)
        return "\n\n".join(Results(self, self.check(), *tests, labels, several(parameters)).paragraphs)

    def report(
        self,
        path: str | Path,
        hypotheses: str | Sequence[str] = (),
        *,
        labels: Mapping[str, str] | None = None,
        expected_difference: float | None = None,
    ) -> None:
        """Write one self-contained HTML page, with the checks and these hypotheses.

        A path that ends in .docx or .tex gets the methods, the results and their tables, for Word or LaTeX.
        """
        from bayesmeta.evidence.analysis import Analysis
        from bayesmeta.report import SIGNATURES, render

        suffix = Path(path).suffix.lower()
        check_replaceable(Path(path), SIGNATURES.get(suffix, b"<!DOCTYPE html>"), "report")
        analysis = Analysis.of(self, several(hypotheses), expected_difference=expected_difference)
        with replacing(Path(path)) as partial:
            partial.write_bytes(render(analysis, suffix, labels))

    def save(self, path: str | Path) -> None:
        """Write the whole fit as netCDF. `bayesmeta.load` reads it."""
        from bayesmeta.results.storage import save

        save(self, Path(path))

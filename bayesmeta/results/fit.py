"""The result of sampling a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.hierarchy.draws import Draws
from bayesmeta.inference.convergence import NOT_CONVERGED, Convergence
from bayesmeta.paths import check_replaceable, replacing
from bayesmeta.results import estimates
from bayesmeta.results.display import describe_fit
from bayesmeta.results.finding import Finding, warning_of
from bayesmeta.results.provenance import installed_versions

if TYPE_CHECKING:
    import xarray

    from bayesmeta.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Fit:
    """A model with its posterior draws. If it has not converged, every table and finding from it says so."""

    model: "Model"
    draws: Draws
    statistics: Mapping[str, np.ndarray]
    convergence: Convergence
    seed: int
    attempt: int
    progress: bool | None = None
    versions: Mapping[str, str] = field(default_factory=installed_versions)

    def __post_init__(self) -> None:
        for values in (*vars(self.draws).values(), *self.statistics.values()):
            values.flags.writeable = False

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    def __repr__(self) -> str:
        return describe_fit(self).text()

    def _repr_html_(self) -> str:
        return describe_fit(self).html()

    @property
    def warning(self) -> str:
        """Empty if the fit has converged. Otherwise it says so, and names the worst quantity."""
        return warning_of(self.flagged(pd.DataFrame(index=[0])))

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with the columns `warning` and `worst_quantity` if the fit has not converged."""
        if self.converged:
            return table
        worst = self.convergence.worst_quantity
        return table.assign(warning=NOT_CONVERGED, **{"worst_quantity": worst} if worst else {})

    def qualified(self, finding: Finding) -> Finding:
        """The finding, with a warning first if the fit has not converged."""
        if self.converged:
            return finding
        tables = {name: self.flagged(table) for name, table in finding.tables.items()}
        return replace(finding, sentence=f"{self.convergence} {finding.sentence}", tables=tables)

    def summary(self, population_mean: bool = False) -> pd.DataFrame:
        """Group values on the natural scale, with 95% intervals.

        They are the median participant's. With `population_mean`, they are the mean over participants.
        """
        groups = self.model.groups
        values = groups.population_means(self.draws) if population_mean else groups.values(self.draws.coefficient)
        return self.flagged(estimates.diagnosed(groups.rows[["parameter", "cell"]], values))

    def standard_deviations(self) -> pd.DataFrame:
        """How much participants, and items if there are any, differ on the link scale."""
        return self.flagged(estimates.standard_deviations(self))

    def effects(self) -> pd.DataFrame:
        """Coefficients on the link scale: a covariate's per unit, a level's against the mean of the earlier levels."""
        return self.flagged(estimates.effects(self))

    def items(self) -> pd.DataFrame:
        """Each item's effect on the link scale."""
        return self.flagged(estimates.items(self))

    def participants(self, intervals: bool = False) -> pd.DataFrame:
        """Posterior means, a row per participant and cell; with `intervals`, a row per parameter too."""
        return self.flagged(estimates.participants(self, intervals))

    def contrast(self, *factors: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Differences in group values between a factor's levels, or the interaction of several factors.

        They are averaged over the other factors, except those in `by`. What the model fixes has no row: a shared
        parameter's difference, for example, or an interaction that its formula leaves out.
        """
        return self.flagged(estimates.contrasts(self, factors, [by] if isinstance(by, str) else by))

    def correlations(self, covariates: Any = None, accept: str | Sequence[str] = ()) -> pd.DataFrame:
        """Correlations between traits, and between traits and participant covariates.

        `covariates` is a list of the data's columns or a second table. By default they are the model's own.
        `accept` is as for a model.
        """
        return self.flagged(estimates.correlations(self, covariates, [accept] if isinstance(accept, str) else accept))

    def check(self, draws: int | None = None) -> Finding:
        """Posterior predictive checks: T1 and T2, each participant's misfit, and the response distribution."""
        from bayesmeta.results.checks import posterior_check

        draws = draws or int(np.clip(100_000 // len(self.model.data.person), 200, 600))
        return self.qualified(posterior_check(self.model, self.draws.flat(draws), self.seed))

    @cached_property
    def _evidence(self) -> Finding | None:
        found = self.model.family.evidence(self)
        return found and self.qualified(found)

    @property
    def has_evidence(self) -> bool:
        """Whether the model is a test with a verdict of its own."""
        return self._evidence is not None

    def evidence(self) -> Finding:
        """The verdict of a critical test, with both Bayes factors and their sensitivity to the prior."""
        if self._evidence is None:
            raise InputError(f"The {self.model.family.title} has no test of its own. Use fit.hypothesis(...).")
        return self._evidence

    def robustness(self, **options: Any) -> Finding:
        """Where a critical test's evidence falls among that of data simulated from SDT and from 2HT."""
        return self.qualified(self.model.family.robustness(self, **options))

    def hypothesis(self, text: str, *, runs: int = 10, expected_difference: float | None = None) -> Finding:
        """The verdict on constraints on group values, such as `p_exp[delayed] > p_exp[immediate] > 0.5`.

        Each is tested against no difference. `expected_difference` is the prior mean of a difference's size on the
        link scale; by default it is half the SD between participants. A hypothesis far in the tail takes up to `runs`
        extra runs of the sampler, and then gets a bound.
        """
        from bayesmeta.evidence.hypothesis import test_hypothesis

        return self.qualified(test_hypothesis(self, text, runs, expected_difference))

    def loo(self, leave_out: Literal["trial", "participant"] = "trial", *, refit: bool = False) -> Finding:
        """The expected log predictive density of a trial, or of a whole participant, that the fit has not seen.

        With `refit`, each case that is too influential for importance sampling costs one more fit.
        """
        from bayesmeta.results.loo import leave_one_out

        if (leave_out, refit) not in self._loo:
            self._loo[leave_out, refit] = self.qualified(leave_one_out(self, leave_out, refit))
        return self._loo[leave_out, refit]

    @cached_property
    def _loo(self) -> dict[tuple[str, bool], Finding]:
        return {}

    def simulate(self, seed: int | None = None) -> pd.DataFrame:
        """A new table of trials for the same participants, from one posterior draw."""
        rng, draws = np.random.default_rng(seed), self.draws.flat()
        draw = draws[int(rng.integers(len(draws)))]
        return self.model.simulate_at(self.model.design.unit_values(draw.effects, draw.deviation), rng)

    @property
    def datatree(self) -> "xarray.DataTree":
        """The draws and the data, as ArviZ takes them."""
        from bayesmeta.results.datatree import to_datatree

        return to_datatree(self)

    def report(
        self, path: str | Path, hypotheses: Sequence[str] = (), *, expected_difference: float | None = None
    ) -> None:
        """Write one self-contained HTML page, with the checks and these hypotheses."""
        from bayesmeta.report import render_report
        from bayesmeta.results.analysis import Analysis

        check_replaceable(Path(path), b"<!DOCTYPE html>", "report")
        analysis = Analysis.of(self, hypotheses, expected_difference=expected_difference)
        with replacing(Path(path)) as partial:
            partial.write_text(render_report(analysis), encoding="utf-8")

    def save(self, path: str | Path) -> None:
        """Write the whole fit as netCDF. `bayesmeta.load` reads it."""
        from bayesmeta.results.storage import save

        save(self, Path(path))

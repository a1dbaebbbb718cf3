"""A fit with everything that a write-up needs from it, computed once."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmeta.evidence.theory_test import TheoryTest, evidence_of
from bayesmeta.posterior.convergence import WARNING_COLUMNS
from bayesmeta.results import estimates
from bayesmeta.results.display import Display, caveats, data_notes, describe_fit, fixed_contrast_notes
from bayesmeta.results.estimates import all_contrasts
from bayesmeta.results.finding import LONGEST_SHOWN, Finding
from bayesmeta.results.measures import measure_tables

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target


def data_record(model: "Target") -> dict[str, Any]:
    """What was fitted and what was left out, as plain data."""
    data = model.data
    return {
        "model": model.family.name,
        "n_participants": data.n_participants,
        "n_participants_read": int((data.roster["participant"] != "").sum()),
        "n_trials": data.n_trials,
        "left_out": data.left_out().to_dict("records"),
        "notes": [*data_notes(model), *caveats(model)],
        "options": model.spec.to_options(),
    }


def tests_of(
    fit: "Sampled", hypotheses: Sequence[str], expected_difference: float | None
) -> tuple[Finding | None, tuple[Finding, ...]]:
    """The family's own verdict, if it has one; and those on the hypotheses."""
    from bayesmeta.evidence.encompassing import RUNGS
    from bayesmeta.evidence.hypothesis import test_hypothesis

    evidence = evidence_of(fit) if isinstance(fit.model.family, TheoryTest) and not fit.additions else None
    return evidence, tuple(test_hypothesis(fit, text, RUNGS, expected_difference) for text in hypotheses)


def _individual_tables(fit: "Sampled", thorough: bool) -> dict[str, pd.DataFrame]:
    from bayesmeta.evidence.individuals import FEWEST_PEOPLE, individual_differences, pairs_of_cells
    from bayesmeta.evidence.ties import RUNS

    design = fit.model.design
    pairs = pairs_of_cells(fit, estimates.main_parameters(fit, (trait.element for trait in design.traits)))
    if not design.traits or design.people < FEWEST_PEOPLE or (len(pairs) > LONGEST_SHOWN and not thorough):
        return {}
    found = individual_differences(fit, (), RUNS * thorough)
    return {"reliability": found.reliability, "correlations_between_cells": found.correlations}


@dataclass(frozen=True, eq=False)
class Analysis:
    """`check`, `loo` and `evidence` are None where they were not asked for, or do not apply."""

    fit: "Sampled"
    contrasts: pd.DataFrame
    check: Finding | None = None
    loo: Finding | None = None
    evidence: Finding | None = None
    hypotheses: tuple[Finding, ...] = ()
    #: Further tables by the names of their files: such as `population_means` and `derived`.
    more: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    pooling: Finding | None = None

    @classmethod
    def of(
        cls,
        fit: "Sampled",
        hypotheses: Sequence[str] = (),
        posterior_only: bool = False,
        expected_difference: float | None = None,
        individual_differences: bool = False,
    ) -> "Analysis":
        """With `individual_differences`, no time is spared on those."""
        if posterior_only:
            return cls(fit, all_contrasts(fit))
        from bayesmeta.results.checks import posterior_check
        from bayesmeta.results.loo import leave_one_out

        evidence, tested = tests_of(fit, hypotheses, expected_difference)
        more = {"population_means": estimates.population_means(fit)} if fit.model.design.traits else {}
        more |= measure_tables(fit.model, individual_differences) | _individual_tables(fit, individual_differences)
        return cls(fit, all_contrasts(fit), posterior_check(fit), leave_one_out(fit), evidence, tested, more)

    @property
    def findings(self) -> list[Finding]:
        """The answers first, then the checks."""
        return [
            finding
            for finding in (self.evidence, *self.hypotheses, self.check, self.loo, self.pooling)
            if finding is not None
        ]

    def record(self) -> dict[str, Any]:
        """The figures, as plain data."""

        fit = self.fit
        record = {"converged": fit.converged, **asdict(fit.convergence)} | (
            self.evidence.record if self.evidence else {}
        )
        record |= {name: found.record for name in ("check", "loo", "pooling") if (found := getattr(self, name))}
        record |= {"hypotheses": [found.record for found in self.hypotheses]} if self.hypotheses else {}
        sampling = {"seed": fit.seed, "draws_per_chain": fit.draws.sd.shape[1], "versions": dict(fit.versions)}
        return record | data_record(fit.model) | sampling

    def tables(self, population_mean: bool = False) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by the name of its file."""
        fit = self.fit
        tables = {
            "summary": estimates.whole_summary(fit, population_mean),
            "participants": estimates.participants(fit),
            "standard_deviations": estimates.standard_deviations(fit),
            "correlations": estimates.correlations(fit),
            "contrasts": self.contrasts,
            "left_out": fit.model.data.left_out(),
        }
        if fit.model.spec.formulas:
            tables |= {"effects": estimates.effects(fit), "items": estimates.items(fit)}
        if self.check:
            tables |= {
                f"check_{name}": self.check.tables[name] for name in ("responses", "participants")
            } | fit.model.describe()
        if self.evidence:
            tables |= {f"evidence_{name}": table for name, table in self.evidence.tables.items()}
        tables |= {**self.more, **({"pooling": self.pooling.table} if self.pooling else {})}
        return {name: table for name, table in tables.items() if len(table)}


def describe_analysis(analysis: Analysis, population_mean: bool = False) -> Display:
    shown = describe_fit(analysis.fit, population_mean)
    parts = list(shown.parts)
    if "derived" in analysis.more:
        parts += ["Derived:", analysis.more["derived"].drop(columns=WARNING_COLUMNS, errors="ignore")]
    if 0 < len(analysis.contrasts) <= LONGEST_SHOWN:
        parts += ["Differences:", analysis.contrasts.drop(columns=WARNING_COLUMNS, errors="ignore")]
    parts += fixed_contrast_notes(analysis.fit.model)
    if analysis.fit.model.spec.formulas:
        parts += [
            "Effects on the link scale:",
            estimates.effects(analysis.fit).drop(columns=WARNING_COLUMNS, errors="ignore"),
        ]
    for finding in analysis.findings:
        parts += [f"{finding.title}: {finding.verdict}. {finding.sentence}", ""]
        if finding in (analysis.evidence, analysis.pooling):
            parts += [part for name, table in finding.short_tables.items() for part in (f"{name}:", table)]
    return Display(shown.heading, parts)

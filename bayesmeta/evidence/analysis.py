"""A fit with everything that a write-up needs from it, computed once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmeta.evidence.theory_test import TheoryTest, evidence_of
from bayesmeta.posterior.convergence import WARNING_COLUMNS
from bayesmeta.results import estimates
from bayesmeta.results.display import Display, caveats, data_notes, describe_fit, fixed_contrast_notes
from bayesmeta.results.estimates import all_contrasts
from bayesmeta.results.finding import LONGEST_SHOWN, Finding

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


@dataclass(frozen=True, eq=False)
class Analysis:
    """`check`, `loo` and `evidence` are None where they were not asked for, or do not apply."""

    fit: "Sampled"
    contrasts: pd.DataFrame
    check: Finding | None = None
    loo: Finding | None = None
    evidence: Finding | None = None
    hypotheses: tuple[Finding, ...] = ()

    @classmethod
    def of(
        cls,
        fit: "Sampled",
        hypotheses: Sequence[str] = (),
        posterior_only: bool = False,
        expected_difference: float | None = None,
    ) -> "Analysis":
        if posterior_only:
            return cls(fit, all_contrasts(fit))
        from bayesmeta.evidence.encompassing import RUNGS
        from bayesmeta.evidence.hypothesis import test_hypothesis
        from bayesmeta.results.checks import posterior_check
        from bayesmeta.results.loo import leave_one_out

        evidence = evidence_of(fit) if isinstance(fit.model.family, TheoryTest) and not fit.additions else None
        tested = tuple(test_hypothesis(fit, text, RUNGS, expected_difference) for text in hypotheses)
        return cls(fit, all_contrasts(fit), posterior_check(fit), leave_one_out(fit), evidence, tested)

    @property
    def findings(self) -> list[Finding]:
        """The answers first, then the checks."""
        return [finding for finding in (self.evidence, *self.hypotheses, self.check, self.loo) if finding is not None]

    def record(self) -> dict[str, Any]:
        """The figures, as plain data."""

        def plain(finding: Finding) -> dict[str, Any]:
            return {"verdict": finding.verdict, "conclusion": finding.sentence, **finding.values}

        fit = self.fit
        record = {"converged": fit.converged, **asdict(fit.convergence)} | (
            plain(self.evidence) if self.evidence else {}
        )
        record |= {name: plain(found) for name, found in (("check", self.check), ("loo", self.loo)) if found}
        record |= {"hypotheses": list(map(plain, self.hypotheses))} if self.hypotheses else {}
        sampling = {"seed": fit.seed, "draws_per_chain": fit.draws.sd.shape[1], "versions": dict(fit.versions)}
        return record | data_record(fit.model) | sampling

    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table that has rows, by the name of its file."""
        fit = self.fit
        tables = {
            "summary": estimates.whole_summary(fit),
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
        return {name: table for name, table in tables.items() if len(table)}


def describe_analysis(analysis: Analysis) -> Display:
    shown = describe_fit(analysis.fit)
    parts = list(shown.parts)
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
        if finding is analysis.evidence:
            parts += [part for name, table in finding.short_tables.items() for part in (f"{name}:", table)]
    return Display(shown.heading, parts)

"""A fit with everything that a write-up needs from it, computed once."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmeta.hierarchy.contrasts import main_contrasts
from bayesmeta.results.display import caveats, data_notes
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.model import Model
    from bayesmeta.results.fit import Fit


def data_record(model: "Model") -> dict[str, Any]:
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


def all_contrasts(fit: "Fit") -> pd.DataFrame:
    """The main effect of each within and between factor, and their interactions in pairs."""
    tables = [fit.contrast(*factors).assign(factor=" × ".join(factors)) for factors in main_contrasts(fit.model.design)]
    tables = [table for table in tables if len(table)]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["factor", "cell"])
    return table[["factor", *table.columns.drop(["factor", "cell"])]]


@dataclass(frozen=True, eq=False)
class Analysis:
    """`check`, `loo` and `evidence` are None where they were not asked for, or do not apply."""

    fit: "Fit"
    contrasts: pd.DataFrame
    check: Finding | None = None
    loo: Finding | None = None
    evidence: Finding | None = None
    hypotheses: tuple[Finding, ...] = ()

    @classmethod
    def of(
        cls,
        fit: "Fit",
        hypotheses: Sequence[str] = (),
        posterior_only: bool = False,
        expected_difference: float | None = None,
    ) -> "Analysis":
        if posterior_only:
            return cls(fit, all_contrasts(fit))
        evidence = fit.evidence() if fit.has_evidence else None
        tested = tuple(fit.hypothesis(text, expected_difference=expected_difference) for text in hypotheses)
        return cls(fit, all_contrasts(fit), fit.check(), fit.loo(), evidence, tested)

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
            "summary": fit.summary(),
            "participants": fit.participants(),
            "standard_deviations": fit.standard_deviations(),
            "correlations": fit.correlations(),
            "contrasts": self.contrasts,
            "left_out": fit.model.data.left_out(),
        }
        if fit.model.spec.formulas:
            tables |= {"effects": fit.effects(), "items": fit.items()}
        if self.check:
            tables |= {
                f"check_{name}": self.check.tables[name] for name in ("responses", "participants")
            } | fit.model.describe()
        if self.evidence:
            tables |= {f"evidence_{name}": table for name, table in self.evidence.tables.items()}
        return {name: table for name, table in tables.items() if len(table)}

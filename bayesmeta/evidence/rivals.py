"""Fits of the same data, with all that a comparison of them reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.special import softmax

from bayesmeta.evidence.between_models import bayes_factor, marginal_of
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.comparison import compare
from bayesmeta.results.finding import Finding


@dataclass(frozen=True, eq=False)
class Rivals:
    """`evidence` has a row per model, the best first; `findings` has its Bayes factor over each of the others."""

    fits: Mapping[str, Sampled]
    evidence: pd.DataFrame
    findings: Mapping[str, Finding]
    loo: pd.DataFrame

    @classmethod
    def of(cls, fits: Mapping[str, Sampled], effort: float, leave_out: Any) -> "Rivals":
        loo, marginals = compare(fits, leave_out), {name: marginal_of(fit, effort) for name, fit in fits.items()}
        best, *others = names = sorted(fits, key=lambda name: -marginals[name].value)
        findings = {name: bayes_factor(fits[best], fits[name], names=(best, name), effort=effort) for name in others}
        table = pd.DataFrame(
            [(name, *marginals[name][:2]) for name in names], columns=["model", "log_marginal", "mcse"]
        )
        table = table.assign(
            log_bf_diff=table["log_marginal"] - marginals[best].value,
            probability=softmax(table["log_marginal"]),
            reliable=[findings[name].reliable for name in (others[0], *others)],
        )
        for fit in fits.values():
            table = fit.flagged(table)
        return cls(fits, table, findings, loo)

    @property
    def prediction(self) -> str:
        """What cross-validation says."""
        best, second = self.loo.iloc[0], self.loo.iloc[1]
        clearly = "clearly" if -second.elpd_diff > 2 * second.se_diff else "not clearly"
        doubt = "" if second.reliable else " That estimate is unreliable."
        return (
            f"In cross-validation {best.model} predicts best, {clearly} better than {second.model}: by "
            f"{-second.elpd_diff:.1f}, with a standard error of {second.se_diff:.1f}.{doubt}"
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        curves = [found.sensitivity.assign(against=name) for name, found in self.findings.items()]
        return {"bayes_factors": self.evidence, "sensitivity": pd.concat(curves), "loo": self.loo}

"""One model's maximum-likelihood fit: its table, and how well it describes the data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.errors import counted
from bayesmeta.frequentist import uncertainty
from bayesmeta.frequentist.likelihood_ratio import Side, Test
from bayesmeta.frequentist.structure import free_categories, parameter_counts
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.sampling import checked_seed
from bayesmeta.results.finding import Finding

LEVEL = 0.05


def criteria(log_likelihood: Any, parameters: Any, trials: Any) -> dict[str, Any]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return {"aic": 2 * parameters - 2 * log_likelihood, "bic": np.log(trials) * parameters - 2 * log_likelihood}


def reported(name: str, statistic: float, df: float, p: float) -> str:
    """As in `G²(3) = 2.84, p = .418`."""
    shown = "" if np.isnan(p) else ", p < .001" if p < 0.001 else f", p = {p:.3f}".replace("0.", ".")
    return f"{name}({df:.0f}) = {statistic:.2f}{shown}"


@dataclass(frozen=True, eq=False)
class Assessed:
    """Maxima with their statistics, which belong to a problem: one cell, or several that share a value."""

    maxima: Maxima

    @cached_property
    def parameters(self) -> np.ndarray:
        return parameter_counts(self.maxima.cases)

    @cached_property
    def trials(self) -> np.ndarray:
        return np.bincount(self.maxima.cases.problem, self.maxima.cases.trials.sum(axis=1))

    @cached_property
    def log_likelihood(self) -> np.ndarray:
        return np.bincount(self.maxima.cases.problem, self.maxima.found.log_likelihood)

    @cached_property
    def test(self) -> Test:
        cases, found = self.maxima.cases, self.maxima.found
        df = np.bincount(cases.problem, free_categories(cases)) - self.parameters
        return Test(Side(cases, found.t), None, cases.problem, df, found.is_irregular)

    @property
    def totals(self) -> dict[str, Any]:
        fit = {"log_likelihood": float(self.log_likelihood.sum()), "parameters": int(self.parameters.sum())}
        df, trials = self.test.df.sum(), self.trials.sum()
        misfit = {"g_squared": float(self.test.observed.sum()), "df": df if np.isnan(df) else int(df)}
        return fit | misfit | {name: float(value) for name, value in criteria(**fit, trials=trials).items()}

    def table(self, intervals: bool, bootstrap: int | None, seed: int) -> pd.DataFrame:
        """A row per unit. A problem's statistics stand in its first row, so that a column's sum is the total."""
        maxima, test = self.maxima, self.test
        outcome = test.by_case(
            0 if maxima.cases.family.is_continuous else bootstrap, np.random.default_rng(checked_seed(seed))
        )
        statistics = {"g_squared": test.observed, "df": test.df, "p_value": outcome.p, "p_from": outcome.source}
        by_problem = pd.DataFrame(
            statistics | criteria(self.log_likelihood, self.parameters, self.trials),
            np.flatnonzero(maxima.cases.is_first),
        )
        errors, table = uncertainty.standard_errors(maxima), maxima.table
        more = dict(by_problem.reindex(table.index).fillna({"p_from": ""}).items())
        more |= {f"{name}_se": error for name, error in errors.items()}
        for name, (lower, upper) in uncertainty.intervals(maxima, errors).items() if intervals else ():
            more |= {f"{name}_lower": lower, f"{name}_upper": upper}
        added = pd.DataFrame({f"{name}{'_' * (name in table)}": column for name, column in more.items()})
        return pd.concat([table, added], axis=1)

    def _frequencies(self) -> pd.DataFrame:
        cases, labels = self.maxima.cases, self.maxima.labels
        unit, category = np.nonzero(cases.trials[:, cases.family.tree_of])
        responses = pd.DataFrame(cases.family.categories).iloc[category].reset_index(drop=True)
        counts = {"observed": cases.counts.astype(int), "expected": cases.expected(self.maxima.found.t)}
        table = labels[["participant", "cell"]].iloc[unit].reset_index(drop=True).join(responses)
        return table.assign(**{name: values[unit, category] for name, values in counts.items()})

    def finding(self, bootstrap: int | None, seed: int) -> Finding:
        totals, title = self.totals, "Goodness of fit"
        summed = "" if self.maxima.pool or self.maxima.data.n_participants == 1 else ", summed over participants"
        scores = (
            f"AIC = {totals['aic']:.2f} and BIC = {totals['bic']:.2f}, for "
            f"{counted(totals['parameters'], 'parameter')} and {counted(self.trials.sum(), 'trial')}."
        )
        if self.maxima.cases.family.is_continuous:
            sentence = f"Continuous ratings have no G²; to get one, cut them into bins with levels. {scores}"
            return Finding(title, "untested", sentence, totals | {"p_value": np.nan, "p_from": ""})
        outcome = self.test.summed(bootstrap, np.random.default_rng(checked_seed(seed)))
        p, tables = float(outcome.p), {"frequencies": self._frequencies()}
        verdict = "untested" if np.isnan(p) else "fits" if p >= LEVEL else "misfit"
        lead = {
            "untested": "No degree of freedom is left to test the fit",
            "fits": "The model describes the data",
        }
        statistic = reported("G²", totals["g_squared"], totals["df"], p)
        parts = [
            f"{lead.get(verdict, 'The model misses something in the data')}: {statistic}{summed}.",
            outcome.sentence,
        ]
        values = totals | {"p_value": p, "p_from": str(outcome.source), "bootstrap": outcome.samples}
        return Finding(title, verdict, " ".join(filter(None, [*parts, scores])), values, tables)


def with_own_errors(summary: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A summary of one row per cell, with that row's standard errors and intervals."""
    by_cell, keys = table.set_index("cell"), list(zip(summary["parameter"], summary["cell"], strict=True))
    ends = {"sd": "se", "lower": "lower", "upper": "upper"}
    return summary.assign(
        **{to: [by_cell.loc[cell, f"{name}_{end}"] for name, cell in keys] for to, end in ends.items()}
    )

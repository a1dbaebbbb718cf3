"""Parameter recovery: estimates beside the values that generated the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels
from bayesmeta.errors import InputError, listed
from bayesmeta.fit import Fit
from bayesmeta.model import Model
from bayesmeta.options import check_names
from bayesmeta.posterior.cases import check_separable
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.results.finding import Finding
from bayesmeta.simulation import Trials, respond
from bayesmeta.studies.plans import Plan, Size, make_plan, sizes
from bayesmeta.studies.runner import Replicate, Running, Tables, Task, run
from bayesmeta.studies.sources import Stated

METHODS = ("ml", "hierarchical")
# Recovery counts as good above the first correlation, and excellent above the second.
_GOOD, _EXCELLENT = 0.75, 0.9
_SIZE, _CASE = ["participants", "trials"], ["participant", "cell", "parameter"]


@dataclass(frozen=True, eq=False)
class _Recovery(Task):
    plan: Plan
    size: Size
    methods: tuple[str, ...]

    @property
    def labels(self) -> dict[str, Any]:
        return self.size.labels

    @property
    def samples(self) -> bool:
        return "hierarchical" in self.methods

    def _simulate(self, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray, Model]:
        source = self.plan.source
        units, t = source.people(self.size.participants, rng)
        return units, t, self.plan.model(respond(source.family, units, t, self.size.trials, rng))

    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        model = self._simulate(rng)[2]
        if "ml" in self.methods:
            check_separable(model.design, model.data)
        return [model]

    def _group(self, fit: Fit, units: pd.DataFrame) -> pd.DataFrame:
        """Group estimates beside the stated values. A parameter that has a range has none."""
        source, table = self.plan.source, fit.summary().rename(columns={"mean": "estimate"})
        assert isinstance(source, Stated)
        true, factors = source.family.natural(source.population.centre(units)), fit.model.groups.factors
        table["true"] = [
            true[name][np.array(cell_labels(units, factors[name])) == cell].mean() if name in true else np.nan
            for name, cell in zip(table["parameter"], table["cell"], strict=True)
        ]
        return table[["parameter", "cell", "true", "estimate", "lower", "upper"]].dropna(subset="true")

    def run(self, replicate: Replicate) -> Tables:
        units, t, model = self._simulate(replicate.rng)
        true = self.plan.source.family.natural(t)
        names = [name for name in dict.fromkeys(model.groups.rows["parameter"]) if name in true]
        ids = {"participant": units["participant"].astype("str"), "cell": cell_labels(units, model.data.roles.factors)}
        truth = pd.DataFrame(ids | true).melt(list(ids), names, "parameter", "true")
        tables, parts = {}, []
        for method in self.methods:
            if method == "ml":
                found = Maxima.of(model).table
            else:
                fit = replicate.fit(model)
                found, tables["group_estimates"] = fit.participants(), self._group(fit, units)
            found = found.melt(list(ids), names, "parameter", "estimate")
            parts.append(truth.merge(found, "left", _CASE).assign(method=method))
        return {"estimates": pd.concat(parts), **tables}


def _accuracy(rows: pd.DataFrame) -> dict[str, Any]:
    known = rows.dropna(subset="estimate")
    error = known["estimate"] - known["true"]
    varies = len(known) > 2 and min(np.ptp(known["true"]), np.ptp(known["estimate"])) > 1e-9
    r = known["true"].corr(known["estimate"]) if varies else np.nan
    return {"r": r, "bias": error.mean(), "rmse": (error**2).mean() ** 0.5, "undetermined": len(rows) - len(known)}


def _summarised(table: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    groups = table.groupby(by, sort=False)
    return pd.DataFrame([dict(zip(by, key, strict=True)) | _accuracy(rows) | {"n": len(rows)} for key, rows in groups])


def _gain(estimates: pd.DataFrame) -> pd.DataFrame:
    """Each method's error on the cases that both determine, and the share by which the hierarchy lowers it."""
    cases = estimates.set_index([*_SIZE, "replicate", *_CASE])
    squared = {m: ((cases["estimate"] - cases["true"]) ** 2)[cases["method"] == m] for m in METHODS}
    rmse = pd.DataFrame(squared).dropna().groupby([*_SIZE, "parameter"], sort=False).mean() ** 0.5
    return rmse.add_prefix("rmse_").assign(reduction=1 - rmse["hierarchical"] / rmse["ml"]).reset_index()


def _group_summary(table: pd.DataFrame) -> pd.DataFrame:
    by, inside = [*_SIZE, "parameter", "cell"], table["true"].between(table["lower"], table["upper"])
    found = table.assign(coverage=inside).groupby(by, sort=False)[["true", "coverage"]].mean().reset_index()
    return found.merge(_summarised(table, by)[[*by, "bias", "rmse"]])


def _conclusion(summary: pd.DataFrame) -> tuple[str, str]:
    """For the largest design, by the better method."""
    largest = summary[(summary[_SIZE] == summary[_SIZE].max()).all(axis=1)].dropna(subset="r")
    if not len(largest):
        return "undetermined", "True values or estimates do not vary, so they have no correlation."
    worst = largest.loc[largest.groupby("method", sort=False)["r"].idxmin()]
    lowest = listed(f"{row.r:.2f} for {row.parameter} ({row.method})" for row in worst.itertuples())
    sentence = (
        f"With {worst['participants'].iloc[0]} participants and {worst['trials'].iloc[0]} trials, the lowest "
        f"correlation of participants' estimates with their true values is {lowest}."
    )
    best = worst["r"].max()
    return "excellent" if best > _EXCELLENT else "good" if best > _GOOD else "poor", sentence


def recovery(
    model: Any,
    values: Mapping[str, Any] | None = None,
    *,
    participants: int | Iterable[int],
    trials: Trials | Iterable[Trials],
    methods: str | Sequence[str] | None = None,
    **options: Any,
) -> Finding:
    """How well participants' and groups' values are recovered, for every combination of participants and trials.

    Parameters
    ----------
    model, values
        As in `simulate`.
    methods
        `ml`, `hierarchical` or both, which then fit the same data. To `ml`, each participant is a data set. The
        default is both, unless the model holds a parameter common to all participants.
    options
        `sd`, `ranges`, `within`, `between` and `stability` as in `simulate`; the model's options; and those
        that `bayesmeta.studies` lists.
    """
    running, options = Running.split(options)
    if isinstance(model, Fit):
        raise InputError("Recovery starts from stated values. Take them from the fit's summary().")
    plan = make_plan(model, options | {"values": values})
    if methods is None:
        is_tied = plan.spec.common or any(parameter.common for parameter in plan.spec.family.parameters)
        methods = METHODS[1:] if is_tied else METHODS
    methods = [methods] if isinstance(methods, str) else list(methods)
    check_names(methods or [""], METHODS, "method", "recovery")
    chosen = tuple(method for method in METHODS if method in methods)
    if type(plan.source.family) is not type(plan.spec.family):
        raise InputError(f"The {plan.source.family.title} only generates data, so there is nothing to recover.")
    results = run([_Recovery(plan, size, chosen) for size in sizes(participants, trials)], running)
    if not results.tables:
        return results.all_failed("Parameter recovery")
    estimates = results.tables["estimates"]
    tables = {"summary": _summarised(estimates, [*_SIZE, "parameter", "method"])}
    if chosen == METHODS:
        tables["gain"] = _gain(estimates)
    if "group_estimates" in results.tables:
        tables["group"] = _group_summary(results.tables["group_estimates"])
    verdict, sentence = _conclusion(tables["summary"])
    return results.finding("Parameter recovery", verdict, sentence, tables | results.tables, "they are included")

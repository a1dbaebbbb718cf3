"""Model recovery: how often the model that generated the data is the one chosen."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError, listed
from bayesmeta.families.likelihood import measure_of
from bayesmeta.fit import Fit
from bayesmeta.frequentist.goodness import criteria
from bayesmeta.model import Model
from bayesmeta.options import check_names
from bayesmeta.posterior.cases import check_separable
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.results.comparison import compare
from bayesmeta.results.finding import Finding
from bayesmeta.simulation import Trials
from bayesmeta.studies.plans import TRUTH, Plan, Size, generating_type, make_plan, model_options, sizes
from bayesmeta.studies.runner import DONE, FAILED, UNCONVERGED, Replicate, Running, Tables, Task, run
from bayesmeta.studies.shares import COUNTED_APART, shares

_RECOVERED = 0.8


def _information_criterion(model: Model, criterion: str) -> float:
    """AIC or BIC, summed over participants."""
    data = model.data
    trials = np.bincount(data.person[data.observations.unit], data.observations.trials)
    best = np.bincount(data.person[(maxima := Maxima.of(model)).units], maxima.found.log_likelihood, len(trials))
    return float(criteria(best, len(model.design.slots), np.maximum(trials, 1))[criterion].sum())


@dataclass(frozen=True, eq=False)
class _Choice(Task):
    plans: Mapping[str, Plan]
    generating: str
    size: Size
    criterion: str

    @property
    def labels(self) -> dict[str, Any]:
        return self.size.labels | {"generating": self.generating}

    @property
    def samples(self) -> bool:
        return self.criterion == "loo"

    def _models(self, rng: np.random.Generator) -> dict[str, Model]:
        table = self.plans[self.generating].source.table(*self.size, rng)
        return {name: plan.model(table) for name, plan in self.plans.items()}

    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        models = self._models(rng)
        seen = {
            name: f"{fitted.data.n_trials} trials in {measure_of(fitted.family)}" for name, fitted in models.items()
        }
        if len(set(seen.values())) > 1:
            found = listed(f"{name}: {description}" for name, description in seen.items())
            raise InputError(f"These models predict different things ({found}). Give them the same scale and levels.")
        for model in () if self.samples else models.values():
            check_separable(model.design, model.data)
        return list(models.values())

    def run(self, replicate: Replicate) -> Tables:
        models = self._models(replicate.rng)
        if self.samples:
            found = compare({name: replicate.fit(model) for name, model in models.items()})
            scores = found[["model", "high_k"]].assign(score=-2 * found["elpd"])
        else:
            found = pd.Series({name: _information_criterion(model, self.criterion) for name, model in models.items()})
            scores = found.sort_values(kind="stable").rename_axis("model").reset_index(name="score")
        outcome = {"chosen": scores["model"].iloc[0], "margin": scores["score"].iloc[1] - scores["score"].iloc[0]}
        return {"outcomes": pd.DataFrame([outcome]), "scores": scores}


def _plans(models: Mapping[str, Any], common: Mapping[str, Any]) -> dict[str, Plan]:
    if not isinstance(models, Mapping) or len(models) < 2 or {DONE, UNCONVERGED, FAILED} & set(models):
        raise InputError(
            "Give two or more models by name, as in {'first': {'model': ..., 'values': ...}, 'second': ...}."
        )
    plans, known = {}, dict(TRUTH)
    for name, entry in models.items():
        settings = {"model": entry} if isinstance(entry, Fit) else entry
        if not isinstance(settings, Mapping) or "model" not in settings:
            raise InputError(f"{name} must be a pilot fit, or a mapping with its model, values and options.")
        known |= (takes := model_options(generating_type(settings["model"])))
        given = {key: value for key, value in common.items() if key in takes or key in TRUTH} | dict(settings)
        plans[str(name)] = make_plan(given.pop("model"), given)
    check_names(common, known, "option", "model_recovery")
    return plans


def model_recovery(
    models: Mapping[str, Any],
    *,
    participants: int | Iterable[int],
    trials: Trials | Iterable[Trials],
    criterion: str = "loo",
    **options: Any,
) -> Finding:
    """Simulate from each model in turn, fit them all, and count which is chosen.

    Parameters
    ----------
    models
        By name, each a pilot `Fit`, or a mapping with `model`, `values` and its own options as in `simulate`.
    criterion
        `loo` compares hierarchical fits. `aic` and `bic` are summed over participants' maximum likelihoods.
    options
        Options for every model that takes them, and those that `bayesmeta.studies` lists.
    """
    running, options = Running.split(options)
    check_names([criterion], ["loo", "aic", "bic"], "choice", "criterion")
    plans = _plans(models, options)
    results = run(
        [_Choice(plans, name, size, criterion) for size in sizes(participants, trials) for name in plans], running
    )
    summary = shares(results, "chosen", list(plans))
    right = summary[summary["generating"] == summary["chosen"]].tail(len(plans))
    sentence = (
        f"With {right['participants'].iloc[0]} participants and {right['trials'].iloc[0]} trials, {criterion.upper()} "
        f"chooses the generating model in {listed((f'{r.share:.0%} for {r.chosen}' for r in right.itertuples()), 30)}."
    )
    verdict = "recovered" if (right["share"] >= _RECOVERED).all() else "confused"
    tables = {"summary": summary, **results.tables}
    return results.finding("Model recovery", verdict, sentence, tables, COUNTED_APART, criterion=criterion)

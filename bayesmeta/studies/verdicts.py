"""Power: the chance of each verdict, by the number of participants and trials."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.evidence.constraints import parse_constraints
from bayesmeta.model import Model
from bayesmeta.options import options_of
from bayesmeta.results.finding import Finding
from bayesmeta.simulation import Trials, check_count
from bayesmeta.studies.plans import Plan, Size, make_plan, sizes
from bayesmeta.studies.runner import Replicate, Running, Tables, Task, run
from bayesmeta.studies.shares import COUNTED_APART, shares
from bayesmeta.studies.sources import Stated


def _own_test(model: Model) -> Finding:
    if (found := model.family.verdict(model.data)) is None:
        raise InputError(
            f"The {model.family.title} has no verdict of its own. Give a hypothesis, or analysis='critical-test'."
        )
    return found


@dataclass(frozen=True, eq=False)
class _Verdict(Task):
    plan: Plan
    size: Size
    hypothesis: str | None
    runs: int

    @property
    def labels(self) -> dict[str, Any]:
        return self.size.labels

    @property
    def samples(self) -> bool:
        return self.hypothesis is not None

    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        model = self.plan.model(self.plan.source.table(*self.size, rng))
        if self.hypothesis is None:
            _own_test(model)
            return []
        parse_constraints(self.hypothesis, model.design)
        return [model]

    def run(self, replicate: Replicate) -> Tables:
        model = self.plan.model(self.plan.source.table(*self.size, replicate.rng))
        if self.hypothesis is None:
            found, figures = _own_test(model), ["log_bf_2ht_over_sdt"]
        else:
            found = replicate.fit(model).hypothesis(self.hypothesis, runs=self.runs)
            figures = ["log_bf_complement", "complement_bound"]
        row = {"verdict": found.verdict, **{name: found.values[name] for name in figures}}
        return {"outcomes": pd.DataFrame([row | {"fitted": model.data.n_participants}])}


def _conclusion(summary: pd.DataFrame, decisive: list[str], goal: float) -> tuple[str, str]:
    """Follow the decisive verdict that is most frequent, to the fewest trials in all that give it often enough."""
    leading = summary[summary["verdict"].isin(decisive)].groupby("verdict", sort=False)["count"].sum().idxmax()
    rows = summary[summary["verdict"] == leading]
    enough = rows[rows["share"] >= goal]
    row = rows.loc[(enough["participants"] * enough["trials"]).idxmin() if len(enough) else rows["share"].idxmax()]
    figures = (
        f"{row['participants']} participants and {row['trials']} trials, with {row['share']:.0%} "
        f"(95% interval {row['lower']:.0%} to {row['upper']:.0%})"
    )
    aim = f"the verdict '{leading}' in {goal:.0%} of experiments"
    if len(enough):
        return "enough", f"The smallest design tried that gives {aim} is {figures}."
    return "not enough", f"No design tried gives {aim}. The best is {figures}."


def power(
    model: Any,
    values: Mapping[str, Any] | None = None,
    *,
    participants: int | Iterable[int],
    trials: Trials | Iterable[Trials],
    hypothesis: str | None = None,
    analysis: Any = None,
    goal: float = 0.8,
    runs: int = 0,
    **options: Any,
) -> Finding:
    """The chance of each verdict, for every combination of participants and trials.

    Parameters
    ----------
    model, values
        What generates the data: a model and its values as in `simulate`, or a pilot `Fit` alone.
    trials
        Trials per participant and within cell.
    hypothesis, runs
        As in `Fit.hypothesis`. Without one, the verdict is that of the critical or the ranking test.
    analysis
        The model that analyses the data, if it is another: a class, a name, or a mapping of `model` and options.
    goal
        The share of experiments that counts as enough.
    options
        `sd`, `ranges`, `within`, `between` and `stability` as in `simulate`; the models' options; and those
        that `bayesmeta.studies` lists.
    """
    running, options = Running.split(options)
    if not (isinstance(goal, int | float) and 0 < goal <= 1):
        raise InputError(f"goal is a share from 0 to 1, not {goal!r}.")
    if not isinstance(hypothesis, str | None):
        raise InputError(f"hypothesis is one piece of text, not {hypothesis!r}. Join constraints with 'and'.")
    plan, runs = make_plan(model, options | {"values": values}, analysis), check_count("runs", runs, 0)
    results = run([_Verdict(plan, size, hypothesis, runs) for size in sizes(participants, trials)], running)
    decisive = ["sdt", "2ht"] if hypothesis is None else ["supported", "rejected"]
    summary = shares(results, "verdict", [*decisive, "inconclusive"])
    verdict, sentence = _conclusion(summary, decisive, goal)
    outcomes = results.tables.get("outcomes", pd.DataFrame())
    if "complement_bound" in outcomes and (
        unresolved := ((outcomes["verdict"] == "inconclusive") & outcomes["complement_bound"].notna()).sum()
    ):
        sentence += f" {unresolved} inconclusive verdicts rest on a bound, and may be decided with a larger runs."
    if "screen" in options_of(plan.source.family):
        counted = "only errors" if isinstance(plan.source, Stated) else "every kind of trial in the pilot's data"
        sentence += f" Participants are those who pass the screening, and trials count {counted}."
    title = "Power" if hypothesis is None else f"Power for {hypothesis}"
    return results.finding(title, verdict, sentence, {"summary": summary, **results.tables}, COUNTED_APART)

"""Power: the chance of each verdict, by the number of participants and trials."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.catalogue import tested_by
from bayesmeta.errors import InputError
from bayesmeta.evidence.constraints import parse_constraints
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.families.base import Family
from bayesmeta.model import Model
from bayesmeta.options import check_count, check_expected_difference
from bayesmeta.results.finding import Finding
from bayesmeta.simulation import Trials
from bayesmeta.studies.nulls import false_claim, without_effect
from bayesmeta.studies.plans import Plan, Size, generating_type, make_plan, sizes
from bayesmeta.studies.runner import DONE, Replicate, Results, Running, Tables, Task, run
from bayesmeta.studies.shares import COUNTED_APART, shares, wilson
from bayesmeta.studies.sources import Stated

_DESIGN = ["participants", "trials"]
_RATE = {"share": "false_positive_rate", "lower": "false_positive_lower", "upper": "false_positive_upper"}
# A design is not enough if its false-positive rate is known to be above this.
_MOST_FALSE = 0.05
_RUNS_IF_UNDECIDED = 4


def _test_of(family: Family) -> TheoryTest:
    if not isinstance(family, TheoryTest):
        raise InputError(f"The {family.title} has no verdict of its own. Give a hypothesis, or a test as analysis.")
    return family


@dataclass(frozen=True, eq=False)
class _Verdict(Task):
    """Its table `false_positives` says whether a `verdict` was `reached` on like data for which it is false."""

    plan: Plan
    size: Size
    hypothesis: str | None
    runs: int | None
    expected_difference: float | None

    @property
    def labels(self) -> dict[str, Any]:
        return self.size.labels

    @property
    def samples(self) -> bool:
        return self.hypothesis is not None

    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        model = self.plan.model(self.plan.source.table(*self.size, rng))
        if self.hypothesis is None:
            _test_of(model.family)
            return []
        parse_constraints(self.hypothesis, model.design)
        return [model]

    def _tested(self, replicate: Replicate, model: Model, text: str) -> Finding:
        test = partial(replicate.fit(model).hypothesis, text, expected_difference=self.expected_difference)
        found = test(runs=self.runs or 0)
        undecided = self.runs is None and found.verdict == "inconclusive" and found.verdict_bound
        return test(runs=_RUNS_IF_UNDECIDED) if undecided else found

    def run(self, replicate: Replicate) -> Tables:
        source, false = self.plan.source, dict[str, bool]()
        model = self.plan.model(source.table(*self.size, replicate.rng))
        if self.hypothesis is None:
            row, false = _test_of(model.family).planned(model.data, replicate.rng)
        else:
            found, constraints = (
                self._tested(replicate, model, self.hypothesis),
                parse_constraints(self.hypothesis, model.design),
            )
            figures = ["log_bf_verdict", "verdict_bound", "log_bf_complement", "complement_bound"]
            row = {"verdict": found.verdict} | {name: found.values[name] for name in figures}
            if edit := without_effect(model, constraints, source.family):
                null, claim = self.plan.model(source.table(*self.size, replicate.rng, edit)), false_claim(constraints)
                false = {claim: self._tested(replicate, null, self.hypothesis).verdict == claim}
        return {
            "outcomes": pd.DataFrame([row | {"fitted": model.data.n_participants}]),
            "false_positives": pd.DataFrame(false.items(), columns=["verdict", "reached"]),
        }


def _false_positive_rates(results: Results) -> pd.DataFrame:
    """By design and verdict, among the replicates whose fits converged."""
    keys = [*_DESIGN, "verdict"]
    table = results.tables.get("false_positives", pd.DataFrame(columns=[*keys, "reached", "status"]))
    counts = table[table["status"] == DONE].groupby(keys)["reached"].agg(["sum", "size"]).astype(float)
    return wilson(counts["sum"], counts["size"]).rename(columns=_RATE)


def _with_interval(share: float, lower: float, upper: float) -> str:
    return f"{share:.0%} (95% interval {lower:.0%} to {upper:.0%})"


def _conclusion(summary: pd.DataFrame, decisive: list[str], goal: float, has_test: bool) -> tuple[str, str, float]:
    """Follow the decisive verdict that is most frequent, to the fewest trials in all that surely give it often enough.

    Returns the verdict on the designs, its sentence, and the false-positive rate of the design that it names.
    """
    leading = summary[summary["verdict"].isin(decisive)].groupby("verdict", sort=False)["count"].sum().idxmax()
    rows = summary[summary["verdict"] == leading]
    enough = rows[(rows["lower"] >= goal) & ~(rows[_RATE["lower"]] > _MOST_FALSE)]
    row = rows.loc[(enough["participants"] * enough["trials"]).idxmin() if len(enough) else rows["share"].idxmax()]
    figures = f"{row['participants']} participants and {row['trials']} trials, with {_with_interval(*row[list(_RATE)])}"
    aim = f"the verdict '{leading}' in {goal:.0%} of experiments"
    if len(enough):
        sentence = f"The smallest design tried whose whole interval gives {aim} is {figures}."
    elif row["lower"] >= goal:
        sentence = f"No design tried gives {aim} with few enough false positives. The best is {figures}."
    else:
        sentence = f"No design tried is sure to give {aim}. The best is {figures}."
        sentence += " More replicates would narrow that interval." * bool(row["share"] >= goal)
    rated = summary[(summary[_DESIGN] == row[_DESIGN]).all(axis=1)].dropna(subset=_RATE["share"])
    verdict = "enough" if len(enough) else "not enough"
    if not len(rated):
        return verdict, f"{sentence} Its false-positive rate is not known.", np.nan
    false = rated.loc[(rated["verdict"] == leading).idxmax()]
    truth = "the other account true" if has_test else "no true difference"
    rate = _with_interval(*false[list(_RATE.values())])
    sentence += f" With {truth}, that design says '{false['verdict']}' in {rate}: its false-positive rate."
    return verdict, sentence, false[_RATE["share"]]


def power(
    model: Any,
    values: Mapping[str, Any] | None = None,
    *,
    participants: int | Iterable[int],
    trials: Trials | Iterable[Trials],
    hypothesis: str | None = None,
    analysis: Any = None,
    goal: float = 0.8,
    runs: int | None = None,
    expected_difference: float | None = None,
    **options: Any,
) -> Finding:
    """The chance of each verdict, and of a false positive, for every combination of participants and trials.

    Parameters
    ----------
    model, values
        What generates the data: a model and its values as in `simulate`, or a pilot `Fit` alone.
    trials
        Trials per participant and within cell.
    hypothesis, runs, expected_difference
        As in `Fit.hypothesis`. Without one, the verdict is the model's own, if it is a test. By default
        there are extra runs only where a bound leaves the verdict open.
    analysis
        The model that analyses the data, if it is another: a class, a name, or a mapping of `model` and options.
    goal
        The share of experiments that a design's whole interval must reach.
    options
        `sd`, `ranges`, `within`, `between` and `stability` as in `simulate`; the models' options; and those
        that `bayesmeta.studies` lists.
    """
    running, options = Running.split(options)
    if not (isinstance(goal, int | float) and 0 < goal <= 1):
        raise InputError(f"goal is a share from 0 to 1, not {goal!r}.")
    if not isinstance(hypothesis, str | None):
        raise InputError(f"hypothesis is one piece of text, not {hypothesis!r}. Join constraints with 'and'.")
    check_expected_difference(expected_difference)
    if hypothesis is None and (analysis is None or isinstance(analysis, Mapping)):
        analysis = {"model": tested_by(generating_type(model)), **(analysis or {})}
    plan, runs = make_plan(model, options | {"values": values}, analysis), runs and check_count("runs", runs, 0)
    tasks = [_Verdict(plan, size, hypothesis, runs, expected_difference) for size in sizes(participants, trials)]
    decisive = [*_test_of(plan.spec.family).theories] if hypothesis is None else ["supported", "rejected"]
    results = run(tasks, running)
    summary = shares(results, "verdict", [*decisive, "inconclusive"])
    summary = summary.join(_false_positive_rates(results), on=[*_DESIGN, "verdict"])
    verdict, sentence, false_positive_rate = _conclusion(summary, decisive, goal, hypothesis is None)
    outcomes = results.tables.get("outcomes", pd.DataFrame())
    if "verdict_bound" in outcomes and (
        unresolved := ((outcomes["verdict"] == "inconclusive") & outcomes["verdict_bound"].notna()).sum()
    ):
        sentence += f" {unresolved} inconclusive verdicts rest on a bound, and may be decided with a larger runs."
    if isinstance(plan.source.family, TheoryTest):
        counted = "only errors" if isinstance(plan.source, Stated) else "every kind of trial in the pilot's data"
        sentence += f" {plan.source.family.own_data_note.format(counted)}"
    title = "Power" if hypothesis is None else f"Power for {hypothesis}"
    tables = {"summary": summary, **results.tables}
    return results.finding(title, verdict, sentence, tables, COUNTED_APART, false_positive_rate=false_positive_rate)

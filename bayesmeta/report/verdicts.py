"""The head of the report: the answer in plain words, and whether it can be trusted."""

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from scipy.special import ndtri

from bayesmeta.errors import counted
from bayesmeta.report.blocks import interval, number
from bayesmeta.results import estimates
from bayesmeta.results.display import caveats
from bayesmeta.results.estimates import main_parameters

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis
    from bayesmeta.posterior.sampled import Sampled

_MOST_LISTED, _LEVEL = 8, 0.05
_REMEDY = "Allow more draws (max_draws), or ask less of the data: fix or tie parameters, or use fewer factors."


class Answer(NamedTuple):
    lead: str
    detail: str = ""
    points: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Answer":
        """Its first sentence leads."""
        lead, stop, rest = text.partition(". ")
        return cls(lead + stop.strip(), rest)


class Trust(NamedTuple):
    """`level` is good, caution or bad. Each reason is a level and a sentence."""

    level: str
    lead: str
    reasons: list[tuple[str, str]]


def _named(fit: "Sampled", name: str) -> str:
    for parameter in fit.model.family.parameters:
        if name in parameter.elements:
            return f"{name} ({parameter.meaning}{'; see the note below' * bool(parameter.caveat)})"
    return name


def _listed(points: list[str]) -> tuple[str, ...]:
    rest = len(points) - _MOST_LISTED
    return (*points[:_MOST_LISTED], *[f"The tables below have the other {rest}."] * (rest > 0))


def _difference(fit: "Sampled", row: Any) -> str:
    name, units = _named(fit, row.parameter), fit.model.data.units
    levels = units[row.factor].cat.categories if row.factor in fit.model.design.factors else ()
    for early, late in itertools.combinations(levels, 2):
        if row.contrast == f"{late} - {early}":
            high, low = (late, early) if row.mean > 0 else (early, late)
            ends = sorted((abs(row.lower), abs(row.upper)))
            size = f"{number(abs(row.mean))} {interval(*ends)}"
            return f"{name} is higher for {row.factor} “{high}” than “{low}”, by {size}."
    return f"{name} shows the interaction {row.contrast}: {number(row.mean)} {interval(row.lower, row.upper)}."


def _differences(analysis: "Analysis") -> Answer:
    """What stands out among all the comparisons, apart from those of parameters that are not to be interpreted."""
    fit = analysis.fit
    doubtful = [name for parameter in fit.model.family.parameters if parameter.caveat for name in parameter.elements]
    table = analysis.contrasts[~analysis.contrasts["parameter"].isin(doubtful)]
    alone, main = (table["lower"] > 0) | (table["upper"] < 0), main_parameters(fit, table["parameter"])
    clear = table[alone & (table["mean"].abs() > table["sd"] * ndtri(1 - _LEVEL / 2 / max(len(table), 1)))]
    allowing = f"allowing for the {len(table)} comparisons made" if len(table) > 1 else "in the one comparison made"
    others = (
        f" The 95% interval of {counted(alone.sum() - len(clear), 'further difference')} excludes zero, as chance "
        "can bring about among so many. If you predicted one, test it as a hypothesis."
    ) * bool(alone.sum() > len(clear))
    if clear.empty:
        return Answer(
            f"No parameter clearly differs between conditions, {allowing}.",
            f"That does not show that there is no difference: the intervals say how large one could still be.{others}",
        )
    rows = sorted(clear.itertuples(), key=lambda row: row.parameter not in main)
    return Answer(
        f"The conditions differ in {len(clear)} of {counted(len(table), 'comparison')}.",
        f"These stand out at the {_LEVEL:.0%} level, {allowing} (Bonferroni). Brackets hold 95% intervals.{others}",
        _listed([_difference(fit, row) for row in rows]),
    )


def _value(name: str, row: Any) -> str:
    return f"{name} is {number(row.mean)} {interval(row.lower, row.upper)}{f' for {row.cell}' if row.cell else ''}."


def _estimates(fit: "Sampled") -> Answer:
    table = estimates.summary(fit)[fit.model.groups.over_studies]
    shown = table[table["parameter"].isin(main_parameters(fit, table["parameter"]))]
    points = [_value(_named(fit, row.parameter), row) for row in shown.itertuples()]
    whose = "the median participant" if fit.model.data.n_participants > 1 else "the participant"
    return Answer(f"These values describe {whose}.", "The 95% intervals are in brackets.", _listed(points))


def answers(analysis: "Analysis") -> list[Answer]:
    """The tests that were asked for; then the differences between conditions, or failing both the estimates."""
    found = []
    for finding in filter(None, (analysis.evidence, *analysis.hypotheses)):
        found.append(Answer.of(finding.sentence.removeprefix(f"{analysis.fit.convergence} ")))
    if len(analysis.contrasts):
        found.append(_differences(analysis))
    found = found or [_estimates(analysis.fit)]
    if analysis.fit.additions.variables:
        points = [_value(row.parameter, row) for row in estimates.added(analysis.fit).itertuples()]
        found.append(
            Answer("These variables were added to the model.", "The 95% intervals are in brackets.", _listed(points))
        )
    return found


def trust(analysis: "Analysis") -> Trust:
    fit, check = analysis.fit, analysis.check
    reasons = [("good" if fit.converged else "bad", f"Sampling: {fit.convergence}")]
    if not fit.converged:
        reasons.append(("note", _REMEDY))
    elif check:
        reasons.append(("good" if check.verdict == "fits" else "caution", check.sentence))
    else:
        reasons.append(("caution", "Whether the model describes the data has not been checked."))
    for finding in filter(None, (analysis.evidence, *analysis.hypotheses)):
        if not all(value for name, value in finding.values.items() if name.endswith("reliable")):
            reasons.append(("caution", f"{finding.title}: a Bayes factor was not estimated well enough to report."))
    doubts = any(level == "caution" for level, _ in reasons)
    if analysis.loo and fit.converged and not analysis.loo.reliable:
        reasons.append(("note", "Cross-validation is unreliable here. That matters only for comparing models."))
    if left := int((~fit.model.data.fitted).sum()):
        reasons.append(("note", f"{left} of {len(fit.model.data.roster)} participants were left out; see Data."))
    reasons += [("note", "The checks do not cover data that were added in PyMC.")] * bool(fit.additions)
    reasons += [("note", caveat) for caveat in caveats(fit.model)]
    if not fit.converged:
        return Trust("bad", "No. The sampler did not converge, so no number on this page should be reported.", reasons)
    if doubts:
        return Trust("caution", "With caution. The sampler converged, but read the point marked below.", reasons)
    return Trust("good", "Yes, as far as the checks go. The sampler converged and no misfit was found.", reasons)

"""The head of the report: the answer in plain words, and whether it can be trusted."""

import itertools
from typing import TYPE_CHECKING, Any, NamedTuple

from bayesmeta.plots.parameters import main_parameters
from bayesmeta.report.blocks import interval, number
from bayesmeta.results.display import caveats

if TYPE_CHECKING:
    from bayesmeta.results.analysis import Analysis
    from bayesmeta.results.fit import Fit

_MOST_LISTED = 8
_REMEDY = "Allow more draws (max_draws), or ask less of the data: fix or tie parameters, or use fewer factors."


class Answer(NamedTuple):
    lead: str
    detail: str = ""
    points: tuple[str, ...] = ()


class Trust(NamedTuple):
    """`level` is good, caution or bad. Each reason is a level and a sentence."""

    level: str
    lead: str
    reasons: list[tuple[str, str]]


def _named(fit: "Fit", name: str) -> str:
    for own in fit.model.family.parameters:
        if name in own.elements:
            return f"{name} ({own.meaning}{'; see the note below' * bool(own.caveat)})"
    return name


def _listed(points: list[str]) -> tuple[str, ...]:
    rest = len(points) - _MOST_LISTED
    return (*points[:_MOST_LISTED], *[f"The tables below have the other {rest}."] * (rest > 0))


def _difference(fit: "Fit", row: Any) -> str:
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
    fit, table = analysis.fit, analysis.contrasts
    clear, main = table[(table["lower"] > 0) | (table["upper"] < 0)], main_parameters(fit, table)
    if clear.empty:
        return Answer(
            "No parameter clearly differs between conditions.",
            f"The 95% interval of each of the {len(table)} differences includes zero. That does not show that there "
            "is no difference: the intervals say how large one could still be.",
        )
    rows = sorted(clear.itertuples(), key=lambda row: row.parameter not in main)
    return Answer(
        f"The conditions appear to differ in {len(clear)} of {len(table)} comparisons.",
        "These have a 95% interval, in brackets, that excludes zero. Where nothing differs, about one comparison in "
        "twenty does so by chance.",
        _listed([_difference(fit, row) for row in rows]),
    )


def _estimates(fit: "Fit") -> Answer:
    table = fit.summary()[fit.model.groups.over_studies]
    points = [
        f"{_named(fit, row.parameter)} is {number(row.mean)} {interval(row.lower, row.upper)}"
        f"{f' for {row.cell}' if row.cell else ''}."
        for row in table[table["parameter"].isin(main_parameters(fit, table))].itertuples()
    ]
    whose = "the median participant" if fit.model.data.n_participants > 1 else "the participant"
    return Answer(f"These values describe {whose}.", "The 95% intervals are in brackets.", _listed(points))


def answers(analysis: "Analysis") -> list[Answer]:
    """The tests that were asked for; then the differences between conditions, or failing both the estimates."""
    found = []
    for finding in filter(None, (analysis.evidence, *analysis.hypotheses)):
        lead, stop, rest = finding.sentence.removeprefix(f"{analysis.fit.convergence} ").partition(". ")
        found.append(Answer(lead + stop.strip(), rest))
    if len(analysis.contrasts):
        found.append(_differences(analysis))
    return found or [_estimates(analysis.fit)]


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
    if analysis.loo and analysis.loo.high_k:
        reasons.append(("note", "Cross-validation is unreliable here. That matters only for comparing models."))
    if left := int((~fit.model.data.fitted).sum()):
        reasons.append(("note", f"{left} of {len(fit.model.data.roster)} participants were left out; see Data."))
    reasons += [("note", caveat) for caveat in caveats(fit.model)]
    if not fit.converged:
        return Trust("bad", "No. The sampler did not converge, so no number on this page should be reported.", reasons)
    if doubts:
        return Trust("caution", "With caution. The sampler converged, but read the point marked below.", reasons)
    return Trust("good", "Yes, as far as the checks go. The sampler converged and no misfit was found.", reasons)

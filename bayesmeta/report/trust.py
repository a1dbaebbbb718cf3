"""Whether the numbers on a page can be trusted."""

from collections.abc import Iterator
from typing import NamedTuple

from bayesmeta.data.doubts import SET_ASIDE
from bayesmeta.evidence.analysis import Analysis
from bayesmeta.posterior.convergence import LEAST_BFMI
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.prose.results import Results
from bayesmeta.results.display import caveats

_REMEDY = "Allow more draws (max_draws), or ask less of the data: fix or tie parameters, or use fewer factors."

#: A level, which is good, note, caution or bad, and a sentence.
type Reason = tuple[str, str]


class Trust(NamedTuple):
    level: str
    lead: str
    reasons: list[Reason]

    @classmethod
    def of(cls, reasons: list[Reason], passed: str) -> "Trust":
        """The worst reason decides."""
        levels = {level for level, _ in reasons}
        if "bad" in levels:
            return cls("bad", "No. Do not report the numbers on this page.", reasons)
        if "caution" in levels:
            return cls("caution", "With caution. Read the points marked below.", reasons)
        return cls("good", f"Yes, as far as the checks go. {passed}", reasons)


def on_fit(fit: Sampled, name: str) -> Iterator[Reason]:
    """Its sampling, and any guard on the data that was overridden."""
    is_explored = (fit.convergence.least_bfmi or LEAST_BFMI) >= LEAST_BFMI
    yield "bad" if not fit.converged else "good" if is_explored else "caution", f"{name}: {fit.convergence}"
    for note in fit.model.reading_notes:
        if note.startswith(SET_ASIDE):
            yield "caution", f"{note} The answer holds only if the data are right as they are."


def _on_figures(analysis: Analysis, results: Results) -> Iterator[Reason]:
    for finding in filter(None, (analysis.evidence, *analysis.hypotheses)):
        if not all(value for name, value in finding.values.items() if name.endswith("reliable")):
            yield "caution", f"{finding.title}: a Bayes factor was not estimated well enough to report."
    for name in dict.fromkeys(effect.parameter for effect in results.effects if not effect.figure.is_precise):
        yield "caution", f"A Bayes factor on {results.words.subject(name)} was not estimated well enough to report."
    for name in dict.fromkeys(name for hypothesis in results.hypotheses for name, _ in hypothesis.terms):
        if caveat := results.words.caveat(name):
            yield "caution", f"A hypothesis is on {results.words.subject(name)}, but {caveat}"


def trust(analysis: Analysis, results: Results) -> Trust:
    fit, check = analysis.fit, analysis.check
    reasons = list(on_fit(fit, "Sampling"))
    if not fit.converged:
        reasons.append(("note", _REMEDY))
    elif check:
        reasons.append(("good" if check.verdict == "fits" else "caution", check.sentence))
    else:
        reasons.append(("caution", "Whether the model describes the data has not been checked."))
    reasons += _on_figures(analysis, results)
    if analysis.loo and fit.converged and not analysis.loo.reliable:
        reasons.append(("note", "Cross-validation is unreliable here. That matters only for comparing models."))
    if left := int((~fit.model.data.fitted).sum()):
        reasons.append(("note", f"{left} of {len(fit.model.data.roster)} participants were left out; see Data."))
    reasons += [("note", "The checks do not cover data that were added in PyMC.")] * bool(fit.additions)
    reasons += [("note", caveat) for caveat in caveats(fit.model)]
    return Trust.of(reasons, "The sampler converged and no misfit was found.")

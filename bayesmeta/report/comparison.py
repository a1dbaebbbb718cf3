"""The parts of the page that compares fits."""

from typing import TYPE_CHECKING, Any

from bayesmeta.drawing import evidence
from bayesmeta.errors import joined
from bayesmeta.evidence.figures import DECISIVE
from bayesmeta.references import ANNEALING, BRIDGE, LOO
from bayesmeta.report.answers import Answer
from bayesmeta.report.blocks import Block, Grid, Picture
from bayesmeta.report.trust import Trust, on_fit
from bayesmeta.results.display import covariance_note, data_notes, heading, parameter_table

if TYPE_CHECKING:
    from bayesmeta.evidence.rivals import Rivals

_HEADINGS = {"log_marginal": "log marginal likelihood", "log_bf_diff": "log BF, against the best"}


def _trust(rivals: "Rivals") -> Trust:
    reasons = [reason for name, fit in rivals.fits.items() for reason in on_fit(fit, name)]
    for name, found in rivals.findings.items():
        how = f"has a Monte Carlo error of {found.mcse:.2f}" if found.reliable else "was not estimated well enough"
        reasons.append(("good" if found.reliable else "bad", f"The Bayes factor against {name} {how}."))
        known = found.sensitivity.query("reliable")["log_bf"]
        if found.verdict == "first" and known.min() < DECISIVE:
            reasons.append(("caution", f"Under other priors, the Bayes factor against {name} falls below 3."))
    reasons += [("caution", "Cross-validation is unreliable here.")] * (not rivals.loo["reliable"].all())
    reasons.append(("note", "The best of these models may still misfit. Its own report has the checks."))
    return Trust.of(reasons, "The samplers converged, and the figures are precise.")


def _sections(rivals: "Rivals") -> dict[str, list[Block]]:
    caption = "Marginal likelihoods, and each model's probability if all were equally likely beforehand"
    factors: list[Block] = [Grid.of(rivals.evidence.rename(columns=_HEADINGS), caption)]
    for name, found in rivals.findings.items():
        caption = f"Against {name}: how the Bayes factor depends on the priors."
        table = found.sensitivity.rename(columns=_HEADINGS)
        factors += [
            Picture(evidence.bayes_factor(found), caption),
            Grid.of(table, f"The same against {name}, as a table", True),
        ]
    models: list[Block] = []
    for name, fit in rivals.fits.items():
        models.append(" ".join([f"{name} — {heading(fit.model)}.", *data_notes(fit.model), covariance_note(fit.model)]))
        models.append(Grid.of(parameter_table(fit.model), f"Priors of {name} on the link scale", True, rename=False))
    return {"Evidence": factors, "Prediction": [Grid.of(rivals.loo, "Cross-validation")], "Models": models}


def comparison_parts(rivals: "Rivals") -> dict[str, Any]:
    method = (
        "We estimated each model's marginal likelihood by bridge sampling [1] between annealed paths [2], from a "
        "normal approximation to the posterior and back. We assessed the influence of the priors by reweighting the "
        "draws, and predictive accuracy by Pareto-smoothed leave-one-out cross-validation [3]."
    )
    unconverged = [f"{name}: {fit.convergence}" for name, fit in rivals.fits.items() if not fit.converged]
    answers = [Answer.of(found.sentence) for found in rivals.findings.values()]
    return {
        "title": f"Comparison of {joined(rivals.fits)}",
        "alarm": " ".join(unconverged),
        "pictures": [
            Picture(evidence.comparison(rivals.loo), "How well each model predicts data that it has not seen.")
        ],
        "results": [],
        "answers": [*answers, Answer(rivals.prediction)],
        "trust": _trust(rivals),
        "sections": _sections(rivals),
        "methods": [method],
        "references": [BRIDGE, ANNEALING, LOO],
    }

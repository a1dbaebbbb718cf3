"""Verdicts on order constraints, intervals and equalities of group values."""

import re
from typing import TYPE_CHECKING

import numpy as np

from bayesmeta.evidence.constraints import Constraints, parse_constraints
from bayesmeta.evidence.differences import EFFECT_SIZE, SHAPE, Difference, differences_in, expected_size
from bayesmeta.evidence.encompassing import PRIOR_SCALES, encompassing_bayes_factor
from bayesmeta.evidence.figures import DECISIVE, Figure
from bayesmeta.evidence.ladder import Ladder
from bayesmeta.options import check_expected_difference
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.results.finding import Finding, Sensitivity

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_REASONS = {
    "no difference": "they favour no difference",
    "reverse": "the difference runs the other way",
    "no difference or reverse": "they favour no difference or the reverse, without telling which",
    "difference": "they favour a difference",
    "outside": "the value lies outside the interval",
}


def _weakest(differences: list[Difference]) -> Difference:
    """The part of a hypothesis that the data bear out least. Only that one needs to be precise."""
    resolved: list[Difference] = []
    while (weakest := min(differences, key=lambda part: part.as_stated().value)) not in resolved:
        weakest.resolve()
        resolved.append(weakest)
    return weakest


def _without_rejection(figure: Figure) -> Figure:
    return figure if figure.value > 0 else Figure(0.0, 0.0)


def _deciding(differences: list[Difference], complement: Figure, reverses: bool, scale: float) -> Figure:
    """The least of the Bayes factors that the hypothesis must win.

    Two of them can withhold support but not reject. A value may well lie near an end of its interval. And an order
    loses to its complement by 3 in a quarter of all studies without an effect, so that counts only if it is reversed.
    """
    constraints = differences[0].constraints
    figures = [
        _without_rejection(part.as_stated(scale)) if constraints.ends[part.rows[0]] else part.as_stated(scale)
        for part in differences
    ]
    if not constraints.equal.any():
        figures.append(complement if reverses or constraints.ends.any() else _without_rejection(complement))
    return min(figures, key=lambda figure: figure.value)


def _verdict(figure: Figure) -> str:
    return "supported" if figure.wins else "rejected" if figure.inverse().wins else "inconclusive"


def _reason(weakest: Difference) -> str:
    """Why this part would be rejected. Nobody predicted the reverse, so it must win as a two-sided difference does."""
    if weakest.is_equality:
        return "difference"
    if weakest.constraints.ends[weakest.rows[0]]:
        return "outside"
    reverse = weakest.against_none(-1)
    if reverse._replace(value=reverse.value - np.log(2)).wins:
        return "reverse"
    return "no difference" if reverse.inverse().wins else "no difference or reverse"


def _scale(constraints: Constraints, row: int) -> str:
    return "natural" if constraints.natural[row] else "link"


def _prior_sentence(constraints: Constraints, row: int, size: float, given: float | None) -> str:
    scaled = given is None and bool(constraints.people[row].any())
    mean = f"{EFFECT_SIZE:g} SDs between participants (here {size:.2g}" if scaled else f"{size:.2g} ("
    return (
        f"The test's prior on the size of a difference is a gamma distribution of shape {SHAPE}, with a mean of "
        f"{mean}{' ' * scaled}on the {_scale(constraints, row)} scale)."
    )


def test_hypothesis(fit: "Sampled", text: str, runs: int, expected_difference: float | None) -> Finding:
    """Each inequality must beat no difference, and equalities must beat a difference, by a Bayes factor of 3."""
    check_expected_difference(expected_difference)
    key = "hypothesis", str(text), runs, expected_difference
    return fit.kept(key, lambda: _tested(fit, text, runs, expected_difference))


def _tested(fit: "Sampled", text: str, runs: int, expected_difference: float | None) -> Finding:
    if fit.additions.has_potential:
        fit.additions.refuse("a Bayes factor", "a Potential changes the prior by an unknown amount")
    if added := [
        name for name, _ in fit.additions.variables if re.search(rf"(?<![\w.\[]){re.escape(name)}(?![\w.\]])", text)
    ]:
        fit.additions.refuse(
            f"a Bayes factor on {added[0]}", "it has no prior made for testing. The summary has its interval"
        )
    design, constraints = (
        fit.model.design,
        parse_constraints(text, fit.model.design, fit.draws.without_people().flat().mean()),
    )
    with progress_bar(fit.progress) as report:
        ladder = Ladder(fit, runs, report)
        values, curve = encompassing_bayes_factor(ladder, constraints, complement=True)
        differences = differences_in(constraints, ladder, expected_difference)
        weakest = _weakest(differences)
    reason = _reason(weakest)
    complements = curve[["log_bf_complement", "log_bf_complement_mcse"]].to_numpy().tolist()
    deciding = [
        _deciding(differences, Figure(value, error, values["complement_bound"]), reason == "reverse", scale)
        for scale, (value, error) in zip(PRIOR_SCALES, complements, strict=True)
    ]
    precise = [figure.is_precise for figure in deciding]
    curve = curve.drop(columns=["log_bf_complement", "log_bf_complement_mcse"]).assign(
        log_bf_verdict=[figure.value for figure in deciding],
        log_bf_verdict_mcse=[figure.error for figure in deciding],
        verdict=list(map(_verdict, deciding)),
        reliable=curve["reliable"] & np.array(precise),
    )
    stated, row = PRIOR_SCALES.index(1.0), int(weakest.rows[0])
    verdict, size = (
        _verdict(deciding[stated]),
        expected_size(constraints, row, fit.draws.flat(), design, expected_difference),
    )
    orders = [part.as_stated() for part in differences if not part.is_equality]
    null = min(orders, key=lambda figure: figure.value) if orders else None
    values |= {
        "log_bf_verdict": deciding[stated].value,
        "log_bf_verdict_mcse": deciding[stated].error,
        "verdict_bound": deciding[stated].bound,
        **dict(zip(("log_bf_null", "log_bf_null_mcse", "null_bound"), null or [None] * 3, strict=True)),
        "reason": reason if verdict == "rejected" else None,
        "expected_difference": float(size.mean()),
        "scale": _scale(constraints, row),
        "reliable": bool(curve["reliable"][stated]) and not ladder.trouble,
    }

    where = f" for {constraints.labels[row]}" * (len(differences) > 1 and not weakest.is_equality)
    if verdict == "rejected":
        lead = f"The data speak against {text}:{where and where + ','} {_REASONS[values['reason']]}."
    else:
        lead = f"The data support {text}." if verdict == "supported" else f"The data do not decide whether {text}."
    rival = "a difference" if weakest.is_equality else "no difference"
    figures = f"The log Bayes factor against {rival}{where} is {weakest.as_stated()}"
    if not constraints.equal.any():
        complement = Figure(values["log_bf_complement"], values["log_bf_complement_mcse"], values["complement_bound"])
        figures += f", and against the complement {complement}"
    sentences = [
        lead,
        f"{figures}; a verdict takes ±{DECISIVE:.1f}.",
        _prior_sentence(constraints, row, values["expected_difference"], expected_difference),
        *["These figures are unreliable: the sampler did not estimate them well enough."] * (not values["reliable"]),
    ]
    found = {"hypothesis": text} | values
    title, axes = f"Hypothesis {text}", ("Expected difference, times that used", "Bayes factor for the hypothesis")
    drawn = Sensitivity.of(curve, ("log_bf_verdict", "log_bf_verdict_mcse"), title, values["verdict_bound"], axes=axes)
    return Finding(title, verdict, " ".join(sentences), found, {"sensitivity": curve}, (drawn,)).qualified(fit)

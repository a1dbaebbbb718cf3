"""Bayes factors for order constraints, intervals and equalities on group values."""

from typing import TYPE_CHECKING

from bayesmeta.evidence.constraints import parse_constraints
from bayesmeta.evidence.encompassing import encompassing_bayes_factor, stated
from bayesmeta.evidence.odds_ratios import DECISIVE
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit


def test_hypothesis(fit: "Fit", text: str, runs: int) -> Finding:
    """The verdict goes by the Bayes factor against the complement, which for an equality is the encompassing model."""
    region = parse_constraints(text, fit.model.design)
    values, curve = encompassing_bayes_factor(fit, region, complement=True, rungs=runs, progress=fit.progress)
    sentence = "The log Bayes factor against the encompassing prior is "
    sentence += stated(values["log_bf"], values["mcse"], values["bound"])
    if region.equal.any():
        values |= {
            "log_bf_complement": values["log_bf"],
            "log_bf_complement_mcse": values["mcse"],
            "complement_bound": values["bound"],
        }
    else:
        against = stated(values["log_bf_complement"], values["log_bf_complement_mcse"], values["complement_bound"])
        sentence += f", and against the complement {against}"
    log_bf, bound = values["log_bf_complement"], values["complement_bound"]
    if log_bf > DECISIVE and bound != "upper":
        verdict, lead = "supported", f"The data support {text}."
    elif log_bf < -DECISIVE and bound != "lower":
        verdict, lead = "rejected", f"The data speak against {text}."
    else:
        verdict, lead = "inconclusive", f"The data do not decide whether {text}."
    warning = (
        "" if values["reliable"] else " These figures are unreliable: the sampler did not estimate them well enough."
    )
    return Finding(
        f"Hypothesis {text}",
        verdict,
        f"{lead} {sentence}.{warning}",
        {"hypothesis": text} | values,
        {"sensitivity": curve},
    )

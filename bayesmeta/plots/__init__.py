"""Plots. Each returns a Matplotlib figure, which shows itself in Jupyter and is saved with `savefig`."""

from bayesmeta.plots.checks import discrepancies, responses
from bayesmeta.plots.diagram import tree
from bayesmeta.plots.evidence import bayes_factor, comparison, critical_test, robustness
from bayesmeta.plots.operating import roc, type2_roc, zroc
from bayesmeta.plots.parameters import contrasts, estimates, prior_posterior
from bayesmeta.plots.planning import calibration, power, recovery

__all__ = [
    "bayes_factor",
    "calibration",
    "comparison",
    "contrasts",
    "critical_test",
    "discrepancies",
    "estimates",
    "power",
    "prior_posterior",
    "recovery",
    "responses",
    "robustness",
    "roc",
    "tree",
    "type2_roc",
    "zroc",
]

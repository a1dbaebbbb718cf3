"""Plots. Each returns a Matplotlib figure, which shows itself in Jupyter and is saved with `savefig`."""

from bayesmeta.critical_test.plots import critical_test, robustness
from bayesmeta.drawing.calibration import calibration_curve
from bayesmeta.drawing.checks import discrepancies, responses
from bayesmeta.drawing.diagram import tree
from bayesmeta.drawing.evidence import bayes_factor, comparison
from bayesmeta.drawing.parameters import contrasts, estimates, prior_posterior, slopes
from bayesmeta.drawing.planning import calibration, power, recovery
from bayesmeta.drawing.rocs import roc, type2_roc, zroc

__all__ = [
    "bayes_factor",
    "calibration",
    "calibration_curve",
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
    "slopes",
    "tree",
    "type2_roc",
    "zroc",
]

"""Accuracy against stated confidence."""

from typing import TYPE_CHECKING

from matplotlib.patches import Patch

from bayesmeta.drawing.panels import Plot, identity, square_sheet
from bayesmeta.drawing.style import BAND, line, series, styled
from bayesmeta.results.calibration import predicted_calibration
from bayesmeta.results.finding import Finding
from bayesmeta.results.names import Given, Names

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled


@styled()
def calibration_curve(fit: "Sampled", finding: Finding | None = None, *, labels: Given = None) -> Plot:
    """The curve as observed and as predicted. `finding` is `fit.calibration()`. On the diagonal, ratings are right."""
    cells = dict(list((finding or predicted_calibration(fit)).curve.groupby("cell", sort=False)))
    observed, predicted = series(0, linestyle=""), series(0, marker="")
    key = {"Observed": line(**observed), "Predicted": line(**predicted), "95% predictive band": Patch(color=BAND)}
    figure, panels = square_sheet(
        list(map(Names(labels, fit.model).cell, cells)),
        warning=fit.warning,
        labels=("Stated probability", "Accuracy"),
        key=key,
    )
    for axes, points in zip(panels, cells.values(), strict=True):
        axes.fill_between(points["confidence"], points["lower"], points["upper"], color=BAND, linewidth=0)
        axes.plot(points["confidence"], points["predicted"], **predicted)
        axes.plot(points["confidence"], points["observed"], **observed)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        identity(axes)
    return figure

"""Receiver operating characteristics, observed and predicted."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from bayesmeta.drawing.panels import Plot, identity, square_sheet
from bayesmeta.drawing.style import BAND, GREY, line, series, styled
from bayesmeta.errors import InputError
from bayesmeta.results import curves
from bayesmeta.results.names import Given, Names

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_MOST_TOGETHER = 2
# An infinite end of a band on the probit scale is drawn this far out.
_FAR = 9


def _draw(axes: Axes, points: pd.DataFrame, index: int, on_probits: bool) -> None:
    corners = points[["x_lower", "y_lower", "x_upper", "y_lower", "x_upper", "y_upper", "x_lower", "y_upper"]]
    boxes = np.clip(corners.to_numpy(float), -_FAR, _FAR).reshape(-1, 4, 2)
    axes.add_collection(
        PolyCollection(
            list(boxes), facecolor=BAND, edgecolor=series(index)["color"], linewidth=0.4, alpha=0.6, zorder=0.5
        ),
        autolim=False,
    )
    axes.update_datalim(boxes[(np.abs(boxes) < _FAR).all(axis=-1)])
    predicted = points[["x_predicted", "y_predicted"]].to_numpy(float)
    path = predicted if on_probits else np.vstack([[0, 0], predicted, [1, 1]])
    axes.plot(*path.T, **series(index, marker=""), linewidth=1.1)
    axes.plot(
        points["x"],
        points["y"],
        **series(index, linestyle=""),
        markersize=5.5,
        markeredgecolor="white",
        markeredgewidth=0.4,
        zorder=3,
    )


def _plot(
    fit: "Sampled", points: pd.DataFrame | None, kind: int, on_probits: bool, axis_names: tuple[str, str], labels: Given
) -> Plot:
    points = curves.roc_points(fit) if points is None else points
    points = points[points["type"] == kind]
    if points.empty:
        needs = "ratings of two kinds of stimulus" if kind == 1 else "confidence in both right and wrong answers"
        raise InputError(f"A type {kind} ROC needs {needs}, which this fit of the {fit.model.family.title} lacks.")
    together = points["curve"].nunique() == 1 and 1 < points["cell"].nunique() <= _MOST_TOGETHER
    points = curves.z_scores(points) if on_probits else points
    words = Names(labels, fit.model)
    points = points.assign(cell=points["cell"].map(cache(words.cell)), curve=points["curve"].map(words))
    points = points.assign(cell="", curve=points["cell"]) if together else points
    names, cells = list(dict.fromkeys(points["curve"])), dict(list(points.groupby("cell", sort=False)))
    key: dict[str, Artist] = {"Observed": line(**series(0, linestyle="")), "Predicted": line(**series(0, marker=""))}
    if len(names) > 1:
        key = {name: line(**series(k)) for k, name in enumerate(names)}
        key |= {"Symbols: observed": line(color=GREY, marker="o", linestyle=""), "Lines: predicted": line(color=GREY)}
    key["95% predictive band"] = Patch(color=BAND)
    figure, panels = square_sheet(list(cells), warning=fit.warning, labels=axis_names, key=key)
    for axes, in_cell in zip(panels, cells.values(), strict=True):
        for name, curve in in_cell.groupby("curve", sort=False):
            _draw(axes, curve, names.index(name), on_probits)
        if not on_probits:
            axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        identity(axes)
    return figure


@styled()
def roc(fit: "Sampled", points: pd.DataFrame | None = None, *, labels: Given = None) -> Plot:
    """Hits against false alarms at each rating, pooled over participants. `points` is `curves.roc_points(fit)`."""
    return _plot(fit, points, 1, False, ("False-alarm rate", "Hit rate"), labels)


@styled()
def zroc(fit: "Sampled", points: pd.DataFrame | None = None, *, labels: Given = None) -> Plot:
    """The ROC on the probit scale. Rates of 0 and 1 have no place on it."""
    return _plot(fit, points, 1, True, ("z(false-alarm rate)", "z(hit rate)"), labels)


@styled()
def type2_roc(fit: "Sampled", points: pd.DataFrame | None = None, *, labels: Given = None) -> Plot:
    """How often confidence reaches each level when the answer is right, against when it is wrong."""
    return _plot(fit, points, 2, False, ("P(confident | wrong)", "P(confident | right)"), labels)

"""Plots of the evidence for a verdict, and between models."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from bayesmeta.drawing.panels import WIDTH, Plot, as_bayes_factors, row_sheet, sheet, table_of
from bayesmeta.drawing.style import BAND, INK, POINT, REFERENCE, line, series, styled
from bayesmeta.errors import InputError
from bayesmeta.evidence.figures import DECISIVE
from bayesmeta.posterior.convergence import warning_of
from bayesmeta.results.finding import Finding
from bayesmeta.results.names import Given, Names

UNDECIDED = "Bayes factor within 1/3 to 3"


@styled()
def bayes_factor(finding: Finding, *, labels: Given = None) -> Plot:
    """The Bayes factors that decide, against the prior's scale, from `fit.evidence()` or `fit.hypothesis(...)`."""
    first = table_of(finding, "sensitivity", "fit.evidence() or fit.hypothesis(...)")
    parts = finding.curves
    hollow = series(0, linestyle="", markerfacecolor="white")
    kinds = dict.fromkeys(label for part in parts for label in part.curves)
    looks = {label: series(k + 1 if label else 0) for k, label in enumerate(kinds)}
    key: dict[str, Artist] = {label or "Bayes factor, ± 2 Monte Carlo errors": line(**looks[label]) for label in kinds}
    key |= {UNDECIDED: Patch(color=BAND)}
    key |= {} if all(part.reliable is None or part.reliable.all() for part in parts) else {"Unreliable": line(**hollow)}
    width = WIDTH if len(parts) > 1 else 4.6
    figure, panels = sheet(
        [Names(labels)(p.title) for p in parts],
        warning=warning_of(first),
        left=0.95,
        columns=2,
        height=2,
        width=width,
        key=key,
    )
    for axes, part in zip(panels, parts, strict=True):
        if part.decides:
            axes.axhspan(-DECISIVE, DECISIVE, color=BAND, linewidth=0)
        axes.axhline(0, **REFERENCE)
        x = np.log(part.scale)
        for label, values in part.curves.items():
            axes.errorbar(x, values, 2 * part.error, **looks[label])
            if part.reliable is not None:
                axes.plot(x[~part.reliable], values[~part.reliable], **hollow, zorder=4)
        axes.set_xticks(x, [f"{value:.3g}" for value in part.scale])
        axes.set(xlabel=part.axes[0], ylabel=part.axes[1])
        axes.use_sticky_edges = False
        as_bayes_factors(axes.yaxis)
    return figure


@styled()
def comparison(table: pd.DataFrame, *, labels: Given = None) -> Plot:
    """Each model's predictive score less the best one's, from `bayesmeta.compare`."""
    if not isinstance(table, pd.DataFrame) or "elpd_diff" not in table:
        raise InputError("This plot takes the table that bayesmeta.compare returns.")
    hollow: dict[str, Any] = POINT | {"markerfacecolor": "white"}
    doubtful = ~table["reliable"].to_numpy(bool)
    key = {"Difference, ± 2 standard errors": line(color=INK, marker="D")}
    key |= {"Unreliable": line(**hollow)} if doubtful.any() else {}
    label = "Expected log predictive density, less the best model's"
    figure, (axes,) = row_sheet(
        [""], [list(map(Names(labels), table["model"]))], warning=warning_of(table), label=label, key=key
    )
    axes.axvline(0, **REFERENCE)
    axes.errorbar(table["elpd_diff"], range(len(table)), xerr=2 * table["se_diff"], **POINT)
    axes.plot(table["elpd_diff"][doubtful], np.flatnonzero(doubtful), **hollow, zorder=4)
    return figure

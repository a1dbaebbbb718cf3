"""Plots of the critical tests."""

from typing import Any

import numpy as np
from matplotlib.patches import Patch

from bayesmeta.critical_test.verdict import LOG_BF
from bayesmeta.drawing.evidence import UNDECIDED
from bayesmeta.drawing.panels import Plot, as_bayes_factors, row_sheet, sheet, table_of
from bayesmeta.drawing.parameters import density_key, draw_densities
from bayesmeta.drawing.style import BAND, COLOURS, INK, REFERENCE, dots, line, styled
from bayesmeta.errors import InputError
from bayesmeta.evidence.figures import DECISIVE
from bayesmeta.posterior.convergence import warning_of
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results import curves
from bayesmeta.results.finding import Finding
from bayesmeta.results.names import Given, Names

_SDT_SIDE: dict[str, Any] = {"facecolor": "#F2F8FC", "edgecolor": "#BCD7EA", "hatch": "///", "linewidth": 0}


@styled()
def critical_test(fit: "Sampled", *, labels: Given = None) -> Plot:
    """Kellen and Klauer's Figure 6: the group deltas above, and each participant's observed difference below."""
    described = fit.model.describe()
    if "conditional_errors" not in described:
        raise InputError(f"This plot is of a critical or ranking test, not of the {fit.model.family.title}.")
    people, direction = described["conditional_errors"], described["direction"]
    splits = [name.removeprefix("difference_") for name in people if name.startswith("difference_")]
    deltas = curves.densities(fit)
    deltas = deltas[deltas["parameter"].isin([f"delta_{split}" for split in splits])]
    looks: dict[bool, dict[str, Any]] = {
        True: {"linestyle": "", "marker": "o", "markersize": 3.5, "color": INK, "alpha": 0.6, "markeredgewidth": 0},
        False: {"linestyle": "", "marker": "o", "markersize": 3.5, "color": COLOURS[1], "fillstyle": "none"},
    }
    names = Names(labels, fit.model)
    key = density_key(deltas, names) | {"Fitted participant": line(**looks[True])}
    key |= {} if people["fitted"].all() else {"Left out by the screening": line(**looks[False])}
    key |= {"Median of those fitted": line(color=INK, linestyle="--"), "As SDT predicts": Patch(**_SDT_SIDE)}
    order = [(split, lower) for k in range(0, len(splits), 2) for lower in (0, 1) for split in [*splits, ""][k : k + 2]]
    order = order if len(splits) > 1 else [(splits[0], 0), (splits[0], 1)]
    titles = [split and names.title(f"theta_{split}" if lower else f"delta_{split}") for split, lower in order]
    figure, panels = sheet(
        titles,
        warning=fit.warning,
        columns=2,
        height=[2.0 if lower or len(splits) == 1 else 1.1 for _, lower in order],
        key=key,
        note="2HT predicts that δ is 1 and that weak and strong do not differ. SDT predicts a δ below 1.",
    )
    for axes, (split, lower) in zip(panels, order, strict=True):
        if not split:
            axes.remove()
        elif not lower:
            draw_densities(axes, deltas, f"delta_{split}")
            axes.set(xlim=(0, 1.01), xlabel="Strong as a share of weak", ylabel="Relative density")
        else:
            axes.axhspan(0, 1.05, **_SDT_SIDE)
            axes.axhline(0, **REFERENCE)
            for fitted, rows in people.groupby("fitted"):
                axes.plot(rows["strength_effect"], rows[f"difference_{split}"], **looks[fitted])
            for median in (
                direction.query("sample == 'fitted'").set_index("level")["median_difference"].filter([f"theta_{split}"])
            ):
                axes.axhline(median, color=INK, linestyle="--", linewidth=1)
            axes.set(
                ylim=(-1.05, 1.05),
                yticks=[-1, -0.5, 0, 0.5, 1],
                xlabel="Hit rate, strong − weak",
                ylabel="Observed, weak − strong",
            )
    return figure


@styled()
def robustness(finding: Finding) -> Plot:
    """The data's Bayes factor among those of data simulated from each account, from `fit.robustness()`."""
    table = table_of(finding, "replicates", "fit.robustness()")
    truths = dict(list(table.groupby("truth", sort=False)[LOG_BF]))
    key = {
        "One simulated study": line(**dots()),
        "The data": line(color=INK, linestyle="--"),
        UNDECIDED: Patch(color=BAND),
    }
    rows = [[f"Simulated from {str(truth).upper()}" for truth in truths]]
    label = "Bayes factor (below 1 favours SDT, above 1 favours 2HT)"
    (figure, (axes,)), rng = (
        row_sheet([""], rows, warning=warning_of(table), label=label, key=key, pitch=0.5),
        np.random.default_rng(0),
    )
    axes.axvspan(-DECISIVE, DECISIVE, color=BAND, linewidth=0)
    for row, values in enumerate(truths.values()):
        axes.plot(values, row + rng.uniform(-0.3, 0.3, len(values)), **dots())
    axes.axvline(finding.values[LOG_BF], color=INK, linestyle="--")
    as_bayes_factors(axes.xaxis)
    return figure

"""Plots of the evidence between accounts and between models."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from bayesmeta.errors import InputError
from bayesmeta.evidence.odds_ratios import DECISIVE
from bayesmeta.plots.parameters import density_key, draw_densities
from bayesmeta.plots.sheet import WIDTH, Plot, row_sheet, sheet, table_of
from bayesmeta.plots.style import BAND, COLOURS, DOTS, INK, POINT, REFERENCE, line, series, styled
from bayesmeta.results import curves
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit

_LOG_BF = "log_bf_2ht_over_sdt"
_UNDECIDED = "Bayes factor within 1/3 to 3"
_SDT_SIDE: dict[str, Any] = {"facecolor": "#F2F8FC", "edgecolor": "#BCD7EA", "hatch": "///", "linewidth": 0}


@styled()
def critical_test(fit: "Fit") -> Plot:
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
    key = density_key(deltas) | {"Fitted participant": line(**looks[True])}
    key |= {} if people["fitted"].all() else {"Left out by the screening": line(**looks[False])}
    key |= {"Median of those fitted": line(color=INK, linestyle="--"), "As SDT predicts": Patch(**_SDT_SIDE)}
    order = [(split, lower) for k in range(0, len(splits), 2) for lower in (0, 1) for split in [*splits, ""][k : k + 2]]
    order = order if len(splits) > 1 else [(splits[0], 0), (splits[0], 1)]
    titles = [split and (f"theta_{split}" if lower else f"delta_{split}") for split, lower in order]
    figure, panels = sheet(
        titles,
        warned=not fit.converged,
        columns=2,
        height=[2.0 if lower or len(splits) == 1 else 1.1 for _, lower in order],
        key=key,
        note="2HT predicts that delta is 1 and that weak and strong do not differ. SDT predicts a delta below 1.",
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
            for fitted, own in people.groupby("fitted"):
                axes.plot(own["strength_effect"], own[f"difference_{split}"], **looks[fitted])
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
def bayes_factor(finding: Finding) -> Plot:
    """Log Bayes factors against the scale of the prior, from `fit.evidence()` or `fit.hypothesis(...)`."""
    first = table_of(finding, "sensitivity", "fit.evidence() or fit.hypothesis(...)")
    parts = []
    for name, table in finding.tables.items():
        if name.endswith("sensitivity") and "effect_scale" in table:
            curve = pd.DataFrame(
                {"scale": table["effect_scale"], "log_bf": table[_LOG_BF], "mcse": 0, "reliable": True}
            )
            parts.append(("The verdict", "Prior SD of the log odds ratio", "log BF, 2HT over SDT", curve))
        elif name.endswith("sensitivity"):
            prefix = name.removesuffix("sensitivity")
            title, measure = (
                ("Equation 4", "log BF for 2HT") if prefix else (finding.title, "log BF, against no constraint")
            )
            title += " (upper bound)" * bool(finding.values.get(f"{prefix}bound"))
            parts.append(
                (title, "Prior SD, times that of the model", measure, table.rename(columns={"prior_scale": "scale"}))
            )
    hollow = series(0, linestyle="", markerfacecolor="white")
    decides = finding.values.get("log_bf_complement") == finding.values.get("log_bf")
    key: dict[str, Artist] = {"log BF, ± 2 Monte Carlo errors if sampled": line(**series(0))}
    key |= {_UNDECIDED: Patch(color=BAND)} if decides else {}
    key |= {} if all(part[3]["reliable"].all() for part in parts) else {"Unreliable": line(**hollow)}
    figure, panels = sheet(
        [part[0] for part in parts],
        warned="warning" in first,
        columns=2,
        height=2,
        width=WIDTH if len(parts) > 1 else 4.6,
        note="" if decides else "The verdict goes by the Bayes factor against the complement, which is not drawn.",
        key=key,
    )
    for axes, (_, scale, measure, curve) in zip(panels, parts, strict=True):
        if decides:
            axes.axhspan(-DECISIVE, DECISIVE, color=BAND, linewidth=0)
        axes.axhline(0, **REFERENCE)
        x, doubtful = np.log(curve["scale"]), ~curve["reliable"].to_numpy(bool)
        axes.errorbar(x, curve["log_bf"], 2 * curve["mcse"], **series(0))
        axes.plot(x[doubtful], curve["log_bf"][doubtful], **hollow, zorder=4)
        axes.set_xticks(x, [f"{value:.3g}" for value in curve["scale"]])
        axes.set(xlabel=scale, ylabel=measure)
        axes.use_sticky_edges = False
    return figure


@styled()
def robustness(finding: Finding) -> Plot:
    """The data's Bayes factor among those of data simulated from each account, from `fit.robustness()`."""
    table = table_of(finding, "replicates", "fit.robustness()")
    truths = dict(list(table.groupby("truth", sort=False)[_LOG_BF]))
    key = {
        "One simulated study": line(**DOTS, color=COLOURS[0]),
        "The data": line(color=INK, linestyle="--"),
        _UNDECIDED: Patch(color=BAND),
    }
    rows = {"": [f"Simulated from {str(truth).upper()}" for truth in truths]}
    label = "log Bayes factor (below 0 favours SDT, above 0 favours 2HT)"
    (figure, (axes,)), rng = (
        row_sheet(rows, warned="warning" in table, label=label, key=key, pitch=0.5),
        np.random.default_rng(0),
    )
    axes.axvspan(-DECISIVE, DECISIVE, color=BAND, linewidth=0)
    for row, values in enumerate(truths.values()):
        axes.plot(values, row + rng.uniform(-0.3, 0.3, len(values)), **DOTS, color=COLOURS[0])
    axes.axvline(finding.values[_LOG_BF], color=INK, linestyle="--")
    return figure


@styled()
def comparison(table: pd.DataFrame) -> Plot:
    """Each model's predictive score less the best one's, from `bayesmeta.compare`."""
    if not isinstance(table, pd.DataFrame) or "elpd_diff" not in table:
        raise InputError("This plot takes the table that bayesmeta.compare returns.")
    hollow: dict[str, Any] = POINT | {"markerfacecolor": "white"}
    doubtful = ~table["reliable"].to_numpy(bool)
    key = {"Difference, ± 2 standard errors": line(color=INK, marker="D")}
    key |= {"Unreliable": line(**hollow)} if doubtful.any() else {}
    label = "Expected log predictive density, less the best model's"
    figure, (axes,) = row_sheet({"": list(table["model"])}, warned="warning" in table, label=label, key=key)
    axes.axvline(0, **REFERENCE)
    axes.errorbar(table["elpd_diff"], range(len(table)), xerr=2 * table["se_diff"], **POINT)
    axes.plot(table["elpd_diff"][doubtful], np.flatnonzero(doubtful), **hollow, zorder=4)
    return figure

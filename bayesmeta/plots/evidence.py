"""Plots of the evidence between accounts and between models."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.patches import Patch

from bayesmeta.errors import InputError
from bayesmeta.evidence.figures import DECISIVE
from bayesmeta.plots.parameters import density_key, draw_densities
from bayesmeta.plots.sheet import WIDTH, Plot, row_sheet, sheet, table_of
from bayesmeta.plots.style import BAND, COLOURS, DOTS, INK, POINT, REFERENCE, line, series, styled
from bayesmeta.results import curves
from bayesmeta.results.finding import Finding, warning_of

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit

_LOG_BF, _BEST_FORM = "log_bf_2ht_over_sdt", "log_bf_2ht_over_best_form"
_VERDICT_COLUMNS = "log_bf_verdict", "log_bf_verdict_mcse"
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
        warning=fit.warning,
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


class _Panel(NamedTuple):
    """Curves of log Bayes factors by their labels, over the prior's scale. `decides` if they give the verdict."""

    title: str
    axes: tuple[str, str]
    scale: pd.Series
    curves: dict[str, pd.Series]
    error: pd.Series | float = 0.0
    reliable: pd.Series | None = None
    decides: bool = True


def _sensitivity_panel(finding: Finding, name: str, table: pd.DataFrame) -> _Panel:
    if _LOG_BF in table:
        fixed = "effect_scale" in table
        scale = "Prior SD of the log odds ratio" if fixed else "Prior effect, times that which SDT predicts"
        lines = {"Over SDT": table[_LOG_BF]} | ({} if fixed else {"Over its best form": table[_BEST_FORM]})
        return _Panel("The verdict", (scale, "log BF for 2HT"), table.iloc[:, 0], lines)
    if "log_bf_verdict" in table:
        title, bound = finding.title, finding.values.get("verdict_bound")
        labels, value, error = ("Expected difference, times that used", "log BF that decides"), *_VERDICT_COLUMNS
    else:
        title, bound = "Equation 4", finding.values.get(f"{name.removesuffix('sensitivity')}bound")
        labels, value, error = ("Prior SD, times that of the model", "log BF for 2HT"), "log_bf", "mcse"
    title, lines = title + f" ({bound} bound)" * bool(bound), {"": table[value]}
    return _Panel(title, labels, table["prior_scale"], lines, table[error], table["reliable"], value != "log_bf")


@styled()
def bayes_factor(finding: Finding) -> Plot:
    """The log Bayes factors that decide, against the prior's scale, from `fit.evidence()` or `fit.hypothesis(...)`."""
    first = table_of(finding, "sensitivity", "fit.evidence() or fit.hypothesis(...)")
    parts = [_sensitivity_panel(finding, *own) for own in finding.tables.items() if own[0].endswith("sensitivity")]
    hollow = series(0, linestyle="", markerfacecolor="white")
    labels = dict.fromkeys(label for part in parts for label in part.curves)
    looks = {label: series(k + 1 if label else 0) for k, label in enumerate(labels)}
    key: dict[str, Artist] = {label or "log BF, ± 2 Monte Carlo errors": line(**looks[label]) for label in labels}
    key |= {_UNDECIDED: Patch(color=BAND)}
    key |= {} if all(part.reliable is None or part.reliable.all() for part in parts) else {"Unreliable": line(**hollow)}
    width = WIDTH if len(parts) > 1 else 4.6
    figure, panels = sheet(
        [p.title for p in parts], warning=warning_of(first), columns=2, height=2, width=width, key=key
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
        row_sheet(rows, warning=warning_of(table), label=label, key=key, pitch=0.5),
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
    figure, (axes,) = row_sheet({"": list(table["model"])}, warning=warning_of(table), label=label, key=key)
    axes.axvline(0, **REFERENCE)
    axes.errorbar(table["elpd_diff"], range(len(table)), xerr=2 * table["se_diff"], **POINT)
    axes.plot(table["elpd_diff"][doubtful], np.flatnonzero(doubtful), **hollow, zorder=4)
    return figure

"""Plots of simulation studies."""

from typing import Any

from matplotlib.patches import Patch

from bayesmeta.drawing.panels import WIDTH, Plot, identity, sheet, square_sheet, table_of
from bayesmeta.drawing.style import BAND, GREY, REFERENCE, line, series, styled
from bayesmeta.errors import InputError, listed
from bayesmeta.posterior.convergence import warning_of
from bayesmeta.results import curves
from bayesmeta.results.finding import Finding
from bayesmeta.results.names import Given, Names

_FALSE: dict[str, Any] = {"linestyle": ":", "marker": "x", "linewidth": 1}
_WORDS = {"ml": "Maximum likelihood", "hierarchical": "Hierarchical", "sdt": "SDT", "2ht": "2HT"}
_HOLLOW = {"linestyle": "", "fillstyle": "none", "markersize": 3.5, "markeredgewidth": 0.8}


def _names(labels: Given) -> Names:
    return Names(_WORDS | dict(labels or {}))


@styled()
def recovery(
    finding: Finding, participants: int | None = None, trials: int | None = None, *, labels: Given = None
) -> Plot:
    """Estimates against the true values, from `studies.recovery`, for one size of study: by default the largest."""
    table, summary = table_of(finding, "estimates", "studies.recovery"), finding.summary
    for name, size in ("participants", participants), ("trials", trials):
        size = summary[name].max() if size is None else size
        if size not in set(summary[name]):
            raise InputError(f"The study has no design with {size} {name}, only {listed(summary[name].unique())}.")
        table, summary = table[table[name] == size], summary[summary[name] == size]
    methods, parameters = list(dict.fromkeys(table["method"])), dict(list(table.groupby("parameter", sort=False)))
    names = _names(labels)
    key = {names(method): line(**series(k, **_HOLLOW)) for k, method in enumerate(methods)}
    key |= {"Perfect recovery": line(**REFERENCE)}
    figure, panels = square_sheet(
        list(map(names, parameters)), warning=warning_of(table), labels=("True value", "Estimate"), key=key
    )
    for axes, (name, rows) in zip(panels, parameters.items(), strict=True):
        for method, part in rows.groupby("method", sort=False):
            axes.plot(part["true"], part["estimate"], **series(methods.index(method), **_HOLLOW))
        identity(axes)
        scores = summary[summary["parameter"] == name].dropna(subset="r")
        text = "\n".join(f"{names(row.method)}: r = {row.r:.2f}" for row in scores.itertuples())
        backing = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1}
        axes.text(0.03, 0.98, text, transform=axes.transAxes, va="top", size="small", bbox=backing)
    return figure


@styled()
def power(finding: Finding, *, labels: Given = None) -> Plot:
    """How often each verdict is reached at each size of study, with its false positives, from `studies.power`."""
    table = table_of(finding, "summary", "studies.power", column="share")
    verdicts, sizes = dict(list(table.groupby("verdict", sort=False))), list(dict.fromkeys(table["trials"]))
    key = {f"{size} trials": line(**series(k)) for k, size in enumerate(sizes)}
    rated = table.reindex(columns=["false_positive_rate"]).notna().any(axis=None)
    key |= {"False positives": line(color=GREY, **_FALSE)} if rated else {}
    key["95% interval"] = line(color=GREY, marker="|", markersize=10, linestyle="")
    figure, panels = sheet(
        [f"Verdict: {_names(labels)(verdict)}" for verdict in verdicts],
        warning=warning_of(table),
        columns=3,
        height=1.8,
        width=WIDTH if len(verdicts) > 1 else 4.6,
        labels=("Participants", "Share of studies"),
        key=key,
    )
    for axes, rows in zip(panels, verdicts.values(), strict=True):
        for size, part in rows.sort_values("participants").groupby("trials", sort=False):
            look = series(sizes.index(size))
            axes.vlines(part["participants"], part["lower"], part["upper"], color=look["color"], linewidth=0.8)
            axes.plot(part["participants"], part["share"], **look)
            if rated:
                axes.plot(part["participants"], part["false_positive_rate"], color=look["color"], **_FALSE)
        people = sorted(set(table["participants"]))
        axes.set(ylim=(-0.04, 1.04), yticks=[0, 0.2, 0.4, 0.6, 0.8, 1], xticks=people[:: -(-len(people) // 5)])
    return figure


@styled()
def calibration(finding: Finding, *, labels: Given = None) -> Plot:
    """How far the ranks of the true values among the posterior draws are from uniform, from `studies.calibration`."""
    table = table_of(finding, "ranks", "studies.calibration")
    quantities = dict(list(table.groupby("quantity", sort=False)["rank"]))
    key = {
        "Share of ranks up to here, less the uniform's": line(**series(0, marker="")),
        "95% band if calibrated": Patch(color=BAND),
    }
    figure, panels = sheet(
        list(map(Names(labels), quantities)),
        warning=warning_of(table),
        columns=3,
        height=1.1,
        labels=("Rank of the true value", "Excess"),
        key=key,
    )
    for axes, ranks in zip(panels, quantities.values(), strict=True):
        grid, excess, limit = curves.rank_excess(ranks.to_numpy())
        axes.fill_between([0, 1], -limit, limit, color=BAND, linewidth=0)
        axes.axhline(0, **REFERENCE)
        axes.plot(grid, excess, **series(0, marker=""), linewidth=1.1)
        axes.set(xlim=(0, 1), xticks=[0, 0.5, 1])
    return figure

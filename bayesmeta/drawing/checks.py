"""Plots of predictive checks."""

import re

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from bayesmeta.drawing.panels import RIGHT, WIDTH, Plot, identity, sheet, square_sheet, table_of
from bayesmeta.drawing.style import (
    BAND,
    COLOURS,
    GREY,
    INK,
    LINE_HEIGHT,
    REFERENCE,
    dots,
    line,
    lines_of,
    styled,
    width_of,
    wrap,
)
from bayesmeta.posterior.convergence import warning_of
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.checks import posterior_check
from bayesmeta.results.finding import Finding, p_value
from bayesmeta.results.names import Given, Names, capitalised

_LEVEL = re.compile(r"(?:(.*), )?(confidence|rating|error level|rank) (Q?[-–.\d]+(?: to [-.\d]+)?)")
_STATISTICS = {"T1": "T1, means", "T2": "T2, covariances"}
_LEFT = 0.7


def _placed(shares: pd.DataFrame, names: Names) -> tuple[pd.DataFrame, str]:
    """The shares with the `group`, `tick` and `x` of each response, and what the ticks stand for."""
    matches = [_LEVEL.fullmatch(name) for name in shares["response"]]
    if "bin" in shares:
        outcomes, ticks, meaning = list(shares["response"]), list(shares["ratings"]), "confidence"
    elif all(matches):
        outcomes, kinds, ticks = map(list, zip(*(match.groups("") for match in matches if match), strict=True))
        meaning = kinds[0]
    else:
        outcomes, ticks, meaning = [""] * len(shares), list(map(names, shares["response"])), "response"
    groups = ["\n".join(map(names, filter(None, pair))) for pair in zip(shares["tree"], outcomes, strict=True)]
    table = shares.assign(group=groups, tick=ticks)
    order = table.assign(number=pd.factorize(table["group"])[0]).sort_values("number", kind="stable")
    return table.assign(x=order.groupby(["group", "tick"], sort=False).ngroup() + 0.8 * order["number"]), meaning


def responses(source: Sampled | Finding, *, labels: Given = None) -> Plot:
    """The share of each response, such as each confidence with and without recall, against its predictive band.

    `source` is a fit, or the result of `fit.check()` or `model.prior_check()`.
    """
    check = posterior_check(source) if isinstance(source, Sampled) else source
    return shares_plot(check, Names(labels, source.model if isinstance(source, Sampled) else None))


@styled()
def shares_plot(check: Finding, words: Names) -> Plot:
    table, meaning = _placed(table_of(check, "responses", "fit.check() or model.prior_check()"), words)
    places, cells = table.drop_duplicates("x"), dict(list(table.groupby("cell", sort=False)))
    columns = 2 if len(cells) > 1 and len(places) <= 18 else 1
    slot = (WIDTH / columns - _LEFT - RIGHT) / (places["x"].max() + 1.4)
    spans = places.groupby("group", sort=False)["x"].agg(["mean", "size"])
    names = [
        "\n".join(wrap(row, slot * (size + 0.6)) for row in name.splitlines()) for name, size in spans["size"].items()
    ]
    upright = width_of(" ".join(places["tick"]).split()) > 0.9 * slot
    ticks = [wrap(tick, 1.2, 1) if upright else wrap(tick, max(0.9 * slot, 0.2)) for tick in places["tick"]]
    step = 1 if meaning == "response" or not upright else int(np.ceil(0.8 * LINE_HEIGHT / slot))
    below = 0.12 + (width_of(ticks) if upright else LINE_HEIGHT * lines_of(ticks))
    grouped = LINE_HEIGHT * lines_of(names) * any(names)
    key = {
        "Observed": line(color=INK, marker="o", linestyle=""),
        "Predicted": line(color=COLOURS[0]),
        "95% predictive band": Patch(color=BAND),
    }
    figure, panels = sheet(
        list(map(words.cell, cells)),
        warning=warning_of(table),
        columns=columns,
        height=1.3 if len(cells) > 1 else 2,
        left=_LEFT,
        bottom=below + grouped + 0.3,
        labels=("", "Share of trials"),
        key=key,
    )
    for axes, rows in zip(panels, cells.values(), strict=True):
        x = rows["x"].to_numpy()
        axes.vlines(x, rows["lower"], rows["upper"], color=BAND, linewidth=0.75 * slot * 72)
        axes.hlines(rows["predicted"], x - 0.375, x + 0.375, color=COLOURS[0])
        axes.plot(x, rows["observed"], "o", color=INK, markersize=3.5, clip_on=False, zorder=3)
        axes.set_xticks(places["x"][::step], ticks[::step], rotation=90 * upright)
        axes.set(xlim=(-0.7, places["x"].max() + 0.7), ylim=(0, 1.05 * table[["observed", "upper"]].max(axis=None)))
        axes.set_xlabel(capitalised(words(meaning)), labelpad=5 + 72 * grouped)
        for name, middle in zip(names, spans["mean"], strict=True):
            axes.annotate(
                name,
                (middle, 0),
                (0, -72 * below),
                ("data", "axes fraction"),
                "offset points",
                ha="center",
                va="top",
                style="italic",
            )
    return figure


def _histograms(titles: list[str], pairs: list[tuple[pd.Series, pd.Series]], warning: str) -> Plot:
    """For continuous ratings, whose own misfit is the same in every draw."""
    key = {
        "Replicated data": Patch(color=BAND),
        "The data; p is the share to the right": line(color=INK, linestyle="--"),
    }
    width = WIDTH if len(titles) > 1 else 4.2
    figure, panels = sheet(
        titles, warning=warning, columns=2, height=1.7, width=width, labels=("Misfit", "Draws"), key=key
    )
    for axes, (observed, replicated) in zip(panels, pairs, strict=True):
        axes.hist(replicated, 30, color=BAND, edgecolor=GREY, histtype="stepfilled", linewidth=0.6)
        axes.axvline(observed.iloc[0], color=INK, linestyle="--")
    return figure


@styled()
def discrepancies(source: Sampled | Finding) -> Plot:
    """T1 and T2 of the data against those of replicated data. `source` is a fit, or the result of `fit.check()`."""
    check = posterior_check(source) if isinstance(source, Sampled) else source
    draws = table_of(check, "draws", "fit.check()")
    p_values = dict(zip(check.statistics["statistic"], check.statistics["p"], strict=True))
    titles, names = [f"{_STATISTICS[name]}: {p_value(p)}" for name, p in p_values.items()], map(str.lower, p_values)
    pairs, warning = [(draws[f"{name}_observed"], draws[f"{name}_replicated"]) for name in names], warning_of(draws)
    if len(draws) > 1 and all(observed.nunique() == 1 for observed, _ in pairs):
        return _histograms(titles, pairs, warning)
    key = {
        "One posterior draw": line(**dots()),
        "Equal misfit; p is the share above": line(**REFERENCE),
    }
    figure, panels = square_sheet(
        titles, warning=warning, labels=("Misfit of the data", "Misfit of replicated data"), key=key
    )
    for axes, pair in zip(panels, pairs, strict=True):
        axes.plot(*pair, **dots())
        identity(axes)
    return figure

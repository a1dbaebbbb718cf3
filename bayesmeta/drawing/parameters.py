"""Plots of the group values: estimates, differences, and priors against posteriors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bayesmeta.drawing.panels import Plot, row_sheet, sheet
from bayesmeta.drawing.style import COLOURS, DOTS, INK, POINT, REFERENCE, line, series, styled
from bayesmeta.errors import InputError
from bayesmeta.options import check_names
from bayesmeta.results import curves
from bayesmeta.results.estimates import all_contrasts, main_parameters, summary

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_PRIOR = "#E4E4E4"

type Names = str | Sequence[str] | None


def _by_parameter(fit: "Sampled", table: pd.DataFrame, parameters: Names) -> dict[str, pd.DataFrame]:
    names = [parameters] if isinstance(parameters, str) else parameters or main_parameters(fit, table["parameter"])
    check_names(names, list(dict.fromkeys(table["parameter"])), "parameter", "this plot")
    return {name: table[table["parameter"] == name] for name in names}


def _intervals(axes: Axes, rows: pd.DataFrame) -> None:
    axes.hlines(range(len(rows)), rows["lower"], rows["upper"], color=INK, linewidth=1.6, zorder=3)
    axes.plot(rows["mean"], range(len(rows)), **POINT, markeredgecolor="white", markersize=6.5, zorder=4)


@styled()
def estimates(fit: "Sampled", parameters: Names = None) -> Plot:
    """Group values by cell with 95% intervals, and each participant's posterior mean behind them."""
    tables, people = _by_parameter(fit, summary(fit), parameters), curves.participant_values(fit)
    rows = {name: [cell or "all" * (len(part) > 1) for cell in part["cell"]] for name, part in tables.items()}
    key = {
        "Median participant, with 95% interval": line(color=INK, marker="D"),
        "Each participant": line(**DOTS, color=COLOURS[0]),
    }
    (figure, panels), rng = row_sheet(rows, warning=fit.warning, label="", key=key), np.random.default_rng(0)
    for axes, part in zip(panels, tables.values(), strict=True):
        values = [people[index] for index in part.index]
        row = np.repeat(range(len(part)), list(map(len, values)))
        axes.plot(np.concatenate(values), row + rng.uniform(-0.3, 0.3, len(row)), **DOTS, color=COLOURS[0])
        _intervals(axes, part)
    return figure


@styled()
def contrasts(fit: "Sampled", table: pd.DataFrame | None = None, parameters: Names = None) -> Plot:
    """Differences with 95% intervals: those in a table from `fit.contrast`, or all main effects and pairs of them."""
    table = all_contrasts(fit) if table is None else table
    if table.empty:
        raise InputError("This fit has no differences to plot. Give the model a within or a between factor.")
    strata = table["cell"] if "cell" in table else [""] * len(table)
    labels = [f"{name} | {cell}" if cell else name for name, cell in zip(table["contrast"], strata, strict=True)]
    tables = _by_parameter(fit, table.assign(label=labels), parameters)
    key = {"Difference, with 95% interval": line(color=INK, marker="D"), "No difference": line(**REFERENCE)}
    rows = {name: list(part["label"]) for name, part in tables.items()}
    figure, panels = row_sheet(rows, warning=fit.warning, label="", key=key)
    for axes, part in zip(panels, tables.values(), strict=True):
        axes.axvline(0, **REFERENCE)
        _intervals(axes, part)
    return figure


def density_key(table: pd.DataFrame) -> dict[str, Artist]:
    """The legend for rows of `curves.densities`."""
    cells = enumerate(dict.fromkeys(table["cell"]))
    posteriors = {f"Posterior: {cell}" if cell else "Posterior": line(**series(k, marker="")) for k, cell in cells}
    return {"Prior": Patch(color=_PRIOR), **posteriors}


def draw_densities(axes: Axes, table: pd.DataFrame, parameter: str) -> None:
    """One parameter's prior and posterior in each cell, in the looks that `density_key` gives for this table."""
    cells = list(dict.fromkeys(table["cell"]))
    for row in table[table["parameter"] == parameter].itertuples():
        look = series(cells.index(row.cell), marker="")
        (prior, wide), (posterior, narrow) = row.prior, row.posterior
        axes.fill_between(np.repeat(wide, 2)[1:-1], np.repeat(prior, 2), color=_PRIOR, linewidth=0)
        axes.plot((narrow[1:] + narrow[:-1]) / 2, posterior, **look, linewidth=1.2)
    axes.set_ylim(0, 1.08)
    axes.set_yticks([])


@styled()
def prior_posterior(fit: "Sampled", parameters: Names = None) -> Plot:
    """The density of each group value before and after the data, on the natural scale. All peaks are made equal."""
    tables = _by_parameter(fit, curves.densities(fit), parameters)
    table = pd.concat(tables.values())
    figure, panels = sheet(
        list(tables),
        warning=fit.warning,
        columns=4 if len(tables) % 3 else 3,
        height=1.0,
        left=0.3,
        bottom=0.3,
        labels=("", "Relative density"),
        key=density_key(table),
    )
    for axes, name in zip(panels, tables, strict=True):
        draw_densities(axes, table, name)
    return figure

"""Plots of the group values: estimates, differences, and priors against posteriors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Patch

from bayesmeta.data.dataset import group_rows
from bayesmeta.drawing.panels import WIDTH, Plot, row_sheet, sheet
from bayesmeta.drawing.style import BAND, COLOURS, DOTS, INK, POINT, REFERENCE, dots, line, series, styled, wrap
from bayesmeta.errors import InputError
from bayesmeta.options import check_names
from bayesmeta.results import curves
from bayesmeta.results.estimates import all_contrasts, main_parameters, summary
from bayesmeta.results.names import Given, Names, capitalised

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_PRIOR = "#E4E4E4"

type Chosen = str | Sequence[str] | None


def _by_parameter(fit: "Sampled", table: pd.DataFrame, parameters: Chosen) -> dict[str, pd.DataFrame]:
    names = [parameters] if isinstance(parameters, str) else parameters or main_parameters(fit, table["parameter"])
    check_names(names, list(dict.fromkeys(table["parameter"])), "parameter", "this plot")
    return {name: table[table["parameter"] == name] for name in names}


def _intervals(axes: Axes, rows: pd.DataFrame) -> None:
    axes.hlines(range(len(rows)), rows["lower"], rows["upper"], color=INK, linewidth=1.6, zorder=3)
    axes.plot(rows["mean"], range(len(rows)), **POINT, markeredgecolor="white", markersize=6.5, zorder=4)


def _participants(axes: Axes, people: list[pd.Series]) -> None:
    """A dot for each in each row. Lines join a participant's dots in neighbouring rows."""
    table = pd.concat(people, axis=1, ignore_index=True)
    x = table.to_numpy()
    y = np.arange(len(people)) + np.random.default_rng(0).uniform(-0.22, 0.22, (len(table), 1))
    alpha = float(np.clip(3.5 / np.sqrt(len(table) + 1), 0.15, DOTS["alpha"]))
    axes.plot(x.T[np.isfinite(x.T)], y.T[np.isfinite(x.T)], **dots(alpha=alpha))
    paths = np.stack([x, y], axis=-1)
    axes.add_collection(
        LineCollection(list(paths), color=COLOURS[0], linewidth=0.5, alpha=alpha / 2, zorder=1), autolim=False
    )


def _by_group(fit: "Sampled", rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the summary, with those of the same participants next to each other."""
    design = fit.model.design
    cells = design.cells.iloc[fit.model.groups.rows.loc[rows.index, "index"]]
    between = [name for name in design.roles.factors[::-1] if name not in design.roles.within]
    return rows.iloc[np.argsort(group_rows([cells[name] for name in between], len(rows))[0], kind="stable")]


@styled()
def estimates(fit: "Sampled", parameters: Chosen = None, *, labels: Given = None) -> Plot:
    """Group values by cell with 95% intervals, and each participant's posterior mean behind them."""
    names, people = Names(labels, fit.model), curves.participant_values(fit)
    tables = {name: _by_group(fit, part) for name, part in _by_parameter(fit, summary(fit), parameters).items()}
    rows = [
        [names.cell(cell, name) or "all" * (len(part) > 1) for cell in part["cell"]] for name, part in tables.items()
    ]
    has_lines = bool(fit.model.design.roles.within)
    key = {
        "Median participant, with 95% interval": line(color=INK, marker="D"),
        "Each participant": line(
            **DOTS | ({"linestyle": "-", "linewidth": 0.5} if has_lines else {}), color=COLOURS[0]
        ),
    }
    titles = list(map(names.title, tables))
    figure, panels = row_sheet(
        titles, rows, warning=fit.warning, label="", key=key, pitch=0.2 + 0.5 * has_lines / max(map(len, rows))
    )
    for axes, part in zip(panels, tables.values(), strict=True):
        _participants(axes, [people[index] for index in part.index])
        _intervals(axes, part)
    return figure


@styled()
def slopes(fit: "Sampled", parameters: Chosen = None, *, labels: Given = None) -> Plot:
    """Group values against each covariate in their formulas, with 95% bands, and each participant's posterior mean."""
    if not (pairs := curves.slopes_of(fit)):
        raise InputError(
            "This fit has no slopes to plot. Put a covariate in a formula, as in formulas={'p_exp': 'age'}."
        )
    chosen = _by_parameter(fit, pd.DataFrame(pairs, columns=["parameter", "covariate"]), parameters)
    tables = {pair: curves.slope_curves(fit, *pair) for pair in pairs if pair[0] in chosen}
    names, people, rows = Names(labels, fit.model), curves.participant_values(fit), fit.model.groups.rows
    cells = {cell: names.cell(cell, name) for (name, _), table in tables.items() for cell in table["cell"].unique()}
    looks = {cell: series(k) for k, cell in enumerate(cells)}
    key: dict[str, Artist] = {text or "Median participant": line(**looks[cell]) for cell, text in cells.items()}
    key["95% interval"] = Patch(color=BAND)
    width = WIDTH if len(tables) > 1 else 4.2
    figure, panels = sheet(
        [""] * len(tables), warning=fit.warning, columns=2, height=2.3, left=0.8, width=width, key=key
    )
    for axes, ((name, covariate), table) in zip(panels, tables.items(), strict=True):
        values = curves.covariate_values(fit, covariate)
        for cell, curve in table.groupby("cell", sort=False):
            look = looks[cell]
            axes.fill_between(curve["x"], curve["lower"], curve["upper"], color=look["color"], alpha=0.15, linewidth=0)
            axes.plot(curve["x"], curve["mean"], color=look["color"], linestyle=look["linestyle"])
            if values is not None:
                own = people[rows.index[(rows["parameter"] == name) & (rows["cell"] == cell)][0]]
                axes.plot(values[own.index], own, **dots(marker=look["marker"], color=look["color"]))
        axes.set(xlabel=wrap(capitalised(names(covariate)), 2.3, 1), ylabel=wrap(names.title(name), 2.3, 2))
    return figure


@styled()
def contrasts(
    fit: "Sampled", table: pd.DataFrame | None = None, parameters: Chosen = None, *, labels: Given = None
) -> Plot:
    """Differences with 95% intervals: those in a table from `fit.contrast`, or all main effects and pairs of them."""
    table = all_contrasts(fit) if table is None else table
    if table.empty:
        raise InputError("This fit has no differences to plot. Give the model a within or a between factor.")
    names = Names(labels, fit.model)
    shown = names.table(table).reindex(columns=["contrast", "cell"], fill_value="")
    texts = [f"{name} | {cell}" if cell else name for name, cell in shown.to_numpy()]
    tables = _by_parameter(fit, table.assign(label=texts), parameters)
    key = {"Difference, with 95% interval": line(color=INK, marker="D"), "No difference": line(**REFERENCE)}
    rows = [list(part["label"]) for part in tables.values()]
    figure, panels = row_sheet(list(map(names.title, tables)), rows, warning=fit.warning, label="", key=key)
    for axes, part in zip(panels, tables.values(), strict=True):
        axes.axvline(0, **REFERENCE)
        _intervals(axes, part)
    return figure


def density_key(table: pd.DataFrame, names: Names) -> dict[str, Artist]:
    """The legend for rows of `curves.densities`."""
    cells = enumerate(table.drop_duplicates("cell").itertuples())
    posteriors = {
        f"Posterior: {names.cell(row.cell, row.parameter)}" if row.cell else "Posterior": line(**series(k, marker=""))
        for k, row in cells
    }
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
def prior_posterior(fit: "Sampled", parameters: Chosen = None, *, labels: Given = None) -> Plot:
    """The density of each group value before and after the data, on the natural scale. All peaks are made equal."""
    tables = _by_parameter(fit, curves.densities(fit), parameters)
    table, names = pd.concat(tables.values()), Names(labels, fit.model)
    figure, panels = sheet(
        list(map(names.title, tables)),
        warning=fit.warning,
        columns=4 if len(tables) % 3 else 3,
        height=1.0,
        left=0.3,
        bottom=0.3,
        labels=("", "Relative density"),
        key=density_key(table, names),
    )
    for axes, name in zip(panels, tables, strict=True):
        draw_densities(axes, table, name)
    return figure

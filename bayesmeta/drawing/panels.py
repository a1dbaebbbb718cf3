"""A figure laid out in inches from the sizes of its labels, which is far quicker than a layout engine."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesmeta.drawing.style import ALARM, FONT_SIZE, LINE_HEIGHT, REFERENCE, lines_of, styled, width_of, wrap
from bayesmeta.errors import InputError
from bayesmeta.results.finding import Finding

WIDTH, RIGHT = 7.2, 0.22
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Plot(Figure):
    """A figure that pyplot does not track. In its SVG, labels are text, which the viewer's own fonts draw."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """As journals ask: at 300 dpi, and with TrueType fonts in PDF and EPS."""
        with styled():
            super().savefig(*arguments, **options)

    def to_svg(self) -> str:
        buffer = io.StringIO()
        self.savefig(buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
        return buffer.getvalue()

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi="figure")
        return buffer.getvalue()


def table_of(finding: Finding, name: str, source: str, column: str = "") -> pd.DataFrame:
    """A finding's table, which must have `column` if one is named. `source` says what gives such findings."""
    if (
        not isinstance(finding, Finding)
        or name not in finding.tables
        or (column and column not in finding.tables[name])
    ):
        given = repr(finding.title) if isinstance(finding, Finding) else f"a {type(finding).__name__}"
        raise InputError(f"This plot takes the result of {source}, not {given}.")
    return finding.tables[name]


def sheet(
    titles: Sequence[str],
    *,
    warning: str,
    columns: int = 1,
    height: float | Sequence[float] | None = None,
    left: float = 0.7,
    bottom: float = 0.55,
    width: float = WIDTH,
    labels: tuple[str, str] = ("", ""),
    key: Mapping[str, Artist] | None = None,
    note: str = "",
) -> tuple[Plot, list[Axes]]:
    """A panel per title, under a warning, a note and a legend.

    `height` is that of every panel or of each, and panels are square without it. `left` and `bottom` are each
    panel's room for its ticks and its `labels`.
    """
    columns = min(columns, len(titles))
    inner = width / columns - left - RIGHT
    heights = np.broadcast_to(inner if height is None else height, len(titles))
    titles = [wrap(title, (inner + RIGHT) / 1.25) for title in titles]
    above = 0.12 + (LINE_HEIGHT + 0.01) * lines_of(titles) * any(titles)
    rows = np.maximum.reduceat(heights, np.arange(0, len(titles), columns)) + above + bottom

    note, entries = wrap(note, width - 0.3, 8), [wrap(name, width / 2) for name in key or ()]
    across = max(min(int((width - 0.2) / (width_of(entries) + 0.6)), len(entries)), 1)
    legend = max(map(sum, np.array_split([LINE_HEIGHT * lines_of([name]) + 0.04 for name in entries], across)))
    alarm = warning and wrap(f"{warning}: do not report this figure", (width - 0.3) / 1.2, 8)
    heads = [(LINE_HEIGHT * lines_of([text]) + gap) * bool(text) for text, gap in ((alarm, 0.15), (note, 0.05))]
    tops = np.cumsum([0.08, *heads, legend, *rows])
    figure = Plot((width, tops[-1]), facecolor="white")
    start, levels = 0.12 / width, 1 - tops / tops[-1]
    if alarm:
        box = {"facecolor": ALARM, "linewidth": 0, "pad": 3}
        figure.text(start, levels[0], alarm, va="top", color="white", weight="bold", bbox=box)
    if note:
        figure.text(start, levels[1], note, va="top")
    if key:
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (start, levels[2]),
            "borderaxespad": 0,
            "borderpad": 0,
        }
        figure.legend(list(key.values()), entries, ncols=across, frameon=False, columnspacing=1.5, **place)

    panels = []
    for index, (title, tall) in enumerate(zip(titles, heights, strict=True)):
        row, column = divmod(index, columns)
        low = levels[3 + row] - (above + tall) / tops[-1]
        axes = figure.add_axes((column / columns + left / width, low, inner / width, tall / tops[-1]))
        axes.set_title(title)
        axes.set(xlabel=labels[0], ylabel="" if column else labels[1])
        axes.tick_params(labelsize=FONT_SIZE - 0.5)
        for axis, inches in (axes.xaxis, inner), (axes.yaxis, tall):
            bins = int(np.clip(2.2 * inches, 4, 7))
            axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10], min_n_ticks=2 + (inches > 1.5)))
        panels.append(axes)
    return figure, panels


def row_sheet(
    titles: Sequence[str],
    rows: Sequence[Sequence[str]],
    *,
    warning: str,
    label: str,
    key: Mapping[str, Artist],
    pitch: float = 0.1,
) -> tuple[Plot, list[Axes]]:
    """A panel per title, with these named rows at y = 0, 1, ... from the top, and `pitch` inches between names."""
    names = [[wrap(name, 1.6 if len(rows) > 1 else 3) for name in row_names] for row_names in rows]
    left = max(map(width_of, names)) + 0.25
    heights = [max(len(panel_names) * (pitch + LINE_HEIGHT * lines_of(panel_names)), 0.4) for panel_names in names]
    columns = 3 if left < 0.9 and len(rows) != 4 else 2
    figure, panels = sheet(
        titles,
        warning=warning,
        columns=columns,
        height=heights,
        left=left,
        bottom=0.48 if label else 0.3,
        labels=(label, ""),
        key=key,
    )
    for axes, panel_names in zip(panels, names, strict=True):
        axes.set_yticks(range(len(panel_names)), panel_names)
        axes.tick_params("y", length=0)
        axes.set_ylim(len(panel_names) - 0.5, -0.5)
        axes.spines["left"].set_visible(False)
    return figure, panels


def square_sheet(
    titles: Sequence[str], *, warning: str, labels: tuple[str, str], key: Mapping[str, Artist]
) -> tuple[Plot, list[Axes]]:
    """Square panels, in as few rows as leave them legible."""
    width = WIDTH if len(titles) > 1 else 4.2
    return sheet(titles, warning=warning, columns=2 if len(titles) == 4 else 3, width=width, labels=labels, key=key)


def as_bayes_factors(axis: Axis) -> None:
    """Mark an axis of natural logs with the Bayes factors that they stand for."""
    low, high = np.array(axis.get_view_interval()) / np.log(10)
    if high - low < 3:
        steps = np.add.outer(np.arange(max(-low, high) + 1), np.log10([1, 3]))
        powers = np.union1d(steps, -steps)
    else:
        powers = np.asarray(MaxNLocator(5, integer=True).tick_values(low, high))
    powers = powers[(powers >= low) & (powers <= high)]
    sizes = [
        f"{10**size:,.0f}" if size < 5 else "3×" * bool(size % 1) + "10" + str(int(size)).translate(_RAISED)
        for size in np.abs(powers)
    ]
    axis.set_ticks(
        powers * np.log(10), ["1/" * bool(power < 0) + size for power, size in zip(powers, sizes, strict=True)]
    )


def identity(axes: Axes) -> None:
    """Give both axes the same range, and draw the line on which they are equal."""
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = min(limits), max(limits)
    axes.plot(span, span, **REFERENCE)
    axes.set(xlim=span, ylim=span)

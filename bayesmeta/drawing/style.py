"""Colours, symbols and text. No two series differ by colour alone, and no label is read as mathematics."""

import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

# Okabe and Ito's palette, without its yellow.
COLOURS = ("#0072B2", "#D55E00", "#000000", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
INK, GREY, BAND, ALARM = "#000000", "#8A8A8A", "#D9D9D9", "#A31515"
FONT_SIZE, LINE_HEIGHT = 8.5, 0.15
_MARKERS = "os^Dv<>P"
_DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
_CJK_FONTS = {"Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Arial Unicode MS"}
_FONTS = ["DejaVu Sans", *sorted(_CJK_FONTS.intersection(fontManager.get_font_names())), "sans-serif"]
_SETTINGS: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.family": _FONTS,
    "font.sans-serif": _FONTS[:1],
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE + 0.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.markersize": 5,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "bayesmeta",
}

REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.8, "zorder": 1}
DOTS: dict[str, Any] = {"linestyle": "", "marker": "o", "markersize": 3.5, "markeredgewidth": 0, "alpha": 0.55}
POINT: dict[str, Any] = {"color": INK, "marker": "D", "linestyle": ""}


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's settings while a plot is built. Measuring a glyph that the font lacks is no cause for a warning."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        yield


def series(index: int, **changes: Any) -> dict[str, Any]:
    """The look of the series with this number."""
    look = {"color": COLOURS, "marker": _MARKERS, "linestyle": _DASHES}
    return {name: choices[index % len(choices)] for name, choices in look.items()} | changes


def dots(**changes: Any) -> dict[str, Any]:
    """The look of many single cases."""
    return DOTS | {"color": COLOURS[0]} | changes


def line(**look: Any) -> Line2D:
    """A legend's symbol."""
    return Line2D([], [], **look)


@lru_cache(4096)
def _inches(text: str) -> float:
    font = FontProperties(family=_FONTS, size=FONT_SIZE)
    return text_to_path.get_text_width_height_descent(text, font, False)[0] / 72


def width_of(texts: Iterable[str]) -> float:
    """The longest line of these texts, in inches."""
    return max((_inches(row) for text in texts for row in text.splitlines()), default=0)


def lines_of(texts: Iterable[str]) -> int:
    return max((text.count("\n") + 1 for text in texts), default=1)


def wrap(text: object, inches: float, lines: int = 3) -> str:
    """The text broken to this width, and cut short if it takes more lines than these."""
    whole = "".join(letter if letter >= " " else " " for letter in str(text))
    wrapped, letters = whole, len(whole)
    while (width := width_of([wrapped])) > inches and letters > 2:
        letters = max(min(letters - 1, int(max(map(len, wrapped.splitlines())) * inches / width)), 2)
        wrapped = textwrap.fill(whole, letters, max_lines=lines, placeholder="…")
    return wrapped

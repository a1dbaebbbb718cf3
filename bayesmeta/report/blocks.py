"""What a section of the report is made of, besides sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from bayesmeta.drawing.panels import Plot
from bayesmeta.posterior.convergence import WARNING_COLUMNS, warning_of

_MOST_ROWS, _MOST_OPEN = 500, 80
_SYMBOLS = re.compile(r"\b(p|r|b|M|SD)(?= [=<>] )|(?<=\bBF)(10)(?= )")
_HEADINGS = {
    "cell": "condition",
    "sd": "SD",
    "se": "SE",
    "ess_bulk": "ESS",
    "r_hat": "R-hat",
    "p_positive": "P(>\N{NO-BREAK SPACE}0)",
    "log_bf": "log BF",
    "log_bf_verdict": "log BF that decides",
    "log_bf_verdict_mcse": "its Monte Carlo error",
    "mcse": "Monte Carlo error",
    "prior_scale": "prior scale, times that used",
    "mean_confidence": "mean confidence",
    "auroc": "type 2 AUROC",
}


def styled_runs(text: str) -> Iterator[tuple[str, str]]:
    """The text in pieces, each with its style in APA's manner: "i" for italics, "sub" for a subscript, or none."""
    for k, piece in enumerate(_SYMBOLS.split(text)):
        if piece:
            yield piece, ("", "i", "sub")[k % 3]


def number(value: float, places: int = 3) -> str:
    return "" if pd.isna(value) else f"{value:z,.{places}f}".replace("-", "−")


def interval(lower: float, upper: float) -> str:
    return f"[{number(lower)}, {number(upper)}]"


def _texts(column: pd.Series) -> list[str]:
    if pd.api.types.is_bool_dtype(column):
        return ["yes" if value else "no" for value in column]
    if pd.api.types.is_numeric_dtype(column):
        whole = pd.api.types.is_integer_dtype(column) or column.name in ("ess_bulk", "trials")
        return [number(value, 0 if whole else 3) for value in column]
    return ["" if pd.isna(value) else str(value) for value in column]


@dataclass(frozen=True)
class Picture:
    kind: ClassVar[str] = "picture"

    plot: Plot
    caption: str


@dataclass(frozen=True)
class Grid:
    """A table as text. A `folded` one opens on a click."""

    kind: ClassVar[str] = "grid"

    caption: str
    headings: list[str]
    numeric: list[bool]
    rows: list[tuple[str, ...]]
    total: int
    folded: bool
    warning: str

    @classmethod
    def of(
        cls, table: pd.DataFrame, caption: str, folded: bool = False, rename: bool = True, most: int = _MOST_ROWS
    ) -> "Grid":
        """Empty columns are dropped. With `rename`, columns get readable headings and an interval's ends are joined."""
        shown, columns = table.head(most), []
        for name, column in shown.items():
            if rename and name == "lower" and "upper" in shown:
                columns.append(("95% interval", True, list(map(interval, column, shown["upper"]))))
            elif not (rename and name in ("upper", *WARNING_COLUMNS)):
                numeric = pd.api.types.is_numeric_dtype(column)
                columns.append((_HEADINGS.get(str(name), str(name)) if rename else str(name), numeric, _texts(column)))
        columns = [column for column in columns if any(column[2])]
        return cls(
            caption,
            [heading for heading, _, _ in columns],
            [numeric for _, numeric, _ in columns],
            list(zip(*(texts for _, _, texts in columns), strict=True)),
            len(table),
            folded or len(table) > _MOST_OPEN,
            warning_of(table) if rename else "",
        )


type Block = str | Picture | Grid

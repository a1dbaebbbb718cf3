"""The record that every check and test returns."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesmeta.text import printable

LONGEST_SHOWN = 40
#: The columns that a table gains when its fit has not converged.
WARNING_COLUMNS = ["warning", "worst_quantity"]


def warning_of(table: pd.DataFrame) -> str:
    """What those columns say, or nothing."""
    warning, worst = (table[name].iloc[0] if name in table and len(table) else "" for name in WARNING_COLUMNS)
    return f"{warning} (worst for {worst})" if worst else warning


def table_text(table: pd.DataFrame) -> str:
    """A table for a terminal."""
    shown = table.loc[:, (table != "").any()] if len(table) else table
    whole = {name: "{:.0f}".format for name in ("ess_bulk", "trials") if name in shown}
    return shown.to_string(index=False, float_format="{:.3f}".format, formatters=whole, na_rep="")


def table_html(table: pd.DataFrame) -> str:
    return table.to_html(index=False, float_format="{:.3f}".format, na_rep="", border=0, escape=True)


def p_value(p: float) -> str:
    return "p < 0.01" if p < 0.01 else f"p = {p:.2f}"


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100)


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A verdict in a word, the same in a sentence or two, the figures behind it, and tables.

    Figures and tables are also attributes, as in `finding.log_bf` or `finding.sensitivity`. `table` is the first.
    """

    title: str
    verdict: str
    sentence: str
    values: Mapping[str, Any] = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self.tables.values()))

    def __getattr__(self, name: str) -> Any:
        known = {**vars(self).get("values", {}), **vars(self).get("tables", {})}
        if name not in known:
            raise AttributeError(f"There is no {name!r} in this result. It has {', '.join(known)}.")
        return known[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.values, *self.tables]

    @property
    def short_tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name, table in self.tables.items() if len(table) <= LONGEST_SHOWN}

    def __repr__(self) -> str:
        tables = [f"{name}:\n{table_text(table)}" for name, table in self.short_tables.items()]
        return printable("\n\n".join([f"{self.title}: {self.verdict}\n{wrapped(self.sentence)}", *tables]))

    def _repr_html_(self) -> str:
        tables = "".join(f"<p><i>{html.escape(name)}</i></p>{table_html(t)}" for name, t in self.short_tables.items())
        return (
            f"<p><b>{html.escape(f'{self.title}: {self.verdict}')}</b></p><p>{html.escape(self.sentence)}</p>{tables}"
        )

"""The record that every check and test returns."""

import html
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import pandas as pd

from bayesmeta.text import printable

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

LONGEST_SHOWN = 40


def table_text(table: pd.DataFrame) -> str:
    """A table for a terminal."""
    shown = table.loc[:, (table != "").any()] if len(table) else table
    whole = {name: "{:.0f}".format for name in ("ess_bulk", "trials") if name in shown}
    return shown.to_string(index=False, float_format="{:.3f}".format, formatters=whole, na_rep="")


def table_html(table: pd.DataFrame) -> str:
    return table.to_html(index=False, float_format="{:.3f}".format, na_rep="", border=0, escape=True)


def p_value(p: float) -> str:
    """Of a predictive check, whose few hundred draws give two decimals."""
    return "p < .01" if p < 0.01 else "p > .99" if p > 0.99 else f"p = {p:.2f}".replace("0.", ".")


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100)


class Sensitivity(NamedTuple):
    """Curves of log Bayes factors by their labels, over the prior's scale. `decides` if they give the verdict."""

    title: str
    axes: tuple[str, str]
    scale: pd.Series
    curves: dict[str, pd.Series]
    error: pd.Series | float = 0.0
    reliable: pd.Series | None = None
    decides: bool = True

    @classmethod
    def of(cls, table: pd.DataFrame, columns: tuple[str, str], title: str, bound: str | None, **rest: Any) -> Self:
        """From a table by `prior_scale`, with these columns for a figure and its Monte Carlo error."""
        figure, error = (table[name] for name in columns)
        title += f" ({bound} bound)" * bool(bound)
        return cls(
            title, scale=table["prior_scale"], curves={"": figure}, error=error, reliable=table["reliable"], **rest
        )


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
    curves: tuple[Sensitivity, ...] = ()

    def qualified(self, fit: "Sampled") -> Self:
        """With a warning first, and in each table, if the fit has not converged."""
        if fit.converged:
            return self
        tables = {name: fit.flagged(table) for name, table in self.tables.items()}
        return replace(self, sentence=f"{fit.convergence} {self.sentence}", tables=tables)

    @property
    def table(self) -> pd.DataFrame:
        return next(iter(self.tables.values()))

    @property
    def record(self) -> dict[str, Any]:
        """As plain data, without the tables."""
        return {"verdict": self.verdict, "conclusion": self.sentence, **self.values}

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

"""The head of the report: the answer, in a picture and in plain words."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import ndtri

from bayesmeta.drawing import parameters
from bayesmeta.errors import counted
from bayesmeta.evidence.analysis import Analysis
from bayesmeta.evidence.apa import Size
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.prose.effects import effect_in_words
from bayesmeta.prose.results import Results
from bayesmeta.prose.wording import Statement, Wording
from bayesmeta.report.blocks import Picture
from bayesmeta.report.sections import ESTIMATES, panels
from bayesmeta.results import curves, estimates
from bayesmeta.results.estimates import main_parameters
from bayesmeta.results.names import capitalised

_MOST_LISTED, _LEVEL = 8, 0.05


class Answer(NamedTuple):
    lead: str
    detail: str = ""
    points: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str) -> "Answer":
        """Its first sentence leads."""
        lead, stop, rest = text.partition(". ")
        return cls(lead + stop.strip(), rest)


def _stated(statement: Statement) -> Answer:
    return Answer(f"{capitalised(statement.claim)}.", f"{capitalised(statement.figures)}.")


def _listed(points: list[str]) -> tuple[str, ...]:
    rest = len(points) - _MOST_LISTED
    return (*points[:_MOST_LISTED], *[f"The tables below have the other {rest}."] * (rest > 0))


def _difference(row: Any, results: Results) -> str:
    words, name, size = results.words, row.parameter, Size(row.mean, row.lower, row.upper)
    is_one = row.factor in results.fit.model.design.factors
    for early, late in itertools.combinations(
        results.fit.model.data.units[row.factor].cat.categories if is_one else (), 2
    ):
        if row.contrast == f"{late} - {early}":
            high, low = (words.level(row.factor, each) for each in (late, early)[:: 1 if row.mean > 0 else -1])
            gap = (size if row.mean > 0 else -size).text(words.is_bounded(name))
            return f"{capitalised(words.subject(name))} was higher for {high} than for {low}, by {gap}."
    contrast = words.contrast(row.contrast, row.factor.split(" × "))
    return f"{capitalised(words.subject(name))} showed the interaction {contrast}: {size.text(words.is_bounded(name))}."


def _interpretable(table: pd.DataFrame, words: Wording) -> pd.DataFrame:
    return table.loc[[not words.caveat(name) for name in table["parameter"]]]


def _differences(analysis: Analysis, results: Results) -> Answer:
    """What stands out among all the comparisons, apart from those of parameters that are not to be interpreted."""
    fit = analysis.fit
    table = _interpretable(analysis.contrasts, results.words)
    alone, main = (table["lower"] > 0) | (table["upper"] < 0), main_parameters(fit, table["parameter"])
    clear = table[alone & (table["mean"].abs() > table["sd"] * ndtri(1 - _LEVEL / 2 / max(len(table), 1)))]
    allowing = f"allowing for the {len(table)} comparisons made" if len(table) > 1 else "in the one comparison made"
    others = (
        f" The 95% interval of {counted(alone.sum() - len(clear), 'further difference')} excludes zero, as chance "
        "can bring about among so many. If you predicted one, test it as a hypothesis."
    ) * bool(alone.sum() > len(clear))
    if clear.empty:
        return Answer(
            f"No parameter clearly differed between conditions, {allowing}.",
            f"That does not show that there is no difference: the intervals say how large one could still be.{others}",
        )
    rows = sorted(clear.itertuples(), key=lambda row: row.parameter not in main)
    return Answer(
        f"The conditions differed in {len(clear)} of {counted(len(table), 'comparison')}.",
        f"These stand out at the {_LEVEL:.0%} level, {allowing} (Bonferroni).{others}",
        _listed([_difference(row, results) for row in rows]),
    )


def _values(lead: str, table: pd.DataFrame, words: Wording) -> Answer:
    points = []
    for row in table.itertuples():
        value = words.value(row.parameter, Size(row.mean, row.lower, row.upper))
        where = f" for {words.cell(row.cell, row.parameter)}" * bool(row.cell)
        points.append(f"{capitalised(words.subject(row.parameter))}{where} was {value}.")
    return Answer(lead, "", _listed(points))


def answers(analysis: Analysis, results: Results) -> list[Answer]:
    """The tests that were asked for, or the slopes; then the differences, or failing all these the estimates."""
    fit, slopes = analysis.fit, (effect for effect in results.effects if effect.is_slope)
    found = list(map(_stated, [*results.tests, *(effect_in_words(effect, results.words) for effect in slopes)]))
    if len(analysis.contrasts):
        found.append(_differences(analysis, results))
    if not found:
        whose = "the median participant" if fit.model.data.n_participants > 1 else "the participant"
        shown = results.summary[results.summary["parameter"].isin(results.parameters)]
        found.append(_values(f"These values describe {whose}.", shown, results.words))
    if fit.additions.variables:
        found.append(_values("These variables were added to the model.", estimates.added(fit), results.words))
    return found


def pictures(analysis: Analysis, results: Results) -> Iterator[Picture]:
    """A test's own; then those of the parameters that the hypotheses name, or of all."""
    fit, names, rows = analysis.fit, results.words, analysis.fit.model.groups.rows
    if analysis.evidence and isinstance(test := fit.model.family, TheoryTest):
        yield from (Picture(*picture) for picture in test.pictures(fit, names.given))
    terms = [term for hypothesis in results.hypotheses for term in hypothesis.terms]
    sloped = pd.DataFrame(curves.slopes_of(fit), columns=["parameter", "covariate"])
    if analysis.evidence or terms:
        sloped = sloped[sloped["parameter"].isin([name for name, term in terms if term])]
        is_drawn = [name for name, term in terms if not (term and name in set(sloped["parameter"]))]
        rows = rows[rows["parameter"].isin(is_drawn)]
    else:
        rows = _interpretable(rows, names)
    if len(sloped):
        caption = "Group values against each covariate, with 95% intervals. Any symbols are participants."
        yield from panels(fit, sloped, caption, names, parameters.slopes)
    if len(rows):
        yield from panels(fit, rows, ESTIMATES, names, parameters.estimates)

"""The body of the report. A plot or a table appears if the fit offers what it needs."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesmeta.drawing import checks, diagram, evidence, parameters, rocs
from bayesmeta.drawing.calibration import calibration_curve
from bayesmeta.drawing.panels import Plot
from bayesmeta.errors import InputError
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.report.blocks import Block, Grid, Picture
from bayesmeta.results import curves, estimates
from bayesmeta.results.calibration import predicted_calibration
from bayesmeta.results.display import (
    MEDIAN_NOTE,
    addition_notes,
    caveats,
    covariance_note,
    data_notes,
    describe_coding,
    fixed_contrast_notes,
    parameter_table,
)
from bayesmeta.results.estimates import main_parameters
from bayesmeta.results.names import Names

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis
    from bayesmeta.posterior.sampled import Sampled

# Beyond these a figure is slow to draw and hard to read, and the tables serve better.
_MOST_PANELS, _MOST_ROWS = 12, 240
ESTIMATES = "Group values with 95% intervals, and the participants behind them."
_CAPTIONS = {
    "sensitivity": "The Bayes factor under narrower and wider priors",
    "calibration": "Each participant's bias and Brier score, with its decompositions",
    "calibration_curve": "Accuracy against stated confidence, over all participants",
    "measure_means": "Means of the measures over participants, with confidence intervals",
    "measure_contrasts": "Differences in the measures between conditions, with confidence intervals",
    "population_means": "Population means: averages over participants",
    "derived": "Derived quantities",
    "reliability": "Reliability: the share of the differences between participants that the data reveal",
    "correlations_between_cells": "Each parameter's correlations between conditions, with Bayes factors against none",
    "measures": "Descriptive measures of each participant",
}


def _offered(caption: str, plot: Callable[..., Plot], *arguments: Any, names: Names) -> Iterator[Picture]:
    """The picture, unless the plot refuses this fit."""
    try:
        yield Picture(plot(*arguments, labels=names.given), caption)
    except InputError:
        return


def _grid(fit: "Sampled", name: str, table: pd.DataFrame, folded: bool) -> Grid:
    """A finding's or a family's table, in the words that a test has for it."""
    family = fit.model.family
    captions, headings = (family.captions, family.headings) if isinstance(family, TheoryTest) else ({}, {})
    caption = {**_CAPTIONS, **captions}.get(name, name.replace("_", " ").capitalize())
    return Grid.of(table.rename(columns=headings), caption, folded)


def _more(analysis: "Analysis", names: Names, *keys: str, folded: bool = True) -> Iterator[Grid]:
    return (_grid(analysis.fit, key, names.table(analysis.more[key]), folded) for key in keys if key in analysis.more)


def panels(
    fit: "Sampled", table: pd.DataFrame, caption: str, names: Names, plot: Callable[..., Plot], *arguments: Any
) -> Iterator[Picture]:
    """The picture of as many of the table's parameters as a page can take."""
    sizes = table["parameter"].value_counts()[main_parameters(fit, table["parameter"])[:_MOST_PANELS]].cumsum()
    if shown := list(sizes.index[sizes <= _MOST_ROWS]):
        partial = " Not every parameter is drawn." * (len(shown) < table["parameter"].nunique())
        yield Picture(plot(fit, *arguments, shown, labels=names.given), caption + partial)


def _evidence(analysis: "Analysis", names: Names) -> Iterator[Block]:
    for finding in filter(None, (analysis.evidence, *analysis.hypotheses)):
        yield finding.sentence
        caption = f"{finding.title}: how the Bayes factor depends on the prior."
        yield from _offered(caption, evidence.bayes_factor, finding, names=names)
        for name, table in finding.tables.items():
            table = table.rename(columns={"log_bf": "log BF, against no constraint"})
            yield _grid(analysis.fit, name, table, folded=name.endswith("sensitivity"))


def _data(analysis: "Analysis", names: Names) -> Iterator[Block]:
    model = analysis.fit.model
    yield from data_notes(model)
    parts = describe_coding(model).parts
    for caption, table in zip(parts[::2], parts[1::2], strict=True):
        yield Grid.of(
            pd.DataFrame(table), str(caption).removesuffix(":"), folded=len(table) > _MOST_PANELS, rename=False
        )
    yield Grid.of(model.data.left_out(), "What was left out", folded=True)
    for name, table in model.describe().items():
        yield _grid(analysis.fit, name, table, folded=True)
    yield from _more(analysis, names, "measure_means", "measure_contrasts")


def _estimates(analysis: "Analysis", names: Names) -> Iterator[Block]:
    fit, summary = analysis.fit, estimates.summary(analysis.fit)
    known = {p.name: p.meaning for p in fit.model.family.parameters}
    known |= {name: "derived from the others" for name in summary["parameter"] if name not in fit.model.family.elements}
    meanings = [
        (names.title(name), name, "" if text == names.parameter(name) else text) for name, text in known.items()
    ]
    yield Grid.of(pd.DataFrame(meanings, columns=["parameter", "name in code", "meaning"]), "What the parameters mean")
    yield from _offered(
        "The model's trees. A branch's probability is the product along it.", diagram.tree, fit, names=names
    )
    if analysis.evidence or analysis.hypotheses:
        yield from panels(fit, summary, ESTIMATES, names, parameters.estimates)
    yield f"{MEDIAN_NOTE} ESS is the effective number of draws, and R-hat is 1 when the chains agree."
    yield Grid.of(names.table(summary), "Group values")
    yield from _more(analysis, names, "derived", folded=False)
    yield from _more(analysis, names, "population_means")
    if analysis.pooling:
        yield analysis.pooling.sentence
        yield Grid.of(analysis.pooling.table, "Pooled, separate and hierarchical estimates")
    yield from caveats(fit.model)
    yield from addition_notes(fit)
    yield Grid.of(estimates.added(fit), "The added variables")
    if len(analysis.contrasts):
        caption = "Differences between conditions, each averaged over any other factor. × marks an interaction."
        yield from panels(fit, analysis.contrasts, caption, names, parameters.contrasts, analysis.contrasts)
        yield Grid.of(
            names.table(analysis.contrasts), "Differences, with the posterior probability that each is above zero"
        )
    yield from fixed_contrast_notes(fit.model)
    if fit.model.spec.formulas:
        yield Grid.of(names.table(estimates.effects(fit)), "Effects on the link scale")
        yield Grid.of(estimates.items(fit), "Each item's effects on the link scale", folded=True)
    yield from _more(analysis, names, "reliability", "correlations_between_cells")
    yield Grid.of(names.table(estimates.standard_deviations(fit)), "Standard deviations on the link scale", folded=True)
    yield Grid.of(
        estimates.correlations(fit),
        "Correlations across participants" + " and items" * bool(fit.draws.item_correlation.size),
        folded=True,
    )


def _checks(analysis: "Analysis", names: Names) -> Iterator[Block]:
    fit, check = analysis.fit, analysis.check
    if check:
        yield check.sentence
        if check.responses["cell"].nunique() <= _MOST_PANELS:
            caption = (
                "Each response's share of its trials. If the model fits, about 95% of the dots are in their bands."
            )
            yield Picture(checks.shares_plot(check, names), caption)
            points = curves.roc_points(fit)
            caption = "ROC, pooled over participants. The diagonal is chance."
            yield from _offered(caption, rocs.roc, fit, points, names=names)
            caption = "Type 2 ROC: how well confidence tells right from wrong answers. The diagonal is chance."
            yield from _offered(caption, rocs.type2_roc, fit, points, names=names)
            if fit.model.family.stated(fit.model.data.observations):
                found = predicted_calibration(fit)
                caption = "Calibration, pooled over participants. Points below the diagonal are overconfident."
                yield Picture(calibration_curve(fit, found, labels=names.given), caption)
                yield Grid.of(names.table(found.scores), "Mean bias and Brier score, observed and predicted")
        caption = "If the data misfit more than replicated data do, the dots lie below the line and p is small."
        if fit.model.family.is_continuous:
            caption = "If the data misfit more than replicated data do, the line lies to the right and p is small."
        yield Picture(checks.discrepancies(check), caption)
        yield Grid.of(names.table(check.responses), "Observed and predicted shares", folded=True)
        yield Grid.of(check.participants, "Each participant's misfit (T1)", folded=True)
    if analysis.loo:
        yield f"{analysis.loo.sentence} Higher is better, but only beside another model of the same data."


def _priors(analysis: "Analysis", names: Names) -> Iterator[Block]:
    fit = analysis.fit
    unbroken = parameter_table(fit.model).replace(r"(?<=\d), ", ",\N{NO-BREAK SPACE}", regex=True)
    yield Grid.of(unbroken, "Priors on the link scale; normal(a, b) has mean a and SD b", rename=False)
    if fit.model.design.traits:
        yield f"“Spread” scales the differences between participants. {covariance_note(fit.model)}"
    caption = (
        "Priors and posteriors of the group values. A posterior that looks like its prior owes little to the data."
    )
    yield from panels(
        fit, fit.model.groups.rows[fit.model.groups.over_studies], caption, names, parameters.prior_posterior
    )


def sections(analysis: "Analysis", names: Names) -> dict[str, list[Block]]:
    """The blocks of each section that has any, by its title."""
    builders = {"Evidence": _evidence, "Data": _data, "Estimates": _estimates, "Checks": _checks, "Priors": _priors}
    built = {
        title: [block for block in build(analysis, names) if not isinstance(block, Grid) or block.rows]
        for title, build in builders.items()
    }
    return {title: blocks for title, blocks in built.items() if blocks}

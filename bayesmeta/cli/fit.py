"""`bayesmeta fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bayesmeta.cli import DONE, INTERRUPTED, NOT_CONVERGED
from bayesmeta.cli.arguments import build_model, parse_model
from bayesmeta.cli.output import OutputFolder, deliver, named_files
from bayesmeta.errors import InputError
from bayesmeta.evidence.analysis import Analysis, data_record, describe_analysis
from bayesmeta.evidence.constraints import parse_constraints
from bayesmeta.evidence.quantities import parse_quantity
from bayesmeta.fit import Fit
from bayesmeta.frequentist.goodness import Assessed, with_own_errors
from bayesmeta.frequentist.pooling import check_pooling
from bayesmeta.model import Model
from bayesmeta.options import check_expected_difference, check_names, normalise, option, options_of
from bayesmeta.posterior import convergence
from bayesmeta.posterior.maximum_likelihood import Maxima, summarise_maxima
from bayesmeta.provenance import installed_versions
from bayesmeta.results.display import describe_maxima
from bayesmeta.results.measures import measure_tables


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """What to do with a model."""

    out: str | None = option(None, "text", "the folder for the results; without it they are only printed")
    force: bool = option(False, "flag", "whether to replace the results of an earlier run in that folder")
    seed: int | None = option(None, "integer", "the seed; the same one gives the same draws")
    ml: bool = option(False, "flag", "whether to fit each participant by maximum likelihood instead")
    pool: bool = option(
        False, "flag", "whether to fit each group's summed counts: with --ml alone, or beside the hierarchy"
    )
    intervals: bool = option(False, "flag", "with --ml, whether each participant's estimates get confidence intervals")
    bootstrap: int | None = option(None, "integer", "with --ml, the samples behind each p (default: as χ² requires)")
    population_mean: bool = option(
        False, "flag", "whether the summary has means over people, and not the median person"
    )
    derive: tuple[str, ...] = option((), "texts", "an expression in the group values to summarise, as in 'D1 * d1'")
    individual_differences: bool = option(
        False, "flag", "whether to add the measures' split-half reliability, and extra runs for strong correlations"
    )
    posterior_only: bool = option(False, "flag", "whether to leave out the checks, Bayes factors and report")
    hypothesis: tuple[str, ...] = option((), "texts", "a hypothesis to test, as in 'p_exp[delayed] > p_exp[immediate]'")
    expected_difference: float | None = option(
        None, "number", "the size that a hypothesis expects of a difference (default: half the SD between people)"
    )
    labels: Mapping[str, str] = option({}, "mapping", "what the report calls a parameter, column or level: NAME=TEXT")
    documents: tuple[str, ...] = option(
        (), "names", "docx, tex or both, for a draft of the methods, results and tables"
    )
    draws: int = option(400, "integer", "the fewest draws per chain")
    max_draws: int = option(10_000, "integer", "the most draws per chain")
    attempts: int = option(5, "integer", "the most attempts at a fit without divergences")
    time_limit: float | None = option(None, "number", "the seconds after which to stop, and keep what has been drawn")

    def __post_init__(self) -> None:
        normalise(self)
        check_expected_difference(self.expected_difference)
        if self.hypothesis and (self.ml or self.posterior_only):
            raise InputError("A hypothesis needs the Bayes factors that --ml and --posterior-only leave out.")
        check_names(self.documents, ["docx", "tex"], "format", "documents")
        if self.documents and (self.ml or self.posterior_only or self.out is None):
            raise InputError(
                "--documents come with the report, which needs --out and neither --ml nor --posterior-only."
            )
        if self.individual_differences and self.posterior_only:
            raise InputError("--posterior-only leaves out what --individual-differences adds. Keep one.")
        if self.ml and (self.derive or self.population_mean):
            raise InputError("--derive and --population-mean are for the hierarchical fit. Leave them out, or --ml.")
        if (self.intervals or self.bootstrap is not None) and not self.ml:
            raise InputError("--intervals and --bootstrap are for maximum likelihood. Add --ml, or leave them out.")

    def folder(self, *settings: Any) -> OutputFolder | None:
        """Any file that the settings name is an input."""
        return None if self.out is None else OutputFolder(Path(self.out), self.force, named_files(settings))


def _maximum_likelihood(model: Model, fitting: Fitting, folder: OutputFolder | None) -> int:
    assessed, options = Assessed(Maxima.of(model, fitting.pool)), (fitting.bootstrap, fitting.seed or 0)
    is_one, estimates = fitting.pool or model.data.n_participants == 1, assessed.maxima.table
    table, fit = assessed.table(fitting.intervals or is_one, *options), assessed.finding(*options)
    summary = summarise_maxima(estimates, model.family)
    if is_one:
        summary = with_own_errors(summary, table)

    def results() -> tuple[Any, ...]:
        tables = {"summary": summary, "participants": table, "left_out": model.data.left_out(), **fit.tables}
        record = {"method": "maximum likelihood", "pool": fitting.pool, "converged": True} | fit.record
        record |= dict.fromkeys(["divergences", "worst_ess", "worst_r_hat"])
        tables |= model.describe() | measure_tables(model, fitting.individual_differences)
        return tables, record | data_record(model) | {"versions": installed_versions()}

    # The test of fit follows the estimates, in three columns.
    shown = describe_maxima(model, table.iloc[:, : estimates.shape[1] + 3], summary, fitting.pool)
    deliver(replace(shown, parts=[*shown.parts, fit.sentence]).text(), folder, results)
    return DONE


def _deliver(analysis: Analysis, fitting: Fitting, folder: OutputFolder | None, pages: dict[str, bytes]) -> None:
    def results() -> tuple[Any, ...]:
        mean = fitting.population_mean
        return analysis.tables(mean), analysis.record() | {"population_mean": mean}, analysis.fit, pages

    deliver(describe_analysis(analysis, fitting.population_mean).text(), folder, results)


def _analysis(fit: Fit, fitting: Fitting) -> Analysis:
    analysis = Analysis.of(
        fit, fitting.hypothesis, fitting.posterior_only, fitting.expected_difference, fitting.individual_differences
    )
    derived = {"derived": fit.derive(*fitting.derive)} if fitting.derive else {}
    return replace(analysis, more={**derived, **analysis.more}, pooling=fit.pooling() if fitting.pool else None)


def execute(model: Model, fitting: Fitting, folder: OutputFolder | None) -> int:
    """Fit, write and print. Returns the exit status."""
    if fitting.ml:
        return _maximum_likelihood(model, fitting, folder)
    for text in fitting.hypothesis:
        parse_constraints(text, model.design)
    for text in fitting.derive:
        parse_quantity(text, model.design)
    if fitting.pool:
        check_pooling(model)
    budget = {name: getattr(fitting, name) for name in ("draws", "max_draws", "attempts", "time_limit")}
    fit, pages = model.fit(fitting.seed, **budget), {}
    # Whoever stopped the sampler does not want to wait for checks and extra runs.
    fitting = replace(fitting, posterior_only=True, hypothesis=(), pool=False) if fit.convergence.stopped else fitting
    is_interrupted = fit.convergence.stopped == convergence.INTERRUPTED
    if folder and is_interrupted:
        folder.force = False
    try:
        analysis = _analysis(fit, fitting)
        if folder and not fitting.posterior_only:
            from bayesmeta.report import render

            for name in "report.html", *(f"draft.{kind}" for kind in fitting.documents):
                pages[name] = render(analysis, Path(name).suffix, fitting.labels)
    except Exception:
        # Whatever went wrong afterwards, the posterior is finished and worth keeping.
        _deliver(Analysis.of(fit, posterior_only=True), fitting, folder, {})
        raise
    _deliver(analysis, fitting, folder, pages)
    return DONE if fit.converged else INTERRUPTED if is_interrupted else NOT_CONVERGED


def main(arguments: Sequence[str]) -> int:
    name, files, options, extra = parse_model("fit", arguments, options_of(Fitting))
    fitting = Fitting(**extra)
    folder = fitting.folder(files, options)
    return execute(build_model(name, files, options), fitting, folder)

"""`bayesmeta fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesmeta.cli import DONE, NOT_CONVERGED
from bayesmeta.cli.arguments import build_model, parse_model
from bayesmeta.cli.output import OutputFolder
from bayesmeta.errors import InputError
from bayesmeta.evidence.constraints import check_expected_difference, parse_constraints
from bayesmeta.inference.maximum_likelihood import summarise_maxima
from bayesmeta.model import Model
from bayesmeta.options import normalise, option, options_of
from bayesmeta.results.analysis import Analysis, data_record
from bayesmeta.results.display import describe_analysis, describe_maxima
from bayesmeta.results.provenance import installed_versions


@dataclass(frozen=True, kw_only=True)
class Fitting:
    """What to do with a model."""

    out: str | None = option(None, "text", "the folder for the results; without it they are only printed")
    force: bool = option(False, "flag", "whether to replace results that the folder holds")
    seed: int | None = option(None, "integer", "the seed; the same one gives the same draws")
    ml: bool = option(False, "flag", "whether to fit each participant by maximum likelihood instead")
    posterior_only: bool = option(False, "flag", "whether to leave out the checks, Bayes factors and report")
    hypothesis: tuple[str, ...] = option((), "texts", "a hypothesis to test, as in 'p_exp[delayed] > p_exp[immediate]'")
    expected_difference: float | None = option(
        None, "number", "the size that a hypothesis expects on the link scale (default: half the SD between people)"
    )
    draws: int = option(400, "integer", "the fewest draws per chain")
    max_draws: int = option(10_000, "integer", "the most draws per chain")

    def __post_init__(self) -> None:
        normalise(self)
        check_expected_difference(self.expected_difference)
        if self.hypothesis and (self.ml or self.posterior_only):
            raise InputError("A hypothesis needs the Bayes factors that --ml and --posterior-only leave out.")

    def folder(self) -> OutputFolder | None:
        return None if self.out is None else OutputFolder(Path(self.out), self.force)


def _maximum_likelihood(model: Model, folder: OutputFolder | None) -> int:
    table = model.fit_ml()
    summary = summarise_maxima(table, model.family)
    print(describe_maxima(model, table, summary).text())
    if folder:
        tables = {"summary": summary, "participants": table, "left_out": model.data.left_out()} | model.describe()
        record = {
            "method": "maximum likelihood",
            "converged": True,
            "divergences": None,
            "worst_ess": None,
            "worst_r_hat": None,
        }
        record |= {
            "log_likelihood": table["log_likelihood"].sum(),
            **data_record(model),
            "versions": installed_versions(),
        }
        folder.write(tables, record)
    return DONE


def execute(model: Model, fitting: Fitting, folder: OutputFolder | None) -> int:
    """Fit, print and write. Returns the exit status."""
    if fitting.ml:
        return _maximum_likelihood(model, folder)
    for text in fitting.hypothesis:
        parse_constraints(text, model.design)
    fit = model.fit(fitting.seed, draws=fitting.draws, max_draws=fitting.max_draws)
    analysis = Analysis.of(fit, fitting.hypothesis, fitting.posterior_only, fitting.expected_difference)
    print(describe_analysis(analysis).text())
    if folder:
        pages = {}
        if not fitting.posterior_only:
            from bayesmeta.report import render_report

            pages["report.html"] = render_report(analysis)
        folder.write(analysis.tables(), analysis.record(), fit, pages)
    return DONE if fit.converged else NOT_CONVERGED


def main(arguments: Sequence[str]) -> int:
    name, files, options, extra = parse_model("fit", arguments, options_of(Fitting))
    fitting = Fitting(**extra)
    folder = fitting.folder()
    return execute(build_model(name, files, options), fitting, folder)

"""`bayesmeta compare`."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesmeta.cli import COMMANDS, DONE, NOT_CONVERGED
from bayesmeta.cli.arguments import add_options, build_model, given_options
from bayesmeta.cli.output import OutputFolder, deliver, named_files
from bayesmeta.cli.run import read_analysis
from bayesmeta.errors import InputError
from bayesmeta.evidence.rivals import Rivals
from bayesmeta.frequentist.comparison import compare_ml
from bayesmeta.options import check_names, check_size, normalise, option, options_of
from bayesmeta.provenance import installed_versions
from bayesmeta.results.display import Display


@dataclass(frozen=True, kw_only=True)
class Comparing:
    out: str | None = option(None, "text", "the folder for the results; without it they are only printed")
    force: bool = option(False, "flag", "whether to replace the results of an earlier run in that folder")
    names: tuple[str, ...] = option((), "names", "a name for each model (default: its file's, or its folder's)")
    effort: float = option(1.0, "number", "the multiple of the usual work to spend on each Bayes factor")
    leave_out: str = option("trial", "text", "what cross-validation predicts: trial or participant")
    ml: bool = option(False, "flag", "whether to compare by maximum likelihood instead")
    pool: bool = option(False, "flag", "with --ml, whether to fit each group's summed counts")
    bootstrap: int | None = option(None, "integer", "with --ml, the samples behind each p (default: as χ² requires)")
    seed: int = option(0, "integer", "with --ml, the seed of the bootstrap")

    def __post_init__(self) -> None:
        normalise(self)
        check_size("effort", self.effort, 4)
        check_names([self.leave_out], ["trial", "participant"], "choice", "leave_out")
        if (self.pool or self.bootstrap is not None) and not self.ml:
            raise InputError("--pool and --bootstrap are for maximum likelihood. Add --ml, or leave them out.")


def _named(paths: list[Path], names: Sequence[str]) -> dict[str, Path]:
    """A folder of results stands for the fit in it."""
    files = [path / "fit.nc" if path.is_dir() else path for path in paths]
    usual = [file.resolve().parent.name if file.name == "fit.nc" else file.stem for file in files]
    names = names or (usual if len(set(usual)) == len(usual) else list(map(str, paths)))
    if len(files) < 2 or len(set(names)) != len(files) or len(names) != len(files):
        raise InputError("Give two or more different files, and with --names a different name for each.")
    return dict(zip(names, files, strict=True))


def _opened(path: Path, analysis: tuple[Any, ...] | None) -> Any:
    if analysis:
        return build_model(*analysis[:3])
    from bayesmeta.loading import load

    return load(path)


def _by_likelihood(models: dict[str, Any], options: Comparing, folder: OutputFolder | None) -> int:
    found = compare_ml(models, pool=options.pool, bootstrap=options.bootstrap, seed=options.seed)
    record = {"method": "maximum likelihood", "pool": options.pool, **found.record, "versions": installed_versions()}
    record |= {name: found.tables[name].to_dict("records") for name in ("models", "tests")}
    shown = Display(found.title, [found.sentence, found.models, *[found.tests] * bool(len(found.tests))])
    deliver(shown.text(), folder, lambda: (found.tables, record))
    return DONE


def _by_evidence(fits: dict[str, Any], options: Comparing, folder: OutputFolder | None) -> int:
    rivals = Rivals.of(fits, options.effort, options.leave_out)
    converged, findings = all(fit.converged for fit in fits.values()), rivals.findings

    def results() -> tuple[Any, ...]:
        from bayesmeta.report import render_comparison

        record = {"converged": converged, "best": rivals.evidence["model"][0], **next(iter(findings.values())).record}
        record |= {"bayes_factors": {name: found.record for name, found in findings.items()}}
        record |= {"loo": rivals.loo.to_dict("records"), "versions": installed_versions()}
        return rivals.tables(), record, None, {"report.html": render_comparison(rivals).encode()}

    parts = [*(found.sentence for found in findings.values()), rivals.evidence, rivals.prediction, rivals.loo]
    deliver(Display("Comparison of models", parts).text(), folder, results)
    return DONE if converged else NOT_CONVERGED


def main(arguments: Sequence[str]) -> int:
    usage, purpose = "%(prog)s FIT FIT [FIT ...] [options]", COMMANDS["compare"]
    parser = argparse.ArgumentParser("bayesmeta compare", usage, f"C{purpose[1:]}.", allow_abbrev=False)
    parser.add_argument(
        "fits", nargs="+", type=Path, metavar="FIT", help="a saved fit or its folder; with --ml, or a TOML file"
    )
    add_options(parser, "comparing", options_of(Comparing))
    parsed = parser.parse_args(arguments)
    options = Comparing(**given_options(parsed, options_of(Comparing)))
    files = _named(parsed.fits, options.names)
    analyses = {name: read_analysis(path) for name, path in files.items() if path.suffix.casefold() == ".toml"}
    if analyses and not options.ml:
        raise InputError("A Bayes factor needs saved fits. Run each analysis with --out first, or add --ml.")
    folder = (
        None if options.out is None else OutputFolder(Path(options.out), options.force, named_files([files, analyses]))
    )
    opened = {name: _opened(path, analyses.get(name)) for name, path in files.items()}
    return (_by_likelihood if options.ml else _by_evidence)(opened, options, folder)

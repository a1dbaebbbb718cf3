"""`bayesmeta run`: an analysis as a TOML file, whose keys are the flags of `fit` with `model` and `data`."""

import argparse
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bayesmeta.cli import COMMANDS
from bayesmeta.cli.arguments import add_options, build_model, given_options
from bayesmeta.cli.fit import Fitting, execute
from bayesmeta.cli.output import named_files
from bayesmeta.errors import InputError
from bayesmeta.options import options_of
from bayesmeta.text import decoded

# The keys of a file that each of these flags sets aside.
_OVERRULED = {
    "ml": ("hypothesis", "documents", "derive", "population_mean"),
    "posterior_only": ("hypothesis", "documents", "individual_differences"),
}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(decoded(path.read_bytes(), str(path)).text)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {getattr(error, 'strerror', None) or error}.") from None
    return {key.replace("-", "_").casefold(): value for key, value in settings.items()}


def beside(folder: Path, value: Any) -> Any:
    """A name in the file stands for the file, folder or pattern of that name beside it, if there is one."""
    if isinstance(value, list):
        return [beside(folder, item) for item in value]
    is_there = isinstance(value, str) and value and any(named_files(folder / value))
    return str(folder / value) if is_there else value


def read_analysis(
    path: Path, other_data: list[str] | None = None
) -> tuple[str, list[Any], dict[str, Any], dict[str, Any]]:
    """The model's name, the data's files, the model's options, and those of the fitting."""
    settings = read_toml(path)
    for key in settings.keys() & {"data", "covariates", "equations", "restrict"}:
        settings[key] = beside(path.parent, settings[key])
    name, data = settings.pop("model", None), settings.pop("data", None)
    if not isinstance(name, str) or not (data := other_data or data):
        raise InputError(f'{path} needs a model, as in model = "bim", and data, there or with --data.')
    of_fitting = {key: settings.pop(key) for key in options_of(Fitting) if key in settings}
    return name, data if isinstance(data, list) else [data], settings, of_fitting


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("bayesmeta run", "%(prog)s ANALYSIS.toml [options]", COMMANDS["run"].capitalize())
    parser.add_argument("analysis", type=Path, help="the TOML file; paths in it are relative to it")
    parser.add_argument("--data", nargs="+", metavar="FILE", help="data to use in place of those that the file names")
    add_options(parser, "fitting", options_of(Fitting))
    parsed = parser.parse_args(arguments)

    name, data, settings, of_fitting = read_analysis(parsed.analysis, parsed.data)
    overrides = given_options(parsed, options_of(Fitting))
    for flag in filter(overrides.get, _OVERRULED):
        of_fitting = {key: value for key, value in of_fitting.items() if key not in _OVERRULED[flag]}
    fitting = Fitting(**of_fitting | overrides)
    folder = fitting.folder(parsed.analysis, data, settings)
    return execute(build_model(name, data, settings), fitting, folder)

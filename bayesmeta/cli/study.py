"""`bayesmeta study`: a simulation study from flags, a TOML file whose keys are those flags, or both."""

import argparse
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bayesmeta import studies
from bayesmeta.catalogue import tested_by
from bayesmeta.cli import COMMANDS, DONE, NOT_CONVERGED
from bayesmeta.cli.arguments import Fields, add_options, given_options
from bayesmeta.cli.output import OutputFolder, deliver, named_files
from bayesmeta.cli.run import beside, read_toml
from bayesmeta.errors import InputError, listed
from bayesmeta.options import option, options_of
from bayesmeta.provenance import installed_versions
from bayesmeta.results.finding import Finding
from bayesmeta.studies.plans import analysing_type, generating_type, model_options
from bayesmeta.studies.runner import Running

# Where the settings remember the files that pilots were loaded from, so that no output replaces them.
_PILOT_FILE = "pilot file"
_STUDIES: dict[str, Callable[..., Finding]] = {
    name.replace("_", "-"): getattr(studies, name) for name in ("recovery", "model_recovery", "calibration", "power")
}


@dataclass(frozen=True, kw_only=True)
class _Flags:
    """The studies' own arguments. Each is offered by the studies that take it."""

    model: Any = option(None, "text", "the model that generates the data; with it, --help lists its options")
    pilot: Any = option(None, "text", "a saved fit that generates the data instead")
    analysis: Any = option(None, "text", "the model that analyses the data, if it is another")
    participants: Any = option(None, "names", "the numbers of participants")
    trials: Any = option(None, "names", "the numbers of trials per participant and within cell")
    within: Any = option(None, "mapping", "factors within participants, as in condition=immediate,delayed")
    between: Any = option(None, "mapping", "factors between participants, as in group=young,old")
    values: Any = option(None, "mapping", "group values, as in rho=0.3, p_exp.delayed=0.8 or criteria=[-1,0,1]")
    ranges: Any = option(None, "mapping", "limits of uniform values, as in rho=[-0.9,0.9]")
    sd: Any = option(0.3, "number", "how much people differ on the link scale")
    stability: Any = option(0.7, "number", "the correlation between a participant's deviations in two cells")
    methods: Any = option(None, "names", "ml, hierarchical or, by default, both")
    criterion: Any = option("loo", "text", "what chooses the model: loo, aic or bic")
    alpha: Any = option(0.05, "number", "the level of the test, over all quantities together")
    hypothesis: Any = option(None, "text", "the hypothesis, as in 'p_exp[delayed] > p_exp[immediate]'")
    goal: Any = option(0.8, "number", "the share of experiments that a design must surely reach")
    runs: Any = option(None, "integer", "extra runs of the sampler for a hypothesis (default: only if it is undecided)")
    expected_difference: Any = option(None, "number", "the size that the hypothesis expects on the link scale")


@dataclass(frozen=True, kw_only=True)
class _Place:
    out: str | None = option(None, "text", "the folder for the results; it also keeps finished replicates")
    force: bool = option(False, "flag", "whether to replace results that the folder holds")
    scheduler: str | None = option(None, "text", "the address of a Dask scheduler, to run on its cluster")


def _own_flags(kind: str) -> dict[str, Any]:
    names = {*inspect.signature(_STUDIES[kind]).parameters, "within", "between"}
    names |= {"ranges", "sd", "stability"} if kind != "calibration" else set()
    names |= {"pilot"} if kind == "power" else set()
    return {name: field for name, field in options_of(_Flags).items() if name in names}


def _typed(flags: dict[str, Any]) -> dict[str, Any]:
    """Flags in the form that TOML gives."""
    for name in flags.keys() & {"participants", "trials"}:
        numbers = [int(text) if text.isdecimal() else text for text in flags[name]]
        flags[name] = numbers[0] if len(numbers) == 1 else numbers
    for name in flags.keys() & {"within", "between"}:
        flags[name] = {
            factor: [level.strip() for level in named.split(",")] if isinstance(named, str) else named
            for factor, named in flags[name].items()
        }
    for key in [key for key in flags.get("values", ()) if "." in key]:
        name, _, level = key.partition(".")
        flags["values"] = _overridden(flags["values"], {name: {level: flags["values"].pop(key)}})
    return flags


def _overridden(settings: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    """Flags replace single entries of a table, and keep the others."""
    merged = dict(settings)
    for key, value in flags.items():
        nested = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = _overridden(merged[key], value) if nested else value
    return merged


def _with_files(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Files named in the settings lie beside them, and a pilot takes the place of the model."""
    found = settings | {key: beside(folder, settings[key]) for key in settings.keys() & {"equations", "restrict"}}
    if "pilot" in found:
        from bayesmeta.loading import load

        if "model" in found:
            raise InputError("Give a model with its values, or a pilot; not both.")
        found[_PILOT_FILE] = folder / str(found.pop("pilot"))
        found["model"] = load(found[_PILOT_FILE])
    if isinstance(models := found.get("models"), Mapping):
        found["models"] = {
            k: _with_files(entry, folder) if isinstance(entry, dict) else entry for k, entry in models.items()
        }
        found[_PILOT_FILE] = [
            entry.pop(_PILOT_FILE, None) for entry in found["models"].values() if isinstance(entry, dict)
        ]
    return found


def _parse(arguments: Sequence[str]) -> tuple[str, dict[str, Any]]:
    chooser = argparse.ArgumentParser(
        "bayesmeta study",
        "%(prog)s STUDY [FILE.toml] [options]",
        f"{COMMANDS['study'].capitalize()}. '%(prog)s STUDY --help' lists a study's options.",
    )
    chooser.add_argument("study", choices=_STUDIES, metavar="STUDY", help=listed(_STUDIES))
    kind, *rest = chooser.parse_args(arguments[:1]).study, *arguments[1:]
    file = Path(rest.pop(0)) if rest and not rest[0].startswith("-") else None
    settings = _with_files(read_toml(file), file.parent) if file else {}

    fields, purpose = _own_flags(kind), inspect.cleandoc(_STUDIES[kind].__doc__ or "").splitlines()[0]
    early = argparse.ArgumentParser(f"bayesmeta study {kind}", add_help=False, allow_abbrev=False)
    which: Fields = {name: fields[name] for name in ("model", "pilot", "analysis") if name in fields}
    add_options(early, "models", which)
    settings |= _with_files(given_options(early.parse_known_args(rest)[0], which), Path())
    entries = settings["models"].values() if isinstance(settings.get("models"), Mapping) else [settings]
    kinds = [generating_type(entry["model"]) for entry in entries if isinstance(entry, Mapping) and "model" in entry]
    groups = {
        "study": fields,
        "model": model_options(
            *kinds, *map(tested_by, kinds), *(analysing_type(kind, settings.get("analysis")) for kind in kinds)
        ),
        "running": options_of(Running) | options_of(_Place),
    }
    parser = argparse.ArgumentParser(early.prog, "%(prog)s [FILE.toml] [options]", purpose, allow_abbrev=False)
    for title, of_group in groups.items():
        add_options(parser, title, of_group)
    offered = {name: field for fields in groups.values() for name, field in fields.items() if name not in which}
    return kind, _overridden(settings, _typed(given_options(parser.parse_args(rest), offered)))


def _connect(address: str) -> Any:
    try:
        from distributed import Client

        return Client(address)
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'bayesmeta[dask]'.") from None
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def main(arguments: Sequence[str]) -> int:
    kind, settings = _parse(arguments)
    inputs = settings.pop(_PILOT_FILE, None)
    place = _Place(**{name: settings.pop(name) for name in options_of(_Place) if name in settings})
    parameters = inspect.signature(_STUDIES[kind]).parameters.values()
    needed = [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    ]
    if absent := [name for name in needed if name not in settings]:
        raise InputError(f"This study needs {listed(absent)}. See 'bayesmeta study {kind} --help'.")
    folder = None if place.out is None else OutputFolder(Path(place.out), place.force, named_files([inputs, settings]))
    if folder:
        settings.setdefault("store", str(folder.path / "replicates"))
    with ExitStack() as stack:
        if place.scheduler:
            settings["client"] = stack.enter_context(_connect(place.scheduler))
        found = _STUDIES[kind](**settings)
    record = {"study": kind, "verdict": found.verdict, "sentence": found.sentence, **found.values}
    deliver(found, folder, lambda: (found.tables, record | {"versions": installed_versions()}))
    return NOT_CONVERGED if found.failed or found.unconverged else DONE

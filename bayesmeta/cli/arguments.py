"""Flags made from options, each with the name of its Python argument."""

import argparse
import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any

from bayesmeta.catalogue import all_families, family_named
from bayesmeta.cli import COMMANDS
from bayesmeta.errors import InputError
from bayesmeta.model import Model, all_options
from bayesmeta.options import default_of

_KINDS: dict[str, dict[str, Any]] = {
    "column": {"metavar": "COLUMN"},
    "text": {"metavar": "TEXT"},
    "flag": {"action": argparse.BooleanOptionalAction},
    "integer": {"type": int, "metavar": "N"},
    "number": {"type": float, "metavar": "X"},
    "pair": {"type": float, "nargs": 2, "metavar": ("LOW", "HIGH")},
    "names": {"nargs": "+", "action": "extend", "metavar": "NAME"},
    "texts": {"action": "append", "metavar": "TEXT"},
    "mapping": {"nargs": "+", "action": "extend", "metavar": "NAME=VALUE"},
}
Fields = Mapping[str, dataclasses.Field[Any]]


def add_options(parser: argparse.ArgumentParser, title: str, fields: Fields) -> None:
    group = parser.add_argument_group(title)
    for name, field in fields.items():
        default, kind = default_of(field), field.metadata["kind"]
        shown = f" (default: {default})" if default and kind != "flag" else " (default: yes)" * (default is True)
        text = (field.metadata["help"] + shown).replace("%", "%%")
        group.add_argument(f"--{name.replace('_', '-')}", default=argparse.SUPPRESS, help=text, **_KINDS[kind])


def _mapping(name: str, entries: Sequence[str]) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is a number or a list of numbers if it reads as one."""
    found = {}
    for entry in entries:
        key, equals, text = (part.strip() for part in entry.partition("="))
        if not equals:
            raise InputError(f"--{name} takes NAME=VALUE, not {entry!r}.")
        try:
            found[key] = json.loads(text) if text.startswith("[") else float(text)
        except ValueError:
            found[key] = text
    return found


def given_options(parsed: argparse.Namespace, fields: Fields) -> dict[str, Any]:
    given = {name: getattr(parsed, name) for name in fields if hasattr(parsed, name)}
    return {
        name: _mapping(name, value) if fields[name].metadata["kind"] == "mapping" else value
        for name, value in given.items()
    }


def parse_model(
    command: str, arguments: Sequence[str], extra: Fields
) -> tuple[str, list[str], dict[str, Any], dict[str, Any]]:
    """From `MODEL FILE... flags`: the model's name, the files, the model's options, and the extra ones."""
    families = all_families()
    chooser = argparse.ArgumentParser(
        prog=f"bayesmeta {command}",
        usage="%(prog)s MODEL FILE [FILE ...] [options]",
        description=f"{COMMANDS[command].capitalize()}. '%(prog)s MODEL --help' lists a model's options.",
        epilog="models:\n" + "\n".join(f"  {name:17}{family.title}" for name, family in families.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    chooser.add_argument("model", metavar="MODEL", help="one of those below")
    name = family_named(chooser.parse_args(arguments[:1]).model).name
    usage, fields = "%(prog)s FILE [FILE ...] [options]", all_options(families[name])
    parser = argparse.ArgumentParser(
        f"bayesmeta {command} {name}", usage, f"The {families[name].title}.", allow_abbrev=False
    )
    parser.add_argument("files", nargs="+", metavar="FILE", help="the data: files, a folder or a pattern")
    add_options(parser, "data and model", fields)
    add_options(parser, "fitting", extra)
    parsed = parser.parse_args(arguments[1:])
    return name, parsed.files, given_options(parsed, fields), given_options(parsed, extra)


def build_model(name: str, files: Sequence[Any], options: Mapping[str, Any]) -> Model:
    return Model(files[0] if len(files) == 1 else list(files), family=name, **options)

"""The command line. A command's module is imported only when that command is given."""

import argparse
import gc
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from bayesmeta.cli.console import say
from bayesmeta.errors import InputError
from bayesmeta.version import __version__

DONE, BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 0, 2, 3, 130

COMMANDS = {
    "demo": "fit two models to simulated data, and print their conclusions",
    "check": "show how a file is read and coded, without sampling",
    "fit": "fit a model to a file",
    "run": "run an analysis that a TOML file describes",
    "compare": "compare saved fits by Bayes factors and cross-validation, or models by maximum likelihood",
    "study": "run a simulation study: recovery, calibration or power",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bayesmeta",
        description="Hierarchical Bayesian models of memory and confidence.",
        epilog="commands:\n"
        + "\n".join(f"  {name:9}{purpose}" for name, purpose in COMMANDS.items())
        + "\n\n'bayesmeta fit --help' lists the models, and 'bayesmeta fit bim --help' one model's options."
        + "\nExit status: 0 done, 2 bad input, 3 not converged.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"bayesmeta {__version__}")
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    return parser


def program() -> NoReturn:
    """The command as a process of its own, which wastes no time searching its libraries' objects for cycles."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    command = _parser().parse_args(arguments[:1] or ["--help"]).command
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        return int(importlib.import_module(f"{__name__}.{command}").main(arguments[1:]))
    except InputError as error:
        say(f"bayesmeta: {error}", sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        say("bayesmeta: interrupted.", sys.stderr)
        return INTERRUPTED

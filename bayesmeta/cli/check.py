"""`bayesmeta check`: what was read, and how it was coded."""

from collections.abc import Sequence

from bayesmeta.cli import DONE
from bayesmeta.cli.arguments import build_model, parse_model
from bayesmeta.cli.console import say
from bayesmeta.cli.fit import Fitting
from bayesmeta.options import options_of
from bayesmeta.results.cost import cost_note
from bayesmeta.results.display import describe_coding
from bayesmeta.results.finding import wrapped


def main(arguments: Sequence[str]) -> int:
    """It takes the flags of `fit`, so that one word turns either command into the other."""
    name, files, options, _ = parse_model("check", arguments, options_of(Fitting))
    model = build_model(name, files, options)
    say(f"{model}\n\n{describe_coding(model).text()}\n\n{wrapped(cost_note(model))}")
    return DONE

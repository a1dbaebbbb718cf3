"""Printing that cannot end a run."""

import os
import sys
from typing import TextIO


def say(text: object, stream: TextIO | None = None) -> None:
    """If nobody reads any more, as after `| head`, the rest goes nowhere."""
    stream = stream or sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

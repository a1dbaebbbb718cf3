"""A progress bar, shown only where a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, float, float], None]


def silent(doing: str, done: float, total: float) -> None:
    """A report that goes nowhere."""


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Report]:
    """Yields a function that takes what is being done, how much is done, and how much there is."""
    if not (wanted or (wanted is None and (sys.stderr.isatty() or "ipykernel" in sys.modules))):
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True, force_jupyter=False), transient=True) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)

"""A progress bar, shown only where a person is watching."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, float, float], None]


def silent(doing: str, done: float, total: float) -> None:
    """A report that goes nowhere."""


def _in_notebook() -> Iterator[Report]:
    """One output that is updated in place, and emptied at the end. It needs no widgets."""
    from IPython.display import HTML, display

    shown, last = display(HTML(""), display_id=True), time.monotonic()

    def report(doing: str, done: float, total: float) -> None:
        nonlocal last
        if shown and time.monotonic() - last > 0.25:
            last = time.monotonic()
            shown.update(HTML(f'{html.escape(doing)} <progress value="{done}" max="{total}"></progress>'))

    try:
        yield report
    finally:
        if shown:
            shown.update(HTML(""))


@contextmanager
def progress_bar(wanted: bool | None) -> Iterator[Report]:
    """Yields a function that takes what is being done, how much is done, and how much there is."""
    if wanted is not False and "ipykernel" in sys.modules:
        yield from _in_notebook()
        return
    if not (sys.stderr.isatty() if wanted is None else wanted):
        yield silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)

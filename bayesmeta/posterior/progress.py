"""A progress bar where a person is watching, and elsewhere a line now and then."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Report = Callable[[str, float, float], None]
# Seconds before the first line, and between the last ones.
_QUIET, _RAREST = 15, 300


def silent(doing: str, done: float, total: float) -> None:
    """A report that goes nowhere."""


def duration(seconds: float) -> str:
    """Roughly, in a fitting unit."""
    size, unit = (3600, "h") if seconds >= 5400 else (60, "min") if seconds >= 90 else (1, "s")
    return f"{max(seconds / size, 1):.0f} {unit}"


def _in_lines() -> Report:
    """Nothing for quick work. The lines then come ever more rarely."""
    began = time.monotonic()
    due, task, since = began + _QUIET, "", began

    def report(doing: str, done: float, total: float) -> None:
        nonlocal due, task, since
        now = time.monotonic()
        task, since = doing, since if doing == task else now
        if now >= due and done:
            due = now + min(max(now - began, _QUIET), _RAREST)
            left = f", about {duration((now - since) * (total - done) / done)} left" if now > since else ""
            with suppress(OSError):
                print(f"{doing}: {done / total:.0%} after {duration(now - began)}{left}.", file=sys.stderr, flush=True)

    return report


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
        yield _in_lines() if wanted is None else silent
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)

"""Whole processes and single calls, timed."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

BAYESMETA = [sys.executable, "-m", "bayesmeta"]


def process(
    command: Sequence[Any], cwd: Path | None = None, env: Mapping[str, str] | None = None, allowed: Sequence[int] = (0,)
) -> tuple[float, str]:
    """Seconds from start to exit, and the output. An unconverged fit is an error, unless status 3 is allowed."""
    start, environment = time.perf_counter(), os.environ | dict(env or {})
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode not in allowed:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stdout


def call[Result](work: Callable[..., Result], *arguments: Any, **keywords: Any) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work(*arguments, **keywords)
    return time.perf_counter() - start, result


class Table:
    """Prints each row as it is measured."""

    _has_header = False

    def add(self, name: str, row: Mapping[str, Any]) -> None:
        if not self._has_header:
            self._has_header = True
            self.add("", {column: column for column in row})
        cells = (f"{value:.2f}" if isinstance(value, float) else str(value) for value in row.values())
        print(f"  {name:38}{''.join(cell.rjust(10) for cell in cells)}", flush=True)


def fit_seconds(arguments: Sequence[Any], scratch: Path) -> float:
    """The median of three seeds, with a warm cache and the results written."""
    command = [*BAYESMETA, "fit", *arguments, "--out", scratch / "out", "--force"]
    subprocess.run(list(map(str, [*command, "--max-draws", 10])), capture_output=True)
    times = [process([*command, "--seed", seed])[0] for seed in (1, 2, 3)]
    print(f"  bayesmeta: {', '.join(f'{each:.1f}' for each in times)} s", flush=True)
    return statistics.median(times)


def show_ratio(baseline: str, theirs: float, ours: float, target: float) -> None:
    print(f"  {baseline}: {theirs:.2f} s, against {ours:.2f} s: {theirs / ours:.1f}× (target {target:g}×)", flush=True)

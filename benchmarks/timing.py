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


def process(command: Sequence[Any], cwd: Path | None = None, env: Mapping[str, str] | None = None) -> tuple[float, str]:
    """Seconds from start to exit, and the output. An unconverged fit is an error."""
    start, environment = time.perf_counter(), os.environ | dict(env or {})
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
    return time.perf_counter() - start, done.stdout


def call[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def fit_seconds(arguments: Sequence[Any], scratch: Path) -> float:
    """The median of three seeds, with a warm cache and the results written."""
    command = [*BAYESMETA, "fit", *arguments, "--out", scratch / "out", "--force"]
    subprocess.run(list(map(str, [*command, "--max-draws", 10])), capture_output=True)
    times = [process([*command, "--seed", seed])[0] for seed in (1, 2, 3)]
    print(f"  bayesmeta: {', '.join(f'{own:.1f}' for own in times)} s", flush=True)
    return statistics.median(times)


def show_ratio(baseline: str, theirs: float, ours: float, target: float) -> None:
    print(f"  {baseline}: {theirs:.2f} s, against {ours:.2f} s: {theirs / ours:.1f}× (target {target:g}×)", flush=True)

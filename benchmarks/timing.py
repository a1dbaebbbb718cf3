"""Whole processes and single calls, timed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesmeta as bm

SEEDS = int(os.environ.get("SEEDS", 3))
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


def seconds_by_seed(arguments: Sequence[Any], scratch: Path, seeds: int, limit: float) -> tuple[list[float], str]:
    """Of `bayesmeta` with these arguments, up to the first seed that does not converge, which gets NaN; and as text."""
    command = [*BAYESMETA, *arguments, "--posterior-only", "--out", scratch / "out", "--force"]
    times, shown = [], []
    for seed in range(1, seeds + 1):
        seconds = process([*command, "--seed", seed, "--time-limit", limit], allowed=(0, 3))[0]
        record = json.loads((scratch / "out/result.json").read_text())
        times.append(seconds if record["converged"] else np.nan)
        shown.append(f"{seconds:.1f}")
        if not record["converged"]:
            shown.append(
                f"R-hat {record['worst_r_hat']:.3f}, ESS {record['worst_ess']:.0f}: {record['worst_quantity']}"
            )
            break
    return times, ", ".join(shown)


def warm_up() -> None:
    for model in bm.MetaD, bm.BIM:
        model.family_type.kernel.address  # noqa: B018
    bm.MPT(pd.DataFrame({"a": [3], "b": [4]}), equations="t a p\nt b 1-p").fit(1)


def show_ratio(baseline: str, theirs: float, ours: float, target: float) -> None:
    print(f"  {baseline}: {theirs:.2f} s, against {ours:.2f} s: {theirs / ours:.1f}× (target {target:g}×)", flush=True)

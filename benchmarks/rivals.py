"""bayesmeta beside what a researcher could use instead.

A sampler's baseline is its time to a worst bulk ESS of 400, scaled from one run, with its divergences and
R-hat forgiven. bayesmeta's is the whole process, until it has converged and written its results.
"""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesmeta as bm
from benchmarks.timing import BAYESMETA, process, seconds_by_seed, show_ratio, warm_up

BASELINES = Path(__file__).parent / "baselines"
SOURCE_MONITORING = ["--participant", "subject", "--equations", "2htsm", "--restrict", "D1=D2=D3, d1=d2, a=g"]
SOURCE_MONITORING += ["--where", "group == encoding", "--posterior-only"]


def _plain(shared: Path, *arguments: Any) -> list[Any]:
    return [sys.executable, shared / "reference/plain_pymc.py", *arguments]


def _to_ess_400(command: list[Any], cwd: Path | None = None) -> float:
    line = process(command, cwd)[1].splitlines()[-1]
    print(f"  baseline: {line}", flush=True)
    return float(json.loads(line)["seconds_to_ess_400"])


def _plain_pymc(shared: Path, *arguments: Any) -> float:
    process(_plain(shared, *arguments, "--tune", 10, "--draws", 10))
    return _to_ess_400(_plain(shared, *arguments))


def _median_seconds(arguments: list[Any], scratch: Path) -> float:
    warm_up()
    return float(np.median(seconds_by_seed(["fit", *arguments], scratch, 3, 300)[0]))


def critical_test(shared: Path, scratch: Path) -> None:
    ours = _median_seconds(["critical-test", shared / "data/strength/ratings.csv", "--scale", 1, 6], scratch)
    errors = shared / "data/strength/diagnostic_errors.csv"
    show_ratio("plain PyMC", _plain_pymc(shared, "critical-test", errors), ours, 2)


def critical_test_jags(shared: Path, scratch: Path) -> None:
    ours = _median_seconds(["critical-test", shared / "data/strength/ratings.csv", "--scale", 1, 6], scratch)
    command = ["Rscript", "run_jags.R", shared / "data/strength/diagnostic_errors.csv", 10_000]
    show_ratio("JAGS", _to_ess_400(command, shared / "reference"), ours, 40)


def source_monitoring(shared: Path, scratch: Path) -> None:
    data = shared / "data/mpt/source_monitoring.csv"
    ours = _median_seconds(["mpt", data, *SOURCE_MONITORING], scratch)
    show_ratio("plain PyMC", _plain_pymc(shared, "source-monitoring", data), ours, 2)


def maximum_likelihood(shared: Path, scratch: Path) -> None:
    rng, ranges = (
        np.random.default_rng(1),
        {"p_exp": (0.1, 0.9), "m_conf": (0.1, 0.9), "mu_m": (-2, 2), "rho": (-0.9, 0.9)},
    )
    design = pd.DataFrame({"participant": np.arange(1000).repeat(50), "confidence": 50.5, "correct": 1})
    values = {name: rng.uniform(*ends, 1000).repeat(50) for name, ends in ranges.items()}
    bm.BIM(design, scale=(0, 100)).simulate(seed=1, **values).to_csv(scratch / "sets.csv", index=False)
    command = [
        *BAYESMETA,
        "fit",
        "bim",
        scratch / "sets.csv",
        "--scale",
        0,
        100,
        "--ml",
        "--out",
        scratch / "out",
        "--force",
    ]
    ours = min(process(command)[0] for _ in range(2))
    show_ratio(
        "Nelder-Mead", process([sys.executable, BASELINES / "nelder_mead.py", scratch / "sets.csv"])[0], ours, 10
    )


def first_run(shared: Path, scratch: Path) -> None:
    data = shared / "data/mpt/source_monitoring.csv"
    cold = {"NUMBA_CACHE_DIR": str(scratch / "numba"), "PYTENSOR_FLAGS": f"base_compiledir={scratch / 'pytensor'}"}
    ours = process([*BAYESMETA, "fit", "mpt", data, *SOURCE_MONITORING, "--seed", 1], env=cold)[0]
    show_ratio("plain PyMC, empty caches", process(_plain(shared, "source-monitoring", data), env=cold)[0], ours, 1)


def start_up(shared: Path, scratch: Path) -> None:
    def seconds(*command: str) -> float:
        return statistics.median(process([sys.executable, *command])[0] for _ in range(3))

    theirs = seconds("-c", "import pymc, arviz")
    for command in (
        ["-c", "import bayesmeta"],
        ["-m", "bayesmeta", "--help"],
        ["-m", "bayesmeta", "fit", "bim", "--help"],
    ):
        show_ratio(f"import pymc, arviz, for {' '.join(command[1:])}", theirs, seconds(*command), 2)


SECTIONS = {
    work.__name__: work
    for work in (start_up, first_run, source_monitoring, critical_test, critical_test_jags, maximum_likelihood)
}

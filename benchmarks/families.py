"""What each family costs, step by step in Python and as a whole on the command line."""

from pathlib import Path
from typing import Any

import bayesmeta as bm
from bayesmeta.evidence.analysis import Analysis
from bayesmeta.report import render_report
from benchmarks import examples
from benchmarks.timing import BAYESMETA, Table, call, process

# Participants, and trials in each of two conditions.
_SIZES = ((20, 50), (100, 100))


def _costs(model: bm.Model, scratch: Path) -> dict[str, Any]:
    ml, tested = call(model.fit_ml, bootstrap=0)[0], call(model.fit_ml)[0]
    seconds, fit = call(lambda: model.fit(seed=1))
    costs = {"ml": ml, "with p": tested, "fit": seconds, "attempt": fit.attempt + 1, "draws": fit.draws.sd.shape[1]}
    costs |= {"converged": fit.converged, "check": call(fit.check)[0], "loo": call(fit.loo)[0]}
    costs["evidence"] = call(lambda: fit.has_evidence)[0]
    analysis = Analysis.of(fit)
    return costs | {"report": call(lambda: render_report(analysis))[0], "save": call(fit.save, scratch / "fit.nc")[0]}


def _warm_up(scratch: Path) -> None:
    """Pay for the imports, which a process does once."""
    _costs(examples.model("MPT", examples.trials("MPT", 10, 60)), scratch)


def after_the_fit(shared: Path, scratch: Path) -> None:
    """Seconds in one process, on the real data."""
    data, jol = shared / "data", {"confidence": "jol", "correct": "recalled", "scale": (0, 100), "within": "condition"}
    source = {"participant": "subject", "where": "group == encoding"}
    models = {
        "source monitoring": examples.model("MPT", data / "mpt/source_monitoring.csv", **source),
        "bim": bm.BIM(data / "hu2021/study2_exp2.csv", **jol),
        "meta-d": bm.MetaD(data / "files/confidence_database_hu_2017.csv", scale=(1, 6)),
        "critical test": bm.CriticalTest(data / "strength/ratings.csv", scale=(1, 6)),
    }
    _warm_up(scratch)
    table = Table()
    for name, model in models.items():
        table.add(name, _costs(model, scratch))


def families(shared: Path, scratch: Path) -> None:
    """Simulated data of two sizes. `cli` is the whole process, with everything that `fit` does by default."""
    _warm_up(scratch)
    table = Table()
    for size in _SIZES:
        for case in examples.CASES:
            frame = examples.trials(case, *size, within={"condition": ["a", "b"]})
            command = [*BAYESMETA, "run", examples.analysis(case, frame, scratch, within="condition")]
            model = examples.model(case, scratch / "trials.csv", within="condition")
            model.family.kernel.address  # noqa: B018
            costs = _costs(model, scratch)
            costs["cli"] = process([*command, "--out", scratch / "out", "--force"], allowed=(0, 3))[0]
            table.add(f"{case} {size[0]}×{size[1]}", costs)


def cold(shared: Path, scratch: Path) -> None:
    """The command line on small data, with an empty cache and then with a full one."""
    table = Table()
    for number, case in enumerate(examples.CASES):
        command = [*BAYESMETA, "run", examples.analysis(case, examples.trials(case, 20, 100), scratch)]
        cache = {"NUMBA_CACHE_DIR": str(scratch / str(number))}
        table.add(case, {run: process([*command, "--posterior-only"], env=cache)[0] for run in ("cold", "warm")})


SECTIONS = {work.__name__: work for work in (after_the_fit, families, cold)}

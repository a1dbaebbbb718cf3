"""What each feature costs beside the fit."""

import contextlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.families import all_families
from bayesmeta.options import options_of
from bayesmeta.report import render_report
from bayesmeta.results.analysis import Analysis
from benchmarks.timing import call

_STRENGTHS = {"scale": (1, 6), "classes": ["weak", "strong"]}
_OPTIONS: dict[str, dict[str, Any]] = {
    "critical-test": {"scale": (1, 6), "screen": False},
    "ranking-test": {"screen": False},
    "sdt": _STRENGTHS,
    "2ht": _STRENGTHS,
    "mpt": {"equations": "2htsm", "restrict": ["D1=D2=D3", "d1=d2", "a=g"]},
}


def simulated(name: str, participants: int, trials: int, **options: Any) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Trials from a little above a family's prior means, and the options that read them."""
    kind = all_families()[name]
    options = _OPTIONS.get(name, {"scale": (1, 5)} if "scale" in options_of(kind) else {}) | options
    parameters = kind(**options).parameters
    values = {
        p.name: p.link.natural(np.zeros(len(p.elements)) + p.prior[0] + 0.4)[0 if p.size is None else ...]
        for p in parameters
    }
    return bm.simulate(name, values, participants=participants, trials=trials, sd=0.3, seed=7, **options), options


def _costs(model: bm.Model, scratch: Path) -> dict[str, Any]:
    ml = call(model.fit_ml)[0]
    seconds, fit = call(lambda: model.fit(seed=1))
    costs = {"converged": fit.converged, "ml": ml, "fit": seconds}
    costs |= {"check": call(fit.check)[0], "loo": call(fit.loo)[0], "evidence": call(lambda: fit.has_evidence)[0]}
    analysis = Analysis.of(fit)
    return costs | {
        "report": call(lambda: render_report(analysis))[0],
        "save": call(lambda: fit.save(scratch / "fit.nc"))[0],
    }


def _show(rows: dict[str, dict[str, Any]]) -> None:
    print(pd.DataFrame(rows).T.infer_objects().to_string(float_format="{:.2f}".format), flush=True)


def after_the_fit(shared: Path, scratch: Path) -> None:
    """Seconds in one process, on the real data."""
    data, jol = shared / "data", {"confidence": "jol", "correct": "recalled", "scale": (0, 100), "within": "condition"}
    source = {"participant": "subject", "where": "group == encoding", **_OPTIONS["mpt"]}
    models = {
        "source monitoring": bm.MPT(data / "mpt/source_monitoring.csv", **source),
        "bim": bm.BIM(data / "hu2021/study2_exp2.csv", **jol),
        "meta-d": bm.MetaD(data / "files/confidence_database_hu_2017.csv", scale=(1, 6)),
        "critical test": bm.CriticalTest(data / "strength/ratings.csv", scale=(1, 6)),
    }
    _costs(models["source monitoring"], scratch)
    _show({name: _costs(model, scratch) for name, model in models.items()})


def families(shared: Path, scratch: Path) -> None:
    """Every family on simulated data of two sizes: seconds in Python, then `fit --posterior-only` from its file."""
    rows = {}
    for name in all_families():
        for participants, trials in ((15, 60), (100, 300)):
            frame, options = simulated(name, participants, trials)
            frame.to_csv(scratch / "trials.csv", index=False)
            flags = [
                str(word)
                for key, value in options.items()
                for word in (
                    [f"--no-{key}"]
                    if value is False
                    else [f"--{key}", ",".join(value)]
                    if key == "restrict"
                    else [f"--{key}", *np.atleast_1d(value)]
                )
            ]
            command = ["fit", name, str(scratch / "trials.csv"), *flags, "--seed", "1", "--posterior-only"]
            costs = _costs(bm.Model(frame, family=name, **options), scratch)
            with contextlib.redirect_stdout(io.StringIO()):
                rows[f"{name} {participants}×{trials}"] = costs | {"cli": call(lambda own=command: main(own))[0]}
            print(f"  {name} {participants}×{trials}: the fit took {costs['fit']:.1f} s", flush=True)
    _show(rows)


SECTIONS = {work.__name__: work for work in (after_the_fit, families)}

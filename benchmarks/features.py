"""What the features beyond a plain fit cost, on small and large simulated data for BIM."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bayesmeta as bm
from benchmarks import examples
from benchmarks.timing import BAYESMETA, Table, call, process

_NEAR, _FAR = "p_exp[a] > p_exp[b]", "m_conf[a] < 0.5"


def _draw(plot: Callable[..., Any], source: Any) -> None:
    plot(source).savefig(io.BytesIO(), format="png")


def _in_python(participants: int, each: int, scratch: Path) -> dict[str, float]:
    seconds = {}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        seconds[name], result = call(work)
        return result

    frame = timed("simulate", lambda: examples.with_items(participants, each))
    frame["age"] = np.random.default_rng(7).normal(40, 10, participants + 1)[frame["participant"]]
    examples.analysis("BIM", frame, scratch, within="condition")
    model = timed("read a CSV", lambda: examples.model("BIM", scratch / "trials.csv", within="condition"))
    timed("describe", model.describe)
    timed("prior check", model.prior_check)
    fit = timed("fit", lambda: model.fit(seed=1))
    timed("population means", lambda: fit.summary(population_mean=True))
    timed("participants' intervals", lambda: fit.participants(intervals=True))
    timed("hypothesis", lambda: fit.hypothesis(_NEAR))
    timed("hypothesis in the far tail", lambda: fit.hypothesis(_FAR))
    timed("LOO by participant", lambda: fit.loo("participant"))
    timed("processing experience", lambda: bm.hu2021.experience(fit))
    timed("fit by blocks", lambda: bm.hu2021.fit_blocks(model, blocks=2, order="item"))
    timed("plot of estimates", lambda: _draw(bm.plots.estimates, fit))
    timed("plot of type 2 ROCs", lambda: _draw(bm.plots.type2_roc, fit))
    fit.save(scratch / "fit.nc")
    timed("load", lambda: bm.load(scratch / "fit.nc"))
    variants: dict[str, dict[str, Any]] = {
        "fit with a group and a covariate": {"formulas": {"p_exp": "condition * group + age"}},
        "fit with item effects": {"formulas": {"m_conf": "condition + (1 | item)"}},
        "fit under LKJ": {"covariance": "lkj(2)"},
    }
    for name, options in variants.items():
        variant = examples.model("BIM", frame, within="condition", **options)
        if not timed(name, lambda variant=variant: variant.fit(seed=1)).converged:
            raise RuntimeError(f"The {name} did not converge.")
    return seconds


def _on_the_command_line(scratch: Path) -> dict[str, float]:
    """On the files that `_in_python` left."""
    run = ["run", scratch / "analysis.toml", "--out", scratch / "out", "--force"]
    commands = {
        "cli: check": ["check", "bim", scratch / "trials.csv", "--scale", 1, 5, "--within", "condition"],
        "cli: --ml": [*run, "--ml"],
        "cli: --posterior-only": [*run, "--posterior-only"],
        "cli: with a hypothesis and the report": [*run, "--hypothesis", _NEAR],
    }
    return {name: process([*BAYESMETA, *command])[0] for name, command in commands.items()}


def features(shared: Path, scratch: Path) -> None:
    """Participants × trials in each of two conditions. The first pass pays for imports, and is not shown."""
    _in_python(8, 10, scratch)
    columns = {
        f"{participants}×{each}": _in_python(participants, each, scratch) | _on_the_command_line(scratch)
        for participants, each in ((20, 30), (100, 60))
    }
    table = Table()
    for name in next(iter(columns.values())):
        table.add(name, {size: seconds[name] for size, seconds in columns.items()})


def _writing(family: str, data: Path, options: dict[str, Any], scratch: Path) -> Iterator[tuple[str, float]]:
    model = bm.Model(data, family=family, **options)
    yield "measures", call(model.describe)[0]
    yield "their summary", call(model.measure_summary)[0]
    seconds, fit = call(model.fit, 1, progress=False)
    yield "fit", seconds
    yield "calibration", call(fit.calibration)[0]
    yield "individual differences", call(fit.individual_differences)[0]
    yield "paragraph", call(fit.paragraph)[0]
    yield "report", call(fit.report, scratch / "report.html")[0]
    analysis = examples.write_toml(scratch / "writing.toml", {"model": family, "data": str(data), "seed": 1} | options)
    run = [*BAYESMETA, "run", analysis, "--out", scratch / "out", "--force"]
    for flags in ["--posterior-only"], ["--individual-differences", "--documents", "docx", "tex"]:
        yield f"cli {flags[0]}", process([*run, *flags])[0]


def writing(shared: Path, scratch: Path) -> None:
    """Measures, calibration, individual differences and the results in words, on Studies 2 and 4 of Hu et al."""
    for name in "study2_exp2", "study4":
        bm.hu2021.load(name, shared / "data/hu2021/original").to_csv(scratch / f"{name}.csv", index=False)
    of_jols = {"confidence": "jol", "correct": "recalled", "scale": [0, 100], "within": "condition"}
    of_choices = {"scale": [1, 4], "within": "phase", "between": "group", "chances": [0.5, 1]}
    cases = {
        "BIM": ("bim", scratch / "study2_exp2.csv", of_jols),
        "meta-d′": ("meta-d", scratch / "study4.csv", of_choices),
    }
    table = Table()
    for name, case in cases.items():
        for step, seconds in _writing(*case, scratch):
            table.add(f"{name}: {step}", {"seconds": seconds})


def studies(shared: Path, scratch: Path) -> None:
    """Ten replicates of each kind of study, in Python and on the command line."""
    table, (name, options) = Table(), examples.CASES["BIM"]
    simulated = {"model": name, "values": examples.truth("BIM")}
    others = {key: value for key, value in examples.truth("BIM").items() if key != "rho"}
    without_rho = {"model": name, "values": others, "fixed": {"rho": 0.0}}
    plans = {
        "power": simulated | {"within": examples.CONDITIONS, "affects": "p_exp", "hypothesis": _NEAR},
        "recovery": simulated,
        "model-recovery": {"models": {"free": simulated, "fixed": without_rho}},
        "calibration": {"model": name, "max_draws": 1200, "attempts": 2},
    }
    for participants, each in ((10, 30), (40, 100)):
        for study, plan in plans.items():
            settings = plan | options | {"participants": participants, "trials": each, "replicates": 10, "seed": 1}
            python = call(getattr(bm.studies, study.replace("-", "_")), **settings)[0]
            command = [*BAYESMETA, "study", study, examples.write_toml(scratch / "study.toml", settings)]
            table.add(f"{study} {participants}×{each}", {"python": python, "cli": process(command, allowed=(0, 3))[0]})


SECTIONS = {work.__name__: work for work in (features, writing, studies)}

"""What tests and comparisons of models cost, on a small and a large real data set."""

from pathlib import Path
from typing import Any

import pandas as pd

import bayesmeta as bm
from benchmarks.examples import write_toml
from benchmarks.timing import BAYESMETA, Table, call, process


def _pairs(shared: Path, scratch: Path) -> dict[str, tuple[dict[str, Any], dict[str, Any], str]]:
    """A model's settings, those of a restriction, and a function of its values."""
    folder = shared / "data/mpt"
    broeder = {"model": "mpt", "data": str(folder / "d.broeder.csv"), "equations": str(folder / "5points.2htm.model")}
    rocs = pd.read_csv(folder / "roc6.csv").drop(columns="exp").set_index("id")
    rocs.columns = pd.MultiIndex.from_product([["old", "new"], range(1, 7)], names=["strength", "rating"])
    rocs.stack([0, 1]).rename("count").reset_index().to_csv(scratch / "rocs.csv", index=False)
    ratings = {"model": "sdt", "data": str(scratch / "rocs.csv"), "participant": "id", "scale": (1, 6)}
    return {
        "40 trees": (broeder, {"restrict": "Dn=Do"}, "Do - Dn > 0.05"),
        "459 ROCs": (ratings, {"variance": "equal"}, "d_old / sigma_old > 1"),
    }


def _seconds(settings: dict[str, Any], restriction: dict[str, Any], hypothesis: str, scratch: Path) -> dict[str, float]:
    both, seconds = {"free": settings, "tied": settings | restriction}, {}
    free, tied = (
        bm.Model(each["data"], family=each["model"], **{key: each[key] for key in each.keys() - {"data", "model"}})
        for each in both.values()
    )
    seconds["both fits"], fits = call(lambda: [model.fit(1) for model in (free, tied)])
    steps = {
        "their Bayes factor": lambda: bm.bayes_factor(*fits),
        "a hypothesis on a function": lambda: fits[0].hypothesis(hypothesis),
        "derive": lambda: fits[0].derive(hypothesis.partition(">")[0]),
        "pooling": fits[0].pooling,
        "fit_ml without a bootstrap": lambda: free.fit_ml(bootstrap=0),
        "fit_ml with intervals": lambda: free.fit_ml(intervals=True),
        "goodness_of_fit": free.goodness_of_fit,
        "with 1,000 samples": lambda: free.goodness_of_fit(bootstrap=1000),
        "compare_ml": lambda: bm.compare_ml([free, tied]),
        "pooled": lambda: bm.compare_ml([free, tied], pool=True),
        "power_ml": lambda: bm.power_ml(free, tied),
    }
    seconds |= {name: call(step)[0] for name, step in steps.items()}
    analyses, saved = [write_toml(scratch / f"{name}.toml", each) for name, each in both.items()], []
    for name, fit in zip(both, fits, strict=True):
        saved.append(scratch / f"{name}.nc")
        fit.save(saved[-1])
    commands = {
        "cli: --ml": ["run", analyses[0], "--ml"],
        "cli: --ml --pool": ["run", analyses[0], "--ml", "--pool"],
        "cli: compare --ml": ["compare", *analyses, "--ml"],
        "cli: compare": ["compare", *saved],
    }
    out = ["--out", scratch / "out", "--force"]
    return seconds | {name: process([*BAYESMETA, *command, *out])[0] for name, command in commands.items()}


def comparisons(shared: Path, scratch: Path) -> None:
    """A first, small Bayes factor pays for compiling."""
    small = bm.MPT(pd.DataFrame({"a": [3, 5], "b": [4, 1]}), equations="t a p\nt b 1-p").fit(1)
    bm.bayes_factor(small, small)
    columns = {name: _seconds(*pair, scratch) for name, pair in _pairs(shared, scratch).items()}
    table = Table()
    for name in next(iter(columns.values())):
        table.add(name, {size: seconds[name] for size, seconds in columns.items()})


SECTIONS = {comparisons.__name__: comparisons}

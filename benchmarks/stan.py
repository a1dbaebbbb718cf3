"""bayesmeta beside Stan, and on the hard real data sets in units of Stan's time.

Stan's time is sampling alone, scaled to a worst bulk ESS of 400. bayesmeta's is the whole process, until it has
converged. STAN_PREFIX names the environment made by `micromamba create -p DIR -c conda-forge cmdstan cmdstanpy pandas`,
and SEEDS the number of seeds for the hard data sets.
"""

import io
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesmeta as bm
from bayesmeta.posterior.diagnostics import ess_and_r_hat
from benchmarks.rivals import BASELINES, SOURCE_MONITORING
from benchmarks.timing import SEEDS, process, seconds_by_seed, warm_up

_DATA = {
    "meta_d": "data/files/confidence_database_hu_2017.csv",
    "source_monitoring": "data/mpt/source_monitoring.csv",
    "crossed_items": "data/mpt/skk13.csv",
}
# A run is stopped at this many times its target.
_PATIENCE = 2


@cache
def _stan(shared: Path, name: str) -> tuple[float, pd.DataFrame]:
    python = ["micromamba", "run", "-p", os.environ["STAN_PREFIX"], "python"]
    command = [*python, BASELINES / "stan_summary.py", shared / "reference/stan", name, shared / _DATA[name]]
    figures, table = process(command)[1].splitlines()[-2:]
    return json.loads(figures)["seconds_to_ess_400"], pd.read_json(io.StringIO(table))


def _in_stan_s_order(name: str, fit: bm.Fit) -> np.ndarray:
    """[chain, draw, quantity] of the group means, the participants' SDs and the items'."""
    design, draws = fit.model.design, fit.draws
    if name == "meta_d":
        return np.concatenate([draws.coefficient, draws.sd], axis=-1)
    elements = ["a", "b", "d1", "D1"] if name == "source_monitoring" else ["Do", "Dn", "g1", "g2"]
    places = [fit.model.family.elements.index(element) for element in elements]
    means = design.cell_linear.fixed_part(draws.coefficient)[..., places].reshape(*draws.sd.shape)
    traits = design.cell_linear.trait_weights[:, places].argmax(axis=-1).ravel()
    return np.concatenate(
        [means, draws.sd[..., traits], draws.item_sd[..., places[: len(design.item_groups)]]], axis=-1
    )


def _agreement(name: str, fit: bm.Fit, theirs: pd.DataFrame) -> str:
    ours = _in_stan_s_order(name, fit)
    error = theirs["StdDev"] * np.sqrt(1 / ess_and_r_hat(ours)[0] + 1 / theirs["ESS_bulk"])
    z, ratio = (ours.mean(axis=(0, 1)) - theirs["Mean"]) / error, ours.std(axis=(0, 1)) / theirs["StdDev"]
    means = f"{len(z)} means within {z.abs().max():.1f} Monte Carlo errors"
    return f"{means}; SDs {ratio.min():.2f} to {ratio.max():.2f} of Stan's"


def stan(shared: Path, scratch: Path) -> None:
    """Stan's three models, under its LKJ prior."""
    items = ["--equations", shared / "data/mpt/u2htm.eqn", "--participant", "id", "--category", "resp"]
    items += [
        "--tree-column",
        "type",
        "--formulas",
        *(f"{name}=race + (1 | stim)" for name in ("Do", "Dn", "g1", "g2")),
    ]
    # Stan's models centre every gap at -0.8, and give each race's mean a prior of its own.
    gaps = [f"criteria_s{response}.mu=normal(-0.8, 1)" for response in (1, 2)]
    runs = {
        "meta_d": ("meta-d", ["--scale", 1, 6, "--priors", *gaps], 10),
        "source_monitoring": ("mpt", SOURCE_MONITORING, 3),
        "crossed_items": ("mpt", [*items, "--priors", f"mu=normal(0, {0.5**0.5})"], 3),
    }
    warm_up()
    for name, (family, flags, seeds) in runs.items():
        theirs, posterior = _stan(shared, name)
        times, shown = seconds_by_seed(
            ["fit", family, shared / _DATA[name], *flags, "--covariance", "lkj"], scratch, seeds, 300
        )
        ratios = f"{theirs / np.max(times):.1f}× to {theirs / np.min(times):.1f}×"
        print(f"  {name}: Stan {theirs} s, bayesmeta {shown} s: {ratios}")
        print(f"    {_agreement(name, bm.load(scratch / 'out/fit.nc'), posterior)}", flush=True)


def _in_units(shared: Path, scratch: Path, runs: dict[str, tuple[list[Any], int]]) -> None:
    unit = _stan(shared, "meta_d")[0]
    warm_up()
    for name, (arguments, target) in runs.items():
        times, shown = seconds_by_seed(["fit", *arguments], scratch, SEEDS, _PATIENCE * target * unit)
        print(f"  {name:24}{np.max(times) / unit:5.2f} U (target {target}): {shown} s", flush=True)


def hard(shared: Path, scratch: Path) -> None:
    smith = pd.read_csv(shared / "data/mpt/smith_et_al_2011.csv")
    smith.assign(participant=range(len(smith))).to_csv(scratch / "smith.csv", index=False)
    tree, crash = shared / "data/mpt/prospective_memory.eqn", shared / "faults/crash_counts.csv"
    runs = {
        "Smith 2011": (["mpt", scratch / "smith.csv", "--equations", tree, "--between", "WM_EX"], 1),
        "Hellmann 2023": (["meta-d", crash, "--scale", 1, 4, "--within", "SOA", "--formulas", "m_ratio=SOA + x"], 2),
        "Mazancieux 2020": (
            ["meta-d", shared / "data/confidence/mazancieux2020.csv", "--scale", 0, 10, "--within", "task"],
            4,
        ),
    }
    _in_units(shared, scratch, runs)


def corpus(shared: Path, scratch: Path) -> None:
    """Meta-d′ by condition. Mazancieux's study is among the `hard` ones."""
    folder, runs = shared / "data/confidence/corpus", {}
    for study in pd.read_csv(folder / "index.csv").query("study != 'Mazancieux_2018'").itertuples():
        flags = [
            "--scale",
            study.low,
            study.high,
            "--no-check-coding",
            *["--within", "condition"] * (study.conditions > 1),
        ]
        runs[study.study] = ["meta-d", folder / f"{study.study}.csv", *flags], 4 if study.participants > 100 else 1
    _in_units(shared, scratch, runs)


SECTIONS = {work.__name__: work for work in (stan, hard, corpus)}

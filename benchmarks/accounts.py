"""The static accounts of confidence beside meta-d′."""

from pathlib import Path

import pandas as pd

import bayesmeta as bm
from bayesmeta.families.confidence import ACCOUNTS
from benchmarks.timing import BAYESMETA, Table, call, process, warm_up

_MOST_SECONDS, _SEEDS = 900, (1, 2, 3)


def accounts(shared: Path, scratch: Path) -> None:
    """Seconds on the masked-orientation data, the fit's as a mean over seeds; and which account predicts best."""
    data, table, fits = shared / "data/confidence/maskori.csv", Table(), {}
    warm_up()
    for name in "meta-d", *ACCOUNTS:
        family, options = ("confidence", {"account": name}) if name in ACCOUNTS else (name, {})
        model = bm.Model(data, family=family, scale=(0, 4), difficulty="soa", **options)
        model.family.kernel.address  # noqa: B018
        seconds, fitted = zip(*(call(model.fit, seed) for seed in _SEEDS), strict=True)
        fits[name], flags = fitted[0], ["--account", name] * len(options)
        command = [*BAYESMETA, "fit", family, data, "--scale", 0, 4, "--difficulty", "soa", *flags, "--seed", 1]
        costs = {"fit": sum(seconds) / len(seconds), "converged": all(fit.converged for fit in fitted)}
        costs["fit_ml"] = call(model.fit_ml)[0]
        table.add(name, costs | {"cli": process([*command, "--posterior-only"], allowed=(0, 3))[0]})
    print(bm.compare(fits).round(1).to_string())


def accounts_corpus(shared: Path, scratch: Path) -> None:
    """Seconds by condition, on each study of the corpus. Without levels of difficulty, WEV is not identified."""
    folder, table = shared / "data/confidence/corpus", Table()
    for study in pd.read_csv(folder / "index.csv").sort_values("participants").itertuples():
        options = {"scale": (study.low, study.high), "within": ["condition"] * (study.conditions > 1)}
        row: dict[str, float | str] = {}
        for name in ACCOUNTS:
            try:
                model = bm.Confidence(folder / f"{study.study}.csv", account=name, check_coding=False, **options)
            except bm.InputError:
                row[name] = "refused"
                continue
            seconds, fit = call(model.fit, 1, time_limit=_MOST_SECONDS, progress=False)
            row[name] = seconds if fit.converged else f"R {fit.convergence.worst_r_hat:.3f}"
        table.add(study.study, row)


SECTIONS = {work.__name__: work for work in (accounts, accounts_corpus)}

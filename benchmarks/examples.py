"""Simulated data for every family."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesmeta as bm
from bayesmeta.catalogue import all_families

CONDITIONS = {"condition": ["a", "b"]}
_STRENGTHS = {"scale": (1, 6), "classes": ["weak", "strong"]}
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "BIM": ("bim", {"scale": (1, 5)}),
    "BIM, continuous": ("bim", {"scale": (0, 100)}),
    "SDRM": ("sdrm", {"scale": (1, 5)}),
    "Recognition BIM": ("recognition-bim", {"scale": (1, 5)}),
    "Recognition BIM, continuous": ("recognition-bim", {"scale": (0, 100)}),
    "meta-d′": ("meta-d", {"scale": (1, 5)}),
    "Critical test": ("critical-test", {"scale": (1, 6), "screen": False}),
    "Ranking test": ("ranking-test", {"screen": False}),
    "SDT": ("sdt", _STRENGTHS),
    "2HT": ("2ht", _STRENGTHS),
    "SDT for ranks": ("sdt-ranking", {}),
    "2HT for ranks": ("2ht-ranking", {}),
    "m-AFC": ("m-afc", {"alternatives": 4}),
    "MPT": ("mpt", {"equations": "2htsm", "restrict": ["D1=D2=D3", "d1=d2", "a=g"]}),
}


def truth(case: str) -> dict[str, Any]:
    """Values drawn at random, from a little above the prior means."""
    (name, options), rng = CASES[case], np.random.default_rng(7)
    return {p.name: p.value(rng.normal(p.centres + 0.4, 0.4)) for p in all_families()[name](**options).parameters}


def trials(case: str, participants: int, each: int, **design: Any) -> pd.DataFrame:
    name, options = CASES[case]
    return bm.simulate(name, truth(case), participants=participants, trials=each, sd=0.3, seed=7, **design, **options)


def with_items(participants: int, each: int) -> pd.DataFrame:
    """Trials for BIM in two conditions and two groups, with a column `item`."""
    frame = trials("BIM", participants, each, within=CONDITIONS, between={"group": ["old", "young"]})
    return frame.assign(item=frame.groupby(["participant", "condition"], observed=True).cumcount())


def model(case: str, data: pd.DataFrame | Path, **design: Any) -> bm.Model:
    name, options = CASES[case]
    return bm.Model(data, family=name, **options | design)


def write_toml(path: Path, settings: dict[str, Any]) -> Path:
    def text(value: Any) -> str:
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key} = {text(part)}' for key, part in value.items())}}}"
        return json.dumps(np.asarray(value).tolist())

    path.write_text("".join(f"{key} = {text(value)}\n" for key, value in settings.items()))
    return path


def analysis(case: str, frame: pd.DataFrame, folder: Path, **design: Any) -> Path:
    """Write `trials.csv`, and the file with which `bayesmeta run` fits it."""
    name, options = CASES[case]
    frame.to_csv(folder / "trials.csv", index=False)
    return write_toml(folder / "analysis.toml", {"model": name, "data": "trials.csv", "seed": 1, **options, **design})

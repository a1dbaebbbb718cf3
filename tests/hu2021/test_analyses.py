"""The TOML files of the four studies."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.evidence.constraints import parse_constraints

MODELS = Path(__file__).parents[2] / "models"


@pytest.mark.parametrize(("number", "rows"), [(1, 56), (2, 56), (3, 84), (4, 16)])
def test_an_analysis_runs_on_what_its_loader_writes(number, rows, study, tmp_path):
    path = MODELS / f"hu2021_study{number}.toml"
    settings = tomllib.loads(path.read_text())
    data = tmp_path / settings.pop("data")
    frame = study(data.stem)
    frame = frame[frame["participant"] < "subject_006"] if number == 4 else frame
    frame.to_csv(data, index=False)

    assert main(["run", str(path), "--ml", "--data", str(data), "--out", str(tmp_path / "out")]) == 0
    written, hypotheses = pd.read_csv(tmp_path / "out" / "participants.csv"), settings.pop("hypothesis")
    model = bm.Model(data, family=settings.pop("model"), **settings)
    assert len(written) == rows
    assert written["p_exp"].to_numpy() == pytest.approx(model.fit_ml()["p_exp"], abs=1e-5, nan_ok=True)
    for text in hypotheses:
        parse_constraints(text, model.design)

import json

import examples
import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.cli import main

MODEL = "--model mpt --equations 2ht --restrict Dn=Do --workers 1"
FILE = """
model = "mpt"
equations = "2ht"
restrict = "Dn=Do"
participants = 5
trials = [20, 40]
replicates = 2
methods = "ml"
workers = 1
within.block = ["a", "b"]
values = { Dn = { a = 0.3, b = 0.6 }, g = 0.5 }
"""


def study(text, *more):
    return main(["study", *text.split(), *map(str, more)])


def test_a_file_with_flags_gives_what_python_gives_and_resumes(tmp_path):
    (file := tmp_path / "study.toml").write_text(FILE)
    arguments = "recovery", file, "--values", "Dn.b=0.8", "--trials", 30, "--out", tmp_path / "out"
    assert study(*arguments) == 0
    values = {"Dn": {"a": 0.3, "b": 0.8}, "g": 0.5}
    options = {"participants": 5, "trials": 30, "replicates": 2, "methods": "ml", "workers": 1}
    expected = bm.studies.recovery("mpt", values, within={"block": ["a", "b"]}, **options, **examples.TWO_HT)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/summary.csv"), expected.summary)
    assert study(*arguments) == 2
    assert study(*arguments, "--force") == 0
    assert json.loads((tmp_path / "out/result.json").read_text())["resumed"] == 2


def test_power_from_flags_and_from_a_saved_pilot(tmp_path, capsys):
    sizes = "--participants 10 20 --trials 180 --replicates 2 --workers 1 --analysis critical-test --no-screen"
    observer = "--model sdt --scale 1 6 --classes weak strong --variance equal --values d_weak=0.7 d_strong=1.5"
    assert study(f"power {sizes} {observer} criteria=[-0.6,0,0.5,1,1.6]") == 0
    assert "None of the 4 replicates failed" in " ".join(capsys.readouterr().out.split())
    examples.model("ranking-test", examples.trials("ranking-test")).fit(seed=1).save(tmp_path / "pilot.nc")
    assert study("power --participants 20 --trials 60 --replicates 2 --workers 1 --pilot", tmp_path / "pilot.nc") == 0
    assert "pass the screening" in " ".join(capsys.readouterr().out.split())


def test_model_recovery_from_a_file(tmp_path, capsys):
    models = '[models.free]\nmodel = "mpt"\nvalues = { Dn = 0.5, g = 0.2 }\n'
    models += '[models.even]\nmodel = "mpt"\nvalues.Dn = 0.5\nfixed.g = 0.5\n'
    (file := tmp_path / "study.toml").write_text(f'equations = "2ht"\nrestrict = "Dn=Do"\n{models}')
    flags = "--criterion bic --participants 8 --trials 100 --replicates 2 --workers 1"
    assert study("model-recovery", file, *flags.split()) == 0
    assert "Model recovery: recovered" in capsys.readouterr().out


def test_unconverged_replicates_set_the_exit_status(tmp_path):
    flags = "--participants 3 --trials 10 --within block=a,b --replicates 1 --draws 20 --max-draws 20 --out"
    assert study(f"calibration {MODEL} {flags}", tmp_path) == 3
    assert list(pd.read_csv(tmp_path / "problems.csv")["status"]) == ["unconverged"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("power", "needs model, participants, trials"),
        ("power --model bin", "no model 'bin'"),
        ("recovery absent.toml", "Cannot read"),
        (f"recovery {MODEL} --participants ten --trials 5 --values Dn=0.5 g=0.5", "'ten'"),
        (f"calibration {MODEL}", "Give the design"),
    ],
)
def test_bad_input(arguments, message, capsys):
    assert study(arguments) == 2
    assert message in capsys.readouterr().err

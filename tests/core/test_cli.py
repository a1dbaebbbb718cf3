"""The command line, as a user meets it."""

import json
import os
import signal
import subprocess
import sys
import time

import examples
import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.cli import main

COMMAND = [sys.executable, "-m", "bayesmeta"]
TWO_HT = ["--equations", "2ht", "--restrict", "Dn=Do"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def record(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


@pytest.fixture
def trials(tmp_path):
    examples.recognition(8, within={"condition": ["a", "b"]}).to_csv(tmp_path / "trials.csv", index=False)
    return tmp_path / "trials.csv"


def test_a_fit_writes_what_python_gives(trials, tmp_path):
    out, flags = tmp_path / "new" / "out", ["--within", "condition", "--fixed", "g=.5", "--hypothesis", "Dn[b] > Dn[a]"]
    assert run("fit", "mpt", trials, *TWO_HT, *flags, "--priors", "Dn.mu=normal(0, 2)", "--seed", 1, "--out", out) == 0
    options = {"within": "condition", "fixed": {"g": 0.5}, "priors": {"Dn.mu": "normal(0, 2)"}}
    fit = bm.MPT(trials, **options, **examples.TWO_HT).fit(seed=1)
    pd.testing.assert_frame_equal(pd.read_csv(out / "summary.csv"), fit.summary())
    pd.testing.assert_frame_equal(bm.load(out / "fit.nc").summary(), fit.summary())
    assert list(pd.read_csv(out / "participants.csv").columns) == ["participant", "cell", "Dn", "g"]
    found = record(out)
    assert (found["converged"], found["divergences"], found["n_participants"], found["n_trials"]) == (True, 0, 8, 960)
    assert found["hypotheses"][0]["log_bf"] == fit.hypothesis("Dn[b] > Dn[a]").log_bf
    assert "<html" in (out / "report.html").read_text(encoding="utf-8")


def test_results_are_replaced_only_by_force_and_wholly(trials, tmp_path, capsys):
    out = tmp_path / "out"
    command = ["fit", "mpt", trials, *TWO_HT, "--out", out]
    assert run(*command, "--posterior-only") == 0
    (out / "notes.txt").write_text("mine")
    assert not (out / "report.html").exists() and "check" not in record(out)
    assert run(*command, "--ml") == 2 and "--force" in capsys.readouterr().err
    assert run(*command, "--ml", "--force") == 0
    tables = {"summary.csv", "participants.csv", "frequencies.csv"}
    assert {path.name for path in out.iterdir()} == {"notes.txt", "result.json", *tables}
    assert "log_likelihood" in pd.read_csv(out / "participants.csv")


def test_an_unconverged_fit_is_written_and_exits_with_3(trials, tmp_path):
    assert run("fit", "mpt", trials, *TWO_HT, "--max-draws", 20, "--out", tmp_path / "out") == 3
    assert record(tmp_path / "out")["converged"] is False
    assert (pd.read_csv(tmp_path / "out" / "summary.csv")["warning"] == "NOT CONVERGED").all()


def test_a_bad_folder_is_found_before_the_data_are_read(trials, capsys):
    assert run("fit", "mpt", "absent.csv", *TWO_HT, "--out", trials / "results") == 2
    assert "Cannot write to" in capsys.readouterr().err


def test_labels_stay_text_in_the_tables(tmp_path):
    ids, frame = (
        ["=1+1", "<script>", "a/b", "李", "007", "-1"],
        examples.recognition(6, within={"condition": ["@x", "+y"]}),
    )
    frame.assign(participant=np.array(ids)[frame["participant"] - 1]).to_csv(tmp_path / "odd.csv", index=False)
    assert run("fit", "mpt", tmp_path / "odd.csv", *TWO_HT, "--within", "condition", "--ml", "--out", tmp_path) == 0
    table = pd.read_csv(tmp_path / "participants.csv", dtype=str)
    assert set(table["participant"]) == {"'=1+1", *ids[1:]} and set(table["cell"]) == {"'@x", "'+y"}


def test_check_shows_the_coding_without_sampling(tmp_path, capsys):
    (tmp_path / "jol.csv").write_text("Subject;JOL;Recalled\n1;80%;yes\n1;;no\n1;12,5;No\n")
    flags = ["--participant", "subject", "--confidence", "jol", "--correct", "recalled", "--scale", 0, 100]
    assert run("check", "bim", tmp_path / "jol.csv", *flags) == 0
    shown = " ".join(capsys.readouterr().out.split())
    assert "1 participant, 2 trials" in shown and "continuous" in shown and "missing" in shown
    assert "80% yes recalled" in shown and "12,5 No not recalled" in shown


def test_a_toml_file_is_the_same_as_flags(trials, tmp_path):
    lines = ['model = "mpt"', 'data = "trials.csv"', 'equations = "2ht"', 'restrict = ["Dn=Do"]', "seed = 3"]
    lines += ['documents = ["tex"]', "individual_differences = true"]
    (tmp_path / "analysis.toml").write_text("\n".join([*lines, "[formulas]", 'Dn = "condition"']))
    assert run("run", tmp_path / "analysis.toml", "--posterior-only", "--out", tmp_path / "a") == 0
    flags = ["--formulas", "Dn=condition", "--seed", 3, "--posterior-only", "--out", tmp_path / "b"]
    assert run("fit", "mpt", trials, *TWO_HT, *flags) == 0
    assert record(tmp_path / "a") == record(tmp_path / "b")


@pytest.mark.parametrize("name", examples.FAMILIES)
def test_every_model_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        run("fit", name, "--help")
    assert "--within" in capsys.readouterr().out


def test_bad_input_is_a_few_lines_and_comes_before_pymc(tmp_path):
    (tmp_path / "jol.csv").write_text("participant,confidence,correct\n1,50,1\n1,670,0\n")
    arguments = ["fit", "bim", tmp_path / "jol.csv", "--scale", "0", "100"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True
    )
    message = [line for line in done.stderr.splitlines() if not line.startswith("import time")]
    assert done.returncode == 2 and len(message) <= 4
    assert all(word in " ".join(message) for word in ("'confidence'", "line 3", "670"))
    assert not {"pymc", "arviz", "pytensor"} & {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_two_fits_at_once_on_a_cold_cache_equal_solo_runs(trials, tmp_path):
    cold, flags = (
        os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
        ["fit", "mpt", trials, *TWO_HT, "--posterior-only"],
    )
    both = [
        subprocess.Popen(
            [*COMMAND, *flags, "--seed", seed, "--out", seed], cwd=tmp_path, env=cold, stderr=subprocess.PIPE
        )
        for seed in "12"
    ]
    assert any(b"Compiling" in message for message in [own.communicate()[1] for own in both])
    for seed in "12":
        solo = bm.MPT(trials, **examples.TWO_HT).fit(int(seed)).draws
        np.testing.assert_array_equal(bm.load(tmp_path / seed / "fit.nc").draws.deviation, solo.deviation)


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupt_stops_sampling_and_harms_no_earlier_result(trials, tmp_path):
    flags = ["fit", "mpt", str(trials), *TWO_HT, "--posterior-only", "--out", str(tmp_path / "out")]
    assert run(*flags) == 0
    before = {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    program = (
        "import signal, sys; from bayesmeta import cli; from bayesmeta.posterior.chains import Chains\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); advance = Chains.advance\n"
        "Chains.advance = lambda *given: (print(flush=True), advance(*given)); sys.exit(cli.main(sys.argv[1:]))"
    )
    endless = ["--force", "--draws", "300000", "--max-draws", "300000"]
    with subprocess.Popen([sys.executable, "-c", program, *flags, *endless], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        time.sleep(0.2)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=20) == 130
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir() if path.is_file()} == before
    (kept,) = (tmp_path / "out").glob("results-*/fit.nc")
    assert "interrupted" in str(bm.load(kept).convergence)


def test_a_time_limit_writes_what_was_drawn(trials, tmp_path):
    endless = ["--draws", 300_000, "--max-draws", 300_000, "--time-limit", 2]
    assert run("fit", "mpt", trials, *TWO_HT, "--max-draws", 10, "--posterior-only") == 3
    assert run("fit", "mpt", trials, *TWO_HT, *endless, "--out", tmp_path / "out") == 3
    record = json.loads((tmp_path / "out" / "result.json").read_text())
    assert not record["converged"] and "time limit" in record["stopped"] and record["draws_per_chain"] > 100


def test_check_estimates_the_cost_and_names_what_would_cut_it(trials, tmp_path, capsys):
    assert run("check", "mpt", trials, *TWO_HT) == 0
    assert "a few seconds" in (shown := capsys.readouterr().out) and "--shared" not in shown
    large = examples.trials("bim", 200, 20, within={"c": list(map(str, range(32)))})
    large.to_csv(tmp_path / "large.csv", index=False)
    assert run("check", "bim", tmp_path / "large.csv", "--scale", 1, 4, "--within", "c") == 0
    assert " min" in (shown := capsys.readouterr().out) and "--shared" in shown and "--levels" not in shown


def test_the_demo_reaches_the_true_conclusions(capsys):
    assert run("demo") == 0
    shown = capsys.readouterr().out
    assert "p_exp[delayed] > p_exp[immediate]: supported" in shown and "SDT or 2HT: sdt" in shown

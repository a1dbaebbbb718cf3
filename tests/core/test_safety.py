"""Nothing leaks into the outputs, and no input or finished result is lost."""

import io
import os
import subprocess
import sys

import examples
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmeta as bm
from bayesmeta.cli import main

COMMAND = [sys.executable, "-m", "bayesmeta"]
TWO_HT = ["--equations", "2ht", "--restrict", "Dn=Do", "--seed", "1"]
MARKERS = ["zebra", "86420", "97531"]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.fixture
def trials(tmp_path):
    examples.recognition(10).to_csv(tmp_path / "trials.csv", index=False)
    return tmp_path / "trials.csv"


@pytest.fixture(scope="module")
def fit():
    return bm.MPT(examples.recognition(10), **examples.TWO_HT).fit(1)


def marked(frame, prefix):
    """With unused columns of text, of whole numbers and of fractions, all constant within a participant."""
    own = frame["participant"]
    columns = {"text": "zebra" + own.astype(str), "whole": 8642000 + own, "fraction": 97531 + own / 16}
    return frame.assign(**{f"{prefix}_zebra_{name}": values for name, values in columns.items()})


def everything_in(path):
    if path.suffix != ".nc":
        return path.read_text(encoding="utf-8")
    with xr.open_datatree(path) as tree:
        parts = [(node.attrs, list(node.variables)) for node in tree.subtree]
        arrays = [own.to_numpy() for node in tree.subtree for own in node.variables.values()]
    return str([parts, [(own.round(2) if own.dtype.kind == "f" else own).tolist() for own in arrays]])


@pytest.mark.parametrize(
    ("layout", "flags"),
    [
        ("trials", ["--formulas", "Dn=age"]),
        ("wide", ["--correlate-with", "age"]),
        ("trials", ["--between", "group", "--ml"]),
        ("wide", ["--where", "age > 21", "--posterior-only"]),
    ],
)
def test_unused_columns_reach_no_output(layout, flags, tmp_path, capsys):
    frame = examples.recognition(10)
    frame = frame if layout == "trials" else pd.crosstab(frame["participant"], frame["category"]).reset_index()
    people = pd.DataFrame({"participant": range(1, 13), "age": range(20, 44, 2), "group": ["x", "y"] * 6})
    marked(frame, "main").to_csv(tmp_path / "main.csv", index=False)
    marked(people, "second").to_csv(tmp_path / "people.csv", index=False)
    flags = [*TWO_HT, "--covariates", tmp_path / "people.csv", *flags, "--out", tmp_path / "out"]
    assert run("fit", "mpt", tmp_path / "main.csv", *flags) == 0
    outputs = {path.name: everything_in(path) for path in (tmp_path / "out").iterdir()}
    for name, text in (outputs | {"printout": capsys.readouterr().out}).items():
        assert not any(word in text for word in ("zebra", "86420 ", "86420,", "86420.", "864200", "97531.")), name
    assert "--where" in flags or "--ml" in flags or "age" in outputs["fit.nc"]


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("is_input", [True, False])
def test_a_file_that_bayesmeta_did_not_write_is_never_replaced(is_input, force, trials, tmp_path, capsys):
    pd.DataFrame({"participant": range(1, 11), "age": range(20, 30)}).to_csv(tmp_path / "participants.csv")
    before, flags = contents(tmp_path), ["--covariates", tmp_path / "participants.csv"] * is_input
    assert run("fit", "mpt", trials, *TWO_HT, *flags, "--ml", "--out", tmp_path, *force) == 2
    message = capsys.readouterr().err
    assert "participants.csv" in message and "--force" not in message and contents(tmp_path) == before


def test_force_spares_an_earlier_result_that_was_edited_or_is_read(trials, tmp_path):
    out = tmp_path / "out"
    command = ["fit", "mpt", trials, *TWO_HT, "--ml", "--out", out, "--force"]
    assert run(*command) == 0
    before = contents(out)
    assert run(*command, "--covariates", out / "participants.csv") == 2 and contents(out) == before
    (out / "summary.csv").write_bytes(before["summary.csv"] + b"my note\n")
    assert run(*command) == 2 and contents(out)["summary.csv"].endswith(b"my note\n")


def test_results_step_aside_for_a_file_of_the_same_name(tmp_path, capsys):
    examples.trials("bim").to_csv(tmp_path / "measures.csv", index=False)
    before = contents(tmp_path)
    assert run("fit", "bim", tmp_path / "measures.csv", "--scale", 1, 4, "--ml", "--out", tmp_path, "--force") == 0
    (folder,) = tmp_path.glob("results-*")
    assert contents(tmp_path) == before and "result.json" in contents(folder) and str(folder) in capsys.readouterr().out


def test_saving_replaces_only_a_saved_fit(fit, trials, tmp_path):
    before = trials.read_bytes()
    for write in fit.save, fit.report:
        with pytest.raises(bm.InputError, match="exists"):
            write(trials)
    fit.save(tmp_path / "fit.nc")
    fit.save(tmp_path / "fit.nc")
    assert trials.read_bytes() == before and bm.load(tmp_path / "fit.nc").converged


def test_a_closed_pipe_loses_nothing(trials, tmp_path):
    command = [*COMMAND, "fit", "mpt", trials, *TWO_HT, "--posterior-only", "--out", tmp_path / "out"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"PYTHONUNBUFFERED": "1"}, **pipes) as process:
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read() and process.wait() == 0
    assert bm.load(tmp_path / "out/fit.nc").converged


def test_the_posterior_is_kept_if_the_report_fails(trials, tmp_path, monkeypatch):
    monkeypatch.setattr("bayesmeta.report.render_report", lambda analysis, labels: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run("fit", "mpt", trials, *TWO_HT, "--out", tmp_path / "out")
    assert bm.load(tmp_path / "out/fit.nc").converged


def test_a_saved_fit_with_any_part_zeroed_is_refused(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    whole = (tmp_path / "fit.nc").read_bytes()
    for start in np.linspace(0, len(whole) - 4096, 24).astype(int):
        damaged = whole[:start] + bytes(4096) + whole[start + 4096 :]
        (tmp_path / "damaged.nc").write_bytes(damaged)
        if damaged != whole:
            with pytest.raises(bm.InputError, match="damaged"):
                bm.load(tmp_path / "damaged.nc")


def test_printing_on_a_console_with_few_letters(monkeypatch):
    frame = examples.trials("meta-d", 3, within={"condition": ["李", "b"]})
    model = examples.model("meta-d", frame, within="condition")
    fit, console = model.fit(1, draws=50, max_draws=50, attempts=1), io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    print(model, fit, fit.check(20), fit.loo(), flush=True)
    assert b"m_ratio" in console.buffer.getvalue()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="sets the processors of a process")
def test_threads_keep_to_the_processors_that_are_allowed():
    program = (
        "import os, threading, time; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from bayesmeta.numerics.threads import in_threads\n"
        "print(len(set(in_threads(lambda _: (time.sleep(.01), threading.get_ident()), range(8)))))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == "1"

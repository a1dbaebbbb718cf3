"""Files as researchers saved them, and the hierarchical fits of the published data."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.cli import main

JOL = {"confidence": "jol", "correct": "recalled", "scale": (0, 100), "within": "condition"}
STUDY_4 = {"scale": (1, 4), "within": ["phase", "material"], "between": "group"}


def test_the_spss_file_gives_the_estimates_of_the_csv(shared):
    spss = bm.BIM(
        shared / "data/files/jol_data_study3.sav",
        participant="sub",
        **JOL | {"confidence": "true_jol", "correct": "recall"},
    )
    found, expected = (
        model.fit_ml().select_dtypes("number") for model in (spss, bm.BIM(shared / "data/hu2021/study3.csv", **JOL))
    )
    pd.testing.assert_frame_equal(found, expected)


def test_the_hand_edited_file_is_refused_and_then_fitted(shared, tmp_path, capsys):
    command = ["fit", "bim", str(shared / "data/files/jol_edited_by_hand.csv"), "--scale", "0", "100"]
    command += ["--participant", "Subject", "--confidence", "JOL", "--correct", "Scored"]
    assert main(command) == 2
    message = capsys.readouterr().err
    assert "670" in message and "line 89" in message
    assert main([*command, "--where", "JOL <= 100", "--seed", "1", "--posterior-only", "--out", str(tmp_path)]) == 0
    frame = pd.read_csv(command[2]).query("JOL != 670")
    missing = frame[["JOL", "Scored"]].isna().any(axis=1).groupby(frame["Subject"]).sum()
    left_out = json.loads((tmp_path / "result.json").read_text())["left_out"]
    assert {int(row["participant"]): row["trials"] for row in left_out} == missing[missing > 0].to_dict()


def test_the_confidence_database_needs_no_column_names(shared):
    fit = bm.MetaD(shared / "data/files/confidence_database_hu_2017.csv", scale=(1, 6)).fit(seed=1)
    alone = fit.model.fit_ml()
    assert fit.converged and len(alone) == 35
    group = fit.summary().set_index("parameter").loc[["d_prime", "criterion", "m_ratio"]]
    assert alone[group.index].mean().between(group["lower"], group["upper"]).all()


def test_study_2_experiment_2_matches_an_independent_fit(shared):
    fit = bm.BIM(shared / "data/hu2021/study2_exp2.csv", step=0, **JOL).fit(seed=1)
    found = fit.summary().pivot(index="cell", columns="parameter", values="mean")[["p_exp", "m_conf", "mu_m", "rho"]]
    assert fit.converged
    assert found.loc["immediate"].tolist() == pytest.approx([0.535, 0.56, -0.08, 0.28], abs=0.03)
    assert found.loc["delayed"].tolist() == pytest.approx([0.81, 0.41, -0.27, 0.85], abs=0.03)


@pytest.mark.study
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", ["study1", "study2_exp1", "study2_exp2", "study2_exp3", "study3"])
def test_every_jol_study_converges(shared, name, seed):
    fit = bm.BIM(shared / f"data/hu2021/{name}.csv", **JOL).fit(seed)
    print(name, seed, fit.convergence, "attempt", fit.attempt + 1)
    assert fit.converged


@pytest.mark.study
@pytest.mark.parametrize(("kind", "parameter"), [(bm.MetaD, "m_ratio"), (bm.RecognitionBIM, "p_exp")])
def test_study_4_converges_as_one_fit(shared, kind, parameter):
    fit = kind(shared / "data/hu2021/study4.csv", **STUDY_4).fit(seed=1)
    contrasts = pd.concat([fit.contrast("phase", "group"), fit.contrast("phase", by="group")]).query(
        "parameter == @parameter"
    )
    print(fit.convergence, "attempt", fit.attempt + 1, "draws", fit.draws.sd.shape[1], contrasts.to_string(), sep="\n")
    assert fit.converged and fit.model.data.n_participants == 61 and len(contrasts) == 3


def test_memory_grows_with_the_file_and_no_faster(tmp_path):
    def peak(rows):
        rng, path = np.random.default_rng(1), tmp_path / f"{rows}.csv"
        columns = {"participant": np.arange(rows) // 500, "condition": np.array(["a", "b"])[np.arange(rows) % 2]}
        pd.DataFrame(columns | {"jol": rng.integers(101, size=rows), "recalled": rng.integers(2, size=rows)}).to_csv(
            path, index=False
        )
        tracemalloc.start()
        assert bm.BIM(path, **JOL).data.n_trials == rows
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    small, large = peak(100_000), peak(1_000_000)
    assert large < 12 * small and large < 400e6


def test_the_only_study_of_the_corpus_that_a_guard_stops_has_someone_with_swapped_keys(shared):
    folder, stopped = shared / "data/confidence/corpus", {}
    for study in pd.read_csv(folder / "index.csv").itertuples():
        options = {"scale": (study.low, study.high), "within": "condition" if study.conditions > 1 else ()}
        try:
            bm.MetaD(folder / f"{study.study}.csv", **options)
        except bm.InputError as error:
            stopped[study.study] = str(error)
    assert list(stopped) == ["Skora_2016"] and "participant 8 (4%)" in stopped["Skora_2016"]

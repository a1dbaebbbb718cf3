"""Ordinary input from other programs, and messages that point the right way."""

import gzip
import json

import examples
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

import bayesmeta as bm
from bayesmeta.cli import main

JOL = {"scale": (1, 4), "within": "condition"}
EASY = "# old\nD + (1-D)*g\n(1-D)*(1-g)\n# new\n(1-D)*g\nD + (1-D)*(1-g)\n"


@pytest.fixture(scope="module")
def frame():
    return examples.trials("bim", 4, 30, within={"condition": ["early", "late"]})


def assert_same(model, other):
    pd.testing.assert_frame_equal(model.observed(), other.observed())


def qualtrics(frame, path):
    rows = [{name: f"What is your {name}?" for name in frame}, {name: f'{{"ImportId":"{name}"}}' for name in frame}]
    pd.concat([pd.DataFrame(rows), frame]).to_csv(path, index=False)


def jspsych(frame, path):
    path.write_text(json.dumps([row | {"view": [{"page": 1}]} for row in frame.to_dict("records")]))


WRITERS = {
    "jol.rds": lambda frame, path: rdata.write_rds(path, frame.astype({"condition": "category"})),
    "jol.rda": lambda frame, path: rdata.write_rda(path, {"trials": frame, "n": np.array([4.0])}),
    "jol.dta": lambda frame, path: pyreadstat.write_dta(frame, path),
    "jol.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.to_csv(sep=";").encode())),
    "jol.json": jspsych,
    "qualtrics.csv": qualtrics,
}


@pytest.mark.parametrize("name", WRITERS)
def test_formats(name, frame, tmp_path):
    WRITERS[name](frame, tmp_path / name)
    assert_same(bm.BIM(tmp_path / name, **JOL), bm.BIM(frame, **JOL))


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_or_of_another_kind(name, tmp_path):
    (tmp_path / name).write_bytes(gzip.compress(bytes(range(256)) * 9)[:150])
    with pytest.raises(bm.InputError, match=name):
        bm.BIM(tmp_path / name, **JOL)


@pytest.mark.parametrize("name", ["jol.rds", "jol.dta", "qualtrics.csv"])
def test_files_that_other_programs_wrote(name, shared):
    options = {"confidence": "jol", "correct": "recalled", "scale": (0, 100), "within": "condition"}
    assert_same(bm.BIM(shared / "faults" / name, **options), bm.BIM(shared / "faults/jol.csv", **options))


def test_rows_below_the_header_can_be_skipped(frame, tmp_path):
    pd.concat([pd.DataFrame([dict.fromkeys(frame, "a label")]), frame]).to_csv(tmp_path / "jol.csv", index=False)
    with pytest.raises(bm.InputError, match="line 2"):
        bm.BIM(tmp_path / "jol.csv", **JOL)
    assert_same(bm.BIM(tmp_path / "jol.csv", skip=1, **JOL), bm.BIM(frame, **JOL))


def test_a_folder_a_pattern_and_a_generator_of_files(frame, tmp_path):
    for name, rows in frame.groupby("participant"):
        rows.drop(columns="participant").to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "._1.csv").write_bytes(b"\0\5")
    for source in tmp_path, str(tmp_path / "*.csv"), tmp_path.glob("[0-9].csv"):
        assert_same(bm.BIM(source, **JOL), bm.BIM(frame, **JOL))


def test_a_matrix(frame):
    numbers = frame.drop(columns="condition")
    assert_same(bm.BIM(numbers.to_numpy(), header=list(numbers), scale=(1, 4)), bm.BIM(numbers, scale=(1, 4)))
    with pytest.raises(bm.InputError, match="header"):
        bm.BIM(numbers.to_numpy(), scale=(1, 4))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("gbk", ["即时判断", "延迟判断"]),
        ("shift_jis", ["直後の判断", "遅延した判断"]),
        ("cp1250", ["okamžitě", "zpožděně"]),
        ("cp1251", ["немедленно", "отложенно"]),
        ("cp1252", ["früh", "spät"]),
    ],
)
def test_labels_in_a_regional_encoding(encoding, labels, frame, tmp_path):
    frame = frame.assign(condition=np.array(labels)[(frame["condition"] == "late") * 1])
    frame.to_csv(tmp_path / "jol.csv", index=False, encoding=encoding)
    for options in {}, {"encoding": encoding}:
        assert_same(bm.BIM(tmp_path / "jol.csv", **JOL, **options), bm.BIM(frame, **JOL))
    assert "--encoding" in repr(bm.BIM(tmp_path / "jol.csv", **JOL))
    with pytest.raises(bm.InputError, match="as utf-8"):
        bm.BIM(tmp_path / "jol.csv", encoding="utf-8", **JOL)


def test_counts_headed_by_numbers_for_a_model_with_comments_between_its_trees(tmp_path):
    (tmp_path / "counts.csv").write_text("1,2,3,4\n80,20,30,70\n90,10,10,90\n")
    found = bm.MPT(tmp_path / "counts.csv", equations=EASY).fit_ml()
    np.testing.assert_allclose(found[["D", "g"]], [[0.5, 0.6], [0.8, 0.5]], atol=1e-3)


def test_covariates_without_ids_follow_the_rows_of_counts():
    trials = examples.recognition(12)
    counts, ages = pd.crosstab(trials["participant"], trials["category"]).to_numpy(), np.arange(12) * 7 % 12 + 20.0
    wide, options = pd.DataFrame(counts, columns=sorted(set(trials["category"]))), {"formulas": {"Dn": "age"}}
    model = bm.MPT(wide, covariates=pd.DataFrame({"age": ages}), **options, **examples.TWO_HT)
    assert model.data.units["age"].tolist() == ages.tolist() and "order of the rows" in repr(model)
    with pytest.raises(bm.InputError, match="11 rows"):
        bm.MPT(wide, covariates=pd.DataFrame({"age": ages[1:]}), **options, **examples.TWO_HT)


def test_other_programs_spellings_give_the_same_design():
    def design(**options):
        trials = examples.recognition(4, within={"condition": ["a", "b"]})
        return bm.MPT(trials, equations="2ht", within="condition", **{"restrict": "Dn=Do"} | options).fit(
            1, draws=10, max_draws=10, attempts=1
        )

    for one, other in [
        ({"restrict": ["Dn=Do", "g=FIXED_EFFECT"]}, {"restrict": ["Dn=Do", "g=FE"]}),
        ({"formulas": {"Dn": "condition + (1 | participant)"}}, {"formulas": {"Dn": "condition"}}),
    ]:
        pd.testing.assert_frame_equal(design(**one).summary(), design(**other).summary())


def test_a_model_s_name_in_any_letter_case(frame, tmp_path):
    frame.to_csv(tmp_path / "jol.csv", index=False)
    (tmp_path / "analysis.toml").write_text('model = "BIM"\ndata = "jol.csv"\nscale = [1, 4]\nml = true')
    assert main(["run", str(tmp_path / "analysis.toml")]) == 0


def test_wide_counts_without_ids_list_the_file_s_own_columns():
    wide = pd.DataFrame({"vp": ["a", "b"], "hit": [9, 8], "miss": [1, 2], "fa": [2, 3], "cr": [8, 7]})
    with pytest.raises(bm.InputError, match=r"vp.*hit.*miss") as error:
        bm.MPT(wide, **examples.TWO_HT)
    assert "category" not in str(error.value)
    with pytest.raises(bm.InputError, match="are 'vp', 'hit', 'miss', 'fa', 'cr'"):
        bm.MPT(wide, participant="vp", formulas={"g": "age"}, **examples.TWO_HT)


def test_a_word_in_a_tested_column_gets_a_remedy_that_works(frame):
    worded = frame.astype({"confidence": object})
    worded.loc[3, "confidence"] = "forgot"
    with pytest.raises(bm.InputError, match="as in: ") as error:
        bm.BIM(worded, where="confidence <= 4", **JOL)
    remedy = str(error.value).partition("as in: ")[2]
    assert_same(bm.BIM(worded, where=remedy, **JOL), bm.BIM(frame.drop(3), **JOL))


def test_an_effect_is_labelled_as_the_difference_that_it_is():
    truth = {"Dn": {"a": 0.2, "b": 0.4, "c": 0.8}, "g": 0.5}
    trials = examples.recognition(8, 200, within={"condition": list("abc")}, truth=truth)
    fit = bm.MPT(trials, formulas={"Dn": "condition"}, **examples.TWO_HT).fit(1)
    effects = fit.effects().query("parameter == 'Dn'").set_index("term")["mean"]
    a, b, c = fit.model.family.linear("Dn", fit.summary().query("parameter == 'Dn'")["mean"].to_numpy()).ravel()
    assert effects["condition (b - a)"] == pytest.approx(b - a, abs=0.03)
    assert effects["condition (c - mean(a; b))"] == pytest.approx(c - (a + b) / 2, abs=0.03)


def test_a_column_whose_name_is_part_of_another_is_not_taken_for_it():
    trials = examples.recognition(6).assign(stage=1)
    people = pd.DataFrame({"participant": range(1, 7), "age": [21, 35, 44, 29, 52, 61]})
    options = {"covariates": people, **examples.TWO_HT}
    assert bm.MPT(trials, where="stage == 1", **options).covariates == ("age",)
    assert bm.MPT(trials, where="AGE > 25", **options).covariates == ()

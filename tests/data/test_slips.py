"""Slips that real files hold. Each stops a fit in every layout where it can occur, and clean data stop none."""

import examples
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmeta as bm
from bayesmeta.cli import main

LAYOUTS = ["trials", "long", "wide", "files"]
COUNTS = ["long", "wide"]
CASES = [*examples.FAMILIES, "bim-continuous"]
JOL = {"scale": (0, 100)}


@pytest.fixture
def laid_out(tmp_path_factory):
    """The model of a table of trials, by way of one layout. `keep` are the columns that are no response."""

    def build(case, frame, layout, keep=(), **options):
        keys = ["participant", *keep]
        responses = [name for name in frame if name not in keys]
        if layout == "files":
            folder = tmp_path_factory.mktemp("files")
            for name, rows in frame.groupby("participant"):
                rows.drop(columns="participant").to_csv(folder / f"{name}.csv", index=False)
            return examples.model(case, folder, **options)
        if layout == "long":
            return examples.model(case, frame.value_counts().reset_index(name="n"), count="n", **options)
        if layout == "wide":
            columns = frame[responses].astype(str).agg("_".join, axis=1)
            frame = pd.crosstab([frame[key] for key in keys], columns).reset_index()
            options["wide"] = None if case == "mpt" else "_".join(f"{{{name}}}" for name in responses)
        return examples.model(case, frame, **options)

    return build


def stops(name, build, *words):
    """The guard of this name stops it, with these words, and that name alone lets it go on."""
    with pytest.raises(bm.InputError, match=f"--accept {name}") as error:
        build()
    assert all(word in str(error.value) for word in words), error.value
    assert name in " ".join(build(accept=name).reading_notes)


def jols(participants=8, trials=60, **design):
    frame = examples.trials("bim-continuous", participants, trials, **design)
    return frame.assign(confidence=frame["confidence"].round())


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", examples.FAMILIES)
def test_every_layout_gives_the_same_counts(case, layout, laid_out):
    frame = examples.trials(case)
    np.testing.assert_array_equal(laid_out(case, frame, layout).data.tally, examples.model(case, frame).data.tally)


@given(st.sampled_from(CASES), st.integers(1, 30), st.integers(4, 200), st.integers(0, 10**6))
def test_clean_data_stop_nothing(case, people, trials, seed):
    assert examples.model(case, examples.trials(case, people, trials, seed)).data.n_participants == people


@pytest.mark.parametrize("label", ["Total", "everyone"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["mpt", "sdt", "meta-d"])
def test_a_total_is_no_participant(case, layout, label, laid_out):
    frame = examples.trials(case).astype({"participant": str})
    frame = pd.concat([frame.assign(participant=label), frame])
    stops("totals", lambda **more: laid_out(case, frame, layout, **more), repr(label), "summary")


@pytest.mark.parametrize("layout", COUNTS)
def test_a_total_is_no_condition(layout, laid_out):
    frame = examples.trials("sdt", within={"block": ["a", "b"]})
    frame = pd.concat([frame, frame.assign(block="both")])
    stops("totals", lambda **more: laid_out("sdt", frame, layout, ["block"], within="block", **more), "'both'")


@pytest.mark.parametrize("column", ["subject", "Versuchsperson"])
def test_file_names_do_not_hide_a_column_of_ids(column, tmp_path):
    frame = jols().rename(columns={"participant": column})
    for lab, rows in frame.groupby(frame[column] > 4):
        rows.to_csv(tmp_path / f"lab{lab}.csv", index=False)
    stops("file-ids", lambda **more: bm.BIM(tmp_path, **JOL, **more), f"--participant {column}")
    assert bm.BIM(tmp_path, participant=column, **JOL).data.n_participants == 8


def test_the_printout_says_when_file_names_are_the_ids(laid_out):
    assert "each file is a participant" in repr(laid_out("bim", examples.trials("bim"), "files"))


@pytest.mark.parametrize("joined", [True, False])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("age", "cause"), [(999, "missing value"), (-99, "missing value"), (450, "slope alone")])
def test_one_odd_covariate(age, cause, layout, joined, laid_out):
    frame = examples.trials("mpt", 12)
    people = pd.DataFrame({"participant": range(1, 13), "age": [*range(20, 64, 4), age]})
    frame, options = (frame, {"covariates": people}) if joined else (frame.merge(people), {"keep": ["age"]})
    build = lambda **more: laid_out("mpt", frame, layout, formulas={"b": "age"}, **options, **more)  # noqa: E731
    stops("outlying-covariate", build, "'age'", f"{age}, of participant 12", cause)
    assert "20 to 60" in repr(build(where="age > 0 and age < 100"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_few_whole_numbers_must_be_declared(layout, laid_out):
    frame = examples.trials("mpt", within={"lag": [1, 2, 3]})
    build = lambda **more: laid_out("mpt", frame, layout, ["lag"], formulas={"b": "lag"}, **more)  # noqa: E731
    stops("few-values", build, "1, 2, 3", "--within lag", "--numeric lag")
    assert build(within="lag").data.roles.within == ("lag",) and build(numeric="lag").data.roles.covariates == ("lag",)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["bim", "recognition-bim", "sdrm", "meta-d"])
def test_likert_ratings_on_a_declared_percent_scale(case, layout, laid_out):
    frame, options = examples.trials(case), JOL | {"levels": None if "bim" in case else 5}
    stops("narrow-scale", lambda **more: laid_out(case, frame, layout, **options, **more), "from 1 to 4", "0 to 100")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["critical-test", "2ht", "bim"])
def test_an_end_that_nobody_used(case, layout, laid_out):
    frame = examples.trials("2ht" if case == "critical-test" else case, 30, 200)
    high = examples.VARIANTS[case][1]["scale"][1]
    with pytest.raises(bm.InputError, match=f"--scale 1 {high}"):
        laid_out(case, frame, layout, scale=(0, high))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["meta-d", "recognition-bim"])
def test_accuracy_in_place_of_the_response(case, layout, laid_out):
    frame = examples.trials(case, 8, 150)
    scored = frame.assign(response=(frame["stimulus"] == frame["response"]) * 1).rename(columns={"response": "acc"})
    with pytest.raises(bm.InputError, match="--correct acc"):
        laid_out(case, scored, layout, response="acc")
    with pytest.raises(bm.InputError, match="'stimulus'"):
        laid_out(case, scored.drop(columns="acc"), layout, response="stimulus")
    stops("no-errors", lambda **more: laid_out(case, frame.eval("response = stimulus"), layout, **more))
    found = laid_out(case, scored, layout, correct="acc")
    np.testing.assert_array_equal(found.data.tally, examples.model(case, frame).data.tally)


@pytest.mark.parametrize("case", ["sdt", "mpt", "meta-d", "critical-test"])
def test_frequencies_that_were_not_named(case):
    frame = examples.trials(case, 8, 200).value_counts().reset_index(name="freq")
    with pytest.raises(bm.InputError, match=r"(?s)'freq' with count.*single-trials"):
        examples.model(case, frame)


@pytest.mark.parametrize("layout", ["trials", "files"])
@pytest.mark.parametrize("case", ["bim-continuous", "mpt"])
def test_a_trial_counter_called_count(case, layout, laid_out):
    frame = examples.trials(case)
    counted = frame.assign(count=frame.groupby("participant").cumcount() + 1)
    with pytest.raises(bm.InputError, match=r"(?s)'count'.*may not hold frequencies"):
        laid_out(case, counted, layout)
    assert laid_out(case, counted, layout, count="").data.n_trials == len(frame)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_a_file_and_its_copy(case, has_ids, tmp_path):
    frame = examples.trials(case, 3, 120)
    for name, person in {"a": 1, "b": 2, "c": 3, "b (copy)": 2}.items():
        rows = frame[frame["participant"] == person].drop(columns=[] if has_ids else "participant")
        rows.to_csv(tmp_path / f"{name}.csv", index=False)
    stops("copies", lambda **more: examples.model(case, tmp_path, **more), "b (copy).csv", "b.csv")


@pytest.mark.parametrize("case", CASES)
def test_a_participant_pasted_twice(case):
    frame = examples.trials(case, 4, 120)
    twice = pd.concat([frame, frame.query("participant == 2")])
    stops("copies", lambda **more: examples.model(case, twice, **more), "participant 2 ")


def test_repeated_people_in_tables_of_counts():
    frame = examples.trials("mpt", 6, 300)
    wide = pd.crosstab(frame["participant"], frame["category"]).reset_index()
    stops("repeated-rows", lambda **more: examples.model("mpt", wide.replace({"participant": {6: 2}}), **more), " 2 ")
    with pytest.raises(bm.InputError, match="participant 2 has more than one row"):
        examples.model("mpt", pd.concat([wide, wide[1:2]]))
    long = frame.value_counts().reset_index(name="n")
    twice = pd.concat([long, long.query("participant == 2")])
    stops("copies", lambda **more: examples.model("mpt", twice, count="n", **more), "participant 2 ")


def test_cells_that_are_formatted_as_percentages(tmp_path):
    book, frame = openpyxl.Workbook(), jols()
    book.active.append(list(frame))
    for row, (person, rating, correct) in enumerate(frame.itertuples(index=False), 2):
        book.active.append([person, rating / 100 if person in (2, 5) else rating, correct])
        book.active.cell(row, 2).number_format = "0%" if person in (2, 5) else "General"
    book.save(tmp_path / "jol.xlsx")
    stops("mixed-units", lambda **more: bm.BIM(tmp_path / "jol.xlsx", **JOL, **more), "participant 2, 5", "percentage")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("people", [1, 4])
def test_reversed_confidence_in_a_small_group(people, layout, laid_out):
    truth = {"p_exp": 0.6, "m_conf": 0.5, "mu_m": 0, "rho": 0.75}
    frame = bm.simulate("bim", truth, participants=people, trials=100, seed=1, scale=(1, 4))
    frame = frame.assign(confidence=5 - frame["confidence"])
    stops("reversed-scale", lambda **more: laid_out("bim", frame, layout, **more), "--reverse")
    assert laid_out("bim", frame, layout, reverse=True).data.n_participants == people


def with_swapped_keys(case):
    family = examples.family(case)
    truth = examples.values(family, examples.centre(family)) | {"d_prime": 2.5}
    frame = bm.simulate(case, truth, participants=8, trials=150, seed=1, sd=0.1, scale=(1, 4))
    return frame.assign(response=frame["response"].where(frame["participant"] != 3, 1 - frame["response"]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("case", ["meta-d", "recognition-bim"])
def test_someone_far_below_chance_is_named_and_can_be_left_out(case, layout, laid_out):
    frame = with_swapped_keys(case)
    build = lambda **more: laid_out(case, frame, layout, **more)  # noqa: E731
    stops("below-chance-participants", build, "participant 3 (", "--exclude 'accuracy < 0.5'")
    model = build(exclude="accuracy < 0.5")
    assert model.data.names == list("1245678")
    assert model.data.left_out().to_numpy().tolist() == [["3", "accuracy < 0.5", 150]]
    assert "accuracy < 0.5" in repr(model)


def test_one_way_on_leaves_the_other_guards_on():
    frame = with_swapped_keys("meta-d")
    twice = pd.concat([frame, frame.query("participant == 2")])
    for options, name in [
        ({"accept": "copies"}, "below-chance-participants"),
        ({"accept": "below-chance-participants"}, "copies"),
        ({"check_coding": False}, "copies"),
    ]:
        with pytest.raises(bm.InputError, match=f"--accept {name}"):
            examples.model("meta-d", twice, **options)
    with pytest.raises(bm.InputError, match="copies"):
        examples.model("meta-d", twice, accept="copy")


def test_exclusion_by_trials_use_of_the_scale_or_name(tmp_path):
    frame = jols()
    frame.loc[frame["participant"] == 2, "confidence"] = 50
    frame = frame.drop(frame.query("participant == 4").index[10:])
    model = bm.BIM(frame, exclude="modal_share > .9 or trials < 20 or participant == 7", **JOL)
    assert model.data.left_out()[["participant", "trials"]].to_numpy().tolist() == [["2", 60], ["4", 10], ["7", 60]]
    alone = bm.BIM(frame.query("participant not in (2, 4, 7)"), **JOL)
    pd.testing.assert_frame_equal(model.observed(), alone.observed())
    model.fit(1, draws=20, max_draws=20, attempts=1).save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bm.load(tmp_path / "fit.nc").model.data.left_out(), model.data.left_out())
    with pytest.raises(bm.InputError, match="ratings_used"):
        bm.BIM(frame, exclude="rt < 200", **JOL)
    with pytest.raises(bm.InputError, match="trials > 0"):
        bm.BIM(frame, exclude="trials > 0", **JOL)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_with_commas_keep_their_cells(layout, laid_out):
    frame = examples.trials("mpt", within={"first": ["a", "a, b"], "second": ["b, c", "c"]})
    model = laid_out("mpt", frame, layout, ["first", "second"], within=["first", "second"])
    assert model.observed()["cell"].nunique() == 4


@pytest.mark.parametrize("labels", [["a, b", "a"], ["x[1]", "x[2]"], ["< 5", "> 5"], ["it's", 'a "b"'], ["1", "1, 2"]])
def test_any_label_can_be_named_in_a_hypothesis(labels):
    frame = examples.recognition(6, 200, within={"condition": ["a", "b"]}, truth={"Dn": {"a": 0.2, "b": 0.8}, "g": 0.5})
    frame["condition"] = frame["condition"].map(dict(zip("ab", labels, strict=True)))
    fit = bm.MPT(frame, within="condition", **examples.TWO_HT).fit(1, draws=100, max_draws=100)
    assert fit.hypothesis(f"Dn[{labels[1]}] > Dn[{labels[0]}]").log_bf > 0.6


PAIRS = "2 4 u*u\n2 5 2*u*(1-u)\n2 6 (1-u)*(1-u)\n1 2 c*r\n1 3 c*(1-r)\n1 1 (1-c)"


def test_counts_are_matched_by_name_or_else_in_an_order_that_is_beyond_doubt():
    frame = pd.DataFrame([[50, 30, 20, 9, 42, 49]], columns=range(1, 7))
    named = frame.set_axis(list("abcdef"), axis=1)
    for data, counts in [(frame, ()), (frame, range(1, 7)), (named, dict(zip("123456", "abcdef", strict=True)))]:
        found = bm.MPT(data, equations=PAIRS, counts=counts, participant=None).fit_ml()
        assert found[["c", "r", "u"]].iloc[0].tolist() == pytest.approx([0.5, 0.6, 0.3], abs=1e-3)
    stops("count-order", lambda **more: bm.MPT(named, equations=PAIRS, counts=list("abcdef"), **more), "MPTinR")


@pytest.mark.parametrize("people", [4, 6, 8, 11])
def test_count_vectors_with_a_column_per_participant(people):
    first, second, _ = bm.MetaD(with_swapped_keys("meta-d").query("participant == 1"), scale=(1, 4)).to_counts()
    first, second = (np.random.default_rng(people).poisson(own + 1, (people, 8)) for own in (first, second))
    with pytest.raises(bm.InputError, match="participants_in='columns'"):
        bm.MetaD.from_counts(first.T, second.T)
    found = bm.MetaD.from_counts(first.T, second.T, participants_in="columns")
    np.testing.assert_array_equal(found.data.tally, bm.MetaD.from_counts(first, second).data.tally)


def test_a_stop_has_exit_status_2_and_its_flag_works(tmp_path, capsys):
    with_swapped_keys("meta-d").to_csv(tmp_path / "trials.csv", index=False)
    command = ["meta-d", str(tmp_path / "trials.csv"), "--scale", "1", "4"]
    assert main(["fit", *command]) == 2 and "participant 3" in capsys.readouterr().err
    assert main(["check", *command, "--accept", "below-chance-participants"]) == 0
    assert main(["check", *command, "--exclude", "accuracy < 0.5"]) == 0

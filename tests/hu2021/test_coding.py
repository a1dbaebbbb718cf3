"""Scales, their directions and labels, for the families with a confidence rating."""

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import bayesmeta as bm
from bayesmeta.catalogue import family_named
from bayesmeta.data.files import read_table

RECALL, TWO_CHOICE = ["bim", "sdrm"], ["recognition-bim", "meta-d"]
SCALES = [
    (1, 4),
    (1, 6),
    (0, 10),
    (-3, 3),
    (1, 12),
    (0, 20),
    (0, 30),
    (0, 100),
    (-50, 50),
    (0, 1),
    (0.5, 1),
    (0.5, 4.5),
]


@settings(max_examples=150)
@given(
    st.sampled_from(RECALL + TWO_CHOICE),
    st.sampled_from(SCALES),
    st.sampled_from([None, 3, 4, 7]),
    st.booleans(),
    st.booleans(),
    st.sampled_from([None, "yes", "B"]),
)
def test_what_is_written_reads_back(name, scale, levels, reverse, bipolar, label):
    own = {"correct_value": label} if name in RECALL else {"positive": label, "bipolar": bipolar}
    try:
        family = family_named(name)(scale=scale, levels=levels, reverse=reverse, **own)
    except bm.InputError:
        assume(False)
    values = [0, 0.013, 0.31, 0.57, 1] if family.is_continuous else [0]
    category, value = (grid.ravel() for grid in np.meshgrid(np.arange(len(family.categories)), values))
    table = read_table(pd.DataFrame(family.write(category, value)))
    bound = family.bind(table, None)
    read = bound.read(table, None)
    assert bound.categories == family.categories and np.array_equal(read.category, category)
    assert not family.is_continuous or read.value == pytest.approx(value, abs=2e-6)


def same_fit(name, frame, other, **options):
    pd.testing.assert_frame_equal(examples.model(name, other, **options).fit_ml(), examples.model(name, frame).fit_ml())


@pytest.mark.parametrize("name", RECALL + TWO_CHOICE)
def test_a_reversed_scale_is_caught_and_mended(name):
    frame = examples.trials("bim" if name in RECALL else "meta-d", participants=12, trials=200)
    flipped = frame.assign(confidence=5 - frame["confidence"])
    with pytest.raises(bm.InputError, match="set reverse"):
        examples.model(name, flipped)
    with pytest.raises(bm.InputError, match="leave out reverse"):
        examples.model(name, frame, reverse=True)
    assert examples.model(name, flipped, check_coding=False).data.n_trials == len(frame)
    same_fit(name, frame, flipped, reverse=True)


@pytest.mark.parametrize("name", TWO_CHOICE)
def test_labels_and_bipolar_ratings_give_the_same_fit(name):
    frame = examples.trials("meta-d", participants=8, trials=200)
    labelled = frame.replace({column: {0: "lure", 1: "target"} for column in ("stimulus", "response")})
    with pytest.raises(bm.InputError, match="positive"):
        examples.model(name, labelled)
    same_fit(name, frame, labelled, positive="target")

    signed = frame.assign(confidence=frame["confidence"] * (2 * frame["response"] - 1)).drop(columns="response")
    same_fit(name, frame, signed, scale=(-4, 4), bipolar=True)
    downward = signed.assign(confidence=4.5 - signed["confidence"] + np.sign(signed["confidence"]) / 2)
    same_fit(name, frame, downward, scale=(1, 8), bipolar=True, reverse=True)
    with pytest.raises(bm.InputError, match=r"below chance.*reverse"):
        examples.model(name, downward, scale=(1, 8), bipolar=True)
    with pytest.raises(bm.InputError, match=r"below chance.*Recode"):
        examples.model(name, frame.assign(response=1 - frame["response"]))


def test_confidence_that_knows_nothing_is_not_called_reversed():
    values = {"p_exp": 0.5, "m_conf": 0.5, "mu_m": 0, "rho": 0}
    for seed in range(30):
        frame = bm.simulate("bim", values, participants=20, trials=30, sd=0.3, scale=(1, 6), seed=seed)
        assert bm.BIM(frame, scale=(1, 6)).data.n_participants == 20


def test_a_simulator_refuses_a_scale_that_its_model_cannot_read():
    with pytest.raises(bm.InputError, match="--levels"):
        bm.simulate("sdrm", {}, trials=10, scale=(0, 100))
    with pytest.raises(bm.InputError, match="3 or more levels"):
        bm.simulate("bim", {}, trials=10, scale=(0, 100), levels=2)

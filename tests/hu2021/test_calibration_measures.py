import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesmeta as bm
from bayesmeta.data.doubts import GUARDS
from bayesmeta.results.measures import _halves

rows = st.lists(st.tuples(st.integers(1, 3), st.integers(0, 100), st.integers(0, 1)), min_size=1, max_size=60)


@given(rows)
def test_both_decompositions_of_the_brier_score_are_exact(trials):
    frame = pd.DataFrame([*trials, (1, 75, 1)], columns=["participant", "confidence", "correct"])
    found = bm.BIM(frame, scale=(0, 100), accept=GUARDS).describe()["calibration"]
    errors = (frame["confidence"] / 100 - frame["correct"]).groupby(frame["participant"])
    np.testing.assert_allclose(found[["bias", "brier"]], errors.agg(["mean", lambda e: (e**2).mean()]), atol=1e-12)
    murphy = found.eval("calibration - resolution + uncertainty + within_bins")
    yates = found.fillna({"slope": 0}).eval("uncertainty + bias**2 + scatter + uncertainty * slope * (slope - 2)")
    np.testing.assert_allclose([murphy, yates], [found["brier"]] * 2, atol=1e-12)
    assert list(found["slope"].isna()) == list(found["uncertainty"] == 0)


def test_a_likert_scale_is_calibrated_only_if_it_is_mapped():
    counts = pd.DataFrame(
        {"stimulus": [0, 0, 1, 1], "response": [0, 1, 1, 0], "confidence": [3, 3, 1, 1], "count": [18, 2, 12, 8]}
    )
    assert list(bm.MetaD(counts, scale=(1, 3), participant=None).describe()) == ["measures"]
    found = bm.MetaD(counts, scale=(1, 3), participant=None, chances=(0.5, 1)).describe()
    assert list(found["calibration"].loc[0, ["calibration", "resolution", "within_bins"]]) == pytest.approx(
        [0.01, 0.0225, 0]
    )
    limits = [stats.binomtest(k, 20).proportion_ci(method="wilson") for k in (12, 18)]
    np.testing.assert_allclose(found["calibration_curve"][["lower", "upper"]], limits)
    with pytest.raises(bm.InputError, match="two rising probabilities"):
        bm.MetaD(counts, scale=(1, 3), participant=None, chances=(50, 100))


def test_the_curve_s_limits_allow_for_differences_between_people():
    rng, covered = np.random.default_rng(1), []
    for _ in range(30):
        person, confidence = np.repeat(np.arange(25), 200), rng.integers(0, 101, 5000)
        frame = pd.DataFrame(
            {"participant": person, "confidence": confidence, "correct": rng.random(5000) < rng.beta(2, 2, 25)[person]}
        )
        curve = bm.BIM(frame, scale=(0, 100), accept=GUARDS).describe()["calibration_curve"]
        covered.append((curve["lower"] < 0.5) & (curve["upper"] > 0.5))
    assert np.mean(covered) > 0.88


def test_a_true_model_predicts_its_calibration_and_a_wrong_one_does_not():
    truth = {"p_exp": 0.5, "m_conf": {"b": 0.75, "a": 0.4}, "mu_m": 0, "rho": 0.6}
    frame = bm.simulate(
        "bim", truth, participants=10, trials=60, sd=0.2, within={"c": ["b", "a"]}, scale=(0, 100), seed=1
    )
    right, wrong = (bm.BIM(frame, scale=(0, 100), within="c", fixed=each).fit(1) for each in ({}, {"rho": 0}))
    found, described = right.calibration(), right.model.describe()
    scores = found.scores.set_index(["measure", "cell"])
    np.testing.assert_allclose(
        scores.loc["brier", "observed"], described["calibration"].groupby("cell", sort=False)["brier"].mean()
    )
    np.testing.assert_allclose(found.curve["observed"], described["calibration_curve"]["accuracy"])
    assert list(scores.loc["bias", "predicted"]) == pytest.approx([0.25, -0.1], abs=0.07)
    assert found.outside <= 1 and wrong.calibration().outside >= 4
    with pytest.raises(bm.InputError, match="chances="):
        bm.BIM(frame.assign(confidence=frame["confidence"] // 26), scale=(0, 3)).fit(1, max_draws=20).calibration()


def test_the_predicted_band_holds_a_true_model_s_curve():
    truth, inside = {"p_exp": 0.5, "m_conf": 0.5, "mu_m": 0, "rho": 0.6}, []
    for seed in range(20):
        frame = bm.simulate("bim", truth, trials=600, scale=(0, 100), seed=seed)
        curve = bm.BIM(frame, scale=(0, 100), levels=10).fit(seed).calibration().curve
        inside.append(curve["observed"].between(curve["lower"], curve["upper"]))
    assert 0.92 < np.mean(inside) < 1


def test_half_of_the_trials_leave_no_score_undefined():
    frame = examples.trials("bim-continuous", 10, 20)
    for half in _halves(model := bm.BIM(frame, scale=(0, 100)), np.random.default_rng(1)):
        found = model.family.describe(half)
        assert set(found["measures"]["trials"]) == {10}
        assert found["calibration"][["calibration", "resolution", "scatter"]].notna().all(axis=None)

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesmeta as bm
from bayesmeta.data.doubts import GUARDS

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

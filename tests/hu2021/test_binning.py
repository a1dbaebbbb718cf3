import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesmeta as bm
from bayesmeta.data.doubts import GUARDS

OPTIONS = {"scale": (0, 100), "accept": GUARDS}


def levels_of(model):
    return model.data.row_category % model.family.n_levels


@given(st.integers(2, 6), st.booleans(), st.integers(0, 100))
def test_quantile_bins_are_each_participant_s_own(levels, reverse, seed):
    rng, person = np.random.default_rng(seed), np.repeat([1, 2], 60)
    frame = pd.DataFrame(
        {"participant": person, "confidence": rng.uniform(0, 50, 120) * person, "correct": np.arange(120) % 2}
    )
    found = levels_of(bm.SDRM(frame, levels=levels, binning="quantile", reverse=reverse, **OPTIONS))
    expected = frame.groupby("participant")["confidence"].transform(lambda x: pd.qcut(x, levels, labels=False))
    np.testing.assert_array_equal(found, levels - 1 - expected if reverse else expected)


def test_tied_ratings_stay_together_and_counts_weigh_as_trials(tmp_path):
    counts = pd.DataFrame(
        {"participant": 1, "confidence": [10, 20, 20, 90], "correct": [0, 0, 1, 1], "count": [60, 5, 5, 30]}
    )
    model = bm.SDRM(counts, levels=2, binning="quantile", **OPTIONS)
    assert list(levels_of(model)) == [0, 1, 1, 1] and "quantiles" in repr(model)
    model.fit(1, draws=20, max_draws=20).save(tmp_path / "fit.nc")
    assert list(levels_of(bm.load(tmp_path / "fit.nc").model)) == [0, 1, 1, 1]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("high", "edges"), [(100, [50, 90, 100]), (10, [1, 7, 8])])
def test_a_bin_holds_its_lower_edge_and_is_written_within_itself(high, edges, reverse):
    frame = pd.DataFrame({"participant": 1, "confidence": np.arange(high + 1), "correct": np.arange(high + 1) % 2})
    options = {"scale": (0, high), "edges": edges, "reverse": reverse}
    expected = np.digitize(frame["confidence"], edges)
    np.testing.assert_array_equal(
        levels_of(bm.SDRM(frame, accept=GUARDS, **options)), 3 - expected if reverse else expected
    )
    bm.testing.check_family("sdrm", **options)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (bm.BIM, {"levels": 4, "binning": "quantile"}, "Use equal bins"),
        (bm.SDRM, {"binning": "quantile"}, "--levels 4"),
        (bm.SDRM, {"edges": [60, 40]}, "edges must rise"),
        (bm.SDRM, {"edges": ["low"]}, "edges must rise"),
        (bm.SDRM, {"edges": [40], "levels": 5}, "one fewer"),
    ],
)
def test_bins_that_cannot_be_made(model, options, message):
    with pytest.raises(bm.InputError, match=message):
        model(pd.DataFrame({"participant": 1, "confidence": [10, 80], "correct": [0, 1]}), **OPTIONS, **options)

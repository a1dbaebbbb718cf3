"""Bounds, ridges and shared values."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import ndtri, xlogy

import bayesmeta as bm

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def counts(forgotten, recalled, **columns):
    levels = np.arange(1, len(recalled) + 1)
    cells = {"correct": np.repeat([0, 1], len(levels)), "confidence": np.tile(levels, 2)}
    return pd.DataFrame(cells | {"count": [*forgotten, *recalled], "participant": 1} | columns)


@pytest.mark.parametrize("starts", [1, None, 12])
def test_a_rising_ridge_is_followed_to_its_bound(starts):
    """Two neighbouring levels fit best when the others get no probability, as p_exp goes to zero."""
    found = bm.BIM(counts([0, 6, 4, 0, 0], [0, 5, 9, 0, 0]), scale=(1, 5)).fit_ml(starts).iloc[0]
    n = np.array([6, 4, 5, 9])
    assert found["at_bound"] == "p_exp" and found["p_exp"] == pytest.approx(0.01)
    assert found["log_likelihood"] == pytest.approx(xlogy(n, n / n.sum()).sum(), abs=1e-5)


def test_unused_levels_put_criteria_on_a_bound_or_leave_them_empty():
    found = bm.SDRM(counts([6, 0, 2, 2, 0, 0], [5, 0, 4, 5, 0, 0]), scale=(1, 6)).fit_ml().iloc[0]
    used = bm.SDRM(counts([6, 2, 2], [5, 4, 5]), scale=(1, 3)).fit_ml().iloc[0]
    expected = used[["rho", "criteria_1", "criteria_1", "criteria_2"]].tolist()
    assert found[["rho", "criteria_1", "criteria_2", "criteria_3"]].tolist() == pytest.approx(expected, abs=1e-4)
    assert found["at_bound"] == "criteria_1 criteria_4" and np.isnan(found["criteria_5"])


def test_a_value_that_the_data_cannot_determine_is_empty():
    one_outcome = bm.BIM(counts([0, 0, 0, 0], [3, 6, 8, 4]), scale=(1, 4)).fit_ml().iloc[0]
    assert list(one_outcome.index[one_outcome.isna()]) == ["mu_m", "rho", "mu_m_se", "rho_se"]
    assert one_outcome["at_bound"] == ""
    one_rating = bm.BIM(counts([5], [7], confidence=50), scale=(0, 100)).fit_ml().iloc[0][:"at_bound"]
    assert list(one_rating.index[one_rating.isna()]) == ["p_exp", "rho"]
    assert [one_rating["m_conf"], one_rating["mu_m"]] == pytest.approx([0.5, ndtri(7 / 12)], abs=0.01)


def test_the_recall_rate_survives_ratings_that_are_all_at_one_end():
    found = bm.BIM(counts([22], [2], confidence=100), scale=(0, 100)).fit_ml().iloc[0]
    assert np.isnan(found["rho"]) and found["mu_m"] == pytest.approx(ndtri(2 / 24), abs=1e-3)


def test_a_shared_value_is_determined_by_either_cell():
    frame = pd.concat([counts([0, 0, 0, 0], [3, 6, 8, 4], task="a"), counts([8, 5, 3, 1], [2, 4, 6, 7], task="b")])
    apart = bm.BIM(frame, scale=(1, 4), within="task").fit_ml()
    shared = bm.BIM(frame, scale=(1, 4), within="task", shared="rho").fit_ml()
    assert np.isnan(apart.loc[0, "rho"]) and np.isnan(shared.loc[0, "mu_m"])
    assert shared["rho"].tolist() == pytest.approx([apart.loc[1, "rho"]] * 2, abs=1e-3)


def test_sharing_d_prime_frees_the_criterion_too():
    frame = examples.trials("meta-d", 1, 300, within={"task": ["a", "b"]})
    model = examples.model("meta-d", frame, within="task", shared=["d_prime", "criteria_s1"])
    found, family = model.fit_ml(), model.family

    def loss(x):
        t = np.array([x[:9], [x[0], *x[9:11], *x[3:6], *x[11:]]])
        return -family.evaluate(model.data.observations, t)[0] @ model.data.observations.trials

    best = minimize(loss, np.full(14, 0.5))
    assert found["log_likelihood"].sum() == pytest.approx(-best.fun, abs=1e-4)
    assert found["criterion"].tolist() == pytest.approx(best.x[[1, 9]], abs=1e-3)


def test_nothing_need_be_left_to_search():
    fixed = {"m_ratio": 1, "criteria_s1": [1], "criteria_s2": [1]}
    found = bm.MetaD.from_counts([3, 4, 2, 1], [1, 2, 3, 4], fixed=fixed).fit_ml().iloc[0]
    assert found["meta_d"] == pytest.approx(2 * ndtri(0.7))


def test_one_stimulus_gives_no_d_prime():
    found = bm.MetaD.from_counts([3, 4, 2, 1], [0, 0, 0, 0]).fit_ml().iloc[0]
    assert found[["d_prime", "criterion", "m_ratio", "meta_d"]].isna().all()


@pytest.mark.parametrize("starts", [0, -1, 2.5])
def test_starts_must_be_a_count(starts):
    with pytest.raises(bm.InputError, match="starts"):
        bm.BIM(counts([1, 2, 3], [1, 2, 3]), scale=(1, 3)).fit_ml(starts)

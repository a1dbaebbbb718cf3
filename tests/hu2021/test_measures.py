import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import norm

import bayesmeta as bm


def brute_force(rating, correct, level, levels):
    """Gamma from every pair of trials, and the trapezoid area under the padded type 2 ROC."""
    signs = np.sign(np.subtract.outer(rating, rating)) * np.subtract.outer(correct, correct)
    gamma = signs.sum() / np.abs(signs).sum() if signs.any() else np.nan
    alarms, hits = (
        np.append(0, np.cumsum(np.bincount(level[correct == own], minlength=levels)[::-1] + 0.5)) for own in (0, 1)
    )
    return [gamma, np.trapezoid(hits / hits[-1], alarms / alarms[-1]) if np.ptp(correct) else np.nan]


@given(
    st.lists(st.tuples(st.integers(1, 3), st.integers(0, 5), st.integers(0, 1)), min_size=1, max_size=50),
    st.booleans(),
    st.booleans(),
)
def test_gamma_and_auroc_match_brute_force(rows, continuous, reverse):
    frame = pd.DataFrame(rows, columns=["participant", "rating", "correct"])
    step = 14 if continuous else 1
    frame["rating"] *= step
    frame["confidence"] = 5 * step - frame["rating"] if reverse else frame["rating"]
    counted = frame.value_counts().reset_index()
    found = bm.BIM(counted, scale=(0, 5 * step), reverse=reverse).describe()["measures"]
    for (_, own), row in zip(frame.groupby("participant"), found.itertuples(), strict=True):
        rating, correct = own["rating"].to_numpy(), own["correct"].to_numpy()
        bins = (np.minimum(rating // 10, 6), 7) if continuous else (rating, 6)
        assert [row.gamma, row.auroc] == pytest.approx(brute_force(rating, correct, *bins), nan_ok=True)
        assert [row.trials, row.accuracy, row.mean_confidence] == pytest.approx(
            [len(own), correct.mean(), rating.mean()]
        )


def test_two_choice_measures_on_a_bipolar_scale():
    rng = np.random.default_rng(1)
    shown = np.arange(200) % 2
    rating = np.digitize(rng.normal(shown), [-1, -0.3, 0.2, 0.9, 1.5]) + 1
    frame = pd.DataFrame({"participant": 1, "stimulus": shown, "confidence": rating})
    found = bm.MetaD(frame, scale=(1, 6), bipolar=True).describe()["measures"].iloc[0]
    said, distance = rating > 3, np.abs(rating - 3.5)
    alarms, hits = norm.ppf([said[shown == 0].mean(), said[shown == 1].mean()])
    expected = brute_force(distance, (said == shown) * 1, distance.astype(int), 3)
    expected += [hits - alarms, -(hits + alarms) / 2, distance.mean()]
    assert found[["gamma", "auroc", "d_prime", "criterion", "mean_confidence"]].tolist() == pytest.approx(expected)


def test_rahnev_s_measures_match_his_means(shared):
    folder = shared / "data/confidence"
    path, options = folder / "maniscalco2017_exp1.csv", {"scale": (1, 4), "where": "in_rahnev_2025 == 1"}
    ours = bm.MetaD(path, **options).describe()["measures"].rename(columns={"mean_confidence": "confidence"})
    his = pd.read_csv(folder / "maniscalco2017_rahnev_group_means.csv", index_col="measure")["mean_of_22"]
    gaps = ours[his.index].mean() - his
    print(ours[["meta_noise", "meta_uncertainty"]].mean())
    assert len(ours) == 22 and gaps.drop(["meta_noise", "meta_uncertainty"]).abs().max() < 0.001
    joint = bm.Confidence(path, account="lognormal", **options).fit_ml(bootstrap=0)["sigma"]
    np.testing.assert_allclose(ours["meta_noise"], joint.clip(0.01, 1.805), atol=0.05)


def test_meta_i_matches_dayan_s_table():
    counts = pd.DataFrame({"correct": [0, 0, 1, 1], "confidence": [1, 2, 1, 2], "count": [138, 5, 440, 415]})
    found = bm.SDRM(counts, scale=(1, 2), participant=None).describe()["measures"]
    assert found["meta_i"][0] == pytest.approx(0.094, abs=0.0005)


def test_no_measure_is_shown_where_it_is_undefined():
    first = [[9, 5, 3, 1], [10, 8, 0, 0], [0, 12, 4, 0], [4, 6, 6, 4], [6, 5, 5, 4]]
    second = [[1, 3, 5, 9], [0, 0, 8, 10], [0, 4, 12, 0], [3, 7, 7, 3], [4, 6, 5, 5]]
    found = bm.MetaD.from_counts(first, second, participants_in="rows").describe()["measures"]
    assert found.loc[0].notna().all() and found.loc[1:3, "meta_d":].isna().all(axis=None)
    assert found.loc[1:2, ["auc2", "phi", "delta_conf"]].isna().all(axis=None)
    assert np.isnan(found["m_ratio"][4]) and np.isfinite(found["auc2_diff"][4])


def test_summaries_are_t_intervals_and_reliability_is_the_share_of_true_variance():
    truth, design = (
        {"p_exp": 0.5, "m_conf": 0.5, "mu_m": 0, "rho": 0.4},
        {"within": {"c": ["a", "b"]}, "between": {"g": ["x", "y"]}},
    )
    frame = bm.simulate("bim", truth, participants=600, trials=30, sd=0.3, scale=(0, 100), seed=1, **design)
    model = bm.BIM(frame, scale=(0, 100), within="c", between="g")
    found, people = model.measure_summary(splits=3), model.describe()["measures"]
    accuracy, means = (
        people.pivot(index=["g", "participant"], columns="c", values="accuracy"),
        found.means.set_index(["measure", "cell"]),
    )
    contrasts = found.contrasts.query("measure == 'accuracy'")[["lower", "upper"]]
    by_group = accuracy.mean(axis=1)
    tests = (
        stats.ttest_rel(accuracy["b"], accuracy["a"]),
        stats.ttest_ind(by_group["y"], by_group["x"], equal_var=False),
    )
    np.testing.assert_allclose(contrasts, [test.confidence_interval() for test in tests])
    alone = stats.ttest_1samp(accuracy.loc["x", "a"], 0).confidence_interval()
    assert list(means.loc[("accuracy", "a, x"), ["lower", "upper"]]) == pytest.approx(list(alone))
    true = norm.cdf(0.3 * norm.ppf((np.arange(1000) + 0.5) / 1000)).var()
    assert means.loc["accuracy", "reliability"].mean() == pytest.approx(true / (true + (0.25 - true) / 30), abs=0.05)
    assert {"brier", "gamma"} <= set(found.means["measure"])


def test_a_summary_of_two_choices_survives_a_person_with_one_trial():
    frame = examples.trials("meta-d", 12, 200)
    found = bm.MetaD(frame.drop(frame.index[frame["participant"] == 12][1:]), scale=(1, 4)).measure_summary(splits=2)
    means = found.means.set_index("measure")
    assert means.loc["d_prime", "n"] == 11 and means["reliability"].notna().all() and found.contrasts.empty

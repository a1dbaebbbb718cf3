"""Sampling, and the tables of a fit."""

import dataclasses

import examples
import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.results.discrepancies import t1, t2


@pytest.fixture(scope="module")
def two_by_two():
    truth = {"Dn": {"x, a": 0.4, "x, b": 0.4, "y, a": 0.4, "y, b": 0.7}, "g": 0.5}
    cells = {"between": {"group": ["x", "y"]}, "within": {"condition": ["a", "b"]}}
    frame = examples.recognition(30, 200, truth=truth, sd=0.15, **cells)
    return bm.MPT(frame, within="condition", between="group", shared="g", **examples.TWO_HT).fit(seed=1)


def test_a_seed_fixes_the_draws_whatever_was_fitted_before():
    four, eight = examples.recognition(4), examples.recognition(8)
    fresh = bm.MPT(eight, **examples.TWO_HT).fit(seed=5)
    first = bm.MPT(four, **examples.TWO_HT).fit(seed=5)
    before = first.summary()
    again = bm.MPT(eight.sample(frac=1, random_state=1), **examples.TWO_HT).fit(seed=5)
    np.testing.assert_array_equal(again.draws.deviation, fresh.draws.deviation)
    pd.testing.assert_frame_equal(first.summary(), before)
    assert not np.array_equal(again.model.fit(seed=6).draws.sd[:, :10], fresh.draws.sd[:, :10])


def test_arviz_agrees_that_it_converged(two_by_two):
    import arviz as az

    tree = two_by_two.datatree
    table = az.summary(tree, var_names=["Dn", "g", "sd"], kind="diagnostics", round_to="none")
    assert (
        two_by_two.converged and not tree["sample_stats"]["diverging"].any() and tree["posterior"].sizes["chain"] == 4
    )
    assert table["ess_bulk"].min() >= 400 and table["r_hat"].max() <= 1.01


def test_summary_and_contrasts_recover_the_design(two_by_two):
    summary = two_by_two.summary()
    assert list(summary.columns) == ["parameter", "cell", "mean", "sd", "lower", "upper", "ess_bulk", "r_hat"]
    assert summary["cell"].tolist() == ["a, x", "a, y", "b, x", "b, y", "x", "y"]
    assert summary["mean"].tolist() == pytest.approx([0.4, 0.4, 0.4, 0.7, 0.5, 0.5], abs=0.06)
    ax, ay, bx, by = summary["mean"][:4]
    main, simple = two_by_two.contrast("condition"), two_by_two.contrast("condition", by="group")
    assert main[["parameter", "contrast"]].to_numpy().tolist() == [["Dn", "b - a"]]
    assert main["mean"].item() == pytest.approx((bx + by - ax - ay) / 2)
    assert dict(zip(simple["cell"], simple["mean"], strict=True)) == pytest.approx({"x": bx - ax, "y": by - ay})
    interaction = two_by_two.contrast("condition", "group").iloc[0]
    assert interaction["mean"] == pytest.approx(by - ay - bx + ax) and interaction["lower"] > 0
    with pytest.raises(bm.InputError, match=r"'phase'\. Choose from condition, group"):
        two_by_two.contrast("phase")


def test_participants_are_shrunk_from_their_own_estimates(two_by_two):
    group, alone = two_by_two.participants(), two_by_two.model.fit_ml()
    pd.testing.assert_frame_equal(group[["participant", "cell"]], alone[["participant", "cell"]])
    assert group["Dn"].corr(alone["Dn"]) > 0.9 and group["g"].std() < alone["g"].std()
    assert (alone.groupby("participant")["g"].nunique() == 1).all()
    long = two_by_two.participants(intervals=True)
    assert long[long["parameter"] == "Dn"]["mean"].tolist() == pytest.approx(group["Dn"].tolist())


def test_a_fit_cannot_be_changed_and_leaves_the_frame_alone(two_by_two):
    with pytest.raises(dataclasses.FrozenInstanceError):
        two_by_two.seed = 2
    with pytest.raises(ValueError, match="read-only"):
        two_by_two.draws.sd[0] = 0
    with pytest.raises(TypeError):
        two_by_two.model.spec.fixed["g"] = 0.5
    frame = examples.recognition(3)
    copy = frame.copy(deep=True)
    bm.MPT(frame, **examples.TWO_HT).fit_ml()
    pd.testing.assert_frame_equal(frame, copy)


def test_everything_from_an_unconverged_fit_says_so(two_by_two):
    fit = two_by_two.model.fit(seed=1, max_draws=30)
    assert not fit.converged and "NOT CONVERGED" in repr(fit)
    for table in (fit.summary(), fit.participants(), fit.contrast("group"), fit.correlations(), fit.check(20).table):
        assert (table["warning"] == "NOT CONVERGED").all()
    for finding in (fit.loo(), fit.hypothesis("Dn[b] > Dn[a]", runs=0)):
        assert finding.sentence.startswith("NOT CONVERGED") and not finding.reliable


@pytest.mark.parametrize("figures", [(1, 900, 1.0), (0, 399, 1.0), (0, 900, 1.011), (0, np.nan, 1.0), (0, 900, np.nan)])
def test_what_does_not_count_as_converged(figures):
    assert Convergence(0, 400, 1.01).converged and not Convergence(*figures).converged


def test_t1_and_t2_match_the_worked_example():
    expected = np.array([[8, 2, 3, 7], [6, 4, 4, 6], [7, 3, 2, 8]], float)
    seen = np.array([[9, 1, 2, 8], [5, 5, 5, 5], [8, 2, 1, 9]], float)
    noise = np.mean([np.diag(e) - np.outer(e, e) / 10 * np.kron(np.eye(2), np.ones((2, 2))) for e in expected], axis=0)
    assert (t1(seen, expected), t2(seen, expected, noise)) == pytest.approx((0.1058201058, 22.50744811))


def test_checks_pass_the_true_model_and_catch_false_ones():
    frame = examples.recognition(20, 100, truth={"Dn": 0.5, "g": 0.7}, sd=0.5)
    right = bm.MPT(frame, **examples.TWO_HT).fit(seed=1).check()
    biased = bm.MPT(frame, fixed={"g": 0.5}, **examples.TWO_HT).fit(seed=1).check()
    alike = bm.MPT(frame, common=["Dn", "g"], **examples.TWO_HT).fit(seed=1).check()
    assert (
        right.verdict == "fits"
        and right.responses["observed"].between(right.responses["lower"], right.responses["upper"]).all()
    )
    assert biased.t1_p < 0.01 and (biased.participants["p"] < 0.05).sum() > 5
    assert alike.t1_p > 0.2 and alike.t2_p < 0.01


def test_the_prior_predicts_uniform_rates_for_one_person():
    found = bm.MPT(pd.DataFrame({"yes": [300], "no": [700]}), equations="t yes p\nt no 1-p\n").prior_check(draws=2000)
    row = found.responses.iloc[0]
    assert row[["observed", "predicted", "lower", "upper"]].tolist() == pytest.approx(
        [0.3, 0.5, 0.025, 0.975], abs=0.02
    )
    assert examples.model("bim-continuous", examples.trials("bim-continuous")).prior_check(200).verdict == "plausible"


def test_missing_trials_are_counted_for_each_participant():
    frame = examples.trials("bim", participants=3, trials=20).astype({"confidence": float, "correct": float})
    frame.loc[[0, 1], "confidence"], frame.loc[[1, 2, 25], "correct"] = np.nan, np.nan
    frame.loc[frame["participant"] == 3, "confidence"] = np.nan
    model = examples.model("bim", frame)
    assert model.data.left_out().to_numpy().tolist() == [
        ["1", "missing response", 3],
        ["2", "missing response", 1],
        ["3", "missing response", 20],
        ["3", "no usable trials", 0],
    ]
    assert (model.data.n_participants, model.data.n_trials) == (2, 36) and "24 trials with a missing" in repr(model)
    assert np.isnan(model.log_likelihood(p_exp=0.5, m_conf=0.5, mu_m=0, rho=0)).sum() == 24


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"confidence": lambda own: own["confidence"] - 1}, {}, r"(?s)'confidence'.*outside the scale of 1 to 4.*row"),
        ({}, {"within": "group"}, "nobody has two levels. Use --between group"),
        ({}, {"between": "block"}, "(?s)'block'.*two of its levels"),
        ({}, {"within": "blok"}, "(?s)no column 'blok'.*--within"),
        ({}, {"participant": "subject"}, "(?s)no column 'subject'.*one participant alone"),
        ({}, {"within": "block", "between": "block"}, "two roles"),
        ({"count": lambda own: own.index % 20 + 1}, {}, "may not hold frequencies"),
        ({"block": lambda own: own["block"].where(own.index != 4)}, {"within": "block"}, "(?s)'block'.*no value here"),
        ({"age": lambda own: own.index.where(own.index != 4)}, {"where": "age > 2"}, "is not missing' to leave"),
        ({}, {"scale": None}, "Declare the lowest and highest"),
        ({}, {"shared": "pexp"}, "no parameter 'pexp'. Choose from p_exp"),
        ({}, {"fixed": {"rho": 2}}, "rho .* cannot be 2"),
        ({}, {"priors": {"eta": "cauchy(1)"}}, "Write normal"),
        ({}, {"covariance": "wishart"}, "Choose inverse-wishart"),
        ({}, {"withn": "block"}, "no option 'withn'"),
        ({"cell": lambda own: own.index}, {"within": "cell"}, "limit"),
    ],
)
def test_mistakes_are_named_before_sampling(change, options, message):
    frame = examples.trials("bim", 4, 20, within={"block": ["a", "b"]}, between={"group": ["x", "y"]})
    with pytest.raises(bm.InputError, match=message):
        examples.model("bim", frame.assign(**change), **options)


def test_rows_that_are_not_fitted_need_no_level():
    frame = examples.trials("sdt", 3, 90, within={"list": ["a", "b"]})
    blank = frame.assign(list=frame["list"].where(frame["strength"] != "new"))
    tables = [bm.CriticalTest(own, scale=(1, 6), within="list", screen=False).observed() for own in (frame, blank)]
    pd.testing.assert_frame_equal(*tables)

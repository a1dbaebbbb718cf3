"""The robustness analysis: the two fitted accounts, the simulated studies, and the finding."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import xlogy

import bayesmeta as bm
from bayesmeta.critical_test.rival_studies import RivalStudies
from bayesmeta.critical_test.verdict import conditional_evidence
from bayesmeta.critical_test.weighing import Weighing

SCALES = {"six": (1, 6), "pairs": (1, 6), "five": (0, 4), "bare": (1, 6)}


def studies_of(frame, **options):
    model = bm.CriticalTest(frame, **{"scale": (1, 6)} | options)
    return RivalStudies(model.family, model, np.asarray(model.table.labels("strength") == "new"), ["gaussian"], None)


def log_theta(p):
    """log theta[..., split] from the probabilities of the errors."""
    return -np.diff(np.log(p.cumsum(axis=-1)))


@pytest.fixture(scope="module")
def mixed(experiment):
    """Old-new, 2AFC, an odd scale and a study without new items, each with two blocks and the same ids."""
    parts = []
    for seed, (study, block) in enumerate((study, block) for study in SCALES for block in "ab"):
        part = experiment("sdt", seed, people=4, trials=100, two_alternative=study == "pairs")
        part = part[part["strength"] != "new"] if study == "bare" else part
        rating = part["rating"] - 1 - (part["rating"] > 3) if study == "five" else part["rating"]
        parts.append(part.assign(study=study, block=block, rating=rating))
    return studies_of(pd.concat(parts), scale=SCALES, within="block", count="count")


@pytest.fixture(scope="module")
def fitted(experiment):
    return cache(lambda truth: bm.CriticalTest(experiment(truth, 3, people=20, trials=300), scale=(1, 6)).fit(1))


def test_constrained_sdt_is_the_best_that_keeps_the_order(experiment):
    (task,) = studies_of(experiment("2ht", 0, people=6, trials=200)).tasks

    def predicted(x):
        criteria = np.cumsum([x[4], *np.exp(x[5:])])
        cdf = stats.norm.cdf((criteria - np.append(x[:2], 0)[:, None]) / np.exp(np.append(x[2:4], 0))[:, None])
        return np.diff(cdf, prepend=0, append=1)

    margins = -np.diff(log_theta(task.p["gaussian"][:, :2, :3]), axis=1)
    assert -1e-6 < margins.min() < 1e-5
    order = {"type": "ineq", "fun": lambda x: -np.diff(log_theta(predicted(x)[:2, :3]), axis=0)[0]}
    for counts, p in zip(task.counts, task.p["gaussian"], strict=True):
        best = optimize.minimize(
            lambda x, counts=counts: -xlogy(counts, predicted(x)).sum() / 800,
            [0.8, 1.6, 0.2, 0.2, -0.6, *[-0.6] * 4],
            method="SLSQP",
            constraints=order,
            tol=1e-10,
        )
        assert xlogy(counts, p).sum() == pytest.approx(-800 * best.fun, abs=0.01)


@pytest.mark.parametrize("with_new", [True, False])
def test_fitted_2ht_pools_the_errors_and_keeps_the_hit_rates(with_new):
    counts = {"weak": [10, 20, 30, 20, 20, 100], "strong": [2, 10, 18, 13, 17, 140], "new": [90, 50, 70, 20, 15, 5]}
    frame = pd.DataFrame(counts).assign(rating=range(1, 7)).melt("rating", var_name="strength", value_name="count")
    frame = frame if with_new else frame[frame["strength"] != "new"]
    weak, strong, _ = studies_of(frame, participant=None).tasks[0].p["2ht"][0, :, :3]
    for own in (weak, strong):
        assert own / own.sum() == pytest.approx(np.array([12, 30, 48]) / 90, abs=1e-3)
    assert (weak.sum(), strong.sum()) == pytest.approx((0.3, 0.15), abs=0.005)


def test_the_data_take_the_route_of_the_replicates_to_the_observed_evidence(mixed):
    tally, data = mixed.tally([task.counts for task in mixed.tasks]), mixed.model.data
    assert mixed.passes(tally).tolist() == data.fitted.tolist()
    assert mixed.without_new == 8
    observed = conditional_evidence(mixed.test, data).log_bf_2ht_over_sdt
    assert Weighing(mixed.test, mixed.screened(tally)).log_bf() == pytest.approx(observed)
    again = mixed.as_model(tally)
    assert again.observed().equals(mixed.model.observed())
    assert again.design.coords == mixed.model.design.coords


@pytest.mark.parametrize("truth", ["gaussian", "2ht"])
def test_replicates_keep_the_design_and_under_the_truth_the_error_rates(mixed, truth):
    rng = np.random.default_rng(0)
    tallies = np.array([mixed.simulate(truth, rng).sum(axis=1) for _ in range(50)])
    errors = tallies[..., :4].reshape(50, 32, 2, 2).sum(axis=-1)
    assert (errors + tallies[..., 4:6] == 100).all()
    if truth == "gaussian":
        seen = mixed.test.errors(mixed.model.data.tally).sum(axis=-1).reshape(4, 4, 2).sum(axis=1)
        assert errors.mean(axis=0).reshape(4, 8, 2).sum(axis=1) / 800 == pytest.approx(seen / 800, abs=0.02)


@pytest.mark.parametrize("truth", ["sdt", "2ht"])
def test_the_observed_evidence_falls_with_its_truth(fitted, truth):
    found = fitted(truth).robustness(replicates=40, distribution="gaussian", variance="shared")
    summary = found.summary.set_index("truth")
    assert found.verdict == truth == summary["g2"].idxmin()
    model = fitted(truth).model
    assert found.log_bf_2ht_over_sdt == conditional_evidence(model.family, model.data).log_bf_2ht_over_sdt
    beats_sdt = found.replicates.query("truth == '2ht'")["log_bf_2ht_over_sdt"] > np.log(3)
    assert summary.loc["sdt", "says_sdt"] > 0.6 and beats_sdt.mean() > 0.6
    assert summary.loc["2ht", "says_sdt"] < 0.1 < summary.loc["2ht", "says_2ht"] <= beats_sdt.mean()
    assert found.replicates["truth"].value_counts().to_dict() == {"sdt": 40, "2ht": 40}


def test_gumbel_evidence_predicts_smaller_effects(fitted):
    medians = [
        fitted("sdt").robustness(replicates=20, distribution=name).summary["median"][0]
        for name in ("gaussian", "gumbel")
    ]
    assert medians[0] < medians[1]


def test_small_effects_of_sdt_are_not_called_typical_of_2ht_alone(experiment):
    fit = bm.CriticalTest(experiment("sdt", 1, gumbel="min"), scale=(1, 6)).fit(1, draws=20, max_draws=20)
    found = fit.robustness(replicates=60)
    assert found.verdict in ("sdt", "both")
    assert found.replicates["form"].value_counts().to_dict() == {"": 60, "gaussian": 20, "logistic": 20, "gumbel": 20}


def test_a_seed_repeats_even_after_save_and_load(fitted, tmp_path):
    fit = fitted("sdt")
    fit.save(tmp_path / "fit.nc")
    first = fit.robustness(replicates=20).replicates
    assert first.equals(bm.load(tmp_path / "fit.nc").robustness(replicates=20).replicates)
    assert not first.equals(fit.robustness(replicates=20, seed=5).replicates)


def test_a_replicate_may_lose_everyone_to_the_screening():
    counts = {
        "strength": np.repeat(["weak", "strong"], 4),
        "rating": [1, 2, 3, 4] * 2,
        "count": [4, 5, 5, 6, 1, 2, 7, 10],
    }
    found = bm.CriticalTest(pd.DataFrame(counts), participant=None, scale=(1, 4)).fit(1).robustness(replicates=20)
    empty = found.replicates.query("participants == 0")
    assert len(empty) and np.allclose(empty["log_bf_2ht_over_sdt"], 0) and set(empty["verdict"]) == {"inconclusive"}
    assert "weak and strong items alone" in found.sentence


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": 3}, "from 20 up"),
        ({"equation_4": 201}, "from 0 to 200"),
        ({"new": "lure"}, "no label 'lure'"),
        ({"distribution": "gamma"}, "gumbel"),
        ({"runs": 5}, "replicates"),
    ],
)
def test_bad_options_are_named(fitted, options, message):
    with pytest.raises(bm.InputError, match=message):
        fitted("sdt").robustness(**options)


@pytest.mark.study
def test_equation_4_on_a_replicate_of_each(fitted):
    found = fitted("sdt").robustness(replicates=20, equation_4=1)
    print(found)
    sampled = found.replicates.dropna(subset="log_bf_equation_4").set_index("truth")["log_bf_equation_4"]
    assert list(sampled.index) == ["sdt", "2ht"] and sampled["sdt"] < sampled["2ht"]
    assert found.log_bf_equation_4 == fitted("sdt").evidence().log_bf_equation_4

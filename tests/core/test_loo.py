"""Cross-validation against closed forms and refits."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import bayesmeta as bm
from bayesmeta.results.smoothing import smoothed

COIN = "t yes p\nt no 1-p\n"
GROUP = pd.DataFrame({"participant": range(8), "yes": [3, 9, 12, 7, 15, 10, 1, 8], "no": [13, 7, 4, 9, 1, 6, 15, 8]})


def test_smoothing_is_arviz_s():
    from arviz_stats.base import array_stats

    log_ratio = np.random.default_rng(1).normal(size=(4, 2000)) * np.array([[0.3], [1], [2], [3]])
    weights, k = array_stats.psislw(-log_ratio, axis=-1)
    mean, found = smoothed(log_ratio)
    assert found == pytest.approx(k, abs=0.01)
    assert -mean[:2] == pytest.approx(np.log(np.exp(weights - log_ratio).sum(axis=1))[:2], abs=0.01)


def test_one_trial_out_of_counts_has_its_closed_form():
    found = bm.MPT(pd.DataFrame({"yes": [14], "no": [6]}), equations=COIN).fit(seed=1, draws=1000).loo()
    assert found.reliable and abs(found.elpd - 14 * np.log(14 / 21) - 6 * np.log(6 / 21)) < 3 * found.mcse + 0.01


def refit(frame, draws=1500):
    return bm.MPT(frame, equations=COIN).fit(seed=2, draws=draws)


def test_leaving_out_a_trial_agrees_with_refits():
    found, total = refit(GROUP).loo(), 0
    for person in GROUP.index:
        for column in ("yes", "no"):
            frame = GROUP.copy()
            frame.loc[person, column] -= 1
            p = refit(frame).participants()["p"][person]
            total += GROUP.loc[person, column] * np.log(p if column == "yes" else 1 - p)
    assert found.reliable and found.mcse < 0.3 and abs(found.elpd - total) < 3 * found.mcse


def test_leaving_out_a_participant_agrees_with_refits():
    group = pd.concat([GROUP, GROUP.assign(participant=GROUP["participant"] + 8)], ignore_index=True)
    found, chains = refit(group).loo("participant"), []
    z = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    for person, yes, no in group.itertuples(index=False):
        draws = refit(group.drop(person)).draws
        p = ndtr(draws.coefficient + draws.sd * z)
        chains.append((p**yes * (1 - p) ** no).mean(axis=(1, 2)))
    expected, refit_error = np.log(np.mean(chains, axis=1)), np.sqrt(np.log(chains).var(axis=1, ddof=1).sum() / 4)
    assert found.reliable and found.mcse < 0.15
    assert abs(found.elpd - expected.sum()) < 3 * np.hypot(found.mcse, refit_error)
    assert found.pointwise["elpd"].tolist() == pytest.approx(expected, abs=0.08)


def test_an_influential_trial_is_repaired():
    """Four people say yes once. The k of that trial is near the limit, so chance decides whose is repaired."""
    yes = np.array([1, 500, 0, 1, 0, 498, 1, 0, 500, 1, 0, 470, 0, 0, 500, 250])
    frame = pd.DataFrame({"participant": range(len(yes)), "yes": yes, "no": 500 - yes})
    found = refit(frame).loo()
    frame.loc[0, "yes"] = 0
    # The mean of so skewed a posterior takes many draws.
    expected = np.log(refit(frame, 8000).participants()["p"][0])
    once = found.pointwise.query("trials == 1")["elpd"]
    assert found.repaired > 0 and found.reliable
    assert len(once) == 4 and once.mean() == pytest.approx(expected, abs=0.15)


def test_what_cannot_be_repaired_is_called_unreliable():
    frame = pd.DataFrame({"confidence": [*np.linspace(48, 52, 30), 95], "correct": np.arange(31) % 2})
    found = bm.BIM(frame, participant=None, scale=(0, 100)).fit(seed=1).loo()
    assert found.high_k == 1 and not found.reliable and "unreliable" in found.sentence


def test_the_true_model_wins_and_other_data_are_refused():
    frame = examples.recognition(
        12, 100, truth={"Dn": {"a": 0.3, "b": 0.7}, "g": 0.5}, within={"condition": ["a", "b"]}
    )
    fits = {
        name: bm.MPT(frame, within=within, **examples.TWO_HT).fit(seed=1)
        for name, within in (("no", ()), ("yes", "condition"))
    }
    table = bm.compare(fits)
    assert table["model"].tolist() == ["yes", "no"] and table["elpd_diff"][1] < -3 * table["se_diff"][1]
    assert table["elpd_diff"][1] == pytest.approx(fits["no"].loo().elpd - fits["yes"].loo().elpd)
    pointwise = np.repeat(fits["no"].loo().pointwise["elpd"], fits["no"].loo().pointwise["trials"].astype(int))
    assert table["se"][1] == pytest.approx(stats.tstd(pointwise, ddof=0) * np.sqrt(len(frame)))
    assert bm.compare(fits, "participant")["model"][0] == "yes"
    other = bm.MPT(frame[1:], **examples.TWO_HT).fit(seed=1)
    with pytest.raises(bm.InputError, match="different data"):
        bm.compare(fits | {"other": other})


@pytest.mark.parametrize("options", [{"levels": 7}, {"censored": False}])
def test_fits_of_different_measures_are_refused(options):
    frame = examples.trials("bim-continuous", 1, 30)
    fits = {
        str(own): examples.model("bim-continuous", frame, **own).fit(1, draws=20, max_draws=20) for own in ({}, options)
    }
    with pytest.raises(bm.InputError, match="different scales"):
        bm.compare(fits)


def test_a_refit_replaces_an_outlying_participant_s_estimate():
    frame = pd.DataFrame({"participant": range(8), "yes": [50, 52, 48, 51, 49, 50, 53, 85]}).eval("no = 100 - yes")
    fit, draws = refit(frame), refit(frame[:-1]).draws.flat()
    p = ndtr(draws.coefficient + draws.sd * stats.norm.ppf((np.arange(2000) + 0.5) / 2000))
    found = fit.loo("participant", refit=True)
    assert not fit.loo("participant").reliable and found.reliable and found.refits >= 1
    assert abs(found.pointwise["elpd"][7] - np.log(np.mean(p**85 * (1 - p) ** 15))) < 3 * np.sqrt(2) * found.mcse


def test_a_refit_replaces_a_trial_s_estimate():
    from bayesmeta.results.loo import _refitted

    fit = refit(pd.DataFrame({"yes": [2], "no": [30]}))
    assert _refitted(fit, "trial", 0)[0] == pytest.approx(np.log(2 / 33), abs=0.08)


def test_doubt_is_weighed_against_the_gap():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"confidence": [*rng.normal(50, 1, 300), 95], "correct": np.arange(301) % 2})
    options = {"participant": None, "scale": (0, 100)}
    free, again = (bm.BIM(frame, **options).fit(seed) for seed in (1, 2))
    wrong = bm.BIM(frame, fixed={"p_exp": 0.95}, **options).fit(1)
    assert free.loo().high_k == 1 and bm.compare({"free": free, "wrong": wrong})["reliable"].all()
    assert not bm.compare({"free": free, "again": again})["reliable"].any()

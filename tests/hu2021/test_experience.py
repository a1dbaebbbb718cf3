"""The trial-level posterior, and Study 3's prediction from it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import bayesmeta as bm

X = np.linspace(-9, 9, 90_001)
SUMMARIES = ["mean", "sd", "lower", "upper", "mode"]


def density(family, row, values):
    a = values["p_exp"] / np.sqrt(1 - values["p_exp"])
    if "correct" in row:
        m_conf, sign = values["m_conf"], 2 * row["correct"] - 1
        mean, rho = sign * values["mu_m"], sign * values["rho"]
    else:
        m_conf, rho = values[f"m_conf_s{row['stimulus'] + 1:.0f}_r{row['response'] + 1:.0f}"], values["rho"]
        mean = ((row["stimulus"] - 0.5) * values["d_prime"] - values["criterion"]) * (2 * row["response"] - 1)
    predicted, rating = ndtr(a * X + ndtri(m_conf) * np.hypot(1, a)), row["confidence"]
    if not family.is_continuous:
        likelihood = np.clip(np.ceil(5 * predicted), 1, 5) == rating
    elif rating in (0, 100) and family.censored:
        likelihood = stats.norm(predicted, 0.025).sf(1) if rating else stats.norm(predicted, 0.025).cdf(0)
    else:
        likelihood = stats.norm(predicted, 0.025).pdf(rating / 100)
    p = stats.norm.pdf(X) * ndtr((mean + rho * X) / np.sqrt(1 - rho**2)) * likelihood
    return p / p.sum()


def summarised(p):
    return [p @ X, np.sqrt(p @ (X - p @ X) ** 2), *X[np.searchsorted(p.cumsum(), [0.025, 0.975])], X[p.argmax()]]


@pytest.mark.parametrize("options", [{"scale": (1, 5)}, {"scale": (0, 100)}, {"scale": (0, 100), "censored": False}])
@pytest.mark.parametrize("recall", [True, False])
@pytest.mark.parametrize("sigma_l", [0.2, 1.5])
def test_the_posterior_at_the_maximum_matches_a_fine_grid(options, recall, sigma_l):
    simulate = bm.hu2021.simulate_recall_updating if recall else bm.hu2021.simulate_recognition_updating
    frame = simulate(1, 150, sigma_lb=np.inf, sigma_l=sigma_l, rho=0.6, seed=1, **options)
    model = (bm.BIM if recall else bm.RecognitionBIM)(frame, **options)
    found, values = bm.hu2021.experience(model), model.fit_ml().iloc[0]
    for index in [0, 1, 2, frame["confidence"].idxmin(), frame["confidence"].idxmax()]:
        expected = summarised(density(model.family, frame.loc[index], values))
        assert found.loc[index, SUMMARIES].tolist() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("scale", [(1, 5), (0, 100)])
def test_a_fit_mixes_over_its_draws_in_the_order_of_the_rows(scale):
    frame = bm.hu2021.simulate_recall_updating(5, 20, sigma_lb=np.inf, rho=0.6, scale=scale, seed=1)
    frame = frame.sample(frac=1, random_state=1, ignore_index=True).astype({"confidence": float})
    frame.loc[3, "confidence"] = np.nan
    model = bm.BIM(frame, scale=scale, where="participant != 2")
    fit, used = model.fit(seed=1, draws=100, max_draws=100, attempts=1), frame[frame["participant"] != 2].dropna()
    found, draws = bm.hu2021.experience(fit, draws=8), fit.draws.flat(8)
    assert list(found.index) == list(used.index) and ("warning" in found) != fit.converged
    assert found["mean"].corr(used["experience"]) > 0.9
    for index, row in used.head(3).iterrows():
        t = model.design.unit_values(draws.effects, draws.deviation)[:, [1, 3, 4, 5].index(row["participant"])]
        each = [density(model.family, row, model.family.natural(own)) for own in t]
        expected = [*summarised(np.mean(each, axis=0))[:4], X[np.argmax(each, axis=1)].mean()]
        assert found.loc[index, SUMMARIES].tolist() == pytest.approx(expected, abs=0.03)


def test_other_families_are_refused():
    with pytest.raises(bm.InputError, match="takes a BIM"):
        bm.hu2021.experience(bm.MetaD.from_counts([4, 3, 2, 1], [1, 2, 3, 4]))


@pytest.fixture
def paired():
    """Ratings of the same items under two beliefs, by the paper's Equation 6; and those beliefs."""
    rng, sigma = np.random.default_rng(1), 1.2
    beliefs = pd.DataFrame({"participant": np.repeat([1, 2, 3], 2), "condition": ["a", "b"] * 3})
    beliefs["belief"] = [0.2, 0.6, 0.7, 0.35, 0.3, 0.8]
    items = pd.DataFrame({"participant": np.repeat([1, 2, 3], 200), "e": rng.normal(0.2, 1, 600)})
    frame = items.assign(correct=rng.integers(2, size=600)).merge(beliefs)
    true = ndtr((frame["e"] + sigma**2 * ndtri(frame.pop("belief"))) / (sigma * np.hypot(1, sigma)))
    return frame.assign(true=true, confidence=np.clip(rng.normal(true, 0.025), 0, 1)), beliefs


def predicted(frame, beliefs, match_mean=False, **options):
    model = bm.BIM(frame, **{"scale": (0, 1), "within": "condition"} | options)
    return bm.hu2021.predict_ratings(model, beliefs, match_mean=match_mean)


def test_the_blind_prediction_recovers_the_other_condition_without_seeing_it(paired):
    frame, beliefs = paired
    found = predicted(frame, beliefs.iloc[::-1])
    assert np.sqrt(np.mean((found.trials["predicted"] - frame["true"]) ** 2)) < 0.04 and found.verdict == "better"
    own = frame["condition"] == "b"
    changed = predicted(frame.assign(confidence=frame["confidence"].mask(own, frame["confidence"] / 2)), beliefs)
    assert changed.trials["predicted"][own].equals(found.trials["predicted"][own])


def test_a_missing_rating_drops_its_pair_only(paired):
    frame, beliefs = paired
    frame.loc[0, "confidence"] = np.nan
    found = predicted(frame, beliefs).trials
    assert list(found.index) == list(range(2, 1200))
    assert found["other"].to_numpy() == pytest.approx(frame["confidence"][found.index ^ 1])


def test_what_cannot_be_paired_is_refused(paired):
    frame, beliefs = paired
    for data, stated, options, message in [
        (frame.iloc[1:], beliefs, {}, "unequal numbers"),
        (frame, beliefs.iloc[1:], {}, "have no row"),
        (frame, beliefs.assign(belief=100 * beliefs["belief"]), {}, "between 0 and 1"),
        (frame, beliefs, {"within": ()}, "one within factor"),
        (frame, beliefs, {"shared": "p_exp"}, "shared"),
    ]:
        with pytest.raises(bm.InputError, match=message):
            predicted(data, stated, **options)


def test_study_3(jol_model, study):
    found, blind = (
        bm.hu2021.predict_ratings(jol_model("study3", step=0), study("study3_beliefs"), match_mean=own)
        for own in (True, False)
    )
    print(f"\n{pd.DataFrame({'matched': found.values, 'blind': blind.values}).round(3)}")
    assert found.r == pytest.approx(0.776, abs=0.02) and found.mean_r == pytest.approx(0.635, abs=0.01)
    assert [found.r_other, found.mean_r_other] == pytest.approx([0.728, 0.446], abs=0.001)
    assert blind.r > blind.r_other


def test_study_3_differs_from_the_authors_predictions_in_two_cells(jol_model, study, shared):
    """There they have the upper bound of sigma_l, though the lower one comes closer to the mean rating."""
    theirs = pd.read_spss(shared / "data" / "files" / "jol_data_study3.sav").sort_values(["sub", "condition"])
    ours = bm.hu2021.predict_ratings(jol_model("study3", censored=False), study("study3_beliefs")).trials
    ours = ours.loc[study("study3").sort_values(["participant", "condition"]).index]
    assert ours["observed"].to_numpy() == pytest.approx(theirs["true_jol"])
    ours["theirs"] = theirs["computed_jol"].to_numpy()
    error = (ours["predicted"] - ours["theirs"]).abs().groupby([ours["participant"], ours["cell"]]).transform("mean")
    assert set(map(tuple, ours.loc[error > 10, ["participant", "cell"]].to_numpy())) == {("1", "young"), ("7", "old")}
    mended = ours["predicted"].mask(error > 10, ours["theirs"]).corr(ours["observed"])
    print(f"\nr = {mended:.3f} with those two cells theirs; elsewhere {error[error <= 10].mean():.1f} points apart")
    assert mended == pytest.approx(0.776, abs=0.005)

"""Continuous ratings that people round: the grid found, the interval's likelihood, and the bias that it removes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import log_ndtr, ndtr

import bayesmeta as bm
from bayesmeta.families.gradients import slopes

TRUTH = {"p_exp": 0.5, "m_conf": 0.55, "mu_m": 0.1, "rho": 0.4}
PERCENT = {"scale": (0, 100)}


def rated(*people, **options):
    """A model of participants who gave these ratings."""
    person = np.repeat(range(len(people)), list(map(len, people)))
    frame = pd.DataFrame({"participant": person, "confidence": np.concatenate(people), "correct": 1})
    return bm.BIM(frame, check_coding=False, **PERCENT | options)


def steps(model):
    return model.observed().groupby("participant", sort=False)["step"].max().tolist()


def rounded(step, p_exp=0.5, share=1.0, people=30, trials=60, seed=1, sd=0.3):
    """The first `share` of the participants round to the step, and the others give whole numbers."""
    frame = bm.simulate(
        "bim", TRUTH | {"p_exp": p_exp}, participants=people, trials=trials, sd=sd, seed=seed, **PERCENT
    )
    own = np.where(frame["participant"] <= share * people, step, 1)
    return frame.assign(confidence=(frame["confidence"] / own).round() * own)


def by_quadrature(low, high, recalled, p_exp, m_conf, mu_m, rho):
    a = p_exp / np.sqrt(1 - p_exp)
    b = stats.norm.ppf(m_conf) * np.sqrt(1 + a * a)

    def log_integrand(x):
        below, above = (low - ndtr(a * x + b)) / 0.025, (high - ndtr(a * x + b)) / 0.025
        near, far = np.minimum(above, -below), np.minimum(below, -above)
        outcome = log_ndtr((2 * recalled - 1) * (mu_m + rho * x) / np.sqrt(1 - rho**2))
        return -x * x / 2 + outcome + log_ndtr(near) + np.log(-np.expm1(log_ndtr(far) - log_ndtr(near)))

    grid = np.linspace(-40, 40, 16001)
    values = log_integrand(grid)
    live, top = grid[values > values.max() - 40], values.max()
    edges = np.linspace(live[0] - 0.005, live[-1] + 0.005, 13)
    parts = (
        integrate.quad(lambda x: np.exp(log_integrand(x) - top), *edges[k : k + 2], epsrel=1e-8)[0] for k in range(12)
    )
    return top + np.log(sum(parts) / np.sqrt(2 * np.pi))


@pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")
@pytest.mark.parametrize("step", [1, 10, 25])
def test_an_interval_matches_adaptive_quadrature(step):
    rng, size = np.random.default_rng(step), 80

    def edgy(low, high):
        return np.where(rng.random(size) < 0.3, rng.choice([low, high], size), rng.uniform(low, high, size))

    values = pd.DataFrame(
        {"p_exp": edgy(0.01, 0.99), "m_conf": edgy(0.01, 0.99), "mu_m": edgy(-3, 3), "rho": edgy(-0.99, 0.99)}
    )
    rating = np.clip(np.round(rng.normal(100 * values["m_conf"], 25) / step) * step, 0, 100)
    frame = pd.DataFrame({"confidence": rating, "correct": np.arange(size) % 2})
    found = bm.BIM(frame, participant=None, step=step, check_coding=False, **PERCENT).log_likelihood(**values)
    low, high = np.where(rating == 0, -np.inf, rating - step / 2), np.where(rating == 100, np.inf, rating + step / 2)
    expected = np.array(
        [by_quadrature(*row) for row in np.column_stack([low / 100, high / 100, frame["correct"], values])]
    )
    assert (expected > -25).sum() > 50
    assert found[expected > -25] == pytest.approx(expected[expected > -25], abs=1e-4)
    assert found[expected > -200] == pytest.approx(expected[expected > -200], abs=1e-2)


@pytest.mark.parametrize(
    ("points", "options"),
    [
        ([0, 20, 40, 60, 80, 100], {"scale": (0, 100), "step": 20}),
        ([1, 25, 50, 75, 100], {"scale": (1, 100), "step": 25, "reverse": True}),
        ([0.5, 0.6, 0.7, 0.8, 0.9, 1], {"scale": (0.5, 1), "step": 0.1}),
        ([-100, -75, -50, -25, 25, 50, 75, 100], {"scale": (-100, 100), "step": 25, "bipolar": True}),
        ([0, 20, 40, 60, 80, 100], {"scale": (0, 100), "step": 20, "bipolar": True}),
    ],
)
def test_the_points_of_a_grid_sum_to_one_and_match_the_simulator(points, options):
    responses = pd.DataFrame({"response": [0] if options.get("bipolar") else [0, 1]})
    frame = (
        pd.DataFrame({"stimulus": [0, 1]})
        .merge(responses, "cross")
        .merge(pd.DataFrame({"confidence": points}), "cross")
    )
    values = {f"m_conf_s{s}_r{r}": 0.3 + 0.1 * (s + r) for s in (1, 2) for r in (1, 2)}
    values |= {"p_exp": 0.6, "rho": 0.3, "d_prime": 1, "criterion": 0.1}
    model = bm.RecognitionBIM(frame, participant=None, check_coding=False, **options)
    p = np.exp(model.log_likelihood(**values))
    assert np.bincount(frame["stimulus"], p) == pytest.approx(1, abs=1e-6)
    drawn = bm.simulate("recognition-bim", values, trials=40_000, seed=1, **options)
    counts = frame.merge(drawn[model.family.columns].value_counts().reset_index(), "left")["count"]
    assert counts.sum() == 40_000 and counts.to_numpy() / 20_000 == pytest.approx(p, abs=0.01)


def test_the_gradient_of_mixed_grids_matches_differences():
    model = rated([0, 10, 20, 20, 30, 40, 45, 60, 70, 80, 83, 90, 100] * 2)
    seen = model.data.observations
    assert set(model.observed()["step"]) == {0, 5, 10}
    for t in np.random.default_rng(1).normal(0, 1.2, (10, 4)):
        expected = slopes(lambda x: model.family.evaluate(seen, x[None])[0] @ seen.trials, t)
        assert model.family.evaluate(seen, t[None])[1][0] == pytest.approx(expected, abs=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("ratings", "step"),
    [
        ([0, 20, 20, 40, 60, 60, 80, 80, 100, 40, 20, 60], 20),
        ([0, 20, 20, 40, 60, 60, 80, 80, 100, 40, 20, 60, 37], 20),
        ([25, 50, 50, 75, 75, 50, 25, 99, 50], 25),
        ([50] * 28 + [40] * 6 + [60] * 6, 10),
        ([5, 15, 20, 35, 40, 55, 60, 75, 90], 5),
        ([20, 40, 70], 0),
        ([25, 75], 0),
        ([50] * 30, 0),
        ([0, 100] * 20, 0),
        ([12, 47, 50, 50, 63, 80, 91, 100], 0),
    ],
)
def test_the_grid_of_one_participant(ratings, step):
    assert steps(rated(ratings)) == [step]


def test_someone_whose_ratings_cannot_tell_takes_the_grid_of_the_group():
    usual = [[20, 40, 40, 60, 80, 80]] * 5
    assert steps(rated(*usual, [60] * 10, [0, 100, 100], [13, 47, 52])) == [20] * 7 + [0]


@pytest.mark.parametrize("trials", [2, 3, 5, 10])
def test_a_few_whole_numbers_show_no_grid_by_chance(trials):
    assert np.mean(np.array(steps(bm.BIM(rounded(1, people=1000, trials=trials), **PERCENT))) > 0) < 0.005


@given(st.sampled_from([5, 10, 20, 25]), st.sampled_from([1, 100]), st.booleans(), st.integers(0, 100))
def test_the_grid_does_not_depend_on_units_direction_or_a_stray(step, unit, reverse, stray):
    ratings = np.append(np.resize(np.arange(0, 101, step), 42), stray) / unit
    assert steps(rated(ratings, scale=(0, 100 / unit), reverse=reverse)) == pytest.approx([step / unit])


def test_what_was_found_is_printed_and_step_0_takes_ratings_as_exact():
    frame = rounded(20, share=0.5, people=6)
    found, exact = bm.BIM(frame, **PERCENT), bm.BIM(frame, step=0, **PERCENT)
    assert "3 in steps of 20, 3 not at all" in " ".join(repr(found).split()) and "rounded" not in repr(exact)
    unrounded = (frame["participant"] > 3).to_numpy()
    assert found.log_likelihood(**TRUTH)[unrounded] == pytest.approx(exact.log_likelihood(**TRUTH)[unrounded])
    assert not any(steps(exact)) and not any(steps(bm.BIM(frame, censored=False, **PERCENT)))


def test_checks_cross_validation_and_simulation_round_as_each_participant_did():
    frame = rounded(25, share=0.5, people=12)
    fit, exact = bm.BIM(frame, **PERCENT).fit(1), bm.BIM(frame, step=0, **PERCENT).fit(1, draws=100, max_draws=100)
    assert fit.converged and fit.check().verdict == "fits" and exact.check().verdict == "misfit"
    again = fit.simulate(seed=1)
    assert (again["confidence"] % 25 == 0).groupby(again["participant"].astype(int)).all().tolist() == [True] * 6 + [
        False
    ] * 6
    assert (fit.loo().pointwise.query("step > 0")["elpd"] < 0).all()
    with pytest.raises(bm.InputError, match="same step"):
        bm.compare({"rounded": fit, "exact": exact})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"step": -5}, "is 0, or from"),
        ({"step": 200}, "is 0, or from"),
        ({"step": 10, "censored": False}, "paper's density"),
        ({"step": 10, "levels": 5}, "fitted as 5 levels"),
        ({"step": 20}, "off the grid"),
    ],
)
def test_a_step_that_cannot_be_right_is_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        rated([10, 30, 50, 60, 70], **options)


def median_p_exp(frame, **options):
    return bm.BIM(frame, **PERCENT, **options).fit_ml()["p_exp"].median()


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize("p_exp", [0.3, 0.5, 0.7])
def test_rounding_leaves_the_median_estimate(p_exp, share):
    unrounded = median_p_exp(rounded(1, p_exp, people=200))
    assert [median_p_exp(rounded(step, p_exp, share, 200)) for step in (10, 20, 25)] == pytest.approx(
        [unrounded] * 3, abs=0.03
    )


@pytest.mark.study
@pytest.mark.parametrize("p_exp", [0.3, 0.5, 0.7])
def test_rounding_leaves_the_group_value(p_exp):
    def group(frame, **options):
        fit = bm.BIM(frame, **PERCENT, **options).fit(1)
        assert fit.converged
        return fit.summary().set_index("parameter")["mean"]["p_exp"]

    unrounded = group(rounded(1, p_exp))
    moves = [group(rounded(step, p_exp, share)) - unrounded for share in (1, 0.5) for step in (10, 20, 25)]
    as_exact = [group(rounded(step, p_exp), step=0) - unrounded for step in (10, 20, 25)]
    print(f"\n{p_exp}: {unrounded:.3f}; moved by {np.round(moves, 3)}, and with step=0 by {np.round(as_exact, 3)}")
    assert max(map(abs, moves)) <= 0.03

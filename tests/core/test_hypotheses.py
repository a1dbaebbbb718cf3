"""Bayes factors against closed forms. One person's binomial rate has a uniform prior, and so a beta posterior."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import ndtr

import bayesmeta as bm

COIN = "t yes p\nt no 1-p\n"


def binomial(yes, no, seed=1, **budget):
    frame = pd.DataFrame({"participant": 1, "condition": list("abc")[: len(yes)], "yes": yes, "no": no})
    return bm.MPT(frame, equations=COIN, within="condition").fit(seed, **budget)


def assert_agrees(value, error, exact):
    assert error <= 0.25 and abs(value - exact) <= 3.5 * error + 1e-3


@pytest.mark.parametrize("yes", [50, 58, 66, 72, 77])
def test_an_order_constraint_out_to_fifteen(yes):
    found, exact = binomial([yes], [100 - yes]).hypothesis("p < 0.5"), stats.beta(yes + 1, 101 - yes)
    assert found.reliable and found.bound is None
    assert_agrees(found.log_bf, found.mcse, exact.logcdf(0.5) - np.log(0.5))
    assert_agrees(found.log_bf_complement, found.log_bf_complement_mcse, exact.logcdf(0.5) - exact.logsf(0.5))


@pytest.mark.parametrize("yes", [50, 66, 78])
def test_an_equality_is_the_savage_dickey_ratio(yes):
    found = binomial([yes], [100 - yes]).hypothesis("p = .5")
    assert_agrees(found.log_bf, found.mcse, stats.beta(yes + 1, 101 - yes).logpdf(0.5))


def test_a_near_certain_hypothesis_against_its_complement():
    found, exact = binomial([77], [23]).hypothesis("0.5 < p < 0.9"), stats.beta(78, 24)
    outside = exact.cdf(0.5) + exact.sf(0.9)
    assert found.verdict == "supported" and found.log_bf == pytest.approx(np.log((1 - outside) / 0.4), abs=1e-3)
    assert_agrees(found.log_bf_complement, found.log_bf_complement_mcse, np.log((1 - outside) / outside * 0.6 / 0.4))


def test_constraints_between_cells():
    fit, (a, b, c) = binomial([40, 25, 20], [10, 25, 30]), (stats.beta(k + 1, 51 - k) for k in (40, 25, 20))
    rising = integrate.quad(lambda x: a.cdf(x) * b.pdf(x) * c.sf(x), 0, 1, epsabs=0)[0]
    found = fit.hypothesis("p[a] < p[b] < p[condition=c]")
    assert_agrees(found.log_bf, found.mcse, np.log(6 * rising))
    # On the probit scale, given that they are equal, the common value has a N(0, 1/2) prior.
    weight = stats.norm(0, np.sqrt(0.5)).pdf
    equal = integrate.quad(lambda t: a.pdf(ndtr(t)) * b.pdf(ndtr(t)) * weight(t), -5, 5, epsabs=0)[0]
    found = fit.hypothesis("p[a] - p[b] = 0")
    assert_agrees(found.log_bf, found.mcse, np.log(equal))


def test_the_sensitivity_curve_matches_quadrature():
    for row in binomial([30], [10]).hypothesis("p < 0.5").sensitivity.itertuples():
        t = np.arange(-6, 6, 0.001) + 0.0005
        density = stats.binom.pmf(30, 40, ndtr(t)) * stats.norm(0, row.prior_scale).pdf(t)
        assert_agrees(row.log_bf, row.mcse, np.log(2 * density[t < 0].sum() / density.sum()))


def test_the_stated_error_matches_the_spread_over_seeds():
    found = [binomial([76], [24], seed).hypothesis("p < .5") for seed in range(10)]
    errors = np.array([own.log_bf for own in found]) - stats.beta(77, 25).logcdf(0.5) + np.log(0.5)
    assert 0.5 < np.sqrt(np.mean(errors**2)) / np.mean([own.mcse for own in found]) < 1.7


def test_beyond_the_budget_it_gives_a_true_bound():
    fit, exact = binomial([950], [50]), stats.beta(951, 51).logcdf(0.5) + np.log(2)
    against, support = fit.hypothesis("p < 0.5", runs=2), fit.hypothesis("p > 0.5", runs=2)
    assert against.bound == "upper" and "at most" in against.sentence and exact < against.log_bf < -5
    assert support.complement_bound == "lower" and 5 < support.log_bf_complement < -exact
    assert (against.verdict, support.verdict) == ("rejected", "supported")


def test_a_very_short_run_is_marked_unreliable():
    found = binomial([60], [40], max_draws=20).hypothesis("p < .5")
    assert not found.reliable and "unreliable" in found.sentence


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p_exp > mu_m", "different scales"),
        ("p_exp[a] - p_exp[b] > 0.1", "link scale"),
        ("p_exp[c] > 0.5", "'c' is no level"),
        ("pexp > 0.5", "Choose from p_exp"),
        ("p_exp > 1.5", "outside its parameter's range"),
        ("rho[a] > rho[b]", "whatever the data"),
        ("p_exp[a] > p_exp[b] and p_exp[b] > p_exp[a]", "contradict"),
        ("p_exp = 0.5 and p_exp > 0.4", "follows from"),
        ("p_exp", "compare values"),
        ("p_exp > 0.5 or rho > 0", "Join constraints"),
        ("__import__('os')", "no parameter"),
    ],
)
def test_what_cannot_be_tested_is_refused(text, message):
    frame = examples.trials("bim", 1, 30, within={"condition": ["a", "b"]})
    fit = examples.model("bim", frame, within="condition", shared="rho").fit(seed=1, draws=20, max_draws=20)
    with pytest.raises(bm.InputError, match=message):
        fit.hypothesis(text)

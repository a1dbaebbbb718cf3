"""Bayes factors against closed forms. One person's binomial rate has a uniform prior, and so a beta posterior."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from scipy.special import ndtr

import bayesmeta as bm
from bayesmeta.evidence.differences import log_test_prior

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


def test_a_difference_on_the_natural_scale():
    """Under uniform priors it has a triangular density."""
    fit, (a, b) = binomial([40, 25], [10, 25]), (stats.beta(k + 1, 51 - k) for k in (40, 25))

    def density(d):
        return integrate.quad(lambda x: a.pdf(x + d) * b.pdf(x), 0, 1)[0]

    found = fit.hypothesis("p[a] - p[b] > .1", expected_difference=0.15)
    posterior = integrate.quad(lambda x: a.sf(x + 0.1) * b.pdf(x), 0, 1)[0]
    assert_agrees(found.log_bf, np.hypot(found.mcse, 0.01), np.log(posterior / (0.9**2 / 2)))
    test = integrate.quad(lambda d: density(d) / (1 - d) * stats.gamma(4, scale=0.15 / 4).pdf(d - 0.1), 0.1, 0.9)[0]
    assert_agrees(found.log_bf_null, found.log_bf_null_mcse, np.log(test / (density(0.1) / 0.9)))
    assert found.scale == "natural" and found.expected_difference == pytest.approx(0.15)
    found = fit.hypothesis("p[a] - p[b] = .25")
    assert_agrees(found.log_bf, np.hypot(found.mcse, 0.02), np.log(density(0.25) / 0.75))


def test_a_product_far_in_the_tail():
    fit, (a, b) = binomial([40, 25], [10, 25]), (stats.beta(k + 1, 51 - k) for k in (40, 25))
    found, posterior = (
        fit.hypothesis("p[a] * p[b] < .15"),
        integrate.quad(lambda x: b.cdf(0.15 / x) * a.pdf(x), 0, 1, epsabs=0)[0],
    )
    assert found.bound is None and found.verdict == "rejected"
    assert_agrees(found.log_bf, found.mcse, np.log(posterior / (0.15 - 0.15 * np.log(0.15))))


def test_spreads_derived_quantities_and_restricted_names():
    frame = examples.trials("meta-d", 30, 300, within={"c": ["a", "b"]})
    fit = examples.model("meta-d", frame, within="c", covariance="lkj", correlate="parameter").fit(1)
    table = fit.derive("meta_d[a]", "criteria_s1_2[b]", "sd(d_prime[b])", "correlation(d_prime[a], d_prime[b])")
    means = fit.summary().set_index(["parameter", "cell"])["mean"]
    shown = (
        means["meta_d", "a"],
        means["criteria_s1_2", "b"],
        fit.standard_deviations()["mean"][1],
        fit.correlations()["mean"][0],
    )
    assert list(table["mean"]) == pytest.approx(shown)
    # Two traits' correlation is uniform under this prior, and an SD is half-normal.
    found = fit.hypothesis("correlation(d_prime[a], d_prime[b]) > 0.5")
    assert_agrees(found.log_bf, np.hypot(found.mcse, 0.01), np.log(np.mean(fit.draws.correlation[..., 0] > 0.5) / 0.25))
    found, prior = fit.hypothesis("sd(d_prime[b]) < 0.3"), stats.halfnorm.cdf(0.3)
    assert_agrees(found.log_bf, np.hypot(found.mcse, 0.01), np.log(np.mean(fit.draws.sd[..., 1] < 0.3) / prior))
    assert fit.hypothesis("meta_d > 0.3", runs=0).verdict == "supported"

    fit = bm.MPT(examples.recognition(), equations="2ht", restrict=["Dn=Do", "g<Dn"]).fit(1)
    assert fit.hypothesis("Do > .4").log_bf_verdict == fit.hypothesis("Dn > .4").log_bf_verdict
    assert fit.hypothesis("g > .2", runs=0).verdict == "supported"
    with pytest.raises(bm.InputError, match="whatever the data"):
        fit.hypothesis("g < Do")
    with pytest.raises(bm.InputError, match="Cannot derive"):
        fit.derive("__import__('os').system('true')")


def test_the_sensitivity_curve_matches_quadrature():
    for row in binomial([30], [10]).hypothesis("p < 0.5").sensitivity.itertuples():
        t = np.arange(-6, 6, 0.001) + 0.0005
        density = stats.binom.pmf(30, 40, ndtr(t)) * stats.norm(0, row.prior_scale).pdf(t)
        assert_agrees(row.log_bf, row.mcse, np.log(2 * density[t < 0].sum() / density.sum()))


def mean_likelihood(yes, no, centre, mean, side):
    """Of a binomial whose probit lies a gamma-distributed distance to one side of the centre."""
    prior = stats.gamma(4, scale=mean / 4)
    return integrate.quad(
        lambda d: stats.binom.pmf(yes, yes + no, ndtr(centre + side * d)) * prior.pdf(d), 0, 8, epsabs=0
    )[0]


@pytest.mark.parametrize(("yes", "size"), [(42, None), (50, None), (60, None), (60, 0.15), (75, None)])
def test_the_bayes_factor_against_no_difference_matches_quadrature(yes, size):
    fit, none = binomial([yes], [100 - yes]), stats.binom.pmf(yes, 100, 0.5)
    order, equality = (fit.hypothesis(f"p {sign} 0.5", expected_difference=size) for sign in ">=")
    up, down = (mean_likelihood(yes, 100 - yes, 0, size or 0.4, side) for side in (1, -1))
    assert_agrees(order.log_bf_null, order.log_bf_null_mcse, np.log(up / none))
    assert_agrees(equality.log_bf_verdict, equality.log_bf_verdict_mcse, np.log(2 * none / (up + down)))
    assert equality.log_bf_null is None and order.expected_difference == pytest.approx(size or 0.4)
    for row in order.sensitivity.itertuples() if yes >= 50 else ():
        scaled = mean_likelihood(yes, 100 - yes, 0, (size or 0.4) * row.prior_scale, 1)
        assert_agrees(row.log_bf_verdict, row.log_bf_verdict_mcse, np.log(scaled / none))


@pytest.mark.parametrize("rows", [1, 2])
def test_the_prior_of_the_test_is_a_density_with_the_stated_size(rows):
    axis = np.arange(-3, 3, 0.01) + 0.005
    points = np.stack(np.meshgrid(*[axis] * rows), axis=-1).reshape(-1, rows)
    mass = np.exp(log_test_prior(points, np.full(points.shape, 0.3), 1.5 * np.eye(rows) - 0.5)) * 0.01**rows
    assert mass.sum() == pytest.approx(1, abs=1e-3) and mass @ np.abs(points[:, 0]) == pytest.approx(0.3, abs=0.04)


@pytest.mark.parametrize(
    ("yes", "text", "verdict", "reason"),
    [
        ([105, 100], "p[a] > p[b]", "rejected", "no difference"),
        ([100, 135], "p[a] > p[b]", "rejected", "reverse"),
        ([100, 116], "p[a] > p[b]", "rejected", "no difference or reverse"),
        ([112, 100], "p[a] > p[b]", "inconclusive", None),
        ([135, 100], "p[a] > p[b]", "supported", None),
        ([135, 100], "p[a] = p[b]", "rejected", "difference"),
        ([101, 100], "p[a] = p[b]", "supported", None),
        ([152, 150, 100], "p[a] > p[b] > p[c]", "rejected", "no difference"),
        ([150, 150, 100], "p[a] = p[b] > p[c]", "supported", None),
        ([100], "0.49 < p < 0.51", "inconclusive", None),
        ([150], "0.4 < p < 0.6", "rejected", "outside"),
    ],
)
def test_verdicts_and_their_reasons(yes, text, verdict, reason):
    found = binomial(yes, [200 - k for k in yes]).hypothesis(text)
    assert (found.verdict, found.reason) == (verdict, reason)
    assert found.sensitivity.set_index("prior_scale").loc[1, "log_bf_verdict"] == found.log_bf_verdict


def test_a_wider_prior_for_estimation_does_not_make_an_equality_win():
    frame = pd.DataFrame({"participant": 1, "condition": ["a", "b"], "yes": [118, 100], "no": [82, 100]})
    usual, wide = (
        bm.MPT(frame, equations=COIN, within="condition", priors={"mu": f"normal(0, {sd})"})
        .fit(1)
        .hypothesis("p[a] = p[b]")
        for sd in (1, 10)
    )
    assert wide.log_bf > np.log(3) and usual.verdict == wide.verdict == "inconclusive"
    assert wide.log_bf_verdict == pytest.approx(usual.log_bf_verdict, abs=0.3)


def test_the_expected_difference_is_half_the_sd_of_cohen_s_d():
    frame = examples.recognition(16, within={"c": ["a", "b"]}, between={"group": ["x", "y"]})
    people = pd.DataFrame({"participant": range(1, 17), "age": np.arange(16) ** 2})
    formulas = {"Dn": "c * group", "g": "age"}
    fit = bm.MPT(frame, covariates=people, formulas=formulas, **examples.TWO_HT).fit(1)
    (a, b, g), r = fit.draws.flat().sd.T, fit.draws.flat().correlation[:, 0]
    own = np.sqrt(a**2 + b**2 - 2 * r * a * b)
    expected = {
        "Dn[a] > Dn[b]": own,
        "2 * Dn[a] > 2 * Dn[b]": 2 * own,
        "Dn[a, x] - Dn[b, x] > Dn[a, y] - Dn[b, y]": own,
        "Dn[a, x] > Dn[a, y]": a,
        "g > 0.5": g,
        "g[age] > 0": g / people["age"].std(),
    }
    found = {text: fit.hypothesis(text, runs=0).expected_difference for text in expected}
    assert found == pytest.approx({text: sd.mean() / 2 for text, sd in expected.items()})
    with pytest.raises(bm.InputError, match="above 0"):
        fit.hypothesis("g > 0.5", expected_difference=0)


def test_the_stated_error_matches_the_spread_over_seeds():
    found = [binomial([76], [24], seed).hypothesis("p < .5") for seed in range(24)]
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
        ("p_exp * m_conf > 1", "whatever the data"),
        ("sd(p_exp) > 0.3", "lets participants differ"),
        ("log(mu_m) > 0", "undefined"),
        ("correlation(p_exp) > 0", "two values"),
        ("p_exp * (rho > 0", "Found '>'"),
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

"""Maximum likelihood's errors, intervals, tests and criteria, against closed forms."""

import json

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import bayesmeta as bm
from bayesmeta.cli import main

COIN = "t yes p\nt no 1-p\n"
TWO_COINS = "A a1 a\nA a0 1-a\nB b1 b\nB b0 1-b\n"


def coins(rows, restrict=(), **options):
    return bm.MPT(
        pd.DataFrame(rows, columns=["a1", "a0", "b1", "b0"]), equations=TWO_COINS, restrict=restrict, **options
    )


def g_test(table):
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood")


@given(st.integers(0, 200), st.integers(1, 200))
def test_a_binomial_s_error_and_profile_interval(yes, no):
    found = bm.MPT(pd.DataFrame({"yes": [yes], "no": [no]}), equations=COIN).fit_ml(intervals=True).iloc[0]
    n, p = yes + no, yes / (yes + no)

    def excess(x):
        return 2 * (stats.binom.logpmf(yes, n, p) - stats.binom.logpmf(yes, n, x)) - stats.chi2.ppf(0.95, 1)

    ends = optimize.brentq(excess, 1e-12, p) if yes else 0, optimize.brentq(excess, p, 1 - 1e-12)
    assert (found["p_lower"], found["p_upper"]) == pytest.approx(ends, abs=1e-4)
    assert found["p_se"] == pytest.approx(np.sqrt(p * (1 - p) / n) if yes else np.nan, rel=1e-4, nan_ok=True)
    assert found["df"] == 0 and np.isnan(found["p_value"])


def test_the_errors_of_d_prime_and_of_an_ordered_parameter():
    trials = pd.DataFrame(
        {"strength": ["old", "old", "new", "new"], "rating": [1, 0, 1, 0], "count": [80, 20, 45, 105]}
    )
    found, rates = bm.SDT(trials, scale=(0, 1), participant=None).fit_ml().iloc[0], np.array([0.8, 0.3])
    each = np.sqrt(rates * (1 - rates) / [100, 150]) / stats.norm.pdf(stats.norm.ppf(rates))
    assert (found["d_old_se"], found["criteria_1_se"]) == pytest.approx((np.hypot(*each), each[1]), rel=1e-4)
    ordered = coins([[3, 97, 60, 40]], "a<b").fit_ml(intervals=True).iloc[0]
    assert ordered["a_se"] == pytest.approx(np.sqrt(0.03 * 0.97 / 100), rel=1e-4) and 0 < ordered["a_lower"] < 0.03


def test_an_infinite_estimate_keeps_its_finite_limit():
    trials = pd.DataFrame({"strength": ["old", "new", "new"], "rating": [1, 1, 0], "count": [50, 20, 30]})
    found = bm.SDT(trials, scale=(0, 1), participant=None).fit_ml(intervals=True).iloc[0]
    assert np.isnan(found["d_old"]) and 1.5 < found["d_old_lower"] < 2.5 and found["d_old_upper"] == np.inf


@given(st.lists(st.lists(st.integers(1, 60), min_size=4, max_size=4), min_size=1, max_size=5))
def test_g_squared_of_a_tie_is_that_of_independence(rows):
    model = coins(rows, "a=b", accept=["totals", "copies"])
    table, fit = model.fit_ml(bootstrap=0), model.goodness_of_fit(bootstrap=0)
    exact = [g_test(np.reshape(row, (2, 2))) for row in rows]
    assert list(table["g_squared"]) == pytest.approx([each.statistic for each in exact], abs=1e-6)
    assert list(fit.frequencies["expected"]) == pytest.approx(
        np.ravel([each.expected_freq for each in exact]), abs=1e-3
    )
    assert fit.aic == pytest.approx(table["aic"].sum()) and fit.df == fit.parameters == len(rows)
    assert fit.bic == pytest.approx(len(rows) * np.log(np.sum(rows)) - 2 * fit.log_likelihood)


def test_the_bootstrap_of_sparse_cells_is_the_exact_plug_in_p():
    found, outcomes = coins([[4, 1, 1, 4]], "a=b").goodness_of_fit(bootstrap=20_000), np.arange(6)

    def statistic(x, y):
        return g_test([[x, 5 - x], [y, 5 - y]]).statistic if 0 < x + y < 10 else 0

    mass = stats.binom.pmf(outcomes, 5, 0.5)
    exact = sum(mass[x] * mass[y] for x in outcomes for y in outcomes if statistic(x, y) >= found.g_squared - 1e-6)
    assert found.p_value == pytest.approx(exact, abs=0.008) and "sparse cells" in found.sentence
    assert "approximate" in coins([[4, 1, 1, 4]], "a=b").goodness_of_fit(bootstrap=0).sentence


@pytest.mark.parametrize(("general", "restricted"), [((), "a<b"), ("a>b", "a=b")])
def test_an_order_gives_half_the_tail_of_chi_squared(general, restricted):
    rows = [[530, 470, 490, 510]]
    found = bm.compare_ml([coins(rows, general), coins(rows, restricted)])
    assert found.p_value == pytest.approx(g_test(np.reshape(rows, (2, 2))).pvalue / 2, abs=0.015)
    assert found.p_from == "bootstrap" and "order constraint" in found.sentence


def test_so_does_a_value_that_is_fixed_on_its_bound():
    counts = pd.DataFrame({"hit": [530], "miss": [470], "fa": [490], "cr": [510]})
    found = bm.compare_ml([bm.MPT(counts, equations="2ht", restrict=each) for each in ("Dn=Do", "Dn=Do=0")])
    assert found.p_value == pytest.approx(g_test([[530, 470], [490, 510]]).pvalue / 2, abs=0.015)


def test_nesting_is_judged_by_predictions():
    counts = pd.DataFrame({"b0": [30], "b1": [70], "a1": [55], "a0": [45]})
    texts = {
        "free": TWO_COINS,
        "tied": "B b0 h\nB b1 1-h\nA a0 h\nA a1 1-h",
        "half": "A a1 .5\nA a0 .5\nB b1 z\nB b0 1-z",
    }
    texts["same"] = "A a1 pnorm(x)\nA a0 1-pnorm(x)\nB b1 pnorm(x+y)\nB b0 1-pnorm(x+y)"
    found = bm.compare_ml({name: bm.MPT(counts, equations=text) for name, text in texts.items()}).tests
    pairs = {(small, large) for small in ("tied", "half") for large in ("free", "same")}
    assert set(zip(found["restricted"], found["general"], strict=True)) == pairs
    assert found["g_squared"][0] == pytest.approx(g_test([[55, 45], [70, 30]]).statistic)


def test_groups_are_pooled_apart_unless_a_formula_joins_them():
    counts = pd.DataFrame({"group": list("xxyy"), "yes": [30, 34, 20, 25], "no": [20, 16, 30, 24]})
    apart, joined, ignored = (
        bm.MPT(counts, equations=COIN, between="group"),
        bm.MPT(counts, equations=COIN, between="group", formulas={"p": "1"}),
        bm.MPT(counts.drop(columns="group"), equations=COIN),
    )
    assert list(apart.fit_ml(pool=True)["p"]) == pytest.approx([64 / 100, 45 / 99])
    exact = g_test([[64, 36], [45, 54]])
    for restricted in joined, ignored:
        found = bm.compare_ml([apart, restricted], pool=True)
        assert (found.g_squared, found.df, found.p_value) == pytest.approx((exact.statistic, 1, exact.pvalue))


def test_cells_that_share_a_value_have_their_statistics_once():
    frame = examples.recognition(3, 200, within={"c": ["a", "b"]})
    table = bm.MPT(frame, within="c", shared="Dn", **examples.TWO_HT).fit_ml()
    assert list(table["df"].fillna(-1)) == [1, -1] * 3 and table["Dn_se"][0] == table["Dn_se"][1]


@pytest.mark.parametrize(("case", "fixed"), [("bim-continuous", {"rho": 0}), ("meta-d", {"m_ratio": 1})])
def test_other_families_get_the_same_tests(case, fixed):
    frame = examples.trials(case, 3, 400)
    found = bm.compare_ml({"free": examples.model(case, frame), "fixed": examples.model(case, frame, fixed=fixed)})
    scores = found.models.set_index("model")
    assert found.df == 3 and found.g_squared == pytest.approx(-2 * scores["log_likelihood"].diff().iloc[1], abs=1e-3)
    assert found.participant_tests["g_squared"].sum() == pytest.approx(found.g_squared)
    assert scores["best_by_bic"].sum() == 3 and scores["aic_weight"].sum() == pytest.approx(1) and "fia" not in scores


def saturated(k, restrict=()):
    reached = ["*".join(["1", *(f"(1-p{j})" for j in range(i))]) for i in range(k)]
    text = "\n".join([*(f"{reached[i]}*p{i}" for i in range(k - 1)), reached[-1]])
    return bm.MPT(pd.DataFrame([np.arange(20, 20 + k)], columns=range(1, k + 1)), equations=text, restrict=restrict)


@pytest.mark.parametrize("k", [3, 4, 6, 12])
def test_the_integral_of_fia_for_a_saturated_tree(k):
    model = saturated(k)
    found, exact = bm.compare_ml([model, saturated(k, "p0=.5")]), k / 2 * np.log(np.pi) - special.gammaln(k / 2)
    row = found.models.iloc[0]
    assert row["fia_mcse"] < 0.01 and abs(row["fia_log_integral"] - exact) < 4 * row["fia_mcse"] + 1e-6
    penalty = (k - 1) / 2 * np.log(model.data.n_trials / (2 * np.pi)) + exact
    assert row["fia"] + row["log_likelihood"] == pytest.approx(penalty, abs=0.03)


def test_an_order_halves_the_integral_and_the_least_n_is_where_penalties_cross():
    rows = [[5, 5, 60, 130]]
    found = bm.compare_ml([coins(rows), coins(rows, "a<b"), coins(rows, "a=b")])
    free = np.log(np.pi**2 * np.sqrt(0.05 * 0.95))
    assert list(found.models["fia_log_integral"]) == pytest.approx([free, free - np.log(2), np.log(np.pi)], abs=0.005)
    assert found.fia_least_n == pytest.approx(2 * np.pi * (2 * np.pi / np.exp(free)) ** 2, abs=1)


def test_power_is_that_of_the_noncentral_chi_squared_and_of_simulation():
    rows, rng = [[100, 100, 100, 100]], np.random.default_rng(1)
    found = bm.power_ml(coins(rows), coins(rows, "a=b"), {"a": 0.5, "b": 0.62})
    shift, critical = g_test([[100, 100], [124, 76]]).statistic, stats.chi2.ppf(0.95, 1)
    assert (found.noncentrality, found.power) == pytest.approx((shift, stats.ncx2.sf(critical, 1, shift)), rel=1e-4)
    assert stats.ncx2.sf(critical, 1, shift * found.trials_needed / 400) == pytest.approx(0.8, abs=0.002)
    rejected = [
        g_test([[x, 200 - x], [y, 200 - y]]).pvalue < 0.05 for x, y in rng.binomial(200, [0.5, 0.62], (2000, 2))
    ]
    assert np.mean(rejected) == pytest.approx(found.power, abs=0.04)
    with pytest.raises(bm.InputError, match="general model first"):
        bm.power_ml(coins(rows, "a=b"), coins(rows))


@pytest.mark.parametrize(("sd", "verdict"), [(0, "no clear difference"), (0.5, "people differ")])
def test_estimates_side_by_side(sd, verdict):
    frame = bm.simulate("mpt", {"p": 0.6}, participants=12, trials=80, sd=sd, seed=2, equations=COIN)
    fit, counts = bm.MPT(frame, equations=COIN).fit(1), pd.crosstab(frame["participant"], frame["category"])
    found, exact, rates = fit.pooling(), stats.chi2_contingency(counts), counts["yes"] / 80
    assert found.verdict == verdict and (found.chi_squared, found.df) == pytest.approx((exact.statistic, exact.dof))
    row = found.estimates.iloc[0]
    assert list(row[["pooled", "separate", "separate_se"]]) == pytest.approx([rates.mean(), rates.mean(), rates.sem()])
    mean = special.ndtr(fit.draws.coefficient / np.sqrt(1 + fit.draws.sd**2)).mean()
    assert row["hierarchical_mean"] == pytest.approx(mean, abs=0.003)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda one: bm.compare_ml({"a": one}), "two or more models"),
        (lambda one: bm.compare_ml([one, coins([[5, 6, 8, 7]])]), "different data"),
        (lambda one: one.fit_ml(bootstrap=-1), "whole number"),
        (lambda one: one.goodness_of_fit(seed=-1), "seed"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(bm.InputError, match=message):
        call(coins([[5, 6, 7, 8]]))


def test_a_parameter_keeps_a_name_that_a_statistic_has():
    table = bm.MPT(pd.DataFrame({"yes": [3], "no": [1]}), equations="t yes df\nt no 1-df").fit_ml()
    assert (table["df"][0], table["df_"][0]) == pytest.approx((0.75, 0))


def test_the_command_line_pools_and_derives(tmp_path):
    frame, flags = examples.recognition(), ["--equations", "2ht", "--restrict", "Dn=Do", "--pool"]
    frame.to_csv(tmp_path / "trials.csv", index=False)
    model, command = bm.MPT(frame, **examples.TWO_HT), ["fit", "mpt", str(tmp_path / "trials.csv"), *flags]
    assert main([*command, "--ml", "--out", str(tmp_path / "ml")]) == 0
    pooled, summary = model.fit_ml(pool=True), pd.read_csv(tmp_path / "ml/summary.csv")
    assert list(summary.loc[0, ["mean", "sd"]]) == pytest.approx(list(pooled.loc[0, ["Dn", "Dn_se"]]))
    assert json.loads((tmp_path / "ml/result.json").read_text())["aic"] == pytest.approx(pooled["aic"][0])
    more = ["--seed", "1", "--population-mean", "--derive", "(1 - Dn) * g", "--out", str(tmp_path / "all")]
    assert main([*command, *more]) == 0
    fit, read = model.fit(1), lambda name: pd.read_csv(tmp_path / f"all/{name}.csv")
    means = list(fit.summary(population_mean=True)["mean"])
    assert list(read("summary")["mean"]) == pytest.approx(means)
    assert list(read("population_means")["mean"]) == pytest.approx(means, abs=0.005)
    assert read("derived")["mean"][0] == pytest.approx(fit.derive("(1 - Dn) * g")["mean"][0])
    assert read("pooling")["pooled"][0] == pytest.approx(pooled["Dn"][0])
    page = (tmp_path / "all/report.html").read_text()
    assert all(caption in page for caption in ("Population means", "Derived quantities", "Pooled, separate"))


@pytest.mark.parametrize(
    ("case", "restricted", "general", "df", "source"),
    [
        ("sdt", {"variance": "shared"}, {}, 1, "chi-squared"),
        ("sdt", {"variance": "equal"}, {"dual_process": True}, 2, "bootstrap"),
        ("sdt", {"variance": "equal"}, {"mixture": True}, 2, "bootstrap"),
        ("sdt-ranking", {"variance": "equal"}, {}, 1, "chi-squared"),
        ("mpt", {}, {"restrict": ["D1=D3", "d1=d2", "a=g"]}, 1, "chi-squared"),
        ("mpt", {}, {"restrict": ["D1=D2=D3", "d1=d2"]}, 1, "chi-squared"),
        ("meta-d", {}, {"response_specific": True}, 1, "chi-squared"),
    ],
)
def test_familiar_models_are_found_to_be_nested(case, restricted, general, df, source):
    frame = examples.trials(case, 1, 20_000)
    found = bm.compare_ml([examples.model(case, frame, **each) for each in (general, restricted)])
    assert found.tests[["restricted", "df", "p_from"]].to_numpy().tolist() == [["model 2", df, source]]

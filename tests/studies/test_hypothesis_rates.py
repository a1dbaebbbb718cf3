"""How often a hypothesis gets each verdict, with no true difference and with one that a t-test finds in 80%."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import ndtr

import bayesmeta as bm

pytestmark = pytest.mark.study

STUDIES, SIZES = 200, (20, 30, 40)
META_D = {"d_prime": 1.5, "criterion": 0, "criteria_s1": [0.5, 1], "criteria_s2": [0.5, 1]}
# The parameter, its natural value at a distance from the centre, other values, options, trials, the factor's role.
DESIGNS = {
    "mpt": ("Dn", ndtr, {"g": 0.5}, examples.TWO_HT, 60, "within"),
    "bim": ("p_exp", ndtr, {"m_conf": 0.5, "mu_m": 0, "rho": 0.4}, {"scale": (1, 5)}, 40, "within"),
    "meta-d": ("m_ratio", lambda t: 0.8 + t, META_D, {"scale": (1, 3)}, 200, "between"),
}


def study(name, people, difference, seed):
    parameter, natural, others, options, trials, role = DESIGNS[name]
    values = {parameter: {"a": float(natural(-difference / 2)), "b": float(natural(difference / 2))}} | others
    frame = bm.simulate(
        name, values, participants=people, trials=trials, sd=0.3, seed=seed, **{role: {"c": ["a", "b"]}}, **options
    )
    return bm.Model(frame, family=name, **{role: "c"}, **options)


def t_test(name, model):
    """One-sided, on the participants' maximum-likelihood estimates."""
    table = model.fit_ml().pivot(index="participant", columns="cell", values=DESIGNS[name][0])
    test = stats.ttest_rel if DESIGNS[name][-1] == "within" else stats.ttest_ind
    return test(table["b"], table["a"], alternative="greater", nan_policy="omit")


def difference_found_in_80_percent(name, people):
    df = people - (1 if DESIGNS[name][-1] == "within" else 2)
    needed = optimize.brentq(lambda shift: stats.nct.sf(stats.t.ppf(0.95, df), df, shift) - 0.8, 1, 5)
    difference = 0.3
    for seed, many in enumerate((1000, 8000)):
        difference *= needed / (t_test(name, study(name, many, difference, seed)).statistic * np.sqrt(people / many))
    return difference


def verdict(fit, text):
    """Extra runs only make a bound precise, so they are spent only where the bound leaves the verdict open."""
    found = fit.hypothesis(text, runs=0)
    return (fit.hypothesis(text) if found.verdict == "inconclusive" and found.verdict_bound else found).verdict


@pytest.mark.parametrize("is_true", [True, False])
@pytest.mark.parametrize("name", DESIGNS)
def test_error_rates(name, is_true):
    differences = [difference_found_in_80_percent(name, people) if is_true else 0 for people in SIZES]
    parameter, rows = DESIGNS[name][0], []
    for number in range(STUDIES):
        model = study(name, SIZES[number % 3], differences[number % 3], 1000 * (1 + is_true) + number)
        fit = model.fit(number)
        order, equality = (verdict(fit, f"{parameter}[b] {sign} {parameter}[a]") for sign in ">=")
        rows.append((t_test(name, model).pvalue < 0.05, order, equality, fit.converged))
    table = pd.DataFrame(rows, columns=["t_test", "order", "equality", "converged"])
    order, equality = (table[column].value_counts(normalize=True).to_dict() for column in ("order", "equality"))
    print(f"\n{name}, differences {np.round(differences, 2)}: t-test {table['t_test'].mean():.1%}, order {order},")
    print(f"  equality {equality}, converged {table['converged'].mean():.1%}", flush=True)
    if is_true:
        assert order["supported"] >= 0.65 and order.get("rejected", 0) <= 0.05 and equality.get("supported", 0) <= 0.1
    else:
        assert order.get("supported", 0) <= 0.05 and equality.get("rejected", 0) <= 0.05


@pytest.mark.study
def test_hypotheses_on_functions_find_no_effect_that_is_not_there():
    """Dn is the same in both conditions, its difference from g is as stated, and the two do not correlate."""
    texts = ["Dn[a] * g > Dn[b] * g", "Dn - g > 0.1", "correlation(Dn, g) > 0", "sd(Dn[a]) > sd(Dn[b])"]
    claims = []
    for seed in range(100):
        frame = examples.recognition(24, 100, seed, truth={"Dn": 0.6, "g": 0.5}, within={"c": ["a", "b"]})
        fit = bm.MPT(frame, within="c", shared="g", **examples.TWO_HT).fit(seed)
        claims.append([fit.hypothesis(text, runs=0).verdict == "supported" for text in texts])
    print(dict(zip(texts, np.mean(claims, axis=0), strict=True)))
    assert np.mean(claims, axis=0).max() <= 0.08

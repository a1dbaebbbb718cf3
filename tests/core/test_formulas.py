"""Covariates, items and correlations."""

import contextlib

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, ndtri

import bayesmeta as bm
from bayesmeta.design.formula import Varying, parse_formula
from bayesmeta.families.base import trial_table


def crossed(case, parameter, people, items, repeats=1):
    """Each person sees each item. In truth: 0.4 for condition b, -0.02 per year, and an item SD of 0.4."""
    family, rng = examples.family(case), np.random.default_rng(4)
    person, item = np.divmod(np.arange(people * items), items)
    age, effect, condition = rng.uniform(20, 70, people), rng.normal(0, 0.4, items), (person + item) % 2
    effect *= 0.4 / effect.std(ddof=1)
    t = examples.centre(family) + rng.normal(0, 0.25, (people, len(family.elements)))[person]
    t[:, family.elements.index(parameter)] += 0.4 * condition - 0.02 * (age[person] - 45) + effect[item]
    trials = repeats * np.eye(len(family.trees), dtype=int)[rng.integers(len(family.trees), size=len(t))]
    units = pd.DataFrame(
        {"participant": person, "item": item, "condition": np.array(["a", "b"])[condition], "age": age[person]}
    )
    return trial_table(family, units, family.simulate(t, trials, rng), rng), effect


@pytest.mark.parametrize(
    ("case", "parameter", "people", "items", "repeats"),
    [
        ("mpt", "b", 16, 12, 20),
        pytest.param("bim-continuous", "m_conf", 60, 40, 1, marks=pytest.mark.study),
        pytest.param("mpt", "b", 60, 40, 1, marks=pytest.mark.study),
    ],
)
def test_a_crossed_design_recovers_its_effects_and_item_sd(case, parameter, people, items, repeats):
    frame, effect = crossed(case, parameter, people, items, repeats)
    formulas = {parameter: "condition * age + (1 | item)"}
    fit = examples.model(case, frame, formulas=formulas).fit(seed=1)
    effects = fit.effects().query("parameter == @parameter").set_index("term")
    item_sd = fit.standard_deviations().query("over == 'item'").iloc[0]
    print(case, fit.convergence, effects, item_sd, sep="\n")
    assert fit.converged and fit.model.data.roles.within == ("condition",)
    for term, truth in {"condition (b - a)": 0.4, "age": -0.02, "condition (b - a):age": 0}.items():
        assert abs(effects.loc[term, "mean"] - truth) < 3 * effects.loc[term, "sd"]
    assert effects.loc["condition (b - a)", "lower"] > 0 and item_sd["lower"] < 0.4 < item_sd["upper"]
    assert np.corrcoef(fit.items()["mean"], effect)[0, 1] > 0.7


def test_a_shuffled_second_table_gives_the_same_answer_and_correlations():
    rng = np.random.default_rng(1)
    people = pd.DataFrame(
        {"participant": [f"s{k}" for k in range(40)], "age": rng.normal(50, 10, 40), "span": rng.normal(size=40)}
    )
    p = ndtr(0.05 * (people["age"] - 50) + 0.4 * people["span"])
    counts = people[["participant"]].assign(yes=rng.binomial(200, p)).eval("no = 200 - yes")
    options = {"equations": "t yes p\nt no 1-p\n", "formulas": {"p": "age"}}
    joined = bm.MPT(
        counts, covariates=people.sample(frac=1, random_state=1), correlate_with=["age", "span"], **options
    ).fit(seed=1)
    inline = bm.MPT(counts.merge(people), **options).fit(seed=1)
    pd.testing.assert_frame_equal(joined.effects(), inline.effects())
    assert joined.hypothesis("p[age] > 0.02", runs=0).verdict == "supported"
    found = joined.correlations().set_index("second")
    pd.testing.assert_frame_equal(found, inline.correlations(people).set_index("second"))
    for name in ("age", "span"):
        sample = np.corrcoef(ndtri((counts["yes"] + 0.5) / 201), people[name])[0, 1]
        assert found.loc[name, "mean"] == pytest.approx(sample, abs=0.05)
        assert np.diff(np.arctanh(found.loc[name, ["lower", "upper"]].astype(float))) > 0.95 * 2 * 1.96 / np.sqrt(37)


def test_trait_correlations_are_recovered():
    frame = examples.recognition(60, 400, sd=0.5, stability=0.8, within={"condition": ["a", "b"]})
    found = (
        bm.MPT(frame, within="condition", **examples.TWO_HT).fit(seed=1).correlations().set_index(["first", "second"])
    )
    truth = np.array([0.8 * (first[0] == second[0]) for first, second in found.index])
    assert (np.abs(found["mean"] - truth) < 3 * found["sd"]).all() and (found["sd"] < 0.15).all()


def test_terms_expand_as_in_r():
    found = parse_formula("~ 1 + (a + b) * `c d` + a:b + (1 | item)")
    assert set(map(frozenset, found.terms)) == set(
        map(frozenset, ["a", "b", ["c d"], ["a", "c d"], ["b", "c d"], "ab"])
    )
    assert found.varying == (Varying(((),), ("item",)),)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(x | g)", [(["", "x"], "g", True)]),
        ("(1 + x * y || g)", [(["", "x", "y", "xy"], "g", False)]),
        ("(0 + x | g) + (x - 1 | h) + (x + 0 | i) + (-1 + x | j)", [(["x"], group, True) for group in "ghij"]),
        ("(1 | a / b / c)", [([""], group, True) for group in ("a", "ab", "abc")]),
        ("((x + y):z | a:b)", [(["", "xz", "yz"], "ab", True)]),
    ],
)
def test_random_effects_are_read_as_in_lme4(text, expected):
    found = parse_formula(text).varying
    assert [(list(map("".join, part.terms)), "".join(part.group), part.correlated) for part in found] == expected


@pytest.mark.parametrize(
    "text",
    [
        "1 | item",
        "log(age)",
        "age - 1",
        "0 + age",
        "(0 | item)",
        "(1 | a + b)",
        "age * (1 | item)",
        "__import__('os').system('x')",
        "a +",
        "",
        "a" * 600,
    ],
)
def test_what_cannot_be_fitted_is_refused_and_never_dropped(text):
    with pytest.raises(bm.InputError, match="Cannot read the formula"):
        parse_formula(text)


@given(st.text("ab10|()+*:/- `", max_size=20))
def test_every_name_in_an_accepted_formula_is_used(text):
    with contextlib.suppress(bm.InputError):
        found = parse_formula(text)
        assert set(text) & set("ab") <= set("".join(found.columns))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("condition:age", r"Write condition \* age"),
        ("age + years", "cannot be told apart"),
        ("height", "no column 'height'"),
        ("(age | participant)", "one value for each participant"),
        ("(1 | item) + (condition | item)", "cannot be told apart"),
        ("(condition | item:condition)", "one value for each item:condition"),
        ("(1 | item / participant)", "one id appears under two of its levels"),
        ("condition + (1 | condition)", "two roles"),
    ],
)
def test_formulas_that_the_data_cannot_support(formula, message):
    frame = crossed("bim", "m_conf", 6, 4)[0].eval("years = 2 * age")
    with pytest.raises(bm.InputError, match=message):
        examples.model("bim", frame, formulas={"m_conf": formula})


def test_where_nobody_differs_a_covariate_has_nothing_to_correlate_with():
    frame = examples.recognition(6).eval("age = participant ** 0.5")
    fit = bm.MPT(frame, common=["Dn", "g"], formulas={"Dn": "age"}, **examples.TWO_HT).fit(1)
    assert fit.converged and fit.correlations().empty and "age" in set(fit.effects()["term"])

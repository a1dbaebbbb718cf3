"""SDT and 2HT for recognition ratings, against their equations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import bayesmeta as bm
from bayesmeta.data.files import read_table
from bayesmeta.families.gradients import slopes
from bayesmeta.families.sdt import SignalDetection
from bayesmeta.families.two_high_threshold import TwoThresholds

CRITERIA = np.array([-0.9, -0.2, 0.3, 0.8, 1.9])
DISTRIBUTIONS = {"gaussian": stats.norm, "logistic": stats.logistic, "gumbel": stats.gumbel_l}
BOTH = ("weak", "strong")


def predictions(family, **values):
    """Each tree's probabilities, by name."""
    t = np.concatenate([family.linear(p.name, values[p.name]) for p in family.parameters])
    return dict(zip(family.trees, family.probabilities(t).reshape(len(family.trees), -1), strict=True))


def cells(cdf):
    return np.diff([0, *cdf, 1])


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("variance", "sigmas"), [("equal", (1, 1)), ("shared", (1.2, 1.2)), ("unequal", (1.1, 1.5))])
@pytest.mark.parametrize("dual_process", [False, True])
def test_old_new_sdt(distribution, variance, sigmas, dual_process):
    options = {"distribution": distribution, "variance": variance, "dual_process": dual_process}
    values = {"d_weak": 0.7, "d_strong": 1.6, "sigma": 1.2, "sigma_weak": 1.1, "sigma_strong": 1.5}
    values |= {"r_weak": 0.1, "r_strong": 0.4, "criteria": CRITERIA}
    found = predictions(SignalDetection(scale=(1, 6), classes=BOTH, **options), **values)
    cdf = DISTRIBUTIONS[distribution].cdf
    assert found["new"] == pytest.approx(cells(cdf(CRITERIA)))
    for name, sigma in zip(BOTH, sigmas, strict=True):
        familiar = 1 - values[f"r_{name}"] * dual_process
        assert found[name] == pytest.approx(cells(familiar * cdf(CRITERIA, values[f"d_{name}"], sigma)))


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("r", [0, 0.3])
def test_two_alternative_sdt_rates_the_difference_of_two_items(distribution, r):
    family = SignalDetection(scale=(1, 6), target="target", distribution=distribution, dual_process=r > 0)
    found, item = predictions(family, d_old=1.1, r_old=r, criteria=CRITERIA), DISTRIBUTIONS[distribution]
    x, edges = np.linspace(-30, 30, 3001), CRITERIA * (np.sqrt(2) if distribution == "gaussian" else 1)
    for tree, gap, recollected in (("old left", -1.1, r), ("old right", 1.1, r), ("new", 0, 0)):
        cdf = integrate.simpson(item.pdf(x) * item.cdf(x + edges[:, None] - gap), x=x)
        cdf = item.cdf(edges - gap) if distribution == "logistic" else cdf
        assert found[tree] == pytest.approx(cells((1 - recollected) * cdf + recollected * (gap < 0)), abs=1e-8)


def test_yes_no_sdt_gives_the_textbook_estimates():
    frame = pd.DataFrame({"strength": ["old", "old", "new", "new"], "rating": [1, 0, 1, 0], "count": [80, 20, 30, 70]})
    row = bm.SDT(frame, participant=None, scale=(0, 1)).fit_ml().iloc[0]
    hit, false_alarm = stats.norm.ppf([0.8, 0.3])
    assert (row["d_old"], row["criteria_1"]) == pytest.approx((hit - false_alarm, -false_alarm), abs=1e-4)
    with pytest.raises(bm.InputError, match="d_old, sigma_old trade off"):
        bm.SDT(frame, participant=None, scale=(0, 1), variance="unequal")


def flat(points, classes, two_alternative=False):
    """One trial of every kind, as counts."""
    columns = {"strength": [*classes, *["new"] * (not two_alternative)], "rating": range(1, points + 1)}
    columns |= {"target": ["left", "right"]} if two_alternative else {}
    every = pd.MultiIndex.from_product(columns.values(), names=columns)
    return every.to_frame(index=False).assign(participant=1, count=1)


def test_two_high_threshold_equations():
    values = {"detect_weak": 0.3, "detect_strong": 0.6, "detect_new": 0.2, "guess": 0.4, "guess_middle": 0.1}
    values |= {"sure_old_1": 0.9, "sure_new_1": 0.7, "guess_old_1": 0.25, "guess_new_1": 0.35}
    guess = np.array([0.9 * 0.6 * 0.35, 0.9 * 0.6 * 0.65, 0.1, 0.9 * 0.4 * 0.75, 0.9 * 0.4 * 0.25])
    old, new = np.array([0, 0, 0, 0.1, 0.9]), np.array([0.7, 0.3, 0, 0, 0])
    found = predictions(TwoThresholds(scale=(1, 5), classes=BOTH), **values)
    assert found["weak"] == pytest.approx(0.3 * old + 0.7 * guess)
    assert found["strong"] == pytest.approx(0.6 * old + 0.4 * guess)
    assert found["new"] == pytest.approx(0.2 * new + 0.8 * guess)
    found = predictions(TwoThresholds(scale=(1, 5), classes=BOTH, target="target"), **values)
    assert found["weak left"] == pytest.approx(0.3 * old[::-1] + 0.7 * guess)
    assert found["strong right"] == pytest.approx(0.6 * old + 0.4 * guess)
    assert found["new"] == pytest.approx(guess)


@pytest.mark.parametrize("points", [3, 4, 6, 7, 12])
@pytest.mark.parametrize("two_alternative", [False, True])
def test_errors_are_conditionally_independent_of_strength(points, two_alternative):
    classes = ["a", "b", "c"]
    family = bm.TwoHighThreshold(flat(points, classes, two_alternative), scale=(1, points)).family
    t = np.random.default_rng(points).normal(size=len(family.elements))
    values = family.natural(t)
    found = predictions(family, **values)
    for side in (" left", " right") if two_alternative else ("",):
        wrong = slice(points // 2, None) if side == " left" else slice((points + 1) // 2)
        guesses = [found[name + side][wrong] / (1 - values[f"detect_{name}"]) for name in classes]
        assert np.array(guesses[1:]) == pytest.approx(np.array(guesses[:-1]))


@pytest.mark.parametrize(
    ("points", "classes", "two_alternative", "parameters"),
    [
        (2, ["old"], False, 2),
        (3, ["old"], False, 3),
        (4, ["old"], False, 6),
        (6, ["old"], False, 10),
        (4, BOTH, False, 8),
        (7, BOTH, False, 13),
        (2, ["old"], True, 2),
        (2, BOTH, True, 3),
        (6, ["old"], True, 8),
    ],
)
def test_two_high_threshold_has_full_rank(points, classes, two_alternative, parameters):
    family = bm.TwoHighThreshold(flat(points, classes, two_alternative), scale=(1, points)).family
    jacobian = slopes(family.probabilities, np.random.default_rng(0).normal(size=parameters))
    assert len(family.elements) == np.linalg.matrix_rank(jacobian, tol=1e-7) == parameters


def test_yes_no_thresholds_with_two_classes_need_a_restriction():
    with pytest.raises(bm.InputError, match=r"detect_new.*trade off"):
        bm.TwoHighThreshold(flat(2, BOTH), scale=(1, 2))
    assert len(bm.TwoHighThreshold(flat(2, BOTH), scale=(1, 2), restrict="guess=.5").family.elements) == 3


def test_one_class_says_that_its_thresholds_are_tied():
    model = bm.TwoHighThreshold(flat(6, ["old"]), scale=(1, 6))
    assert any("detect_new=detect_old" in note for note in model.family.notes(model.data))


@pytest.mark.parametrize("kind", [bm.SDT, bm.TwoHighThreshold])
@pytest.mark.parametrize("two_alternative", [False, True])
def test_a_reversed_scale_is_refused_with_a_remedy_that_works(experiment, kind, two_alternative):
    frame = experiment("sdt", 2, people=8, two_alternative=two_alternative)
    mirrored = frame.assign(rating=7 - frame["rating"])
    with pytest.raises(bm.InputError, match="--reverse"):
        kind(mirrored, scale=(1, 6))
    turned = kind(mirrored, scale=(1, 6), reverse=True).observed()
    turned["category"] = [f"{label[:-1]}{7 - int(label[-1])}" for label in turned["category"]]
    assert turned.equals(kind(frame, scale=(1, 6)).observed())


@given(
    low=st.sampled_from([-3, 0, 0.5, 1]),
    span=st.integers(1, 30),
    levels=st.none() | st.integers(2, 12),
    reverse=st.booleans(),
    sides=st.sampled_from([{"target": ""}, {"target": "side"}, {"target": "side", "right": "left"}]),
)
def test_read_inverts_write(low, span, levels, reverse, sides):
    levels = min(levels or 6, span + 1) if levels or span > 20 or low % 1 else None
    family = SignalDetection(scale=(low, low + span), levels=levels, reverse=reverse, classes=BOTH, **sides)
    category = np.arange(len(family.categories))
    table = read_table(pd.DataFrame(family.write(category, 0.0 * category)))
    assert family.read(table, None).category.tolist() == category.tolist()

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

import bayesmeta as bm
from bayesmeta.families.base import trial_table

USUAL = [52, 32, 35, 37, 26, 12, 4, 2], [2, 5, 15, 22, 33, 38, 40, 45]
BIASED = [70, 41, 30, 22, 14, 9, 3, 3], [14, 19, 25, 30, 21, 26, 22, 39]
CHANCE = [0, 0, 5, 1], [0, 0, 0, 6]


def reference(counts, rule, specific):
    """Maniscalco and Lau's fit, in meta-d′ itself: d′, C, meta-d′ by response, and the whole log-likelihood."""
    counts = np.array(counts, float)
    levels = counts.shape[1] // 2
    said = counts.reshape(2, 2, levels).sum(axis=2)
    rates = said / said.sum(axis=1, keepdims=True)
    alarms, hits = ndtri(rates[:, 1])
    d, c = hits - alarms, -(hits + alarms) / 2

    def loss(x):
        total = 0
        for response, steps in enumerate(np.exp(x[2:]).reshape(2, -1).cumsum(axis=1)):
            meta = x[response if specific else 0]
            centre = c * meta / d if rule == "scaled" else c
            edges = centre + (np.array([0, *steps, np.inf]) if response else -np.array([np.inf, *steps[::-1], 0]))
            p = np.diff(ndtr(edges - np.array([[-meta / 2], [meta / 2]])))
            total -= np.sum(np.split(counts, 2, axis=1)[response] * np.log(p / p.sum(axis=1, keepdims=True)))
        return total

    found = minimize(loss, np.append([d, d], np.full(2 * levels - 2, -0.7)))
    return d, c, found.x[: 1 + specific], np.sum(said * np.log(rates)) - found.fun


@pytest.mark.parametrize("specific", [False, True])
@pytest.mark.parametrize("rule", ["scaled", "fixed"])
@pytest.mark.parametrize("counts", [USUAL, BIASED, BIASED[::-1]], ids=["usual", "biased", "below chance"])
def test_estimates_match_an_independent_fit(counts, rule, specific):
    options = {"criterion_rule": rule, "response_specific": specific, "check_coding": False}
    found = bm.MetaD.from_counts(*counts, **options).fit_ml().iloc[0][:"at_bound"]
    d, c, meta, log_likelihood = reference(counts, rule, specific)
    assert [found["d_prime"], found["criterion"], found["log_likelihood"]] == pytest.approx([d, c, log_likelihood])
    assert found.filter(like="meta_d").tolist() == pytest.approx(meta, abs=1e-4)
    assert found.filter(like="m_ratio").tolist() == pytest.approx(meta / d, abs=1e-4)


def test_the_padded_example_gives_its_known_values():
    found = bm.MetaD.from_counts(*USUAL, padding=True).fit_ml().iloc[0]
    assert [found["d_prime"], found["meta_d"]] == pytest.approx([1.535, 1.634], abs=0.0005)


@pytest.mark.parametrize("padding", [False, True])
def test_a_person_at_chance_has_no_m_ratio(padding):
    found = bm.MetaD.from_counts(*CHANCE, padding=padding).fit_ml().iloc[0]
    assert found["d_prime"] == 0 and found[["m_ratio", "meta_d"]].isna().all()


def test_a_person_at_chance_is_named_and_the_group_survives():
    rng, p = np.random.default_rng(1), np.array([0.45, 0.3, 0.18, 0.07])
    first, second = (
        np.vstack([rng.multinomial(80, own, 12), odd]) for own, odd in zip((p, p[::-1]), CHANCE, strict=True)
    )
    design = pd.DataFrame({"participant": [*"abcdefghijkl", "guesser"]})
    fit = bm.MetaD.from_counts(first, second, design).fit(seed=1)
    ratios = fit.participants().set_index("participant")["m_ratio"]
    assert fit.converged and list(ratios.index[ratios.isna()]) == ["guesser"] and "guesser" in repr(fit)
    group = fit.summary().set_index("parameter").loc["meta_d"]
    assert group["lower"] < reference([p, p[::-1]], "scaled", False)[2][0] < group["upper"]


def test_unused_levels_are_kept_and_their_bounds_flagged():
    counts = np.array([[0, 2, 16, 7, 0, 0, 0, 0, 10, 15, 4, 0], [0, 0, 0, 3, 1, 0, 0, 0, 10, 22, 18, 0]])
    model = bm.MetaD.from_counts(*counts)
    found = model.fit_ml().iloc[0]
    assert model.family.n_levels == 6
    used = np.pad(counts[:, counts.any(axis=0)], ((0, 0), (0, 1)))
    assert found["meta_d"] == pytest.approx(reference(used + 1e-6, "scaled", False)[2][0], abs=1e-3)
    assert found["at_bound"] == "criteria_s1_1 criteria_s1_5 criteria_s2_1 criteria_s2_2 criteria_s2_5"


def test_perfect_confidence_is_flagged():
    assert "m_ratio" in bm.MetaD.from_counts([20, 0, 12, 0], [0, 12, 0, 20]).fit_ml().loc[0, "at_bound"]


def test_a_response_that_is_never_wrong_says_nothing_of_its_m_ratio():
    counts = [30, 20, 9, 3], [0, 0, 25, 35]
    apart = bm.MetaD.from_counts(*counts, response_specific=True).fit_ml().iloc[0]
    assert np.isnan(apart["m_ratio_s1"]) and np.isnan(apart["meta_d_s1"])
    assert bm.MetaD.from_counts(*counts).fit_ml().loc[0, "m_ratio"] == pytest.approx(apart["m_ratio_s2"], abs=1e-3)
    assert np.isnan(bm.MetaD.from_counts([30, 20, 0, 0], [0, 0, 25, 35]).fit_ml().loc[0, "meta_d"])


def test_one_trial_lands_in_the_first_cell():
    trial = pd.DataFrame({"participant": ["p"], "stimulus": ["S1"], "response": ["S1"], "confidence": [3]})
    first, second, _ = bm.MetaD(trial, scale=(1, 3)).to_counts()
    assert first.tolist() == [[1, 0, 0, 0, 0, 0]] and not second.any()


@settings(max_examples=15)
@given(st.integers(2, 5).flatmap(lambda k: arrays(int, (2, 3, 2 * k), elements=st.integers(0, 4))))
def test_counts_to_trials_and_back_lose_nothing(counts):
    counts[1, :, 0] += 1
    model = bm.MetaD.from_counts(*counts)
    people = model.data.participants
    trials = trial_table(model.family, people, model.data.observations, np.random.default_rng(1))
    first, second, labels = bm.MetaD(trials, scale=model.family.scale).to_counts()
    assert np.array_equal([first, second], counts) and list(labels["participant"]) == ["1", "2", "3"]


def test_count_vectors_take_a_design():
    design = pd.DataFrame({"participant": ["s10", "s10", "s2", "s2"], "task": ["b", "a", "a", "b"]}, index=[7, 5, 3, 1])
    counts = np.array([USUAL, BIASED, USUAL, BIASED]).swapaxes(0, 1)
    first, _, labels = bm.MetaD.from_counts(*counts, design, within="task").to_counts()
    assert labels.to_numpy().tolist() == [["s2", "a"], ["s2", "b"], ["s10", "a"], ["s10", "b"]]
    assert np.array_equal(first, counts[0, [2, 3, 1, 0]])


def test_ratings_off_the_scale_are_named():
    trials = pd.DataFrame({"participant": 1, "stimulus": [0, 1, 0, 1], "response": 1, "confidence": [3, 2, 0, 1]})
    with pytest.raises(bm.InputError, match=r"(?s)outside the scale of 1 to 4.*2"):
        bm.MetaD(trials, scale=(1, 4))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ([1, 2, 3, 4], [1, 2, 3, 4, 5, 6], "same length"),
        ([[1, 2, 3, 4], [1, 2]], [[1, 2, 3, 4], [1, 2]], "same length"),
        ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5], "even length"),
        ([1, 2], [1, 2], "4 or more"),
        ([1.25, 2.25, 3.25, 4.25], [1, 2, 3, 4], "padding=True"),
        ([1, -2, 3, 4], [1, 2, 3, 4], "-2"),
        ([1, np.nan, 3, 4], [1, 2, 3, 4], "count"),
    ],
)
def test_bad_count_vectors_are_refused(first, second, message):
    with pytest.raises(bm.InputError, match=message):
        bm.MetaD.from_counts(first, second)


def test_a_cell_with_one_stimulus_is_named():
    frame = examples.trials("meta-d", within={"condition": ["a", "b"]})
    assert "Only one stimulus" not in repr(examples.model("meta-d", frame, within="condition"))
    model = examples.model("meta-d", frame.query("condition == 'a' or stimulus == 1"), within="condition")
    assert "Only one stimulus was shown in 'b'." in repr(model)

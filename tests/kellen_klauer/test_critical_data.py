"""The critical tests' tree, coding, screening and descriptive tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayesmeta as bm
from bayesmeta.critical_test.confidence_test import ConfidenceTest
from bayesmeta.critical_test.ranking_test import RankTest
from bayesmeta.data.files import read_table
from bayesmeta.evidence.ladder import Ladder


def counts(weak, strong, participant=1, **columns):
    """One participant's counts of the ratings 1, 2 and so on."""
    return pd.DataFrame(
        {
            "participant": participant,
            "strength": np.repeat(["weak", "strong"], len(weak)),
            "rating": np.tile(np.arange(1, len(weak) + 1), 2),
            "count": [*weak, *strong],
            **columns,
        }
    )


def tally(frame, **options):
    """Per participant: weak errors, strong errors, weak hits and strong hits."""
    return bm.CriticalTest(frame, screen=False, count="count", **options).data.tally[:, :-2].tolist()


@pytest.mark.parametrize("levels", [2, 3, 4, 5])
@given(data=st.data())
def test_tree_is_a_chain_of_conditional_shares(levels, data):
    family = ConfidenceTest(scale=(1, 2 * levels))
    values = np.array(data.draw(st.lists(st.floats(0.01, 0.99), min_size=2 * levels - 2, max_size=2 * levels - 2)))
    theta, delta = values.reshape(2, -1)
    expected = [np.diff([0, *np.cumprod(own[::-1])[::-1], 1]) for own in (theta, theta * delta)]
    assert family.probabilities(stats.norm.ppf(values)) == pytest.approx(np.concatenate(expected), rel=1e-8)


def test_the_library_tree_has_the_same_likelihood():
    test = bm.CriticalTest(counts([2, 3, 5, 0, 0, 9], [1, 4, 7, 0, 0, 9]), scale=(1, 6), screen=False)
    tree = bm.MPT(
        pd.DataFrame([[2, 3, 5, 1, 4, 7]], columns=["w1", "w2", "w3", "s1", "s2", "s3"]), equations="critical_test"
    )
    values = {"theta_12": 0.3, "theta_23": 0.6, "delta_12": 0.9, "delta_23": 0.7}
    assert test.family.kernel is tree.family.kernel
    assert test.log_likelihood(**values).sum() == pytest.approx(tree.log_likelihood(**values).sum())


def test_two_alternative_errors_are_folded():
    right = counts([1, 2, 3, 4, 5, 6], [0, 1, 2, 7, 8, 9], target="right")
    left = counts([9, 9, 9, 30, 20, 10], [8, 8, 8, 60, 50, 40], target="left")
    both, expected = pd.concat([right, left]), [[11, 22, 33, 40, 51, 62, 42, 48]]
    assert tally(both, scale=(1, 6)) == expected
    assert tally(both.replace({"right": "top", "left": "bottom"}), scale=(1, 6), right="top") == expected
    assert tally(both.assign(rating=7 - both["rating"]), scale=(1, 6), reverse=True) == expected


def test_studies_may_differ_in_task_and_scale():
    frame = pd.concat(
        [
            counts([1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1], study="a"),
            counts(range(1, 9), range(11, 19), study="b", target="left"),
            counts(range(1, 11), range(11, 21), study="c", target="right"),
        ]
    )
    assert tally(frame, scale={"a": (1, 6), "b": (1, 8), "c": (1, 10)}) == [
        [1, 2, 3, 6, 5, 4, 15, 6],
        [15, 6, 5, 35, 16, 15, 10, 50],
        [6, 4, 5, 36, 14, 15, 40, 90],
    ]
    with pytest.raises(bm.InputError, match="scale for the study 'c'"):
        tally(frame, scale={"a": (1, 6), "b": (1, 8)})
    with pytest.raises(bm.InputError, match="where the target was"):
        tally(frame.drop(columns="study"), scale=(1, 10))


def test_collapsing_merges_the_most_extreme_levels():
    frame = counts(range(1, 9), range(11, 19))
    assert tally(frame, scale=(1, 8)) == [[1, 2, 3, 4, 11, 12, 13, 14, 26, 66]]
    assert tally(frame, scale=(1, 8), error_levels=2) == [[6, 4, 36, 14, 26, 66]]
    assert tally(frame, scale=(1, 8), levels=4) == [[3, 7, 23, 27, 26, 66]]


@pytest.mark.parametrize(("target", "expected"), [("right", [1, 2, 6, 7, 12, 27]), ("left", [5, 4, 10, 9, 6, 21])])
def test_the_middle_of_an_odd_scale_is_no_error(target, expected):
    assert tally(counts(range(1, 6), range(6, 11), target=target), scale=(1, 5)) == [expected]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scale": (1, 3)}, "two or more levels"),
        ({"scale": (1, 6), "error_levels": 4}, "error_levels is 4"),
        ({"scale": (0, 100)}, "--levels"),
        ({"scale": (1, 6), "weak": "once"}, "no label 'once'"),
        ({"scale": (1, 6), "weak": "strong"}, "different labels"),
        ({"scale": (1, 6), "epsilon": 1}, "epsilon"),
        ({"scale": {"a": (1, 6)}}, "--study"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(bm.InputError, match=message):
        tally(counts([1] * 6, [1] * 6), **options)


@given(st.lists(st.integers(1, 60), min_size=4, max_size=4))
def test_screening_is_the_one_sided_likelihood_ratio_test(cells):
    weak_errors, weak_hits, strong_errors, strong_hits = cells
    g2 = stats.chi2_contingency(np.reshape(cells, (2, 2)), correction=False, lambda_="log-likelihood").statistic
    row = np.array([[weak_errors, 0, 0, strong_errors, weak_hits, strong_hits, 7, 3]], float)
    out = ConfidenceTest(scale=(1, 4)).exclusions(row)["no significant strength effect"][0]
    assert out != (g2 > 2.71 and strong_hits * weak_errors > weak_hits * strong_errors)


def test_screening_says_who_is_left_out_and_why():
    weak = [10, 10, 10, 10]
    people = [counts(weak, strong, name) for name, strong in (("a", [1, 2, 9, 28]), ("b", weak), ("c", [0, 0, 9, 31]))]
    model = bm.CriticalTest(pd.concat(people), scale=(1, 4))
    assert model.data.left_out()[["participant", "reason"]].to_numpy().tolist() == [
        ["b", "no significant strength effect"],
        ["c", "no error on a strong item"],
    ]
    assert model.describe()["screening"][["participants", "diagnostic", "fitted"]].to_numpy().tolist() == [[3, 2, 1]]


def test_descriptive_tables_match_the_raw_counts(experiment):
    frame = experiment("sdt", 0)
    n = frame.pivot_table("count", "participant", ["strength", "rating"], fill_value=0)
    theta = {name: n[name][[1, 2]].sum(axis=1) / n[name][[1, 2, 3]].sum(axis=1) for name in ("weak", "strong")}
    gain = (n["strong"][[4, 5, 6]].sum(axis=1) / 60 - n["weak"][[4, 5, 6]].sum(axis=1) / 60).to_numpy()
    difference = (theta["weak"] - theta["strong"]).to_numpy()
    tables = bm.CriticalTest(frame, scale=(1, 6)).describe()
    assert tables["conditional_errors"]["difference_23"].to_numpy() == pytest.approx(difference)
    assert tables["conditional_errors"]["strength_effect"].to_numpy() == pytest.approx(gain)
    row = tables["direction"].set_index(["sample", "level"]).loc["all", "theta_23"]
    assert row["share_as_sdt_predicts"] == np.mean(difference > 0)
    assert row["spearman_r"] == pytest.approx(stats.spearmanr(gain.round(9), difference.round(9)).statistic)


def test_swapped_labels_and_reversed_scales_are_refused_with_a_remedy_that_works(experiment):
    frame = experiment("sdt", 1)
    swapped, mirrored = frame.replace({"weak": "strong", "strong": "weak"}), frame.assign(rating=7 - frame["rating"])
    for wrong, remedy in ((swapped, {"weak": "strong", "strong": "weak"}), (mirrored, {"reverse": True})):
        with pytest.raises(bm.InputError, match=r"--weak.*--reverse"):
            bm.CriticalTest(wrong, scale=(1, 6))
        assert tally(wrong, scale=(1, 6), **remedy) == tally(frame, scale=(1, 6))


def test_ranks_are_errors_from_the_second_down():
    frame = counts([50, 6, 3, 1], [70, 4, 1, 0]).rename(columns={"rating": "rank"})
    model = bm.RankingTest(frame, screen=False)
    assert model.describe()["conditional_errors"][["c2_weak", "c2_strong"]].iloc[0].tolist() == pytest.approx(
        [0.6, 0.8]
    )
    assert model.fit_ml()[["c2_weak", "c2_strong"]].iloc[0].tolist() == pytest.approx([0.6, 0.8], abs=1e-4)
    with pytest.raises(bm.InputError, match="from 1 up"):
        bm.RankingTest(frame.assign(rank=frame["rank"] - 1))


@pytest.mark.parametrize(
    "family",
    [
        RankTest(weak="1x", strong="4x"),
        ConfidenceTest(scale=(1, 6), target=""),
        ConfidenceTest(scale=(-3, 3), target="", reverse=True),
        ConfidenceTest(scale=(1, 10), error_levels=3, target="side"),
        ConfidenceTest(scale=(0, 100), levels=8, target="side", right="top"),
    ],
)
def test_read_inverts_write(family):
    category = np.arange(len(family.categories))
    table = read_table(pd.DataFrame(family.write(category, 0.0 * category)))
    assert family.read(table, None).category.tolist() == category.tolist()


def test_equation_4_stops_at_a_decisive_bound_when_it_is_out_of_reach(monkeypatch):
    runs, add = [], Ladder.add
    monkeypatch.setattr(Ladder, "add", lambda self, prior: runs.append(add(self, prior)))
    trials = bm.simulate(
        "ranking-test", {"theta_12": 0.6, "delta_12": 0.5}, participants=80, trials=200, sd=0.2, seed=1
    )
    found = bm.RankingTest(trials, screen=False).fit(seed=1).evidence()
    assert found.verdict == "sdt" and found.equation_4_bound == "upper" and found.log_bf_equation_4 < -5
    assert len(runs) <= 5

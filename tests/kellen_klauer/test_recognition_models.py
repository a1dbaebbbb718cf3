"""Mixtures, recall-to-reject, both Gumbels, forced choice and ranks, against slow likelihoods of their own."""

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

import bayesmeta as bm
from bayesmeta.simulation import family_of

EVIDENCE = {"gaussian": stats.norm, "logistic": stats.logistic, "gumbel": stats.gumbel_l, "gumbel-max": stats.gumbel_r}
distributions, means, sds, shares = (
    st.sampled_from(list(EVIDENCE)),
    st.floats(-1, 4),
    st.floats(0.4, 3),
    st.floats(0.02, 0.98),
)
CRITERIA = [-0.8, -0.1, 0.5, 1.1, 1.9]


def probabilities(name, values, **options):
    family = family_of(name, options)
    return family.probabilities(np.concatenate([family.linear(p.name, values[p.name]) for p in family.parameters]))


@given(distributions, means, means, sds, shares, shares, shares)
def test_ratings_under_a_mixture_recollection_and_rejection(distribution, old, lure, sigma, attend, recall, reject):
    def rated(mean, sd):
        return np.diff([0, *EVIDENCE[distribution].cdf(CRITERIA, mean, sd), 1])

    values = {"d_old": old, "d_similar": lure, "sigma": sigma, "criteria": CRITERIA}
    values |= {"attend_old": attend, "r_old": recall, "r_similar": reject, "r_new": reject}
    options = {"scale": (1, 6), "distribution": distribution, "variance": "shared"}
    options |= dict.fromkeys(["mixture", "dual_process", "recall_to_reject"], True)
    studied = recall * np.eye(6)[5] + (1 - recall) * (attend * rated(old, sigma) + (1 - attend) * rated(0, 1))
    similar, new = (reject * np.eye(6)[0] + (1 - reject) * each for each in (rated(lure, sigma), rated(0, 1)))
    found = probabilities("sdt", values, lures="similar", **options)
    np.testing.assert_allclose(found, [*studied, *similar, *rated(0, 1)], atol=1e-12)
    np.testing.assert_allclose(probabilities("sdt", values, **options), [*studied, *new], atol=1e-12)


@given(distributions, means, sds, st.integers(2, 10))
def test_ranks_and_forced_choice_against_adaptive_quadrature(distribution, d, sigma, m):
    evidence, values = EVIDENCE[distribution], {"d_old": d, "sigma": sigma}

    def integrand(u):
        with np.errstate(over="ignore"):
            above = evidence.sf(d + sigma * evidence.ppf(u))
        return special.comb(m - 1, np.arange(m)) * above ** np.arange(m) * (1 - above) ** np.arange(m)[::-1]

    exact = integrate.quad_vec(integrand, 0, 1, epsabs=1e-8)[0]
    options = {"classes": "old", "alternatives": m, "distribution": distribution, "variance": "shared"}
    np.testing.assert_allclose(probabilities("sdt-ranking", values, **options), exact, atol=2e-5)
    np.testing.assert_allclose(probabilities("m-afc", values, **options), [exact[0], 1 - exact[0]], atol=2e-5)


@given(means, st.integers(2, 30))
def test_forced_choice_has_closed_forms(d, m):
    luce = probabilities("m-afc", {"d_old": d}, classes="old", alternatives=m, distribution="gumbel-max")[0]
    assert luce == pytest.approx(np.exp(d) / (np.exp(d) + m - 1), abs=1e-8)
    assert probabilities("m-afc", {"d_old": d}, classes="old", alternatives=2)[0] == pytest.approx(
        special.ndtr(d / 2**0.5)
    )


@given(shares, shares, st.integers(3, 6))
def test_ranks_under_two_thresholds_by_enumeration(old, new, m):
    exact = old * np.eye(m)[0]
    for detected in np.ndindex(*[2] * (m - 1)):
        places = m - sum(detected)
        exact[:places] += (1 - old) * np.prod(np.where(detected, new, 1 - new)) / places
    found = probabilities("2ht-ranking", {"detect_old": old, "detect_new": new}, classes="old", alternatives=m)
    np.testing.assert_allclose(found, exact, atol=1e-12)


@given(means, sds, shares)
def test_a_file_with_pnorm_is_the_dual_process_model(mu, ss, recall):
    values = {"R": recall, "mu": mu, "ss": ss, "c1": -0.3, "c2_above_c1": 0.7, "c3_above_c2": 0.9}
    old, new = (np.diff([0, *stats.norm.cdf([-0.3, 0.4, 1.3], *each), 1]) for each in ((mu, ss), (0, 1)))
    found = probabilities("mpt", values, equations=examples.DUAL_PROCESS)
    np.testing.assert_allclose(found, [*(1 - recall) * old + recall * np.eye(4)[3], *new], atol=1e-12)


TRUTHS = {
    "mixture": ("sdt", {"d_old": 2.2, "attend_old": 0.6, "criteria": CRITERIA}, {"mixture": True}),
    "reject": (
        "sdt",
        {"d_old": 1.2, "d_similar": 0.8, "r_old": 0.3, "r_similar": 0.35, "criteria": CRITERIA},
        {"lures": "similar", "dual_process": True, "recall_to_reject": True},
    ),
    "gumbel-max": ("sdt", {"d_old": 1.2, "criteria": CRITERIA}, {"distribution": "gumbel-max"}),
    "m-afc": ("m-afc", {"d_weak": 0.8, "d_strong": 1.6}, {"alternatives": 4}),
    "sdt-ranking": ("sdt-ranking", {"d_weak": 0.8, "d_strong": 1.6, "sigma": 1.3}, {}),
    "2ht-ranking": ("2ht-ranking", {"detect_weak": 0.25, "detect_strong": 0.55, "detect_new": 0.3}, {}),
    "pnorm": (
        "mpt",
        {"R": 0.3, "mu": 0.9, "c1": -0.3, "c2_above_c1": 0.7, "c3_above_c2": 0.9},
        {"equations": examples.DUAL_PROCESS, "restrict": "ss=1"},
    ),
}


@pytest.mark.parametrize("case", TRUTHS)
def test_a_group_s_values_are_recovered(case):
    name, truth, options = TRUTHS[case]
    options = options | ({"scale": (1, 6)} if name == "sdt" else {})
    frame = bm.simulate(name, truth, participants=24, trials=600, sd=0.2, seed=1, **options)
    fit = bm.Model(frame, family=name, **options).fit(1)
    summary = fit.summary().set_index("parameter").loc[[each for each in truth if each != "criteria"]]
    errors = (summary["mean"] - [truth[each] for each in summary.index]) / summary["sd"]
    assert fit.converged and errors.abs().max() < 3.2 and summary["sd"].max() < 0.13


def test_real_ranks_with_three_and_four_items(shared):
    ranks = pd.read_csv(shared / "data/strength/ranking.csv")
    model = bm.RankingSDT(ranks)
    assert model.family.sizes == [3, 4] and model.data.n_trials == ranks["count"].sum()
    last = ranks.groupby("study")["rank"].transform("max")
    np.testing.assert_array_equal(bm.RankingSDT(ranks.assign(set_size=last)).data.tally, model.data.tally)
    with pytest.raises(bm.InputError, match="below chance"):
        bm.RankingTwoHighThreshold(ranks.assign(rank=last + 1 - ranks["rank"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--alternatives 4"),
        ({"alternatives": 1}, "from 2 to 50"),
        ({"alternatives": 4, "variance": "shared"}, "not identifiable"),
        ({"set_size": "m"}, "set sizes are not whole numbers"),
    ],
)
def test_a_forced_choice_that_cannot_be_fitted(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.ForcedChoice(pd.DataFrame({"participant": 1, "correct": [1, 1, 0], "m": [4, 4, 0]}), **options)

"""The effects that each form of SDT predicts, and the verdict that weighs them."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmeta as bm
from bayesmeta.critical_test.forms import predicted_log_odds_ratios
from bayesmeta.critical_test.rank_chances import guessed_ranks
from bayesmeta.critical_test.strata import Strata
from bayesmeta.critical_test.verdict import conditional_evidence

EVIDENCE = {"gaussian": stats.norm, "logistic": stats.logistic, "gumbel": stats.gumbel_l}


def evidence(model):
    return conditional_evidence(model.family, model.data)


@pytest.mark.parametrize("alternatives", [1, 2, 3, 4])
@pytest.mark.parametrize("form", EVIDENCE)
def test_a_form_predicts_the_effect_in_its_own_data(form, alternatives):
    noise = EVIDENCE[form].rvs(size=(alternatives, 1_000_000), random_state=1)
    old = np.array([[0.6], [1.7]]) + 1.25 * noise[0]
    if alternatives > 2:
        level = np.maximum(2 - (noise[1:, None] > old).sum(axis=0), 0)
    else:
        level = np.searchsorted([-1.4, -0.6, 0], old - noise[1:].sum(axis=0))
    counts = np.array([np.bincount(own) for own in level])
    seen = np.diff(np.log(counts.cumsum(axis=1)[:, :-2] / counts[:, 1:-1]), axis=0)
    strata = Strata(np.stack([counts, 0 * counts])[None], np.array([alternatives]))
    assert predicted_log_odds_ratios(strata, form) == pytest.approx(seen, abs=0.025)


@pytest.mark.parametrize("name", ["ratings", "simulated_sdt_30"])
@pytest.mark.parametrize("screen", [True, False])
def test_the_bayes_factors_are_those_of_the_reference(shared, reference_verdict, name, screen):
    path = shared / f"data/strength/{name}.csv"
    table = pd.read_csv(path)
    people = [name for name in ("study", "participant") if name in table]
    wide = table.pivot_table("count", people, ["strength", "rating"], "sum", fill_value=0)
    counts = np.stack([wide["weak"], wide["strong"]], 1).astype(int)
    given = counts[..., :3], counts.sum(2)
    expected = reference_verdict.verdict(*reference_verdict.screened(*given) if screen else given)
    found = evidence(bm.CriticalTest(path, scale=(1, 6), screen=screen))
    by_form = found.by_form.set_index("form")
    assert found.verdict == expected["verdict"]
    assert found.log_bf_2ht_over_sdt == pytest.approx(expected["log_bf_2ht_over_sdt"], abs=0.05)
    assert by_form["log_bf_2ht_over_sdt"].to_dict() == pytest.approx(expected["by_form"], abs=0.05)
    assert by_form["multiple"].to_dict() == pytest.approx(expected["best_multiple"], abs=0.03)
    assert (by_form["lower"] < by_form["multiple"]).all() and (by_form["multiple"] < by_form["upper"]).all()


def alike(people, **options):
    """Everyone's errors halve with strength, and keep their spread."""
    counts = {
        "strength": np.repeat(["weak", "strong"], 4),
        "rating": [1, 2, 3, 6] * 2,
        "count": [4, 8, 12, 36, 2, 4, 6, 48],
    }
    frame = pd.DataFrame({"participant": range(people)}).merge(pd.DataFrame(counts), "cross")
    return bm.CriticalTest(frame, scale=(1, 6), **options)


def test_2ht_must_beat_every_form_and_the_sentence_says_how_many_people_that_takes():
    found = evidence(alike(24))
    assert found.verdict == "inconclusive" and found.log_bf_2ht_over_sdt > np.log(3) > found.log_bf_2ht_over_best_form
    assert "Gaussian and logistic evidence, but not with Gumbel" in found.sentence
    assert f"about {found.participants_needed} participants" in found.sentence
    assert evidence(alike(found.participants_needed)).verdict == "2ht"
    assert evidence(alike(24, against=["Gaussian", "logistic"])).verdict == "2ht"


def test_a_fixed_prior_takes_the_place_of_the_forms():
    found = evidence(alike(24, effect_scale=0.4))
    assert found.verdict == "2ht" and list(found.by_form["form"]) == ["fixed prior"]
    with pytest.raises(bm.InputError, match="only one"):
        alike(2, effect_scale=0.4, against="gaussian")
    with pytest.raises(bm.InputError, match="Choose from gaussian"):
        alike(2, against="normal")


def test_a_table_of_errors_alone_says_what_it_assumes(experiment):
    found = evidence(bm.CriticalTest(experiment("sdt", 1, trials=200).query("rating <= 3"), scale=(1, 6), screen=False))
    assert found.verdict == "sdt" and "no hits" in found.sentence


def test_a_side_bias_is_no_effect_of_strength_when_the_sides_are_unequal():
    """Under 2HT, with confident guesses to the right. Weak targets are mostly on the left, strong ones on the right."""
    guess = np.array([1, 2, 5, 1, 3, 8]) / 20
    rows = [
        (person, strength, side, rating + 1, round(n * ((1 - detect) * guess[rating] + detect * (rating == sure))))
        for person in range(10)
        for strength, detect, sides in (("weak", 0.2, (300, 100)), ("strong", 0.6, (100, 300)))
        for side, n, sure in zip(("left", "right"), sides, (0, 5), strict=True)
        for rating in range(6)
    ]
    frame = pd.DataFrame(rows, columns=["participant", "strength", "target", "rating", "count"])
    assert evidence(bm.CriticalTest(frame, scale=(1, 6))).verdict == "2ht"


def test_the_ranking_verdict_gives_the_lure_detection_that_would_explain_it():
    first = np.eye(4)[0]
    p = [detect * first + (1 - detect) * guessed_ranks(np.array(new), 4) for detect, new in ((0.2, 0.25), (0.5, 0.4))]
    counts = np.random.default_rng(1).multinomial(300, p, (60, 2))
    person, strong, rank = np.indices(counts.shape).reshape(3, -1)
    columns = {"participant": person, "strength": np.where(strong, "strong", "weak"), "rank": rank + 1}
    found = evidence(bm.RankingTest(pd.DataFrame(columns | {"count": counts.ravel()})))
    assert found.verdict == "sdt" and "detected as often" in found.sentence.partition(". ")[0]
    assert (found.lure_detection_weak, found.lure_detection_strong) == pytest.approx((0.25, 0.4), abs=0.03)
    assert f"a difference of {found.lure_detection_difference:.2f}" in found.sentence


def test_guessed_ranks_are_those_of_kellen_and_klauer():
    detect = np.array([0, 0.3, 0.9])
    ranks = guessed_ranks(detect, 3)
    assert ranks[:, 1] / (1 - ranks[:, 0]) == pytest.approx((1 + 2 * detect) / (2 + detect))

"""Recovery, model recovery and power, against closed forms and direct simulation."""

from dataclasses import replace

import examples
import numpy as np
import pandas as pd
import pytest
from examples import TWO_HT
from scipy import stats

import bayesmeta as bm
from bayesmeta.evidence.constraints import parse_constraints
from bayesmeta.studies.nulls import without_effect
from bayesmeta.studies.plans import make_plan

BLOCKS = {"block": ["b", "a"]}
GAIN = {"Dn": {"b": 0.3, "a": 0.7}, "g": 0.5}
OBSERVER = {"d_weak": 0.7, "d_strong": 1.5, "criteria": [-0.6, 0, 0.5, 1, 1.6]}
RATINGS = {"scale": (1, 6), "classes": ["weak", "strong"], "variance": "equal"}


@pytest.mark.parametrize("name", examples.FAMILIES)
def test_every_family_recovers_from_many_trials(name):
    family, options = examples.family(name), examples.FAMILIES[name][1]
    values = examples.values(family, examples.centre(family) + 0.4)
    found = bm.studies.recovery(name, values, participants=8, trials=3000, methods="ml", replicates=1, **options)
    assert found.failed == 0
    assert set(found.summary["parameter"]) >= set(family.elements)
    assert found.summary["r"].median() > 0.8


def test_the_error_of_maximum_likelihood_is_binomial():
    """Dn is the hit rate less the false-alarm rate."""
    found = bm.studies.recovery(
        "mpt", GAIN, within=BLOCKS, sd=0, participants=300, trials=200, methods="ml", replicates=1, **TWO_HT
    )
    row = found.summary.set_index("parameter").loc["Dn"]
    assert row["rmse"] == pytest.approx(np.sqrt((0.65 * 0.35 + 0.85 * 0.15) / 100), rel=0.1)
    assert abs(row["bias"]) < 3 * row["rmse"] / np.sqrt(600)


def test_the_hierarchy_gains_and_group_values_match_their_cells():
    between = {"group": ["young", "old"]}
    values = GAIN | {"g": {"young": 0.3, "old": 0.6}}
    found = bm.studies.recovery(
        "mpt", values, within=BLOCKS, between=between, participants=24, trials=20, replicates=1, **TWO_HT
    )
    assert (found.gain["reduction"] > 0.1).all()
    group = found.group.set_index(["parameter", "cell"])
    assert list(group.loc[[("Dn", "a, old"), ("g", "b, young")], "true"]) == pytest.approx([0.7, 0.3])
    assert group["rmse"].max() < 0.2


def test_ranges_are_uniform_and_the_models_restrictions_hold_in_its_data():
    options = {"ranges": {"p_exp": (0.2, 0.6)}, "values": {"m_conf": 0.5, "mu_m": 0}, "within": BLOCKS}
    plan = make_plan("bim", options | {"scale": (1, 5), "fixed": {"rho": 0.3}, "shared": "mu_m"})
    true = plan.source.family.natural(plan.source.people(2000, np.random.default_rng(1))[1])
    assert stats.kstest(true["p_exp"], stats.uniform(0.2, 0.4).cdf).pvalue > 0.01
    assert true["rho"] == pytest.approx(0.3)
    assert (true["mu_m"][::2] == true["mu_m"][1::2]).all()
    assert np.corrcoef(stats.norm.ppf(true["m_conf"]).reshape(-1, 2).T)[0, 1] == pytest.approx(0.7, abs=0.04)


NESTED = {
    "same": {"model": "mpt", "values": {"Dn": 0.5, "g": 0.5}, "shared": ["Dn", "g"]},
    "gain": {"model": "mpt", "values": GAIN, "shared": "g"},
}


def test_aic_prefers_a_needless_parameter_as_often_as_chi_square_says():
    found = bm.studies.model_recovery(
        NESTED, within=BLOCKS, participants=2, trials=400, criterion="aic", replicates=40, workers=1, **TWO_HT
    )
    rows = found.summary.set_index(["generating", "chosen"])
    assert rows.loc[("same", "gain"), "lower"] < stats.chi2.sf(4, 2) < rows.loc[("same", "gain"), "upper"]
    assert rows.loc[("gain", "gain"), "share"] == 1


def test_model_recovery_by_cross_validation():
    found = bm.studies.model_recovery(
        NESTED, within=BLOCKS, participants=8, trials=80, replicates=1, workers=1, **TWO_HT
    )
    assert found.outcomes.set_index("generating").loc["gain", "chosen"] == "gain"
    assert len(found.scores) == 4


def test_models_of_different_things_are_not_compared():
    values = {"p_exp": 0.5, "m_conf": 0.5, "mu_m": 0, "rho": 0.3}
    models = {str(levels): {"model": "bim", "values": values, "levels": levels} for levels in (4, 5)}
    with pytest.raises(bm.InputError, match="predict different things"):
        bm.studies.model_recovery(models, scale=(0, 100), participants=3, trials=20, criterion="bic")


def test_power_of_the_critical_test_with_screening():
    found = bm.studies.power(
        "sdt", OBSERVER, analysis=bm.CriticalTest, participants=[30, 1], trials=180, replicates=12, workers=1, **RATINGS
    )
    summary = found.summary.set_index(["participants", "verdict"])
    assert summary.loc[(30, "sdt"), "share"] > 0.9 > 0.5 > summary.loc[(1, "sdt"), "share"]
    assert found.outcomes["fitted"].max() < 30
    assert summary.loc[(1, "failed"), "count"] == found.failed > 0
    assert list(summary.groupby("participants")["share"].sum()) == pytest.approx([1, 1])
    for row in summary.itertuples():
        interval = stats.binomtest(row.count, 12).proportion_ci(method="wilson")
        assert (row.lower, row.upper) == pytest.approx(tuple(interval))


@pytest.mark.parametrize(
    ("model", "values", "verdict"),
    [
        ("sdt-ranking", {"d_weak": 0.6, "d_strong": 1.4, "sigma": 1}, "sdt"),
        ("2ht-ranking", {"detect_weak": 0.2, "detect_strong": 0.5, "detect_new": 0.3}, "2ht"),
    ],
)
def test_power_of_the_ranking_test(model, values, verdict):
    found = bm.studies.power(model, values, participants=60, trials=300, replicates=6, workers=1)
    assert found.summary.set_index("verdict")["share"].idxmax() == verdict


@pytest.fixture(scope="module")
def pilot():
    trials = examples.recognition(12, {"old": 60, "new": 20}, truth=GAIN, within=BLOCKS, between={"group": ["x", "y"]})
    return bm.MPT(trials, within="block", between="group", **TWO_HT).fit(seed=1)


def test_a_pilots_new_participants_follow_its_posterior_and_its_design(pilot):
    source, rng = make_plan(pilot, {}).source, np.random.default_rng(1)
    index = source.family.elements.index("Dn")
    new = [source.people(1, rng)[1][0, index] for _ in range(300)]
    draws, design = pilot.draws.flat(), pilot.model.design
    mean = design.patterns.fixed_part(draws.coefficient)[:, design.pattern[0], index]
    sd = draws.sd[:, design.by_unit.trait_weights[0, index].argmax()]
    assert stats.ks_2samp(new, rng.normal(mean, sd)).pvalue > 0.01

    model = make_plan(pilot, {}).model(source.table(30, 40, rng))
    trees = pd.DataFrame(model.data.trials_by_tree(model.family.tree_of), columns=model.family.trees)
    assert trees.drop_duplicates().to_dict("records") == [{"old": 30, "new": 10}]
    assert list(model.data.units.value_counts()) == [15] * 4


def test_power_for_a_hypothesis_from_a_pilot(pilot, tmp_path):
    options = {"participants": 16, "trials": 80, "replicates": 2, "store": tmp_path, "workers": 1}
    found = bm.studies.power(pilot, hypothesis="Dn[a] > Dn[b]", **options)
    assert found.summary.set_index("verdict").loc["supported", "share"] == 1
    assert bm.studies.power(pilot, hypothesis="Dn[a] > Dn[b]", **options).resumed == 2
    other = replace(pilot, draws=pilot.draws[:2])
    assert bm.studies.power(other, hypothesis="Dn[a] > Dn[b]", **options | {"replicates": 1}).resumed == 0
    for change, message in ({}, "no verdict of its own"), ({"hypothesis": "Dx > 0"}, "Dx"), ({"sd": 1}, "leave out sd"):
        with pytest.raises(bm.InputError, match=message):
            bm.studies.power(pilot, **options | change)


def test_a_pilot_lends_its_items_and_covariates():
    trials = examples.recognition(6, 12)
    trials = trials.assign(item=[f"i{k % 4}" for k in range(len(trials))], age=20 + 3 * trials["participant"])
    fit = bm.MPT(trials, formulas={"Dn": "age + (1 | item)"}, **TWO_HT).fit(seed=1)
    plan = make_plan(fit, {})
    model = plan.model(plan.source.table(12, 24, np.random.default_rng(1)))
    assert model.design.coefficients[1].name == "Dn[age]"
    assert model.data.n_trials == 12 * 24
    assert model.data.units.nunique().to_dict() == {"item": 4, "age": 6}


def test_power_reports_false_positives_and_needs_its_whole_interval():
    options = {"within": BLOCKS, "hypothesis": "Dn[a] > Dn[b]", "participants": 10, "trials": 60, "replicates": 8}
    found = bm.studies.power("mpt", GAIN, workers=1, **options, **TWO_HT)
    row = found.summary.set_index("verdict").loc["supported"]
    assert row["share"] == 1 and row["lower"] < 0.8 and found.verdict == "not enough"
    assert found.false_positive_rate == row["false_positive_rate"] <= 1 / 8 and "false-positive rate" in found.sentence


@pytest.mark.parametrize(
    ("text", "tied"),
    [
        ("Dn[a] > Dn[b]", {"Dn": [0.5, 0.5], "g": [0.6, 0.6]}),
        ("Dn[a] = Dn[b]", {"Dn": [0.5, 0.5], "g": [0.6, 0.6]}),
        ("Dn[a] > Dn[b] and g > 0.5", {"Dn": [0.3, 0.7], "g": [0.5, 0.5]}),
    ],
)
def test_false_positives_come_from_the_nearest_truth_without_the_effect(text, tied):
    plan, rng = make_plan("mpt", {"values": GAIN | {"g": 0.6}, "within": BLOCKS} | TWO_HT), np.random.default_rng(1)
    model, units = plan.model(plan.source.table(3, 20, rng)), plan.source.people(3, rng)[0]
    centre = plan.source.centre(units)
    edit = without_effect(model, parse_constraints(text, model.design), model.family)
    found = model.family.natural(centre + edit(units, centre))
    assert {name: own[:2].tolist() for name, own in found.items()} == {k: pytest.approx(v) for k, v in tied.items()}


def test_a_pilots_null_has_no_difference(pilot):
    plan, rng = make_plan(pilot, {}), np.random.default_rng(1)
    model = plan.model(plan.source.table(4, 20, rng))
    edit = without_effect(model, parse_constraints("Dn[a] > Dn[b]", model.design), model.family)
    units, t = plan.source.people(4000, rng, edit)
    assert np.ptp(pd.Series(t[:, 0]).groupby(units["block"].to_numpy()).mean()) < 0.03


def test_a_critical_test_as_pilot_lends_its_hits():
    trials = bm.simulate("sdt", OBSERVER, participants=20, trials=240, sd=0.1, seed=1, **RATINGS)
    fit = bm.CriticalTest(trials, scale=(1, 6)).fit(seed=1)
    plan = make_plan(fit, {})
    tally = plan.model(plan.source.table(20, 240, np.random.default_rng(1))).data.tally
    assert tally[:, 6:8].mean(axis=0) == pytest.approx(
        fit.model.data.tally[fit.model.data.fitted, 6:8].mean(axis=0), abs=2
    )
    found = bm.studies.power(fit, participants=40, trials=240, replicates=20, workers=1)
    assert found.summary.set_index("verdict")["share"].idxmax() == "sdt" and found.false_positive_rate <= 0.15

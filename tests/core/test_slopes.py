"""Random slopes, for participants and for items."""

import examples
import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from scipy import stats

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.families.base import trial_table
from bayesmeta.studies.sources import Pilot

FORMULA = "condition + lag + (lag | participant) + (1 + condition | item)"
PARAMETERS = {"tree": "Dn", "bim": "m_conf"}
# Per step of lag; of an item's intercept; and of its difference between the conditions.
SDS = {("lag", "participants"): 0.2, ("", "item"): 0.3, ("condition (b - a)", "item"): 0.5}


def experiment(case, people, items, repeats, seed, lag_effect=0.0, condition_effect=0.0, exact=False):
    """Everyone sees each item in one condition and at one lag. Returns the trials, and the true slopes.

    With `exact`, the sample's own SDs are the population's.
    """
    family = bm.MPT.family_type(**examples.TWO_HT) if case == "tree" else bm.BIM.family_type(scale=(1, 5))
    rng, (person, item) = np.random.default_rng(seed), np.divmod(np.arange(people * items), items)
    condition, lag = (person + item) % 2, (person // 2 + item // 2) % 3 - 1.0
    slope, intercept, difference = (
        rng.normal(0, sd, n) for sd, n in zip(SDS.values(), (people, items, items), strict=True)
    )
    for effects, sd in zip((slope, intercept, difference), SDS.values(), strict=True):
        effects *= sd / effects.std(ddof=1) if exact else 1
    t = examples.centre(family) + rng.normal(0, 0.3, (people, len(family.elements)))[person]
    t[:, family.elements.index(PARAMETERS[case])] += (
        (lag_effect + slope[person]) * lag + intercept[item] + (condition_effect + difference[item]) * (condition - 0.5)
    )
    units = pd.DataFrame(
        {"participant": person, "item": item, "condition": np.array(["a", "b"])[condition], "lag": lag}
    )
    trials = np.full((len(t), len(family.trees)), repeats)
    return trial_table(family, units, family.simulate(t, trials, rng), rng), slope + lag_effect, difference


def model_of(case, frame, formula=FORMULA, **options):
    options |= {"formulas": {PARAMETERS[case]: formula}, "numeric": "lag" if "lag" in formula else ()}
    return bm.MPT(frame, **examples.TWO_HT, **options) if case == "tree" else bm.BIM(frame, scale=(1, 5), **options)


def intervals(fit):
    """Of the mean effects, and of the three SDs."""
    sds = fit.standard_deviations().set_index(["cell", "over"]).sort_index().loc[list(SDS)]
    return fit.effects().set_index("term").loc[["lag", "condition (b - a)"]], sds


@pytest.fixture(scope="module", params=[("tree", 20), ("bim", 3)], ids=["tree", "bim"])
def recovered(request):
    case, repeats = request.param
    frame, slope, difference = experiment(case, 24, 18, repeats, 1, lag_effect=0.25, condition_effect=0.5, exact=True)
    return model_of(case, frame).fit(1), slope, difference


def test_slopes_and_their_sds_are_recovered(recovered):
    fit, slope, difference = recovered
    effects, sds = intervals(fit)
    assert fit.converged
    for table, truth in (effects, [0.25, 0.5]), (sds, list(SDS.values())):
        assert (np.abs(table["mean"] - truth) < 3 * table["sd"]).all() and (table["lower"] > 0).all()
    people = fit.participants(intervals=True).query("parameter.str.endswith('[lag]') and cell == 'a'")
    errors = (people["mean"] - slope) / people["sd"]
    assert (
        np.corrcoef(people["mean"], slope)[0, 1] > 0.8 and 0.001 < stats.chi2.sf(errors @ errors, len(errors)) < 0.999
    )
    assert np.corrcoef(fit.items().query("term != 'mean'")["mean"], difference)[0, 1] > 0.85


def test_checks_loo_hypotheses_saving_and_the_report_take_slopes(recovered, tmp_path):
    fit = recovered[0]
    name = next(iter(fit.model.spec.formulas))
    assert fit.check().t1_p > 0.01 and fit.loo().reliable
    found = fit.hypothesis(f"{name}[lag] > 0", runs=0)
    assert found.verdict == "supported"
    assert found.expected_difference == pytest.approx(intervals(fit)[1]["mean"].iloc[0] / 2)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(bm.load(tmp_path / "fit.nc").correlations(), fit.correlations())
    assert f"{name}[condition=b | item]" in set(fit.correlations()["second"])


def test_cross_validation_prefers_the_slopes_that_are_there():
    frame = experiment("tree", 16, 12, 30, 2, exact=True)[0]
    formulas = {"slopes": FORMULA, "none": "condition + lag + (1 + condition | item)"}
    fits = {name: model_of("tree", frame, formula).fit(1) for name, formula in formulas.items()}
    for leave_out in ("trial", "participant"):
        table = bm.compare(fits, leave_out)
        assert table["model"][0] == "slopes" and table["elpd_diff"][1] < -table["se_diff"][1]


def test_a_pilot_gives_new_people_slopes_and_nested_effects_of_their_own():
    frame = experiment("tree", 4, 12, 1, 1)[0]
    model = model_of("tree", frame, "lag + (lag | participant) + (1 | participant:condition)")
    prior, rng = Draws.from_prior(model.design, 1, np.random.default_rng(1)), np.random.default_rng(2)
    units, t = Pilot(model, prior).people(2000, rng)
    cells = (
        units.assign(t=t[:, 0]).groupby(["participant", "condition", "lag"], observed=True)["t"].mean().unstack([1, 2])
    )
    unit = model.design.traits[1].unit
    assert (cells["a", 1] - cells["a", 0]).std() == pytest.approx(prior.sd[0, 1] * unit, rel=0.06)
    assert (cells["a", 0] - cells["b", 0]).std() == pytest.approx(prior.item_sd[0, 0] * np.sqrt(2), rel=0.06)


def test_the_predictor_is_the_one_written_by_hand():
    frame = experiment("tree", 4, 6, 1, 1)[0].eval("room = item % 2")
    model = model_of("tree", frame, "condition + (lag | participant) + (0 + condition | item) + (lag || room)")
    draw, units, person = (
        Draws.from_prior(model.design, 1, np.random.default_rng(1))[0],
        model.data.units,
        model.data.person,
    )
    coords, scaled = model.design.coords, (units["lag"] - units["lag"].mean()) / model.design.coding.scales["lag"][1]
    beta, item = (
        dict(zip(coords["term"], draw.coefficient, strict=True)),
        dict(zip(coords["item"], draw.item_effect, strict=True)),
    )
    people = pd.DataFrame(draw.deviation, columns=coords["trait"])
    expected = [
        beta["Dn"]
        + beta["Dn[condition=b]"] * (1 if row.condition == "b" else -1) / np.sqrt(2)
        + people[f"Dn[{row.condition}]"][who]
        + (people["Dn[lag]"][who] + item[f"Dn[lag | room]: {row.room}"]) * lag
        + item[f"Dn[{row.condition} | item]: {row.item}"]
        + item[f"Dn[room]: {row.room}"]
        for row, who, lag in zip(units.itertuples(), person, scaled, strict=True)
    ]
    assert model.design.unit_values(draw.effects, draw.deviation)[:, 0] == pytest.approx(expected)
    assert coords["item_pair"] == ["Dn[a | item] ~ Dn[b | item]"]


@pytest.mark.parametrize(
    ("formula", "joined"),
    [
        ("(lag | participant)", True),
        ("(lag || participant)", False),
        ("(1 | participant) + (0 + lag | participant)", False),
    ],
)
def test_which_slopes_correlate(formula, joined):
    model = model_of("tree", experiment("tree", 4, 6, 1, 1)[0], formula)
    assert (
        ("Dn ~ Dn[lag]" in model.design.coords["pair"])
        == joined
        != ("keep Dn[lag] apart" in repr(model).replace("\n", " "))
    )


def test_participants_within_schools():
    rng = np.random.default_rng(1)
    school, effect = np.arange(120) // 6, rng.normal(0, 0.6, 20)
    yes = rng.binomial(200, stats.norm.cdf(effect[school] + rng.normal(0, 0.25, 120)))
    frame = pd.DataFrame({"participant": range(120), "school": school, "yes": yes, "no": 200 - yes})
    fit = bm.MPT(frame, equations="t yes p\nt no 1-p\n", formulas={"p": "(1 | school / participant)"}).fit(1)
    sds = fit.standard_deviations().set_index("over")
    assert fit.converged and list(sds.index) == ["participants", "school"]
    assert (np.abs(sds["mean"] - [0.25, effect.std(ddof=1)]) < 2 * sds["sd"]).all()


def one_study(case, repeats, seed):
    frame = experiment(case, 24, 18, repeats, seed)[0]
    fit = model_of(case, frame).fit(seed, progress=False)
    effects, sds = intervals(fit)
    excluded = (effects["lower"] > 0) | (effects["upper"] < 0)
    return [*excluded, *((sds["lower"] < list(SDS.values())) & (sds["upper"] > list(SDS.values()))), fit.converged]


@pytest.mark.study
@pytest.mark.parametrize(("case", "repeats"), [("tree", 5), ("bim", 1)])
def test_with_slope_variance_and_no_mean_effect_a_twentieth_of_intervals_exclude_zero(case, repeats):
    names = [
        "lag excludes 0",
        "condition excludes 0",
        *(f"SD of {cell} over {over} covered" for cell, over in SDS),
        "converged",
    ]
    rates = pd.DataFrame(
        Parallel(2)(delayed(one_study)(case, repeats, seed) for seed in range(150)), columns=names
    ).mean()
    print(case, rates, sep="\n")
    assert (rates[:2] < 0.09).all() and rates[:2].mean() > 0.015 and (rates[2:] > 0.89).all()

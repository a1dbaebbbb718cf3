"""What every family must do."""

import examples
import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm

variants = pytest.mark.parametrize("case", examples.VARIANTS)
families = pytest.mark.parametrize("case", examples.FAMILIES)


@variants
def test_the_contract(case):
    name, options = examples.VARIANTS[case]
    design = {"within": "condition", "shared": ["c_m", "rho"]} if "noise" in options else {}
    design = {"difficulty": "condition"} if options.get("account") == "wev" else design
    bm.testing.check_family(name, **options, **design)


@variants
@pytest.mark.parametrize("extreme", [-6, 6])
def test_a_simulator_gives_exactly_the_trials_asked_for(case, extreme):
    family, (name, options) = examples.family(case), examples.VARIANTS[case]
    frame = bm.simulate(
        name, examples.values(family, examples.centre(family) + extreme), trials=1000, seed=1, **options
    )
    assert len(frame) == 1000 and frame.notna().all().all()


@families
def test_trials_and_counts_give_the_same_likelihood_and_maximum(case):
    frame = examples.trials(case, participants=2, trials=3000)
    counts = frame.value_counts().reset_index().sample(frac=1, random_state=1)
    by_trial, by_count, family = examples.model(case, frame), examples.model(case, counts), examples.family(case)
    truth = examples.values(family, examples.centre(family) + 0.4)
    assert by_trial.log_likelihood(**truth).shape == (len(frame),)
    assert by_trial.log_likelihood(**truth).sum() == pytest.approx(by_count.log_likelihood(**truth).sum())
    pd.testing.assert_frame_equal(by_trial.fit_ml(), by_count.fit_ml())
    assert by_trial.fit_ml()["log_likelihood"].sum() > by_trial.log_likelihood(**truth).sum()


@families
def test_one_participant_alone_gets_the_maximum_likelihood_fit(case):
    model = examples.model(case, examples.trials(case, 1, 4000).drop(columns="participant"), participant=None)
    fit = model.fit(seed=1)
    best, drawn = (
        model.fit_ml()["log_likelihood"].sum(),
        model.design.unit_values(fit.draws.effects, fit.draws.deviation),
    )
    shortfall = (
        best - (model.family.evaluate(model.data.observations, drawn)[0] @ model.data.observations.trials).mean()
    )
    assert fit.converged and fit.standard_deviations().empty
    assert 0 < shortfall < len(model.family.elements)  # Half of that, in a regular model.


def answered(rows, right):
    """The same trials with every answer right, or every answer wrong."""
    if "correct" in rows:
        return rows.assign(correct=int(right))
    if "response" in rows:
        return rows.assign(response=rows["stimulus"] if right else 1 - rows["stimulus"])
    if "rating" in rows:
        high = (rows["strength"] != "new") == right
        return rows.assign(rating=np.where((rows["rating"] > 3) == high, rows["rating"], 7 - rows["rating"]))
    if "rank" in rows:
        return rows.assign(rank=1) if right else rows
    shown = rows["category"].str[0]
    return rows.assign(category=shown + (shown if right else shown.map({"E": "U", "U": "N", "N": "E"})))


def with_awkward_people(case, people):
    """A group in which 1 gives one rating, 2 is always right, 3 always wrong, 4 has one trial and 5 one condition."""
    frame = examples.trials(case, participants=people, trials=48, within={"condition": ["a", "b"]})
    one, right, wrong, brief, absent, *others = (rows for _, rows in frame.groupby("participant"))
    same = {name: one[name].iloc[0] for name in ("confidence", "rating", "rank") if name in one}
    same = same or ({"correct": 1} if "correct" in one else {})
    one = one.assign(**same or {"category": one["category"].str[0] + "E"})
    return pd.concat(
        [one, answered(right, True), answered(wrong, False), brief[:1], absent.query("condition == 'a'"), *others]
    )


@pytest.mark.parametrize("case", [*examples.FAMILIES, "bim-continuous"])
def test_awkward_people_leave_a_whole_fit_that_survives_saving(case, tmp_path):
    model = examples.model(case, with_awkward_people(case, 14), within="condition", check_coding=False)
    fit = model.fit(seed=1, draws=100, max_draws=100, attempts=2)
    assert model.data.n_participants == 14 and len(fit.participants()) == len(model.fit_ml()) == 26
    assert fit.convergence.worst_r_hat < 1.3
    assert np.isfinite(fit.summary()[["mean", "sd", "lower", "upper"]]).all().all()

    fit.save(tmp_path / "fit.nc")
    loaded = bm.load(tmp_path / "fit.nc")
    for table in (bm.Fit.summary, bm.Fit.participants, bm.Fit.correlations, lambda own: own.contrast("condition")):
        pd.testing.assert_frame_equal(table(loaded), table(fit))
    assert loaded.check(40).values == fit.check(40).values and 0 <= fit.check(40).t2_p <= 1
    assert np.isfinite(loaded.loo().elpd) and repr(loaded) == repr(fit)


@pytest.mark.study
@pytest.mark.parametrize("case", [*examples.FAMILIES, "bim-continuous"])
def test_a_fit_with_awkward_people_converges(case):
    fit = examples.model(case, with_awkward_people(case, 24), within="condition", check_coding=False).fit(seed=1)
    print(case, fit.convergence, "attempt", fit.attempt + 1)
    assert fit.converged

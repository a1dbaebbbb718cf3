"""`fit` on a PyMC model that its user has added to."""

import pickle

import examples
import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmeta as bm
from bayesmeta.families.base import trial_table


def small_model():
    return bm.MPT(examples.recognition(4), **examples.TWO_HT)


@pytest.fixture(scope="module")
def joint():
    """An exam score rises by 8 points with a unit of detection on the probit scale. Few trials measure that."""
    family, rng = bm.MPT.family_type(**examples.TWO_HT), np.random.default_rng(1)
    t = rng.normal(0, [0.6, 0.3], (60, 2))
    trials = trial_table(
        family, pd.DataFrame({"participant": range(60)}), family.simulate(t, np.full((60, 2), 30), rng), rng
    )
    model = bm.MPT(trials, **examples.TWO_HT)
    plain, scores = model.fit(1), rng.normal(70 + 8 * t[:, 0], 2)
    with model.pymc_model as extended:
        expected = pm.Normal("base", 50, 30) + pm.Normal("slope", 0, 10) * extended["traits"][:, 0]
        pm.Deterministic("expected", expected, dims="participant")
        pm.Normal("exam", expected, pm.Gamma("noise", 8, 4), observed=scores, dims="participant")
    return model.fit(1), plain, t[:, 0]


def test_a_joint_model_goes_from_fit_to_report(joint, tmp_path):
    fit, plain, truth = joint
    slope = fit.summary().set_index("parameter").loc["slope"]
    assert fit.converged and 4 < slope["lower"] < 8 < slope["upper"] < 16 and slope["ess_bulk"] >= 400
    with_exam, without = (np.corrcoef(each.participants()["Dn"], truth)[0, 1] for each in (fit, plain))
    assert with_exam > without + 0.03 and not plain.additions and "exam ~ Normal" in " ".join(repr(fit).split())
    assert fit.check().verdict == "fits" and bm.compare({"joint": fit, "plain": plain})["reliable"].all()

    found = fit.hypothesis("Dn > 0.65", runs=4)
    assert found.verdict == "rejected" and found.bound is None and found.reliable
    assert found.log_bf == pytest.approx(plain.hypothesis("Dn > 0.65").log_bf, abs=2)

    fit.save(tmp_path / "fit.nc")
    for again in bm.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit)):
        pd.testing.assert_frame_equal(again.summary(), fit.summary())
        assert again.datatree["posterior"]["expected"].dims == ("chain", "draw", "participant")
        assert again.hypothesis("Dn > 0.75").bound == "upper"
    again.report(tmp_path / "report.html", ["g < 0.6"])
    page = (tmp_path / "report.html").read_text()
    assert f"slope was {slope['mean']:.2f}" in page and "exam ~ Normal" in page

    refused = {
        "may hold data on the case": lambda: fit.loo("participant"),
        "no prior made for testing": lambda: fit.hypothesis("slope > 0"),
        "would ignore base, slope": fit.model.fit_ml,
        "prior check would ignore": fit.model.prior_check,
        "Calibration would ignore": lambda: bm.studies.calibration(fit.model),
    }
    for message, work in refused.items():
        with pytest.raises(bm.InputError, match=message):
            work()


@pytest.mark.parametrize(
    ("add", "message"),
    [(lambda: pm.Bernoulli("cheats", 0.1), "discrete cheats"), (lambda: pm.Normal("g"), "its own g")],
)
def test_what_cannot_be_sampled_is_refused(add, message):
    model = small_model()
    with model.pymc_model:
        add()
    with pytest.raises(bm.InputError, match=message):
        model.fit(1)


def test_a_replaced_model_is_refused_and_an_untouched_one_changes_nothing():
    model = small_model()
    before, stated = model.fit(1).draws.sd, model.pymc_model
    np.testing.assert_array_equal(model.fit(1).draws.sd, before)
    model.pymc_model = pm.do(stated, {"sd": np.ones(2)})
    with pytest.raises(bm.InputError, match="has been replaced"):
        model.fit(1)


def test_a_potential_moves_the_posterior_as_the_prior_that_it_makes():
    options = {"equations": "t yes p\nt no 1-p\n"}
    model = bm.MPT(counts := pd.DataFrame({"yes": [7], "no": [2]}), **options)
    with model.pymc_model as extended:
        pm.Potential("sceptic", -1.5 * extended["coefficient"][0] ** 2)
    fit, same = model.fit(1, draws=2000), bm.MPT(counts, priors={"mu": "normal(0, 0.5)"}, **options).fit(1, draws=2000)
    assert fit.summary()[["mean", "sd"]].to_numpy() == pytest.approx(
        same.summary()[["mean", "sd"]].to_numpy(), abs=0.008
    )
    assert "prior" not in fit.datatree
    with pytest.raises(bm.InputError, match="changes the prior"):
        fit.hypothesis("p > 0.5")

"""The PyMC model is the model that `fit` samples."""

import arviz as az
import examples
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.families.gradients import slopes
from bayesmeta.posterior.stated.likelihood import LogLikelihood

pytestmark = pytest.mark.filterwarnings("ignore:Numba will use object mode")
INTERPRETED = {"mode": "FAST_COMPILE"}


def test_pm_sample_gives_the_posterior_of_fit():
    model = bm.MPT(examples.recognition(12, 100, sd=0.5), **examples.TWO_HT)
    with model.pymc_model:
        theirs = pm.sample(1500, tune=500, chains=2, target_accept=0.9, random_seed=1, progressbar=False)
    ours = model.fit(seed=1, draws=1500).datatree
    for name in ("coefficient", "sd", "correlation"):
        difference = theirs["posterior"][name].mean(("chain", "draw")) - ours["posterior"][name].mean(("chain", "draw"))
        error = np.hypot(*(az.mcse(tree, var_names=[name])[name].values for tree in (theirs, ours)))
        assert (np.abs(difference.values) < 4 * error).all() and (error < 0.02).all()
    with model.pymc_model:
        again = pm.sample_posterior_predictive(
            theirs.isel(draw=slice(50)), progressbar=False, compile_kwargs=INTERPRETED
        )
    responses, seen = again["posterior_predictive"]["responses"], theirs["observed_data"]["responses"]
    assert (
        responses.dims[2:] == ("unit", "category")
        and np.corrcoef(responses.mean(("chain", "draw")).values.ravel(), seen.values.ravel())[0, 1] > 0.95
    )


@pytest.mark.parametrize("covariance", ["inverse-wishart", "tapered", "lkj(2)"])
def test_the_prior_predictive_has_the_stated_prior(covariance):
    frame = examples.trials("bim-continuous", 3, 4).assign(item=np.arange(12) % 4, lag=np.arange(12) ** 0.5)
    model = examples.model("bim-continuous", frame, covariance=covariance, formulas={"mu_m": "(lag | item)"})
    with model.pymc_model:
        drawn = pm.sample_prior_predictive(1000, random_seed=1, compile_kwargs=INTERPRETED)
    direct = Draws.from_prior(model.design, 5000, np.random.default_rng(1))
    for name in ("coefficient", "sd", "correlation", "item_sd", "item_correlation", "item_effect"):
        assert stats.ks_2samp(drawn["prior"][name].values[0], getattr(direct, name)).pvalue.min() > 1e-3
    assert drawn["prior_predictive"]["responses"].shape == (1, 1000, 12, 2)


@pytest.mark.parametrize("case", [*examples.FAMILIES, "bim-continuous"])
def test_every_family_s_likelihood_is_its_kernel(case):
    model = examples.model(case, examples.trials(case, 1, 40))
    pymc_model, family = model.pymc_model, model.family
    t = examples.centre(family) + 0.2
    logp = pymc_model.logp(vars=pymc_model.observed_RVs)
    value, gradient = pytensor.function(
        pymc_model.value_vars, [logp, pytensor.grad(logp, pymc_model.value_vars[0])], **INTERPRETED
    )(t)
    assert any(isinstance(node.op, LogLikelihood) for node in pytensor.graph.traversal.applys_between([], [logp]))
    assert value == pytest.approx(model.log_likelihood(**examples.values(family, t)).sum())
    seen = model.data.observations
    singly = seen._replace(start=np.arange(len(seen.trials) + 1))
    assert gradient == pytest.approx(family.evaluate(singly, np.tile(t, (len(seen.trials), 1)))[1].sum(axis=0))


def assert_one_density(model):
    """At random points of the sampler, its log density is PyMC's at the draw, plus the Jacobian and one constant."""
    density, plain = model.compiled.space.density(), remove_value_transforms(model.pymc_model)
    logp, gaps = plain.compile_logp(**INTERPRETED), []
    for point in np.random.default_rng(1).normal(0, 0.5, (4, len(model.compiled.centre))):
        draw = Draws.from_vectors(density.natural(point), model.design)
        stated = logp({name: getattr(draw, name) for name in Draws.dims() if getattr(draw, name).size})
        gaps.append(density(point)[0] - stated - np.linalg.slogdet(slopes(density.natural, point))[1])
    assert np.ptp(gaps) < 1e-5
    assert {variable.name for variable in plain.free_RVs} <= set(Draws.dims())


@pytest.mark.parametrize("case", [*examples.FAMILIES, "bim-continuous"])
def test_both_forms_have_one_density_in_every_family(case):
    assert_one_density(examples.model(case, examples.trials(case, 2, 20)))


def test_both_forms_have_one_density_with_an_overall_trait():
    frame = examples.trials("meta-d", 2, 20, within={"task": ["a", "b"]})
    assert_one_density(examples.model("meta-d", frame, within="task", correlate="overall"))


def crossed():
    frame = examples.recognition(4, 12, within={"condition": ["a", "b"]}, between={"group": ["x", "y"]})
    return frame.assign(
        item=np.arange(len(frame)) % 3, lag=np.arange(len(frame)) % 7 / 2, room=np.arange(len(frame)) // 5 % 2
    )


@pytest.mark.parametrize(
    "options",
    [
        {"between": "group", "priors": {"eta": "uniform(0, 5)"}},
        {"covariance": "lkj(2)", "formulas": {"Dn": "condition * group + lag + (1 | item)"}},
        {"correlate": "parameter", "formulas": {"g": "condition + (1 | item)"}, "priors": {"item": "exponential(2)"}},
        {"correlate": "none", "common": "g"},
        {"formulas": {"Dn": "condition + lag + (lag | participant) + (1 + condition + lag | item)"}},
        {
            "covariance": "lkj(2)",
            "formulas": {"g": "(lag || participant) + (lag | room / item)", "Dn": "(0 + group | item)"},
        },
        {"common": ["g", "Dn"], "formulas": {"g": "(lag || item) + (1 | participant:room)"}},
    ],
)
def test_both_forms_have_one_density_in_every_design(options):
    assert_one_density(bm.MPT(crossed(), within="condition", **examples.TWO_HT, **options))


@pytest.mark.parametrize("covariance", ["inverse-wishart", "lkj(2)"])
def test_each_transform_has_its_inverse_and_its_jacobian(covariance):
    formulas = {"g": "condition + (condition | item) + (1 | room)"}
    options = {"covariance": covariance, "formulas": formulas, "within": "condition"}
    stated = bm.MPT(crossed(), **options, **examples.TWO_HT).pymc_model
    start = pm.initial_point.make_initial_point_fn(model=stated, return_transformed=True)(0)
    natural = stated.replace_rvs_by_values(stated.free_RVs)
    jacobian = stated.logp() - stated.logp(jacobian=False)
    function = pytensor.function(stated.value_vars, [jacobian, *natural], **INTERPRETED)
    shapes = [start[value.name].shape for value in stated.value_vars]

    def named(point):
        parts = np.split(point, np.cumsum([np.prod(shape) for shape in shapes])[:-1])
        return dict(zip((value.name for value in stated.value_vars), map(np.reshape, parts, shapes), strict=True))

    def at(point):
        return np.concatenate([np.ravel(out) for out in function(**named(point))])

    point = np.random.default_rng(1).normal(0, 0.4, sum(np.prod(shape) for shape in shapes))
    assert at(point)[0] == pytest.approx(np.linalg.slogdet(slopes(at, point)[:, 1:])[1], abs=1e-6)
    logp, gradient = (compiled(**INTERPRETED) for compiled in (stated.compile_logp, stated.compile_dlogp))
    assert gradient(named(point)) == pytest.approx(slopes(lambda x: logp(named(x)), point), abs=1e-5)
    transform, y = stated.rvs_to_transforms[stated["correlation"]], point[:6]
    assert transform.forward(transform.backward(y)).eval(**INTERPRETED) == pytest.approx(y)


@pytest.fixture(scope="module")
def fit():
    return bm.MPT(examples.recognition(10, 200, sd=0.8), **examples.TWO_HT).fit(1)


def test_pymc_predicts_the_same_people_from_a_fit(fit):
    few = fit.datatree.isel(draw=slice(100))
    again = pm.sample_posterior_predictive(few, fit.model.pymc_model, progressbar=False, random_seed=1)
    drawn, seen = again["posterior_predictive"]["responses"], again["observed_data"]["responses"].values
    binomial = np.sqrt(seen * (1 - seen / 100))
    assert np.abs(drawn.mean(("chain", "draw")) - seen).max() < 5
    assert 1 < drawn.std(("chain", "draw")).mean() / binomial.mean() < 1.5


def test_pymc_gives_a_fit_s_log_likelihood_by_unit(fit):
    few = fit.datatree.isel(draw=slice(5))
    found = pm.compute_log_likelihood(few, model=fit.model.pymc_model, extend_inferencedata=False, progressbar=False)
    by_trial = few["log_likelihood"]["response"].values
    np.testing.assert_allclose(found["responses"], by_trial.reshape(4, 5, 10, 200).sum(axis=-1))


def test_a_model_can_be_copied_observed_and_intervened_on(fit):
    stated = fit.model.pymc_model
    assert [variable.name for variable in stated.copy().free_RVs] == [variable.name for variable in stated.free_RVs]
    assert "sd" in [variable.name for variable in pm.observe(stated, {"sd": [0.3, 0.4]}).observed_RVs]
    done = pm.do(stated, {"sd": np.array([0.01, 2]), "correlation": np.array([0.9]), "coefficient": np.array([1.0, 0])})
    t = pm.draw(done["t"], 300, random_seed=1).reshape(-1, 2)
    assert [t[:, 0].mean(), *t.std(axis=0), np.corrcoef(t.T)[0, 1]] == pytest.approx([1, 0.01, 2, 0.9], rel=0.05)
    assert pm.draw(pm.do(stated, {"traits": np.ones((10, 2))})["t"], **INTERPRETED) == pytest.approx(1)


@pytest.mark.parametrize("case", ["mpt", "bim-continuous"])
def test_arviz_takes_a_fit(case):
    fit = examples.model(case, examples.trials(case, 5, 30)).fit(1)
    tree = fit.datatree
    assert az.loo(tree).elpd == pytest.approx(fit.loo().elpd, abs=0.3)
    shares = [(tree[group]["response"] == 1).mean() for group in ("posterior_predictive", "observed_data")]
    assert shares[0] == pytest.approx(float(shares[1]), abs=0.04)
    assert az.plot_ppc_dist(tree, num_samples=5, backend="none").viz
    assert az.plot_prior_posterior(tree, var_names=["sd"], backend="none").viz
    assert tree["prior"]["coefficient"].std() == pytest.approx(1, abs=0.05)
    means = tree["participants"].to_dataset().mean(("chain", "draw")).to_dataframe()
    np.testing.assert_allclose(
        means[fit.model.family.elements], fit.participants()[fit.model.family.elements], atol=0.01
    )


def test_the_large_groups_cost_nothing_until_they_are_read():
    counts = {"hit": [2e8, 1e8], "miss": [5e7, 1e8], "fa": [4e7, 6e7], "cr": [2e8, 1e8]}
    tree = bm.MPT(pd.DataFrame(counts), **examples.TWO_HT).fit(1, draws=20, max_draws=20, attempts=1).datatree
    assert tree["log_likelihood"]["response"].shape == (4, 20, 850_000_000) and len(az.summary(tree)) and repr(tree)

"""The PyMC model is the model that `fit` samples."""

import examples
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.posterior.pymc_likelihood import LogLikelihood

pytestmark = pytest.mark.filterwarnings("ignore:Numba will use object mode")
INTERPRETED = {"mode": "FAST_COMPILE"}


def test_pm_sample_gives_the_posterior_of_fit():
    import arviz as az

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


@pytest.mark.parametrize("covariance", ["inverse-wishart", "lkj(2)"])
def test_the_prior_predictive_has_the_stated_prior(covariance):
    frame = examples.trials("bim-continuous", 3, 4).assign(item=np.arange(12) % 4)
    model = examples.model("bim-continuous", frame, covariance=covariance, formulas={"mu_m": "(1 | item)"})
    with model.pymc_model:
        drawn = pm.sample_prior_predictive(1000, random_seed=1, compile_kwargs=INTERPRETED)
    direct = Draws.from_prior(model.design, 3, 5000, np.random.default_rng(1))
    for name in ("coefficient", "sd", "correlation", "item_sd", "item_effect"):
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
    assert gradient == pytest.approx(family.evaluate(model.data.observations, t[None])[1][0])

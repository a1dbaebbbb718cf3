"""The sampler's coordinates are exact, and the hierarchy gives known answers."""

import copy
from dataclasses import replace

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.families.gradients import slopes
from bayesmeta.posterior.diagnostics import ess_and_r_hat


def with_items():
    frame = examples.recognition(9, 24, within={"condition": ["a", "b"]}, between={"group": ["x", "y", "z"]})
    frame = frame.assign(item=np.arange(len(frame)) % 5, age=frame["participant"] ** 0.5, lag=np.arange(len(frame)) % 3)
    formulas = {"Dn": "condition * age + lag + (lag | participant) + (lag | item)"}
    return frame, {"within": "condition", "between": "group", "numeric": "lag", "formulas": formulas}


def ignoring_the_data(model):
    """The coordinates stay those that the data chose, so the change of variables is tested and not just the prior."""
    posterior, blind = model.compiled.posterior, copy.copy(model)
    nothing = posterior.data._replace(trials=np.zeros_like(posterior.data.trials))
    blind.compiled = replace(model.compiled, posterior=posterior._replace(data=nothing))
    return blind


def assert_same_distribution(drawn, direct):
    """Each column's share below the direct draws' deciles and quartiles, within four of its standard errors."""
    for share in (0.1, 0.25, 0.5, 0.75, 0.9):
        below = drawn < np.quantile(direct, share, axis=0)
        error = np.sqrt(share * (1 - share) * (1 / ess_and_r_hat(below * 1.0)[0] + 1 / len(direct)))
        assert error.max() < 0.035
        assert (np.abs(below.mean(axis=(0, 1)) - share) < 4 * error).all()


def quantities(draws):
    deviation = draws.deviation[..., 0, :]
    parts = (
        draws.coefficient,
        draws.sd,
        draws.correlation,
        draws.item_sd,
        draws.item_correlation,
        draws.item_effect[..., :1],
        deviation,
    )
    return np.concatenate([*parts, deviation / draws.sd, draws.correlation[..., :1] ** 2 * draws.sd[..., :1]], axis=-1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariance": "tapered"},
        {"priors": {"eta": "uniform(0, 2)", "g.mu": "normal(0.5, 0.3)"}},
        {"covariance": "lkj(2)", "priors": {"g.eta": "exponential(2)"}},
        {"correlate": "parameter", "formulas": {"Dn": "condition + (1 | item)"}},
        {"formulas": {"Dn": "(lag | participant) + (lag | item)"}},
    ],
)
def test_without_data_the_draws_match_direct_simulation_from_the_prior(options):
    frame = examples.recognition(2, 4, within={"condition": ["a", "b"]}).assign(
        item=np.arange(16) % 2, lag=np.arange(16) ** 0.5
    )
    model = ignoring_the_data(bm.MPT(frame, within="condition", **examples.TWO_HT, **options))
    drawn = model.fit(seed=1, draws=5000, max_draws=5000, attempts=2).draws
    direct = Draws.from_prior(model.design, 40_000, np.random.default_rng(1))
    assert_same_distribution(quantities(drawn), quantities(direct))


def test_twelve_traits_always_start_and_have_the_stated_prior():
    frame = examples.recognition(5, 20, within={"condition": list("abcdef")})
    model = bm.MPT(frame, within="condition", **examples.TWO_HT)
    for seed in range(4):
        assert np.isfinite(model.fit(seed, draws=20, max_draws=20, attempts=1).draws.correlation).all()
    direct, rng = Draws.from_prior(model.design, 4000, np.random.default_rng(1)), np.random.default_rng(2)
    sigma = stats.invwishart(13, np.eye(12)).rvs(4000, random_state=rng)
    assert direct.sd.shape[1] == 12
    assert stats.ks_2samp(direct.sd[:, 7], np.abs(rng.normal(1, 1, 4000)) * np.sqrt(sigma[:, 7, 7])).pvalue > 0.01
    assert stats.kstest(direct.correlation[:, 30], stats.uniform(-1, 2).cdf).pvalue > 0.01


def test_the_tapered_prior_is_the_inverse_wishart_times_its_taper():
    model, rng = examples.model("meta-d", examples.trials("meta-d")), np.random.default_rng(1)
    sigma = stats.invwishart(10, np.eye(9)).rvs(40_000, random_state=rng)
    root = np.sqrt(np.diagonal(sigma, axis1=1, axis2=2))
    sd, correlation = np.abs(rng.normal(1, 1, root.shape)) * root, sigma[:, 1, 0] / root[:, 0] / root[:, 1]
    kept = rng.random(len(sd)) < np.exp(-((sd / 3) ** 4).sum(axis=1))
    direct = Draws.from_prior(model.design, 10_000, rng)
    assert direct.sd.max() < 6 < np.quantile(sd, 0.99) and "tapered by exp(-(SD / 3)^4)" in " ".join(
        repr(model).split()
    )
    assert stats.ks_2samp(direct.sd, sd[kept]).pvalue.min() > 1e-3
    assert stats.ks_2samp(direct.correlation[:, 0], correlation[kept]).pvalue > 1e-3


def test_a_prior_for_eta_takes_the_place_of_the_taper():
    frame, priors = examples.trials("meta-d"), {"m_ratio.eta": "uniform(0, 10)"}
    assert examples.model("meta-d", frame, priors=priors).spec.covariance == "inverse-wishart"
    assert bm.MPT(examples.recognition(4), **examples.TWO_HT).spec.covariance == "inverse-wishart"
    with pytest.raises(bm.InputError, match="takes no prior for eta"):
        examples.model("meta-d", frame, priors=priors, covariance="tapered")


@pytest.mark.parametrize(
    "options",
    [{}, {"covariance": "lkj(3)"}, {"covariance": "tapered"}, {"correlate": "parameter"}, {"correlate": "none"}],
)
@pytest.mark.parametrize("tilted", ["coefficient", "population"])
def test_the_posterior_gradient_matches_finite_differences(options, tilted):
    frame, design = with_items()
    model = bm.MPT(frame, **examples.TWO_HT, **design, **options)
    tilt = {
        "tilt": np.random.default_rng(2).normal(size=(1, getattr(Draws.places(model.design), tilted).size)),
        "tilt_offset": np.ones(1),
        "tilt_strength": np.ones(1),
    }
    space = model.compiled.under(model.compiled.posterior.coefficients._replace(**tilt)).space
    density, point = space.density(), np.random.default_rng(1).normal(0, 0.7, len(space.centre))
    assert density(point)[1] == pytest.approx(slopes(lambda x: density(x)[0], point), abs=1e-5)
    distance = tilt["tilt"] @ density.natural(point)[: tilt["tilt"].size] + 1
    assert model.compiled.space.density()(point)[0] - density(point)[0] == pytest.approx(np.logaddexp(0, -distance[0]))


def test_one_binomial_has_its_beta_posterior():
    frame = pd.DataFrame({"yes": [7], "no": [2]})
    summary = bm.MPT(frame, equations="t yes p\nt no 1-p\n").fit(seed=1, draws=4000).summary().iloc[0]
    exact = stats.beta(8, 3)
    assert summary[["mean", "sd", "lower", "upper"]].tolist() == pytest.approx(
        [exact.mean(), exact.std(), *exact.ppf([0.025, 0.975])], abs=0.01
    )


def test_a_group_posterior_matches_quadrature():
    yes, size = np.array([3, 9, 12, 7, 15, 10]), 16
    fit = bm.MPT(pd.DataFrame({"yes": yes, "no": size - yes}), equations="t yes p\nt no 1-p\n", covariance="lkj").fit(
        1, draws=3000
    )
    mu, sd = np.meshgrid(np.linspace(-3, 3, 121), np.linspace(0.005, 3.5, 150), indexing="ij")
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    p = ndtr(mu[..., None] + sd[..., None] * nodes)
    density = (
        stats.norm.pdf(mu) * stats.norm.pdf(sd) * np.prod([p**k * (1 - p) ** (size - k) @ weights for k in yes], axis=0)
    )
    assert fit.summary()["mean"].item() == pytest.approx(np.average(ndtr(mu), weights=density), abs=0.005)
    assert fit.standard_deviations()["mean"].item() == pytest.approx(np.average(sd, weights=density), abs=0.015)
    population = np.average(ndtr(mu / np.sqrt(1 + sd**2)), weights=density)
    assert fit.summary(population_mean=True)["mean"].item() == pytest.approx(population, abs=0.005)


def test_study_effects_sum_to_zero_and_ids_may_repeat():
    frame = examples.recognition(12, between={"study": ["x", "y", "z"]})
    frame["participant"] = (frame["participant"] - 1) // 3
    model = bm.MPT(frame, study="study", **examples.TWO_HT)
    overall, *studies = model.design.cell_rows[:, 0]
    assert model.data.n_participants == 12
    assert np.mean(studies, axis=0) == pytest.approx(overall)
    assert (studies - overall) @ (studies - overall).T == pytest.approx(np.eye(3) - 1 / 3)
    with pytest.raises(bm.InputError, match=r"(?s)'study'.*two of its levels"):
        bm.MPT(frame, between="study", **examples.TWO_HT)


def test_the_diagnostics_are_arviz_s():
    import arviz as az

    rng = np.random.default_rng(1)
    draws = rng.normal(size=(4, 501, 4))
    for i in range(1, 501):
        draws[:, i] += np.array([0, 0.6, 0.97, -0.5]) * draws[:, i - 1]
    draws[0, :, 1] *= 2
    draws[:, 1::7] = draws[:, :-1:7]
    ess, r_hat = ess_and_r_hat(draws)
    assert ess == pytest.approx([float(az.ess(draws[..., k])) for k in range(4)], rel=1e-3)
    assert r_hat == pytest.approx([float(az.rhat(draws[..., k])) for k in range(4)], rel=1e-6)
    assert np.isnan(ess_and_r_hat(np.ones((4, 100, 1)))).all()


@pytest.mark.parametrize(("correlate", "blocks"), [("auto", [3, 3, 3, 3, 12]), ("parameter", [3] * 8), ("all", [24])])
def test_the_mean_confidences_stay_correlated_in_a_large_design(correlate, blocks, tmp_path):
    frame = examples.trials("recognition-bim", within={"condition": list("abc")})
    model = examples.model("recognition-bim", frame, within="condition", correlate=correlate)
    model.fit(1, draws=10, max_draws=10, attempts=1).save(tmp_path / "fit.nc")
    for own in (model, bm.load(tmp_path / "fit.nc").model):
        assert sorted(np.unique(own.design.covariance.block, return_counts=True)[1]) == blocks

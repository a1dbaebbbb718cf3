"""The bivariate likelihoods against adaptive quadrature."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_ndtr, ndtr

import bayesmeta as bm
from bayesmeta.numerics import normal

pytestmark = pytest.mark.filterwarnings("ignore::scipy.integrate.IntegrationWarning")


def parameters(count, seed):
    """Half of the values lie on the edges of the range that the likelihood is accurate in."""
    rng = np.random.default_rng(seed)

    def edgy(low, high):
        return np.where(rng.random(count) < 0.5, rng.choice([low, high], count), rng.uniform(low, high, count))

    columns = {"p_exp": edgy(0.01, 0.99), "m_conf": edgy(0.01, 0.99), "mu_m": rng.uniform(-4, 4, count)}
    return pd.DataFrame(columns | {"rho": edgy(-0.99, 0.99)})


def ratings(oracle, values, seed):
    """Ends, anything, and ratings near what each row predicts."""
    rng, (a, b) = np.random.default_rng(seed), oracle.slope_and_shift(values["p_exp"], values["m_conf"])
    near = ndtr(a * rng.normal(0, 3, len(a)) + b) + rng.normal(0, 0.05, len(a))
    return np.clip(np.choose(rng.integers(5, size=len(a)), [0, 1, rng.random(len(a)), near, near]), 0, 1)


@pytest.mark.parametrize("censored", [True, False])
def test_continuous_recall(oracle, censored):
    values = parameters(300, 1)
    frame = pd.DataFrame({"confidence": ratings(oracle, values, 2), "correct": np.arange(300) % 2})
    found = bm.BIM(frame, participant=None, scale=(0, 1), censored=censored).log_likelihood(**values)
    expected = np.array([oracle.recall_continuous(*row, censored) for row in frame.join(values).to_numpy()])
    assert (expected > -25).sum() > 150 and np.isfinite(found).all()
    assert found[expected > -25] == pytest.approx(expected[expected > -25], abs=1e-4)
    assert found[expected > -200] == pytest.approx(expected[expected > -200], abs=1e-2)


def test_far_from_the_data_the_gradient_points_home():
    frame = pd.DataFrame({"confidence": [0.9, 0.97, 1.0], "correct": 1})
    model = bm.BIM(frame, participant=None, scale=(0, 1))
    t = np.array([[[-2.3, -2.3, -5.0, 0.0]], [[-4.0, -3.0, -30.0, -2.5]]])
    logp, gradient = model.family.evaluate(model.data.observations, t)
    assert (logp < -25).all() and np.isfinite(logp).all()
    assert (gradient[:, 0, 1:3] > 0).all()


@pytest.mark.parametrize("levels", [3, 7])
def test_discrete_recall_and_sdrm(oracle, levels):
    frame = pd.DataFrame(itertools.product([0, 1], range(1, levels + 1)), columns=["correct", "confidence"])
    bim, sdrm = (kind(frame, participant=None, scale=(1, levels)) for kind in (bm.BIM, bm.SDRM))
    rng = np.random.default_rng(levels)
    for values in parameters(12, levels).to_dict("records"):
        criteria, c_m, rho = np.sort(rng.normal(0, 2, levels - 1)), values["mu_m"], values["rho"]
        found = sdrm.log_likelihood(criteria=criteria, c_m=c_m, rho=rho)
        assert found == pytest.approx(oracle.sdrm_cells(criteria, c_m, rho).ravel(), abs=1e-4)
        assert np.isfinite(bim.log_likelihood(**values)).all()
        values["p_exp"] = max(values["p_exp"], 0.1)  # The oracle integrates within ±60 only.
        expected = oracle.recall_discrete(levels, **values).ravel()
        assert bim.log_likelihood(**values)[expected > -200] == pytest.approx(expected[expected > -200], abs=1e-4)


def recognition_values(values, rng):
    own = {f"m_conf_s{s}_r{r}": rng.uniform(0.01, 0.99) for s in (1, 2) for r in (1, 2)}
    return own, {"p_exp": values["p_exp"], "rho": values["rho"], "d_prime": values["mu_m"], "criterion": rng.normal()}


def test_recognition(oracle):
    rng, pairs = np.random.default_rng(5), list(itertools.product([0, 1], [0, 1]))
    cells = pd.DataFrame(pairs, columns=["stimulus", "response"])
    continuous = cells.merge(pd.DataFrame({"confidence": [0, 0.31, 0.8, 1]}), how="cross")
    discrete = cells.merge(pd.DataFrame({"confidence": [1, 2, 3, 4]}), how="cross")
    for values in parameters(8, 6).to_dict("records"):
        own, rest = recognition_values(values | {"p_exp": max(values["p_exp"], 0.1)}, rng)
        m_conf = dict(zip(pairs, own.values(), strict=True))
        rows = continuous.itertuples(index=False)
        references = {
            (0, 1): [oracle.recognition_continuous(c, s, r, m_conf=m_conf[s, r], **rest) for s, r, c in rows],
            (1, 4): [oracle.recognition_discrete(4, s, r, m_conf=m_conf[s, r], **rest) for s, r in pairs],
        }
        for frame, (scale, expected) in zip((continuous, discrete), references.items(), strict=True):
            found = bm.RecognitionBIM(frame, participant=None, scale=scale).log_likelihood(**own, **rest)
            kept = np.ravel(expected) > -25
            assert found[kept] == pytest.approx(np.ravel(expected)[kept], abs=1e-4)


def test_the_normal_distribution_matches_scipy():
    z = np.linspace(-37, 9, 500)
    assert [normal.cdf_pdf(x)[0] for x in z] == pytest.approx(ndtr(z), rel=1e-12, abs=0)
    assert [normal.log_cdf(x) for x in 30 * z] == pytest.approx(log_ndtr(30 * z), rel=1e-11)

"""Are M-ratios correlated across the four tasks of Mazancieux et al. (2020)? Their data, and simulations of them."""

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm

pytestmark = pytest.mark.study

MODELS = {"default": {}, "HMeta-d's": {"m_ratio_link": "log", "criterion_rule": "fixed", "correlate": "m_ratio"}}
REPLICATES, M_RATIO_SD = 2, 0.25


def fitted(data, name, seed=1):
    return bm.MetaD(data, scale=(0, 10), within="task", **MODELS[name]).fit(seed, progress=False)


def between_m_ratios(fit):
    table = fit.correlations()
    return table[table["first"].str.startswith("m_ratio")]


def simulated(pilot, m_ratios, criteria, rng):
    """The pilot's people, trials, means and SDs. Its M-ratios correlate as stated, and so do all its criteria."""
    design, usual = pilot.model.design, pilot.draws.flat().mean()[0]
    kind = np.array([trait.element.partition("_s")[0] for trait in design.traits])
    shared = np.select([kind == "m_ratio", kind == "criteria"], [m_ratios, criteria])
    correlation = np.where(np.eye(len(kind)), 1, shared * (kind[:, None] == kind))
    sd = np.where(kind == "m_ratio", M_RATIO_SD, usual.sd)
    deviation = rng.normal(size=(design.people, len(kind))) @ np.linalg.cholesky(correlation).T * sd
    return pilot.model.simulate_at(design.unit_values(usual.effects, deviation), rng)


def replicate(pilot, m_ratios, criteria, number):
    trials = simulated(
        pilot, m_ratios, criteria, np.random.default_rng([number, int(10 * m_ratios), int(10 * criteria)])
    )
    fits = {name: fitted(trials, name, number) for name in MODELS}
    return pd.concat(between_m_ratios(fit).assign(model=name, converged=fit.converged) for name, fit in fits.items())


@pytest.fixture(scope="module")
def path(shared):
    return shared / "data/confidence/mazancieux2020.csv"


@pytest.fixture(scope="module")
def pilot(path):
    return bm.MetaD(path, scale=(0, 10), within="task", correlate="parameter").fit(1, progress=False)


@pytest.mark.parametrize("name", MODELS)
def test_the_real_data(path, name):
    fit = fitted(path, name)
    found = fit.individual_differences("m_ratio")
    print(name, found)
    assert fit.converged and len(found.correlations) == 6


@pytest.mark.parametrize("criteria", [0, 0.6])
@pytest.mark.parametrize("m_ratios", [0, 0.5])
def test_the_default_covers_the_true_correlation(pilot, m_ratios, criteria):
    table = pd.concat(replicate(pilot, m_ratios, criteria, number) for number in range(REPLICATES))
    table["covers"], table["above_zero"] = table["lower"].le(m_ratios) & table["upper"].ge(m_ratios), table["lower"] > 0
    rates = table.groupby("model")[["mean", "covers", "above_zero", "converged"]].mean()
    print(f"M-ratios {m_ratios}, criteria {criteria}:", rates.round(2), sep="\n")
    assert rates.loc["default", "converged"] == 1 and rates.loc["default", "covers"] >= 0.9

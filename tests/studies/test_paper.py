"""The simulations of Hu et al. (2021), sections "Parameter Recovery" and "BIM and Other Computational Models"."""

import numpy as np
import pandas as pd
import pytest

import bayesmeta as bm

pytestmark = pytest.mark.study

RECALL = {"p_exp": (0.1, 0.9), "m_conf": (0.1, 0.9), "mu_m": (-2, 2), "rho": (-0.9, 0.9)}
CONFIDENCES = [f"m_conf_s{s}_r{r}" for s in (1, 2) for r in (1, 2)]
RECOGNITION = dict.fromkeys(["p_exp", *CONFIDENCES], (0.1, 0.9))
RECOGNITION |= {"rho": (-0.9, 0.9), "d_prime": (-3, 3), "criterion": (-1, 1)}
SEVEN = {"scale": (1, 7), "check_coding": False}


def recover(**options):
    found = bm.studies.recovery("bim", ranges=RECALL, scale=(0, 100), seed=1, **options)
    print(found)
    assert found.failed == found.unconverged == 0
    return found


def test_recovery_by_maximum_likelihood():
    found = recover(participants=100, replicates=10, trials=[10, 50], methods="ml")
    r = found.summary.set_index(["trials", "parameter"])["r"]
    assert (found.summary["n"] == 1000).all()
    for name, published in {"p_exp": 0.926, "m_conf": 0.955, "mu_m": 0.886, "rho": 0.781}.items():
        assert r[10, name] > published - 0.04
    assert (r[50] > 0.9).all()


def test_the_hierarchy_lowers_the_error_at_ten_trials():
    assert (recover(participants=100, replicates=10, trials=10).gain["reduction"] > 0).all()


def spearman(measures, estimates):
    table = pd.DataFrame({name: measures.corrwith(own, method="spearman") for name, own in estimates.items()})
    print(table.round(3), f"Missing: {measures.isna().sum().to_dict()}", sep="\n")
    return table


def test_table_1():
    """A criterion beyond a person's last used rating has no finite estimate, and the two criteria cells depend on it.

    The authors' SDRM likelihood is flat beyond ±3, and their particle swarm searches to ±100,000. Those cells are
    therefore compared with such criteria placed at random in that stretch.
    """
    trials = bm.simulate("bim", ranges=RECALL, participants=1000, trials=500, scale=(1, 7), seed=1)
    model, sdrm = bm.BIM(trials, **SEVEN), bm.SDRM(trials, **SEVEN).fit_ml()
    below = pd.crosstab(trials["participant"], trials["confidence"]).to_numpy().cumsum(axis=1)[:, :-1]
    side, criteria = (below == 500) * 1 - (below == 0), sdrm.filter(like="criteria_")
    variants = {
        "": criteria,
        ", both ends used": criteria[~side.any(axis=1)],
        ", authors' range": criteria.mask(side != 0, side * np.random.default_rng(1).uniform(3, 1e5, side.shape)),
    }
    measures = model.describe()["measures"][["gamma", "auroc"]].assign(rho=sdrm["rho"], c_m=sdrm["c_m"])
    for name, own in variants.items():
        measures[f"mean{name}"], measures[f"sd{name}"] = own.mean(axis=1), own.std(axis=1)
    table = spearman(measures, model.fit_ml()[list(RECALL)])
    starred = {("gamma", "rho"): 0.991, ("auroc", "rho"): 0.969, ("rho", "rho"): 0.993, ("c_m", "mu_m"): -0.997}
    starred |= {("mean, authors' range", "m_conf"): -0.885, ("sd, authors' range", "p_exp"): -0.937}
    assert {cell: table.loc[cell] for cell in starred} == pytest.approx(starred, abs=0.05)
    assert list((table.abs() > 0.5).sum(axis=1)) == [1] * len(table)
    assert table.loc["mean, both ends used", "m_conf"] < table.loc["mean", "m_conf"] < -0.885


def test_table_2():
    trials = bm.simulate("recognition-bim", ranges=RECOGNITION, participants=1000, trials=500, scale=(1, 7), seed=1)
    model, meta = bm.RecognitionBIM(trials, **SEVEN), bm.MetaD(trials, padding=True, **SEVEN).fit_ml()
    measures = model.describe()["measures"][["gamma", "auroc"]].assign(meta_d=meta["meta_d"])
    for response, sign in ("s1", -1), ("s2", 1):
        criteria = (sign * meta.filter(like=f"criteria_{response}")).add(meta["m_ratio"] * meta["criterion"], axis=0)
        measures[f"mean_{response}"], measures[f"sd_{response}"] = criteria.mean(axis=1), criteria.std(axis=1)
    table = spearman(measures, model.fit_ml()[["p_exp", *CONFIDENCES]])
    assert list(table.loc[["sd_s1", "sd_s2"], "p_exp"]) == pytest.approx([-0.690, -0.720], abs=0.1)
    assert (table.abs() > 0.5).sum().sum() == 2

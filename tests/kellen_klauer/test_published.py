"""Real data, against published values and other programs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.critical_test.verdict import conditional_evidence


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


def source_monitoring(data, **options):
    options |= {"equations": "2htsm", "restrict": ["D1=D2=D3", "d1=d2", "a=g"], "where": "group == encoding"}
    return bm.MPT(data / "mpt/source_monitoring.csv", participant="subject", **options).fit(1)


def test_source_monitoring_matches_treebugs(data):
    fit = source_monitoring(data, priors={"eta": "uniform(0, 10)"})
    means, sds = (table.set_index("parameter")["mean"] for table in (fit.summary(), fit.standard_deviations()))
    check = fit.check()
    print(means, sds, check.values)
    assert fit.converged
    assert means.to_dict() == pytest.approx({"a": 0.599, "b": 0.439, "d1": 0.706, "D1": 0.242}, abs=0.015)
    assert sds[["a", "b", "D1"]].tolist() == pytest.approx([0.66, 0.53, 0.15], abs=0.03)
    assert (check.t1_p, check.t2_p) == pytest.approx((0.41, 0.51), abs=0.1)


def test_source_monitoring_converges_under_the_default_prior(data):
    assert source_monitoring(data).converged


@pytest.mark.parametrize(("dual_process", "mptinr"), [(False, 1820.568), (True, 2074.188)])
def test_roc_fits_are_as_good_as_those_of_mptinr(data, dual_process, mptinr):
    counts = pd.read_csv(data / "mpt/roc6.csv").iloc[:, :12]
    wide = {name: {"strength": name[:3].lower(), "rating": str(k % 6 + 1)} for k, name in enumerate(counts)}
    model = bm.SDT(data / "mpt/roc6.csv", participant="id", wide=wide, scale=(1, 6), dual_process=dual_process)
    seen, fits = counts.to_numpy().reshape(-1, 6), model.fit_ml()
    g2 = 2 * (xlogy(seen, seen / seen.sum(axis=1, keepdims=True)).sum() - fits["log_likelihood"].sum())
    print(g2)
    assert len(fits) == 459 and 0.99 * mptinr < g2 <= mptinr + 0.5


def test_ranking_studies(data):
    model = bm.RankingTest(data / "strength/ranking.csv")
    c2 = model.describe()["screening"].set_index("study").loc[["kk14_e1", "kk14_e2"], ["c2_weak", "c2_strong"]]
    assert c2.to_numpy().ravel() == pytest.approx([0.375, 0.426, 0.555, 0.630], abs=5e-4)
    verdicts = conditional_evidence(model.family, model.data).by_study.set_index("study")["verdict"]
    assert list(verdicts[verdicts == "sdt"].index) == ["kk14_e1", "kk14_e2", "mg16_e1", "mhe_e1"]
    assert verdicts["mg16_e2"] == "inconclusive"


def test_screening_and_verdict_on_the_rating_studies(data):
    model = bm.CriticalTest(data / "strength/ratings.csv", scale=(1, 6))
    screening, found = model.describe()["screening"], conditional_evidence(model.family, model.data)
    assert screening[["participants", "diagnostic", "fitted"]].sum().tolist() == [392, 243, 239]
    assert screening["diagnostic"].tolist() == [33, 17, 6, 22, 26, 33, 49, 57]
    errors = pd.read_csv(data / "strength/diagnostic_errors.csv").iloc[:, 2:].to_numpy()
    assert sorted(model.data.tally[model.data.fitted, :6].tolist()) == sorted(errors.tolist())
    assert found.verdict == "sdt" and found.log_bf_2ht_over_sdt == pytest.approx(-10.6, abs=0.2)


def test_the_bayes_factors_disagree_on_simulated_sdt(data):
    found = bm.CriticalTest(data / "strength/simulated_sdt_30.csv", scale=(1, 6), screen=False).fit(1).evidence()
    print(found.values)
    assert found.verdict == "sdt" and found.log_bf_2ht_over_sdt == pytest.approx(-3.3, abs=0.2)
    assert found.log_bf_equation_4 == pytest.approx(1.45, abs=0.5) and found.log_bf_equation_4_mcse <= 0.25
    assert "leans toward 2HT" in found.sentence


def test_the_analysis_file_runs(data, tmp_path):
    analysis, ratings = Path(__file__).parents[2] / "models/critical_test.toml", data / "strength/ratings.csv"
    assert main(["run", str(analysis), "--data", str(ratings), "--ml", "--out", str(tmp_path / "out")]) == 0
    assert json.loads((tmp_path / "out/result.json").read_text())["n_participants"] == 239


@pytest.mark.study
def test_full_analysis_of_the_rating_studies(data):
    fit = bm.CriticalTest(data / "strength/ratings.csv", scale=(1, 6)).fit(1)
    found, robustness = fit.evidence(), fit.robustness()
    print(fit.convergence, found, fit.model.describe()["direction"].to_string(), robustness, sep="\n\n")
    assert fit.converged and fit.model.data.n_participants == 239
    assert found.log_bf_equation_4 == pytest.approx(6.0, abs=0.5) and found.log_bf_equation_4_mcse <= 0.25
    assert robustness.summary["upper"][0] < robustness.summary["lower"][1]


@pytest.mark.study
def test_sdt_and_2ht_compared_on_one_study(data):
    options = {"scale": (1, 6), "where": "study == CSR2015_e1"}
    kinds = {"SDT": bm.SDT, "2HT": bm.TwoHighThreshold}
    fits = {name: kind(data / "strength/ratings.csv", **options).fit(1) for name, kind in kinds.items()}
    table, checks = bm.compare(fits), {name: fit.check() for name, fit in fits.items()}
    print(table.to_string(), *(f"{n}: {fits[n].convergence} {checks[n].values}" for n in fits), sep="\n")
    print(found := bm.bayes_factor(*fits.values()))
    assert all(fit.converged for fit in fits.values()) and found.reliable
    assert np.isfinite(table[["elpd", "se_diff"]]).all(axis=None)
    assert all(np.isfinite(check.statistics["observed"]).all() for check in checks.values())

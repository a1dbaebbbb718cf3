"""Reliability and correlations between tasks, against the simulated truth and a closed form."""

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import hyp2f1, ndtr

import bayesmeta as bm
from bayesmeta.cli import main

COIN = "t yes p\nt no 1-p\n"


def coins(people, trials, r, seed=1):
    """Counts in two tasks, and the true probits [participant, task]."""
    rng = np.random.default_rng(seed)
    truth = rng.multivariate_normal([0, 0], 0.25 * np.array([[1, r], [r, 1]]), people)
    yes = rng.binomial(trials, ndtr(truth)).ravel()
    frame = pd.DataFrame({"participant": np.repeat(range(people), 2), "task": ["a", "b"] * people})
    return frame.assign(yes=yes, no=trials - yes), truth


@pytest.mark.parametrize("trials", [4, 40])
def test_reliability_is_the_share_of_the_true_variance_that_the_estimates_explain(trials):
    frame, truth = coins(600, trials, 0)
    fit = bm.MPT(frame, equations=COIN, within="task", correlate="none").fit(1)
    found, estimates = fit.individual_differences(), fit.draws.flat().deviation.mean(axis=0)
    explained = [np.corrcoef(truth[:, k], estimates[:, k])[0, 1] ** 2 for k in range(2)]
    assert list(found.reliability["mean"]) == pytest.approx(explained, abs=0.07)
    assert found.correlations.empty


def test_a_correlation_far_from_zero_has_the_bayes_factor_of_jeffreys_s_likelihood():
    """With so many trials the traits are as good as observed."""
    people = 40
    frame, truth = coins(people, 100_000, 0.7)
    fit = bm.MPT(frame, equations=COIN, within="task", covariance="lkj").fit(1)
    r, rho = np.corrcoef(truth.T)[0, 1], np.linspace(0.0005, 0.9995, 1000)

    def likelihood(rho):
        return (
            (1 - rho**2) ** ((people - 1) / 2)
            * (1 - rho * r) ** (1.5 - people)
            * hyp2f1(0.5, 0.5, people - 0.5, (1 + rho * r) / 2)
        )

    exact = np.log(np.mean(likelihood(rho) * stats.gamma(4, scale=0.3 / 4).pdf(rho)) / likelihood(0))
    found = fit.hypothesis("correlation(p[a], p[b]) > 0")
    assert exact > 6 and found.null_bound is None and found.reliable
    assert found.log_bf_null == pytest.approx(exact, abs=0.7)
    row = fit.individual_differences().correlations.iloc[0]
    assert (row["verdict"], row["bound"], row["log_bf"]) == ("correlated", "lower", np.log(100))


def test_the_table_agrees_with_the_fit_s_own_correlations_and_hypotheses():
    fit = bm.MPT(coins(60, 30, 0)[0], equations=COIN, within="task").fit(1)
    row, plain = fit.individual_differences("p").correlations.iloc[0], fit.correlations().iloc[0]
    assert row["mean":"r_hat"].to_dict() == pytest.approx(plain["mean":"r_hat"].to_dict())
    assert row["log_bf"] == pytest.approx(-fit.hypothesis("correlation(p[a], p[b]) = 0").log_bf_verdict, abs=0.05)
    with pytest.raises(bm.InputError, match="no parameter 'q'"):
        fit.individual_differences("q")


def test_correlate_takes_one_parameter():
    frame = examples.trials("meta-d", within={"task": ["a", "b"]})
    model = examples.model("meta-d", frame, within="task", correlate="m_ratio")
    assert model.design.coords["pair"] == ["m_ratio[a] ~ m_ratio[b]"]
    with pytest.raises(bm.InputError, match="no choice 'mratio'"):
        examples.model("meta-d", frame, within="task", correlate="mratio")


def test_with_few_trials_one_trait_shifts_all_the_criteria_of_meta_d():
    design = {"within": {"task": ["a", "b"]}}
    model = examples.model("meta-d", examples.trials("meta-d", trials=60, **design), within="task")
    shifts = model.design.cell_linear.trait_weights[..., -2:]
    assert model.design.coords["trait"][-2:] == ["overall_caution[a]", "overall_caution[b]"]
    assert (
        shifts == np.eye(2)[:, None] * np.array(["criteria" in name for name in model.family.elements])[:, None]
    ).all()
    assert not model.design.trait_rows.toarray().reshape(6, 20, -1)[:, -2:].any()
    assert (
        examples.model("meta-d", examples.trials("meta-d", trials=400, **design), within="task").design.correlate
        == "parameter"
    )


def test_the_command_line_writes_the_measures_and_individual_differences(tmp_path):
    examples.trials("bim", 8, within={"task": ["a", "b"]}).to_csv(tmp_path / "trials.csv", index=False)
    flags = ["--scale", "1", "4", "--within", "task", "--seed", "1", "--individual-differences"]
    assert main(["fit", "bim", str(tmp_path / "trials.csv"), *flags, "--out", str(tmp_path / "out")]) == 0
    means = bm.load(tmp_path / "out/fit.nc").model.measure_summary().means
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/measure_means.csv"), means)
    assert len(pd.read_csv(tmp_path / "out/correlations_between_cells.csv")) == 4
    assert "Reliability: the share" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

"""Marginal likelihoods and Bayes factors between fits."""

import json

import examples
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesmeta as bm
from bayesmeta.cli import main
from bayesmeta.evidence.between_models import marginal_of
from bayesmeta.posterior.compiled.inverse import points_of

COIN = "t yes p\nt no 1-p\n"
CONDITIONS = {"condition": ["a", "b"]}


def test_one_person_s_bayes_factor_is_a_ratio_of_beta_functions():
    frame = pd.DataFrame({"participant": 1, "condition": ["a", "b"], "yes": [40, 28], "no": [10, 22]})
    free, tied = (bm.MPT(frame, equations=COIN, within="condition", shared=each).fit(1) for each in ((), "p"))
    found, exact = bm.bayes_factor(free, tied), special.betaln([41, 29, 69], [11, 23, 33])
    assert found.log_bf == pytest.approx(exact[0] + exact[1] - exact[2], abs=4 * found.mcse) and found.mcse < 0.05
    assert found.reliable and found.verdict == "first" and bm.bayes_factor(tied, free).log_bf == -found.log_bf


def by_quadrature(yes, no):
    """The log marginal likelihood of binomial people, by the scales of a normal mean and a half-normal SD."""
    mean, sd, (z, weight) = np.linspace(-4, 4, 201), np.arange(0.01, 4, 0.02), special.roots_hermitenorm(60)
    p = special.ndtr(mean[:, None, None] + sd[:, None] * z)
    total = sum(np.log(p**k * (1 - p) ** m @ weight / weight.sum()) for k, m in zip(yes, no, strict=True))

    def log_marginal(mean_sd, spread_sd):
        prior = stats.norm(0, mean_sd).logpdf(mean)[:, None] + stats.halfnorm(0, spread_sd).logpdf(sd)
        return special.logsumexp(total + prior) + np.log(0.04 * 0.02)

    return log_marginal


def test_a_hierarchy_and_its_sensitivity_match_quadrature():
    yes = np.array([3, 7, 9, 10, 5, 6, 8, 2, 7, 9, 4, 10])
    frame = pd.DataFrame({"yes": yes, "no": 10 - yes})
    varied, alike = (bm.MPT(frame, equations=COIN, covariance="lkj", common=each).fit(1) for each in ((), "p"))
    found, exact = bm.bayes_factor(varied, alike), by_quadrature(yes, 10 - yes)
    assert found.sensitivity["reliable"].all()
    for row in found.sensitivity.itertuples():
        scales = (1, row.prior_scale) if row.prior == "SDs" else (row.prior_scale, 1)
        t = np.linspace(-4, 4, 801)
        same = (
            stats.norm(0, scales[0]).pdf(t)
            @ (special.ndtr(t) ** yes.sum() * special.ndtr(-t) ** (10 - yes).sum())
            / 100
        )
        assert row.log_bf == pytest.approx(exact(*scales) - np.log(same), abs=4 * row.mcse + 0.01)


@pytest.mark.parametrize(
    "options",
    [{}, {"covariance": "tapered"}, {"covariance": "lkj(2)", "formulas": {"g": "condition + (condition | item)"}}],
    ids=str,
)
def test_without_data_the_marginal_likelihood_is_one(options):
    frame = examples.recognition(3, 6, within=CONDITIONS).assign(item=np.tile(list("xyz"), 12))
    model = bm.MPT(frame, within="condition", **examples.TWO_HT, **options)
    empty = model.with_observations(model.data.observations._replace(trials=0 * model.data.observations.trials))
    found = marginal_of(empty.fit(1), 4)
    assert found.overlapped and abs(found.value) < 3.5 * found.error < 0.3


def test_draws_go_back_to_their_points_past_walls_and_blocks():
    frame = examples.trials("bim", 9, 30, within=CONDITIONS)
    frame.loc[frame["participant"] <= 3, "confidence"] = 2
    for correlate in "all", "parameter":
        model = examples.model("bim", frame, within="condition", correlate=correlate)
        draws, density = model.fit(1, draws=20, max_draws=20).draws.flat(), model.compiled.space.density()
        again = np.array([density.natural(point) for point in points_of(model.compiled, draws)])
        assert len(model.compiled.posterior.walls.effect)
        np.testing.assert_allclose(again, np.hstack([each.reshape(80, -1) for each in vars(draws).values()]), atol=1e-6)


NESTED = {"mpt": "D1", "bim": "p_exp", "meta-d": "m_ratio"}


def nested_pair(case, seed):
    """With and without a covariate's slope, which leaves every other prior as it is."""
    frame, name = examples.trials(case, 16, 80), NESTED[case]
    frame["x"] = np.random.default_rng(3).normal(size=17)[frame["participant"]]
    return examples.model(case, frame, formulas={name: "x"}).fit(seed), examples.model(case, frame).fit(seed + 100)


@pytest.mark.parametrize("case", NESTED)
def test_nested_models_agree_with_the_savage_dickey_ratio(case):
    free, tied = nested_pair(case, 1)
    found, ratio = bm.bayes_factor(tied, free), free.hypothesis(f"{NESTED[case]}[x] = 0")
    print(case, found.log_bf, found.mcse, ratio.log_bf, ratio.mcse)
    assert found.reliable and abs(found.log_bf - ratio.log_bf) < 0.3


@pytest.mark.study
@pytest.mark.parametrize("case", NESTED)
def test_the_stated_error_matches_the_spread_over_seeds(case):
    found = [bm.bayes_factor(*nested_pair(case, seed)) for seed in range(30)]
    spread, error = np.std([each.log_bf for each in found], ddof=1), np.mean([each.mcse for each in found])
    print(f"{case}: spread {spread:.3f}, stated {error:.3f}")
    assert 0.65 < spread / error < 1.45


def test_a_failure_travels_with_the_number():
    model = examples.model("meta-d", examples.trials("meta-d", 30, 40))
    short, whole = model.fit(1, draws=20, max_draws=20), model.fit(2)
    for found in bm.bayes_factor(short, whole), bm.bayes_factor(whole, model.fit(3), effort=0.001):
        assert found.verdict == "unreliable" and not found.reliable and not found.sensitivity["reliable"].any()
        assert "not estimated well enough" in found.sentence
    with pytest.raises(bm.InputError, match="different data"):
        bm.bayes_factor(whole, examples.model("meta-d", examples.trials("meta-d", 3, 40)).fit(1, max_draws=20))
    with pytest.raises(bm.InputError, match="two fits"):
        bm.bayes_factor(model, model)


def test_the_command_compares_saved_fits(tmp_path, capsys):
    frame = examples.recognition(truth={"Dn": {"a": 0.3, "b": 0.7}, "g": 0.5}, within=CONDITIONS)
    fits = [bm.MPT(frame, within="condition", shared=each, **examples.TWO_HT).fit(1) for each in ("Dn", "g")]
    (tmp_path / "<b>").mkdir()
    fits[0].save(tmp_path / "same.nc")
    fits[1].save(tmp_path / "<b>/fit.nc")
    command = ["compare", str(tmp_path / "same.nc"), str(tmp_path / "<b>")]
    assert main([*command, "--out", str(tmp_path / "out")]) == 0
    record, page = json.loads((tmp_path / "out/result.json").read_text()), (tmp_path / "out/report.html").read_text()
    assert record["best"] == "<b>" and record["log_bf"] == pytest.approx(bm.bayes_factor(*fits[::-1]).log_bf)
    assert (
        "The data favour &lt;b&gt; over same (BF" in page
        and "cross-validation <b> predicts best" in capsys.readouterr().out
    )
    assert list(pd.read_csv(tmp_path / "out/loo.csv")["model"]) == ["<b>", "same"]
    assert main(command[:2]) == main([*command, "--pool"]) == main([*command, "--out", str(tmp_path / "out")]) == 2

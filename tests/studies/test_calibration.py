import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.posterior.additions import Additions
from bayesmeta.posterior.convergence import Convergence
from bayesmeta.studies.calibration_study import uniform_rank, uniformity


@pytest.mark.study
@pytest.mark.parametrize("name", examples.FAMILIES)
def test_every_family_is_calibrated_at_the_default_priors_and_budget(name):
    options, alpha = examples.FAMILIES[name][1], 0.05 / len(examples.FAMILIES)
    found = bm.studies.calibration(name, participants=4, trials=30, replicates=100, alpha=alpha, seed=1, **options)
    print(name, found.sentence, f"90% intervals cover {found.summary['coverage_90'].mean():.1%}.", flush=True)
    assert found.verdict == "calibrated"


SMALL = {"participants": 4, "trials": 20, "workers": 1, "seed": 1, **examples.TWO_HT}


def test_a_small_case_is_calibrated():
    found = bm.studies.calibration("mpt", replicates=20, **SMALL)
    assert found.verdict == "calibrated"
    kinds = [name.split()[0] for name in found.summary["quantity"]]
    assert kinds == ["mean", "mean", "sd", "sd", "correlation", "deviation", "log-likelihood"]
    assert len(found.ranks) == 20 * 7
    assert found.ranks["rank"].between(0, 1).all()


def test_many_unconverged_fits_leave_it_incomplete():
    found = bm.studies.calibration("mpt", replicates=6, **SMALL | {"draws": 50, "max_draws": 50})
    assert (found.verdict, found.unconverged) == ("incomplete", 6)


def test_a_sampler_that_ignores_the_data_is_caught(monkeypatch):
    def prior_only(model, seed, budget, progress):
        draws = Draws.from_prior(model.design, 99, np.random.default_rng(seed))[None]
        return bm.Fit(model, draws, {}, Convergence(0, 400, 1), seed, 0, None, Additions())

    monkeypatch.setattr(bm.Fit, "of", prior_only)
    found = bm.studies.calibration("mpt", replicates=20, **SMALL)
    assert found.verdict == "miscalibrated"
    assert list(found.summary.query("p_adjusted < 0.05")["quantity"]) == ["log-likelihood"]


def test_a_model_lends_its_design():
    trials = examples.recognition(4, 12).assign(item=lambda frame: [f"i{k % 3}" for k in range(len(frame))])
    model = bm.MPT(trials, formulas={"Dn": "1 + (1 | item)"}, **examples.TWO_HT)
    found = bm.studies.calibration(model, replicates=1, draws=50, max_draws=50)
    assert "item sd Dn[item]" in set(found.ranks["quantity"])
    with pytest.raises(bm.InputError, match="leave out trials"):
        bm.studies.calibration(model, trials=3)


def rejects(rng, shift=0.0, scale=1.0):
    """Ten quantities whose true posterior is N(0, 1), ranked among draws from N(shift, scale²)."""
    ranks = ndtr((rng.normal(size=1000) - shift) / scale)
    table = uniformity(pd.DataFrame({"quantity": np.repeat(np.arange(10), 100), "rank": ranks}))
    return table["p_adjusted"].min() < 0.05


def test_the_uniformity_test_holds_its_level_and_finds_each_kind_of_error():
    rng = np.random.default_rng(1)
    assert sum(rejects(rng) for _ in range(20)) <= 3
    assert rejects(rng, shift=0.5) and rejects(rng, scale=0.65) and rejects(rng, scale=1.5)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=9), st.integers(0, 3))
def test_a_rank_lies_among_its_ties(draws, true):
    ordered = sorted([*draws, true])
    place = uniform_rank(true, np.array(draws), np.random.default_rng(len(draws))) * len(ordered)
    assert ordered[int(place)] == true

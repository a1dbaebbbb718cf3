"""Discrete BIM for people who use one or two levels, whose likelihood becomes a step as p_exp nears zero."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp, ndtri

import bayesmeta as bm
from bayesmeta.design.draws import Draws
from bayesmeta.families.gradients import slopes


def narrow_raters(seed, levels=4, **design):
    """A group with a small p_exp, in which 1 always gives the top rating and 2 always the second."""
    truth = {"p_exp": 0.35, "m_conf": 0.65, "mu_m": 0.2, "rho": 0.4}
    frame = bm.simulate("bim", truth, participants=15, trials=30, sd=0.5, scale=(1, levels), seed=seed, **design)
    return frame.assign(confidence=frame["participant"].map({1: levels, 2: 2}).fillna(frame["confidence"]))


def test_walls_stand_at_the_criteria_around_the_levels_used():
    used = {"low": [1, 1], "middle": [2, 2], "neighbours": [3, 4], "spread": [1, 3], "top": [4, 4]}
    frame = pd.DataFrame({"participant": np.repeat(list(used), 2), "confidence": np.ravel(list(used.values()))})
    model = bm.BIM(frame.assign(correct=[0, 1] * 5), scale=(1, 4))
    walls = model.family.walls(model.data.observations)
    assert [model.data.names[unit] for unit in walls.unit] == ["low", "middle", "middle", "neighbours", "top"]
    assert walls.position == pytest.approx(ndtri([0.25, 0.5, 0.25, 0.75, 0.75]))
    assert walls.side.tolist() == [-1, -1, 1, 0, 1]


@pytest.mark.parametrize("options", [{}, {"affects": "p_exp"}, {"common": "p_exp"}, {"fixed": {"p_exp": 0.1}}])
def test_the_gradient_matches_differences(options):
    model = bm.BIM(narrow_raters(1, within={"c": ["a", "b"]}), scale=(1, 4), within="c", **options)
    density, point = (
        model.compiled.space.density(),
        np.random.default_rng(1).normal(size=len(model.compiled.centre)) / 2,
    )
    assert len(model.compiled.posterior.walls.effect) >= 5
    assert density(point)[1] == pytest.approx(slopes(lambda x: density(x)[0], point), rel=1e-4, abs=1e-4)


def test_the_posterior_is_that_of_weighted_draws_from_the_prior():
    frame = pd.DataFrame({"participant": np.repeat([1, 2, 3], 3), "confidence": [3, 3, 3, 2, 2, 2, 2, 3, 3]})
    options = {"scale": (1, 3), "fixed": {"mu_m": 0, "rho": 0}, "priors": {"eta": "halfnormal(0.5)"}}
    model = bm.BIM(frame.assign(correct=[0, 1, 1] * 3), **options)
    assert len(model.compiled.posterior.walls.effect) == 4
    prior, drawn = Draws.from_prior(model.design, 400_000, np.random.default_rng(1)), model.fit(1, draws=3000).draws
    direct, found = (model.design.unit_values(own.effects, own.deviation) for own in (prior, drawn.flat(3000)))
    log_weight = model.family.evaluate(model.data.observations, direct)[0] @ model.data.observations.trials
    weight = np.exp(log_weight - logsumexp(log_weight))
    assert 1 / (weight @ weight) > 3000
    direct = direct[np.random.default_rng(2).choice(len(weight), 20_000, p=weight)]
    assert stats.ks_2samp(found[..., :2], direct[..., :2]).statistic.max() < 0.05


@pytest.mark.parametrize(("seed", "levels"), [(1, 3), (2, 4), (3, 6)])
def test_such_groups_converge(seed, levels):
    assert bm.BIM(narrow_raters(seed, levels), scale=(1, levels)).fit(seed=1).converged


def test_the_first_approximation_stays_clear_of_walls():
    for seed in range(25):
        model = bm.BIM(narrow_raters(seed, 6, within={"c": ["a", "b"]}), scale=(1, 6), within="c")
        assert np.abs(model.approximation.coefficient).max() < 1.5, seed

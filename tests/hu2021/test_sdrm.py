import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmeta as bm

CRITERIA, C_M, RHO = np.array([-0.8, 0.1, 0.9]), 0.7, 0.8


def generated(sigma_m=0.0, sigma_c=0.0, beta=1.0, size=200_000, seed=1):
    """Counts from the process itself: each trial draws its own recall criterion and its own shift of the others."""
    rng = np.random.default_rng(seed)
    strength, experience = rng.multivariate_normal([0, 0], [[1, RHO], [RHO, 1]], size).T
    criteria = beta * CRITERIA + rng.normal(0, sigma_c, (size, 1))
    trials = {"correct": strength > rng.normal(C_M, sigma_m, size), "confidence": 1 + (experience > criteria.T).sum(0)}
    return pd.DataFrame(trials).value_counts().reset_index().assign(participant=1)


def two_conditions(**second):
    return pd.concat([generated(seed=2).assign(condition="a"), generated(**second).assign(condition="b")])


def test_criterion_noise_matches_the_generating_process():
    second = {"sigma_m": 0.8, "sigma_c": 0.5, "beta": 1.4}
    counts = two_conditions(**second)
    options = {"variant": 2, "noise": ["sigma_m", "sigma_c"], "shared": ["c_m", "rho"]}
    model = bm.SDRM(counts, scale=(1, 4), within="condition", **options)
    p = np.exp(model.log_likelihood(c_m=C_M, rho=RHO, criteria=CRITERIA, **second) / counts["count"])
    own = counts["condition"] == "b"
    assert stats.chisquare(counts["count"][own], 200_000 * p[own]).pvalue > 0.01


@pytest.mark.parametrize(
    ("second", "options"),
    [
        ({"sigma_m": 0.8}, {"shared": "c_m"}),
        ({"sigma_m": 0.8}, {"shared": "rho"}),
        ({"sigma_c": 0.6}, {"shared": "criteria"}),
        ({"sigma_c": 0.6}, {"fixed": {"rho": RHO}}),
        ({"sigma_m": 0.8, "sigma_c": 0.6}, {"shared": ["c_m", "criteria"]}),
        ({"sigma_m": 0.8, "sigma_c": 0.6, "beta": 1.4}, {"shared": ["c_m", "rho"], "variant": 2}),
    ],
)
def test_sharing_recovers_the_noise(second, options):
    noise = [name for name in second if name != "beta"]
    found = bm.SDRM(two_conditions(**second), scale=(1, 4), within="condition", noise=noise, **options).fit_ml()
    assert found.loc[1, list(second)].tolist() == pytest.approx(list(second.values()), abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": "sigma_m"}, "identified only"),
        ({"noise": "sigma_m", "shared": "criteria"}, "identified only"),
        ({"noise": "sigma_c", "shared": "c_m"}, "identified only"),
        ({"noise": "sigma_c", "variant": 2}, "identified only"),
        ({"noise": ["sigma_m", "sigma_c"], "shared": "rho"}, "identified only"),
        ({"noise": ["sigma_m", "sigma_c"], "shared": "c_m", "variant": 2}, "identified only"),
        ({"variant": 2, "affects": ["criteria", "beta"]}, "criteria shared"),
        ({"variant": 2, "within": ()}, "within factor"),
        ({"noise": "sigma_m", "within": ()}, "within factor"),
        ({"noise": "sigma"}, "sigma_m, sigma_c"),
        ({"variant": 3}, "1, 2"),
        ({"scale": (0, 100)}, "--levels 7"),
    ],
)
def test_what_cannot_be_identified_is_refused(options, message):
    with pytest.raises(bm.InputError, match=message):
        bm.SDRM(two_conditions(size=100), **{"scale": (1, 4), "within": "condition", "count": "count"} | options)

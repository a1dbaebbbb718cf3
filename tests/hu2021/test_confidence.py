"""The static accounts of confidence, against their processes and against statConfR's stored fits."""

import examples
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import bayesmeta as bm
from bayesmeta.data.doubts import GUARDS
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.simulation import family_of

ACCOUNTS = ["sdt", *examples.ACCOUNTS]
OWN = {"sigma": 0.6, "w": 0.4, "b": 0.7, "m": 1.3}
MASKORI = {"scale": (0, 4), "difficulty": "soa"}
STORED = {"sdt": "SDT", "gn": "GN", "pda": "PDA", "wev": "WEV", "ig": "IG", "lognormal": "logN"}


def probabilities(account, values):
    family = family_of("confidence", {"scale": (1, 3), "account": account})
    return family.probabilities(np.concatenate([family.linear(p.name, values[p.name]) for p in family.parameters]))


@pytest.mark.parametrize("account", ACCOUNTS)
def test_each_account_is_its_process(account):
    rng, n, d, c, cuts = np.random.default_rng(1), 400_000, 1.4, 0.3, np.array([[0.4, 1.1], [0.2, 1.5]])
    s, (first, second) = np.repeat([-1, 1], n), rng.normal(size=(2, 2 * n))
    # RCE's two detectors, whose difference is the evidence of every account.
    left, right = ((s == side) * d / 2 + noise / np.sqrt(2) for side, noise in ((-1, first), (1, second)))
    x, noise = right - left, rng.normal(size=2 * n)
    r = np.where(x > c, 1, -1)
    rated = {
        "sdt": r * (x - c),
        "gn": r * x + 0.6 * noise,
        "pda": r * (x + 0.7 * s * d / 2 + np.sqrt(0.7) * noise),
        "wev": 0.6 * r * x + 0.4 * d + 0.6 * noise,
        "rce": np.where(r > 0, right, left),
        "ig": r * (1.3 * s * d / 2 + noise),
        "lognormal": r * (x - c) / np.exp(0.6 * noise),
    }[account]
    level = (rated[:, None] > cuts[(r > 0) * 1]).sum(axis=1)
    values = OWN | {"d_prime": d, "criterion": c, "criteria_s1": cuts[0], "criteria_s2": cuts[1]}
    shares = np.bincount(6 * (s > 0) + 3 * (r > 0) + level) / n
    np.testing.assert_allclose(probabilities(account, values), shares, atol=0.003)


@given(st.floats(0.01, 1.8), st.floats(0, 9), st.floats(0.05, 3))
def test_the_scale_mixture_against_adaptive_quadrature(sigma, d, cut):
    values = {"d_prime": d, "criterion": 0.2, "sigma": sigma} | dict.fromkeys(
        ["criteria_s1", "criteria_s2"], (cut, 2 * cut)
    )
    for found, mu in zip(probabilities("lognormal", values)[[8, 11]], (0.2 - d / 2, d / 2 - 0.2), strict=True):

        def surest(z, mu=mu):
            return stats.norm.pdf(z) * stats.norm.cdf(mu - 2 * cut * np.exp(sigma * z))

        assert found == pytest.approx(integrate.quad(surest, -10, 10, epsabs=0, limit=200)[0], rel=1e-6, abs=1e-14)


@pytest.fixture(scope="module")
def maskori(shared):
    folder = shared / "data/confidence"
    return pd.read_csv(folder / "maskori.csv"), pd.read_csv(folder / "maskori_statconfr_fits.csv")


def padded_log_likelihood(account, counts, values):
    """Of one participant, with a tenth added to every cell. `d_prime` has a value per SOA."""
    keys = ["soa", "stimulus", "response", "confidence"]
    cells = pd.MultiIndex.from_product([np.unique(counts["soa"]), [0, 1], [0, 1], range(5)], names=keys)
    each = bm.Confidence(cells.to_frame(False), account=account, participant=None, accept=GUARDS, **MASKORI)
    logp = each.log_likelihood(**values | {"d_prime": np.repeat(values["d_prime"], 20)})
    return logp @ (counts.groupby(keys)["count"].sum().reindex(cells, fill_value=0) + 0.1)


def as_ours(account, row):
    d, prefix = row[[f"d_{k}" for k in range(1, 6)]].to_numpy(float), "M_" * (account == "lognormal")
    origin = row["c"] * (account in ("sdt", "lognormal"))
    minus, plus = (
        row[[f"{prefix}theta_{side}.{k}" for k in range(1, 5)]].to_numpy(float) for side in ("minus", "plus")
    )
    values = {"d_prime": np.diff(d, prepend=0) if account == "ig" else d, "criterion": row["c"]}
    median = np.exp(-(row["sigma"] ** 2) / 2) if prefix else 1
    values |= {"criteria_s1": (origin - minus) * median, "criteria_s2": (plus - origin) * median}
    return values | row[list(OWN)].dropna().to_dict()


@pytest.mark.parametrize("account", STORED)
def test_statconfr_s_likelihoods_and_maxima(account, maskori):
    counts, fits = maskori[0], maskori[1][maskori[1]["model"] == STORED[account]].set_index("participant")
    theirs = {
        who: padded_log_likelihood(account, rows, as_ours(account, fits.loc[who]))
        for who, rows in counts.groupby("participant")
    }
    assert theirs[1] == pytest.approx(-fits.loc[1, "negLogLik"], abs=1e-6)
    model = bm.Confidence(counts, account=account, padding=True, **MASKORI)
    found = Maxima.of(model)
    ours = np.bincount(model.data.person, found.cases.jointly.log_likelihood(found.found.t))
    assert (ours >= np.array(list(theirs.values())) - 0.01).all()


def test_difficulty_changes_d_prime_alone():
    truth = {"d_prime": {"easy": 2.5, "hard": 0.7}, "criterion": 0.1, "m_ratio": 0.8}
    truth |= dict.fromkeys(["criteria_s1", "criteria_s2"], (0.5, 1.1))
    options, within = {"scale": (1, 3), "difficulty": "level"}, {"level": ["easy", "hard"], "block": ["a", "b"]}
    frame = bm.simulate("meta-d", truth, participants=4, trials=20_000, sd=0.2, within=within, seed=1, **options)
    table = bm.MetaD(frame, within="block", **options).fit_ml()
    assert table.groupby(["participant", "block"])[["d_prime", "m_ratio"]].nunique().mean().tolist() == [2, 1]
    assert bm.MetaD(frame, within="block", **options).goodness_of_fit(bootstrap=0).p_value > 0.001
    cells = bm.RecognitionBIM(frame, **options).groups.rows.groupby("parameter")["cell"].count()
    assert cells[cells > 1].to_dict() == {"d_prime": 2}
    with pytest.raises(bm.InputError, match="put it in that formula"):
        bm.MetaD(frame, formulas={"d_prime": "block"}, **options)
    with pytest.raises(bm.InputError, match=r"not identifiable.*levels of difficulty"):
        bm.Confidence(frame, scale=(1, 3), account="wev")


def test_the_log_link_and_confidence_bias():
    frame = examples.trials("meta-d", 3, 2000)
    plain, logged = (
        examples.model("meta-d", frame, **each).fit_ml() for each in ({}, {"m_ratio_link": "log", "meta_delta": True})
    )
    np.testing.assert_allclose(logged[["m_ratio", "m_ratio_se"]], plain[["m_ratio", "m_ratio_se"]], rtol=1e-3)
    np.testing.assert_allclose(logged["meta_delta"], plain.filter(regex=r"^criteria_s\d_\d$").mean(axis=1), rtol=1e-3)


@pytest.mark.study
@pytest.mark.parametrize(
    ("file", "options", "size"),
    [
        ("maskori.csv", MASKORI, {"participants": 16, "trials": 324}),
        ("corpus/Kantner_2012_E1.csv", {"scale": (1, 3)}, {"participants": 40, "trials": 192}),
    ],
)
def test_which_accounts_can_be_told_apart(shared, file, options, size):
    """Each account generates from its own fit of the real data."""
    names = [name for name in ACCOUNTS if name != "wev" or "difficulty" in options]
    pilots = {name: bm.Confidence(shared / "data/confidence" / file, account=name, **options).fit(1) for name in names}
    found = bm.studies.model_recovery(pilots, criterion="aic", replicates=20, seed=1, **size)
    shares = found.summary.pivot(index="generating", columns="chosen", values="share")
    print(shares.loc[names, names].to_string())
    assert found.failed == 0 and shares.loc["sdt", "sdt"] >= 0.8

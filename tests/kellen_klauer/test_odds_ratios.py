"""The verdict's Bayes factor, against SciPy's noncentral hypergeometric distribution and quadrature."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import logsumexp

import bayesmeta as bm
from bayesmeta.critical_test.confidence_test import ConfidenceTest
from bayesmeta.critical_test.strata import Strata
from bayesmeta.critical_test.verdict import conditional_evidence
from bayesmeta.critical_test.weighing import Weighing

NODES, WEIGHTS = np.polynomial.legendre.leggauss(120)


def weighed(errors, scale=None):
    counts = np.concatenate([errors, np.broadcast_to([[30], [90]], (len(errors), 2, 1))], axis=-1).astype(int)
    family = ConfidenceTest(scale=(1, 2 * errors.shape[2]), effect_scale=scale)
    return Weighing(family, Strata(np.stack([counts, 0 * counts], axis=1), np.ones(len(errors), int)))


def log_likelihood(errors, split, ratios):
    total = np.zeros(len(ratios))
    for weak, strong in errors[:, :, : split + 2]:
        margins = weak.sum() + strong.sum(), strong.sum(), weak[:-1].sum() + strong[:-1].sum()
        if min(margins[1:]) > 0 and max(margins[1:]) < margins[0]:
            total += stats.nchypergeom_fisher.logpmf(strong[:-1].sum(), *margins, np.exp(ratios))
    return total


def reference(errors, scale, reach):
    ratios, total = -reach * (NODES + 1) / 2, 0
    prior = np.log(WEIGHTS * reach / 2) + stats.halfnorm.logpdf(-ratios, scale=scale)
    for split in range(errors.shape[2] - 1):
        total += log_likelihood(errors, split, [0])[0] - logsumexp(log_likelihood(errors, split, ratios) + prior)
    return total


@pytest.mark.parametrize(
    ("weak", "strong", "scale"),
    [
        ([5, 9], [2, 6], 0.4),
        ([1, 2, 3], [0.3, 1, 2], 0.1),
        ([4, 4, 4, 4], [2, 2, 2, 2], 1.0),
        ([2, 8, 8], [6, 3, 1], 0.4),
        ([400, 500], [190, 300], 0.4),
    ],
)
def test_bayes_factor_matches_quadrature(weak, strong, scale):
    errors = np.random.default_rng(0).poisson([weak, strong], (6, 2, len(weak)))
    reach = 1 if max(weak) > 100 else 6 * scale
    assert weighed(errors, scale).log_bf() == pytest.approx(reference(errors, scale, reach), abs=2e-3)


def test_interval_matches_the_posterior():
    errors, ratios = np.random.default_rng(1).poisson([[9, 9], [3, 6]], (5, 2, 2)), np.linspace(-2, 2, 401)
    mass = np.exp(log_likelihood(errors, 0, ratios)) * stats.norm.pdf(ratios, scale=0.4)
    expected = np.interp([0.5, 0.025, 0.975], (mass.cumsum() - mass / 2) / mass.sum(), ratios)
    assert weighed(errors).odds_ratios()[0] == pytest.approx(np.exp(expected), rel=1e-3)


@given(arrays(int, (4, 2, 3), elements=st.integers(0, 30)))
def test_order_and_uninformative_strata_change_nothing(errors):
    padded = np.concatenate([errors[::-1], [[[3, 4, 5], [0, 0, 0]], [[0, 0, 7], [0, 0, 2]], np.zeros((2, 3))]])
    for scale in None, 0.4:
        assert weighed(padded, scale).log_bf() == pytest.approx(weighed(errors, scale).log_bf(), abs=1e-8)


def test_no_strata_give_no_evidence():
    ratios = weighed(np.zeros((0, 2, 3)))
    assert (ratios.log_bf(), ratios.verdict()) == (pytest.approx(0), "inconclusive")


def evidence(cells, **options):
    """Of ten people who all have these weak and strong errors in each cell."""
    rows = [
        (person, cell, strength, rating, count)
        for person in range(10)
        for cell, both in cells.items()
        for strength, own in zip(("weak", "strong"), both, strict=True)
        for rating, count in zip((1, 2, 3, 6), [*own, 50 if strength == "weak" else 500], strict=True)
    ]
    frame = pd.DataFrame(rows, columns=["participant", "cell", "strength", "rating", "count"])
    model = bm.CriticalTest(frame, scale=(1, 6), count="count", **options)
    return conditional_evidence(model.family, model.data)


@pytest.mark.parametrize(
    ("strong", "verdict", "opposite"),
    [([3, 7, 20], "sdt", False), ([10, 10, 10], "2ht", False), ([20, 7, 3], "inconclusive", True)],
)
def test_verdicts(strong, verdict, opposite):
    found = evidence({"a": ([20, 20, 20], strong)})
    assert (found.verdict, found.opposite_direction) == (verdict, opposite)
    assert ("contradicts both" in found.sentence) == opposite


def test_an_opposite_effect_at_one_level_is_not_credited_to_either():
    found = evidence({"a": ([20, 20, 20], [8, 2, 20])})
    assert (found.verdict, found.opposite_direction) == ("inconclusive", True)


def test_within_cells_are_strata():
    cells = {"bold": ([40, 20, 10], [4, 2, 1]), "timid": ([10, 20, 40], [5, 10, 20])}
    assert (evidence(cells).verdict, evidence(cells, within="cell").verdict) == ("sdt", "2ht")

"""The vectorised arithmetic against NumPy and SciPy, at every length that leaves a lane over."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, log_ndtr, ndtr
from scipy.stats import norm

from bayesmeta.numerics import normal
from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.links import edges_from_gaps, softplus
from bayesmeta.numerics.simd import LANES, as_lanes, load, store
from bayesmeta.posterior.compiled import whitening

SEEDED = settings(derandomize=True, deadline=None, max_examples=60)


@jit
def functions(x, out):
    for i in range(0, len(x), LANES):
        own = load(x, i)
        store(out[0, : len(x)], i, normal.fast_exp(own))
        store(out[1, : len(x)], i, normal.fast_log(normal.fast_exp(own)))
        store(out[2, : len(x)], i, normal.cdf_pdf(own / 20)[0])
        store(out[3, : len(x)], i, softplus(own)[0])
        store(out[4, : len(x)], i, softplus(own)[1])


@jit
def intervals(low, high):
    out = np.empty((3, len(low)))
    normal.log_intervals(low, high, out[0], out[1], out[2])
    return out


@jit
def edges(t, anchor):
    out = np.empty((2, len(t) + 2))
    edges_from_gaps(t, anchor, out[0], out[1])
    return out[0]


@jit
def solved(q, own, right):
    c, centre, out = np.empty_like(own), np.empty_like(right), np.empty_like(right)
    vectors = as_lanes(right.reshape(1, -1)), as_lanes(np.zeros((1, right.size))), as_lanes(np.zeros((1, right.size)))
    site, factor = as_lanes(own.reshape(1, len(q), -1)), as_lanes(c.reshape(1, len(q), -1))
    whitening.whiten(LANES, q, site, *vectors, factor, as_lanes(centre.reshape(1, -1)), as_lanes(out.reshape(1, -1)))
    return out


@SEEDED
@given(st.lists(st.floats(-600, 600) | st.floats(-10, 10), min_size=1, max_size=20))
def test_functions_match_their_libraries_and_stay_within_the_array(values):
    x, out = np.array(values), np.full((5, len(values) + LANES), 7.0)
    functions(x, out)
    assert out[[0, 2, 3, 4], : len(x)] == pytest.approx(
        np.array([np.exp(x), ndtr(x / 20), np.logaddexp(0, x), expit(x)]), rel=1e-12, abs=0
    )
    assert out[1, : len(x)] == pytest.approx(x, abs=1e-12)
    assert (out[:, len(x) :] == 7).all()


def test_intervals_are_accurate_in_both_tails_and_when_narrow():
    low = np.array([49.0, -50, -np.inf, 8, -1, -np.inf, 0.3, 29, -31, -9])
    high = np.array([50.0, -49, -40, np.inf, 2, np.inf, 0.3 + 2**-30, 31, -29, -8])
    tails = [log_ndtr(-z) for z in (49, 49, 40, 8)]
    middle = np.log([ndtr(2) - ndtr(-1), 1, norm.pdf(0.3) * 2**-30, ndtr(-29), ndtr(-29), ndtr(-8) - ndtr(-9)])
    mass, by_low, by_high = intervals(low, high)
    assert mass == pytest.approx([*tails, *middle], abs=1e-6)
    assert by_low == pytest.approx(-np.exp(norm.logpdf(low) - mass))
    assert by_high == pytest.approx(np.exp(norm.logpdf(high) - mass))


@SEEDED
@given(st.lists(st.floats(-30, 30), min_size=1, max_size=20), st.data())
def test_edges_lie_a_softplus_apart(values, data):
    t, anchor = np.array(values), data.draw(st.integers(0, len(values) - 1))
    found = edges(t, anchor)
    assert (found[0], found[anchor + 1], found[-1]) == (-np.inf, t[anchor], np.inf)
    assert np.diff(found[1:-1]) == pytest.approx(np.logaddexp(0, np.delete(t, anchor)), abs=1e-12)


@pytest.mark.parametrize("size", [1, 3, 8, 19])
def test_each_lane_solves_its_own_system(size):
    rng = np.random.default_rng(size)
    roots, right = rng.normal(size=(LANES + 1, size, size + 2)), rng.normal(size=(LANES, size))
    q, *own = roots @ roots.mT
    found = solved(q, np.moveaxis(own, 0, -1).reshape(size, -1).copy(), right.T.ravel())
    assert pytest.approx(np.linalg.solve(q + own, right[..., None])[..., 0]) == found.reshape(size, LANES).T

"""The sampler on densities with known answers, and how a run ends."""

import examples
import numba
import numpy as np
import pytest
from scipy import stats

import bayesmeta as bm
from bayesmeta.posterior import progress, sampling
from bayesmeta.posterior.chains import Care
from bayesmeta.posterior.density import Density, Space
from bayesmeta.posterior.diagnostics import ess_and_r_hat
from bayesmeta.posterior.metric import Metric
from bayesmeta.posterior.sampling import Budget, sample


class Plain(Density):
    def natural(self, point):
        return point


def sampled(logp, size, **budget):
    """`logp` takes a point, and fills in its gradient."""
    compiled, floats = numba.njit(logp, error_model="numpy"), numba.types.CPointer(numba.float64)

    @numba.cfunc(numba.float64(numba.int64, numba.int64, floats, floats))
    def function(context, size, point, gradient):
        return compiled(numba.carray(point, size), numba.carray(gradient, size))

    space = Space(lambda: Plain(function.address), np.zeros(size), np.ones(size), size)
    names, seed = list(map(str, range(size))), np.random.SeedSequence(1)
    return sample(space, lambda vectors: (names, vectors), seed, Budget(**budget), progress.silent, head=size)


def assert_follows(draws, distribution):
    for share in (0.01, 0.05, 0.5, 0.95, 0.99):
        below = (draws < distribution.ppf(share))[..., None] * 1.0
        error = np.sqrt(share * (1 - share) / ess_and_r_hat(below)[0].item())
        assert error < min(0.02, share / 2) and abs(below.mean() - share) < 4 * error


def test_the_neck_of_a_funnel_is_reached_without_a_divergence():
    def funnel(x, gradient):
        precision = np.exp(-x[0])
        squares = precision * (x[1] ** 2 + x[2] ** 2)
        gradient[0], gradient[1], gradient[2] = -x[0] / 9 - 1 + squares / 2, -precision * x[1], -precision * x[2]
        return -(x[0] ** 2) / 18 - x[0] - squares / 2

    found = sampled(funnel, 3, draws=30_000, max_draws=30_000)
    assert found.convergence.converged and found.statistics["shortened"].mean() > 0.02
    assert_follows(found.vectors[..., 0], stats.norm(0, 3))
    assert_follows(found.vectors[..., 1] * np.exp(-found.vectors[..., 0] / 2), stats.norm())


def test_a_narrow_ridge_and_a_steep_side_have_their_distributions():
    def ridge(x, gradient):
        across, along = 30 * (x[0] - x[1]), (x[0] + x[1]) / 5
        gradient[0], gradient[1], gradient[2] = -30 * across - along / 5, 30 * across - along / 5, 0.3 - np.exp(x[2])
        return -(across**2 + along**2) / 2 + 0.3 * x[2] - np.exp(x[2])

    found = sampled(ridge, 3, draws=4000)
    assert found.convergence.converged
    assert_follows(found.vectors[..., 0] + found.vectors[..., 1], stats.norm(0, 5))
    assert_follows(found.vectors[..., 2], stats.loggamma(0.3))


def test_the_metric_makes_a_normal_standard():
    rng = np.random.default_rng(1)
    root = np.tril(rng.normal(size=(4, 4))) + 2 * np.eye(4)
    points = rng.normal(size=(4000, 4)) @ root.T
    gradients = -points @ np.linalg.inv(root @ root.T)
    scale, axes, stretch = (
        Metric.diagonal(np.ones(4)).rescaled(points.var(0), gradients.var(0)).stretched(points, gradients)
    )
    found = scale[:, None] * (np.eye(4) + axes.T * (stretch - 1) @ axes)
    assert np.abs(np.log(np.linalg.svd(np.linalg.solve(found, root))[1])).max() < np.log(1.3) < np.log(stretch.max())


def test_a_cliff_is_a_divergence_in_every_attempt():
    def cliff(x, gradient):
        gradient[0] = -x[0]
        return -(x[0] ** 2) / 2 if x[0] < 1 else -np.inf

    found = sampled(cliff, 1, attempts=2, max_draws=500)
    assert found.attempt == 1 and found.convergence.divergences > 50 and not found.convergence.converged


@pytest.mark.parametrize(("value", "slope", "verb"), [(np.nan, 0.0, "start"), (0.0, 1e30, "move")])
def test_a_sampler_that_is_stuck_says_so(value, slope, verb):
    def stuck(x, gradient):
        gradient[0] = slope
        return value

    with pytest.raises(bm.InputError, match=f"cannot {verb}"):
        sampled(stuck, 1)


@pytest.fixture(scope="module")
def model():
    model = bm.MPT(examples.recognition(), **examples.TWO_HT)
    model.fit(1, draws=10, max_draws=10)
    return model


def test_a_last_attempt_that_diverges_stops_early(model, monkeypatch):
    monkeypatch.setattr(sampling, "ATTEMPTS", (Care(100, 0.3, 0),))
    monkeypatch.setattr(sampling, "_FEW_UNKNOWNS", 0)
    monkeypatch.setattr(sampling, "_APART", np.inf)
    monkeypatch.setattr(sampling, "_STEPS_IN_VAIN", 200)
    fit = model.fit(seed=1, draws=100)
    assert fit.convergence.divergences and not fit.convergence.mixed and 200 < fit.statistics["n_steps"].sum() / 4 < 350


def test_a_time_limit_keeps_the_draws_and_marks_them(model, tmp_path):
    fit = model.fit(1, draws=10**6, max_draws=10**6, time_limit=1.5)
    assert not fit.converged and "time limit" in str(fit.convergence) and "warning" in fit.summary()
    fit.save(tmp_path / "fit.nc")
    assert not bm.load(tmp_path / "fit.nc").converged
    with pytest.raises(bm.InputError, match="Allow more time"):
        model.fit(1, time_limit=1e-9)
    with pytest.raises(bm.InputError, match="number of seconds"):
        model.fit(1, time_limit="soon")


def test_an_interrupt_keeps_the_draws_of_the_whole_run(model, monkeypatch):
    def interrupting(doing, done, total):
        if done > 400:
            raise KeyboardInterrupt

    monkeypatch.setattr(progress, "_in_lines", lambda: interrupting)
    fit = model.fit(1, draws=10**6, max_draws=10**6)
    assert not fit.converged and "interrupted" in str(fit.convergence)
    np.testing.assert_array_equal(fit.draws.sd[:, :200], model.fit(1).draws.sd[:, :200])
    with pytest.raises(KeyboardInterrupt):
        type(fit).of(model, 1, Budget(10**6, 10**6), None)


def test_off_a_terminal_a_long_run_prints_lines(monkeypatch, capsys):
    clock = iter([0, 1, 10, 20, 25, 41, 1000])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    report = progress._in_lines()
    for done in (1, 2, 19, 20, 21, 90):
        report("Sampling, attempt 1", done, 100)
    monkeypatch.undo()
    assert capsys.readouterr().err.splitlines() == [
        "Sampling, attempt 1: 19% after 20 s, about 81 s left.",
        "Sampling, attempt 1: 21% after 41 s, about 3 min left.",
        "Sampling, attempt 1: 90% after 17 min, about 2 min left.",
    ]

"""The contract that every family must keep, as checks that raise `AssertionError`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from bayesmeta.data.doubts import GUARDS
from bayesmeta.data.files import read_table
from bayesmeta.families.base import Family
from bayesmeta.families.gradients import near_centres, slopes
from bayesmeta.loading import load
from bayesmeta.model import Model
from bayesmeta.numerics.kernel import Observations, from_counts, gather
from bayesmeta.options import options_of
from bayesmeta.simulation import family_of, family_type, simulate

__all__ = ["check_family"]

_BINS, _TRIALS = 5, 40_000
_CONDITIONS = {"condition": ["a", "b"]}


def _require(holds: Any, family: Family, problem: str) -> None:
    if not np.all(holds):
        raise AssertionError(f"The {family.title}: {problem}.")


def _points(family: Family, count: int, spread: float) -> np.ndarray:
    return near_centres(family, count, spread, np.random.default_rng(3))


def _every_response(family: Family, ratings: Sequence[float] | np.ndarray) -> Observations:
    """One trial of each category, at each of these ratings if they are continuous."""
    size = len(family.categories)
    if not family.is_continuous:
        return from_counts(np.ones((1, size)))
    category = np.repeat(np.arange(size), len(ratings))
    return gather(1, np.zeros(len(category), int), category, np.tile(ratings, size), np.ones(len(category)))[0]


def _probabilities(family: Family, t: np.ndarray) -> np.ndarray:
    """p[category, bin]: for continuous ratings, the mass at 0, in each bin, and at 1."""
    if not family.is_continuous:
        return family.probabilities(t)[:, None]
    nodes, weights = np.polynomial.legendre.leggauss(40)
    ratings = np.r_[0, ((np.arange(_BINS)[:, None] + (nodes + 1) / 2) / _BINS).ravel(), 1]
    p = np.exp(family.evaluate(_every_response(family, ratings), t[None])[0]).reshape(len(family.categories), -1)
    return np.column_stack([p[:, 0], p[:, 1:-1].reshape(len(p), _BINS, -1) @ weights / (2 * _BINS), p[:, -1]])


def _check_sums(family: Family) -> None:
    for t in _points(family, 10, 1.0):
        sums = np.bincount(family.tree_of, _probabilities(family, t).sum(axis=1))
        _require(np.abs(sums - 1) <= 1e-6, family, f"at t = {t}, the trees' probabilities sum to {sums}")


def _check_gradients(family: Family) -> None:
    data = _every_response(family, [0, 0.03, 0.4, 0.75, 1])
    data = data._replace(trials=np.arange(1.0, len(data.trials) + 1))
    for t in _points(family, 10, 1.0):
        expected = slopes(lambda x: family.evaluate(data, x[None])[0] @ data.trials, t)
        found = family.evaluate(data, t[None])[1][0]
        close = np.abs(found - expected) <= 1e-5 * np.abs(expected).max()
        _require(close, family, f"at t = {t}, the gradient is {found}, but differences give {expected}")


def _check_tails(family: Family) -> None:
    logp, gradient = family.evaluate(_every_response(family, [0, 0.5, 1]), _points(family, 200, 3.0)[:, None])
    finite = np.isfinite(logp).all() and np.isfinite(gradient).all()
    _require(finite, family, "far from the priors' centres, a log probability or a gradient is not finite")


def _check_simulator(family: Family) -> None:
    t = _points(family, 1, 0.5)
    drawn = family.simulate(t, np.full((1, len(family.trees)), _TRIALS), np.random.default_rng(1))
    expected = _TRIALS * _probabilities(family, t[0])
    counts, used = np.zeros(expected.shape), expected > 5
    np.add.at(counts, (drawn.category, np.ceil(drawn.value * _BINS).astype(int) + (drawn.value == 1)), drawn.trials)
    p = stats.chi2.sf(((counts - expected)[used] ** 2 / expected[used]).sum(), used.sum() - len(family.trees))
    agrees = p > 1e-3 and counts[~used].sum() <= expected[~used].sum() * 3 + 10
    _require(agrees, family, f"simulated trials do not follow the kernel's probabilities (p = {p:.2g})")


def _check_columns(family: Family) -> None:
    """`read` undoes `write`."""
    seen = _every_response(family, [0.3, 0.8])
    table = read_table(pd.DataFrame(family.write(seen.category, seen.value)))
    _require(family.read(table, None).category == seen.category, family, "read does not undo write")


def _check_saving(family: Family, options: Mapping[str, Any]) -> None:
    t = _points(family, 1, 0.3)[0]
    values = {parameter.name: parameter.value(t[span]) for parameter, span in family.spans()}
    settings = {name: getattr(family, name) for name in options_of(family)}
    trials = simulate(type(family), values, participants=3, trials=100, sd=0.2, within=_CONDITIONS, seed=1, **settings)
    fit = Model(trials, family=type(family), accept=GUARDS, **options).fit(1, draws=20, max_draws=20, attempts=1)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.nc"))
        again = load(Path(folder, "fit.nc"))
    _require(type(again.model.family) is type(family), family, "a saved fit opens as another family")
    _require(again.summary().equals(fit.summary()), family, "a saved fit opens with other estimates")


def check_family(family: Any, **options: Any) -> None:
    """Check a family, given as its class or name, under these options.

    Each tree sums to one; the gradient is that of the values; both stay finite in the tails; the simulator follows
    the kernel; `read` undoes `write`; and a fit survives saving. Whether the kernel is the model that you meant is
    for a test of your own, against an independent likelihood.

    The fitted trials have two levels of `condition`, for a family that needs `within="condition"`.
    """
    built = family_of(family, {name: options[name] for name in options_of(family_type(family)) if name in options})
    for check in (_check_sums, _check_gradients, _check_tails, _check_simulator, _check_columns):
        check(built)
    _check_saving(built, options)

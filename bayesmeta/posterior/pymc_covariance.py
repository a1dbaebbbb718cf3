"""The priors on SDs and correlations as PyMC distributions.

They are stated on the variables that a fit reports, so the Wishart's redundant scales are integrated out. With C the
correlation matrix of a block of K traits, and v = diag(C⁻¹):

    inverse Wishart    p(C) ∝ (|C| Π sqrt(v))^-(K + 1)      s = sqrt(v) · |η| / χ
    LKJ(shape)         p(C) ∝ |C|^(shape - 1)               s = |η|
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogTransform, Transform
from scipy.special import betaln, logsumexp

from bayesmeta.design.covariance_prior import Covariance
from bayesmeta.numerics.covariance import TABLE_SIZE, TABLE_START, TABLE_STEP


def _matrix(prior: Covariance, correlation: Any) -> Any:
    lower = pt.zeros(prior.together.shape)[prior.pairs].set(correlation)
    return lower + lower.T + np.eye(len(prior.block))


class _Partials(Transform):
    """From y, whose tanh are the partial correlations that build C's Cholesky factor with the traits in `order`."""

    name = "partial"
    ndim_supp = 1

    def __init__(self, prior: Covariance, order: np.ndarray) -> None:
        later, earlier, self.remaining = prior.in_order(order)
        self.prior, self.order, self.pairs = prior, order, (later, earlier)
        self._before = np.triu(np.ones(prior.together.shape), 1)

    def forward(self, value: Any, *inputs: Any) -> Any:
        factor = pt.linalg.cholesky(_matrix(self.prior, value)[self.order][:, self.order])
        return pt.arctanh(factor[self.pairs] / pt.sqrt(1 - (factor**2 @ self._before)[self.pairs]))

    def backward(self, value: Any, *inputs: Any) -> Any:
        partial = pt.zeros(self._before.shape)[self.pairs].set(pt.tanh(value))
        factor = (partial + np.eye(len(self.order))) * pt.exp(0.5 * pt.log1p(-(partial**2)) @ self._before)
        return (factor @ factor.T)[self.pairs]

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -(self.remaining * pt.log(pt.cosh(value))).sum()


class _Logs(LogTransform):
    ndim_supp = 1

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.sum(axis=-1)


def _batch(given: np.ndarray, size: Any) -> tuple[int, ...]:
    return given.shape[:-1] if size is None else tuple(size)


def _correlation(prior: Covariance, order: np.ndarray) -> Any:
    transform, sizes = _Partials(prior, order), prior.together.sum(axis=1)
    beta = (prior.shape or 1) - 1 + transform.remaining / 2
    log_volume = ((2 * beta - 1) * np.log(2) + betaln(beta, beta)).sum()

    def logp(value: Any, centre: Any) -> Any:
        root = pt.linalg.cholesky(matrix := _matrix(prior, value))
        log_pivots = 2 * pt.log(pt.diagonal(root))
        if prior.shape is not None:
            return (prior.shape - 1) * log_pivots.sum() - log_volume
        return -((sizes + 1) * (log_pivots + pt.log(pt.diagonal(pt.linalg.inv(matrix))) / 2)).sum() - log_volume

    def random(centre: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        batch, (rows, columns) = _batch(centre, size), prior.pairs
        return prior.sample(rng, int(np.prod(batch)))[1][:, rows, columns].reshape(*batch, -1)

    functions = {"logp": logp, "random": random, "support_point": lambda rv, size, centre: centre}
    return pm.CustomDist(
        "correlation", np.zeros(len(beta)), **functions, signature="(p)->(p)", default_transform=transform, dims="pair"
    )


def _interpolated(tables: np.ndarray, x: Any) -> Any:
    """`numerics.covariance.tabulated` for each of tables[row] and x[row]."""
    position = (x - TABLE_START) / TABLE_STEP
    inside = pt.clip(position, 0, TABLE_SIZE - 1)
    knot = pt.clip(pt.floor(inside), 0, TABLE_SIZE - 2).astype("int64")
    value, slope = tables[..., 0], tables[..., 1] * TABLE_STEP
    rise, left, right = np.diff(value), slope[:, :-1], slope[:, 1:]
    cubics = np.stack([value[:, :-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])
    c, w = pt.as_tensor(cubics)[:, np.arange(len(tables)), knot], inside - knot
    beyond = (position - inside) * pt.where(position < 0, slope[:, 0], slope[:, -1])
    return c[0] + w * (c[1] + w * (c[2] + w * c[3])) + beyond


def standard_deviations(
    name: str, dim: str, unit: Any, tables: np.ndarray, draw: Callable[[np.random.Generator, int], np.ndarray]
) -> Any:
    """SDs that are `unit` times sizes whose logs have these tabulated densities, and that `draw` simulates."""
    log_total = (logsumexp(tables[..., 0], axis=1) + np.log(TABLE_STEP)).sum()
    usual = np.exp(TABLE_START + TABLE_STEP * tables[..., 0].argmax(axis=1))

    def logp(value: Any, unit: Any) -> Any:
        return (_interpolated(tables, pt.log(value / unit)) - pt.log(value)).sum() - log_total

    def random(unit: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        batch = _batch(unit, size)
        return unit * draw(rng, int(np.prod(batch))).reshape(*batch, -1)

    functions = {"logp": logp, "random": random, "support_point": lambda rv, size, unit: unit * usual}
    return pm.CustomDist(name, unit, **functions, signature="(k)->(k)", default_transform=_Logs(), dims=dim)


def covariance_matrix(prior: Covariance, order: np.ndarray) -> Any:
    """Add `correlation` and `sd` to the current model. `order` has the traits from the best measured."""
    size = len(order)
    matrix = _matrix(prior, _correlation(prior, order)) if len(prior.pairs[0]) else pt.eye(size)
    unit = pt.sqrt(pt.diagonal(pt.linalg.inv(matrix))) if prior.shape is None else pt.ones(size)

    def draw(rng: np.random.Generator, draws: int) -> np.ndarray:
        sd, correlation = prior.sample(rng, draws)
        return sd / np.sqrt(np.diagonal(np.linalg.inv(correlation), axis1=1, axis2=2)) if prior.shape is None else sd

    sd = standard_deviations("sd", "trait", unit, prior.compiled(np.arange(size)).table, draw)
    return matrix * pt.outer(sd, sd)

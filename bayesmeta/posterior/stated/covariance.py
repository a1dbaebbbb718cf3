"""The priors on SDs and correlations as PyMC distributions.

They are stated on the variables that a fit reports, so the Wishart's redundant scales are integrated out. With C the
correlation matrix of a block of K traits, and v = diag(C⁻¹):

    inverse Wishart    p(C) ∝ (|C| Π sqrt(v))^-(K + 1)      s = sqrt(v) · |η| / χ
    LKJ(shape)         p(C) ∝ |C|^(shape - 1)               s = |η|

A taper is a factor in the density of s. It changes the law of C too, so only the two densities' product is then exact,
up to a constant.

Matrices are stacks of one, as `ops` takes them.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import LogTransform, Transform
from scipy import sparse

from bayesmeta.design.covariance_prior import Covariance
from bayesmeta.design.draws import Draws
from bayesmeta.errors import InputError
from bayesmeta.numerics.interpolation import GRID
from bayesmeta.posterior.stated.ops import affine, interpolated, inverse_root, placing, product

_MOST_TRIES = 20_000


def _at(size: int, rows: np.ndarray, columns: np.ndarray) -> Any:
    return placing(rows * size + columns, size * size)


def _matrix(size: int, rows: np.ndarray, columns: np.ndarray, correlation: Any) -> Any:
    return affine(np.eye(size)[None], _at(size, rows, columns) + _at(size, columns, rows), correlation)


def _inverse(prior: Covariance, correlation: Any) -> tuple[Any, Any]:
    """The `inverse_root` of C, and C⁻¹."""
    rows, columns = prior.pairs
    root = inverse_root(_matrix(len(prior.block), rows, columns, correlation))
    return root, product(root, root, flip_left=True)


def _diagonal(matrix: Any) -> Any:
    size = matrix.type.shape[1]
    return affine(np.zeros(size), _at(size, np.arange(size), np.arange(size)).T, matrix, matrix.type.shape)


class _Partials(Transform):
    """From y, whose tanh are the partial correlations that build C's Cholesky factor with the traits in `order`."""

    name = "partial"
    ndim_supp = 1

    def __init__(self, prior: Covariance, order: np.ndarray) -> None:
        ends, self.size = np.argsort(order)[np.array(prior.pairs)], len(order)
        self.later, self.earlier = np.maximum(*ends), np.minimum(*ends)
        self.remaining = np.triu(prior.take(order).together).sum(axis=1)[self.earlier] * 1.0
        self._place = _at(self.size, self.later, self.earlier)
        # It sums over the pairs that lie to the left of each entry, in its row.
        self._before = sparse.kron(sparse.eye_array(self.size), np.tri(self.size, k=-1)) @ self._place

    def forward(self, value: Any, *inputs: Any) -> Any:
        matrix, zeros = _matrix(self.size, self.later, self.earlier, value), np.zeros(len(self.later))
        entries = affine(
            zeros, self._place.T, product(matrix, inverse_root(matrix), flip_right=True), matrix.type.shape
        )
        return pt.arctanh(entries / pt.sqrt(affine(zeros + 1, -self._place.T @ self._before, entries**2)))

    def backward(self, value: Any, *inputs: Any) -> Any:
        identity = np.eye(self.size)[None]
        rest = pt.exp(affine(0 * identity, -self._before, pt.log(pt.cosh(value))))
        factor = affine(identity, self._place, pt.tanh(value)) * rest
        return affine(
            np.zeros(len(self.later)), self._place.T, product(factor, factor, flip_right=True), identity.shape
        )

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -(self.remaining * pt.log(pt.cosh(value))).sum()


class _Logs(LogTransform):
    ndim_supp = 1

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value.sum(axis=-1)


def _batch(given: np.ndarray, size: Any) -> tuple[int, ...]:
    return given.shape[:-1] if size is None else tuple(size)


def _correlation(name: str, prior: Covariance, order: np.ndarray) -> Any:
    log_volume = prior.log_volume

    def logp(value: Any, centre: Any) -> Any:
        root, inverse = _inverse(prior, value)
        log_pivots = -2 * pt.log(_diagonal(root))
        if prior.shape is not None:
            return (prior.shape - 1) * log_pivots.sum() - log_volume
        return -((prior.together.sum(axis=1) + 1) * (log_pivots + pt.log(_diagonal(inverse)) / 2)).sum() - log_volume

    def random(centre: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        batch = _batch(centre, size)
        return prior.sample(rng, int(np.prod(batch)))[1].reshape(*batch, -1)

    functions = {"logp": logp, "random": random, "support_point": lambda rv, size, centre: centre}
    options = {"signature": "(p)->(p)", "default_transform": _Partials(prior, order), "dims": Draws.dims()[name]}
    return pm.CustomDist(name, np.zeros(len(prior.pairs[0])), **functions, **options)


def _sizes(prior: Covariance, rng: np.random.Generator, draws: int) -> np.ndarray:
    sd, correlation = prior.untapered(rng, draws)
    return sd / prior.inflation(correlation)


def _standard_deviations(name: str, prior: Covariance, unit: Any) -> Any:
    """SDs that are `unit` times sizes whose logs have the prior's tabulated densities."""
    tables, log_total = prior.tables, prior.log_total

    def logp(value: Any, unit: Any) -> Any:
        penalty = (prior.taper * value) ** 4 if prior.taper else 0
        return (interpolated(tables, pt.log(value / unit)) - pt.log(value) - penalty).sum() - log_total

    def random(unit: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        sd = np.array(np.broadcast_to(unit, (*_batch(unit, size), len(tables))), float)
        flat, again = sd.reshape(-1, len(tables)), np.ones((sd.size // len(tables), len(tables)), bool)
        for _ in range(_MOST_TRIES):
            drawn = flat * _sizes(prior, rng, len(flat))
            kept = again & prior.passes(drawn, rng)
            flat[kept], again = drawn[kept], again & ~kept
            if not again.any():
                return sd
        raise InputError(f"Under the tapered prior, no {name} goes with correlations so near ±1. Fix {name} as well.")

    usual = pt.as_tensor(np.exp(GRID[tables[..., 0].argmax(axis=1)]))
    functions = {"logp": logp, "random": random, "support_point": lambda rv, size, unit: usual}
    return pm.CustomDist(
        name, unit, **functions, signature="(k)->(k)", default_transform=_Logs(), dims=Draws.dims()[name]
    )


def precision_matrix(prior: Covariance, order: np.ndarray, sd_name: str, correlation_name: str) -> Any:
    """Add the SDs and correlations of these names to the current model. `order` has the best measured first."""
    inverse, unit = pt.as_tensor(np.eye(len(order))[None]), np.ones(len(order))
    if len(prior.pairs[0]):
        inverse = _inverse(prior, _correlation(correlation_name, prior, order))[1]
        unit = pt.sqrt(_diagonal(inverse)) if prior.shape is None else unit
    sd = _standard_deviations(sd_name, prior, unit)
    return inverse / (sd[:, None] * sd)

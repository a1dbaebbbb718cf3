"""A basis that adds any functions of a draw to the coefficients. Their prior is known only by simulation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import ndtr

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.evidence.region import Basis, LogDensity, Region, log_normal

_BATCHES, _EACH, _FEWEST_HITS = 10, 5000, 100
# The normal scores at which a density is estimated, and how far to each side its window reaches.
_SCORES = np.linspace(-3, 3, 121)
_WINDOW = 0.12 + 0.04 * _SCORES**2
# The share of the prior draws that counts as near the equalities.
_NEAR = 0.04


@lru_cache(1)
def _from_prior(design: Design) -> list[Draws]:
    rng = np.random.default_rng(0)
    return [Draws.population_from_prior(design, _EACH, rng) for _ in range(_BATCHES)]


class Functions(Basis):
    """`uses_spreads` is whether any of the functions takes an SD or a correlation."""

    def __init__(self, design: Design, functions: Callable[[Draws], np.ndarray], uses_spreads: bool) -> None:
        super().__init__(design)
        self._functions, self._uses_spreads = functions, uses_spreads
        self._known: WeakKeyDictionary[Draws, np.ndarray] = WeakKeyDictionary()
        self._priors: dict[tuple[bytes, bytes], np.ndarray] = {}

    def quantities(self, draws: Draws) -> np.ndarray:
        if draws not in self._known:
            self._known[draws] = np.hstack([draws.coefficient, self._functions(draws)])
        return self._known[draws]

    @cached_property
    def _spreads(self) -> Sequence[Draws]:
        if self._uses_spreads:
            return _from_prior(self.design)
        return [Draws.population_from_prior(self.design, 1, np.random.default_rng(0))] * _BATCHES

    def _simulated(self, region: Region, sd: np.ndarray) -> np.ndarray:
        """The rows' values[prior draw, row]."""
        used = region.matrix.any(axis=0)
        if (key := (sd.tobytes(), used.tobytes())) not in self._priors:
            rng, parts = np.random.default_rng(1), []
            for spreads in self._spreads:
                coefficient = self.design.prior_mean + sd * rng.normal(size=(_EACH, len(sd)))
                parts.append(self.quantities(replace(spreads, coefficient=coefficient))[:, used])
            self._priors[key] = np.vstack(parts)
        return self._priors[key] @ region.matrix[:, used].T + region.offset

    def prior_values(self, region: Region) -> np.ndarray:
        return self._simulated(region, self.design.prior_sd)

    def inputs(self, region: Region) -> np.ndarray:
        usual = self._spreads[0][0]
        size = len(usual.population if self._uses_spreads else usual.coefficient)
        vectors = np.append(usual.population, np.zeros(len(self.design.item_group)))
        values = region.values(Draws.from_vectors(vectors + 0.1 * np.eye(size + 1, len(vectors), -1), self.design))
        return np.asarray(~np.isclose(values[1:], values[0], 1e-12, 0).all(axis=1))

    def linearised(self, region: Region, draws: Draws, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = np.zeros((len(region.offset), len(used)))
        *slopes, offsets = np.linalg.lstsq(
            np.column_stack([draws.population[:, np.flatnonzero(used)], np.ones(len(draws))]), region.values(draws)
        )[0]
        rows[:, used] = np.reshape(slopes, (-1, len(rows))).T
        return rows, offsets

    def _density(self, values: np.ndarray) -> tuple[LogDensity, np.ndarray]:
        """Each margin from its quantiles, and their dependence as a Gaussian copula."""
        shares = ndtr([_SCORES - _WINDOW, _SCORES, _SCORES + _WINDOW])
        below, knots, above = np.quantile(values, shares, axis=0)
        margins = np.log((shares[2] - shares[0])[:, None] / (above - below))

        def at(x: np.ndarray, tables: np.ndarray) -> np.ndarray:
            return np.stack([np.interp(x[..., k], knots[:, k], tables[:, k]) for k in range(knots.shape[1])], axis=-1)

        scores = np.tile(_SCORES[:, None], knots.shape[1])
        correlation, unit = np.atleast_2d(np.corrcoef(at(values, scores).T)), np.eye(knots.shape[1])

        def log_density(x: np.ndarray) -> np.ndarray:
            z = at(x, scores)
            return at(x, margins).sum(axis=-1) + log_normal(z, correlation) - log_normal(z, unit)

        return log_density, correlation

    def prior_density(self, region: Region) -> tuple[LogDensity, np.ndarray]:
        return self._density(self.prior_values(region))

    def log_prior(self, region: Region, sd: np.ndarray) -> float:
        values, equal, total = self._simulated(region, sd), region.equal, 0.0
        if equal.any():
            total = float(self._density(values[:, equal])[0](np.zeros(equal.sum())))
            distance = (
                ((values[:, equal] > 0).mean(axis=0) - 1 + values[:, equal].argsort(0).argsort(0) / len(values)) ** 2
            ).sum(axis=1)
            values = values[distance <= np.quantile(distance, _NEAR)]
        inside = (values[:, ~equal] > 0).all(axis=1)
        return total + float(np.log(inside.mean())) if inside.sum() >= _FEWEST_HITS else -np.inf

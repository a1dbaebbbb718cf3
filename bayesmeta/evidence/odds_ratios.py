"""The order-constrained Bayes factor that gives the critical tests their verdict.

At each split, a participant's errors form a 2 × 2 table: strong or weak, by more or less extreme. Given its
margins it is noncentral hypergeometric in one log odds ratio, whatever that person's own parameters.
2HT says that the ratio is zero at every split. SDT says that each is negative: half of a normal prior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

DECISIVE = np.log(3)
# The log-likelihood is smooth, so it is computed at the knots and interpolated.
_KNOTS = np.sinh(np.linspace(-4, 4, 65)) * 0.4
_STEP = 0.002
_POSITIVE = np.arange(_STEP / 2, _KNOTS[-1], _STEP)


def _log_likelihood(tables: np.ndarray) -> np.ndarray:
    """At each knot, relative to a ratio of zero, for tables[n, weak or strong, more or less extreme]."""
    weak, strong, extreme = tables[:, 0].sum(1), tables[:, 1].sum(1), tables[:, :, 0].sum(1)
    low, sizes = np.maximum(extreme - weak, 0), (np.minimum(strong, extreme) - np.maximum(extreme - weak, 0) + 1)
    start, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(tables)), sizes)
    x = np.arange(len(owner)) - start[owner] + low[owner]
    cells = (x, strong[owner] - x, extreme[owner] - x, (weak - extreme)[owner] + x)
    ways, excess = -sum(gammaln(cell + 1) for cell in cells), x - tables[owner, 1, 0]

    def at(ratio: float) -> float:
        terms = ways + ratio * excess
        top = np.maximum.reduceat(terms, start)
        return float(-np.sum(top + np.log(np.add.reduceat(np.exp(terms - top[owner]), start))))

    return np.array([at(ratio) for ratio in _KNOTS]) - at(0.0)


@dataclass(frozen=True, eq=False)
class OddsRatios:
    """log_likelihood[split, sign, size]: at negative ratios, then at positive ones, relative to zero."""

    log_likelihood: np.ndarray

    @classmethod
    def of(cls, errors: np.ndarray) -> "OddsRatios":
        """From errors[stratum, weak or strong, level], with the most extreme level first."""
        from scipy.interpolate import CubicSpline

        errors = errors.astype(np.int64)
        tables = np.stack([errors.cumsum(axis=-1)[..., :-1], errors[..., 1:]], axis=-1)
        knots = [_log_likelihood(tables[:, :, split]) for split in range(tables.shape[2])]
        return cls(CubicSpline(_KNOTS, knots, axis=1)(np.stack([-_POSITIVE, _POSITIVE])))

    def _against_zero(self, scale: float) -> np.ndarray:
        """log BF[split, sign] of a half-normal ratio against none."""
        prior = -0.5 * (_POSITIVE / scale) ** 2
        return logsumexp(self.log_likelihood + prior, axis=-1) - logsumexp(prior)

    def log_bf(self, scale: float) -> float:
        """For 2HT over SDT."""
        return float(-self._against_zero(scale)[:, 0].sum())

    def opposite(self, scale: float) -> bool:
        """Whether, at some split, errors are more extreme for strong items. Neither account allows that."""
        return bool((self._against_zero(scale)[:, 1] > DECISIVE).any())

    def verdict(self, scale: float) -> str:
        log_bf = self.log_bf(scale)
        return "inconclusive" if self.opposite(scale) or abs(log_bf) < DECISIVE else "2ht" if log_bf > 0 else "sdt"

    def estimates(self, scale: float) -> np.ndarray:
        """The odds ratio's posterior median and 95% interval under the encompassing prior, by split."""
        ratio = np.concatenate([-_POSITIVE[::-1], _POSITIVE])
        log_density = (
            np.hstack([self.log_likelihood[:, 0, ::-1], self.log_likelihood[:, 1]]) - 0.5 * (ratio / scale) ** 2
        )
        mass = np.exp(log_density - logsumexp(log_density, axis=1, keepdims=True))
        return np.exp([np.interp([0.5, 0.025, 0.975], own.cumsum() - own / 2, ratio) for own in mass])

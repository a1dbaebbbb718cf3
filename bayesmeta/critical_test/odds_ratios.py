"""The conditional likelihood behind the critical tests' verdict.

At each split, a set of errors forms a 2 × 2 table: strong or weak, by more or less extreme. Given its margins it is
noncentral hypergeometric in one log odds ratio, whatever that person's own parameters. 2HT says that all are zero.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

# The log-likelihood is smooth, so it is computed at the knots and interpolated. Both are even in asinh.
_KNOTS = np.sinh(np.linspace(-4, 4, 65))
_PLACES = np.arange(0.001, 4, 0.002)
#: The positive multiples at which a curve is known.
MULTIPLES, _LOG_WIDTHS = np.sinh(_PLACES), np.log(np.cosh(_PLACES))
_SIGNED = np.concatenate([-MULTIPLES[::-1], MULTIPLES])
_AT_ONCE = 2_000_000
# Half the 95% point of χ² with one degree of freedom.
_LIKELIHOOD_DROP = 1.92


@dataclass(frozen=True, eq=False)
class Curve:
    """The log-likelihood of signed multiples of some log odds ratios, relative to none; and its curvature at none."""

    log_likelihood: np.ndarray
    information: float

    def against_zero(self, log_prior: np.ndarray, sign: int = 1) -> float:
        """The log Bayes factor of multiples of one sign, whose sizes have this log density up to a constant."""
        weights, size = log_prior + _LOG_WIDTHS, len(MULTIPLES)
        half = self.log_likelihood[size:] if sign > 0 else self.log_likelihood[:size][::-1]
        return float(logsumexp(half + weights) - logsumexp(weights))

    def quantiles(self, log_prior: np.ndarray, shares: list[float]) -> np.ndarray:
        """Of the posterior, under that prior on either side of zero."""
        weights = log_prior + _LOG_WIDTHS
        log_mass = self.log_likelihood + np.concatenate([weights[::-1], weights])
        mass = np.exp(log_mass - logsumexp(log_mass))
        return np.interp(shares, mass.cumsum() - mass / 2, _SIGNED)

    def best(self) -> np.ndarray:
        """The most likely multiple and its 95% likelihood interval; NaN for what the data do not confine."""
        inside = _SIGNED[self.log_likelihood > self.log_likelihood.max() - _LIKELIHOOD_DROP]
        found = np.array([_SIGNED[self.log_likelihood.argmax()], inside[0], inside[-1]])
        return np.where((np.abs(found) < MULTIPLES[-1]) & (self.information > 0), found, np.nan)

    @classmethod
    def expected(cls, information: float, z: float) -> "Curve":
        """The curve of a large study whose best multiple is z standard errors above zero."""
        return cls(_SIGNED * z * np.sqrt(information) - information * _SIGNED**2 / 2, information)


def curve(errors: np.ndarray, log_odds_ratios: np.ndarray) -> Curve:
    """For errors[set, weak or strong, level], the most extreme level first, and log_odds_ratios[set, split]."""
    from scipy.interpolate import CubicSpline

    errors = errors.astype(np.int64)
    tables = np.stack([errors.cumsum(axis=-1)[..., :-1], errors[..., 1:]], axis=-1).swapaxes(1, 2)
    used = (log_odds_ratios != 0) & tables.sum(axis=2).all(axis=-1) & tables.sum(axis=3).all(axis=-1)
    if not used.any():
        return Curve(np.zeros(len(_SIGNED)), 0.0)
    tables, ratio = tables[used], log_odds_ratios[used]
    weak, strong, extreme = tables[:, 0].sum(1), tables[:, 1].sum(1), tables[:, :, 0].sum(1)
    low = np.maximum(extreme - weak, 0)
    sizes = np.minimum(strong, extreme) - low + 1
    start, owner = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(tables)), sizes)
    x = np.arange(len(owner)) - start[owner] + low[owner]
    cells = (x, strong[owner] - x, extreme[owner] - x, (weak - extreme)[owner] + x)
    ways, excess = -sum(gammaln(cell + 1) for cell in cells), ratio[owner] * (x - tables[owner, 1, 0])

    def at(multiples: np.ndarray) -> np.ndarray:
        terms = ways + multiples[:, None] * excess
        top = np.maximum.reduceat(terms, start, axis=1)
        return -np.sum(top + np.log(np.add.reduceat(np.exp(terms - top[:, owner]), start, axis=1)), axis=1)

    parts = np.array_split(_KNOTS, min(len(_KNOTS) * len(x) // _AT_ONCE + 1, len(_KNOTS)))
    values, total = np.concatenate([at(part) for part in parts]), weak + strong * 1.0
    variance = weak / total * strong / total * extreme * (total - extreme) / (total - 1)
    return Curve(CubicSpline(_KNOTS, values - values[len(values) // 2])(_SIGNED), float(ratio**2 @ variance))

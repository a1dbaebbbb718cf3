"""Rank-normalised split R-hat, bulk and tail ESS (Vehtari et al., 2021), for many quantities at once.

They are ArviZ's, and tested against it. The sampler asks for them at every checkpoint, and importing ArviZ
takes longer than most fits.
"""

import numpy as np
from scipy.special import ndtri


def _scores(x: np.ndarray) -> np.ndarray:
    """Normal scores of x[quantity, chain, draw], with tied values sharing their mean rank."""
    flat = x.reshape(len(x), -1)
    order, size = np.argsort(flat, axis=1), flat.shape[1]
    new = np.diff(np.take_along_axis(flat, order, axis=1), axis=1, prepend=-np.inf, append=np.inf) != 0
    first = np.maximum.accumulate(np.where(new[:, :-1], np.arange(size), 0), axis=1)
    last = np.minimum.accumulate(np.where(new[:, 1:], np.arange(size), size - 1)[:, ::-1], axis=1)[:, ::-1]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, ndtri((np.arange(2 * size) / 2 + 0.625) / (size + 0.25))[first + last], axis=1)
    return scores.reshape(x.shape)


def _r_hat(x: np.ndarray) -> np.ndarray:
    length = x.shape[-1]
    return np.sqrt(x.mean(axis=2).var(axis=1, ddof=1) / x.var(axis=2, ddof=1).mean(axis=1) + (length - 1) / length)


def effective_size(x: np.ndarray) -> np.ndarray:
    """The ESS of the mean of x[quantity, chain, draw], by Geyer's initial monotone sequence."""
    _, chains, length = x.shape
    spectrum = np.fft.rfft(x - x.mean(axis=2, keepdims=True), 2 * length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1))[:, :length] / length
    within = covariance[:, :1] * length / (length - 1)
    total = covariance[:, :1] + (x.mean(axis=2).var(axis=1, ddof=1)[:, None] if chains > 1 else 0)
    rho = 1 - (within - covariance) / total
    rho[:, 0] = 1
    count = max((length - 1) // 2, 1)
    pairs = rho[:, : 2 * count].reshape(len(x), count, 2).sum(axis=2)
    stop = np.where((pairs <= 0).any(axis=1), (pairs <= 0).argmax(axis=1), count - 1)
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(count) < stop[:, None])
    time = 2 * kept.sum(axis=1) - 1 + np.maximum(rho[np.arange(len(x)), 2 * stop], 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))


def _split(draws: np.ndarray) -> np.ndarray:
    """draws[chain, draw, quantity] as [quantity, half of a chain, draw]."""
    half = draws.shape[1] // 2
    return np.ascontiguousarray(np.moveaxis(np.concatenate([draws[:, :half], draws[:, -half:]]), -1, 0))


def ess_and_r_hat(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For draws[chain, draw, quantity]. Both are NaN where a quantity is constant or not finite."""
    x = _split(draws)
    with np.errstate(all="ignore"):
        bulk, tail = _scores(x), _scores(np.abs(x - np.median(x, axis=(1, 2), keepdims=True)))
        ess, r_hat = effective_size(bulk), np.maximum(_r_hat(bulk), _r_hat(tail))
        usable = np.isfinite(x).all(axis=(1, 2)) & (np.ptp(x, axis=(1, 2)) > 0)
    return np.where(usable, ess, np.nan), np.where(usable, r_hat, np.nan)


def tail_ess(draws: np.ndarray) -> np.ndarray:
    """The lesser ESS of the 5% and the 95% quantile, for draws[chain, draw, quantity]."""
    x = _split(draws)
    with np.errstate(all="ignore"):
        low, high = np.quantile(x, [0.05, 0.95], axis=(1, 2), keepdims=True)
        # A probability can round to exactly 1 in more than a twentieth of the draws, and then none lies above `high`.
        return np.minimum(effective_size((x <= low) * 1.0), effective_size((x >= high) * 1.0))


def energy_fraction(energy: np.ndarray) -> np.ndarray:
    """Each chain's E-BFMI, from energy[chain, draw]."""
    return (np.diff(energy) ** 2).mean(axis=1) / energy.var(axis=1, ddof=1)

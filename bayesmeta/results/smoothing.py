"""Pareto-smoothed importance sampling (Vehtari et al., 2024), for many sets of weights at once.

It is ArviZ's, and tested against it. ArviZ takes one set at a time, which is too slow for a million trials.
"""

import numpy as np
from scipy.special import logsumexp


def highest_reliable_k(draws: int) -> float:
    return float(min(1 - 1 / np.log10(draws), 0.7))


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shape and scale from sorted excess[set, tail], by Zhang and Stephens's (2009) posterior mean."""
    size = excess.shape[1]
    points = 30 + int(np.sqrt(size))
    spread = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    theta = 1 / excess[:, -1:] + spread / excess[:, [int(size / 4 + 0.5) - 1]]
    shape = np.stack([np.log1p(-candidate[:, None] * excess).mean(axis=1) for candidate in theta.T], axis=1)
    profile = size * (np.log(-theta / shape) - shape - 1)
    best = (theta * np.exp(profile - logsumexp(profile, axis=1, keepdims=True))).sum(axis=1)
    k = np.log1p(-best[:, None] * excess).mean(axis=1)
    return (size * k + 5) / (size + 10), -k / best


def smoothed(log_ratio: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From log_ratio[set, draw]: the log of the mean smoothed ratio, and the Pareto k."""
    draws = log_ratio.shape[1]
    size, top = int(min(draws / 5, 3 * np.sqrt(draws))), log_ratio.max(axis=1)
    ratio = np.partition(np.exp(log_ratio - top[:, None]), -size - 1, axis=1)
    cutoff, tail = ratio[:, [-size - 1]], np.sort(ratio[:, -size:], axis=1)
    with np.errstate(all="ignore"):
        k, scale = _fit_pareto(tail - cutoff)
        quantiles = np.expm1(-k[:, None] * np.log1p(-(np.arange(size) + 0.5) / size)) * (scale / k)[:, None]
    fitted = np.isfinite(quantiles).all(axis=1)
    tail[fitted] = np.minimum(cutoff + quantiles, 1)[fitted]
    # Ratios that hardly differ have no tail to fit, and need none.
    k = np.where(cutoff[:, 0] > 0.9, np.fmin(k, 0), np.where(fitted, k, np.inf))
    return top + np.log((ratio[:, :-size].sum(axis=1) + tail.sum(axis=1)) / draws), k

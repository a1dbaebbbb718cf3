"""Klauer's (2010) discrepancies between counts[participant, category] and their expected values.

A category that nobody can fall in, such as one of a tree without trials, adds nothing.
"""

import numpy as np


def _pearson(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.divide((counts - expected) ** 2, expected, out=np.zeros(expected.shape), where=expected > 0).sum(axis=-1)


def t1(counts: np.ndarray, expected: np.ndarray) -> float:
    """The misfit of the mean frequencies."""
    return float(_pearson(counts.mean(axis=0), expected.mean(axis=0)))


def person_misfit(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """T1 of each participant alone."""
    return _pearson(counts, expected)


def _covariance(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred.T @ centred / len(values)


def _covariance_gap(counts: np.ndarray, expected: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The observed covariances less the expected, both with divisor N; and each column's weight."""
    sigma = _covariance(expected) + (len(counts) - 1) / len(counts) * noise
    weight = np.divide(1, np.sqrt(np.abs(np.diag(sigma))), out=np.zeros(len(sigma)), where=np.diag(sigma) > 1e-12)
    return _covariance(counts) - sigma, weight


def t2(counts: np.ndarray, expected: np.ndarray, noise: np.ndarray) -> float:
    """The misfit of the covariances. `noise` is the mean multinomial covariance."""
    gap, weight = _covariance_gap(counts, expected, noise)
    return float(weight @ gap**2 @ weight)


def t2_terms(counts: np.ndarray, expected: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The signed misfit of each covariance. Their squares sum to T2."""
    gap, weight = _covariance_gap(counts, expected, noise)
    return gap * np.sqrt(np.outer(weight, weight))

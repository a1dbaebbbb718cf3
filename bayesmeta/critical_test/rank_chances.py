"""The chances of ranks among new items."""

import numpy as np
from scipy.special import comb


def guessed_ranks(detect_new: np.ndarray, alternatives: int) -> np.ndarray:
    """p[..., rank] under 2HT of an undetected old item, which takes any place among the undetected new ones."""
    left, detected = np.arange(alternatives), detect_new[..., None]
    each = comb(left[-1], left) * (1 - detected) ** left * detected ** left[::-1] / (left + 1)
    return np.cumsum(each[..., ::-1], axis=-1)[..., ::-1]

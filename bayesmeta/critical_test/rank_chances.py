"""The chances of ranks among new items."""

import numpy as np
from scipy.special import comb


def among_lures(chance: np.ndarray, alternatives: int) -> np.ndarray:
    """p[..., k] that k of a trial's new items do something that each does with this chance."""
    k, chance = np.arange(alternatives), chance[..., None]
    return comb(k[-1], k) * chance**k * (1 - chance) ** k[::-1]


def guessed_ranks(detect_new: np.ndarray, alternatives: int) -> np.ndarray:
    """p[..., rank] under 2HT of an undetected old item, which takes any place among the undetected new ones."""
    each = among_lures(1 - detect_new, alternatives) / np.arange(1, alternatives + 1)
    return np.cumsum(each[..., ::-1], axis=-1)[..., ::-1]

"""The ranking test's assumption, and the departure from it that would let 2HT explain the data.

Under 2HT a missed old item ranks higher the more new items are detected. So c2 is the same for weak and strong items
only if new items are detected as often beside each (Malejka, Heck and Erdfelder, 2022).
"""

import numpy as np

from bayesmeta.critical_test.rank_chances import guessed_ranks
from bayesmeta.critical_test.strata import Strata

_DETECTION = np.linspace(0, 0.999, 1000)


def lure_detection(strata: Strata) -> np.ndarray:
    """The detection of new items beside weak and beside strong items at which 2HT gives the observed c2.

    Strata have Mantel-Haenszel weights, so both strengths get the same mix of people. It is 0 for a c2 below chance.
    """
    missed = strata.errors.sum(axis=-1)
    weight = missed.prod(axis=1) / np.maximum(missed.sum(axis=1), 1)
    if not weight.any():
        return np.full(2, np.nan)
    expected = np.zeros(len(_DETECTION))
    for alternatives in np.unique(strata.alternatives):
        ranks = guessed_ranks(_DETECTION, alternatives)
        expected += weight[strata.alternatives == alternatives].sum() * ranks[:, 1] / (1 - ranks[:, 0])
    return np.interp(weight @ (strata.errors[..., 1] / np.maximum(missed, 1)), expected, _DETECTION)

"""Descriptive measures of metacognition, which need no model."""

import numpy as np
import pandas as pd

from bayesmeta.numerics.kernel import Observations

# Hu et al. add a half to every count for the AUROC.
_PADDING = 0.5


def _pairs(counts: pd.DataFrame) -> pd.DataFrame:
    """Per unit: pairs of a right and a wrong trial in which the right one has the higher, or the same, confidence."""
    below = counts["wrong"].groupby(level=0).cumsum() - counts["wrong"]
    pairs = pd.DataFrame({"higher": counts["right"] * below, "tied": counts["right"] * counts["wrong"]})
    totals = counts.groupby(level=0).sum()
    return pairs.groupby(level=0).sum().assign(all=totals["right"] * totals["wrong"])


def resolution(seen: Observations, correct: np.ndarray, bins: int) -> dict[str, pd.Series]:
    """Each unit's gamma, and its type 2 AUROC in so many bins. `seen.value` is confidence on 0-1."""
    counts = pd.DataFrame({"right": seen.trials * correct, "wrong": seen.trials * ~correct})
    exact = _pairs(counts.groupby([seen.unit, seen.value]).sum())
    level = np.minimum((seen.value * bins + 1e-9).astype(int), bins - 1)
    every = pd.MultiIndex.from_product([range(len(seen.start) - 1), range(bins)])
    padded = _pairs(counts.groupby([seen.unit, level]).sum().reindex(every, fill_value=0) + _PADDING)
    return {
        "gamma": 2 * exact["higher"] / (exact["all"] - exact["tied"]) - 1,
        "auroc": ((padded["higher"] + padded["tied"] / 2) / padded["all"]).where(exact["all"] > 0),
    }

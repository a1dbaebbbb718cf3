"""Descriptive measures of metacognition, which need no model."""

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.rated import Rated

# Hu et al. add a half to every count for the AUROC.
_PADDING = 0.5


def _pairs(counts: pd.DataFrame) -> pd.DataFrame:
    """Per unit: pairs of a right and a wrong trial in which the right one has the higher, or the same, confidence."""
    below = counts["wrong"].groupby(level=0).cumsum() - counts["wrong"]
    pairs = pd.DataFrame({"higher": counts["right"] * below, "tied": counts["right"] * counts["wrong"]})
    totals = counts.groupby(level=0).sum()
    return pairs.groupby(level=0).sum().assign(all=totals["right"] * totals["wrong"])


def confidence_measures(family: Rated, data: Dataset) -> pd.DataFrame:
    """Per participant and cell: accuracy, mean confidence on the declared scale, gamma and type 2 AUROC."""
    group, first = data.grouped(data.roles.within)
    seen = data.pooled(group)
    confidence, correct = family.unit_confidence(seen.category, seen.value), family.is_correct(seen)
    counts = pd.DataFrame({"right": seen.trials * correct, "wrong": seen.trials * ~correct})
    exact = _pairs(counts.groupby([seen.unit, confidence]).sum())

    bins = family.bins * family.n_levels
    level = family.binned(seen) % bins
    every = pd.MultiIndex.from_product([range(len(first)), range(bins)])
    padded = _pairs(counts.groupby([seen.unit, level]).sum().reindex(every, fill_value=0) + _PADDING)

    trials = np.bincount(seen.unit, seen.trials)
    return data.labelled(first).assign(
        trials=trials.astype(int),
        accuracy=np.bincount(seen.unit, counts["right"]) / trials,
        mean_confidence=family.on_scale(np.bincount(seen.unit, seen.trials * confidence) / trials),
        gamma=2 * exact["higher"] / (exact["all"] - exact["tied"]) - 1,
        auroc=(padded["higher"] + padded["tied"] / 2) / padded["all"],
        **family.type_1(seen),
    )

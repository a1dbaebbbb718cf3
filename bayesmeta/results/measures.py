"""Descriptive measures of metacognition, which need no model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.rated import Rated
from bayesmeta.numerics.kernel import gather

# Hu et al. add a half to every count for the AUROC.
_PADDING = 0.5


def _pairs(counts: pd.DataFrame) -> pd.DataFrame:
    """Per unit: pairs of a right and a wrong trial in which the right one has the higher, or the same, confidence."""
    below = counts["wrong"].groupby(level=0).cumsum() - counts["wrong"]
    pairs = pd.DataFrame({"higher": counts["right"] * below, "tied": counts["right"] * counts["wrong"]})
    totals = counts.groupby(level=0).sum()
    return pairs.groupby(level=0).sum().assign(all=totals["right"] * totals["wrong"])


def confidence_measures(family: Rated, data: Dataset, within: Sequence[str]) -> pd.DataFrame:
    """Per participant and cell: accuracy, mean confidence on the declared scale, gamma and type 2 AUROC.

    They are of the ratings as given, whatever bins the model fits.
    """
    (group, first), rows = data.grouped(within), np.flatnonzero(data.row_unit >= 0)
    assert data.row_detail is not None
    confidence, outcome = data.row_detail[rows], data.row_category[rows] // family.n_levels
    given, cell = family.as_given(confidence), group[data.row_unit[rows]]
    seen = gather(len(first), cell, outcome, confidence, data.row_trials[rows])[0]
    correct = np.array(list(family.outcomes.values()))[seen.category]
    counts = pd.DataFrame({"right": seen.trials * correct, "wrong": seen.trials * ~correct})
    exact = _pairs(counts.groupby([seen.unit, seen.value]).sum())

    bins = given.bins * given.n_levels
    level = np.minimum((seen.value * bins + 1e-9).astype(int), bins - 1)
    every = pd.MultiIndex.from_product([range(len(first)), range(bins)])
    padded = _pairs(counts.groupby([seen.unit, level]).sum().reindex(every, fill_value=0) + _PADDING)

    trials = np.bincount(seen.unit, seen.trials)
    return data.labelled(first).assign(
        trials=trials.astype(int),
        accuracy=np.bincount(seen.unit, counts["right"]) / trials,
        mean_confidence=given.on_scale(np.bincount(seen.unit, seen.trials * seen.value) / trials),
        gamma=2 * exact["higher"] / (exact["all"] - exact["tied"]) - 1,
        auroc=((padded["higher"] + padded["tied"] / 2) / padded["all"]).where(exact["all"] > 0),
        **family.type_1(data.pooled(group)),
    )

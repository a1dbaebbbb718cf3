"""Descriptive measures of metacognition, which need no model."""

import numpy as np
import pandas as pd
from scipy.special import entr

from bayesmeta.data.bins import equal_bins
from bayesmeta.numerics.kernel import Observations

# Hu et al. add a half to every count for the AUROC.
_PADDING = 0.5


def means_by(group: np.ndarray, trials: np.ndarray, values: np.ndarray) -> np.ndarray:
    """NaN for a group without trials. An observation without any counts for nothing, whatever its value."""
    with np.errstate(invalid="ignore"):
        return np.bincount(group, np.where(trials > 0, trials * values, 0)) / np.bincount(group, trials)


def _pairs(counts: pd.DataFrame) -> pd.DataFrame:
    """Per unit: pairs of a right and a wrong trial in which the right one has the higher, or the same, confidence."""
    below = counts["wrong"].groupby(level=0).cumsum() - counts["wrong"]
    pairs = pd.DataFrame({"higher": counts["right"] * below, "tied": counts["right"] * counts["wrong"]})
    totals = counts.groupby(level=0).sum()
    return pairs.groupby(level=0).sum().assign(all=totals["right"] * totals["wrong"])


def _by_confidence(seen: Observations, correct: np.ndarray, level: np.ndarray) -> pd.DataFrame:
    counts = pd.DataFrame({"right": seen.trials * correct, "wrong": seen.trials * ~correct})
    return counts.groupby([seen.unit, level]).sum()


def padded_auroc(seen: Observations, correct: np.ndarray, bins: int) -> pd.Series:
    """Each unit's type 2 AUROC in so many bins. `seen.value` is confidence on 0-1."""
    counts = _by_confidence(seen, correct, equal_bins(seen.value, bins))
    every = pd.MultiIndex.from_product([range(len(seen.start) - 1), range(bins)])
    padded = _pairs(counts.reindex(every, fill_value=0) + _PADDING)
    return ((padded["higher"] + padded["tied"] / 2) / padded["all"]).where(_pairs(counts)["all"] > 0)


def resolution(seen: Observations, correct: np.ndarray, span: float) -> pd.DataFrame:
    """Each unit's gamma, AUC, phi and difference in confidence, on a scale that is so long.

    All are missing for a unit with one outcome or one rating.
    """
    pairs = _pairs(_by_confidence(seen, correct, seen.value))

    unit, n = seen.unit, seen.trials
    gap, accuracy = (
        means_by(unit, n * correct, seen.value) - means_by(unit, n * ~correct, seen.value),
        means_by(unit, n, correct),
    )
    variance = means_by(unit, n, (seen.value - means_by(unit, n, seen.value)[unit]) ** 2)
    with np.errstate(all="ignore"):
        phi = gap * np.sqrt(accuracy * (1 - accuracy) / variance)
    untied = pairs["all"] - pairs["tied"]
    found = {"gamma": 2 * pairs["higher"] / untied - 1, "auc2": (pairs["higher"] + pairs["tied"] / 2) / pairs["all"]}
    return pd.DataFrame(found | {"phi": phi, "delta_conf": span * gap}).where(untied > 0, axis=0)


def meta_information(seen: Observations, correct: np.ndarray) -> pd.Series:
    """Dayan's meta-I: the bits that each unit's ratings hold on whether it was right. It needs both outcomes."""
    counts = _by_confidence(seen, correct, seen.value)
    shares = counts.div(counts.sum(axis=1).groupby(level=0).sum(), axis=0, level=0)
    outcomes, ratings = shares.groupby(level=0).sum(), shares.sum(axis=1)
    nats = entr(outcomes).sum(axis=1) + (entr(ratings) - entr(shares).sum(axis=1)).groupby(level=0).sum()
    return (nats.clip(lower=0) / np.log(2)).where(outcomes.min(axis=1) > 0)

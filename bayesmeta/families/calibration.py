"""How well ratings that are stated probabilities match the outcomes."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.families.measures import means_by
from bayesmeta.numerics.kernel import Observations


class Stated(NamedTuple):
    """Observations whose values are probabilities of being right; whether each was; and its bin."""

    seen: Observations
    correct: np.ndarray
    level: np.ndarray


def scores(stated: Stated) -> dict[str, np.ndarray]:
    """Each unit's bias and Brier score, with the terms of both its decompositions.

    Murphy: brier = calibration - resolution + uncertainty + within_bins
    Yates:  brier = uncertainty + bias² + scatter + uncertainty · slope · (slope - 2)
    """
    seen, correct, level = stated
    unit, p, n = seen.unit, seen.value, seen.trials
    in_bin, in_outcome = unit * (level.max() + 1) + level, 2 * unit + correct
    p_bin, o_bin = (means_by(in_bin, n, each)[in_bin] for each in (p, correct))
    accuracy, p_outcome = means_by(unit, n, correct), means_by(in_outcome, n, p)
    terms = {
        "bias": p - correct,
        "brier": (p - correct) ** 2,
        "calibration": (p_bin - o_bin) ** 2,
        "resolution": (o_bin - accuracy[unit]) ** 2,
        "uncertainty": (correct - accuracy[unit]) ** 2,
        "within_bins": (p - p_bin) * (p - p_bin - 2 * (correct - o_bin)),
        "scatter": (p - p_outcome[in_outcome]) ** 2,
        "slope": p * (correct - accuracy[unit]),
    }
    found = {name: means_by(unit, n, term) for name, term in terms.items()}
    uncertainty = np.where(found["uncertainty"] > 0, found["uncertainty"], np.nan)
    return found | {"slope": found["slope"] / uncertainty, "normalised_resolution": found["resolution"] / uncertainty}


def curve(stated: Stated, cell: np.ndarray) -> pd.DataFrame:
    """Accuracy against confidence in each bin of each unit's cell, over all participants.

    The 95% limits are Wilson's, for as many independent trials as the differences between participants leave.
    """
    seen, correct, level = stated
    sums = {"trials": seen.trials, "stated": seen.trials * seen.value, "right": seen.trials * correct}
    people = pd.DataFrame(sums | {"cell": cell[seen.unit], "bin": level + 1}).groupby(["cell", "bin", seen.unit]).sum()
    bins = people.groupby(["cell", "bin"])
    total, size = bins.sum(), bins.size()
    accuracy, z = total["right"] / total["trials"], ndtri(0.975)
    squares = (
        people["right"] - people["trials"] * bins["right"].transform("sum") / bins["trials"].transform("sum")
    ) ** 2
    inflation = squares.groupby(["cell", "bin"]).sum() * size / (size - 1) / (total["right"] * (1 - accuracy))
    n = total["trials"] / np.fmax(inflation.where(size > 1), 1)
    middle, half = (accuracy + z**2 / (2 * n)), z * np.sqrt(accuracy * (1 - accuracy) / n + (z / (2 * n)) ** 2)
    limits = {"lower": (middle - half) / (1 + z**2 / n), "upper": (middle + half) / (1 + z**2 / n)}
    columns = {"confidence": total["stated"] / total["trials"], "accuracy": accuracy, **limits}
    return pd.DataFrame(columns | {"trials": total["trials"].astype(int), "participants": size}).reset_index()

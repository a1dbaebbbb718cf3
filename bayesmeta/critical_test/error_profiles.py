"""The descriptive side of the critical tests: who is diagnostic, and each person's conditional errors."""

import numpy as np
import pandas as pd

from bayesmeta.critical_test.errors import Errors
from bayesmeta.data.dataset import Dataset


def _rank_correlation(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    from scipy.stats import spearmanr

    # Differences of proportions that are equal but for rounding error must tie.
    x, y = x.round(12), y.round(12)
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return np.nan, np.nan
    result = spearmanr(x, y)
    return float(result.statistic), float(result.pvalue)


def describe_errors(family: Errors, data: Dataset) -> dict[str, pd.DataFrame]:
    """`screening` is the paper's Table 1, `conditional_errors` its Figure 6, and `direction` their summary."""
    gain, diagnostic = family.strength_effect(data.tally)
    reached = family.errors(data.tally).cumsum(axis=-1)
    with np.errstate(all="ignore"):
        weak, strong = np.moveaxis(reached[..., :-1] / reached[..., 1:], 1, 0)
    profile = family.profile(weak, strong)
    people = data.roster.drop(columns="left_out").assign(
        diagnostic=diagnostic, fitted=data.fitted, strength_effect=gain, **profile
    )
    people = people.assign(**{f"difference_{split}": (weak - strong)[:, k] for k, split in enumerate(family.splits)})

    by_study = people.groupby(people.get("study", np.full(len(people), "all")), sort=False)
    screening = by_study.agg(
        participants=("fitted", "size"), diagnostic=("diagnostic", "sum"), fitted=("fitted", "sum")
    )
    screening.insert(2, "share_diagnostic", screening["diagnostic"] / screening["participants"])
    screening = screening.join(by_study[list(profile)].mean()).rename_axis("study").reset_index()

    rows = []
    for sample, mask in (("fitted", data.fitted), ("all", True)):
        for split, difference in zip(family.splits, (weak - strong).T, strict=True):
            if (known := mask & np.isfinite(difference)).any():
                present = difference[known]
                shares = np.mean(present > 0), np.mean(present == 0), np.median(present)
                rows.append((sample, f"theta_{split}", len(present), *shares, *_rank_correlation(gain[known], present)))
    columns = ["sample", "level", "n", "share_as_sdt_predicts", "share_tied", "median_difference", "spearman_r", "p"]
    return {"screening": screening, "conditional_errors": people, "direction": pd.DataFrame(rows, columns=columns)}

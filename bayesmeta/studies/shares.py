"""How often each outcome came up."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.studies.runner import DONE, FAILED, UNCONVERGED, Results

COUNTED_APART = "they count as an outcome of their own"


def wilson(count: pd.Series, n: pd.Series | int) -> pd.DataFrame:
    """Each `share`, with the `lower` and `upper` end of its 95% Wilson interval."""
    z, share = ndtri(0.975), count / n
    centre, half = (count + z**2 / 2) / (n + z**2), z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
    return pd.DataFrame(
        {"share": share, "lower": (centre - half).clip(0, share), "upper": (centre + half).clip(share, 1)}
    )


def shares(results: Results, column: str, outcomes: Sequence[str]) -> pd.DataFrame:
    """For each design, each outcome's share of all replicates, with its 95% Wilson interval.

    A replicate that failed or did not converge has that as its outcome, so shares sum to one.
    """
    every = results.replicates
    design = list(every.columns[: every.columns.get_loc("replicate")])
    outcome = every["status"]
    if "outcomes" in results.tables:
        found = every.merge(results.tables["outcomes"], "left", [*design, "replicate", "status"])
        outcome = found[column].where(outcome == DONE, outcome)
    names = [*outcomes, *(status for status in (UNCONVERGED, FAILED) if results.count(status))]
    counts = pd.DataFrame({name: outcome == name for name in names}).groupby([every[k] for k in design], sort=False)
    table = counts.sum().rename_axis(columns=column).stack().rename("count").reset_index()
    return table.join(wilson(table["count"], every["replicate"].max()))

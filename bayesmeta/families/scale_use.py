"""How participants use a rating scale, and uses which suggest that another scale was meant."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.scale import Scale
from bayesmeta.data.table import Table
from bayesmeta.errors import listed

_WIDE, _NARROW, _FEWEST_TRIALS = 20, 0.12, 20
# An end would get at least this share of what the fall-off toward it predicts. So many absent trials are no chance.
_END_SHARE, _ABSENT = 0.1, 10


def use_of_scale(table: Table, data: Dataset, column: str) -> dict[str, np.ndarray]:
    """By participant: how many different ratings they gave, and the share of their commonest."""
    rows = data.row_unit >= 0
    person = data.person[data.row_unit[rows]]
    counts = pd.Series(data.row_trials[rows]).groupby([person, table.numbers(column)[rows]]).sum().groupby(level=0)
    return {"ratings_used": counts.size().to_numpy(), "modal_share": (counts.max() / counts.sum()).to_numpy()}


def other_units(table: Table, data: Dataset, column: str, scale: Scale) -> Iterator[Doubt]:
    """On a wide scale: ratings that everyone gave on a narrow one, or that some gave as proportions."""
    if scale.high - scale.low <= _WIDE or scale.low < 0:
        return
    rows = np.flatnonzero(data.row_unit >= 0)
    rating, declared = table.numbers(column)[rows], f"{scale.low:g} to {scale.high:g}"
    if rating.max() <= scale.low + _NARROW * (scale.high - scale.low):
        if data.row_trials[rows].sum() >= _FEWEST_TRIALS and len(np.unique(rating)) > 2:
            yield Doubt(
                "narrow-scale",
                f"Column {column!r}: the ratings run only from {rating.min():g} to {rating.max():g}, but the scale is "
                f"{declared}. Declare the scale that participants saw (--scale).",
            )
        return
    if not (small := (rating > 0) & (rating < 1)).any():
        return
    person, larger = data.person[data.row_unit[rows]], rating[rating > 1]
    if len(larger) < _FEWEST_TRIALS or np.mean(larger % 1 > 0) > 0.01:
        # Fractions are usual here, so only someone who never goes above 1 stands out.
        small &= ((np.bincount(person, rating > 1) == 0) & (np.bincount(person, small) >= _FEWEST_TRIALS / 4))[person]
    if small.any():
        who = listed(np.array(data.names)[np.unique(person[small])])
        yield Doubt(
            "mixed-units",
            f"Column {column!r}: participant {who} has ratings between 0 and 1, such as {rating[small][0]:g} on "
            f"{table.place(rows[small][0])}, but the scale is {declared}. A spreadsheet's cell that is formatted as a "
            "percentage holds a proportion. Format the cells as numbers, in the scale's own units.",
        )


def unused_end(
    table: Table,
    data: Dataset,
    column: str,
    scale: Scale,
    consequence: str,
    *,
    only_middle: bool,
    among: np.ndarray | bool = True,
) -> Iterator[Doubt]:
    """On a scale of whole numbers: an end that nobody used, although the last rating before it is common.

    With `only_middle`, ends that are unused on both sides alike change nothing. `among` is a mask of the rows.
    """
    rows = among & (data.row_unit >= 0)
    rating, trials = table.numbers(column)[rows], data.row_trials[rows]
    span = scale.high - scale.low
    if span > _WIDE or span % 1 or scale.low % 1 or not len(rating) or (rating % 1).any():
        return
    counts = np.bincount((rating - scale.low).astype(int), trials, int(span) + 1)
    used = np.flatnonzero(counts)
    gaps = used[0], span - used[-1]
    if len(used) < 2 or (only_middle and gaps[0] == gaps[1]):
        return
    for gap, (last, before) in zip(gaps, (counts[used[:2]], counts[used[:-3:-1]]), strict=True):
        if gap and _END_SHARE * last * min(last / before, 1) > _ABSENT:
            low, high = scale.low + used[0], scale.low + used[-1]
            yield Doubt(
                "unused-end",
                f"Column {column!r}: the ratings run from {low:g} to {high:g}, but the scale is {scale.low:g} to "
                f"{scale.high:g}, which changes {consequence}. If participants saw {low:g} to {high:g}, declare that "
                f"(--scale {low:g} {high:g}).",
            )
            return

"""Where a model misses the data, in the data's own terms."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels
from bayesmeta.errors import joined
from bayesmeta.results.count_tables import CountTables
from bayesmeta.results.names import Names

_MOST_NAMED = 3


def _response(row: Any, cell: str) -> str:
    said = row["response"] + (f", confidence {row['ratings']}" if "ratings" in row else "")
    return f"“{said}”" + f" for {row['tree']}" * bool(row["tree"]) + f" in {cell}" * bool(cell)


def in_means(shares: pd.DataFrame, names: Names) -> str:
    """The responses that lie furthest from their predictions, for the width of their bands."""
    gap = (shares["observed"] - shares["predicted"]).abs() / np.maximum(shares["upper"] - shares["lower"], 1e-3)
    gaps = (
        f"{_response(row, names.cell(row['cell']))} "
        f"({row['observed']:.1%} of trials, where it predicts {row['predicted']:.1%})"
        for _, row in shares.loc[gap.nlargest(_MOST_NAMED).index].iterrows()
    )
    return f"The model is furthest off for {joined(gaps)}."


def in_covariances(tables: CountTables, terms: np.ndarray, names: Names) -> str:
    """The largest of T2's terms[column, column]."""
    design, size = tables.model.design, len(tables.responses)
    cells = cell_labels(design.coding.combinations(design.roles.within), design.roles.within)
    pair = np.unravel_index(np.abs(terms).argmax(), terms.shape)
    first, second = (_response(tables.responses.iloc[k % size], names.cell(cells[k // size])) for k in pair)
    side = "more" if terms[pair] > 0 else "less"
    if pair[0] == pair[1]:
        return f"Participants differ {side} than it predicts in how often they give {first}."
    return f"Those who often give {first} give {second} {side} often than it predicts."

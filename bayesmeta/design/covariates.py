"""Covariates: a second table of them, and values that would decide a slope by mistake."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.design.spec import Spec
from bayesmeta.errors import listed

_FEW_VALUES = range(3, 7)
_MISSING_CODES = np.array([99, 999, 9999, 99999, 888, 8888, 777, 7777, -1, -9, -99, -999, -9999, -88, -77])
# One of at least so many values decides a slope alone if it has this share of the say in its own prediction.
_FEWEST, _LEVERAGE = 8, 0.85


def join_by_id(table: Table, second: Table, spec: Spec) -> tuple[Table, list[str]]:
    """The table with a second one's columns, matched by participant and study, and the names of those columns."""
    ids = [*([spec.study] if spec.study and second.has(spec.study) else []), spec.participant or "participant"]
    return table.join(second, ids), [name for name in second.columns if name not in map(second.resolve, ids)]


def participant_values(table: Table, data: Dataset, name: str) -> np.ndarray | None:
    """Each fitted participant's number in a column, or NaN; None if it varies within participants."""
    rows = np.flatnonzero(data.row_unit >= 0)
    by_person = pd.Series(table.numbers(name)[rows]).groupby(data.person[data.row_unit[rows]])
    return by_person.first().reindex(range(data.n_participants)).to_numpy() if by_person.nunique().max() <= 1 else None


def outlying(name: str, values: np.ndarray, names: Sequence[str] | np.ndarray) -> Iterator[Doubt]:
    """`values` has each participant's distinct values once, and `names` says whose each is."""
    owners, values = np.asarray(names)[~np.isnan(values)], values[~np.isnan(values)]
    if len(values) < 3:
        return
    distinct, remedy = np.unique(values), "Correct it, or leave those rows out with --where."
    rest = distinct[~np.isin(distinct, _MISSING_CODES)]
    codes = np.setdiff1d(distinct, rest)
    if len(rest) > 1:
        beyond = np.maximum(codes - rest[-1], rest[0] - codes)
        codes = codes[(beyond > np.ptp(rest)) | ((codes < -1) & (rest[0] >= 0))]
    leverage = 1 / len(values) + (values - values.mean()) ** 2 / max(((values - values.mean()) ** 2).sum(), 1e-300)
    if len(rest) > 1 and len(codes):
        odd, kind = np.isin(values, codes), "looks like a code for a missing value"
    elif len(values) >= _FEWEST and leverage.max() > _LEVERAGE:
        odd, kind = leverage > _LEVERAGE, "would decide the slope alone"
    else:
        return
    yield Doubt(
        "outlying-covariate",
        f"Column {name!r}: the value {values[odd][0]:g}, of participant {listed(dict.fromkeys(owners[odd]))}, {kind}. "
        f"The others run from {values[~odd].min():g} to {values[~odd].max():g}. {remedy}",
    )


def covariate_doubts(data: Dataset, numeric: tuple[str, ...]) -> Iterator[Doubt]:
    for name in data.roles.covariates:
        first = data.grouped([name])[1]
        values = data.units[name].to_numpy()[first]
        distinct, varies_within = np.unique(values), len(first) > data.n_participants
        is_shared = varies_within or 2 * len(distinct) <= len(values)
        if name not in numeric and is_shared and len(distinct) in _FEW_VALUES and not (distinct % 1).any():
            role = "within" if varies_within else "between"
            yield Doubt(
                "few-values",
                f"Column {name!r} holds only {listed(f'{value:g}' for value in distinct)}, which could be the levels "
                f"of a factor or the values of a covariate. For a mean per level, declare it with {role} (--{role} "
                f"{name}). For one slope, declare it with numeric (--numeric {name}).",
            )
        yield from outlying(name, values, np.array(data.names)[data.person[first]])

"""Group summaries of a family's descriptive measures: their means, contrasts and split-half reliability."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError
from bayesmeta.options import check_count
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target

_BY_PERSON, _FEWEST, _SPLITS = ("measures", "calibration"), 3, 5


def _values(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A column per measure, and a row per participant and cell."""
    return pd.concat([tables[name].select_dtypes("float") for name in _BY_PERSON if name in tables], axis=1)


def _estimate(*samples: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean with its t interval; or the second sample's less the first's, with Welch's."""
    n, variances = [sample.count() for sample in samples], [sample.sem() ** 2 for sample in samples]
    mean = samples[-1].mean() - (samples[0].mean() if len(samples) > 1 else 0)
    total = sum(variances)
    freedom = total**2 / sum(variance**2 / (size - 1) for variance, size in zip(variances, n, strict=True))
    half = (stdtrit(freedom, 0.975) * np.sqrt(total)).mask(total == 0, 0.0)
    table = pd.DataFrame({"mean": mean, "lower": mean - half, "upper": mean + half, "n": sum(n)})
    return table.rename_axis("measure").reset_index()


def _contrasts(model: "Target", values: pd.DataFrame) -> Iterator[pd.DataFrame]:
    """Each participant is first averaged over the other within factors."""
    data, first = model.data, model.person_cells
    for factor in model.design.factors:
        levels = data.units[factor].iloc[first].reset_index(drop=True)
        by_level = {
            level: rows.groupby(data.person[first][rows.index]).mean() for level, rows in values.groupby(levels)
        }
        for (early, before), (late, after) in itertools.combinations(by_level.items(), 2):
            found = _estimate(after - before) if factor in data.roles.within else _estimate(before, after)
            yield found.assign(factor=factor, contrast=f"{late} - {early}")


def _halves(model: "Target", rng: np.random.Generator) -> Iterator[Dataset]:
    """The trials of each unit and tree, dealt out at random."""
    data, seen = model.data, model.data.observations
    used = np.flatnonzero(data.row_observation >= 0)
    rows = rng.permutation(np.repeat(used, data.row_trials[used].astype(int)))
    rows = rows[np.lexsort((model.family.tree_of[data.row_category[rows]], data.row_unit[rows]))]
    for half in rows[::2], rows[1::2]:
        trials = np.bincount(data.row_observation[half], minlength=len(seen.trials)) * 1.0
        row_trials = np.bincount(half, minlength=len(data.row_trials)) * 1.0
        yield replace(data, observations=seen._replace(trials=trials), row_trials=row_trials)


def _reliability(model: "Target", cell: pd.Series, splits: int, rng: np.random.Generator) -> pd.Series:
    """By cell and measure: the halves' mean correlation over participants, with Spearman and Brown's step up."""
    found = []
    for _ in range(splits):
        with np.errstate(all="ignore"):
            first, second = (_values(model.family.describe(half)) for half in _halves(model, rng))
            for label, rows in first.groupby(cell, sort=False):
                enough = (rows + second).count() >= _FEWEST
                both = second.loc[rows.index]
                found.append(rows.loc[:, enough].corrwith(both.loc[:, enough]).reindex(first.columns).rename(label))
    r = pd.DataFrame(found).groupby(level=0, sort=False).mean().stack()
    return 2 * r / (1 + r)


def _has_measures(model: "Target") -> bool:
    return _BY_PERSON[0] in model.describe() and model.data.n_participants >= _FEWEST


def summarise_measures(model: "Target", splits: int, rng: np.random.Generator) -> Finding:
    tables = model.describe()
    if not _has_measures(model):
        raise InputError(f"This summary takes a model of confidence, with {_FEWEST} or more participants.")
    values, cell = _values(tables), tables[_BY_PERSON[0]]["cell"]
    means = pd.concat([_estimate(rows).assign(cell=label) for label, rows in values.groupby(cell, sort=False)])
    means = means[["measure", "cell", "mean", "lower", "upper", "n"]].reset_index(drop=True)
    if check_count("splits", splits, 0):
        means = means.join(_reliability(model, cell, splits, rng).rename("reliability"), ["cell", "measure"])
    columns = ["measure", "factor", "contrast", "mean", "lower", "upper", "n"]
    contrasts = pd.concat([*_contrasts(model, values)] or [pd.DataFrame(columns=columns)], ignore_index=True)[columns]
    sentence = "Means over the n participants for whom a measure is defined, with 95% confidence intervals."
    return Finding("Descriptive measures", "described", sentence, {}, {"means": means, "contrasts": contrasts})


def measure_tables(model: "Target", with_reliability: bool) -> dict[str, pd.DataFrame]:
    """The summary's tables by the names of their files, if the model has such measures."""
    if not _has_measures(model):
        return {}
    found = summarise_measures(model, _SPLITS * with_reliability, np.random.default_rng(0))
    return {f"measure_{name}": table for name, table in found.tables.items()}

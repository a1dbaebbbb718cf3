"""Pooled, separate and hierarchical estimates side by side, and whether participants differ."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesmeta.data.dataset import group_rows
from bayesmeta.errors import InputError
from bayesmeta.frequentist.goodness import LEVEL, reported
from bayesmeta.frequentist.likelihood_ratio import CHI_SQUARED, least_expected, share_exceeding
from bayesmeta.frequentist.uncertainty import standard_errors
from bayesmeta.posterior.cases import cases_of
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.results.count_tables import CountTables
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target

_PERMUTATIONS, _MOST_DRAWS = 2000, 2000


def _tables(model: "Target") -> Iterator[np.ndarray]:
    """counts[participant, response] of each tree in each cell, without empty rows and columns."""
    tables, data = CountTables(model), model.data
    cell, first = group_rows([data.units[name] for name in data.roles.factors], len(data.person))
    for index, unit in enumerate(first):
        counts = tables.observed[np.unique(data.person[cell == index]), tables.within[unit]].astype(int)
        for tree in np.unique(tables.tree):
            table = counts[:, (tables.tree == tree) & counts.any(axis=0)]
            if min((table := table[table.any(axis=1)]).shape) > 1:
                yield table


def homogeneity(model: "Target", rng: np.random.Generator) -> tuple[float, int, float, str]:
    """Pearson's X² for equal response probabilities in all participants of a cell (Smith and Batchelder, 2008).

    Returns it with its df, p, and where p is from. In sparse tables the trials are permuted among the participants.
    """
    from scipy.stats import random_table

    statistic, df, null, is_sparse = 0.0, 0, np.zeros(_PERMUTATIONS), False
    for table in _tables(model):
        chance = random_table(table.sum(axis=1), table.sum(axis=0), seed=rng)
        expected, free = chance.mean(), (table.shape[0] - 1) * (table.shape[1] - 1)
        statistic, df = statistic + ((table - expected) ** 2 / expected).sum(), df + free
        if expected.min() < least_expected(1):
            null, is_sparse = null + ((chance.rvs(_PERMUTATIONS) - expected) ** 2 / expected).sum(axis=(1, 2)), True
        else:
            null += rng.chisquare(free, _PERMUTATIONS)
    if is_sparse:
        return statistic, df, float(share_exceeding(null, statistic)), "permutation"
    return statistic, df, float(chdtrc(df, statistic)) if df else np.nan, CHI_SQUARED


def _in_rows(model: "Target", maxima: Maxima, values: dict[str, np.ndarray]) -> Iterator[pd.Series]:
    """For each group value, the estimates that bear on it: one from each participant, or each pooled group."""
    units, cells = maxima.data.units.iloc[maxima.units], model.design.cells
    study = [name for name in [maxima.data.roles.study] if name]
    who = group_rows([units[name] for name in study], len(units))[0] if maxima.pool else maxima.data.person
    for name, _, index in model.groups.rows.itertuples(index=False):
        levels = cells.iloc[index][[*model.groups.factors[name], *study]].dropna()
        chosen = (units[levels.index] == levels).all(axis=1).to_numpy()
        yield pd.Series(values[name][chosen]).groupby(who[chosen]).mean().dropna()


def check_pooling(model: "Target") -> None:
    if model.data.n_participants < 2:
        raise InputError("Pooling needs two or more participants. For one, use fit_ml() or --ml.")
    for pool in False, True:
        cases_of(model.design, model.data, pool)


def compare_pooling(fit: "Sampled") -> Finding:
    check_pooling(model := fit.model)
    pooled, separate = Maxima.of(model, pool=True), Maxima.of(model)
    estimates, errors = (list(_in_rows(model, pooled, each)) for each in (pooled.values, standard_errors(pooled)))
    people, draws = list(_in_rows(model, separate, separate.values)), fit.draws.without_people().flat(_MOST_DRAWS)
    table = model.groups.rows[["parameter", "cell"]].assign(
        pooled=[each.mean() for each in estimates],
        pooled_se=[np.sqrt((each**2).mean() / max(len(each), 1)) for each in errors],
        separate=[each.mean() for each in people],
        separate_se=[each.sem() for each in people],
        separate_n=[len(each) for each in people],
    )
    hierarchical = {
        "median": model.groups.values(draws.coefficient),
        "mean": model.groups.population_means(draws[None])[0],
    }
    for name, values in hierarchical.items():
        table[f"hierarchical_{name}"], table[f"hierarchical_{name}_sd"] = values.mean(axis=0), values.std(axis=0)
    statistic, df, p, source = homogeneity(model, np.random.default_rng(fit.seed))
    test = reported("X²", statistic, df, p) + ", by permutation" * (source != CHI_SQUARED)
    sentence = (
        f"Participants differ in their response probabilities: {test}. So pooled estimates may be biased, and their "
        "standard errors and tests do not hold. Report the hierarchical ones."
        if p < LEVEL
        else f"Participants do not clearly differ in their response probabilities: {test}."
    )
    values = {"chi_squared": statistic, "df": df, "p_value": p, "p_from": source}
    verdict = "people differ" if p < LEVEL else "no clear difference"
    return Finding("Pooling", verdict, sentence, values, {"estimates": table}).qualified(fit)

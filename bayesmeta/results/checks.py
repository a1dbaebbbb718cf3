"""Predictive checks: do data simulated from the model look like the data?"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels, group_rows
from bayesmeta.families.base import to_counts
from bayesmeta.hierarchy.draws import Draws
from bayesmeta.numerics.kernel import Observations
from bayesmeta.results.discrepancies import person_misfit, t1, t2
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.model import Model

# Continuous ratings are checked in the paper's seven bins, none of whose edges is a whole percentage.
BINS = 7
_LEVEL = 0.05


class _Tables:
    """Counts by participant, within cell and category, for the data and for replicates of them."""

    def __init__(self, model: "Model") -> None:
        self.model, data, family = model, model.data, model.family
        self.bins = BINS if family.is_continuous else 1
        self.tree = np.repeat(family.tree_of, self.bins)
        self.within = model.design.coding.index(data.units, data.roles.within)
        self.shape = (data.n_participants, self.within.max() + 1, len(self.tree))
        self.row = data.person * self.shape[1] + self.within
        self.trials = data.trials_by_tree(family.tree_of)[:, self.tree]
        self.observed = self.count(data.observations)

    def total(self, by_unit: np.ndarray) -> np.ndarray:
        """values[unit, ...] summed to [participant, within cell, ...]."""
        total = np.zeros((self.shape[0] * self.shape[1], *by_unit.shape[1:]))
        np.add.at(total, self.row, by_unit)
        return total.reshape(*self.shape[:2], *by_unit.shape[1:])

    def count(self, data: Observations) -> np.ndarray:
        category = data.category * self.bins + np.minimum((data.value * self.bins).astype(int), self.bins - 1)
        return self.total(to_counts(data._replace(category=category), len(self.tree)))

    def replicates(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        design = self.model.design
        values = (design.unit_values(draws[i].effects, draws.deviation[i]) for i in range(len(draws)))
        return np.array([self.count(self.model.replicate(t, rng)) for t in values], np.float32)

    def moments(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Expected counts [participant, column] at p[unit, category], and their mean multinomial covariance."""
        expected, (people, cells, width) = p * self.trials, self.shape
        noise = np.zeros((cells, width, cells, width))
        for cell in range(cells):
            own = self.within == cell
            noise[cell, :, cell] = np.diag(expected[own].sum(0)) - expected[own].T @ p[own] * (
                self.tree[:, None] == self.tree
            )
        return self.total(expected).reshape(people, -1), noise.reshape(cells * width, -1) / people

    def shares(self, replicates: np.ndarray) -> pd.DataFrame:
        """Each category's share of its tree in each cell, observed and predicted."""
        data, categories, parts = self.model.data, self.model.family.categories, []
        cell, first = group_rows([data.units[name] for name in self.model.design.factors], len(data.units))
        same_tree = (self.tree[:, None] == self.tree) * 1.0
        labels = pd.DataFrame(np.repeat(categories, self.bins, axis=0), columns=["tree", "response"])
        if self.bins > 1:
            labels["bin"] = np.tile(np.arange(1, self.bins + 1), len(categories))
        for index, label in enumerate(cell_labels(data.units.iloc[first], self.model.design.factors)):
            people, within = np.unique(data.person[cell == index]), self.within[first[index]]
            seen, again = self.observed[people, within].sum(0), replicates[:, people, within].sum(1, dtype=float)
            trials = seen @ same_tree
            again = again / np.maximum(trials, 1)
            lower, upper = np.quantile(again, [0.025, 0.975], axis=0)
            columns = {
                "observed": seen / np.maximum(trials, 1),
                "predicted": again.mean(0),
                "lower": lower,
                "upper": upper,
            }
            parts.append(labels.assign(cell=label, **columns)[trials > 0])
        table = pd.concat(parts, ignore_index=True)
        return table[["cell", *table.columns.drop("cell")]]


def _outside(shares: pd.DataFrame) -> int:
    return int(((shares["observed"] < shares["lower"] - 1e-9) | (shares["observed"] > shares["upper"] + 1e-9)).sum())


def _exceeds(replicated: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The share of draws whose replicated statistic is the greater. A tie counts half."""
    return np.mean(np.where(np.isclose(replicated, observed), 0.5, replicated > observed), axis=0)


def posterior_check(model: "Model", draws: Draws, seed: int) -> Finding:
    """T1 and T2 (Klauer, 2010), each participant's misfit, and the response distribution with predictive bands."""
    tables, people = _Tables(model), model.data.n_participants
    replicates, seen = tables.replicates(draws, np.random.default_rng(seed)), tables.observed.reshape(people, -1)
    if model.family.is_continuous:
        # A bin has no closed form, so every draw is compared with the mean over draws.
        totals = np.maximum(tables.total(tables.trials), 1)
        fixed = tables.moments((replicates.mean(axis=0) / totals).reshape(-1, len(tables.tree))[tables.row])
    statistics, own = np.empty((len(draws), 2, 2)), np.empty((len(draws), 2, people))
    for i, again in enumerate(replicates):
        if model.family.is_continuous:
            expected, noise = fixed
        else:
            t = model.design.unit_values(draws[i].effects, draws.deviation[i])
            expected, noise = tables.moments(model.family.probabilities(t))
        for side, counts in enumerate((again.reshape(people, -1).astype(float), seen)):
            statistics[i, side] = t1(counts, expected), t2(counts, expected, noise)
            own[i, side] = person_misfit(counts, expected)

    p_values, shares = _exceeds(statistics[:, 0], statistics[:, 1]), tables.shares(replicates)
    kept = 2 if people > 1 else 1
    overall = pd.DataFrame(
        {
            "statistic": ["T1", "T2"],
            "observed": statistics[:, 1].mean(0),
            "replicated": statistics[:, 0].mean(0),
            "p": p_values,
        }
    )[:kept]
    by_person = model.data.participants.assign(
        observed=own[:, 1].mean(0), replicated=own[:, 0].mean(0), p=_exceeds(own[:, 0], own[:, 1])
    )
    fits = bool((overall["p"] >= _LEVEL).all())
    covariances = (
        f"and how people differ has p = {p_values[1]:.2f} (T2)" if kept == 2 else "and T2 needs two participants"
    )
    sentence = (
        f"The model {'describes the data' if fits else 'misses something in the data'}: the mean response frequencies "
        f"have p = {p_values[0]:.2f} (T1), {covariances}, where p below {_LEVEL} marks misfit. "
        f"{_outside(shares)} of {len(shares)} response shares fall outside their 95% predictive bands, "
        f"and {(by_person['p'] < _LEVEL).sum()} of {people} participants show misfit of their own."
    )
    samples = pd.DataFrame(
        statistics.reshape(-1, 4), columns=["t1_replicated", "t2_replicated", "t1_observed", "t2_observed"]
    )
    values = {"t1_p": float(p_values[0]), "t2_p": float(p_values[1]) if kept == 2 else None}
    found = {"statistics": overall, "responses": shares, "participants": by_person, "draws": samples}
    return Finding("Posterior predictive check", "fits" if fits else "misfit", sentence, values, found)


def prior_check(model: "Model", draws: int, seed: int) -> Finding:
    tables, rng = _Tables(model), np.random.default_rng(seed)
    prior = Draws.from_prior(model.design, model.data.n_participants, draws, rng)
    shares = tables.shares(tables.replicates(prior, rng))
    lower, median, upper = np.quantile(model.groups.values(prior.coefficient), [0.025, 0.5, 0.975], axis=0)
    groups = model.groups.rows[["parameter", "cell"]].assign(median=median, lower=lower, upper=upper)
    outside = _outside(shares)
    sentence = (
        f"{outside} of {len(shares)} observed response shares fall outside the 95% bands that the priors predict."
    )
    verdict = "plausible" if outside <= 0.2 * len(shares) else "conflict"
    return Finding(
        "Prior predictive check", verdict, sentence, {"outside": outside}, {"responses": shares, "parameters": groups}
    )

"""The user's own experiment, run again on participants who follow SDT or 2HT."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesmeta.critical_test.rated_errors import RatedErrors
from bayesmeta.critical_test.rival_fits import best_values, ordered_values, rivals
from bayesmeta.critical_test.strata import Strata
from bayesmeta.data.dataset import group_rows
from bayesmeta.data.files import read_table
from bayesmeta.families.strength_classes import LEFT, StrengthClasses
from bayesmeta.posterior.target import Target

TWO_HT = "2ht"


@dataclass(frozen=True, eq=False)
class _Task:
    """The strata that share a task and a scale.

    counts[stratum, tree, rating] are the data, and p has their shape for each truth: 2HT, or a form of SDT.
    """

    strata: np.ndarray
    counts: np.ndarray
    p: dict[str, np.ndarray]
    fold: np.ndarray
    alternatives: int


def _fold(test: RatedErrors, family: StrengthClasses) -> np.ndarray:
    """fold[category, side of the target, column of the test's tally]."""
    points = family.n_levels
    kind, side = np.repeat(family.kinds, points, axis=0).T
    error = test.error_level(np.arange(len(kind)) % points, side == LEFT, points)
    column = np.eye(len(test.categories) + len(test.unmodelled))[test.category_of(kind == 0, kind == 1, error)]
    return np.stack([side != LEFT, side == LEFT], axis=1)[..., None] * column[:, None]


class RivalStudies:
    """Everyone in a critical test's table, screened out or not, fitted by 2HT and by each of these forms of SDT.

    A stratum is a participant's within cell, and has its own parameters. `new` marks the table's new items.
    """

    def __init__(
        self, test: RatedErrors, model: Target, new: np.ndarray, forms: Sequence[str], variance: str | None
    ) -> None:
        self.test, self.model = test, model
        table, roles = model.table, model.data.roles
        (level, points), side, (weak, strong) = test.rated(table, roles.study), test.side(table), test.studied(table)
        trials = table.counts(roles.count) if roles.count else np.ones(len(table), int)
        ids = [table.labels(name).codes for name in (roles.study, roles.participant) if name]
        person = group_rows(ids, len(table))[0]
        stratum = group_rows([person, *(table.labels(name).codes for name in roles.within)], len(table))[0]

        rated = (level >= 0) & (trials > 0)
        studied = np.flatnonzero(rated & (weak | strong))
        labels, first = np.unique(stratum[studied], return_index=True)
        self.first_row = studied[first]
        self.person = pd.factorize(person[self.first_row])[0]
        place = pd.Index(labels).get_indexer(pd.Index(stratum))
        sided = ~np.isnan(side[self.first_row])
        used = rated & (place >= 0) & (weak | strong | (new & ~sided[place]))
        tree = np.where(sided[place], 2 * strong + (side == 1), np.select([weak, strong], [0, 1], 2))

        task, examples = group_rows([points[self.first_row], sided], len(labels))
        self.tasks, self.without_new = [], 0
        for index, example in enumerate(examples):
            detectors, thresholds = rivals(int(points[self.first_row[example]]), bool(sided[example]), forms, variance)
            strata, rows = np.flatnonzero(task == index), used & (task[place] == index)
            counts = np.zeros((len(strata), len(thresholds.kinds), thresholds.n_levels), np.int64)
            np.add.at(counts, (np.searchsorted(strata, place[rows]), tree[rows], level[rows]), trials[rows])
            flat, fold = counts.reshape(len(strata), -1), _fold(test, thresholds)
            errors = np.moveaxis(test.errors(fold.sum(axis=1)), 0, -1)
            fitted = {sdt.distribution: sdt.probabilities(ordered_values(sdt, flat, errors)) for sdt in detectors}
            fitted[TWO_HT] = thresholds.probabilities(best_values(thresholds, flat))
            p = {truth: expected.reshape(counts.shape) for truth, expected in fitted.items()}
            p = {truth: chances / chances.sum(axis=-1, keepdims=True) for truth, chances in p.items()}
            self.tasks.append(_Task(strata, counts, p, fold, 1 + int(sided[example])))
            self.without_new += 0 if sided[example] else int((counts[:, -1].sum(axis=1) == 0).sum())

    def g2(self, truth: str) -> float:
        """The account's misfit, summed over strata."""
        seen = np.concatenate([task.counts.ravel() for task in self.tasks])
        expected = np.concatenate([(t.p[truth] * t.counts.sum(axis=-1, keepdims=True)).ravel() for t in self.tasks])
        return float(2 * seen[seen > 0] @ np.log(seen[seen > 0] / expected[seen > 0]))

    def simulate(self, truth: str, rng: np.random.Generator) -> np.ndarray:
        """A new tally[stratum, side, column], with as many trials of each kind as the data have."""
        return self.tally([rng.multinomial(task.counts.sum(axis=-1), task.p[truth]) for task in self.tasks])

    def tally(self, counts: list[np.ndarray]) -> np.ndarray:
        """Each task's counts[stratum, tree, rating] as one tally[stratum, side, column]."""
        tally = np.empty((len(self.person), *self.tasks[0].fold.shape[1:]))
        for task, task_counts in zip(self.tasks, counts, strict=True):
            tally[task.strata] = np.tensordot(task_counts.reshape(len(task_counts), -1), task.fold, 1)
        return tally

    def passes(self, tally: np.ndarray) -> np.ndarray:
        """A mask of the participants whom the screening keeps."""
        by_person = np.zeros((self.person.max() + 1, tally.shape[-1]))
        np.add.at(by_person, self.person, tally.sum(axis=1))
        return ~np.any([np.zeros(len(by_person), bool), *self.test.exclusions(by_person).values()], axis=0)

    def screened(self, tally: np.ndarray) -> Strata:
        """The strata of the participants whom the screening keeps."""
        alternatives = np.empty(len(tally), int)
        for task in self.tasks:
            alternatives[task.strata] = task.alternatives
        return Strata.from_tally(self.test, tally, alternatives)[self.passes(tally)[self.person]]

    def as_model(self, tally: np.ndarray) -> Target:
        """The user's hierarchical model of a tally, written as old-new ratings on the collapsed scale."""
        roles, levels = self.model.data.roles, len(self.test.error_names)
        test = replace(self.test, scale=(1, 2 * levels), levels=2 * levels, error_levels=None, reverse=False, target="")
        responses = pd.DataFrame(test.write(np.arange(2 * levels + 2), np.zeros(2 * levels + 2)))
        design = self.model.table.take(self.first_row).to_frame([c for c in roles.columns if c != roles.count])
        frame = design.reindex(range(len(tally))).merge(responses, how="cross")
        count = roles.count or "simulated count"
        frame[count] = tally.sum(axis=1)[:, :-1].ravel()
        return Target.restore(read_table(frame), replace(self.model.spec, family=test, count=count), (), ())

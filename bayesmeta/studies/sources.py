"""Where a study's data come from: stated values, or a pilot fit."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.hierarchy.draws import Draws
from bayesmeta.model import Model
from bayesmeta.results.fit import Fit
from bayesmeta.simulation import Levels, Population, Trials, layout, respond

_PILOT_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class Stated:
    population: Population
    within: Levels
    between: Levels

    @property
    def family(self) -> Family:
        return self.population.family

    def people(self, participants: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        """The units, and t[unit, element]."""
        units = layout(participants, self.within, self.between)
        return units, self.population.draw(units, rng)

    def table(self, participants: int, trials: Trials, rng: np.random.Generator) -> pd.DataFrame:
        return respond(self.family, *self.people(participants, rng), trials, rng)


@dataclass(frozen=True, eq=False)
class Pilot:
    """New participants from the population of one posterior draw, averaged over the pilot's studies.

    Each borrows the group, covariates, items and mix of trials of one of the pilot's participants.
    """

    model: Model
    draws: Draws

    @classmethod
    def of(cls, fit: Fit) -> "Pilot":
        if not fit.converged:
            raise InputError(f"The pilot fit cannot be used: {fit.convergence} Fit it with a larger max_draws.")
        if fit.model.data.n_participants < 2:
            raise InputError("A pilot of one participant does not say how people differ. State values and sd instead.")
        draws = fit.draws.flat(_PILOT_DRAWS)
        return cls(fit.model, replace(draws, deviation=draws.deviation[:, :0]))

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def roles(self) -> dict[str, Any]:
        return {"within": self.model.spec.within, "between": self.model.spec.between}

    def _lenders(self, participants: int, rng: np.random.Generator) -> np.ndarray:
        """A pilot participant for each new one, from each between cell in turn."""
        data = self.model.data
        people = data.units.iloc[data.first_unit[:-1]]
        group = group_rows([people[name] for name in data.roles.between], len(people))[0]
        members = [rng.permutation(np.flatnonzero(group == g)) for g in range(group.max() + 1)]
        return np.stack([np.resize(own, participants) for own in members], axis=1).ravel()[:participants]

    def _shares(self) -> np.ndarray:
        """Modelled trials[unit, tree] for each trial, of any kind, that its participant has per within cell."""
        data = self.model.data
        per_cell = data.tally[data.fitted, :-1].sum(axis=1) / np.bincount(data.person[self.model.person_cells])
        return data.trials_by_tree(self.family.tree_of) / per_cell[data.person, None]

    def people(self, participants: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        """The units, indexed by those that they borrow, and t[unit, element]."""
        data, design, draw = self.model.data, self.model.design, self.draws[int(rng.integers(len(self.draws)))]
        first, lenders = data.first_unit, self._lenders(participants, rng)
        rows = np.concatenate([np.arange(first[lender], first[lender + 1]) for lender in lenders])
        person = np.repeat(np.arange(participants), np.diff(first)[lenders])
        units = data.units.drop(columns=data.roles.study or []).iloc[rows]
        root = np.linalg.cholesky(draw.correlation_matrix(design)) * draw.sd[:, None]
        deviation = rng.normal(size=(participants, len(root))) @ root.T
        linear = design.linear(design.blank(units.reset_index(drop=True)))
        t = linear.fixed_part(draw.effects) + linear.own_part(deviation, np.arange(len(rows)), person)
        return units.assign(participant=person + 1), t

    def table(self, participants: int, trials: Trials, rng: np.random.Generator) -> pd.DataFrame:
        if isinstance(trials, Mapping):
            raise InputError("A pilot sets the mix of trials, so give trials as one number per participant and cell.")
        units, t = self.people(participants, rng)
        expected = trials * self._shares()[units.index]
        # Rounding the running total keeps each count unbiased, and a participant's total as it should be.
        whole = np.diff(np.floor(np.cumsum(expected) + rng.uniform(1e-6, 1 - 1e-6)), prepend=0).astype(np.int64)
        return self.family.trial_table(units, self.family.simulate(t, whole.reshape(expected.shape), rng), rng)


Source = Stated | Pilot

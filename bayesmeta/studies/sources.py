"""Where a study's data come from: stated values, or a pilot fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import group_rows
from bayesmeta.design.draws import Draws
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family, trial_table
from bayesmeta.fit import Fit
from bayesmeta.numerics.kernel import from_counts, to_counts
from bayesmeta.posterior.target import Target
from bayesmeta.simulation import Levels, Population, Trials, layout, respond

_PILOT_DRAWS = 1000

#: From the units and their population's mean t[unit, element]: what to add to everyone's t.
Edit = Callable[[pd.DataFrame, np.ndarray], np.ndarray]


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

    def centre(self, units: pd.DataFrame) -> np.ndarray:
        """t[unit, element] of the population's mean on the link scale; NaN for a vector that has a range."""
        t = self.population.centre(units)
        for parameter, span in self.family.spans():
            if parameter.name in self.population.ranges and parameter.size is None:
                low, high = self.population.ranges[parameter.name]
                t[:, span] = self.family.linear(parameter.name, np.linspace(low, high, 401)[1::2]).mean()
        return t

    def table(
        self, participants: int, trials: Trials, rng: np.random.Generator, edit: Edit | None = None
    ) -> pd.DataFrame:
        units, t = self.people(participants, rng)
        return respond(self.family, units, t + edit(units, self.centre(units)) if edit else t, trials, rng)


@dataclass(frozen=True, eq=False)
class Pilot:
    """New participants from the population of one posterior draw, averaged over the pilot's studies.

    Each borrows the group, covariates, items and mix of trials of one of the pilot's participants. Effects that are
    nested in participants are drawn anew.
    """

    model: Target
    draws: Draws

    @classmethod
    def of(cls, fit: Fit) -> "Pilot":
        if not fit.converged:
            raise InputError(f"The pilot fit cannot be used: {fit.convergence} Fit it with a larger max_draws.")
        if fit.model.data.n_participants < 2:
            raise InputError("A pilot of one participant does not say how people differ. State values and sd instead.")
        return cls(fit.model, fit.draws.without_people().flat(_PILOT_DRAWS))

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
        return np.stack([np.resize(group_members, participants) for group_members in members], axis=1).ravel()[
            :participants
        ]

    def _shares(self) -> np.ndarray:
        """Trials[unit, kind] for each trial, of any kind, that its participant has per within cell.

        The kinds are the trees, and then the responses that are counted but not fitted, such as a test's hits.
        """
        data, family = self.model.data, self.family
        per_cell = data.tally[data.fitted, :-1].sum(axis=1) / np.bincount(data.person[self.model.person_cells])
        others = np.zeros((len(data.person), len(family.unmodelled)))
        rows = np.flatnonzero((data.row_unit >= 0) & (data.row_category >= len(family.categories)))
        np.add.at(
            others, (data.row_unit[rows], data.row_category[rows] - len(family.categories)), data.row_trials[rows]
        )
        return np.hstack([data.trials_by_tree(family.tree_of), others[:, :-1]]) / per_cell[data.person, None]

    def people(
        self, participants: int, rng: np.random.Generator, edit: Edit | None = None
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The units, indexed by those that they borrow, and t[unit, element]."""
        data, design, draw = self.model.data, self.model.design, self.draws[int(rng.integers(len(self.draws)))]
        first, lenders = data.first_unit, self._lenders(participants, rng)
        rows = np.concatenate([np.arange(first[lender], first[lender + 1]) for lender in lenders])
        person = np.repeat(np.arange(participants), np.diff(first)[lenders])
        units = data.units.drop(columns=data.roles.study or []).iloc[rows]
        linear = design.linear(design.blank(units.reset_index(drop=True)))
        t = linear.fixed_part(draw.effects) + linear.person_part(draw.new_people(design, participants, rng), person)
        nested = np.array([data.roles.participant in term.group for term in design.item_groups], bool)[
            design.item_group
        ]
        for new in range(participants if nested.any() else 0):
            effects = np.append(np.zeros_like(draw.coefficient), nested * draw.new_items(design, rng))
            t[person == new] += (design.by_unit.take(rows[person == new]).matrix @ effects).reshape(-1, t.shape[1])
        units = units.assign(participant=person + 1)
        return units, t + edit(units, linear.fixed_part(draw.coefficient)) if edit else t

    def table(
        self, participants: int, trials: Trials, rng: np.random.Generator, edit: Edit | None = None
    ) -> pd.DataFrame:
        if isinstance(trials, Mapping):
            raise InputError("A pilot sets the mix of trials, so give trials as one number per participant and cell.")
        units, t = self.people(participants, rng, edit)
        expected = trials * self._shares()[units.index]
        # Rounding the running total keeps each count unbiased, and a participant's total as it should be.
        whole = np.diff(np.floor(np.cumsum(expected) + rng.uniform(1e-6, 1 - 1e-6)), prepend=0).astype(np.int64)
        family, (by_tree, others) = (
            self.family,
            np.split(whole.reshape(expected.shape), [len(self.family.trees)], axis=1),
        )
        like = self.model.data.observations.take(units.index.to_numpy())
        drawn = family.recording.recorded(family.simulate(t, by_tree, rng), like, rng)
        if others.size:
            drawn = from_counts(np.hstack([to_counts(drawn, len(family.categories)), others]))
        return trial_table(family, units, drawn, rng)


Source = Stated | Pilot

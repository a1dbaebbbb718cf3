"""A family, a design and a data set: what a sampler or an optimiser aims at."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, cell_labels
from bayesmeta.data.table import Table
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.design.exclusion import excluded, participant_measures
from bayesmeta.design.groups import Groups
from bayesmeta.design.roles import assign_roles
from bayesmeta.design.spec import Spec
from bayesmeta.design.units import build_dataset
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family, trial_table
from bayesmeta.families.gradients import check_gradient
from bayesmeta.numerics.kernel import Observations
from bayesmeta.numerics.rounding import rating_of
from bayesmeta.options import check_names
from bayesmeta.posterior.approximation import Approximation, approximate
from bayesmeta.posterior.compiled.assembly import Compiled, compile_posterior

if TYPE_CHECKING:
    import pymc

    from bayesmeta.posterior.stated.extended import Extended


_OF_THIS_PROCESS = ("compiled", "pymc_model", "_as_built")


def coded(table: Table, spec: Spec) -> Dataset:
    data = build_dataset(table, spec.family, assign_roles(table, spec))
    return excluded(spec.family, table, data, spec.exclude) if spec.exclude else data


class Target:
    """All of a `Model` that analyses need. It is made from a table that has been read and checked."""

    @classmethod
    def restore(cls, table: Table, spec: Spec, covariates: tuple[str, ...], notes: tuple[str, ...]) -> Self:
        """The model of a table that has been read and checked before."""
        model = object.__new__(cls)
        model._build(table, spec, coded(table, spec), covariates, notes)
        return model

    def _build(
        self, table: Table, spec: Spec, data: Dataset, covariates: tuple[str, ...], notes: tuple[str, ...]
    ) -> None:
        self.table, self.spec, self.covariates, self.reading_notes = table, spec, covariates, notes
        self.data = data.without(spec.family.exclusions(data.tally))
        self.design = Design(spec, self.data)
        self.groups = Groups(self.design)

    def with_observations(self, observations: Observations) -> Self:
        """The same design with other responses, for simulation studies. It has no table to save."""
        model = copy.copy(self)
        model.data = self.data.with_observations(observations)
        for cached in (*_OF_THIS_PROCESS, "approximation", "undefined", "_described"):
            vars(model).pop(cached, None)
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Compiled code has an address in this process only."""
        return {name: value for name, value in vars(self).items() if name not in (*_OF_THIS_PROCESS, "approximation")}

    @property
    def family(self) -> Family:
        return self.spec.family

    @property
    def columns(self) -> list[str]:
        """The columns of the table that the model uses."""
        return list(dict.fromkeys([*self.data.roles.columns, *self.family.columns, *self.covariates]))

    @cached_property
    def approximation(self) -> Approximation:
        check_gradient(self.family, self.data.observations)
        return approximate(self.design, self.data)

    @cached_property
    def compiled(self) -> Compiled:
        return compile_posterior(self.design, self.data, self.approximation)

    @cached_property
    def pymc_model(self) -> "pymc.Model":
        """The model in PyMC. `fit` samples it with whatever has been added to it, and else in compiled form."""
        from bayesmeta.posterior.stated.model import build_pymc_model

        built = build_pymc_model(self.design, self.data, self.approximation)
        self._as_built = built, set(built.named_vars)
        return built

    def _added_names(self) -> list[str]:
        if "pymc_model" not in vars(self):
            return []
        built, names = vars(self).get("_as_built", (None, ()))
        if self.pymc_model is not built:
            raise InputError(
                "pymc_model has been replaced, so a fit's tables would not describe it. Add to it in a with block, "
                "use the option fixed in place of pm.do, or sample the other model with pm.sample."
            )
        return [name for name in built.named_vars if name not in names and built[name] not in built.data_vars]

    def extension(self) -> "Extended | None":
        """The PyMC model as it now stands, if something has been added to it."""
        if not (names := self._added_names()):
            return None
        from bayesmeta.posterior.stated.extended import Extended

        return Extended(self.pymc_model, names, {*self.groups.rows["parameter"], *Draws.dims(), *self.design.coords})

    def refuse_additions(self, what: str) -> None:
        if names := self._added_names():
            raise InputError(
                f"{what} would ignore {listed(names)}, which you added in PyMC. Build the model again for it."
            )

    def describe(self) -> dict[str, pd.DataFrame]:
        """The family's descriptive tables, by name."""
        return {name: table.copy() for name, table in self._described.items()}

    @cached_property
    def _described(self) -> dict[str, pd.DataFrame]:
        return self.family.describe(self.data)

    def participant_measures(self) -> pd.DataFrame:
        """What `exclude` can test, for each participant who is fitted."""
        return participant_measures(self.family, self.table, self.data)

    def observed(self) -> pd.DataFrame:
        """The observations as coded: `participant`, `cell`, `category` and `trials`.

        Continuous ratings add `rating` on 0-1, and the `step` on the user's scale that it was rounded to, or 0.
        """
        data, seen = self.data, self.data.observations
        columns = {
            "participant": np.array(data.names, object)[data.person[seen.unit]],
            "cell": np.array(cell_labels(data.units, data.roles.factors), object)[seen.unit],
            "category": np.array([category.label for category in self.family.categories], object)[seen.category],
            "trials": seen.trials,
        }
        if self.family.is_continuous:
            columns |= {"rating": rating_of(seen.value), "step": self.family.recording.steps(seen.value)}
        return pd.DataFrame(columns)

    @cached_property
    def person_cells(self) -> np.ndarray:
        """The first unit of each participant and within cell."""
        return self.data.grouped(self.data.roles.within)[1]

    @cached_property
    def undefined(self) -> dict[str, np.ndarray]:
        """Masks on `person_cells`, for the quantities that have no meaning there."""
        masks = self.family.undefined(self.data.pooled(self.data.grouped(self.data.roles.within)[0]))
        return {name: mask for name, mask in masks.items() if mask.any()}

    def person_values(self, draws: Draws, units: np.ndarray) -> np.ndarray:
        """t[draw, unit, element] for the typical item, with trial covariates at their means."""
        data = self.data
        lasting = [name for name in data.roles.covariates if len(data.grouped([name])[1]) == data.n_participants]
        linear = self.design.linear(self.design.blank(data.units.iloc[units][[*data.roles.factors, *lasting]]))
        return linear.fixed_part(draws.coefficient) + linear.person_part(draws.deviation, data.person[units])

    def _row_values(self, values: dict[str, Any]) -> np.ndarray:
        """t[table row, element]."""
        names, values = [parameter.name for parameter in self.family.parameters], dict(self.spec.fixed) | values
        check_names(values, names, "parameter", self.family.name)
        if absent := [name for name in names if name not in values]:
            raise InputError(f"Give a value for {listed(absent, 30)} too.")
        parts = [np.atleast_2d(self.family.linear(name, values[name])) for name in names]
        if any(len(part) not in (1, self.table.n_read) for part in parts):
            raise InputError(f"Give each parameter one value, or one for each of the {self.table.n_read} rows.")
        return np.hstack([part[self.table.position % len(part)] for part in parts])

    def log_likelihood(self, **values: Any) -> np.ndarray:
        """One value per input row, at these natural values: each a number, or an array with one per row.

        A row of counts gets the sum over its trials. A row that the likelihood has no term for gets zero, and
        one that is missing or not selected gets NaN.
        """
        t, data, seen = self._row_values(values), self.data, self.data.observations
        rows = np.flatnonzero(data.row_observation >= 0)
        observation = data.row_observation[rows]
        singles = Observations(
            np.arange(len(rows) + 1), seen.category[observation], seen.value[observation], data.row_trials[rows]
        )
        by_row = np.where(data.row_observation == -2, np.nan, 0)
        by_row[rows] = self.family.evaluate(singles, t[rows])[0] * singles.trials
        selected = np.bincount(self.table.position, minlength=self.table.n_read) > 0
        return np.where(selected, np.bincount(self.table.position, by_row, self.table.n_read), np.nan)

    def simulate(self, seed: int | None = None, **values: Any) -> pd.DataFrame:
        """New trials in this design, at these natural values. `bayesmeta.simulate` needs no data, and varies people."""
        t, rows = self._row_values(values), np.flatnonzero(self.data.row_observation >= 0)
        by_unit = np.tile(t[0], (len(self.data.person), 1))
        by_unit[self.data.observations.unit[self.data.row_observation[rows]]] = t[rows]
        return self.simulate_at(by_unit, np.random.default_rng(seed))

    def unit_values(self, draws: Draws) -> Iterator[np.ndarray]:
        """t[unit, element] at each of these flattened draws."""
        return (
            self.design.unit_values(effects, deviation)
            for effects, deviation in zip(draws.effects, draws.deviation, strict=True)
        )

    def replicate(self, t: np.ndarray, rng: np.random.Generator) -> Observations:
        """New observations at t[unit, element], with as many trials as the data have."""
        return self.family.recording.recorded(self.family.simulate(t, self._trials, rng), self.data.observations, rng)

    @cached_property
    def _trials(self) -> np.ndarray:
        return self.data.trials_by_tree(self.family.tree_of)

    def simulate_at(self, t: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
        """A replicate as a table with a row per trial, in the data's own columns."""
        units = self.data.units.copy()
        if self.data.roles.participant:
            units.insert(
                0, self.data.roles.participant, self.data.participants["participant"].to_numpy()[self.data.person]
            )
        return trial_table(self.family, units, self.replicate(t, rng), rng)

"""Simulated experiments, from stated values and without any data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.catalogue import family_named
from bayesmeta.data.dataset import cell_labels, group_rows
from bayesmeta.data.limits import MAX_PARTICIPANTS, MAX_ROWS, check_limit
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family, trial_table
from bayesmeta.families.parameters import Parameter
from bayesmeta.options import check_count, check_names, options_of

Levels = Mapping[str, Sequence[str]]
Trials = int | Mapping[str, int]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and bool(np.isfinite(float(value)))


def family_type(model: Any) -> type[Family]:
    """The family of a model class, a family class or a name."""
    kind = family_named(model) if isinstance(model, str) else getattr(model, "family_type", model)
    if not (isinstance(kind, type) and issubclass(kind, Family)):
        raise InputError(f"The model is a class such as BIM or a name such as 'bim', not a {type(model).__name__}.")
    return kind


def family_of(model: Any, options: Mapping[str, Any]) -> Family:
    """A family with its own options."""
    kind = family_type(model)
    check_names(options, options_of(kind), "option", kind.name)
    return kind(**options)


def _crossed(levels: Levels) -> pd.DataFrame:
    if not levels:
        return pd.DataFrame(index=[0])
    if not isinstance(levels, Mapping) or not all(
        np.ndim(names) == 1 and 0 < len(set(map(str, names))) == len(names) for names in levels.values()
    ):
        raise InputError(f"Give each factor its distinct levels, as in {{'condition': ['a', 'b']}}; not {levels!r}.")
    cells = pd.MultiIndex.from_product([list(map(str, names)) for names in levels.values()], names=list(levels))
    return cells.to_frame(False).apply(lambda column: pd.Categorical(column, column.unique()))


def layout(participants: int, within: Levels, between: Levels) -> pd.DataFrame:
    """A row per participant and within cell. Participants take the between cells in turn."""
    check_limit(check_count("participants", participants), MAX_PARTICIPANTS, "participants", "The simulated experiment")
    groups, cells = _crossed(between), _crossed(within)
    if twice := [name for name in groups if name in cells]:
        raise InputError(f"{listed(twice)} is both within and between. Keep one.")
    people = groups.iloc[np.arange(participants) % len(groups)].reset_index(drop=True)
    people.insert(0, "participant", np.arange(1, participants + 1))
    return people.merge(cells, how="cross")


def _one_value(family: Family, parameter: Parameter, value: Any) -> np.ndarray:
    numbers = np.array(value, object)
    if numbers.ndim > (parameter.size is not None) or not all(map(_is_number, numbers.flat)):
        raise InputError(f"{parameter.name} ({parameter.meaning}) cannot be {value!r}.")
    return family.linear(parameter.name, value)


def _in_cells(family: Family, parameter: Parameter, value: Any, units: pd.DataFrame) -> np.ndarray:
    """t[unit, element] of one parameter, from one value or from values by level or by cell."""
    if not isinstance(value, Mapping):
        return np.tile(_one_value(family, parameter, value), (len(units), 1))
    t = {str(key): _one_value(family, parameter, item) for key, item in value.items()}
    factors = list(units.columns[1:])
    for chosen in (*([factor] for factor in factors), factors):
        if set(labels := cell_labels(units, chosen)) == set(t):
            return np.array([t[label] for label in labels])
    raise InputError(f"{parameter.name} needs a value for each level of one factor, or for each cell; not {listed(t)}.")


def _from_range(family: Family, parameter: Parameter, ends: Any, count: int, rng: np.random.Generator) -> np.ndarray:
    """t[count, element], uniform on the natural scale. A vector is that many draws, sorted."""
    if not (isinstance(ends, Sequence) and len(ends) == 2 and all(map(_is_number, ends)) and ends[0] < ends[1]):
        raise InputError(f"The range of {parameter.name} is its lowest and highest value, not {ends!r}.")
    family.linear(parameter.name, np.linspace(ends[0], ends[1], parameter.size) if parameter.size else ends)
    return parameter.link.linear(np.sort(rng.uniform(ends[0], ends[1], (count, len(parameter.elements)))))


@dataclass(frozen=True)
class Population:
    """People whose parameters scatter around stated values, or lie anywhere in stated ranges.

    A participant has one deviation for all cells in the `shared` parameters, and none in the `common` ones.
    """

    family: Family
    values: Mapping[str, Any]
    ranges: Mapping[str, Any]
    sd: float | Mapping[str, float]
    stability: float
    shared: Sequence[str] = ()
    common: Sequence[str] = ()

    def __post_init__(self) -> None:
        names = [parameter.name for parameter in self.family.parameters]
        if not (isinstance(self.values, Mapping) and isinstance(self.ranges, Mapping)):
            raise InputError(f"Give values and ranges by name, for the parameters {listed(names, 30)}.")
        check_names([*self.values, *self.ranges, *self.spread], names, "parameter", self.family.name)
        if absent := [name for name in names if name not in self.values and name not in self.ranges]:
            raise InputError(f"Give a value for {listed(absent, 30)} too.")
        if both := [name for name in self.values if name in self.ranges]:
            raise InputError(f"{listed(both)} has both a value and a range. Keep one.")
        if not all(_is_number(sd) and sd >= 0 for sd in self.spread.values()):
            raise InputError(f"sd is a number from 0 up, or one for each parameter; not {self.sd!r}.")
        if not (_is_number(self.stability) and 0 <= self.stability <= 1):
            raise InputError(f"stability is a correlation from 0 to 1, not {self.stability!r}.")

    @property
    def spread(self) -> Mapping[str, float]:
        return self.sd if isinstance(self.sd, Mapping) else {p.name: self.sd for p in self.family.parameters}

    def centre(self, units: pd.DataFrame) -> np.ndarray:
        """t[unit, element] of the median participant; NaN for parameters that have a range."""
        t = np.full((len(units), len(self.family.elements)), np.nan)
        for parameter, span in self.family.spans():
            if parameter.name in self.values:
                t[:, span] = _in_cells(self.family, parameter, self.values[parameter.name], units)
        return t

    def draw(self, units: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
        """t[unit, element] for the units of a `layout`."""
        t, person = self.centre(units), pd.factorize(units["participant"])[0]
        for parameter, span in self.family.spans():
            name = parameter.name
            shared, common = parameter.shared or name in self.shared, parameter.common or name in self.common
            factors = self.family.changing(name, units.columns[1:], shared)
            cell, first = group_rows([person, *(units[each] for each in factors)], len(units))
            if name in self.ranges:
                owner = np.zeros_like(person) if common else person if shared and not factors else first[cell]
                t[:, span] = _from_range(self.family, parameter, self.ranges[name], len(t), rng)[owner]
            else:
                lasting, passing = rng.normal(size=(2, *t[:, span].shape))
                share = 1 if shared and not factors else self.stability
                deviation = np.sqrt(share) * lasting[person] + np.sqrt(1 - share) * passing[first[cell]]
                t[:, span] += deviation * (0 if common else self.spread.get(name, 0))
            if parameter.reference is not None:
                t[np.diff(person, prepend=-1) != 0, span] = parameter.reference
        return t


def trials_by_tree(family: Family, trials: Trials) -> np.ndarray:
    """Trials per tree: as given by name, or shared out as evenly as possible."""
    trees = family.trees
    check_count("trials", total_trials(trials))
    if isinstance(trials, Mapping):
        check_names(trials, trees, "kind of trial", "trials")
        return np.array([trials.get(tree, 0) for tree in trees])
    return trials // len(trees) + (np.arange(len(trees)) < trials % len(trees))


def total_trials(trials: Trials) -> int:
    return sum(check_count("trials", n, 0) for n in (trials.values() if isinstance(trials, Mapping) else [trials]))


def respond(
    family: Family, units: pd.DataFrame, t: np.ndarray, trials: Trials, rng: np.random.Generator
) -> pd.DataFrame:
    """The table of trials that these units give at t[unit, element]."""
    each = trials_by_tree(family, trials)
    check_limit(int(each.sum()) * len(t), MAX_ROWS, "trials", "The simulated experiment")
    drawn = family.simulate(t, np.tile(each, (len(t), 1)), rng)
    return trial_table(family, units, family.recording.recorded(drawn, None, rng), rng)


def simulate(
    model: Any,
    values: Mapping[str, Any] | None = None,
    *,
    trials: Trials,
    participants: int = 1,
    sd: float | Mapping[str, float] = 0.0,
    ranges: Mapping[str, Sequence[float]] | None = None,
    within: Levels | None = None,
    between: Levels | None = None,
    stability: float = 0.7,
    seed: int | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A table with a row per trial, which the same model can read.

    Parameters
    ----------
    model
        A class such as `BIM`, or its command-line name.
    values
        The group's natural value of each parameter, or a mapping from the levels of a factor to values.
    trials
        Trials per participant and cell, or a mapping from each kind of trial (stimulus, strength or tree).
    sd
        How much people differ on the link scale: one number, or one per parameter.
    ranges
        In place of a parameter's value: the natural limits between which each participant's is uniform.
    within, between
        Each factor with its levels.
    stability
        The correlation between a participant's deviations in two cells.
    options
        The family's own, such as `scale`.

    Examples
    --------
    >>> values = {"p_exp": {"immediate": 0.5, "delayed": 0.8}, "m_conf": 0.5, "mu_m": 0, "rho": 0.4}
    >>> within = {"condition": ["immediate", "delayed"]}
    >>> simulate("bim", values, participants=20, trials=30, sd=0.3, within=within, scale=(0, 100)).shape
    (1200, 4)
    """
    family, rng = family_of(model, options), np.random.default_rng(seed)
    units = layout(participants, within or {}, between or {})
    t = Population(family, {} if values is None else values, ranges or {}, sd, stability).draw(units, rng)
    return respond(family, units, t, trials, rng)

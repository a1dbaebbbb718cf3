"""Simulated experiments, from stated values and without any data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import cell_labels
from bayesmeta.errors import InputError, listed
from bayesmeta.families import family_named
from bayesmeta.families.base import Family
from bayesmeta.options import check_names, options_of

Levels = Mapping[str, Sequence[str]]


def family_of(model: Any, options: Mapping[str, Any]) -> Family:
    """A family from a model class, a family class or a name, and the family's own options."""
    kind = family_named(model) if isinstance(model, str) else getattr(model, "family_type", model)
    check_names(options, options_of(kind), "option", kind.name)
    return kind(**options)


def _crossed(levels: Levels) -> pd.DataFrame:
    if not levels:
        return pd.DataFrame(index=[0])
    frame = pd.MultiIndex.from_product([list(map(str, own)) for own in levels.values()], names=list(levels)).to_frame(
        False
    )
    return frame.apply(lambda column: pd.Categorical(column, column.unique()))


def layout(participants: int, within: Levels, between: Levels) -> pd.DataFrame:
    """A row per participant and within cell. Participants take the between cells in turn."""
    groups = _crossed(between)
    people = groups.iloc[np.arange(participants) % len(groups)].reset_index(drop=True)
    people.insert(0, "participant", np.arange(1, participants + 1))
    return people.merge(_crossed(within), how="cross")


def _in_cells(family: Family, name: str, value: Any, units: pd.DataFrame) -> np.ndarray:
    """t[unit, element] of one parameter, from one value or from values by level or by cell."""
    if not isinstance(value, Mapping):
        return np.tile(family.linear(name, value), (len(units), 1))
    value, factors = {str(key): item for key, item in value.items()}, list(units.columns[1:])
    for chosen in ([factor] for factor in factors), [factors]:
        for labels in (cell_labels(units, own) for own in chosen):
            if set(labels) == set(value):
                return family.linear(name, [value[label] for label in labels])
    raise InputError(f"{name} needs a value for each level of one factor, or for each cell; not {listed(value)}.")


def true_values(
    family: Family,
    units: pd.DataFrame,
    values: Mapping[str, Any],
    sd: float | Mapping[str, float],
    stability: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """t[unit, element] for the units of a `layout`."""
    names, person = [parameter.name for parameter in family.parameters], pd.factorize(units["participant"])[0]
    spread = dict(sd) if isinstance(sd, Mapping) else dict.fromkeys(names, sd)
    check_names([*values, *spread], names, "parameter", family.name)
    if absent := [name for name in names if name not in values]:
        raise InputError(f"Give a value for {listed(absent, 30)} too.")
    if not 0 <= stability <= 1:
        raise InputError(f"stability is a correlation from 0 to 1, not {stability!r}.")
    parts = []
    for parameter in family.parameters:
        centre = _in_cells(family, parameter.name, values[parameter.name], units)
        lasting, passing = rng.normal(size=(2, *centre.shape))
        share = 1 if parameter.shared else stability
        deviation = np.sqrt(share) * lasting[person] + np.sqrt(1 - share) * passing
        t = centre + deviation * (0 if parameter.common else spread.get(parameter.name, 0))
        if parameter.reference is not None:
            t[np.diff(person, prepend=-1) != 0] = parameter.reference
        parts.append(t)
    return np.hstack(parts)


def trials_by_tree(family: Family, trials: int | Mapping[str, int]) -> np.ndarray:
    """Trials per tree: as given by name, or shared out as evenly as possible."""
    trees = family.trees
    if isinstance(trials, Mapping):
        check_names(trials, trees, "kind of trial", "trials")
        return np.array([trials.get(tree, 0) for tree in trees])
    return trials // len(trees) + (np.arange(len(trees)) < trials % len(trees))


def simulate(
    model: Any,
    values: Mapping[str, Any],
    *,
    trials: int | Mapping[str, int],
    participants: int = 1,
    sd: float | Mapping[str, float] = 0.0,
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
    t = true_values(family, units, values, sd, stability, rng)
    return family.trial_table(units, family.simulate(t, np.tile(trials_by_tree(family, trials), (len(t), 1)), rng))

"""From the rows of a table to units and their observations."""

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset, Roles, group_rows, rows_of
from bayesmeta.data.limits import MAX_PARTICIPANTS
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Family
from bayesmeta.numerics.kernel import gather

_MOST_TRIALS = 10**9


def _ids(table: Table, roles: Roles, present: np.ndarray) -> pd.DataFrame:
    ids = {"participant": pd.Categorical.from_codes(np.zeros(len(table), int), ["1"])}
    for key, name in (("participant", roles.participant), ("study", roles.study)):
        if name:
            ids[key] = table.labels(name)
            table.reject(present & (ids[key].codes < 0), name, f"some responses have no {key}", "Fill it in.")
    return pd.DataFrame(ids)


def _predictors(table: Table, roles: Roles, present: np.ndarray, person: np.ndarray) -> pd.DataFrame:
    columns = {name: table.labels(name) for name in (*roles.factors, *roles.items)}
    frame = pd.DataFrame(columns | {name: table.numbers(name) for name in roles.covariates}, index=range(len(table)))
    for name, column in frame.items():
        remedy = "Fill it in, or leave the rows out with --where."
        table.reject(present & column.isna().to_numpy(), str(name), "some responses have no value here", remedy)
    for name in roles.between:
        codes, usual = columns[name].codes, np.zeros(person.max() + 1, int)
        usual[person[present][::-1]] = codes[present][::-1]
        table.reject(
            present & (codes != usual[person]),
            name,
            "it is declared as between, but one participant id appears under two of its levels",
            f"If each person has several levels, use --within {name}. "
            f"If these are different people with one id, use --study {name} or give them distinct ids.",
        )
    return frame


def build_dataset(table: Table, family: Family, roles: Roles) -> Dataset:
    """Code a table, leave out what is missing, and group the rest into units."""
    responses = family.read(table, roles.study)
    category = responses.category
    trials = table.counts(roles.count).astype(float) if roles.count else np.ones(len(table))
    if trials.sum() > _MOST_TRIALS:
        raise InputError(f"The counts in {roles.count!r} add up to more than the limit of {_MOST_TRIALS:,} trials.")
    family.check_counts(table, category, trials)
    modelled, known = len(family.categories), len(family.categories) + len(family.unmodelled)
    present = category >= 0
    if len(unsure := np.flatnonzero(table.undecided & present & (trials > 0))):
        raise InputError(
            f"The condition in where (--where) tests a number that is missing on {listed(map(table.place, unsure[:5]))}"
            f" ({len(unsure):,} rows in all). Say what to do with them: add 'and COLUMN is not missing' to leave them "
            "out, or 'or COLUMN is missing' to fit them."
        )
    ids = _ids(table, roles, present)
    row_person, first = group_rows([ids[key] for key in reversed(ids.columns)], len(table))
    if len(first) > MAX_PARTICIPANTS:
        raise InputError(f"{roles.participant!r} has {len(first):,} ids, past the limit of {MAX_PARTICIPANTS:,}.")
    category, value, detail = family.by_participant(responses, row_person, trials)
    predictors = _predictors(table, roles, present & (category < modelled), row_person)

    tally = np.zeros((len(first), known + 1))
    np.add.at(tally, (row_person, np.where(present, category, known)), trials)
    reason = np.where(tally[:, :known].sum(axis=1) == 0, "no usable trials", "").astype(object)
    roster = ids.iloc[first].astype("str").fillna("").reset_index(drop=True).assign(left_out=reason)

    rows = np.flatnonzero(present & (trials > 0) & predictors.notna().all(axis=1).to_numpy())
    person = (np.cumsum(reason == "") - 1)[row_person[rows]]
    predictors = predictors.iloc[rows]
    unit, first = group_rows([person, *(column for _, column in predictors.items())], len(rows))
    units = rows_of(predictors, first)

    row_unit = np.full(len(table), -1)
    row_unit[rows] = unit

    fitted = category[rows] < modelled
    if not fitted.any():
        raise InputError(f"The data hold none of the responses that the {family.title} fits.")
    rows, unit = rows[fitted], unit[fitted]
    values = np.zeros(len(rows)) if value is None else family.recording.coded(value[rows], person[fitted], trials[rows])
    observations, owner = gather(len(units), unit, category[rows], values, trials[rows])
    row_observation = np.where(present, -1, -2)
    row_observation[rows] = owner
    by_row = row_observation, trials, row_unit, category, detail
    return Dataset(roles, roster, tally, units, person[first], observations, *by_row)

"""Leaving participants out by a stated rule on their own measures."""

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.files import read_table
from bayesmeta.data.table import Table
from bayesmeta.families.base import Family


def participant_measures(family: Family, table: Table, data: Dataset) -> pd.DataFrame:
    """A row per participant who is still in: `trials`, `missing`, and the family's own measures."""
    tally = data.tally[data.fitted]
    common = {"trials": tally[:, :-1].sum(axis=1), "missing": tally[:, -1]}
    return data.participants.assign(**family.participant_measures(table, data) | common)


def excluded(family: Family, table: Table, data: Dataset, rule: str) -> Dataset:
    """Without those who meet the rule. Someone whose measure is undefined stays."""
    measures = read_table(participant_measures(family, table, data), owner="the participants' measures")
    meets = np.zeros(len(data.roster), bool)
    meets[data.fitted] = measures.meets(rule, "exclude")
    return data.without({rule: meets})

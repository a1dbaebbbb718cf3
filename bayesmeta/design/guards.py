"""Every check on a coded table, in the order in which one slip could pass for another."""

from collections.abc import Iterator

from bayesmeta.data import repeats
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.table import Table
from bayesmeta.design.covariates import covariate_doubts, outlying, participant_values
from bayesmeta.design.spec import Spec


def doubts_about(table: Table, data: Dataset, spec: Spec, correlated: tuple[str, ...]) -> Iterator[Doubt]:
    """`correlated` names the participant covariates that no formula has."""
    yield from repeats.totals(data)
    yield from repeats.copies(table, data)
    yield from repeats.single_trials(table, data, spec.family.columns)
    yield from spec.family.doubts(table, data)
    yield from covariate_doubts(data, spec.numeric)
    for name in correlated:
        if (values := participant_values(table, data, name)) is not None:
            yield from outlying(name, values, data.names)

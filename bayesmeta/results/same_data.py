"""Whether models are of the same responses, so that their likelihoods can be compared."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.families.likelihood import measure_of

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target


def _rounding(model: "Target") -> pd.Series:
    """The number of trials rounded to each step."""
    return model.observed().query("step > 0").groupby("step")["trials"].sum()


def _totals(model: "Target") -> pd.Series:
    observed = model.observed()
    return observed.groupby(list(observed.columns.drop(["cell", "trials"])))["trials"].sum()


def different_data(models: Mapping[str, "Target"]) -> InputError:
    sizes = "; ".join(f"{name}: {model.data.n_trials:,} trials" for name, model in models.items())
    return InputError(f"These fits are of different data ({sizes}). Fit the same participants and responses.")


def check_same_data(models: Mapping[str, "Target"]) -> None:
    (first, reference), *others = models.items()
    totals = _totals(reference)
    for name, model in others:
        if measure_of(model.family) != measure_of(reference.family):
            raise InputError(
                f"{first} predicts {measure_of(reference.family)} and {name} predicts {measure_of(model.family)}, "
                "so their scores are on different scales. Fit both to the ratings in one form, with the same levels."
            )
        if model.family.is_continuous and not _rounding(model).equals(_rounding(reference)):
            raise InputError(
                f"{first} and {name} take the ratings as rounded in different ways, so their scores are on different "
                "scales. Fit both to the same data, with the same step."
            )
        if not _totals(model).equals(totals):
            raise different_data({first: reference, name: model})

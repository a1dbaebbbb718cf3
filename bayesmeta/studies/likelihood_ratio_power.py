"""The power of a likelihood-ratio test of pooled counts, from the noncentral χ², as multiTree computes it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, chndtr, chndtrinc

from bayesmeta.errors import InputError, counted
from bayesmeta.families.likelihood import reordered
from bayesmeta.frequentist.nesting import nested_test
from bayesmeta.model import Model
from bayesmeta.numerics.kernel import from_counts
from bayesmeta.posterior.maximum_likelihood import Maxima, maximum
from bayesmeta.results.finding import Finding
from bayesmeta.results.same_data import check_same_data
from bayesmeta.simulation import Population

# The expected counts are scaled to this total, so that the optimiser's tolerance does not matter.
_TRIALS = 1e6
_MULTIPLES = np.array([0.25, 0.5, 1, 2, 4, 8])


def _truth(general: Maxima, values: Mapping[str, Any]) -> np.ndarray:
    family, units = general.cases.family, general.data.units.iloc[general.units].reset_index(drop=True)
    others = {parameter.name: (0, 1) for parameter in family.parameters if parameter.name not in values}
    stated = Population(family, values, others, 0.0, 0.0).centre(
        pd.concat([general.labels["participant"], units], axis=1)
    )
    return np.where(np.isnan(stated), general.found.t, stated)


def power_ml(
    general: Model,
    restricted: Model,
    values: Mapping[str, Any] | None = None,
    *,
    alpha: float = 0.05,
    power: float = 0.8,
) -> Finding:
    """The power to reject a restriction with these models' numbers of trials, and the trials needed for `power`.

    `values` are the general model's true natural values, each a number or a mapping from a factor's levels. Those left
    out are its pooled estimates. Everyone is taken to have the same values; `studies.power` lets people differ.
    """
    if not (all(isinstance(share, float) for share in (alpha, power)) and 0 < alpha < power < 1):
        raise InputError(f"alpha and power are probabilities, and power is the larger; not {alpha!r} and {power!r}.")
    if general.family.is_continuous:
        raise InputError("This power is that of counts. Cut the ratings into bins with levels, or use studies.power.")
    check_same_data({"general": general, "restricted": restricted})
    free, tied = (Maxima.of(model, pool=True, conventions=False) for model in (general, restricted))
    if (test := nested_test(tied, free)) is None:
        raise InputError("The second model is no restriction of the first. Give the general model first.")
    if not (df := int(test.df.sum())):
        raise InputError(
            "The restriction removes no parameter, so its test has no χ². Restrict to an equality instead."
        )
    trials, t = general.data.n_trials, _truth(free, values or {})
    counts = from_counts(free.cases.expected(t) * _TRIALS / trials)
    fits = (
        replace(cases, data=reordered(counts, general.family, cases.family))
        for cases in (free.cases, test.restricted.cases)
    )
    best, worse = (maximum(cases).log_likelihood.sum() for cases in fits)
    each, critical = max(2 * (best - worse) / _TRIALS, 0.0), chdtri(df, alpha)
    needed = float(np.ceil(chndtrinc(critical, df, 1 - power) / each)) if each > 1e-10 else np.inf
    curve = pd.DataFrame({"trials": np.rint(_MULTIPLES * trials).astype(int)})
    curve["power"] = 1 - chndtr(critical, df, each * curve["trials"])
    found = float(curve["power"][curve["trials"] == trials].iloc[0])
    more = f"A power of {power:g} needs {counted(needed, 'trial')} in all, in the same mix."
    sentence = (
        f"With {counted(trials, 'trial')}, a test with {df} df at α = {alpha:g} has a power of {found:.3f} "
        f"(Cohen's w = {np.sqrt(each):.3f}). {more if np.isfinite(needed) else 'These values meet the restriction.'}"
    )
    figures = {"power": found, "trials_needed": needed, "w": np.sqrt(each), "noncentrality": each * trials, "df": df}
    return Finding("Power", "enough" if found >= power else "too low", sentence, figures, {"curve": curve})

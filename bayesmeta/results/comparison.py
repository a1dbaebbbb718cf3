"""Models of the same data, compared by cross-validation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError
from bayesmeta.results.loo import NEGLIGIBLE, leave_one_out, total_and_error
from bayesmeta.results.same_data import check_same_data, different_data

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target


def _cases(model: "Target", by_row: bool) -> tuple[pd.DataFrame, np.ndarray]:
    """What was observed, by table row or by observation, and each case's observation."""
    observed, rows = model.observed(), np.flatnonzero(model.data.row_observation >= 0)
    if not by_row:
        return observed, np.arange(len(observed))
    observation = model.data.row_observation[rows]
    return observed.drop(columns="cell").iloc[observation].assign(trials=model.data.row_trials[rows]).reset_index(
        drop=True
    ), observation


def _align(fits: Mapping[str, "Sampled"]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each fit's observation for each common case, and the cases' numbers of trials."""
    check_same_data({name: fit.model for name, fit in fits.items()})
    first = next(iter(fits))
    for by_row in (False, True):
        cases = {name: _cases(fit.model, by_row) for name, fit in fits.items()}
        differing = [name for name, (table, _) in cases.items() if not table.equals(cases[first][0])]
        if not differing:
            return {name: index for name, (_, index) in cases.items()}, cases[first][0]["trials"].to_numpy()
    raise different_data({name: fits[name].model for name in (first, differing[0])})


def _withstands_doubt(table: pd.DataFrame) -> np.ndarray:
    """Whether each gap stays on its side of two standard errors. The best model's is that to the second."""
    doubt, gap, error = table["doubt"] + table["doubt"][0], -table["elpd_diff"], table["se_diff"]
    stands = ((doubt <= NEGLIGIBLE * error) | (doubt < (gap - 2 * error).abs())).to_numpy()
    return np.append(stands[1], stands[1:])


def compare(
    fits: Mapping[str, "Sampled"], leave_out: Literal["trial", "participant"] = "trial", *, refit: bool = False
) -> pd.DataFrame:
    """A row per model, the best first.

    `elpd_diff` is each model's expected log predictive density less the best one's, and `se_diff` its standard
    error. `high_k` counts the cases whose estimate is in doubt, and `doubt` is how far they could move the score. A
    row is `reliable` unless that could change what its difference says. The options are those of `Fit.loo`.
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("Give two or more fits by name, as in compare({'full': fit, 'simple': other}).")
    index, weights = _align(fits)
    found = {name: leave_one_out(fit, leave_out, refit) for name, fit in fits.items()}
    pointwise = {name: finding.pointwise["elpd"].to_numpy() for name, finding in found.items()}
    if leave_out == "trial":
        pointwise = {name: values[index[name]] for name, values in pointwise.items()}
    else:
        weights = np.ones(len(next(iter(pointwise.values()))))
    names, rows = sorted(fits, key=lambda name: -found[name].elpd), []
    for name in names:
        score, difference = found[name], total_and_error(pointwise[name] - pointwise[names[0]], weights)
        rows.append((name, score.elpd, score.se, *difference, score.p_loo, score.mcse, score.high_k, score.doubt))
    columns = ["model", "elpd", "se", "elpd_diff", "se_diff", "p_loo", "mcse", "high_k", "doubt"]
    table = pd.DataFrame(rows, columns=columns)
    table["reliable"] = _withstands_doubt(table) & np.array([fits[name].converged for name in names])
    for fit in fits.values():
        table = fit.flagged(table)
    return table

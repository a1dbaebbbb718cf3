"""Bayes factors of a region against the encompassing prior: its posterior over its prior probability."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesmeta.errors import InputError
from bayesmeta.evidence.ladder import PRECISION, Estimate, Ladder, effective_share
from bayesmeta.evidence.region import Region
from bayesmeta.inference.progress import progress_bar

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit

RUNGS = 10
PRIOR_SCALES = (0.5, 0.75, 1.0, 1.5, 2.0)
_RELIABLE = 0.25


def _against_complement(ladder: Ladder, region: Region) -> tuple[Estimate, bool]:
    """The posterior log odds of a region, and whether they are only a lower bound."""

    def log_odds(outside: np.ndarray) -> Estimate:
        inside = ladder.estimator(ladder.reached(region))
        return ladder.estimate(lambda weight: inside(weight) - logsumexp(weight[outside]))

    def outside(parts: list[Region]) -> np.ndarray:
        return np.any([part.values(ladder.draws)[:, 0] > 0 for part in parts], axis=0)

    violations, distance = [region.violation(row) for row in range(len(region.offset))], ladder.distances(region)
    if outside(violations).sum() >= 60 and log_odds(outside(violations)).error <= 2 * PRECISION:
        return log_odds(outside(violations)), False
    # A violation that is far less probable than the nearest adds nothing that the error would show.
    relevant = [violations[row] for row in np.argsort(distance) if max(distance[row], 0) ** 2 < distance.min() ** 2 + 8]
    for violation in relevant:
        ladder.climb(violation, lambda violation=violation: ladder.resolved(violation))  # type: ignore[misc]
    reached = [ladder.reached(violation) for violation in relevant]
    return log_odds(outside(violations + reached)), any(a is not b for a, b in zip(reached, relevant, strict=True))


def encompassing_bayes_factor(
    fit: "Fit", region: Region, *, complement: bool, rungs: int, progress: bool | None, enough: float = -np.inf
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The figures, and the Bayes factor again with the prior SDs of the constrained coefficients scaled.

    If the region is out of the ladder's reach, an upper bound of `enough` on the log Bayes factor ends the climb.
    """
    design = fit.model.design
    log_prior = region.log_prior(design.prior_mean, design.prior_sd)
    if not np.isfinite(log_prior):
        raise InputError("The prior gives these constraints too little probability to compute. Widen it, or them.")
    priors = {scale: design.prior_sd * np.where(region.matrix.any(axis=0), scale, 1) for scale in PRIOR_SCALES}
    values: dict[str, Any] = {}
    with progress_bar(progress) as report:
        ladder = Ladder(fit, rungs, report)
        ladder.climb(region, lambda: ladder.resolved(region) or ladder.bounded(region, log_prior + enough))
        near, widest = ladder.nearness(region, ladder.draws), priors[PRIOR_SCALES[-1]]
        own, wide = ladder.log_weights()[0], ladder.log_weights(widest)[0]
        if rungs and np.isfinite(near).any() and effective_share(wide + near) < 0.5 * effective_share(own + near):
            ladder.widen(widest)
        if complement and not region.equal.any():
            odds, is_lower = _against_complement(ladder, region)
            values["log_bf_complement"] = odds.value - log_prior + float(np.log1p(-np.exp(log_prior)))
            values["log_bf_complement_mcse"] = odds.error
            values["complement_bound"] = "lower" if is_lower else None if ladder.reached(region) is region else "upper"

    reached = ladder.reached(region)
    estimator, rows = ladder.estimator(reached), []
    for scale, sd in priors.items():
        posterior, error = ladder.estimate(estimator, sd)
        reliable = fit.converged and not ladder.trouble and error <= _RELIABLE
        rows.append((scale, posterior - region.log_prior(design.prior_mean, sd), error, reliable))
    _, log_bf, error, reliable = rows[PRIOR_SCALES.index(1.0)]
    own_values = {
        "log_bf": log_bf,
        "mcse": error,
        "bound": None if reached is region else "upper",
        "reliable": reliable,
    }
    return own_values | values, pd.DataFrame(rows, columns=["prior_scale", "log_bf", "mcse", "reliable"])


def stated(log_bf: float, mcse: float, bound: str | None) -> str:
    """A log Bayes factor in words."""
    if bound:
        return f"{'at most' if bound == 'upper' else 'at least'} {log_bf:.1f} (a bound: it is too extreme to resolve)"
    return f"{log_bf:.2f} (Monte Carlo error {mcse:.2f})"

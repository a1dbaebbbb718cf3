"""Bayes factors of a region against the encompassing prior: its posterior over its prior probability."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesmeta.errors import InputError
from bayesmeta.evidence.figures import RELIABLE
from bayesmeta.evidence.ladder import PRECISION, Estimator, Ladder, effective_share
from bayesmeta.evidence.region import Region

RUNGS = 10
PRIOR_SCALES = (0.5, 0.75, 1.0, 1.5, 2.0)


def _against_complement(ladder: Ladder, region: Region) -> tuple[Estimator, bool]:
    """An estimator of a region's posterior log odds, and whether they are only a lower bound."""

    def outside(parts: list[Region]) -> np.ndarray:
        return np.any([part.values(ladder.pooled)[:, 0] > 0 for part in parts], axis=0)

    def log_odds(parts: list[Region]) -> Estimator:
        inside, mask = ladder.estimator(ladder.reached(region)), outside(parts)
        return lambda weight: inside(weight) - logsumexp(weight[mask])

    violations, distance = [region.violation(row) for row in range(len(region.offset))], ladder.distances(region)
    if outside(violations).sum() >= 60 and ladder.estimate(log_odds(violations)).error <= 2 * PRECISION:
        return log_odds(violations), False
    # A violation that is far less probable than the nearest adds nothing that the error would show.
    relevant = [violations[row] for row in np.argsort(distance) if max(distance[row], 0) ** 2 < distance.min() ** 2 + 8]
    for violation in relevant:
        ladder.climb(violation, lambda violation=violation: ladder.resolved(violation))  # type: ignore[misc]
    reached = [ladder.reached(violation) for violation in relevant]
    return log_odds(violations + reached), any(a is not b for a, b in zip(reached, relevant, strict=True))


def encompassing_bayes_factor(
    ladder: Ladder, region: Region, *, complement: bool, enough: float = -np.inf
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The figures, and the same again with the prior SDs of the constrained coefficients scaled.

    The complement of an equality is the encompassing model. If the region is out of the ladder's reach, an upper
    bound of `enough` on the log Bayes factor ends the climb.
    """
    design = ladder.fit.model.design
    log_prior = region.basis.log_prior(region, design.prior_sd)
    if not np.isfinite(log_prior):
        raise InputError("The prior gives these constraints too little probability to compute. Widen it, or them.")
    involved = region.basis.inputs(region)[: len(design.prior_sd)]
    priors = {scale: design.prior_sd * np.where(involved, scale, 1) for scale in PRIOR_SCALES}
    ladder.climb(region, lambda: ladder.resolved(region) or ladder.bounded(region, log_prior + enough))
    near, widest = ladder.nearness(region, ladder.pooled), priors[PRIOR_SCALES[-1]]
    current, wide = ladder.log_weights()[0], ladder.log_weights(widest)[0]
    if (
        ladder.rungs
        and np.isfinite(near).any()
        and effective_share(wide + near) < 0.5 * effective_share(current + near)
    ):
        ladder.widen(widest)
    odds, is_lower = _against_complement(ladder, region) if complement and not region.equal.any() else (None, False)

    reached = ladder.reached(region)
    estimator, rows = ladder.estimator(reached), []
    for scale, sd in priors.items():
        (posterior, error), prior = ladder.estimate(estimator, sd), region.basis.log_prior(region, sd)
        reliable = ladder.fit.converged and not ladder.trouble and error <= RELIABLE and np.isfinite(prior)
        row = {"prior_scale": scale, "log_bf": posterior - prior, "mcse": error, "reliable": reliable}
        if odds:
            posterior, error = ladder.estimate(odds, sd)
            prior -= float(np.log(-np.expm1(min(prior, -1e-300))))
        rows.append(
            row | ({"log_bf_complement": posterior - prior, "log_bf_complement_mcse": error} if complement else {})
        )
    bound = None if reached is region else "upper"
    values: dict[str, Any] = {
        name: value for name, value in rows[PRIOR_SCALES.index(1.0)].items() if name != "prior_scale"
    }
    values |= {"bound": bound} | ({"complement_bound": "lower" if is_lower else bound} if complement else {})
    return values, pd.DataFrame(rows)

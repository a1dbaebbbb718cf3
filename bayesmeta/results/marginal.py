"""One participant's likelihood with their traits integrated out, at each draw of everything else.

The integral is an importance-sampling mean, and the posterior draw of the traits is put among its points.
Because that draw comes from the integrand itself, the *reciprocal* of the mean is unbiased, and so is any
weighted average over the points. Those are what leaving out a participant or a trial needs.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp

from bayesmeta.design.draws import Draws

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target

# Proposals trust the Gaussian approximation of the likelihood by these shares, so that some reach well beyond it.
_TRUST = np.array([1.0, 0.5, 0.1, 0.003])


class Marginal:
    """With `posterior=False` the draws come from a fit without the participant, and the mean itself is unbiased."""

    def __init__(self, model: "Target", draws: Draws, seed: int, posterior: bool = True) -> None:
        self._posterior = posterior
        self.model, self.draws, self._seed, self._quadratics = model, draws, seed, model.approximation.quadratics
        inverse = np.linalg.inv(model.design.covariance.root(draws.sd, draws.correlation))
        self._precision = inverse.mT @ inverse
        self._root = np.linalg.cholesky(self._precision)

    def _proposals(
        self, units: np.ndarray, z: np.ndarray, fixed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means [draw, proposal, trait], Cholesky factors of the precisions, and their inverses.

        `z` is [unit, element, trait], and `fixed` is [draw, unit, element].
        """
        weights = self._quadratics.precision[units] @ z
        linear = np.tensordot(self._quadratics.linear[units], z, 2) - np.tensordot(fixed, weights, 2)
        root = np.linalg.cholesky(self._precision[:, None] + _TRUST[:, None, None] * (z.mT @ weights).sum(axis=0))
        inverse = np.linalg.inv(root)
        return (inverse.mT @ (inverse @ (_TRUST[:, None] * linear[:, None])[..., None]))[..., 0], root, inverse

    def points(self, person: int, each: int, chosen: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Log weights [draw, point], which average to the likelihood; and logp[draw, point, chosen observation]."""
        model, design, draws = self.model, self.model.design, self.draws
        units = np.flatnonzero(model.data.person == person)
        rows, seen = design.by_unit.take(units), model.data.observations.take(units)
        fixed = rows.fixed_part(draws.effects)
        mean, root, inverse = self._proposals(units, rows.trait_weights, fixed)
        rng = np.random.default_rng([self._seed, person, each])
        noise = rng.normal(size=(len(draws), len(_TRUST), each, mean.shape[-1]))
        points = (mean[:, :, None] + noise @ inverse).reshape(len(draws), len(_TRUST) * each, -1)
        if self._posterior:
            points[np.arange(len(draws)), rng.integers(points.shape[1], size=len(draws))] = draws.deviation[:, person]

        def log_normal(centred: np.ndarray, root: np.ndarray) -> np.ndarray:
            return np.log(np.diagonal(root, axis1=-2, axis2=-1)).sum(-1)[..., None] - 0.5 * ((centred @ root) ** 2).sum(
                -1
            )

        proposal = logsumexp(log_normal(points[:, None] - mean[:, :, None], root), axis=1) - np.log(len(_TRUST))
        weight, kept = log_normal(points, self._root) - proposal, []
        for j in range(points.shape[1]):
            t = fixed + rows.person_part(points[:, j])
            logp = model.family.evaluate(seen, t)[0]
            weight[:, j] += logp @ seen.trials
            kept.append(logp[:, :0] if chosen is None else logp[:, chosen])
        return weight, np.stack(kept, axis=1)

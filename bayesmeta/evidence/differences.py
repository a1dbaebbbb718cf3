"""Bayes factors of a difference against none, under a prior that is made for testing.

The prior of a fit is wide, so that estimates follow the data, and against it "no difference" would win too easily.
The test expects a difference of half the SD with which people vary in it, give or take: its size has a gamma prior
of shape 4, which puts 95% between 0.14 and 1.1 SDs. A prior that peaks at zero overlaps with its rival, and then
needs more data to find either. Nothing else in the model changes, so with p for the fit's prior on the difference δ,

    BF = E[test prior(δ) / p(δ) | data] · p(0) / p(0 | data).
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import gammaln, logsumexp

from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.evidence.constraints import Constraints
from bayesmeta.evidence.figures import Figure
from bayesmeta.evidence.ladder import PRECISION, Ladder
from bayesmeta.evidence.quantities import covariance_between
from bayesmeta.evidence.region import Region

SHAPE, EFFECT_SIZE = 4, 0.5
#: The expected difference on the link scale, where the model lets nobody differ.
WITHOUT_PEOPLE = 0.4


def expected_size(constraints: Constraints, row: int, draws: Draws, design: Design, given: float | None) -> np.ndarray:
    """By draw, the prior mean of the size of one constraint's difference.

    The SD is that of Cohen's d: of people's own differences within participants, and of their values between
    groups. The mean of the groups' summed SDs and the SD of their sum is each of these in its own case.
    """
    groups = [weights for weights in constraints.people[row] if weights.any()]
    if given is not None or not groups:
        unit = 1 if given and constraints.natural[row] else constraints.unit[row]
        return np.full(len(draws), (given or WITHOUT_PEOPLE) * unit)
    variances = [covariance_between(weights, weights, draws, design) for weights in (*groups, np.sum(groups, axis=0))]
    return EFFECT_SIZE * np.sqrt(np.maximum(variances, 0)).sum(axis=0) / 2


def log_test_prior(difference: np.ndarray, size: np.ndarray, correlation: np.ndarray) -> np.ndarray:
    """The density at difference[draw, row] of a prior that favours no direction, with these expected sizes.

    Several differences share one gamma-distributed distance from zero, measured under their correlation.
    """
    rows = len(correlation)
    shape, scaled = SHAPE + rows - 1, difference / size
    distance, rate = np.sqrt((scaled @ np.linalg.inv(correlation) * scaled).sum(axis=-1)), shape / np.sqrt(rows)
    sphere = np.log(2) + rows / 2 * np.log(np.pi) - gammaln(rows / 2) + np.linalg.slogdet(correlation)[1] / 2
    with np.errstate(divide="ignore"):
        gamma = shape * np.log(rate) - gammaln(shape) + (shape - rows) * np.log(distance) - rate * distance
    return gamma - sphere - np.log(size).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Difference:
    """One inequality of a hypothesis, or all its equalities. `given` is the user's expected size, if any."""

    ladder: Ladder
    constraints: Constraints
    rows: np.ndarray
    given: float | None
    _known: dict[tuple[int, float, int], Figure] = field(default_factory=dict)

    @property
    def is_equality(self) -> bool:
        return bool(self.constraints.equal[self.rows[0]])

    @property
    def _tie(self) -> Region:
        return self.constraints.tie(self.rows)

    def against_none(self, side: int, scale: float = 1.0) -> Figure:
        """For a difference above zero (side 1), below it (-1) or either (0), of `scale` times the expected size.

        Where no draws come near zero, the test is made at the nearest point that they reach, which gives a bound.
        """
        if (key := (side, scale, len(self.ladder.pooled))) not in self._known:
            self._known[key] = self._against_none(side, scale)
        return self._known[key]

    def _against_none(self, side: int, scale: float) -> Figure:
        ladder, design, tie = self.ladder, self.ladder.fit.model.design, self._tie
        reached = ladder.reached(tie)
        difference, (log_prior, correlation) = reached.values(ladder.pooled), tie.basis.prior_density(reached)
        sizes = [expected_size(self.constraints, row, ladder.pooled, design, self.given) for row in self.rows]
        test = log_test_prior(difference, scale * np.transpose(sizes), correlation)
        if side:
            test = np.where(side * difference[:, 0] > 0, test + np.log(2), -np.inf)
        ratio = test - log_prior(difference) + log_prior(np.zeros(len(self.rows)))
        density = ladder.estimator(reached)
        found = ladder.estimate(lambda weight: float(logsumexp(weight + ratio)) - density(weight))
        away = side * ladder.distances(tie)[0] < 0
        return Figure(*found, None if reached is tie else "upper" if away else "lower")

    def as_stated(self, scale: float = 1.0) -> Figure:
        """For an inequality against no difference, or for the equalities against a difference."""
        return self.against_none(0, scale).inverse() if self.is_equality else self.against_none(1, scale)

    def resolve(self, enough: float = np.inf) -> None:
        """Spend extra runs, as far as there are any, until the figure is precise or a difference wins by `enough`."""

        def done() -> bool:
            if np.isfinite(enough) and self.against_none(0).exceeds(enough):
                return True
            return self.ladder.resolved(self._tie) and self.as_stated().error <= 1.5 * PRECISION

        self.ladder.climb(self._tie, done)


def differences_in(constraints: Constraints, ladder: Ladder, given: float | None) -> list[Difference]:
    groups = [np.flatnonzero(constraints.equal), *np.flatnonzero(~constraints.equal)[:, None]]
    return [Difference(ladder, constraints, rows, given) for rows in groups if len(rows)]

"""Everything that the compiled posterior is given, as records of arrays."""

from typing import NamedTuple

import numpy as np

from bayesmeta.numerics.covariance import CovariancePrior
from bayesmeta.numerics.kernel import Observations
from bayesmeta.numerics.steep_likelihood import Walls


class Predictors(NamedTuple):
    """Parameter p of a unit with pattern r is offset[r, p] + a sparse row times (coefficients, item effects),
    plus its participant's deviation on trait[r, p] unless that is -1. The sparse row is number r · P + p.
    """

    first_unit: np.ndarray
    pattern: np.ndarray
    offset: np.ndarray
    trait: np.ndarray
    row_start: np.ndarray
    column: np.ndarray
    weight: np.ndarray


class Sites(NamedTuple):
    """The Gaussian approximation of the likelihood: Λ by unit, then Λ and h by batch of participants.

    The last axis of each is `lanes`: a padded row for the first, and a participant per lane for the others.
    """

    unit_precision: np.ndarray
    precision: np.ndarray
    linear: np.ndarray


class Coefficients(NamedTuple):
    """Coefficients are centre + mix @ point, under independent normal priors.

    Each row of `tilt` subtracts strength · softplus(-(tilt @ coefficients + tilt_offset)) from the density,
    which draws the sampler into a region that it would not otherwise visit.
    """

    mean: np.ndarray
    sd: np.ndarray
    centre: np.ndarray
    mix: np.ndarray
    tilt: np.ndarray
    tilt_offset: np.ndarray
    tilt_strength: np.ndarray


class Items(NamedTuple):
    """The precision that the data give each item; then what belongs to each group, whose items start at `first`.

    The data fix only the sum of a group's intercept and its mean effect. So the intercept's coordinate stands
    for that sum, and the mean of the items' coordinates is stretched to the width that the prior leaves it.
    """

    information: np.ndarray
    table: np.ndarray
    first: np.ndarray
    intercept: np.ndarray
    stretch: np.ndarray


class Posterior(NamedTuple):
    kernel: int
    constants: np.ndarray
    data: Observations
    predictors: Predictors
    coefficients: Coefficients
    covariance: CovariancePrior
    items: Items
    sites: Sites
    walls: Walls

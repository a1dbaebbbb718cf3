"""Everything that the compiled posterior is given, as records of arrays.

A *point* holds the coefficients' x, then each block's u, each block's y, and each member's z. The *effects* are the
coefficients, followed by the random effects as [block, batch of members, kind, lane].
"""

from typing import NamedTuple

from bayesmeta.numerics.arrays import Floats, Indices, Integers, Matrices, Matrix
from bayesmeta.numerics.kernel import Observations


class Sparse(NamedTuple):
    row: Indices
    column: Indices
    weight: Floats


class Predictors(NamedTuple):
    """offset + matrix @ effects is parts[part, element], and a unit's t is the sum of the parts[part[unit, :]].

    Units share the parts that they have in common, such as one item's effects. A part's `width` elements are padded to
    whole lanes.
    """

    offset: Matrix
    matrix: Sparse
    part: Indices
    width: int


class Coefficients(NamedTuple):
    """Coefficients are centre + mix @ x, under independent normal priors.

    Each row of `tilt` subtracts strength · softplus(-(tilt @ values + tilt_offset)) from the density, which draws the
    sampler into a region that it would not otherwise visit. The values are the coefficients, and if `tilt` is wider,
    all the SDs and correlations after them.
    """

    mean: Floats
    sd: Floats
    centre: Floats
    mix: Matrix
    tilt: Matrix
    tilt_offset: Floats
    tilt_strength: Floats


class CovariancePriors(NamedTuple):
    """The terms of `covariance.log_prior`: by kind of effect, but `pair_weight` by pair.

    Two kinds of a block are a pair if they have the same `label`, and else are independent.
    """

    label: Integers
    table: Matrices
    taper: Floats
    pair_weight: Floats


class Blocks(NamedTuple):
    """Kinds of random effect that may correlate. `members` counts those who have them, and `inverted` is a flag.

    The other fields say where each block starts, and the last one ends, among: the kinds; the pairs; the effects;
    the numbers in `Sites.precision`; the numbers in `covariance`'s room; and the entries of `Sites.expected` and
    `Sites.cross`.
    """

    members: Integers
    inverted: Integers
    kind: Integers
    pair: Integers
    effect: Integers
    square: Integers
    room: Integers
    expected: Integers
    cross: Integers


class Sites(NamedTuple):
    """The constants of `whitening`, laid out as the effects are.

    Attributes
    ----------
    precision, linear
        Λ as [block, batch, kind, kind, lane], and h.
    expected
        m = expected @ effects, for those that come earlier. Its rows and weights count lanes, in order of column.
    cross
        h gains cross @ (effects + m), for earlier blocks. Its rows and columns count lanes, as do its weights.
    place, origin
        Each z of a point is added to the origin, at its place.
    """

    precision: Floats
    linear: Floats
    expected: Sparse
    cross: Sparse
    place: Indices
    origin: Floats


class Easing(NamedTuple):
    """Wall i moves `effect[i]`. Its x and its guide are offset[i] + its entries of the matrix times the effects.

    Those entries run from `start[i]`, and their rows are 0 and 1. `precision` and `by_precision` are the places, in
    `covariance`'s rooms, of the effect's diagonal entry of Q and of the gradient by it.
    """

    effect: Integers
    precision: Integers
    by_precision: Integers
    offset: Matrix
    matrix: Sparse
    start: Integers
    position: Floats
    side: Floats


class Posterior(NamedTuple):
    kernel: int
    constants: Floats
    data: Observations
    predictors: Predictors
    coefficients: Coefficients
    priors: CovariancePriors
    blocks: Blocks
    sites: Sites
    walls: Easing

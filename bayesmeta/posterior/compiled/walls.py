"""A change of variables that lets the sampler slow down before a wall in the likelihood.

A wall is a place where the log-likelihood of one parameter drops within a width proportional to Φ(guide), the
guide being another parameter. That width has no floor, so steps must be cut ever finer there. The map

    y = position + ramp · (softplus(u - depth) - softplus(-u - depth)),  u = (x - position) / ramp + side · depth,

with depth = softplus(log(WIDE · ramp / Φ(guide))), shrinks the steps in y exponentially as they near the wall, down to
its width. Far from the wall on its open side, y = x. The Jacobian is included, so the posterior is unchanged.

The map moves a trait by up to ramp · depth, which would make a funnel in a population narrower than that. So for a
trait whose precision is Q, ramp = RAMP / sqrt(1 + NARROW² Q).
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import log_cdf_slope
from bayesmeta.posterior.compiled.inputs import Easing

_RAMP, _WIDE, _NARROW = 0.17, 3.3, 0.3
#: The numbers that `ease` keeps for each wall: how far it moved the effect, and six derivatives.
KEPT = 7


@inline
def _eased(x: float, guide: float, precision: float, side: float, slopes: np.ndarray) -> float:
    """y, for a wall at zero. Fills in the derivatives of y by x, the guide and Q; then those of log(dy/dx)."""
    narrowing, (log_width, hazard) = 1 + _NARROW**2 * precision, log_cdf_slope(guide)
    ramp, by_precision = _RAMP / math.sqrt(narrowing), -0.5 * _NARROW**2 / narrowing
    depth, deepening = softplus(math.log(_WIDE * ramp) - log_width)
    u = x / ramp + side * depth
    (above, rise), (below, fall) = softplus(u - depth), softplus(-u - depth)
    y, slope, up, down = ramp * (above - below), rise + fall, rise * (1 - rise), fall * (1 - fall)
    y_deeper = ramp * ((side - 1) * rise + (side + 1) * fall) * deepening
    bend, bend_deeper = (up - down) / (ramp * slope), ((side - 1) * up - (side + 1) * down) / slope * deepening
    slopes[0], slopes[1], slopes[2] = slope, -y_deeper * hazard, (y - slope * x + y_deeper) * by_precision
    slopes[3], slopes[4], slopes[5] = bend, -bend_deeper * hazard, (bend_deeper - bend * x) * by_precision
    return y


@lean
def ease(walls: Easing, rooms: np.ndarray, effects: np.ndarray, kept: np.ndarray) -> float:
    """Move the effects, one wall after another. Returns the log Jacobian."""
    total, (row, column, weight) = 0.0, walls.matrix
    for i in range(len(walls.effect)):
        found = kept[i]
        found[0], found[1] = walls.offset[i, 0], walls.offset[i, 1]
        for entry in range(walls.start[i], walls.start[i + 1]):
            found[row[entry]] += weight[entry] * effects[column[entry]]
        x = found[0] - walls.position[i]
        found[0] = _eased(x, found[1], rooms[walls.precision[i]], walls.side[i], found[1:]) - x
        total += math.log(found[1])
        effects[walls.effect[i]] += found[0]
    return total


@lean
def carry_back(walls: Easing, kept: np.ndarray, rooms: np.ndarray, effects: np.ndarray, by_effect: np.ndarray) -> None:
    """Undo `ease`, and turn the gradient by the moved effects into that by the unmoved, with the log Jacobian's."""
    row, column, weight = walls.matrix
    for i in range(len(walls.effect) - 1, -1, -1):
        by_y = by_effect[walls.effect[i]]
        by_x, by_guide = by_y * (kept[i, 1] - 1) + kept[i, 4], by_y * kept[i, 2] + kept[i, 5]
        rooms[walls.by_precision[i]] += by_y * kept[i, 3] + kept[i, 6]
        effects[walls.effect[i]] -= kept[i, 0]
        for entry in range(walls.start[i], walls.start[i + 1]):
            by_effect[column[entry]] += weight[entry] * (by_guide if row[entry] else by_x)

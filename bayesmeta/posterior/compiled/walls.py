"""A change of variables that lets the sampler slow down before a wall in the likelihood.

A wall is a place where the log-likelihood of one parameter drops within a width proportional to Φ(guide), the
guide being another parameter. That width has no floor, so steps must be cut ever finer there. The map

    y = position + RAMP · (softplus(u - depth) - softplus(-u - depth)),  u = (x - position) / RAMP + side · depth,

with depth = softplus(log(WIDE / Φ(guide))), shrinks the steps in y exponentially as they near the wall, down to its
width. Far from the wall on its open side, y = x. The Jacobian is included, so the posterior is unchanged.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import log_cdf_slope
from bayesmeta.posterior.compiled.inputs import Easing

_RAMP, _WIDE = 0.15, 0.5
#: The numbers that `ease` keeps for each wall: how far it moved the effect, and the four derivatives.
KEPT = 5


@inline
def _eased(x: float, guide: float, position: float, side: float) -> tuple[float, float, float, float, float]:
    """y; its derivatives by x and by the guide; and the derivatives of log(dy/dx) by the same two."""
    log_width, hazard = log_cdf_slope(guide)
    depth, deepening = softplus(math.log(_WIDE) - log_width)
    u, by_guide = (x - position) / _RAMP + side * depth, -deepening * hazard
    (above, rise), (below, fall) = softplus(u - depth), softplus(-u - depth)
    slope, up, down = rise + fall, rise * (1 - rise), fall * (1 - fall)
    return (
        position + _RAMP * (above - below),
        slope,
        _RAMP * ((side - 1) * rise + (side + 1) * fall) * by_guide,
        (up - down) / (_RAMP * slope),
        ((side - 1) * up - (side + 1) * down) / slope * by_guide,
    )


@lean
def ease(walls: Easing, effects: np.ndarray, kept: np.ndarray) -> float:
    """Move the effects, one wall after another. Returns the log Jacobian."""
    total, (row, column, weight) = 0.0, walls.matrix
    for i in range(len(walls.effect)):
        found = kept[i]
        found[0], found[1] = walls.offset[i, 0], walls.offset[i, 1]
        for entry in range(walls.start[i], walls.start[i + 1]):
            found[row[entry]] += weight[entry] * effects[column[entry]]
        x = found[0]
        y, found[1], found[2], found[3], found[4] = _eased(x, found[1], walls.position[i], walls.side[i])
        found[0], total = y - x, total + math.log(found[1])
        effects[walls.effect[i]] += y - x
    return total


@lean
def carry_back(walls: Easing, kept: np.ndarray, effects: np.ndarray, by_effect: np.ndarray) -> None:
    """Undo `ease`, and turn the gradient by the moved effects into that by the unmoved, with the log Jacobian's."""
    row, column, weight = walls.matrix
    for i in range(len(walls.effect) - 1, -1, -1):
        by_y = by_effect[walls.effect[i]]
        by_x, by_guide = by_y * (kept[i, 1] - 1) + kept[i, 3], by_y * kept[i, 2] + kept[i, 4]
        effects[walls.effect[i]] -= kept[i, 0]
        for entry in range(walls.start[i], walls.start[i + 1]):
            by_effect[column[entry]] += weight[entry] * (by_guide if row[entry] else by_x)

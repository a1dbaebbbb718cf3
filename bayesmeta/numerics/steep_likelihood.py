"""A change of variables that lets the sampler slow down before a wall in the likelihood.

A wall is a place where the log-likelihood of one parameter drops within a width proportional to Φ(guide), the
guide being another parameter. That width has no floor, so no step size avoids diverging there. The map

    y = position + RAMP · (softplus(u - depth) - softplus(-u - depth)),  u = (x - position) / RAMP + side · depth,

with depth = softplus(log(WIDE / Φ(guide))), shrinks the steps in y exponentially as they near the wall, down to its
width. Far from the wall on its open side, y = x. The Jacobian is included, so the posterior is unchanged.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.normal import log_cdf_slope

_RAMP, _WIDE = 0.15, 0.5


class Walls(NamedTuple):
    """Wall i lies in `element[i]` of `unit[i]`, and they are sorted by unit.

    `side` is 1 if the likelihood is high above the wall, -1 if below, and 0 if only on it.
    """

    unit: np.ndarray
    element: np.ndarray
    guide: np.ndarray
    position: np.ndarray
    side: np.ndarray


NO_WALLS = Walls(*np.zeros((3, 0), np.int64), *np.zeros((2, 0)))


@jit
def eased(x: float, guide: float, position: float, side: float) -> tuple[float, float, float, float, float]:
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

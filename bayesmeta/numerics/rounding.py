"""Continuous ratings that were rounded to a grid, and so stand for an interval.

A kernel gets one number per observation. So a rating on 0-1 that was rounded to grid k, counted from 1, has the
value rating + 2 k. An exact rating is its own value.
"""

import math

import numpy as np

from bayesmeta.numerics.jit import lean

#: A rating this share of a step from a point of the grid lies on it.
TOLERANCE = 1e-3


def with_grid(rating: np.ndarray, grid: np.ndarray | int) -> np.ndarray:
    return rating + 2 * grid


def rating_of(value: np.ndarray) -> np.ndarray:
    return np.where(value < 2, value, np.round(value % 2, 12))


def grid_of(value: np.ndarray) -> np.ndarray:
    return (value // 2).astype(int)


@lean
def interval_of(value: float, rounding: np.ndarray) -> tuple[float, float]:
    """The reports that give this value. An exact rating's two ends are equal, unless it is censored.

    `rounding` holds whether exact ratings at 0 and 1 are censored; whether 0 is no rating, as in the middle of a
    bipolar scale; and then each grid's origin and step. Both ends of the scale are points of every grid.
    """
    grid = int(value / 2)
    rating = value - 2 * grid
    if grid == 0:
        return (-np.inf if rounding[0] and rating <= 0 else rating), (np.inf if rounding[0] and rating >= 1 else rating)
    origin, step = rounding[2 * grid], rounding[2 * grid + 1]
    place = (rating - origin) / step
    below = max(origin + (math.ceil(place - TOLERANCE) - 1) * step, 0.0)
    above = min(origin + (math.floor(place + TOLERANCE) + 1) * step, 1.0)
    is_lowest = (below if rounding[1] else rating) < TOLERANCE * step
    is_highest = rating > 1 - TOLERANCE * step
    return (-np.inf if is_lowest else (rating + below) / 2), (np.inf if is_highest else (rating + above) / 2)

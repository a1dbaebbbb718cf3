"""Smooth functions of a log SD, as tables of values and slopes on one grid."""

import numpy as np

from bayesmeta.numerics.jit import lean

TABLE_START, TABLE_STEP, TABLE_SIZE = -12.0, 0.05, 341
GRID = TABLE_START + TABLE_STEP * np.arange(TABLE_SIZE)


@lean
def tabulated(table: np.ndarray, x: float) -> tuple[float, float]:
    """Cubic interpolation of rows (value, slope), straight beyond the ends, with its derivative."""
    position = (x - TABLE_START) / TABLE_STEP
    if not 0 < position < TABLE_SIZE - 1:
        i = 0 if position <= 0 else TABLE_SIZE - 1
        return table[i, 0] + table[i, 1] * (position - i) * TABLE_STEP, table[i, 1]
    i = int(position)
    w, rise = position - i, table[i + 1, 0] - table[i, 0]
    left, right = table[i, 1] * TABLE_STEP, table[i + 1, 1] * TABLE_STEP
    square, cube = 3 * rise - 2 * left - right, left + right - 2 * rise
    return table[i, 0] + w * (left + w * (square + w * cube)), (left + w * (2 * square + 3 * w * cube)) / TABLE_STEP

"""The participants' share of the log posterior: their deviations, their likelihoods, and the gradient through both."""

import math

import numpy as np

from bayesmeta.numerics import whitening
from bayesmeta.numerics.jit import inline, lean
from bayesmeta.numerics.kernel import unit_log_likelihood
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.posterior_inputs import Posterior, Predictors
from bayesmeta.numerics.simd import LANES, as_lanes, load, repeat, total_of
from bayesmeta.numerics.steep_likelihood import Walls, eased


@inline
def _site_times(precision: np.ndarray, unit: int, vector: np.ndarray, out: np.ndarray) -> None:
    """out = Λ · vector for one unit. The rows of Λ, and `out`, are lanes."""
    for block in range(len(out)):
        product = repeat(0.0)
        for p in range(len(vector)):
            product += precision[unit, p, block] * vector[p]
        out[block] = product


@lean
def _ease_walls(
    walls: Walls, design: Predictors, fixed: np.ndarray, first: int, start: int, d: np.ndarray, kept: np.ndarray
) -> tuple[int, float]:
    """Move the deviations of the batch that begins with participant `first` and wall `start`.

    Returns the number of its walls, and the log Jacobian. Each gets a row of `kept`, for `_carry_back`.
    """
    last_unit = design.first_unit[min(first + LANES, len(design.first_unit) - 1)]
    i, n, log_jacobian = start, 0, 0.0
    while i < len(walls.unit) and walls.unit[i] < last_unit:
        while design.first_unit[first + n + 1] <= walls.unit[i]:
            n += 1
        r, p, g, row = design.pattern[walls.unit[i]], walls.element[i], walls.guide[i], kept[i - start]
        own, other = design.trait[r, p] * LANES + n, design.trait[r, g] * LANES + n
        guide = fixed[r, g] + (d[other] if other >= 0 else 0.0)
        y, row[0], row[1], row[2], row[3] = eased(fixed[r, p] + d[own], guide, walls.position[i], walls.side[i])
        d[own], row[4], log_jacobian, i = y - fixed[r, p], n, log_jacobian + math.log(row[0]), i + 1
    return i - start, log_jacobian


@lean
def _carry_back(
    walls: Walls, design: Predictors, start: int, kept: np.ndarray, by_d: np.ndarray, by_fixed: np.ndarray
) -> None:
    """Turn the gradient by the moved deviations into that by the unmoved, and add the log Jacobian's."""
    for i in range(start + len(kept) - 1, start - 1, -1):
        r, p, g, row = design.pattern[walls.unit[i]], walls.element[i], walls.guide[i], kept[i - start]
        own, other = design.trait[r, p] * LANES + int(row[4]), design.trait[r, g] * LANES + int(row[4])
        by_x, by_guide = by_d[own] * row[0] + row[2], by_d[own] * row[1] + row[3]
        by_fixed[r, p] += by_x - by_d[own]
        by_fixed[r, g] += by_guide
        by_d[own] = by_x
        if other >= 0:
            by_d[other] += by_guide


@lean
def log_participants(
    model: Posterior,
    q: np.ndarray,
    fixed: np.ndarray,
    z: np.ndarray,
    draw: bool,
    out: np.ndarray,
    square: np.ndarray,
    logp: np.ndarray,
    by_fixed: np.ndarray,
) -> float:
    """The log density. `out` gets the gradient by z or, for a draw, the deviations.

    `square` is room for three matrices of lanes. The last gets what `add_precision_gradient` adds up.
    """
    design, size, width = model.predictors, len(q), fixed.shape[1]
    own, linear = as_lanes(model.sites.precision), as_lanes(model.sites.linear)
    unit_precision, matrices = as_lanes(model.sites.unit_precision), as_lanes(square)
    c, by_sum, by_q = matrices[0], matrices[1], matrices[2]
    work, row = scratch(7, size * LANES), scratch(4, model.sites.unit_precision.shape[2])
    vectors = as_lanes(work)
    right, centre, d, by_d, by_z, by_r = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4], vectors[5]
    # The same vectors as plain numbers, with trait k of lane n at k * LANES + n.
    each_right, each_d, each_by_d, each_by_r, each_out = work[0], work[2], work[3], work[5], work[2 if draw else 4]
    unmoved, kept, wall = vectors[6], scratch(min(len(model.walls.unit), 2 * size * LANES), 5), 0
    t, by_t, pulled, present = row[0, :width], row[1, :width], row[2], row[3, :LANES]
    log_density = 0.0
    for batch in range(len(linear)):
        first = batch * LANES
        people = min(LANES, len(design.first_unit) - 1 - first)
        whitening.factorise(q, own[batch], c)
        for k in range(size):
            right[k] = linear[batch, k]
        for n in range(people):
            for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                r = design.pattern[unit]
                _site_times(unit_precision, unit, fixed[r], as_lanes(pulled))
                for p in range(width):
                    k = design.trait[r, p]
                    if k >= 0:
                        each_right[k * LANES + n] -= pulled[p]
        whitening.solve(c, right, centre)
        for k in range(size):
            right[k] = centre[k]
            for n in range(people):
                each_right[k * LANES + n] += z[(first + n) * size + k]
        whitening.solve_transposed(c, right, unmoved)
        for k in range(size):
            d[k] = unmoved[k]
        walls, log_jacobian = _ease_walls(model.walls, design, fixed, first, wall, each_d, kept)
        if not draw:
            for n in range(LANES):
                present[n] = n < people
            log_density += log_jacobian + total_of(load(present, 0) * whitening.population_terms(q, c, d, by_d))
            for n in range(people):
                for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                    r = design.pattern[unit]
                    for p in range(width):
                        k = design.trait[r, p]
                        t[p] = fixed[r, p] + (each_d[k * LANES + n] if k >= 0 else 0.0)
                    log_density += unit_log_likelihood(model.kernel, model.constants, model.data, unit, t, logp, by_t)
                    for p in range(width):
                        by_fixed[r, p] += by_t[p]
                        k = design.trait[r, p]
                        if k >= 0:
                            each_by_d[k * LANES + n] += by_t[p]
            _carry_back(model.walls, design, wall, kept[:walls], each_by_d, by_fixed)
            whitening.solve(c, by_d, by_z)
            whitening.solve_transposed(c, by_z, by_r)
            whitening.add_precision_gradient(c, unmoved, d, centre, by_z, by_r, load(present, 0), by_sum, by_q)
            for n in range(people):
                for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                    r = design.pattern[unit]
                    for p in range(width):
                        k = design.trait[r, p]
                        t[p] = each_by_r[k * LANES + n] if k >= 0 else 0.0
                    _site_times(unit_precision, unit, t, as_lanes(pulled))
                    for p in range(width):
                        by_fixed[r, p] -= pulled[p]
        wall += walls
        for n in range(people):
            for k in range(size):
                out[(first + n) * size + k] = each_out[k * LANES + n]
    return log_density

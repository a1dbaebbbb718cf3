"""The log posterior of the hierarchy and its gradient, in the sampler's coordinates, for any kernel.

A point holds, in order: standardised coefficients; u and y of the covariance; u of each item SD;
standardised item effects; and z for each participant and trait. A draw holds the same things in the
same places as users know them: coefficients, SDs, correlations, item SDs, item effects and deviations.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesmeta.numerics import covariance, whitening
from bayesmeta.numerics.covariance import CovariancePrior
from bayesmeta.numerics.jit import inline, jit, lean
from bayesmeta.numerics.kernel import Observations, unit_log_likelihood
from bayesmeta.numerics.lanes import LANES, as_lanes, load, repeat, scratch, total_of
from bayesmeta.numerics.links import softplus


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


class Sites(NamedTuple):
    """The Gaussian approximation of the likelihood: Λ by unit, then Λ and h by batch of participants.

    The last axis of each is `lanes`: a padded row for the first, and a participant per lane for the others.
    """

    unit_precision: np.ndarray
    precision: np.ndarray
    linear: np.ndarray


class Posterior(NamedTuple):
    kernel: int
    constants: np.ndarray
    data: Observations
    predictors: Predictors
    coefficients: Coefficients
    covariance: CovariancePrior
    items: Items
    sites: Sites


@jit
def _effects(model: Posterior, point: np.ndarray, item_u: np.ndarray, item_z: np.ndarray) -> np.ndarray:
    """The coefficients, followed by the item effects."""
    size = len(model.coefficients.centre)
    effects = np.empty(size + len(item_z))
    for f in range(size):
        total = model.coefficients.centre[f]
        for g in range(f + 1):
            total += model.coefficients.mix[f, g] * point[g]
        effects[f] = total
    items = model.items
    for g in range(len(item_u)):
        sd, first, last = covariance.standard_deviation(item_u[g])[0], items.first[g], items.first[g + 1]
        shift = 0.0
        for j in range(first, last):
            shift += (items.stretch[g] - 1) * item_z[j] / (last - first)
        for j in range(first, last):
            effects[size + j] = (item_z[j] + shift) / math.sqrt(1 / (sd * sd) + items.information[j])
            effects[items.intercept[g]] -= effects[size + j] / (last - first)
    return effects


@jit
def _coefficient_prior(prior: Coefficients, effects: np.ndarray, by_effect: np.ndarray, gradient: np.ndarray) -> float:
    size, total = len(prior.centre), 0.0
    for row in range(len(prior.tilt)):
        distance = prior.tilt_offset[row]
        for f in range(size):
            distance += prior.tilt[row, f] * effects[f]
        penalty, slope = softplus(-distance)
        total -= prior.tilt_strength[row] * penalty
        for f in range(size):
            by_effect[f] += prior.tilt_strength[row] * slope * prior.tilt[row, f]
    for f in range(size):
        z = (effects[f] - prior.mean[f]) / prior.sd[f]
        total -= 0.5 * z * z
        by_effect[f] -= z / prior.sd[f]
        gradient[f] = 0.0
        for g in range(f + 1):
            gradient[g] += prior.mix[f, g] * by_effect[f]
    return total


@jit
def _item_prior(
    items: Items, u: np.ndarray, effects: np.ndarray, by_effect: np.ndarray, by_u: np.ndarray, by_z: np.ndarray
) -> float:
    total, size = 0.0, len(effects) - len(by_z)
    for g in range(len(u)):
        sd, log_slope, bend = covariance.standard_deviation(u[g])
        density, by_log_sd = covariance.tabulated(items.table[g], math.log(sd))
        total += density + math.log(log_slope)
        first, last, by_shift = items.first[g], items.first[g + 1], 0.0
        for j in range(first, last):
            effect, share = effects[size + j], 1 / (1 + items.information[j] * sd * sd)
            total += 0.5 * (math.log(share) - (effect / sd) ** 2)
            pull = by_effect[size + j] - effect / (sd * sd) - by_effect[items.intercept[g]] / (last - first)
            by_z[j] = pull * sd * math.sqrt(share)
            by_shift += by_z[j] * (items.stretch[g] - 1) / (last - first)
            by_log_sd += pull * effect * share + (effect / sd) ** 2 + share - 1
        for j in range(first, last):
            by_z[j] += by_shift
        by_u[g] = by_log_sd * log_slope + bend
    return total


@inline
def _site_times(precision: np.ndarray, unit: int, vector: np.ndarray, out: np.ndarray) -> None:
    """out = Λ · vector for one unit. The rows of Λ, and `out`, are lanes."""
    for block in range(len(out)):
        product = repeat(0.0)
        for p in range(len(vector)):
            product += precision[unit, p, block] * vector[p]
        out[block] = product


@lean
def _participants(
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
    """Everything that involves participants. `out` gets the gradient by z or, for a draw, the deviations.

    `square` is room for three matrices of lanes. The last gets what `add_precision_gradient` adds up.
    """
    design, size, width = model.predictors, len(q), fixed.shape[1]
    own, linear = as_lanes(model.sites.precision), as_lanes(model.sites.linear)
    unit_precision, matrices = as_lanes(model.sites.unit_precision), as_lanes(square)
    c, by_sum, by_q = matrices[0], matrices[1], matrices[2]
    # Each vector over traits is seen both as lanes and by [trait, lane].
    work, row = scratch(6, size * LANES), scratch(4, model.sites.unit_precision.shape[2])
    vectors = as_lanes(work)
    right, centre, d, by_d, by_z, by_r = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4], vectors[5]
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
                        work[0, k * LANES + n] -= pulled[p]
        whitening.solve(c, right, centre)
        for k in range(size):
            right[k] = centre[k]
            for n in range(people):
                work[0, k * LANES + n] += z[(first + n) * size + k]
        whitening.solve_transposed(c, right, d)
        if not draw:
            for n in range(LANES):
                present[n] = n < people
            log_density += total_of(load(present, 0) * whitening.population_terms(q, c, d, by_d))
            for n in range(people):
                for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                    r = design.pattern[unit]
                    for p in range(width):
                        k = design.trait[r, p]
                        t[p] = fixed[r, p] + (work[2, k * LANES + n] if k >= 0 else 0.0)
                    log_density += unit_log_likelihood(model.kernel, model.constants, model.data, unit, t, logp, by_t)
                    for p in range(width):
                        by_fixed[r, p] += by_t[p]
                        k = design.trait[r, p]
                        if k >= 0:
                            work[3, k * LANES + n] += by_t[p]
            whitening.solve(c, by_d, by_z)
            whitening.solve_transposed(c, by_z, by_r)
            whitening.add_precision_gradient(c, d, centre, by_z, by_r, load(present, 0), by_sum, by_q)
            for n in range(people):
                for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                    r = design.pattern[unit]
                    for p in range(width):
                        k = design.trait[r, p]
                        t[p] = work[5, k * LANES + n] if k >= 0 else 0.0
                    _site_times(unit_precision, unit, t, as_lanes(pulled))
                    for p in range(width):
                        by_fixed[r, p] -= pulled[p]
        for n in range(people):
            for k in range(size):
                out[(first + n) * size + k] = work[2 if draw else 4, k * LANES + n]
    return log_density


@jit
def log_posterior(model: Posterior, point: np.ndarray, draw: bool, out: np.ndarray) -> float:
    """The log density up to a constant, with its gradient in `out`; or, if `draw`, the draw in `out`."""
    design, size = model.predictors, len(model.covariance.pair)
    at_u = len(model.coefficients.centre)
    at_y = at_u + size
    at_item_u = at_y + len(model.covariance.pair_weight)
    at_item_z = at_item_u + len(model.items.table)
    at_z = at_item_z + len(model.items.information)
    u, y, item_u = point[at_u:at_y], point[at_y:at_item_u], point[at_item_u:at_item_z]

    effects = _effects(model, point, item_u, point[at_item_z:at_z])
    patterns, width = design.offset.shape
    fixed = np.empty((patterns, width))
    for r in range(patterns):
        for p in range(width):
            value = design.offset[r, p]
            for i in range(design.row_start[r * width + p], design.row_start[r * width + p + 1]):
                value += design.weight[i] * effects[design.column[i]]
            fixed[r, p] = value
    parts = covariance.precision(model.covariance, u, y)
    by_fixed, by_effect = np.zeros((patterns, width)), np.zeros(len(effects))
    square, logp = np.zeros((3, size, size * LANES)), np.empty(len(model.data.category))
    order, q = model.covariance.order, np.empty((size, size))
    for j in range(size):
        for k in range(size):
            q[order[j], order[k]] = parts.q[j, k]
    total = _participants(model, q, fixed, point[at_z:], draw, out[at_z:], square, logp, by_fixed)

    if draw:
        for f in range(len(effects)):
            out[f if f < at_u else at_item_z + f - at_u] = effects[f]
        for g in range(len(item_u)):
            out[at_item_u + g] = covariance.standard_deviation(item_u[g])[0]
        inverse = parts.inverse
        for j in range(size):
            out[at_u + order[j]] = covariance.standard_deviation(u[j])[0]
            for k in range(j):
                if model.covariance.pair[j, k] >= 0:
                    out[at_y + model.covariance.pair[j, k]] = inverse[j, k] / math.sqrt(inverse[j, j] * inverse[k, k])
        return 0.0

    for r in range(patterns):
        for p in range(width):
            for i in range(design.row_start[r * width + p], design.row_start[r * width + p + 1]):
                by_effect[design.column[i]] += design.weight[i] * by_fixed[r, p]
    people, placed, by_q = len(design.first_unit) - 1, np.empty((size, size)), as_lanes(square)[2]
    for j in range(size):
        for k in range(size):
            placed[j, k] = 0.5 * total_of(by_q[min(order[j], order[k]), max(order[j], order[k])])
    total += covariance.log_prior(model.covariance, u, parts, people, placed, out[at_u:at_y], out[at_y:at_item_u])
    total += _coefficient_prior(model.coefficients, effects, by_effect, out)
    by_item_u, by_item_z = out[at_item_u:at_item_z], out[at_item_z:at_z]
    return total + _item_prior(model.items, item_u, effects, by_effect, by_item_u, by_item_z)

"""The log posterior of the hierarchy and its gradient, in the sampler's coordinates, for any kernel.

A point holds, in order: standardised coefficients; u and y of the covariance; u of each item SD;
standardised item effects; and z for each participant and trait. A draw holds the same things in the
same places, as users know them: it is laid out as `design.draws.Draws`. docs/numerics.md has the changes of variables.
"""

import math

import numpy as np

from bayesmeta.numerics import covariance
from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.participants import log_participants
from bayesmeta.numerics.posterior_inputs import Coefficients, Items, Posterior
from bayesmeta.numerics.simd import LANES, as_lanes, total_of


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
    total = log_participants(model, q, fixed, point[at_z:], draw, out[at_z:], square, logp, by_fixed)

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

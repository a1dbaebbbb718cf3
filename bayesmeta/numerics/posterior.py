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
from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.kernel import Observations, unit_log_likelihood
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
    """The Gaussian approximation of the likelihood: Λ by unit, then Λ and h by batch of participants."""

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


@jit
def _pass_through_sites(
    model: Posterior, first: int, people: int, fixed: np.ndarray, linear: np.ndarray, backward: bool
) -> None:
    """linear -= Λ · fixed, summed over each participant's units; or its transpose, fixed -= Λ · linear."""
    design, precision, size = model.predictors, model.sites.unit_precision, fixed.shape[1]
    for n in range(people):
        for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
            r = design.pattern[unit]
            for p in range(size):
                k = design.trait[r, p]
                if k >= 0 and backward:
                    pull = linear[k, n]
                    for other in range(size):
                        fixed[r, other] -= precision[unit, p, other] * pull
                elif k >= 0:
                    pull = 0.0
                    for other in range(size):
                        pull += precision[unit, p, other] * fixed[r, other]
                    linear[k, n] -= pull


@jit
def _participants(
    model: Posterior,
    q: np.ndarray,
    fixed: np.ndarray,
    z: np.ndarray,
    draw: bool,
    out: np.ndarray,
    by_q: np.ndarray,
    by_fixed: np.ndarray,
) -> float:
    """Everything that involves participants. `out` gets the gradient by z or, for a draw, the deviations."""
    design, everyone = model.predictors, len(model.predictors.first_unit) - 1
    batches, size, lanes = model.sites.linear.shape
    c, by_c = np.empty((size, size, lanes)), np.empty((size, size, lanes))
    work = np.empty((6, size, lanes))
    right, centre, d, by_d, by_z, by_r = work[0], work[1], work[2], work[3], work[4], work[5]
    t, by_t, logp = np.empty(fixed.shape[1]), np.empty(fixed.shape[1]), np.empty(len(model.data.category))
    total = 0.0
    for batch in range(batches):
        first = batch * lanes
        people = min(lanes, everyone - first)
        whitening.factorise(q, model.sites.precision[batch], c)
        for k in range(size):
            for n in range(lanes):
                right[k, n] = model.sites.linear[batch, k, n]
        _pass_through_sites(model, first, people, fixed, right, False)
        whitening.solve(c, right, centre, False)
        for k in range(size):
            for n in range(people):
                right[k, n] = centre[k, n] + z[(first + n) * size + k]
        whitening.solve(c, right, d, True)
        if not draw:
            total += whitening.population_terms(q, c, d, by_d, people)
            for n in range(people):
                for unit in range(design.first_unit[first + n], design.first_unit[first + n + 1]):
                    r = design.pattern[unit]
                    for p in range(len(t)):
                        k = design.trait[r, p]
                        t[p] = fixed[r, p] + (d[k, n] if k >= 0 else 0.0)
                    total += unit_log_likelihood(model.kernel, model.constants, model.data, unit, t, logp, by_t)
                    for p in range(len(t)):
                        by_fixed[r, p] += by_t[p]
                        if design.trait[r, p] >= 0:
                            by_d[design.trait[r, p], n] += by_t[p]
            whitening.solve(c, by_d, by_z, False)
            whitening.solve(c, by_z, by_r, True)
            whitening.add_precision_gradient(c, d, centre, by_z, by_r, people, by_c, by_q)
            _pass_through_sites(model, first, people, by_fixed, by_r, True)
        for n in range(people):
            for k in range(size):
                out[(first + n) * size + k] = d[k, n] if draw else by_z[k, n]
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
    by_q, by_fixed, by_effect = np.zeros((size, size)), np.zeros((patterns, width)), np.zeros(len(effects))
    order, q = model.covariance.order, np.empty((size, size))
    for j in range(size):
        for k in range(size):
            q[order[j], order[k]] = parts[0][j, k]
    total = _participants(model, q, fixed, point[at_z:], draw, out[at_z:], by_q, by_fixed)

    if draw:
        for f in range(len(effects)):
            out[f if f < at_u else at_item_z + f - at_u] = effects[f]
        for g in range(len(item_u)):
            out[at_item_u + g] = covariance.standard_deviation(item_u[g])[0]
        inverse = parts[2]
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
    people, placed = len(design.first_unit) - 1, np.empty((size, size))
    for j in range(size):
        for k in range(size):
            placed[j, k] = by_q[order[j], order[k]]
    total += covariance.log_prior(model.covariance, u, y, parts, people, placed, out[at_u:at_y], out[at_y:at_item_u])
    total += _coefficient_prior(model.coefficients, effects, by_effect, out)
    by_item_u, by_item_z = out[at_item_u:at_item_z], out[at_item_z:at_z]
    return total + _item_prior(model.items, item_u, effects, by_effect, by_item_u, by_item_z)

"""The log posterior of the hierarchy and its gradient, in the sampler's coordinates, for any kernel.

docs/numerics.md has the changes of variables, and `inputs` the layout of the arrays.
"""

import numpy as np

from bayesmeta.numerics.jit import inline_view, lean
from bayesmeta.numerics.kernel import log_likelihood
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.simd import LANES, as_lanes, load, repeat, store, total_of, whole_lanes
from bayesmeta.posterior.compiled import covariance, walls
from bayesmeta.posterior.compiled.inputs import Blocks, Coefficients, Posterior
from bayesmeta.posterior.compiled.whitening import carry_back, population, whiten

# The values of t that the kernel gets at a time. They stay in the processor's nearest cache.
_AT_ONCE = 1024
# The vectors that are laid out as the effects are. The gradients by z and by h take their places.
_EFFECT, _BY_EFFECT, _EXPECTED, _BY_EXPECTED, _Z, _LINEAR, _CENTRE, _VECTORS = range(8)


@lean
def _add_product(
    row: np.ndarray, column: np.ndarray, weight: np.ndarray, first: int, last: int, x: np.ndarray, out: np.ndarray
) -> None:
    """out += matrix @ x, for these entries of a sparse matrix of numbers or of lanes."""
    for i in range(np.uint64(first), np.uint64(last)):
        out[row[i]] += weight[i] * x[column[i]]


@lean
def _add_totals(
    row: np.ndarray, column: np.ndarray, weight: np.ndarray, first: int, last: int, x: np.ndarray, out: np.ndarray
) -> None:
    """The adjoint of `_add_product` from numbers to lanes, for entries in order of column."""
    lanes = repeat(0.0)
    for i in range(first, last):
        lanes += weight[i] * x[row[i]]
        if i + 1 == last or column[i + 1] != column[i]:
            out[column[i]] += total_of(lanes)
            lanes = repeat(0.0)


@inline_view
def _room(rooms: np.ndarray, blocks: Blocks, b: int) -> np.ndarray:
    size = blocks.kind[b + 1] - blocks.kind[b]
    return view(rooms, blocks.room[b], (covariance.MATRICES, size, whole_lanes(size)))


@inline_view
def _vectors(values: np.ndarray, blocks: Blocks, b: int) -> np.ndarray:
    """A block's stretch of a vector of effects, as lanes [batch, kind]."""
    shape = -(-blocks.members[b] // LANES), (blocks.kind[b + 1] - blocks.kind[b]) * LANES
    return as_lanes(view(values, blocks.effect[b], shape))


@inline_view
def _matrices(values: np.ndarray, blocks: Blocks, b: int) -> np.ndarray:
    size = blocks.kind[b + 1] - blocks.kind[b]
    return as_lanes(view(values, blocks.square[b], (-(-blocks.members[b] // LANES), size, size * LANES)))


@lean
def _log_likelihood(model: Posterior, parts: np.ndarray, logp: np.ndarray, by_parts: np.ndarray) -> float:
    """Adds its gradient by parts[part, element] to `by_parts`."""
    units, width, total = len(model.data.start) - 1, model.predictors.width, 0.0
    part = view(model.predictors.part, 0, (units, len(model.predictors.part) // units))
    step = LANES * (1 + _AT_ONCE // (LANES * width))
    work, parts, by_parts = scratch(2, step * width + LANES), as_lanes(parts), as_lanes(by_parts)
    # A unit's last lanes run into the next unit's t, which is written later, and into the parts' padding.
    for first in range(0, units, step):
        shape = min(step, units - first), width
        for unit in range(shape[0]):
            for p in range(parts.shape[1]):
                lanes = parts[part[first + unit, 0], p]
                for j in range(1, part.shape[1]):
                    lanes += parts[part[first + unit, j], p]
                store(work[0], unit * width + p * LANES, lanes)
        t, by_t = view(work[0], 0, shape), view(work[1], 0, shape)
        total += log_likelihood(model.kernel, model.constants, model.data, first, t, logp, by_t)
        for unit in range(shape[0]):
            for p in range(parts.shape[1]):
                lanes = load(work[1], unit * width + p * LANES)
                for j in range(part.shape[1]):
                    by_parts[part[first + unit, j], p] += lanes
    return total


@lean
def _coefficient_prior(prior: Coefficients, effects: np.ndarray, by_effect: np.ndarray, by_x: np.ndarray) -> float:
    size, total = len(prior.centre), 0.0
    for f in range(size):
        z = (effects[f] - prior.mean[f]) / prior.sd[f]
        total -= 0.5 * z * z
        by_x[f], pull = 0.0, by_effect[f] - z / prior.sd[f]
        for g in range(f + 1):
            by_x[g] += prior.mix[f, g] * pull
    return total


@lean
def _write_population(
    model: Posterior, effects: np.ndarray, sd: np.ndarray, rooms: np.ndarray, out: np.ndarray
) -> None:
    """The coefficients, SDs and correlations, each in the place of its coordinate."""
    known, blocks = len(model.coefficients.centre), model.blocks
    for f in range(known):
        out[f] = effects[f]
    for b in range(len(blocks.members)):
        first, last, pair = blocks.kind[b], blocks.kind[b + 1], known + len(sd) + blocks.pair[b]
        label, room = model.priors.label[first:last], _room(rooms, blocks, b)
        covariance.write_natural(label, sd[first:last], room, out[known + first :], out[pair:])


@lean
def _tilt(model: Posterior, effects: np.ndarray, sd: np.ndarray, rooms: np.ndarray, by_effect: np.ndarray) -> float:
    """What the tilts add to the log density. Their gradient is added to those by the coefficients and by each Q."""
    prior, blocks, known, total = model.coefficients, model.blocks, len(model.coefficients.centre), 0.0
    work = scratch(2, known + len(sd) + blocks.pair[-1])
    values, by_value = work[0], work[1]
    _write_population(model, effects, sd, rooms, values)
    for row in range(len(prior.tilt)):
        distance = prior.tilt_offset[row]
        for f in range(prior.tilt.shape[1]):
            distance += prior.tilt[row, f] * values[f]
        penalty, slope = softplus(-distance)
        total -= prior.tilt_strength[row] * penalty
        for f in range(prior.tilt.shape[1]):
            by_value[f] += prior.tilt_strength[row] * slope * prior.tilt[row, f]
    for f in range(known):
        by_effect[f] += by_value[f]
    for b in range(len(blocks.members) * (prior.tilt.shape[1] > known)):
        first, last, pair = blocks.kind[b], blocks.kind[b + 1], known + len(sd) + blocks.pair[b]
        label, room = model.priors.label[first:last], _room(rooms, blocks, b)
        covariance.add_natural_gradient(label, sd[first:last], by_value[known + first :], by_value[pair:], room)
    return total


def work_layout(model: Posterior) -> tuple[int, int, int]:
    """In the numbers that `log_posterior` works in: where the factors start, where the walls' start, and the end."""
    blocks, parts = model.blocks, model.predictors.offset.size
    factors = _VECTORS * len(model.sites.origin) + blocks.room[-1] + parts
    kept = factors + blocks.square[-1] + parts + len(model.data.trials) + 3 * blocks.pair[-1]
    return factors, kept, kept + walls.KEPT * len(model.walls.effect)


@lean
def log_posterior(model: Posterior, point: np.ndarray, draw: bool, work: np.ndarray, out: np.ndarray) -> float:
    """The log density up to a constant, with its gradient in `out`; or, if `draw`, the natural values in `out`."""
    blocks, sites, predictors, prior = model.blocks, model.sites, model.predictors, model.coefficients
    at_u, shape, total = len(prior.centre), predictors.offset.shape, 0.0
    at_y, at_z = at_u + blocks.kind[-1], at_u + blocks.kind[-1] + blocks.pair[-1]
    vectors = view(work, 0, (_VECTORS, len(sites.origin)))
    rooms, by_parts = work[vectors.size :], work[vectors.size + blocks.room[-1] :]
    factors = by_parts[predictors.offset.size :]
    parts = factors[blocks.square[-1] :]
    logp = parts[predictors.offset.size :]
    sd, angle = scratch(at_y - at_u, 3), view(logp, len(model.data.trials), (3, at_z - at_y))
    kept = view(logp, len(model.data.trials) + angle.size, (len(model.walls.effect), walls.KEPT))
    for i in range(len(work) - len(factors)):
        work[i] = 0.0
    effects, by_effect, expected, by_expected = (
        vectors[_EFFECT],
        vectors[_BY_EFFECT],
        vectors[_EXPECTED],
        vectors[_BY_EXPECTED],
    )
    z, linear, centre = vectors[_Z], vectors[_LINEAR], vectors[_CENTRE]
    (row, column, weight), (later, earlier, cross) = sites.expected, sites.cross

    for f in range(at_u):
        coefficient = prior.centre[f]
        for g in range(f + 1):
            coefficient += prior.mix[f, g] * point[g]
        effects[f] = coefficient
    covariance.natural(point[at_u:at_y], point[at_y:at_z], sd, angle)
    coordinates = point[at_z:]
    for i in range(len(z)):
        z[i], linear[i] = sites.origin[i], sites.linear[i]
    for i in range(len(coordinates)):
        z[sites.place[i]] += coordinates[i]
    for b in range(len(blocks.members)):
        room, first, last = _room(rooms, blocks, b), blocks.kind[b], blocks.kind[b + 1]
        covariance.fill_precision(
            blocks.inverted[b], model.priors.label[first:last], sd[first:last], angle, blocks.pair[b], room
        )
        entries = blocks.expected[b], blocks.expected[b + 1]
        _add_product(row, column, as_lanes(weight), entries[0], entries[1], effects, as_lanes(expected))
        _add_product(
            later, earlier, as_lanes(cross), blocks.cross[b], blocks.cross[b + 1], as_lanes(expected), as_lanes(linear)
        )
        total += whiten(
            blocks.members[b],
            room[covariance.Q],
            _matrices(sites.precision, blocks, b),
            _vectors(linear, blocks, b),
            _vectors(expected, blocks, b),
            _vectors(z, blocks, b),
            _matrices(factors, blocks, b),
            _vectors(centre, blocks, b),
            _vectors(effects, blocks, b),
        )
    total += walls.ease(model.walls, rooms, effects, kept)
    if draw:
        _write_population(model, effects, sd, rooms, out)
        for i in range(len(coordinates)):
            out[at_z + i] = effects[sites.place[i]]
        return 0.0

    for b in range(len(blocks.members)):
        room, d, by_d = _room(rooms, blocks, b), _vectors(effects, blocks, b), _vectors(by_effect, blocks, b)
        total += population(room[covariance.Q], d, by_d, room[covariance.BY_Q])
    if len(prior.tilt):
        total += _tilt(model, effects, sd, rooms, by_effect)
    offset, matrix = view(predictors.offset, 0, (predictors.offset.size,)), predictors.matrix
    for i in range(len(offset)):
        parts[i] = offset[i]
    _add_product(matrix.row, matrix.column, matrix.weight, 0, len(matrix.row), effects, parts)
    total += _log_likelihood(model, view(parts, 0, shape), logp, view(by_parts, 0, shape))
    _add_product(matrix.column, matrix.row, matrix.weight, 0, len(matrix.row), by_parts, by_effect)
    walls.carry_back(model.walls, kept, rooms, effects, by_effect)

    for b in range(len(blocks.members) - 1, -1, -1):
        room, members = _room(rooms, blocks, b), blocks.members[b]
        carry_back(
            members,
            _matrices(sites.precision, blocks, b),
            _matrices(factors, blocks, b),
            _vectors(centre, blocks, b),
            _vectors(effects, blocks, b),
            _vectors(by_effect, blocks, b),
            _vectors(z, blocks, b),
            _vectors(linear, blocks, b),
            _vectors(by_expected, blocks, b),
            room[covariance.BY_Q],
        )
        entries = blocks.expected[b], blocks.expected[b + 1]
        _add_totals(row, column, as_lanes(weight), entries[0], entries[1], as_lanes(by_expected), by_effect)
        _add_product(
            earlier,
            later,
            as_lanes(cross),
            blocks.cross[b],
            blocks.cross[b + 1],
            as_lanes(linear),
            as_lanes(by_expected),
        )
        by_u, by_y = out[at_u:at_y], out[at_y:at_z]
        total += covariance.log_prior(
            model.priors, blocks.inverted[b], blocks.kind[b], blocks.pair[b + 1], members, sd, angle, room, by_u, by_y
        )
    by_coordinates = out[at_z:]
    for i in range(len(by_coordinates)):
        by_coordinates[i] = z[sites.place[i]]
    return total + _coefficient_prior(prior, effects, by_effect, out)

"""A design, its data and their approximation, laid out for the compiled posterior."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from bayesmeta.data.dataset import Dataset, group_rows
from bayesmeta.design.covariance_prior import Covariance
from bayesmeta.design.design import Design
from bayesmeta.design.grouping import Grouping
from bayesmeta.families.base import NO_WALLS
from bayesmeta.numerics.interpolation import TABLE_SIZE
from bayesmeta.numerics.simd import LANES, whole_lanes
from bayesmeta.posterior.approximation import Approximation
from bayesmeta.posterior.compiled.callback import CompiledDensity
from bayesmeta.posterior.compiled.covariance import BY_Q, MATRICES, Q, partial_coordinates, sd_coordinate
from bayesmeta.posterior.compiled.inputs import (
    Blocks,
    Coefficients,
    CovariancePriors,
    Easing,
    Posterior,
    Predictors,
    Sites,
    Sparse,
)
from bayesmeta.posterior.compiled.sites import Whitening, by_batch, whitenings
from bayesmeta.posterior.density import Space

#: The rows, columns and weights of a sparse matrix.
type Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Compiled:
    """The posterior; the `order` that `CompiledDensity` takes; and where the chains start."""

    posterior: Posterior
    order: np.ndarray
    centre: np.ndarray
    scatter: np.ndarray

    def under(self, prior: Coefficients) -> "Compiled":
        """With the columns of its tilt in the order of a draw."""
        tilt = np.ascontiguousarray(prior.tilt[:, np.argsort(self.order[: prior.tilt.shape[1]])])
        return replace(self, posterior=self.posterior._replace(coefficients=prior._replace(tilt=tilt)))

    @property
    def space(self) -> Space:
        shared = len(self.centre) - len(self.posterior.sites.place)
        return Space(partial(CompiledDensity, self.posterior, self.order), self.centre, self.scatter, shared)


@dataclass(frozen=True, eq=False)
class _Block:
    """`place` is where each of its grouping's effects, [member, kind], lies among the compiled form's."""

    whitening: Whitening
    kinds: np.ndarray
    place: np.ndarray

    @cached_property
    def prior(self) -> Covariance:
        return self.whitening.effects.grouping.covariance.take(self.kinds)

    @property
    def covariance(self) -> np.ndarray:
        return self.whitening.effects.covariance[self.kinds[:, None], self.kinds]

    @property
    def inverted(self) -> bool:
        return self.prior.shape is None

    @property
    def partials(self) -> np.ndarray:
        return partial_coordinates(
            np.linalg.inv(self.covariance) if self.inverted else self.covariance, self.prior.pairs
        )

    def expected(self, places: np.ndarray) -> Entries:
        rows = np.arange(self.place.size).reshape(self.place.shape)[:, self.kinds].ravel()
        entries = self.whitening.expected[rows].tocoo()
        (row, lane), size = np.divmod(self.place.ravel()[rows][entries.row], LANES), self.place.max() + 1
        distinct, entry = np.unique(places[entries.col] * size + row, return_inverse=True)
        weights = np.zeros((len(distinct), LANES))
        weights[entry, lane] = entries.data
        return distinct % size, distinct // size, weights

    @property
    def cross(self) -> Entries:
        weights, lanes = by_batch(self.whitening.cross[:, self.kinds]), self.place[::LANES] // LANES
        batch, row, column = np.nonzero(weights.any(axis=-1))
        return lanes[batch, self.kinds[row]], lanes[batch, column], -weights[batch, row, column]


def _joined(arrays: list[np.ndarray], kind: type = float) -> np.ndarray:
    return np.concatenate([np.zeros(0), *map(np.ravel, arrays)]).astype(kind)


def _sparse(entries: list[Entries]) -> Sparse:
    return Sparse(
        *(_joined([part[k] for part in entries], kind) for k, kind in enumerate((np.uint32, np.uint32, float)))
    )


def _predictors(
    offset: np.ndarray, matrices: list[sparse.csr_array], place: np.ndarray, units: np.ndarray
) -> Predictors:
    """For the units in this order. `place` has that of each matrix's columns, end to end, among the effects."""
    width, rng, offsets, entries, parts, used = offset.shape[1], np.random.default_rng(0), [], [], [], 0
    for matrix in matrices:
        # Units have the same rows if those give the same values at a random vector.
        probe = offset + (matrix @ rng.normal(size=matrix.shape[1])).reshape(offset.shape)
        part, first = group_rows(list(probe.T), len(probe))
        distinct = matrix[(first[:, None] * width + np.arange(width)).ravel()].tocoo()
        row, element = np.divmod(distinct.row, width)
        entries.append(((used + row) * whole_lanes(width) + element, place[distinct.col], distinct.data))
        offsets.append(np.pad(offset[first], ((0, 0), (0, -width % LANES))))
        parts.append(used + part[units])
        offset, place, used = np.zeros(offset.shape), place[matrix.shape[1] :], used + len(first)
    return Predictors(np.vstack(offsets), _sparse(entries), np.column_stack(parts).astype(np.uint32).ravel(), width)


def _starts(sizes: list[int] | np.ndarray, first: int = 0) -> np.ndarray:
    return np.cumsum(np.append(first, sizes), dtype=np.int64)


def _laid_out(found: list[Whitening], first: int) -> Iterator[_Block]:
    """The blocks, with their effects from this place on."""
    for whitening in found:
        place = np.zeros(whitening.linear.shape, int)
        batch, lane = np.divmod(np.arange(len(place))[:, None], LANES)
        for kinds in whitening.blocks:
            place[:, kinds] = first + (batch * len(kinds) + np.arange(len(kinds))) * LANES + lane
            first += (batch.max() + 1) * len(kinds) * LANES
            yield _Block(whitening, kinds, place)


def _hierarchy(blocks: list[_Block], places: np.ndarray, known: int) -> tuple[CovariancePriors, Blocks, Sites]:
    priors = CovariancePriors(
        _joined([block.prior.block for block in blocks], np.int64),
        _joined([block.prior.tables for block in blocks]).reshape(-1, TABLE_SIZE, 2),
        _joined([np.full(len(block.kinds), block.prior.taper) for block in blocks]),
        _joined([block.prior.pair_weights for block in blocks]),
    )
    lead, expected, cross = (
        np.zeros(whole_lanes(known)),
        [b.expected(places) for b in blocks],
        [b.cross for b in blocks],
    )
    sites = Sites(
        _joined([by_batch(block.whitening.precision[:, block.kinds[:, None], block.kinds]) for block in blocks]),
        _joined([lead, *(by_batch(block.whitening.linear[:, block.kinds]) for block in blocks)]),
        _sparse(expected),
        _sparse(cross),
        places[known:].astype(np.uint32),
        _joined([lead, *(by_batch(block.whitening.origin[:, block.kinds]) for block in blocks)]),
    )
    members, size = (np.array([len(getattr(block, name)) for block in blocks], np.int64) for name in ("place", "kinds"))
    padded = whole_lanes(members)
    starts = Blocks(
        members,
        np.array([block.inverted for block in blocks], np.int64),
        _starts(size),
        _starts([len(block.prior.pairs[0]) for block in blocks]),
        _starts(padded * size, len(lead)),
        _starts(padded * size**2),
        _starts(MATRICES * size * whole_lanes(size)),
        *(_starts([len(rows) for rows, _, _ in entries]) for entries in (expected, cross)),
    )
    return priors, starts, sites


def _diagonal_places(blocks: Blocks, effect: np.ndarray, matrix: int) -> np.ndarray:
    """Where the rooms hold these effects' entries of a matrix."""
    block = np.searchsorted(blocks.effect, effect, "right") - 1
    size = np.diff(blocks.kind)[block]
    kind, padded = (effect - blocks.effect[block]) // LANES % size, whole_lanes(size)
    return blocks.room[block] + (matrix * size + kind) * padded + kind


def _easing(design: Design, data: Dataset, places: np.ndarray, blocks: Blocks) -> Easing:
    """The family's walls in participants' traits. Where cells share a trait, those of the first that has any.

    Items and trial covariates give each trial a wall of its own, and no one map can ease them all.
    """
    is_plain = not design.item_groups and len(data.grouped(data.roles.within)[1]) == len(data.person)
    walls, (_, width) = (
        design.spec.family.walls(data.observations) if is_plain else NO_WALLS,
        design.by_unit.offset.shape,
    )
    z, known = design.by_person[walls.unit * width + walls.element], len(design.coefficients)
    trait = np.where(np.diff(z.indptr) > 0, np.append(z.indices, 0)[z.indptr[:-1]], -1)
    group, first = group_rows([trait], len(trait))
    kept = (trait >= 0) & (walls.unit == walls.unit[first][group])
    rows = (walls.unit[:, None] * width + np.column_stack([walls.element, walls.guide]))[kept]
    matrix = sparse.hstack([design.by_unit.matrix[rows.ravel()], design.by_person[rows.ravel()]], "csr")
    entries, start = matrix.tocoo(), matrix.indptr[::2].astype(np.int64)
    linear = design.by_unit.offset.ravel()[rows], _sparse([(entries.row % 2, places[entries.col], entries.data)]), start
    effect = places[known + trait[kept]]
    precision, by_precision = (_diagonal_places(blocks, effect, matrix) for matrix in (Q, BY_Q))
    return Easing(effect, precision, by_precision, *linear, walls.position[kept], walls.side[kept])


def _order(blocks: list[_Block], groupings: list[Grouping], known: int) -> np.ndarray:
    sd = [block.whitening.effects.grouping.sd[block.kinds] for block in blocks]
    pairs = [
        block.whitening.effects.grouping.correlation[*block.kinds[np.array(block.prior.pairs)]] for block in blocks
    ]
    return np.argsort(_joined([np.arange(known), *sd, *pairs, *(grouping.effect for grouping in groupings)], int))


def compile_posterior(design: Design, data: Dataset, approximation: Approximation) -> Compiled:
    known, family, seen = len(design.coefficients), design.spec.family, data.observations
    x, groupings = design.by_unit.matrix[:, :known], [effects.grouping for effects in approximation.effects]
    blocks = list(_laid_out(whitenings(approximation, x), whole_lanes(known)))
    places = _joined([np.arange(known), *{id(block.place): block.place for block in blocks}.values()], int)
    # The tree's kernel is quicker where neighbouring units have the same responses.
    units = np.argsort(np.append(seen.category, 0)[seen.start[:-1]], kind="stable")
    mix, untilted = np.linalg.cholesky(approximation.uncertainty), (np.zeros((0, known)), np.zeros(0), np.zeros(0))
    priors, starts, sites = _hierarchy(blocks, places, known)
    posterior = Posterior(
        family.kernel.address,
        family.constants,
        seen.take(units),
        _predictors(design.by_unit.offset, [x, *(grouping.z for grouping in groupings)], places, units),
        Coefficients(design.prior_mean, design.prior_sd, approximation.coefficient, mix, *untilted),
        priors,
        starts,
        sites,
        _easing(design, data, places, starts),
    )
    u = sd_coordinate(np.clip(np.sqrt(_joined([np.diag(block.covariance) for block in blocks])), 0.05, 5))
    y = _joined([block.partials for block in blocks])
    centre = np.concatenate([np.zeros(known), u, y, np.zeros(len(places) - known)])
    scatter = np.repeat([1, 0.4, 0.1, 0.7], [known, len(u), len(y), len(places) - known])
    return Compiled(posterior, _order(blocks, groupings, known), centre, scatter)

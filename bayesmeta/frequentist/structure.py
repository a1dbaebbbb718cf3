"""What a model's structure implies, whatever the responses were."""

from collections.abc import Iterator

import numpy as np

from bayesmeta.data.dataset import group_rows
from bayesmeta.families.likelihood import scores
from bayesmeta.posterior.cases import Cases

_RANK_TOLERANCE = 1e-7


def alike(cases: Cases) -> Iterator[tuple[np.ndarray, Cases]]:
    """Each set of problems with the same slots, constants and trees, and one of them."""
    kind = group_rows([*cases.slot.T, *cases.offset.T, *(cases.trials > 0).T], len(cases.slot))[0]
    place = np.arange(len(kind)) - np.flatnonzero(cases.is_first)[cases.problem]
    code = group_rows([kind, place], len(kind))[0]
    group, first = group_rows(
        [np.bincount(cases.problem, np.random.default_rng(0).random(len(kind))[code])], cases.problem[-1] + 1
    )
    for index, problem in enumerate(first):
        yield np.flatnonzero(group == index), cases.take(np.flatnonzero(cases.problem == problem))


def free_values(one: Cases) -> tuple[np.ndarray, np.ndarray]:
    """For one problem: weights[unit, element, value] that take its free values to t, and their priors' centres."""
    weights = (one.slot[..., None] == np.unique(one.slot[one.slot >= 0])) * 1.0
    centres = one.family.centres
    return weights, centres @ weights.sum(axis=0) / weights.sum(axis=(0, 1))


def t_of(one: Cases, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """t[..., unit, element] at the free values x[..., value]."""
    return np.where(one.slot >= 0, np.tensordot(x, weights, (-1, -1)), one.offset)


def score_rows(one: Cases, weights: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At x[point, value]: p[point, unit · category], and the gradients of its logs [point, unit · category, value]."""
    p, gradient = scores(one.family, t_of(one, weights, x))
    return p.reshape(len(x), -1), (np.nan_to_num(gradient) @ weights).reshape(len(x), p[0].size, x.shape[1])


def parameter_counts(cases: Cases) -> np.ndarray:
    """By problem, the values that its trees can determine: the rank of the Jacobian at an ordinary point."""
    counts = np.zeros(cases.problem[-1] + 1, int)
    for problems, one in alike(cases):
        weights, centres = free_values(one)
        counts[problems] = len(centres)
        if len(centres) and not cases.family.is_continuous:
            p, rows = score_rows(one, weights, np.random.default_rng(0).normal(centres, 0.4, (3, len(centres))))
            used = (one.trials[:, cases.family.tree_of].ravel() > 0) & (p > 1e-100)
            counts[problems] = np.linalg.matrix_rank(rows * used[..., None], rtol=_RANK_TOLERANCE).max()
    return counts


def free_categories(cases: Cases) -> np.ndarray:
    """By unit, the proportions that are free to vary; NaN for continuous responses."""
    free = (cases.trials > 0) @ (np.bincount(cases.family.tree_of) - 1.0)
    return free + (np.nan if cases.family.is_continuous else 0)

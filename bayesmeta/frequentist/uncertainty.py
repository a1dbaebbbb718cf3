"""Standard errors and confidence intervals of maximum-likelihood estimates."""

import numpy as np
from scipy.special import expit, logit, ndtri

from bayesmeta.posterior.maximum_likelihood import Maxima, natural_ranges
from bayesmeta.posterior.search import Search

_Z, _STEP = float(ndtri(0.975)), 1e-5
# Less curvature than this is a ridge, along which no value that is shown changes.
_FLAT = 1e-6


def _at_estimates(maxima: Maxima) -> Search:
    search = Search(maxima.cases.jointly)
    search.x = search.x_at(maxima.found.t)
    search.x = np.where(np.isclose(search.x, search.low), search.low, search.x)
    search.x = np.where(np.isclose(search.x, search.high), search.high, search.x)
    return search


def standard_errors(maxima: Maxima) -> dict[str, np.ndarray]:
    """By unit, from the observed information and the delta method, given the values that are on a bound.

    Those have none themselves, and nor has a constant.
    """
    search, family, t = _at_estimates(maxima), maxima.cases.family, maxima.found.t
    curvature, axes = search.information()
    with np.errstate(all="ignore"):
        root = axes * np.where(curvature > _FLAT, curvature**-0.5, 0)[:, None] * ~search.at_bound[..., None]
    by_unit = np.pad(root, ((0, 0), (0, 1), (0, 0)))[search.problem[:, None], search.problems.slot]
    steps = _STEP * np.eye(t.shape[1])
    above, below, found = family.natural(t[:, None] + steps), family.natural(t[:, None] - steps), {}
    for name, values in maxima.values.items():
        error = np.linalg.norm(np.einsum("up,upa->ua", above[name] - below[name], by_unit), axis=1) / (2 * _STEP)
        found[name] = np.where(np.isnan(values) | (error == 0), np.nan, error)
    return found


def _wald(value: np.ndarray, error: np.ndarray, low: float, high: float) -> np.ndarray:
    """[side, unit], on the logit or log scale where the range has ends."""
    z = np.array([[-_Z], [_Z]]) * error
    with np.errstate(all="ignore"):
        if np.isfinite(high - low):
            share = (value - low) / (high - low)
            return low + (high - low) * expit(logit(share) + z / (high - low) / share / (1 - share))
        if np.isfinite(end := low if np.isfinite(low) else high):
            return end + (value - end) * np.exp(z / (value - end))
    return value + z


def _profiles(search: Search, wanted: np.ndarray) -> np.ndarray:
    """x[side, problem, slot] at which the profile likelihood has fallen by z² / 2; infinite if it never does."""
    from scipy.optimize.elementwise import find_root

    best, top = search.keep_best(np.stack([search.x, search.inside(search.x)], axis=1))[0], search.x

    def excess(x: np.ndarray, problem: np.ndarray, slot: np.ndarray) -> np.ndarray:
        held = np.arange(top.shape[1]) == slot[:, None]
        low, high = (np.where(held, x[:, None], end) for end in (search.low, search.high))
        value = search.solve(problem, search.inside(top[problem])[:, None], low, high)[1][:, 0]
        # The root of the deviance is nearly straight. A cap keeps it finite.
        return np.sqrt(np.clip(2 * (best[problem] - value), 0, 1e6)) - _Z

    side, problem, slot = np.nonzero([wanted, wanted])
    ends, found = np.array([search.low, search.high])[side, slot], np.full((2, *top.shape), np.nan)
    found[side, problem, slot] = np.where(side, np.inf, -np.inf)
    closed = excess(ends, problem, slot) > 0
    side, problem, slot, ends = (each[closed] for each in (side, problem, slot, ends))
    if len(side):
        inner = top[problem, slot]
        bracket = np.minimum(inner, ends), np.maximum(inner, ends)
        roots = find_root(excess, bracket, args=(problem, slot), tolerances={"fatol": 1e-4, "xatol": 1e-6})
        found[side, problem, slot] = roots.x
    return found


def intervals(maxima: Maxima, errors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """95% limits [side, unit]: of the profile likelihood for a parameter, and Wald's for a function of several."""
    search, family = _at_estimates(maxima), maxima.cases.family
    ranges = natural_ranges(family)
    found = {name: _wald(maxima.values[name], error, *ranges.loc[name]) for name, error in errors.items()}
    single = {span.start: parameter for parameter, span in family.spans() if len(parameter.elements) == 1}
    wanted = (search.by_slot(np.ones(search.searched.shape)) > 0) & np.isin(search.element, list(single))
    limits = np.array([search.by_unit(side, np.nan) for side in _profiles(search, wanted)])
    for p, parameter in single.items():
        natural = parameter.link.natural(limits[..., [p]])[..., 0]
        found[parameter.elements[0]] = np.clip(natural, *parameter.bounds or (None, None))
    return found

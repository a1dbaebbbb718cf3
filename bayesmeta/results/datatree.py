"""A fit as labelled arrays."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesmeta.data.dataset import cell_labels
from bayesmeta.design.draws import Draws
from bayesmeta.numerics.kernel import Observations
from bayesmeta.numerics.rounding import rating_of

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target

SAMPLE = ("chain", "draw")
_PRIOR_DRAWS = 1000

type Arrays = dict[str, np.ndarray]
type Layout = dict[str, tuple[tuple[str, ...], tuple[int, ...]]]


class _Deferred(BackendArray):
    def __init__(self, compute: Callable[[], Arrays], name: str, shape: tuple[int, ...], kind: type) -> None:
        self._compute, self._name, self.shape, self.dtype = compute, name, shape, np.dtype(kind)

    def __getitem__(self, key: Any) -> np.ndarray:
        whole = self._compute()[self._name]
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, whole.__getitem__)


def _deferred(compute: Callable[[], Arrays], layout: Layout, whole: str = "") -> dict[str, xr.Variable]:
    """Variables with these dimensions and shapes, which are computed when the first of them is read.

    `whole` names the one that holds integers.
    """
    once = cache(compute)
    return {
        name: xr.Variable(
            dims, indexing.LazilyIndexedArray(_Deferred(once, name, shape, int if name == whole else float))
        )
        for name, (dims, shape) in layout.items()
    }


def _labelled(model: "Target", variables: dict[str, Any], **more: Any) -> xr.Dataset:
    design, found = model.design, xr.Dataset(variables)
    labels = design.coords | {"participant": model.data.names, "cell": cell_labels(design.cells, design.roles.factors)}
    coords = {dim: np.array(labels[dim], object) for dim in labels if dim in found.dims}
    return found.assign_coords({dim: np.arange(found.sizes[dim]) for dim in SAMPLE} | coords | more)


def _of_draws(model: "Target", draws: Draws) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
    """Each group value under its own name, by cell, and the fields of `Draws`."""
    values, has_cells = model.groups.in_cells(draws.coefficient), bool(model.design.roles.factors)
    reserved = {*Draws.dims(), *model.design.coords, "participant", "cell", *SAMPLE}
    variables = {
        f"{name}_" if name in reserved else name: (
            ((*SAMPLE, "cell"), values[name]) if has_cells else (SAMPLE, values[name][..., 0])
        )
        for name in dict.fromkeys(model.groups.rows["parameter"])
    }
    fields = {name: ((*SAMPLE, *dims), getattr(draws, name)) for name, dims in Draws.dims().items()}
    return variables | {name: (dims, array) for name, (dims, array) in fields.items() if array.size}


def _posterior(fit: "Sampled") -> xr.Dataset:
    variables, arrays = fit.additions.variables, fit.additions.arrays
    added = {name: ((*SAMPLE, *coords), arrays[name]) for name, coords in variables}
    labels = {dim: np.array(names, object) for _, coords in variables for dim, names in coords.items()}
    return _labelled(fit.model, _of_draws(fit.model, fit.draws) | added, **labels)


def stored_groups(fit: "Sampled") -> dict[str, xr.Dataset]:
    """The groups that a saved fit holds."""
    observed = {
        name: ("observation", column.to_numpy(None if name in ("trials", "rating", "step") else object))
        for name, column in fit.model.observed().items()
    }
    statistics = {"lp" if name == "logp" else name: (SAMPLE, array) for name, array in fit.statistics.items()}
    return {
        "posterior": _posterior(fit).assign_attrs(diagnostics=str(fit.convergence)),
        "sample_stats": _labelled(fit.model, statistics),
        "observed_data": xr.Dataset(observed),
    }


def _prior(fit: "Sampled", posterior: xr.Dataset) -> xr.Dataset:
    model = fit.model

    def prior() -> Arrays:
        draws = Draws.from_prior(model.design, _PRIOR_DRAWS, np.random.default_rng(fit.seed))
        return {name: array for name, (_, array) in _of_draws(model, draws[None]).items()}

    layout: Layout = {
        str(name): (tuple(map(str, array.dims)), (1, _PRIOR_DRAWS, *array.shape[2:]))
        for name, array in posterior.items()
        if name not in fit.additions.arrays
    }
    return _labelled(model, _deferred(prior, layout))


def _participants(fit: "Sampled") -> xr.Dataset:
    model, units = fit.model, fit.model.person_cells

    def natural() -> Arrays:
        values = model.family.natural(model.person_values(fit.draws, units))
        return values | {name: np.where(mask, np.nan, values[name]) for name, mask in model.undefined.items()}

    shape = (*SAMPLE, "person_cell"), (*fit.draws.coefficient.shape[:2], len(units))
    names = model.family.natural(np.zeros(len(model.family.elements)))
    people, cells = np.array(model.data.names, object)[model.data.person[units]], model.data.labelled(units)["cell"]
    labels = {"participant": ("person_cell", people), "cell": ("person_cell", cells.to_numpy(object))}
    return _labelled(model, _deferred(natural, dict.fromkeys(names, shape)), **labels)


def _by_trial(fit: "Sampled") -> dict[str, dict[str, xr.Variable]]:
    """`response` numbers the categories, and `response_rating` is on 0-1. Trials are sorted by unit and tree."""
    model, family, sample = fit.model, fit.model.family, fit.draws.coefficient.shape[:2]
    names, size = ["response", "response_rating"][: 1 + family.is_continuous], model.data.n_trials

    def owners(seen: Observations) -> np.ndarray:
        order = np.lexsort((family.tree_of[seen.category], seen.unit))
        return np.repeat(order, seen.trials[order].astype(int))

    def responses(seen: Observations) -> list[np.ndarray]:
        rows = owners(seen)
        return [column[rows] for column in (seen.category, rating_of(seen.value))[: len(names)]]

    def observed() -> Arrays:
        return dict(zip(names, responses(model.data.observations), strict=True))

    def log_likelihood() -> Arrays:
        logp = np.array([family.evaluate(model.data.observations, t)[0] for t in model.unit_values(fit.draws.flat())])
        return {"response": logp[:, owners(model.data.observations)].reshape(*sample, size)}

    def replicates() -> Arrays:
        rng = np.random.default_rng(fit.seed)
        drawn = zip(*(responses(model.replicate(t, rng)) for t in model.unit_values(fit.draws.flat())), strict=True)
        return {name: np.reshape(rows, (*sample, size)) for name, rows in zip(names, drawn, strict=True)}

    by_draw = (*SAMPLE, "trial"), (*sample, size)
    return {
        "observed_data": _deferred(observed, dict.fromkeys(names, (("trial",), (size,))), "response"),
        "log_likelihood": _deferred(log_likelihood, {"response": by_draw}),
        "posterior_predictive": _deferred(replicates, dict.fromkeys(names, by_draw), "response"),
    }


def to_datatree(fit: "Sampled") -> xr.DataTree:
    """The stored groups, and others that are computed only when they are read."""
    groups, by_trial = stored_groups(fit), _by_trial(fit)
    groups |= {"constant_data": groups["observed_data"], "observed_data": xr.Dataset(by_trial.pop("observed_data"))}
    groups |= {name: _labelled(fit.model, variables) for name, variables in by_trial.items()}
    prior = {} if fit.additions.has_potential else {"prior": _prior(fit, groups["posterior"])}
    return xr.DataTree.from_dict(groups | prior | {"participants": _participants(fit)})

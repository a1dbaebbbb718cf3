"""A family's kernel and simulator as a PyMC distribution."""

import hashlib
import inspect
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.base import Family, to_counts
from bayesmeta.numerics.cache import VERSION
from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.kernel import Kernel, Observations, evaluate
from bayesmeta.numerics.rounding import grid_of, rating_of, with_grid


class LogLikelihood(Op):
    """From t[unit, element], the kernel's constants and `Observations`: each unit's log-likelihood and its gradient."""

    __props__ = ("kernel",)

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def make_node(self, *inputs: Any) -> Apply:
        types = ("float64", "float64", "int64", "int64", "float64", "float64")
        cast = [pt.as_tensor(value).astype(dtype) for value, dtype in zip(inputs, types, strict=True)]
        return Apply(self, cast, [pt.dvector(), pt.dmatrix()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        t, constants, *arrays = (np.array(value, order="C") for value in inputs)
        data = Observations(*arrays)
        logp, outputs[1][0] = evaluate(self.kernel, constants, data, t)
        outputs[0][0] = np.bincount(data.unit, np.where(data.trials > 0, logp, 0) * data.trials, len(t))

    def infer_shape(self, *arguments: Any) -> Any:
        shape = arguments[-1][0]
        return [shape[:1], shape]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True, True]] + [[False, False]] * 5

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        if isinstance(cotangents[1].type, DisconnectedType):
            by_t = cotangents[0][:, None] * outputs[1]
        else:
            by_t = grad_not_implemented(self, 0, inputs[0], "The likelihood has first derivatives only.")
        return [by_t] + [DisconnectedType()() for _ in inputs[1:]]


@register_funcify_and_cache_key(LogLikelihood)
def _in_numba(op: LogLikelihood, node: Any = None, **options: Any) -> tuple[Any, str | None]:
    kernel = inline(op.kernel.function)

    @numba.njit
    def log_likelihood(t: Any, constants: Any, start: Any, category: Any, value: Any, trials: Any) -> Any:
        t, constants, category, value, trials = t.copy(), constants.copy(), category.copy(), value.copy(), trials.copy()
        logp, total, gradient = np.empty(len(category)), np.zeros(len(t)), np.zeros(t.shape)
        for unit in range(len(t)):
            a, b = start[unit], start[unit + 1]
            kernel(t[unit], category[a:b], value[a:b], trials[a:b], constants, logp[a:b], gradient[unit])
            for i in range(a, b):
                if trials[i] > 0:
                    total[unit] += trials[i] * logp[i]
        return total, gradient

    module = inspect.getmodule(op.kernel.written)
    if not getattr(module, "__file__", None):
        return log_likelihood, None
    source = VERSION + op.kernel.written.__qualname__ + inspect.getsource(module) + inspect.getsource(_in_numba)  # type: ignore[arg-type]
    return log_likelihood, hashlib.sha256(source.encode()).hexdigest()


def observe(family: Family, data: Dataset, t: Any) -> None:
    """Add `responses` to the current model.

    It holds counts by unit and category. Where ratings are continuous it holds each trial's category and
    rating on 0-1, sorted by unit, category, grid and rating; and its grid, if any rating is rounded. Its
    log-likelihood has a value for each of those rows.
    """
    op, trials = LogLikelihood(family.kernel), data.trials_by_tree(family.tree_of)
    units, categories = len(trials), len(family.categories)
    parts = ["category", "rating", "grid"][: 2 + bool(grid_of(data.observations.value).any())]

    def as_array(seen: Observations) -> np.ndarray:
        if not family.is_continuous:
            return to_counts(seen, categories)
        columns = [seen.category, rating_of(seen.value), grid_of(seen.value)][: len(parts)]
        return np.repeat(np.column_stack(columns), seen.trials.astype(int), axis=0)

    def logp(value: Any, t: Any) -> Any:
        if family.is_continuous:
            unit = np.repeat(np.arange(units), trials.sum(axis=1))
            coded = with_grid(value[:, 1], value[:, 2] if "grid" in parts else 0)
            return op(t[unit], family.constants, np.arange(len(unit) + 1), value[:, 0], coded, np.ones(len(unit)))[0]
        start, category = np.arange(units + 1) * categories, np.tile(np.arange(categories), units)
        return op(t, family.constants, start, category, np.zeros(len(category)), value.ravel())[0]

    def random(t: np.ndarray, rng: np.random.Generator, size: Any = None) -> np.ndarray:
        t = np.broadcast_to(t, (*(t.shape[:-2] if size is None else size), *t.shape[-2:]))
        exact = (family.simulate(own, trials, rng) for own in t.reshape(-1, *t.shape[-2:]))
        drawn = np.array([as_array(family.recorded(own, data.observations, rng)) for own in exact])
        return drawn.reshape(*t.shape[:-2], *drawn.shape[1:])

    observed, model = as_array(data.observations), pm.modelcontext(None)
    dims = ("trial", "part") if family.is_continuous else ("unit", "category")
    labels = {
        "trial": range(len(observed)),
        "part": parts,
        "category": [c.label for c in family.categories],
    }
    model.add_coords({dim: labels[dim] for dim in dims if dim in labels})
    signature = f"(u,p)->({observed.shape[0]},{observed.shape[1]})"
    pm.CustomDist("responses", t, logp=logp, random=random, signature=signature, observed=observed, dims=dims)

"""A family's kernel and simulator as a PyMC distribution."""

from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.graph import Apply
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.base import Family
from bayesmeta.numerics.jit import jit, private
from bayesmeta.numerics.kernel import Kernel, Observations, log_likelihood, to_counts
from bayesmeta.numerics.rounding import grid_of, rating_of, with_grid
from bayesmeta.posterior.stated.ops import CACHE_KEY, CompiledOp


@jit
def _by_unit(address: int, t: Any, constants: Any, start: Any, category: Any, value: Any, trials: Any) -> Any:
    data = Observations(start.copy(), category.copy(), value.copy(), trials.copy())
    logp, total, gradient = np.empty(len(category)), np.zeros(len(t)), np.empty(t.shape)
    log_likelihood(address, constants.copy(), data, 0, t.copy(), logp, gradient)
    for unit in range(len(t)):
        for i in range(start[unit], start[unit + 1]):
            total[unit] += trials[i] * logp[i] if trials[i] > 0 else 0.0
    return total, gradient


class LogLikelihood(CompiledOp):
    """From t[unit, element], the kernel's constants and `Observations`: each unit's log-likelihood and its gradient."""

    __props__ = ("kernel", "shapes")

    def __init__(self, kernel: Kernel, units: int, elements: int) -> None:
        super().__init__((units,), (units, elements))
        self.kernel = kernel

    def make_node(self, *inputs: Any) -> Apply:
        types = ("float64", "float64", "int64", "int64", "float64", "float64")
        return super().make_node(
            *(pt.as_tensor(value).astype(dtype) for value, dtype in zip(inputs, types, strict=True))
        )

    def function(self, *inputs: np.ndarray) -> Any:
        return _by_unit(self.kernel.address, *inputs)

    def by_first(self, inputs: Any, outputs: Any, cotangent: Any) -> Any:
        return cotangent[:, None] * outputs[1]


@intrinsic(prefer_literal=True)
def _address_of(context: Any, symbol: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.VoidType(), []), symbol.literal_value
        )
        return builder.ptrtoint(function, cgutils.intp_t)

    return numba.int64(symbol), generate


@register_funcify_and_cache_key(LogLikelihood)
def _in_numba(op: LogLikelihood, node: Any = None, **options: Any) -> tuple[Any, str]:
    """The kernel is not compiled again. It is found by a name, which is the same in every process."""
    symbol = f"bayesmeta_kernel_{op.kernel.fingerprint}"
    binding.add_symbol(symbol, op.kernel.address)

    @private
    def by_unit(t: Any, constants: Any, start: Any, category: Any, value: Any, trials: Any) -> Any:
        return _by_unit(_address_of(symbol), t, constants, start, category, value, trials)

    return by_unit, symbol + CACHE_KEY


def observe(family: Family, data: Dataset, t: Any) -> None:
    """Add `responses` to the current model.

    It holds counts by unit and category. Where ratings are continuous it holds each trial's category and
    rating on 0-1, sorted by unit, category, grid and rating; and its grid, if any rating is rounded. Its
    log-likelihood has a value for each of those rows.
    """
    trials = data.trials_by_tree(family.tree_of)
    units, categories = len(trials), len(family.categories)
    op = LogLikelihood(family.kernel, int(trials.sum()) if family.is_continuous else units, len(family.elements))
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
        exact = (family.simulate(draw, trials, rng) for draw in t.reshape(-1, *t.shape[-2:]))
        drawn = np.array([as_array(family.recording.recorded(seen, data.observations, rng)) for seen in exact])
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

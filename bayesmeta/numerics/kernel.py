"""A family's log-likelihood as a compiled function that everything else calls by its address.

A kernel describes one unit, which is one participant under one set of parameter values::

    def kernel(t, category, value, count, constants, logp, gradient) -> None

`t` holds the parameters on their link scales. Observation i is `count[i]` trials in `category[i]`, with
rating `value[i]` where ratings are continuous; observations are sorted by category, then value. The kernel
writes one trial's log probability to `logp[i]`, and adds the gradient of sum(count * logp) to `gradient`.
A kernel without that last argument gets its gradient by differences, at two more calls per parameter.

Because the hierarchy and the optimiser take an address, they are compiled once for all families and sizes.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

from bayesmeta.numerics.cache import cache_for
from bayesmeta.numerics.jit import callback, inline, jit

_FLOATS, _INTEGERS = types.float64[::1], types.int64[::1]
_ARGUMENTS = (_FLOATS, _INTEGERS, _FLOATS, _FLOATS, _FLOATS, _FLOATS, _FLOATS)
# The step at which a central difference loses about as much to rounding as to curvature.
_STEP = 1e-5


def _with_differences(values_only: Callable[..., None]) -> Callable[..., None]:
    values = njit(error_model="numpy")(values_only)

    def kernel(t: Any, category: Any, value: Any, count: Any, constants: Any, logp: Any, gradient: Any) -> None:
        moved, above = t.copy(), np.empty(len(logp))
        for p in range(len(t)):
            moved[p] = t[p] + _STEP
            values(moved, category, value, count, constants, above)
            moved[p] = t[p] - _STEP
            values(moved, category, value, count, constants, logp)
            moved[p] = t[p]
            for i in range(len(logp)):
                if count[i] > 0:
                    gradient[p] += count[i] * (above[i] - logp[i]) / (2 * _STEP)
        values(t, category, value, count, constants, logp)

    return kernel


class Kernel:
    """Decorator that makes a function a kernel. It is compiled when it is first needed.

    `written` is the function as it was given, and `function` always has a gradient.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.written, self._cache = function, cache_for(function)
        self.has_gradient = function.__code__.co_argcount == len(_ARGUMENTS)
        self.function = function if self.has_gradient else _with_differences(function)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Kernel, (self.written,)

    @cached_property
    def _compiled(self) -> Any:
        return callback(types.void(*_ARGUMENTS), self.function, self._cache)

    @property
    def address(self) -> int:
        return int(self._compiled.address)


class Observations(NamedTuple):
    """Unit u owns the observations from `start[u]` up to `start[u + 1]`."""

    start: np.ndarray
    category: np.ndarray
    value: np.ndarray
    trials: np.ndarray

    @property
    def unit(self) -> np.ndarray:
        """The unit of each observation."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))

    def take(self, units: np.ndarray) -> "Observations":
        """The observations of these units, in this order. A unit may be repeated."""
        sizes = np.diff(self.start)[units]
        start = np.concatenate([[0], np.cumsum(sizes)])
        rows = np.arange(start[-1]) + np.repeat(self.start[units] - start[:-1], sizes)
        return Observations(start, self.category[rows], self.value[rows], self.trials[rows])


def gather(
    units: int, unit: np.ndarray, category: np.ndarray, value: np.ndarray, trials: np.ndarray
) -> tuple[Observations, np.ndarray]:
    """Sort and merge rows into observations. Also returns the observation that each row went to."""
    order = np.lexsort((value, category, unit))
    unit, category, value = unit[order], category[order], value[order]
    new = np.ones(len(order), bool)
    new[1:] = (np.diff(unit) != 0) | (np.diff(category) != 0) | (np.diff(value) != 0)
    owner = np.empty(len(order), np.int64)
    owner[order] = np.cumsum(new) - 1
    start = np.searchsorted(unit[new], np.arange(units + 1))
    merged = np.bincount(owner, trials).astype(float)
    return Observations(start, category[new].astype(np.int64), value[new].astype(float), merged), owner


@inline
def among(category: np.ndarray, low: int, size: int) -> tuple[int, int]:
    """Where the observations in so many categories, from `low` on, start and stop."""
    first = 0
    while first < len(category) and category[first] < low:
        first += 1
    last = first
    while last < len(category) and category[last] < low + size:
        last += 1
    return first, last


@intrinsic
def _call(context: Any, address: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(context.get_value_type(types.void), [context.get_value_type(a) for a in _ARGUMENTS])
        arrays = [
            context.make_array(a)(context, builder, builder.extract_value(values[1], i))
            for i, a in enumerate(_ARGUMENTS)
        ]
        # They are lent without an owner, which spares the kernel from counting references.
        for array in arrays:
            array.meminfo = array.meminfo.type(None)
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), [array._getvalue() for array in arrays])
        return context.get_dummy_value()

    return types.void(types.int64, types.Tuple(_ARGUMENTS)), generate


@inline
def unit_log_likelihood(
    address: int,
    constants: np.ndarray,
    data: Observations,
    unit: int,
    t: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """One unit's log-likelihood. Overwrites its stretch of `logp`, and `gradient`."""
    first, last = data.start[unit], data.start[unit + 1]
    for p in range(len(gradient)):
        gradient[p] = 0.0
    trials, own = data.trials[first:last], logp[first:last]
    _call(address, (t, data.category[first:last], data.value[first:last], trials, constants, own, gradient))
    total = 0.0
    for i in range(last - first):
        total += trials[i] * own[i]
    return total


@jit
def _evaluate(
    address: int, constants: np.ndarray, data: Observations, t: np.ndarray, logp: np.ndarray, gradient: np.ndarray
) -> None:
    for draw in range(t.shape[0]):
        for unit in range(t.shape[1]):
            unit_log_likelihood(address, constants, data, unit, t[draw, unit], logp[draw], gradient[draw, unit])


def evaluate(kernel: Kernel, constants: np.ndarray, data: Observations, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For t[..., unit, parameter]: logp[..., observation], and the gradient of each unit's log-likelihood."""
    if t.shape[-2] != len(data.start) - 1:
        raise ValueError(f"expected parameters for {len(data.start) - 1} units, not {t.shape[-2]}")
    flat = np.array(t, dtype=float, order="C").reshape(int(np.prod(t.shape[:-2])), *t.shape[-2:])
    logp, gradient = np.empty((len(flat), len(data.category))), np.empty_like(flat)
    _evaluate(kernel.address, constants, data, flat, logp, gradient)
    return logp.reshape(*t.shape[:-2], len(data.category)), gradient.reshape(t.shape)

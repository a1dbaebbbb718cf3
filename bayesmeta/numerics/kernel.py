"""A family's log-likelihood as a compiled function that everything else calls by its address.

A kernel describes one unit, which is one participant under one set of parameter values::

    def kernel(t, category, value, count, constants, logp, gradient) -> None

`t` holds the parameters on their link scales. Observation i is `count[i]` trials in `category[i]`, with
rating `value[i]` where ratings are continuous; observations are sorted by category, then value. The kernel
writes one trial's log probability to `logp[i]`, and adds the gradient of sum(count * logp) to `gradient`.
A kernel without that last argument gets its gradient by differences, at two more calls per parameter.

Callers pass many units at a time. A `BatchKernel` is written for that, so that it can vectorise across them::

    def kernel(t, start, category, value, count, constants, logp, gradient) -> None

Its `t` and `gradient` have a row per unit, and unit u owns the observations from `start[u]` up to `start[u + 1]`.

Because the hierarchy and the optimiser take an address, they are compiled once for all families and sizes.
"""

import uuid
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types

from bayesmeta.numerics.arrays import Floats, Integers
from bayesmeta.numerics.cache import cache_for
from bayesmeta.numerics.jit import callback, inline, jit, private
from bayesmeta.numerics.memory import call_at, view

_ROW, _ROWS, _INTEGERS = types.float64[::1], types.float64[:, ::1], types.int64[::1]
SIGNATURE = types.float64(_ROWS, _INTEGERS, _INTEGERS, _ROW, _ROW, _ROW, _ROW, _ROWS)
# The step at which a central difference loses about as much to rounding as to curvature.
_STEP = 1e-5


def _with_differences(values_only: Callable[..., None]) -> Callable[..., None]:
    values = private(values_only)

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


def _for_each_unit(function: Callable[..., None]) -> Callable[..., float]:
    one = private(function)

    def kernel(
        t: Any, start: Any, category: Any, value: Any, count: Any, constants: Any, logp: Any, gradient: Any
    ) -> float:
        for unit in range(len(t)):
            a, b = start[unit], start[unit + 1]
            one(t[unit], category[a:b], value[a:b], count[a:b], constants, logp[a:b], gradient[unit])
        return 0.0

    return kernel


class Kernel:
    """Decorator that makes a function a kernel. It is compiled when it is first needed."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.written, self._cache = function, cache_for(function)
        self.has_gradient = function.__code__.co_argcount > 6

    def _for_many_units(self) -> Callable[..., float]:
        return _for_each_unit(self.written if self.has_gradient else _with_differences(self.written))

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), (self.written,)

    @cached_property
    def _compiled(self) -> Any:
        return callback(SIGNATURE, self._for_many_units(), self._cache)

    @property
    def address(self) -> int:
        return int(self._compiled.address)

    @cached_property
    def fingerprint(self) -> str:
        """The same for the same code in any process. It is random if the code has no file."""
        return getattr(self._cache, "fingerprint", None) or uuid.uuid4().hex


class BatchKernel(Kernel):
    """The same for a function that takes many units, and returns 0."""

    def _for_many_units(self) -> Callable[..., float]:
        return self.written


class Observations(NamedTuple):
    """Unit u owns the observations from `start[u]` up to `start[u + 1]`."""

    start: Integers
    category: Integers
    value: Floats
    trials: Floats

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


def from_counts(counts: np.ndarray) -> Observations:
    """Observations from counts[unit, category]."""
    unit, category = np.nonzero(counts)
    start, trials = np.searchsorted(unit, np.arange(len(counts) + 1)), counts[unit, category].astype(float)
    return Observations(start, np.ascontiguousarray(category, np.int64), np.zeros(len(unit)), trials)


def to_counts(data: Observations, categories: int) -> np.ndarray:
    """counts[unit, category], whatever the values."""
    units = len(data.start) - 1
    return np.bincount(data.unit * categories + data.category, data.trials, units * categories).reshape(units, -1)


@inline
def log_likelihood(
    address: int,
    constants: np.ndarray,
    data: Observations,
    first: int,
    t: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> float:
    """That of the units from `first` on, at t[unit, element]. Overwrites `gradient`, and their stretch of `logp`."""
    start, flat = data.start[first : first + len(t) + 1], view(gradient, 0, (gradient.size,))
    for i in range(len(flat)):
        flat[i] = 0.0
    call_at(address, (t, start, data.category, data.value, data.trials, constants, logp, gradient))
    trials, written, total = data.trials[start[0] : start[-1]], logp[start[0] : start[-1]], 0.0
    for i in range(len(trials)):
        total += trials[i] * written[i]
    return total


@jit
def _evaluate(
    address: int, constants: np.ndarray, data: Observations, t: np.ndarray, logp: np.ndarray, gradient: np.ndarray
) -> None:
    for draw in range(len(t)):
        log_likelihood(address, constants, data, 0, t[draw], logp[draw], gradient[draw])


def evaluate(kernel: Kernel, constants: np.ndarray, data: Observations, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For t[..., unit, parameter]: logp[..., observation], and the gradient of each unit's log-likelihood."""
    if t.shape[-2] != len(data.start) - 1:
        raise ValueError(f"expected parameters for {len(data.start) - 1} units, not {t.shape[-2]}")
    flat = np.array(t, dtype=float, order="C").reshape(int(np.prod(t.shape[:-2])), *t.shape[-2:])
    logp, gradient = np.empty((len(flat), len(data.category))), np.empty_like(flat)
    _evaluate(kernel.address, constants, data, flat, logp, gradient)
    return logp.reshape(*t.shape[:-2], len(data.category)), gradient.reshape(t.shape)

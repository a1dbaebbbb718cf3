"""The log posterior as a C function, which a sampler calls by its address, free of Python's lock.

It receives a `Posterior` as one block of memory: each array as its address and shape, each number as itself.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayesmeta.numerics.arrays import numba_type
from bayesmeta.numerics.jit import callback
from bayesmeta.numerics.memory import array_at, view
from bayesmeta.posterior import orbit
from bayesmeta.posterior.compiled.density import log_posterior, work_layout
from bayesmeta.posterior.compiled.inputs import Posterior
from bayesmeta.posterior.density import Density

_ARGUMENTS = types.Tuple([numba_type(Posterior), types.float64[::1]])


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for part in value:
            yield from _words(part)
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape)
    else:
        yield int(np.array(value).view(np.int64))


@intrinsic
def _unpack(context: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, position = builder.inttoptr(values[0], cgutils.intp_t.as_pointer()), iter(range(1000))

        def word() -> Any:
            return builder.load(cgutils.gep(builder, words, next(position)))

        def build(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [build(part) for part in kind])
            if not isinstance(kind, types.Array):
                return builder.bitcast(word(), context.get_value_type(kind))
            data = builder.inttoptr(word(), cgutils.voidptr_t)
            return array_at(context, builder, kind, data, [word() for _ in range(kind.ndim)])

        return build(_ARGUMENTS)

    return _ARGUMENTS(types.int64), generate


def _evaluate(block: int, size: int, point: Any, out: Any) -> float:
    """A negative size asks for the natural values."""
    model, work = _unpack(block)
    return log_posterior(model, view(point, 0, (abs(size),)), size < 0, work, view(out, 0, (abs(size),)))


@cache
def _compiled() -> Any:
    floats = types.CPointer(types.float64)
    return callback(types.float64(types.int64, types.int64, floats, floats), _evaluate)


def compile_sampler() -> None:
    """Put all that a fit compiles, but for its kernel, in the cache."""
    _compiled()
    orbit.compiled()


class CompiledDensity(Density):
    """`order` takes the natural values from the places of their coordinates to those in a draw's vector."""

    def __init__(self, posterior: Posterior, order: np.ndarray) -> None:
        self._arguments, self._order = (posterior, np.empty(work_layout(posterior)[-1])), order
        if numba.typeof(self._arguments) != _ARGUMENTS:
            raise TypeError(f"expected {_ARGUMENTS}, not {numba.typeof(self._arguments)}")
        self._block = np.array(list(_words(self._arguments)), np.int64)
        super().__init__(_compiled().address, self._block.ctypes.data)

    @property
    def work(self) -> np.ndarray:
        """What the last call left there."""
        return self._arguments[1]

    def natural(self, point: np.ndarray) -> np.ndarray:
        out = np.empty(len(point))
        self.function(self.context, -len(point), point.ctypes.data, out.ctypes.data)
        return out[self._order]

"""The log posterior as the C functions that nutpie calls from its own threads, free of Python's lock.

They receive a `Posterior` as one block of memory: each array as its address and shape, each number as itself.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayesmeta.numerics.covariance import CovariancePrior
from bayesmeta.numerics.jit import callback
from bayesmeta.numerics.kernel import Observations
from bayesmeta.numerics.memory import array_at
from bayesmeta.numerics.posterior import log_posterior
from bayesmeta.numerics.posterior_inputs import Coefficients, Items, Posterior, Predictors, Sites
from bayesmeta.numerics.steep_likelihood import Walls

_F1, _F2, _F3 = (types.Array(types.float64, rank, "C") for rank in (1, 2, 3))
_I1, _I2 = types.int64[::1], types.int64[:, ::1]
_POSTERIOR = types.NamedTuple(
    [
        types.int64,
        _F1,
        types.NamedTuple([_I1, _I1, _F1, _F1], Observations),
        types.NamedTuple([_I1, _I1, _F2, _I2, _I1, _I1, _F1], Predictors),
        types.NamedTuple([_F1, _F1, _F1, _F2, _F2, _F1, _F1], Coefficients),
        types.NamedTuple([_I1, _I2, _F1, _F1, types.float64, _F3], CovariancePrior),
        types.NamedTuple([_F1, _F3, _I1, _I1, _F1], Items),
        types.NamedTuple([_F3, _F3, _F2], Sites),
        types.NamedTuple([_I1, _I1, _I1, _F1, _F1], Walls),
    ],
    Posterior,
)


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple):
        for part in value:
            yield from _words(part)
    elif isinstance(value, np.ndarray):
        yield from (value.ctypes.data, *value.shape)
    else:
        yield int(np.array(value).view(np.int64))


def pack(model: Posterior) -> np.ndarray:
    """The block that stands for a model. It is valid for as long as the model lives."""
    if numba.typeof(model) != _POSTERIOR:
        raise TypeError(f"expected {_POSTERIOR}, not {numba.typeof(model)}")
    return np.array(list(_words(model)), np.int64)


@intrinsic
def _unpack(context: Any, block: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words, position = builder.bitcast(values[0], cgutils.intp_t.as_pointer()), iter(range(1000))

        def word() -> Any:
            return builder.load(cgutils.gep(builder, words, next(position)))

        def build(kind: Any) -> Any:
            if isinstance(kind, types.BaseTuple):
                return context.make_tuple(builder, kind, [build(part) for part in kind])
            if not isinstance(kind, types.Array):
                return builder.bitcast(word(), context.get_value_type(kind))
            data = builder.inttoptr(word(), cgutils.voidptr_t)
            return array_at(context, builder, kind, data, [word() for _ in range(kind.ndim)])

        return build(_POSTERIOR)

    return _POSTERIOR(types.voidptr), generate


def _density(size: int, point: Any, gradient: Any, value: Any, block: Any) -> int:
    out = numba.carray(gradient, (np.int64(size),))
    total = log_posterior(_unpack(block), numba.carray(point, (np.int64(size),)), size == 0, out)
    value[0] = total
    for i in range(len(out)):
        total += out[i]
    return 0 if math.isfinite(total) else 3


def _draw(size: int, drawn: int, point: Any, out: Any, block: Any) -> int:
    shape = (np.int64(size),)
    log_posterior(_unpack(block), numba.carray(point, shape), size > 0, numba.carray(out, shape))
    return 0


@cache
def compiled() -> tuple[Any, Any]:
    """The callbacks for the density and for a draw."""
    floats = types.CPointer(types.float64)
    return (
        callback(types.int64(types.uint64, floats, floats, floats, types.voidptr), _density),
        callback(types.int64(types.uint64, types.uint64, floats, floats, types.voidptr), _draw),
    )

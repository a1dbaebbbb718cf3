"""Eight numbers that compiled code treats as one, so that the processor's vector units work on all at once.

Lanes take + - * /, `abs`, `np.floor` and `np.sqrt`, and mix with numbers. The compiler vectorises long loops
by itself, but not the short ones over a participant's traits or ratings. Everything here is for compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model

from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.memory import array_at

LANES = 8
#: Each lane's number, for `load`.
COUNTING = np.arange(float(LANES))
#: In annotations: lanes, or wherever it makes sense one number.
Lanes = Any

_VECTOR, _INDICES = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: Any, name: str, returned: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(returned, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))


def _operation(emit: Callable[..., Any], kinds: tuple[Any, ...]) -> tuple[Any, Callable[..., Any]]:
    """The signature and the code of an operation on numbers, or on lanes if any argument is."""
    result = _LANES if _LANES in kinds else types.float64

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        spread = [_repeated(builder, v) if result == _LANES and v.type != _VECTOR else v for v in values]
        return emit(builder, *spread)

    return result(*(kind if kind == _LANES else types.float64 for kind in kinds)), generate


def _define(emit: Callable[..., Any], *functions: Any) -> None:
    """Extend existing functions of one or two numbers to lanes."""
    one, two = [(_LANES,)], [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]

    class Template(AbstractTemplate):
        def generic(self, kinds: tuple[Any, ...], keywords: Any) -> Any:
            return _operation(emit, kinds)[0] if _LANES in kinds else None

    for function in functions:
        infer_global(function)(Template)
        for kinds in one if len(functions) == 1 else two:
            lower_builtin(function, *kinds)(_operation(emit, kinds)[1])


_define(ir.IRBuilder.fadd, operator.add, operator.iadd)
_define(ir.IRBuilder.fsub, operator.sub, operator.isub)
_define(ir.IRBuilder.fmul, operator.mul, operator.imul)
_define(ir.IRBuilder.fdiv, operator.truediv, operator.itruediv)
_define(ir.IRBuilder.fneg, operator.neg)
_define(lambda builder, x: _call(builder, "fabs.v8f64", _VECTOR, x), abs)
_define(lambda builder, x: _call(builder, "floor.v8f64", _VECTOR, x), np.floor)
_define(lambda builder, x: _call(builder, "sqrt.v8f64", _VECTOR, x), np.sqrt)


@intrinsic
def repeat(context: Any, number: Any) -> Any:
    """The number in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, values: _repeated(builder, values[0])


@intrinsic
def total_of(context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fadd.v8f64", ir.DoubleType(), ir.DoubleType()(0), values[0])

    return types.float64(_LANES), generate


@intrinsic
def largest_of(context: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "vector.reduce.fmax.v8f64", ir.DoubleType(), values[0])

    return types.float64(_LANES), generate


@intrinsic
def clipped(context: Any, value: Any, limit: Any) -> Any:
    """The value, held between minus and plus the limit."""

    def emit(builder: Any, x: Any, limit: Any) -> Any:
        held = builder.select(builder.fcmp_ordered("<", limit, x), limit, x)
        return builder.select(builder.fcmp_ordered("<", x, builder.fneg(limit)), builder.fneg(limit), held)

    return _operation(emit, (value, limit))


@intrinsic
def if_less(context: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return _operation(emit, (left, right, then, otherwise))


def _like(value: Any, number: float) -> Any:
    """A constant with as many lanes as the value."""
    kind = ir.DoubleType() if isinstance(number, float) else ir.IntType(64)
    return ir.VectorType(kind, LANES)([number] * LANES) if value.type == _VECTOR else kind(number)


@intrinsic
def two_to(context: Any, power: Any) -> Any:
    """2 to a whole power, from -1022 to 1023. Adding 2⁵² leaves the power in the lowest bits."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(builder.fadd(x, _like(x, 2.0**52 + 1023)), _like(x, 0).type)
        return builder.bitcast(builder.shl(bits, _like(x, 52)), x.type)

    return _operation(emit, (power,))


@intrinsic
def exponent(context: Any, positive: Any) -> Any:
    """The base-2 logarithm, rounded down."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.lshr(builder.bitcast(x, _like(x, 0).type), _like(x, 52))
        return builder.sitofp(builder.sub(bits, _like(x, 1023)), x.type)

    return _operation(emit, (positive,))


def _stretch(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """The address of array[start], its alignment, and a mask of the lanes that lie within the array."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    inside = builder.icmp_signed(
        "<", _INDICES(list(range(LANES))), _repeated(builder, builder.sub(array.nitems, values[1]))
    )
    return builder.bitcast(builder.gep(array.data, [values[1]]), _VECTOR.as_pointer()), cgutils.int32_t(8), inside


def _is_row(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float64, 1, "C")


@intrinsic
def load(context: Any, array: Any, start: Any) -> Any:
    """The lanes from array[start] on, with ones beyond its end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _stretch(context, builder, signature, values)
        return _call(builder, "masked.load.v8f64.p0", _VECTOR, *place, _VECTOR([1.0] * LANES))

    return (_LANES(array, types.int64), generate) if _is_row(array) else None


@intrinsic
def store(context: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write the lanes from array[start] on, as far as its end."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _stretch(context, builder, signature, values)
        # A masked store is many times slower on some processors.
        with builder.if_else(builder.extract_element(place[2], cgutils.int32_t(LANES - 1))) as (whole, partial):
            with whole:
                builder.store(values[2], place[0], align=8)
            with partial:
                _call(builder, "masked.store.v8f64.p0", ir.VoidType(), values[2], *place)
        return context.get_dummy_value()

    return (types.void(array, types.int64, _LANES), generate) if _is_row(array) else None


@intrinsic
def as_lanes(context: Any, array: Any) -> Any:
    """A view of a contiguous array whose last axis, a multiple of eight long, is cut into lanes."""
    view = types.Array(_LANES, array.ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        *shape, last = cgutils.unpack_tuple(builder, whole.shape)
        if context.enable_nrt:
            context.nrt.incref(builder, array, values[0])
        return array_at(
            context, builder, view, whole.data, [*shape, builder.udiv(last, last.type(LANES))], whole.meminfo
        )

    return (view(array), generate) if array.layout == "C" else None


@register_jitable
def whole_lanes(size: Any) -> Any:
    """A size rounded up to a multiple of eight. This one serves Python too."""
    return size + -size % LANES


@inline
def present(size: int, batch: int) -> Lanes:
    """1 in the lanes of this batch that hold one of `size` values, and 0 in the rest."""
    return if_less(load(COUNTING, 0), float(size - batch * LANES), 1.0, 0.0)

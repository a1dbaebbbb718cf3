"""Arrays and functions in compiled code, at addresses that numba does not manage."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array


def array_at(context: Any, builder: Any, kind: Any, address: Any, shape: list[Any], owner: Any = None) -> Any:
    """The code for a contiguous array of this kind at an address."""
    array, size = context.make_array(kind)(context, builder), context.get_abi_sizeof(context.get_data_type(kind.dtype))
    strides = [cgutils.intp_t(size)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(address, array.data.type)
    populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=owner)
    return array._getvalue()


@intrinsic
def scratch(context: Any, rows: Any, length: Any) -> Any:
    """`np.zeros((rows, length))` on the stack: nearly free, but only for small arrays that stay in the function."""
    kind = types.float64[:, ::1]

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = builder.mul(*values)
        address = builder.alloca(ir.DoubleType(), size)
        cgutils.memset(builder, address, builder.mul(size, size.type(8)), 0)
        return array_at(context, builder, kind, address, list(values))

    return kind(types.int64, types.int64), generate


@intrinsic
def view(context: Any, flat: Any, start: Any, shape: Any) -> Any:
    """The numbers from flat[start] on, in this shape. `flat` may be a pointer, and must outlive the view."""
    kind = types.Array(flat.dtype, len(shape), "C", aligned=getattr(flat, "aligned", True))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = (
            context.make_array(flat)(context, builder, values[0]).data if isinstance(flat, types.Array) else values[0]
        )
        return array_at(
            context, builder, kind, builder.gep(first, [values[1]]), cgutils.unpack_tuple(builder, values[2])
        )

    return kind(flat, types.int64, types.UniTuple(types.int64, len(shape))), generate


@intrinsic
def call_at(context: Any, address: Any, arguments: Any) -> Any:
    """Call the `callback` at an address, which returns a number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1])
        for place, kind in enumerate(arguments):
            if isinstance(kind, types.Array):
                # It is lent without an owner, which spares the callee from counting references.
                array = context.make_array(kind)(context, builder, given[place])
                array.meminfo = array.meminfo.type(None)
                given[place] = array._getvalue()
        function = ir.FunctionType(ir.DoubleType(), [value.type for value in given])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), given)

    return types.float64(types.int64, arguments), generate

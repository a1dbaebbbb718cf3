"""Arrays in compiled code over memory that numba did not allocate."""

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

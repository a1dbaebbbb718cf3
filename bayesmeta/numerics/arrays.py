"""Annotations for the fields of records that compiled code takes. They state each contiguous array's type and rank."""

from typing import Annotated, Any, get_type_hints

import numpy as np
from numba import types

Floats = Annotated[np.ndarray, types.float64[::1]]
Matrix = Annotated[np.ndarray, types.float64[:, ::1]]
Matrices = Annotated[np.ndarray, types.float64[:, :, ::1]]
Integers = Annotated[np.ndarray, types.int64[::1]]
#: Unsigned indices are not checked for counting from the end.
Indices = Annotated[np.ndarray, types.uint32[::1]]


def numba_type(annotation: Any) -> Any:
    """Of `int`, one of the above, or a named tuple of such."""
    if annotation is int:
        return types.int64
    if hasattr(annotation, "__metadata__"):
        return annotation.__metadata__[0]
    fields = get_type_hints(annotation, include_extras=True).values()
    return types.BaseTuple.from_types(list(map(numba_type, fields)), annotation)

"""What a sampler needs of a posterior, in either of its forms."""

import ctypes
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

#: From a context, the size of a point, and the addresses of the point and of room for its gradient: the log density.
FUNCTION = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)


class Density(ABC):
    """A C function and its context. It may have memory to work in, so each thread needs its own."""

    def __init__(self, address: int, context: int = 0) -> None:
        self.address, self.context, self.function = address, context, FUNCTION(address)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The log density up to a constant, and its gradient."""
        gradient = np.empty(len(point))
        return self.function(self.context, len(point), point.ctypes.data, gradient.ctypes.data), gradient

    @abstractmethod
    def natural(self, point: np.ndarray) -> np.ndarray:
        """The draw's vector at a point."""


class Space(NamedTuple):
    """A maker of densities; and the `centre` and `scatter` of the posterior in their coordinates, roughly.

    The first `shared` coordinates are those of the whole group, and not of one participant or item. Tuning
    takes `patience` times as long as usual.
    """

    density: Callable[[], Density]
    centre: np.ndarray
    scatter: np.ndarray
    shared: int
    patience: int = 1

"""The few operations that the hierarchy is stated in.

PyTensor compiles each of a graph's operations separately, and its linear algebra most slowly. These few plain loops
take the place of most of them.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from scipy import sparse

from bayesmeta.numerics.cache import VERSION
from bayesmeta.numerics.interpolation import tabulated
from bayesmeta.numerics.jit import jit

_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
#: PyTensor's cache does not look at an operation's code.
CACHE_KEY = VERSION + hashlib.sha256(_SOURCE).hexdigest()


class CompiledOp(Op):
    """A compiled `function` of arrays, with a gradient by its first input alone. `shapes` are those of its outputs."""

    __props__: tuple[str, ...] = ("shapes",)
    function: Callable[..., Any]

    def __init__(self, *shapes: tuple[int, ...]) -> None:
        self.shapes = shapes

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(
            self, list(map(pt.as_tensor, inputs)), [pt.tensor(dtype="float64", shape=shape) for shape in self.shapes]
        )

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        found = self.function(*map(np.array, inputs))
        for output, value in zip(outputs, found if len(outputs) > 1 else [found], strict=True):
            output[0] = value

    def infer_shape(self, *arguments: Any) -> Any:
        return list(self.shapes)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place == 0] * len(node.outputs) for place in range(len(node.inputs))]

    def by_first(self, inputs: Any, outputs: Any, cotangent: Any) -> Any:
        """The gradient by the first input, from that by the first output."""
        return grad_not_implemented(self, 0, inputs[0], "The model has first derivatives only.")

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        is_first_order = all(isinstance(other.type, DisconnectedType) for other in cotangents[1:])
        gradient = (type(self) if is_first_order else CompiledOp).by_first(self, inputs, outputs, cotangents[0])
        return [gradient, *(DisconnectedType()() for _ in inputs[1:])]


@register_funcify_and_cache_key(CompiledOp)
def _in_numba(op: CompiledOp, node: Any = None, **options: Any) -> tuple[Any, str]:
    return op.function, type(op).__name__ + CACHE_KEY


class _SparseProduct(CompiledOp):
    @staticmethod
    @jit
    def function(
        x: np.ndarray, row: np.ndarray, column: np.ndarray, weight: np.ndarray, offset: np.ndarray
    ) -> np.ndarray:
        out = np.empty(offset.shape)
        for i in range(out.size):
            out.flat[i] = offset.flat[i]
        for i in range(len(row)):
            out.flat[row[i]] += weight[i] * x.flat[column[i]]
        return out

    def by_first(self, inputs: Any, outputs: Any, cotangent: Any) -> Any:
        x, row, column, weight, _ = inputs
        return _SparseProduct(x.type.shape)(cotangent, column, row, weight, np.zeros(x.type.shape))


def affine(offset: np.ndarray, matrix: sparse.sparray, x: Any, shape: tuple[int, ...] | None = None) -> Any:
    """offset + matrix @ x, where the matrix takes both flattened. `shape` is that of x, unless it is a vector."""
    entries, x = matrix.tocoo(), pt.specify_shape(x, shape or matrix.shape[1:])
    return _SparseProduct(offset.shape)(
        x, entries.row.astype(int), entries.col.astype(int), entries.data * 1.0, offset * 1.0
    )


def placing(places: np.ndarray, size: int) -> sparse.coo_array:
    """The matrix that puts each value of a vector at its place in a longer one."""
    return sparse.coo_array((np.ones(len(places)), (places, np.arange(len(places)))), (size, len(places)))


class _InverseRoot(CompiledOp):
    @staticmethod
    @jit
    def function(matrices: np.ndarray) -> np.ndarray:
        out, factor = np.zeros(matrices.shape), np.zeros(matrices.shape[1:])
        for n in range(len(out)):
            for i in range(len(factor)):
                out[n, i, i] = 1.0
                for j in range(i + 1):
                    rest = matrices[n, i, j]
                    for k in range(j):
                        rest -= factor[i, k] * factor[j, k]
                    factor[i, j] = np.sqrt(rest) if i == j else rest / factor[j, j]
                for k in range(i + 1):
                    for j in range(k, i):
                        out[n, i, k] -= factor[i, j] * out[n, j, k]
                    out[n, i, k] /= factor[i, i]
        return out

    def by_first(self, inputs: Any, outputs: Any, cotangent: Any) -> Any:
        root, size = outputs[0], self.shapes[0][1]
        inner = product(pt.specify_shape(cotangent, self.shapes[0]), root, flip_right=True) * (
            np.eye(size) / 2 - np.tri(size)
        )
        half = product(root, product(inner, root), flip_left=True)
        return (half + half.mT) / 2


def inverse_root(matrices: Any) -> Any:
    """For matrices[n, k, k] = L Lᵀ: the lower triangular L⁻¹. It is NaN unless they are positive definite."""
    return _InverseRoot(matrices.type.shape)(matrices)


class _Product(CompiledOp):
    @staticmethod
    @jit
    def function(left: np.ndarray, right: np.ndarray, flips: np.ndarray) -> np.ndarray:
        rows, inner = left.shape[1 + flips[0]], left.shape[2 - flips[0]]
        out = np.zeros((max(len(left), len(right)), rows, right.shape[2 - flips[1]]))
        for n in range(len(out)):
            a, b = min(n, len(left) - 1), min(n, len(right) - 1)
            for i in range(rows):
                for j in range(out.shape[2]):
                    for k in range(inner):
                        first = left[a, k, i] if flips[0] else left[a, i, k]
                        out[n, i, j] += first * (right[b, j, k] if flips[1] else right[b, k, j])
        return out

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[True], [True], [False]]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        (left, right, flips), by_out = inputs, pt.specify_shape(cotangents[0], self.shapes[0])
        flip_left, flip_right = map(bool, flips.data)
        by_left = (
            product(right, by_out, flip_right, True) if flip_left else product(by_out, right, False, not flip_right)
        )
        by_right = product(by_out, left, True, flip_left) if flip_right else product(left, by_out, not flip_left)
        pairs = (left, by_left), (right, by_right)
        summed = [by if by.type.shape == x.type.shape else by.sum(axis=0, keepdims=True) for x, by in pairs]
        return [*summed, DisconnectedType()()]


def product(left: Any, right: Any, flip_left: bool = False, flip_right: bool = False) -> Any:
    """Of two stacks of matrices, either of which may be transposed first, or hold one matrix for all."""
    shape = (
        max(left.type.shape[0], right.type.shape[0]),
        left.type.shape[1 + flip_left],
        right.type.shape[2 - flip_right],
    )
    return _Product(shape)(left, right, np.array([flip_left, flip_right], np.int64))


class _Tabulated(CompiledOp):
    @staticmethod
    @jit
    def function(x: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = np.empty(len(x)), np.empty(len(x))
        for i in range(len(x)):
            value[i], slope[i] = tabulated(tables[i], x[i]) if np.isfinite(x[i]) else (-np.inf, 0.0)
        return value, slope

    def by_first(self, inputs: Any, outputs: Any, cotangent: Any) -> Any:
        return cotangent * outputs[1]


def interpolated(tables: np.ndarray, x: Any) -> Any:
    """Each of tables[row] at x[row]."""
    return _Tabulated((len(tables),), (len(tables),))(x, tables)[0]

"""The likelihood of a model file with calls, as a list of operations that is run forward and then differentiated."""

import math
from collections.abc import Mapping

import numpy as np

from bayesmeta.arithmetic import Node, named, number
from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.links import softplus
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.normal import cdf_pdf
from bayesmeta.trees.limits import MAX_BRANCHES, require
from bayesmeta.trees.normal_model import BETWEEN, NormalModel, between

_ELEMENT, _NUMBER, _ADD, _MULTIPLY, _NEGATE, _INVERT, _POWER, _BETWEEN, _EXP, _LOG, _SQRT, _SOFTPLUS = range(12)
_CODES = {"+": _ADD, "*": _MULTIPLY, "-": _NEGATE, "/": _INVERT, "^": _POWER}
_CODES |= {BETWEEN: _BETWEEN, "exp": _EXP, "log": _LOG, "sqrt": _SQRT, "softplus": _SOFTPLUS}
_LINK_CALLS = {"log": "exp", "softplus": "softplus"}
_TINY = 1e-280


def record(model: NormalModel) -> np.ndarray:
    """The number of operations; each one's code and two operands; and the operation that gives each category.

    What is written twice is computed once.
    """
    steps: dict[tuple[float, float, float], int] = {}

    def step(code: int, left: float, right: float = 0) -> int:
        require(len(steps), MAX_BRANCHES, "operations in the model")
        return steps.setdefault((code, left, right), len(steps))

    def compute(node: Node, values: Mapping[str, int]) -> int:
        if node.kind in ("name", "number"):
            return values[node.text] if node.kind == "name" else step(_NUMBER, float(node.text))
        code, (first, *others) = _CODES[node.text or node.kind], (compute(part, values) for part in node.parts)
        if not others and node.kind not in "+*":
            return step(code, first)
        for other in others:
            first = step(code, first, other)
        return first

    t, values = named("t"), {}
    for p, name in enumerate(model.parameters):
        link = model.links.get(name, "probit")
        natural = Node("call", (t,), _LINK_CALLS[link]) if link in _LINK_CALLS else between(number(-np.inf), t)
        values[name] = compute(t if link == "identity" else natural, {"t": step(_ELEMENT, p)})
    ends = [compute(node, values) for node in model.formulas]
    return np.array([len(steps), *np.ravel(list(steps)), *ends], float)


@inline
def _apply(code: int, a: float, b: float) -> tuple[float, float, float]:
    """An operation's value, and its derivatives by both operands."""
    if code == _ADD:
        return a + b, 1.0, 1.0
    if code == _MULTIPLY:
        return a * b, b, a
    if code == _NEGATE:
        return -a, -1.0, 0.0
    if code == _BETWEEN:
        side = -1.0 if a > -b else 1.0
        (lower, at_low), (upper, at_high) = cdf_pdf(side * a), cdf_pdf(side * b)
        return side * (upper - lower), -at_low, at_high
    if code == _INVERT:
        return 1 / a, -1 / (a * a), 0.0
    if code == _POWER:
        return a**b, b * a ** (b - 1), (a**b * math.log(a) if a > 0 else 0.0)
    if code == _EXP:
        return math.exp(min(a, 700.0)), math.exp(min(a, 700.0)), 0.0
    if code == _LOG:
        return math.log(a), 1 / a, 0.0
    if code == _SQRT:
        return math.sqrt(a), 0.5 / math.sqrt(a), 0.0
    value, slope = softplus(a)
    return value, slope, 0.0


@Kernel
def tape_kernel(
    t: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> None:
    steps = view(constants, 1, (int(constants[0]), 3))
    work, ends = scratch(len(steps), 4), constants[1 + steps.size :]
    # A row of work holds an operation's value, its two derivatives, and the gradient by it.
    for i in range(len(steps)):
        code, left, right = int(steps[i, 0]), steps[i, 1], steps[i, 2]
        if code > _NUMBER:
            work[i, 0], work[i, 1], work[i, 2] = _apply(code, work[int(left), 0], work[int(right), 0])
        else:
            work[i, 0] = left if code == _NUMBER else t[int(left)]
    for i in range(len(category)):
        end = int(ends[category[i]])
        logp[i] = math.log(max(work[end, 0], _TINY))
        work[end, 3] += count[i] / work[end, 0] if work[end, 0] > _TINY else 0.0
    for i in range(len(steps) - 1, -1, -1):
        code, left, right, pull = int(steps[i, 0]), steps[i, 1], steps[i, 2], work[i, 3]
        if code == _ELEMENT:
            gradient[int(left)] += pull
        elif code > _NUMBER and pull != 0:
            work[int(left), 3] += pull * work[i, 1]
            work[int(right), 3] += pull * work[i, 2]

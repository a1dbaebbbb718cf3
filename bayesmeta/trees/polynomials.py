"""Exact sums of branches: polynomials in each parameter and its complement."""

from collections import Counter
from collections.abc import Iterable, Mapping
from fractions import Fraction
from math import comb

import numpy as np

from bayesmeta.trees.limits import MAX_BRANCHES, MAX_DIGITS, MAX_FACTORS, MAX_STEPS, require

type Term = tuple[tuple[str, bool], ...]
"""Sorted factors, repeated for powers: ``(name, True)`` is the parameter, ``(name, False)`` one minus it."""
type Polynomial = dict[Term, Fraction]

_RAISED_DEGREES = (0, 1, 4)


def constant(value: Fraction | int) -> Polynomial:
    return {(): Fraction(value)} if value else {}


def factor(name: str, success: bool = True) -> Polynomial:
    return {((name, success),): Fraction(1)}


def negative(polynomial: Polynomial) -> Polynomial:
    return {term: -weight for term, weight in polynomial.items()}


def evaluate(polynomial: Polynomial, values: Mapping[str, np.ndarray]) -> np.ndarray | float:
    total: np.ndarray | float = 0.0
    for term, weight in polynomial.items():
        branch: np.ndarray | float = float(weight)
        for name, success in term:
            branch = branch * (values[name] if success else 1 - values[name])
        total = total + branch
    return total


class Algebra:
    """Arithmetic on polynomials, which counts its steps so that one model has one budget."""

    def __init__(self, max_factors: int = MAX_FACTORS) -> None:
        self._max_factors = max_factors
        self._steps = 0

    def add(self, parts: Iterable[Polynomial]) -> Polynomial:
        total: Polynomial = {}
        for part in parts:
            self._spend(len(part))
            for term, weight in part.items():
                _accumulate(total, term, weight)
            require(len(total), MAX_BRANCHES, "branches once expanded")
        return total

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        require(len(left) * len(right), MAX_BRANCHES, "branches once expanded")
        factors = max(map(len, left), default=0) + max(map(len, right), default=0)
        require(factors, self._max_factors, "factors in one branch")
        self._spend(1 + len(left) * len(right))
        product: Polynomial = {}
        for first, a in left.items():
            for second, b in right.items():
                _accumulate(product, tuple(sorted(first + second)), a * b)
        return product

    def product(self, parts: Iterable[Polynomial]) -> Polynomial:
        result = constant(1)
        for part in parts:
            result = self.multiply(result, part)
        return result

    def substitute(self, polynomial: Polynomial, factors: Mapping[tuple[str, bool], Polynomial]) -> Polynomial:
        """Replace the given factors, and keep the others."""
        return self.add(
            self.product(
                [{tuple(f for f in term if f not in factors): weight}, *(factors[f] for f in term if f in factors)]
            )
            for term, weight in polynomial.items()
        )

    def positive(self, polynomial: Polynomial) -> Polynomial:
        """The same function with positive coefficients, or the polynomial unchanged if no such form is found."""
        for extra in _RAISED_DEGREES:
            if (rewritten := self._cancel(polynomial, extra)) is not None:
                return rewritten
        return polynomial

    def _cancel(self, polynomial: Polynomial, extra: int) -> Polynomial | None:
        """Cancel negative terms by moving to the Bernstein basis, one parameter at a time.

        Multiplying by ``x + (1 - x)`` brings every term to one degree in x, `extra` above the highest.
        What multiplies each ``x^k (1 - x)^(degree - k)`` is then free of x, and is treated in the same way.
        """
        signs = {weight > 0 for weight in polynomial.values()}
        if False not in signs:
            return polynomial
        if True not in signs:
            return None
        uses = Counter(name for term in polynomial for name, _ in term)
        name = max(uses, key=uses.__getitem__)
        yes, no = (name, True), (name, False)
        degree = extra + max(term.count(yes) + term.count(no) for term in polynomial)
        self._spend(uses.total() + len(polynomial) * (degree + 1))
        groups: list[Polynomial] = [{} for _ in range(degree + 1)]
        for term, weight in polynomial.items():
            rest = tuple(f for f in term if f[0] != name)
            missing = degree - len(term) + len(rest)
            for k in range(missing + 1):
                _accumulate(groups[term.count(yes) + k], rest, weight * comb(missing, k))
        parts = []
        for k in reversed(range(degree + 1)):
            if (part := self._cancel(groups[k], extra)) is None:
                return None
            parts.append(self.multiply({(no,) * (degree - k) + (yes,) * k: Fraction(1)}, part))
        return self.add(parts)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        require(self._steps, MAX_STEPS, "steps to expand the model")


def _accumulate(polynomial: Polynomial, term: Term, weight: Fraction) -> None:
    if term in polynomial:
        weight += polynomial[term]
    if weight:
        bits = max(weight.numerator.bit_length(), weight.denominator.bit_length())
        require(int(bits * 0.30103), MAX_DIGITS, "digits in a coefficient")
        polynomial[term] = weight
    else:
        del polynomial[term]

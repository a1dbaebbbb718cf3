"""What a user has added to the PyMC model, as plain data."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from bayesmeta.errors import InputError


class Variable(NamedTuple):
    """An unobserved variable, with the labels along each of its dimensions."""

    name: str
    coords: dict[str, list[str]]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.coords.values()))


@dataclass(frozen=True, eq=False)
class Additions:
    """It is false if nothing was added.

    Attributes
    ----------
    statements
        Each addition as PyMC prints it.
    has_potential
        Whether a `pm.Potential` is among them, which leaves the priors unknown.
    values
        [chain, draw, each variable's values end to end].
    """

    variables: tuple[Variable, ...] = ()
    statements: tuple[str, ...] = ()
    has_potential: bool = False
    values: np.ndarray = field(default_factory=lambda: np.zeros((0, 0, 0)))

    def __bool__(self) -> bool:
        return bool(self.statements)

    @property
    def labels(self) -> list[tuple[str, str]]:
        """The name and the cell of each value."""
        return [
            (name, ", ".join(cell)) for name, coords in self.variables for cell in itertools.product(*coords.values())
        ]

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Each variable's [chain, draw, ...]."""
        parts = np.split(self.values, np.cumsum([math.prod(each.shape) for each in self.variables], dtype=int), axis=-1)
        return {
            each.name: part.reshape(*part.shape[:2], *each.shape)
            for each, part in zip(self.variables, parts, strict=False)
        }

    def with_values(self, values: np.ndarray) -> Self:
        return replace(self, values=values)

    def refuse(self, what: str, reason: str) -> None:
        if self:
            raise InputError(f"With additions to its PyMC model, {what} is not offered: {reason}.")

"""Parameters, and the links between their natural values and the real line."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

Map = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Link:
    """`natural` maps the real line to a parameter's values, and `linear` maps back.

    Maximum likelihood searches within `reach` of zero on the real line, unless the parameter has bounds.
    """

    name: str
    natural: Map
    linear: Map
    reach: float


def _softplus(t: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, t)


def _unsoftplus(x: np.ndarray) -> np.ndarray:
    return x + np.log(-np.expm1(-x))


IDENTITY = Link("identity", lambda t: t, lambda x: x, 10)
PROBIT = Link("probit", ndtr, ndtri, 6)
CORRELATION = Link("probit of (1 + r) / 2", lambda t: 2 * ndtr(t) - 1, lambda r: ndtri((1 + r) / 2), 4)
LOG = Link("log", np.exp, np.log, 5)
SOFTPLUS = Link("softplus", _softplus, _unsoftplus, 20)


#: A positive, increasing vector whose gaps may differ by orders of magnitude.
LOG_GAPS = Link("log of the gaps", lambda t: np.cumsum(np.exp(t), -1), lambda x: np.log(np.diff(x, prepend=0)), 14)


def ordered(anchor: int) -> Link:
    """An increasing vector: element `anchor` is itself, and the others are softplus gaps outward from it.

    With an anchor of -1 the vector is also positive. Kernels use `numerics.links.edges_from_gaps`.
    """

    def natural(t: np.ndarray) -> np.ndarray:
        above = np.cumsum(_softplus(t[..., anchor + 1 :]), axis=-1)
        if anchor < 0:
            return above
        below, centre = np.cumsum(_softplus(t[..., :anchor])[..., ::-1], axis=-1)[..., ::-1], t[..., [anchor]]
        return np.concatenate([centre - below, centre, centre + above], axis=-1)

    def linear(x: np.ndarray) -> np.ndarray:
        if anchor < 0:
            return _unsoftplus(np.diff(x, axis=-1, prepend=0))
        gaps = _unsoftplus(np.diff(x, axis=-1))
        return np.concatenate([gaps[..., :anchor], x[..., [anchor]], gaps[..., anchor:]], axis=-1)

    return Link("softplus of the gaps", natural, linear, 20)


@dataclass(frozen=True)
class Parameter:
    """One parameter of a family.

    Attributes
    ----------
    prior
        Mean and SD of the normal prior on its group mean, on the link scale. A vector may have a mean each.
    bounds
        Natural values that maximum likelihood stays within.
    size
        The length of a vector, whose elements are called `name_1`, `name_2` and so on.
    shared
        Whether a participant has one value for all within cells.
    common
        Whether all participants have the same value.
    reference
        If it is relative to the first within cell: its value there, on the link scale.
    kin
        Parameters of one kin measure much the same thing, and stay correlated where the covariance is cut into blocks.
    overall
        Where the covariance is cut into blocks, a further trait of this name shifts all their elements at once.
    ties
        The ends of its range, -1 for the lower and 1 for the upper, at which an order constraint becomes an equality.
    caveat
        Shown beside its estimates.
    label
        What figures and sentences call it, if not by its meaning. A vector's elements add their number.
    minor
        Whether figures and sentences leave it out unless it is named, as they do a vector.
    ends
        The ratings that 0 and 1 stand for, if it is a place on the rating scale.
    """

    name: str
    link: Link
    meaning: str
    prior: tuple[float | tuple[float, ...], float] = (0.0, 1.0)
    bounds: tuple[float, float] | None = None
    size: int | None = None
    shared: bool = False
    common: bool = False
    reference: float | None = None
    kin: str = ""
    caveat: str = ""
    ties: tuple[int, ...] = ()
    label: str = ""
    minor: bool = False
    overall: str = ""
    ends: tuple[float, float] | None = None

    @property
    def elements(self) -> list[str]:
        return [self.name] if self.size is None else [f"{self.name}_{i + 1}" for i in range(self.size)]

    @property
    def labels(self) -> dict[str, str]:
        """By element."""
        label = self.label or self.meaning
        return {name: f"{label} {i + 1}" if self.size else label for i, name in enumerate(self.elements)}

    @property
    def centres(self) -> np.ndarray:
        """The prior mean of each element, on the link scale."""
        return np.zeros(len(self.elements)) + self.prior[0]

    def value(self, t: np.ndarray) -> np.ndarray | float:
        """The elements t as a user would give them: a natural value, or a vector of them."""
        return self.link.natural(t) if self.size else float(self.link.natural(t)[0])

    @property
    def search_range(self) -> np.ndarray:
        """The bounds on the link scale."""
        return self.link.linear(np.array(self.bounds)) if self.bounds else np.array([-1, 1]) * self.link.reach


def criteria(levels: int, centre: float = 0.0, spread: float = 1.0) -> Parameter:
    """Ordered criteria, anchored at the middle one, whose prior is centred on using every level equally often."""
    link = ordered((levels - 1) // 2)
    even = link.linear(centre + spread * ndtri(np.arange(1, levels) / levels))
    prior = tuple(even.round(2).tolist()), 1.0
    return Parameter("criteria", link, "the confidence criteria", prior, size=levels - 1, label="confidence criterion")

"""Signal detection theory for one studied item among m - 1 new ones, which are ordered by their evidence.

With F the distribution of evidence for new items, z drawn from it, and x = d + sigma · z,

    P(k new items come first) = C(m - 1, k) · E[(1 - F(x))^k · F(x)^(m - 1 - k)].

A forced choice is right if none does.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.data.table import Table
from bayesmeta.families.gradients import check_identified
from bayesmeta.families.parameters import Parameter
from bayesmeta.families.rankings import AmongNew, Rankings
from bayesmeta.families.sdt import SignalDetection, check_evidence, evidence_in_words, evidence_parameters
from bayesmeta.numerics.evidence import DISTRIBUTIONS, nodes, tails
from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.simd import LANES, Lanes, as_lanes, load, repeat, total_of
from bayesmeta.options import option

# It keeps the log finite where the nodes reach no mass.
_TINY = 1e-280


@inline
def _integrand(
    ahead: int, lures: int, below: Lanes, above: Lanes, by_below: Lanes, by_above: Lanes
) -> tuple[Lanes, Lanes]:
    """The chance that so many given lures come first, or at -1 that any does; and its derivative by x."""
    power, series = repeat(1.0), repeat(0.0)
    for lure in range(lures):
        power, series = power * (above if lure < ahead else below), series + power
    if ahead < 0:
        return above * series, -float(lures) * power * by_below
    return power, power * (float(lures - ahead) * by_below + float(ahead) * by_above)


@Kernel
def _kernel(
    t: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """`constants` holds the distribution, the number of nodes, the nodes and their weights. Then come, per category,
    the places of d and of sigma or -1, the first two arguments of `_integrand`, and the binomial coefficient.
    """
    kind, size = int(constants[0]), int(constants[1])
    z, weight, facts = constants[2:], constants[2 + size :], view(constants, 2 + 2 * size, (len(constants) // 5, 5))
    at, known = as_lanes(scratch(4, size)), -1
    for i in range(len(category)):
        row = facts[category[i]]
        d, place = int(row[0]), int(row[1])
        sigma = math.exp(t[place]) if place >= 0 else 1.0
        for j in range(at.shape[1] * (d != known)):
            at[0, j], at[1, j], at[2, j], at[3, j] = tails(kind, t[d] + sigma * load(z, j * LANES))
        mass, by_d, by_sigma, known = repeat(0.0), repeat(0.0), repeat(0.0), d
        for j in range(at.shape[1]):
            height, slope = _integrand(int(row[2]), int(row[3]), at[0, j], at[1, j], at[2, j], at[3, j])
            share = load(weight, j * LANES)
            mass, by_d, by_sigma = (
                mass + share * height,
                by_d + share * slope,
                by_sigma + share * slope * load(z, j * LANES),
            )
        p = total_of(mass) + _TINY
        logp[i] = math.log(p * row[4])
        gradient[d] += count[i] * total_of(by_d) / p
        if place >= 0:
            gradient[place] += count[i] * sigma * total_of(by_sigma) / p


@dataclass(frozen=True, kw_only=True)
class OrderedEvidence(AmongNew):
    kernel = _kernel
    tapered = True

    variance: str | None = option(None, "text", "equal; unequal, for a sigma per class; or shared, for one sigma")
    distribution: str = option(
        "gaussian", "text", "the distribution of evidence: gaussian, logistic, gumbel or gumbel-max"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_evidence(self.distribution, self.variances)

    @property
    def variances(self) -> str:
        """By default there is one sigma, if the evidence is Gaussian or logistic and a trial has three responses."""
        has_room = len(self.responses(max(self.sizes))) > 2 and "gumbel" not in self.distribution
        return self.variance or ("shared" if has_room else "equal")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(evidence_parameters(self.studied, self.variances))

    @property
    def constants(self) -> np.ndarray:
        kind, classes, rows = DISTRIBUTIONS[self.distribution], len(self.studied), []
        for k, size, ranks in self.outcomes:
            sigma = {"equal": -1, "shared": classes, "unequal": classes + k}[self.variances]
            is_one = len(ranks) == 1
            rows += [k, sigma, ranks.start if is_one else -1, size - 1, math.comb(size - 1, ranks.start * is_one)]
        z, weight = nodes(kind)
        return np.array([kind, len(z), *z, *weight, *rows], float)

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        check_identified(self, slots, names, observed, "Set variance='equal', or vary the number of alternatives")

    def notes(self, data: Dataset) -> list[str]:
        return [*super().notes(data), f"{evidence_in_words(self.distribution, self.variances)}."]


@dataclass(frozen=True, kw_only=True)
class RankedEvidence(OrderedEvidence, Rankings):
    name = "sdt-ranking"
    title = "signal detection model of ranking"


@dataclass(frozen=True, kw_only=True)
class ChosenEvidence(OrderedEvidence):
    name = "m-afc"
    title = "signal detection model of forced choice"
    citation = SignalDetection.citation

    correct: str = option("correct", "column", "the column that says whether the studied item was chosen")
    correct_value: str | None = option(None, "text", "the value in that column that means right")

    @property
    def _right(self) -> str | None:
        return None if self.correct_value is None else str(self.correct_value)

    def responses(self, size: int) -> dict[str, range]:
        return {"right": range(1), "wrong": range(1, size)}

    def response_index(self, table: Table) -> np.ndarray:
        return 1 - table.binary(self.correct, self._right, option="correct_value")

    def written(self, index: np.ndarray) -> dict[str, Any]:
        return {self.correct: np.array([1, 0] if self._right is None else [self._right, "other"])[index]}

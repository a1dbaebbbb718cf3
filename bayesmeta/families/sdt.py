"""Signal detection theory for recognition ratings.

Evidence for a new item has the standard distribution F, and for a studied one is shifted by d and stretched
by sigma: P(rating ≤ k) = F((criteria[k] - d) / sigma). In the dual-process model a studied item is
recollected with probability r, and then gets the surest right rating. With two alternatives the evidence is
right minus left: normal with mean ±d and variance 2, scaled to variance 1, or else logistic around ±d, as
the difference of two Gumbel variables is.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError
from bayesmeta.families.parameters import IDENTITY, LOG, PROBIT, Parameter, criteria
from bayesmeta.families.strength_classes import LEFT, StrengthClasses
from bayesmeta.numerics.evidence import GAUSSIAN, GUMBEL, LOGISTIC, log_between
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.links import add_gap_gradient, edges_from_gaps
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import fast_exp, log_cdf_slope
from bayesmeta.options import check_names, option

_DISTRIBUTIONS = {"gaussian": GAUSSIAN, "logistic": LOGISTIC, "gumbel": GUMBEL}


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
    """`constants` holds the distribution and the number of levels; then, per tree, the factor on d, the places
    of d, sigma and r or -1, and the level that recollection gives. The criteria come last in t.
    """
    kind, levels = int(constants[0]), int(constants[1])
    first, anchor = len(t) - levels + 1, (levels - 1) // 2
    work, rated = scratch(3, levels + 1), scratch(5, len(category))
    edges, slope, by_edge = work[0], work[1], work[2]
    edges_from_gaps(t[first:], anchor, edges, slope)
    low, high, narrow = rated[0], rated[1], rated[2]
    for i in range(len(category)):
        tree, k = divmod(np.uint32(category[i]), np.uint32(levels))
        factor, d, sigma = constants[2 + 5 * tree], int(constants[3 + 5 * tree]), int(constants[4 + 5 * tree])
        mean, narrow[i] = (factor * t[d] if d >= 0 else 0.0), (fast_exp(-t[sigma]) if sigma >= 0 else 1.0)
        low[i], high[i] = (edges[k] - mean) * narrow[i], (edges[k + 1] - mean) * narrow[i]
    log_between(kind, low, high, logp, rated[3], rated[4])
    for i in range(len(category)):
        tree, k = divmod(np.uint32(category[i]), np.uint32(levels))
        at, mass = 2 + 5 * tree, logp[i]
        factor, d, sigma, r = constants[at], int(constants[at + 1]), int(constants[at + 2]), int(constants[at + 3])
        share = 1.0
        if r >= 0:
            failed, failed_slope = log_cdf_slope(-t[r])
            mass += failed
            if k == constants[at + 4]:
                recollected, recollected_slope = log_cdf_slope(t[r])
                both = max(mass, recollected) + math.log1p(math.exp(-abs(mass - recollected)))
                share, mass = math.exp(mass - both), both
                gradient[r] += count[i] * (1 - share) * recollected_slope
            gradient[r] -= count[i] * share * failed_slope
        logp[i], by_low, by_high = mass, count[i] * share * rated[3, i], count[i] * share * rated[4, i]
        by_edge[k] += by_low * narrow[i]
        by_edge[k + 1] += by_high * narrow[i]
        if d >= 0:
            gradient[d] -= (by_low + by_high) * narrow[i] * factor
        if sigma >= 0:
            gradient[sigma] -= (by_low * low[i] if k > 0 else 0.0) + (by_high * high[i] if k < levels - 1 else 0.0)
    add_gap_gradient(slope, anchor, by_edge, gradient[first:])


@dataclass(frozen=True, kw_only=True)
class SignalDetection(StrengthClasses):
    name = "sdt"
    title = "signal detection model"
    citation = "Green, D. M., & Swets, J. A. (1966). Signal detection theory and psychophysics. Wiley."
    kernel = _kernel
    tapered = True

    variance: str | None = option(None, "text", "equal; unequal, for a sigma per class; or shared, for one sigma")
    dual_process: bool = option(False, "flag", "whether studied items can also be recollected")
    distribution: str = option("gaussian", "text", "the distribution of evidence: gaussian, logistic or gumbel")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names([self.distribution], _DISTRIBUTIONS, "distribution", "SDT")
        check_names([self.variances], ["equal", "unequal", "shared"], "kind of variance", "SDT")
        if self.variances != "equal" and (self.target or self.n_levels < 3):
            raise InputError("Only old-new ratings on three or more levels identify a variance. Set variance='equal'.")

    @property
    def variances(self) -> str:
        """By default they are unequal in the plain Gaussian or logistic model of old-new ratings."""
        plain = not (self.dual_process or self.target or self.distribution == "gumbel" or self.n_levels < 3)
        return self.variance or ("unequal" if plain else "equal")

    @property
    def uses_middle(self) -> bool:
        return self.dual_process

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        classes = list(zip(self.suffixes, self.studied, strict=True))
        sigmas = {
            "equal": [],
            "shared": [("sigma", "studied")],
            "unequal": [(f"sigma_{end}", name) for end, name in classes],
        }
        return (
            *(Parameter(f"d_{end}", IDENTITY, f"mean evidence for {name} items", (1.0, 1.0)) for end, name in classes),
            *(
                Parameter(members, LOG, f"SD of evidence for {name} items", (0.0, 0.5))
                for members, name in sigmas[self.variances]
            ),
            *(
                Parameter(f"r_{end}", PROBIT, f"recollection of {name} items")
                for end, name in classes
                if self.dual_process
            ),
            criteria(self.n_levels, 0 if self.target else 0.5, 1.3),
        )

    @property
    def constants(self) -> np.ndarray:
        kind, place = _DISTRIBUTIONS[self.distribution], {name: p for p, name in enumerate(self.elements)}
        scale, rows = (math.sqrt(0.5) if self.target and kind == GAUSSIAN else 1), []
        for k, side in self.kinds:
            names = [
                f"d_{self.suffixes[k]}",
                "sigma" if "sigma" in place else f"sigma_{self.suffixes[k]}",
                f"r_{self.suffixes[k]}",
            ]
            rows += [
                side * scale,
                *(place.get(name, -1) if k >= 0 else -1 for name in names),
                (side != LEFT) * (self.n_levels - 1),
            ]
        return np.array([LOGISTIC if self.target and kind == GUMBEL else kind, self.n_levels, *rows], float)

    def notes(self, data: Dataset) -> list[str]:
        process = ", with recollection" if self.dual_process else ""
        return [*super().notes(data), f"Evidence is {self.distribution}, of {self.variances} variance{process}."]

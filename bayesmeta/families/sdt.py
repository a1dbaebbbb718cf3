"""Signal detection theory for recognition ratings.

Evidence for a new item has the standard distribution F, and for a studied one is shifted by d and stretched
by sigma: P(rating ≤ k) = F((criteria[k] - d) / sigma). In the mixture model that holds with probability attend, and
otherwise the item is like a new one. With probability r an item is recollected instead, and then gets the surest right
rating: old in the dual-process model, and new for a lure under recall-to-reject. With two alternatives the evidence is
right minus left: normal with mean ±d and variance 2, scaled to variance 1, or else logistic around ±d, as
the difference of two Gumbel variables is.
"""

import math
from dataclasses import dataclass

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError, joined
from bayesmeta.families.gradients import check_identified
from bayesmeta.families.parameters import IDENTITY, LOG, PROBIT, Parameter, criteria
from bayesmeta.families.strength_classes import NEW, OLD, StrengthClasses, suffixes_of
from bayesmeta.numerics.evidence import DISTRIBUTIONS, GAUSSIAN, LOGISTIC, log_between
from bayesmeta.numerics.jit import inline
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.links import add_gap_gradient, edges_from_gaps
from bayesmeta.numerics.memory import scratch, view
from bayesmeta.numerics.normal import fast_exp, log_cdf_slope
from bayesmeta.options import check_names, option

_PER_TREE = 6


@inline
def _mixed(t: float, usual: float, other: float) -> tuple[float, float, float]:
    """log(Φ(-t) e^usual + Φ(t) e^other); the usual part's share of that; and its derivative by t."""
    (kept, kept_slope), (left, left_slope) = log_cdf_slope(-t), log_cdf_slope(t)
    usual, other = usual + kept, other + left
    both = max(usual, other) + math.log1p(math.exp(-abs(usual - other)))
    share = math.exp(usual - both)
    return both, share, (1 - share) * left_slope - share * kept_slope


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
    """`constants` holds the distribution, the number of levels, and whether it is a mixture. Then come, per tree, the
    factor on d; the places of d, sigma, r and attend, or -1; and the level that recollection gives. The criteria come
    last in t.
    """
    kind, levels, trees = (
        int(constants[0]),
        int(constants[1]),
        view(constants, 3, (len(constants) // _PER_TREE, _PER_TREE)),
    )
    first, anchor = len(t) - levels + 1, (levels - 1) // 2
    work, rated, unattended = scratch(3, levels + 1), scratch(5, len(category)), scratch(5, len(category))
    edges, slope, by_edge = work[0], work[1], work[2]
    edges_from_gaps(t[first:], anchor, edges, slope)
    low, high, narrow = rated[0], rated[1], rated[2]
    for i in range(len(category)):
        tree, k = divmod(np.uint32(category[i]), np.uint32(levels))
        factor, d, sigma = trees[tree, 0], int(trees[tree, 1]), int(trees[tree, 2])
        mean, narrow[i] = (factor * t[d] if d >= 0 else 0.0), (fast_exp(-t[sigma]) if sigma >= 0 else 1.0)
        low[i], high[i] = (edges[k] - mean) * narrow[i], (edges[k + 1] - mean) * narrow[i]
        unattended[0, i], unattended[1, i] = edges[k], edges[k + 1]
    log_between(kind, low, high, logp, rated[3], rated[4])
    if constants[2]:
        log_between(kind, unattended[0], unattended[1], unattended[2], unattended[3], unattended[4])
    for i in range(len(category)):
        tree, k = divmod(np.uint32(category[i]), np.uint32(levels))
        factor, d, sigma = trees[tree, 0], int(trees[tree, 1]), int(trees[tree, 2])
        r, attend, weight, missed, by_attend = int(trees[tree, 3]), int(trees[tree, 4]), count[i], 0.0, 0.0
        if attend >= 0:
            logp[i], missed, by_attend = _mixed(t[attend], unattended[2, i], logp[i])
        if r >= 0:
            logp[i], share, by_r = _mixed(t[r], logp[i], 0.0 if k == trees[tree, 5] else -np.inf)
            gradient[r] += weight * by_r
            weight *= share
        if attend >= 0:
            gradient[attend] += weight * by_attend
            by_edge[k] += weight * missed * unattended[3, i]
            by_edge[k + 1] += weight * missed * unattended[4, i]
        by_low, by_high = weight * (1 - missed) * rated[3, i], weight * (1 - missed) * rated[4, i]
        by_edge[k] += by_low * narrow[i]
        by_edge[k + 1] += by_high * narrow[i]
        if d >= 0:
            gradient[d] -= (by_low + by_high) * narrow[i] * factor
        if sigma >= 0:
            gradient[sigma] -= (by_low * low[i] if k > 0 else 0.0) + (by_high * high[i] if k < levels - 1 else 0.0)
    add_gap_gradient(slope, anchor, by_edge, gradient[first:])


def check_evidence(distribution: str, variances: str) -> None:
    check_names([distribution], DISTRIBUTIONS, "distribution", "SDT")
    check_names([variances], ["equal", "unequal", "shared"], "kind of variance", "SDT")


def evidence_in_words(distribution: str, variances: str) -> str:
    name = distribution if distribution == "logistic" else distribution.capitalize()
    return f"Evidence is {name}, of {variances} variance"


def evidence_parameters(classes: list[str], variances: str) -> list[Parameter]:
    """Each class's mean, and then the SDs."""
    named = {f"_{end}": name for end, name in zip(suffixes_of(classes), classes, strict=True)}
    sigmas = {"equal": {}, "shared": {"": "studied"}, "unequal": named}[variances]
    return [
        *(Parameter(f"d{end}", IDENTITY, f"mean evidence for {name} items", (1.0, 1.0)) for end, name in named.items()),
        *(
            Parameter(f"sigma{end}", LOG, f"SD of evidence for {name} items", (0.0, 0.5))
            for end, name in sigmas.items()
        ),
    ]


@dataclass(frozen=True, kw_only=True)
class SignalDetection(StrengthClasses):
    name = "sdt"
    title = "signal detection model"
    citation = "Green, D. M., & Swets, J. A. (1966). Signal detection theory and psychophysics. Wiley."
    kernel = _kernel
    tapered = True

    variance: str | None = option(None, "text", "equal; unequal, for a sigma per class; or shared, for one sigma")
    dual_process: bool = option(False, "flag", "whether studied items can also be recollected")
    recall_to_reject: bool = option(
        False, "flag", "whether recollection can reject the lures, or if none the new items"
    )
    mixture: bool = option(False, "flag", "whether some studied items were not attended, and are like new ones")
    distribution: str = option(
        "gaussian", "text", "the distribution of evidence: gaussian, logistic, gumbel or gumbel-max"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_evidence(self.distribution, self.variances)
        if self.target and (self.variances != "equal" or self.recall_to_reject):
            raise InputError(
                "With two alternatives, a variance trades off with d, and rejecting the new item is the same as "
                "recollecting the old one. Set variance='equal', and use dual_process in place of recall_to_reject."
            )

    @property
    def variances(self) -> str:
        """By default they are unequal in the plain Gaussian or logistic model of old-new ratings."""
        is_plain = not (self.dual_process or self.recall_to_reject or self.mixture or self.target or self.n_levels < 3)
        return self.variance or ("unequal" if is_plain and "gumbel" not in self.distribution else "equal")

    @property
    def uses_middle(self) -> bool:
        return self.dual_process or self.recall_to_reject

    @property
    def _classes(self) -> dict[str, tuple[str, int]]:
        """By its suffix, each class's label and which end of the scale is right for it."""
        return {self.suffixes[k]: (self.studied[k], side) for k, side in self.kinds if k >= 0}

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        old = {end: name for end, (name, side) in self._classes.items() if side != NEW}
        lures = {end: name for end, (name, side) in self._classes.items() if side == NEW} or {"new": "new"}
        recollected = (old if self.dual_process else {}) | (lures if self.recall_to_reject else {})
        attended = old if self.mixture else {}
        return (
            *evidence_parameters(self.studied, self.variances),
            *(Parameter(f"r_{end}", PROBIT, f"recollection of {name} items") for end, name in recollected.items()),
            *(Parameter(f"attend_{end}", PROBIT, f"attention to {name} items") for end, name in attended.items()),
            criteria(self.n_levels, 0 if self.target else 0.5, 1.3),
        )

    @property
    def constants(self) -> np.ndarray:
        kind, place = DISTRIBUTIONS[self.distribution], {name: p for p, name in enumerate(self.elements)}
        scale, rows = (math.sqrt(0.5) if self.target and kind == GAUSSIAN else 1), []
        for k, side in self.kinds:
            end = self.suffixes[k] if k >= 0 else "new"
            names = f"d_{end}", "sigma" if "sigma" in place and k >= 0 else f"sigma_{end}", f"r_{end}", f"attend_{end}"
            rows += [(side or 1) * scale, *(place.get(name, -1) for name in names), (side == OLD) * (self.n_levels - 1)]
        kind = LOGISTIC if self.target and kind != GAUSSIAN else kind
        return np.array([kind, self.n_levels, self.mixture, *rows], float)

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        """The plain models of ratings are identified wherever a cell has all its kinds of item."""
        if self.mixture or self.recall_to_reject or (self.variances != "equal" and self.n_levels < 3):
            remedy = "Use more levels of confidence, or base rates that change the criteria alone (--affects criteria)"
            check_identified(self, slots, names, observed, f"{remedy}; or choose a simpler model")

    def notes(self, data: Dataset) -> list[str]:
        extras = {
            "recollection": self.dual_process,
            "recall-to-reject": self.recall_to_reject,
            "a mixture": self.mixture,
        }
        process = f", with {joined(name for name, used in extras.items() if used)}" if any(extras.values()) else ""
        return [*super().notes(data), f"{evidence_in_words(self.distribution, self.variances)}{process}."]

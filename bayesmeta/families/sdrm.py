"""The stochastic detection and retrieval model (Jang, Wallsten and Huber, 2012).

Memory strength and experience are standard bivariate normal with correlation rho. An item is recalled above
c_m, and rated by where its experience falls among ordered criteria. Criteria that shift from trial to trial
with SD sigma are the same as fixed ones on a variable of variance 1 + sigma².
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayesmeta.errors import InputError
from bayesmeta.families.bayesian_inference import RHO
from bayesmeta.families.parameters import IDENTITY, LOG, SOFTPLUS, Parameter, criteria
from bayesmeta.families.recall import Recall
from bayesmeta.numerics.bivariate_normal import CORRELATION, HIGH, LOW, MEAN, log_strips
from bayesmeta.numerics.kernel import Kernel, Observations
from bayesmeta.numerics.links import add_gap_gradient, correlation, edges_from_gaps, softplus
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.simd import LANES
from bayesmeta.options import check_names, option

_NO_NOISE = -37.0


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
    """`constants` holds the number of criteria, then the places of beta, sigma_m and sigma_c, or -1."""
    size, beta, memory, confidence = int(constants[0]), int(constants[1]), int(constants[2]), int(constants[3])
    sigma_m, slope_m = softplus(t[memory] if memory >= 0 else _NO_NOISE)
    sigma_c, slope_c = softplus(t[confidence] if confidence >= 0 else _NO_NOISE)
    shrink_m, shrink_c = 1 / math.sqrt(1 + sigma_m**2), 1 / math.sqrt(1 + sigma_c**2)
    stretch, (rho, rho_slope) = shrink_c * math.exp(t[beta] if beta >= 0 else 0.0), correlation(t[1])
    mean, rho = -t[0] * shrink_m, rho * shrink_m * shrink_c
    work = scratch(3, size + 2)
    edges, slope, by_edge = work[0], work[1], work[2]
    edges_from_gaps(t[2 : 2 + size], size // 2, edges, slope)
    for k in range(1, size + 1):
        edges[k] *= stretch
    by_mean, by_rho, by_log_stretch = 0.0, 0.0, 0.0
    strips, by = scratch(4, len(category) + LANES), scratch(4, len(category) + LANES)
    for i in range(len(category)):
        sign, k = (1.0, category[i] - size - 1) if category[i] > size else (-1.0, category[i])
        strips[LOW, i], strips[HIGH, i] = edges[k], edges[k + 1]
        strips[MEAN, i], strips[CORRELATION, i] = sign * mean, sign * rho
    log_strips(strips, logp, by)
    for i in range(len(category)):
        sign, k = (1.0, category[i] - size - 1) if category[i] > size else (-1.0, category[i])
        by_edge[k] += count[i] * by[LOW, i]
        by_edge[k + 1] += count[i] * by[HIGH, i]
        by_mean += count[i] * sign * by[MEAN, i]
        by_rho += count[i] * sign * by[CORRELATION, i]
    for k in range(1, size + 1):
        by_log_stretch += by_edge[k] * edges[k]
        by_edge[k] *= stretch
    add_gap_gradient(slope, size // 2, by_edge, gradient[2 : 2 + size])
    gradient[0] -= by_mean * shrink_m
    gradient[1] += by_rho * shrink_m * shrink_c * rho_slope
    if beta >= 0:
        gradient[beta] += by_log_stretch
    if memory >= 0:
        gradient[memory] -= (by_mean * mean + by_rho * rho) * sigma_m * shrink_m**2 * slope_m
    if confidence >= 0:
        gradient[confidence] -= (by_log_stretch + by_rho * rho) * sigma_c * shrink_c**2 * slope_c


@dataclass(frozen=True, kw_only=True)
class DetectionAndRetrieval(Recall):
    name = "sdrm"
    title = "stochastic detection and retrieval model"
    citation = (
        "Jang, Y., Wallsten, T. S., & Huber, D. E. (2012). A stochastic detection and retrieval model for the "
        "study of metacognition. Psychological Review, 119(1), 186-200."
    )
    kernel = _kernel

    variant: int = option(1, "integer", "1 for free criteria in each cell; 2 for the first cell's, times beta")
    noise: tuple[str, ...] = option((), "names", "criterion noise in cells after the first: sigma_m, sigma_c or both")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names([str(self.variant)], ["1", "2"], "variant", "SDRM")
        check_names(self.noise, ["sigma_m", "sigma_c"], "criterion noise", "SDRM")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        optional = (
            Parameter(
                "beta", LOG, "the factor on the first cell's criteria", reference=0.0, label="stretch of the criteria"
            ),
            Parameter(
                "sigma_m",
                SOFTPLUS,
                "SD of the recall criterion, beyond the first cell's",
                reference=_NO_NOISE,
                label="noise in the recall criterion",
            ),
            Parameter(
                "sigma_c",
                SOFTPLUS,
                "SD of the confidence criteria, beyond the first cell's",
                reference=_NO_NOISE,
                label="noise in the confidence criteria",
            ),
        )
        return (
            Parameter("c_m", IDENTITY, "recall criterion", bounds=(-5, 5)),
            RHO,
            replace(criteria(self.n_levels), shared=self.variant == 2),
            *(p for p in optional if p.name in self.noise or (p.name == "beta" and self.variant == 2)),
        )

    @property
    def ml_starts(self) -> int:
        return 6

    @property
    def constants(self) -> np.ndarray:
        places = [self.elements.index(name) if name in self.elements else -1 for name in ("beta", "sigma_m", "sigma_c")]
        return np.array([self.n_levels - 1, *places], float)

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        if (self.variant == 2 or self.noise) and len(slots) < 2:
            raise InputError("SDRM2 and criterion noise compare conditions, so they need a within factor (--within).")
        shared = (slots == slots[0]).all(axis=0)
        stretched = self.variant == 2 and not shared[self.elements.index("beta")]
        if stretched and not shared[2]:
            raise InputError("SDRM2's beta needs the criteria shared across conditions. To free them, use variant 1.")
        # Sharing c_m measures the shrinkage by sigma_m; the criteria, that by sigma_c; and rho, their product.
        measures = np.array([[1, 0], [1, 1], [0, not stretched]])[shared[:3]]
        free = [name in self.noise and not shared[self.elements.index(name)] for name in ("sigma_m", "sigma_c")]
        if any(free) and (not len(measures) or np.linalg.matrix_rank(measures[:, free]) < sum(free)):
            raise InputError(
                "Criterion noise is identified only if other parameters are shared across conditions (--shared): "
                "c_m or rho for sigma_m; the criteria (in SDRM1) or rho for sigma_c; two of the three for both."
            )

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        return {"c_m": self.one_outcome(data), "rho": self.one_outcome(data) | self.one_rating(data)}

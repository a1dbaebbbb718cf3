"""The likelihood of meta-d′, which `meta_d` states. t holds d′, the criterion, the M-ratios and the gaps."""

import math

import numpy as np

from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.links import add_gap_gradient, edges_from_gaps
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import log_cdf_slopes, log_intervals

_MOST_LOG = 6.0


@Kernel
def meta_d_kernel(
    t: np.ndarray,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """`constants` holds the number of levels, the number of M-ratios, whether the criterion scales, and whether
    the M-ratios are logs.
    """
    levels, ratios, scales = int(constants[0]), int(constants[1]), constants[2]
    work, pairs, rated = scratch(6, levels + 1), scratch(5, 8), scratch(4, len(category))
    edges, slope, by_edge = work[:2], work[2:4], work[4:]
    # The four pairs of stimulus and response as they decide, then as the observer of meta-d′ would.
    mean, beyond, hazard, by_mean, natural = pairs[0], pairs[1], pairs[2], pairs[3], pairs[4]
    for said in range(2):
        first, ratio, sign = 2 + ratios + said * (levels - 1), t[2 + said * (ratios - 1)], 2.0 * said - 1
        ratio = natural[said] = math.exp(min(ratio, _MOST_LOG)) if constants[3] else ratio
        edges_from_gaps(t[first : first + levels - 1], -1, edges[said], slope[said])
        for shown in range(2):
            mean[2 * shown + said] = sign * ((shown - 0.5) * t[0] - t[1])
            mean[4 + 2 * shown + said] = sign * ((shown - 0.5) * t[0] * ratio - t[1] * (1 + scales * (ratio - 1)))
    log_cdf_slopes(mean, beyond, hazard)
    low, high, by_low, by_high = rated[0], rated[1], rated[2], rated[3]
    for i in range(len(category)):
        pair, k = divmod(np.uint32(category[i]), np.uint32(levels))
        low[i], high[i] = edges[pair % 2, k] - mean[4 + pair], edges[pair % 2, k + 1] - mean[4 + pair]
    log_intervals(low, high, logp, by_low, by_high)
    for i in range(len(category)):
        pair, k = divmod(np.uint32(category[i]), np.uint32(levels))
        logp[i] += beyond[pair] - beyond[4 + pair]
        by_edge[pair % 2, k] += count[i] * by_low[i]
        by_edge[pair % 2, k + 1] += count[i] * by_high[i]
        by_mean[pair] += count[i] * hazard[pair]
        by_mean[4 + pair] -= count[i] * (by_low[i] + by_high[i] + hazard[4 + pair])
    for said in range(2):
        first, ratio, sign = 2 + ratios + said * (levels - 1), 2 + said * (ratios - 1), 2.0 * said - 1
        steep = natural[said] * (t[ratio] < _MOST_LOG) if constants[3] else 1.0
        add_gap_gradient(slope[said], -1, by_edge[said], gradient[first : first + levels - 1])
        for shown in range(2):
            side, place = shown - 0.5, 2 * shown + said
            by_decision, by_m = sign * by_mean[place], sign * by_mean[4 + place]
            gradient[0] += side * (by_decision + by_m * natural[said])
            gradient[1] -= by_decision + by_m * (1 + scales * (natural[said] - 1))
            gradient[ratio] += by_m * (side * t[0] - t[1] * scales) * steep

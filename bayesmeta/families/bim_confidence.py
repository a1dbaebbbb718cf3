"""BIM's account of confidence, which its recall and recognition forms share."""

import math

import numpy as np

from bayesmeta.families.bim_reports import log_reports
from bayesmeta.numerics.bivariate_normal import log_strips
from bayesmeta.numerics.jit import jit
from bayesmeta.numerics.kernel import among
from bayesmeta.numerics.memory import scratch
from bayesmeta.numerics.normal import cdf_pdf

# P_exp stops 3e-7 short of 0 and of 1.
WEIGHT_LIMIT = 5.0


@jit
def log_confidence(
    t_exp: float,
    t_conf: float,
    mean: float,
    rho: float,
    outcome: int,
    category: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    constants: np.ndarray,
    logp: np.ndarray,
) -> tuple[float, float, float, float]:
    """Fill in logp for the observations of one outcome, whose probability given x is Φ((mean + rho x) / s).

    Predicted confidence is Φ(a x + b), with a = P_exp / sqrt(1 - P_exp) and b = Φ⁻¹(M_conf) sqrt(1 + a²).
    `constants` holds the number of levels n, then the criteria Φ⁻¹(i / n); or 1, then what `interval_of` takes.
    Returns the gradient of sum(count * logp) by the probits of P_exp and M_conf, by mean and by rho.
    """
    levels = int(constants[0])
    first, last = among(category, outcome * levels, levels)
    if first == last:
        return 0.0, 0.0, 0.0, 0.0
    held = min(max(t_exp, -WEIGHT_LIMIT), WEIGHT_LIMIT)
    p_exp, density = cdf_pdf(held)
    a = p_exp / math.sqrt(1 - p_exp)
    spread = math.sqrt(1 + a * a)
    b = t_conf * spread
    if levels == 1:
        by_a, by_b, by_mean, by_rho = log_reports(
            a, b, mean, rho, constants[1:], value[first:last], count[first:last], logp[first:last]
        )
    else:
        edges, by_edge = scratch(1, levels + 1)[0], scratch(1, levels + 1)[0]
        edges[0], edges[levels] = -np.inf, np.inf
        for k in range(1, levels):
            edges[k] = (constants[k] - b) / a
        by_mean, by_rho = log_strips(edges, mean, rho, outcome * levels, category, count, logp, by_edge)
        by_a, by_b = 0.0, 0.0
        for k in range(1, levels):
            by_a -= by_edge[k] * edges[k] / a
            by_b -= by_edge[k] / a
    a_slope = density * (1 - 0.5 * p_exp) / ((1 - p_exp) * math.sqrt(1 - p_exp)) if held == t_exp else 0.0
    return (by_a + by_b * t_conf * a / spread) * a_slope, by_b * spread, by_mean, by_rho

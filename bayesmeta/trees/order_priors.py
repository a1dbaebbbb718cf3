"""Normal priors on the probits of order constraints' shares, near to uniform on the ordered region."""

from collections.abc import Sequence
from math import erfc, exp, lgamma, sqrt

import numpy as np

from bayesmeta.trees.limits import MAX_ORDERED
from bayesmeta.trees.orders import Placement
from bayesmeta.trees.polynomials import Algebra, Term


def order_priors(placements: Sequence[Placement]) -> tuple[dict[str, tuple[float, float]], str]:
    """The (mean, sd) of each probit that is not standard normal, and a note that states the prior.

    A uniform distribution on the region gives the shares a density proportional to the product of the
    widths. Each of its terms is a product of Beta densities, so each share is a mixture of Betas.
    """
    density = Algebra(max_factors=MAX_ORDERED**2).product(placement.width for placement in placements)
    shares = [placement.free for placement in placements]
    largest = max(density.values())
    weights = np.array([float(weight / largest) * _integral(term) for term, weight in density.items()])
    z = np.linspace(-9, 9, 721)
    cdf = np.array([erfc(-x / sqrt(2)) / 2 for x in z])

    priors, stated, dependent = {}, [], 0
    for share in shares:
        shapes = [_shape(term, share) for term in density]
        mixture: dict[tuple[int, int], float] = {}
        for shape, weight in zip(shapes, weights, strict=True):
            mixture[shape] = mixture.get(shape, 0) + weight / _beta(*shape)
        mass = np.exp(-(z**2) / 2) * sum(w * cdf ** (a - 1) * cdf[::-1] ** (b - 1) for (a, b), w in mixture.items())
        mean = float(np.average(z, weights=mass))
        mean, sd = round(mean, 10) + 0.0, round(sqrt(np.average((z - mean) ** 2, weights=mass)), 10)
        if (mean, sd) != (0, 1):
            priors[share] = (mean, sd)
        dependent += len(mixture) > 1
        target = "Beta({}, {})".format(*shapes[0]) if len(mixture) == 1 else "a mixture of Betas"
        stated.append(f"{share} N({mean:.3f}, {sd:.3f}²) for {target}")

    formulas = "; ".join(placement.formula for placement in placements if placement.free != placement.name)
    note = (
        f"The order constraints hold exactly, as {formulas}. The default priors on the probits are independent "
        f"normals, with the mean and SD that a uniform prior on the ordered region implies: {'; '.join(stated)}. "
        "The prior is therefore near uniform on that region, not exactly so."
    )
    if dependent > 1:
        note += " Here the uniform prior also makes the shares dependent, which these priors ignore."
    return priors, note


def _shape(term: Term, name: str) -> tuple[int, int]:
    return term.count((name, True)) + 1, term.count((name, False)) + 1


def _beta(a: int, b: int) -> float:
    return exp(lgamma(a) + lgamma(b) - lgamma(a + b))


def _integral(term: Term) -> float:
    return float(np.prod([_beta(*_shape(term, name)) for name in dict(term)]))

"""Two-sided Bayes factors for quantities that nobody stated a hypothesis on, under the priors of `hypothesis`."""

from collections.abc import Sequence

import numpy as np

from bayesmeta.design.design import Design
from bayesmeta.evidence.constraints import CORRELATION_UNIT, Constraints
from bayesmeta.evidence.differences import differences_in
from bayesmeta.evidence.figures import Figure
from bayesmeta.evidence.functions import Functions
from bayesmeta.evidence.ladder import PRECISION, Ladder
from bayesmeta.evidence.quantities import Value
from bayesmeta.evidence.region import Basis
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampled import Sampled

#: The extra runs that one such test may take. They stop once the Bayes factor is known to be above 100.
RUNS = 4
_ENOUGH, _DRAWS = float(np.log(100)), 250


def _all_zero(basis: Basis, values: Sequence[Value], natural: bool) -> Constraints:
    rows = [(each.weights, each.offset, True, each.people, each.unit, "", natural) for each in values]
    return Constraints(basis, *map(np.array, zip(*rows, strict=True)))


def no_effect(design: Design, values: Sequence[Value]) -> Constraints:
    """That all these values are zero. Those that follow from earlier ones are dropped."""
    kept: list[Value] = []
    for value in values:
        if np.linalg.matrix_rank([each.weights for each in (*kept, value)], 1e-9) > len(kept):
            kept.append(value)
    return _all_zero(Basis(design), kept, natural=False)


def no_correlation(design: Design, pair: int) -> Constraints:
    basis = Functions(design, lambda draws: draws.correlation[..., [pair]], uses_spreads=True)
    value = Value(np.append(np.zeros(len(design.coefficients)), 1), 0.0, None, np.zeros((0, 0)), CORRELATION_UNIT)
    return _all_zero(basis, [value], natural=True)


def is_settled(figure: Figure) -> bool:
    """Whether extra runs would add nothing."""
    return figure.value >= _ENOUGH if figure.bound else figure.error <= 1.5 * PRECISION


def against(fit: Sampled, tie: Constraints, runs: int) -> Figure:
    """The log Bayes factor against the tie. Its error is infinite if it cannot be trusted."""
    if fit.additions.has_potential:
        return Figure(np.nan, np.inf)
    with progress_bar(fit.progress) as report:
        ladder = Ladder(fit, runs * fit.converged, report, _DRAWS)
        (difference,) = differences_in(tie, ladder, None)
        difference.resolve(_ENOUGH)
    figure = difference.against_none(0)
    if ladder.trouble:
        return Figure(figure.value, np.inf)
    return Figure(_ENOUGH, 0.0, "lower") if figure.exceeds(_ENOUGH) else figure

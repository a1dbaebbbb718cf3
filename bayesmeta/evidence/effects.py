"""The effects that a design allows on the main parameters, each with its size and its Bayes factor against none."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesmeta.design.contrasts import main_contrasts
from bayesmeta.evidence.apa import Size
from bayesmeta.evidence.constraints import Constraints
from bayesmeta.evidence.figures import Figure
from bayesmeta.evidence.quantities import Quantities
from bayesmeta.evidence.ties import RUNS, against, is_settled, no_effect
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.cost import expected_seconds

# In a report, extra runs are made only if one for each strong effect is expected to take less than this in all.
_SECONDS = 45


class Effect(NamedTuple):
    """Of a factor, of two factors together, or of a term with a covariate, whose `size` is on the link scale.

    `levels` has a factor's group values. `size` is a factor's later level less its earlier, or the difference of two
    such differences, which `contrast` names; it is None if there are several.
    """

    parameter: str
    variables: tuple[str, ...]
    is_slope: bool
    levels: dict[str, Size]
    contrast: str
    size: Size | None
    figure: Figure = Figure(np.nan, np.inf)


def _of_factors(fit: Sampled, reader: Quantities, name: str) -> Iterator[tuple[Effect, Constraints]]:
    design, element = fit.model.design, fit.model.family.elements.index(name)
    values, study = fit.model.groups.in_cells(fit.draws.flat().coefficient)[name], design.roles.study
    overall = design.cells[study].isna().to_numpy() if study else True
    for factors, (labels, weights) in main_contrasts(design).items():
        if not fit.model.groups.free_contrasts(weights)[name].any():
            continue
        levels, column = dict[str, Size](), design.cells[factors[0]]
        for level in column.cat.categories if len(factors) == 1 else ():
            compared = (column == level).to_numpy() & overall & weights.any(axis=0)
            levels |= {level: Size.of(values[:, compared].mean(axis=1))} if compared.any() else {}
        size = Size.of(values @ weights[0]) if len(weights) == 1 else None
        tie = no_effect(design, [reader.contrast(element, row) for row in weights])
        yield Effect(name, factors, False, levels, labels["contrast"][0], size), tie


def _of_covariates(fit: Sampled, reader: Quantities, name: str) -> Iterator[tuple[Effect, Constraints]]:
    design = fit.model.design
    for term in design.coefficients:
        variables = tuple(term.meaning.split(":"))
        if (
            term.element == name
            and set(variables) & set(design.coding.scales)
            and (value := reader.effect(name, term.label))
        ):
            size = Size.of(fit.draws.coefficient @ value.weights)
            yield Effect(name, variables, True, {}, "", size), no_effect(design, [value])


def design_effects(fit: Sampled, parameters: Sequence[str], sparing: bool) -> list[Effect]:
    """If `sparing`, a slow fit gets no extra runs, and its strong effects only a bound."""
    reader = Quantities("", fit.model.design, "test")
    untested = [
        pair
        for name in parameters
        if name in fit.model.family.elements
        for kind in (_of_factors, _of_covariates)
        for pair in kind(fit, reader, name)
    ]
    keys = [("effect", *effect[:2]) for effect, _ in untested]
    figures = [fit.findings.get(key) or against(fit, tie, 0) for key, (_, tie) in zip(keys, untested, strict=True)]
    rough = [k for k, figure in enumerate(figures) if keys[k] not in fit.findings and not is_settled(figure)]
    if not sparing or len(rough) * expected_seconds(fit.model) < _SECONDS:
        for k in rough:
            figures[k] = fit.kept(keys[k], partial(against, fit, untested[k][1], RUNS))
    return [effect._replace(figure=figure) for (effect, _), figure in zip(untested, figures, strict=True)]

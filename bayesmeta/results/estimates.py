"""Tables of posterior estimates."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.data.doubts import settle
from bayesmeta.data.files import read_table
from bayesmeta.design.contrasts import Contrasts, contrasts_of, main_contrasts
from bayesmeta.design.covariates import join_by_id, outlying, participant_values
from bayesmeta.design.design import Design
from bayesmeta.design.draws import Draws
from bayesmeta.design.linear import times
from bayesmeta.design.terms import Term
from bayesmeta.errors import InputError
from bayesmeta.posterior.diagnostics import ess_and_r_hat

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_FEW_DRAWS, _MOST_DRAWS, _AT_ONCE = 1600, 4000, 4_000_000


def summarise(labels: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
    """The labels with the mean, SD and 95% interval of draws[..., row]."""
    flat = draws.reshape(int(np.prod(draws.shape[:-1])), draws.shape[-1])
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=0)
    return labels.reset_index(drop=True).assign(mean=flat.mean(0), sd=flat.std(0, ddof=1), lower=lower, upper=upper)


def diagnosed(labels: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
    ess, r_hat = ess_and_r_hat(draws) if draws.size else (np.zeros(0), np.zeros(0))
    return summarise(labels, draws).assign(ess_bulk=ess, r_hat=r_hat)


def main_parameters(fit: "Sampled", names: Iterable[str]) -> list[str]:
    """These, each once, without vectors such as the criteria and other minor ones, unless there are no others."""
    elements = {
        name
        for parameter in fit.model.family.parameters
        if parameter.size or parameter.minor
        for name in parameter.elements
    }
    distinct = list(dict.fromkeys(names))
    return [name for name in distinct if name not in elements] or distinct


def _named(terms: Sequence[Term], label: str) -> pd.DataFrame:
    return pd.DataFrame([(term.element, term.label) for term in terms], columns=["parameter", label])


def summary(fit: "Sampled", population_mean: bool = False) -> pd.DataFrame:
    groups = fit.model.groups
    values = groups.population_means(fit.draws) if population_mean else groups.values(fit.draws.coefficient)
    return fit.flagged(diagnosed(groups.rows[["parameter", "cell"]], values))


def population_means(fit: "Sampled") -> pd.DataFrame:
    """The same from fewer draws, and so without diagnostics."""
    groups = fit.model.groups
    values = groups.population_means(fit.draws.without_people().flat(_FEW_DRAWS)[None])
    return fit.flagged(summarise(groups.rows[["parameter", "cell"]], values))


def added(fit: "Sampled") -> pd.DataFrame:
    """The unobserved variables that were added to the PyMC model."""
    return fit.flagged(
        diagnosed(pd.DataFrame(fit.additions.labels, columns=["parameter", "cell"]), fit.additions.values)
    )


def whole_summary(fit: "Sampled", population_mean: bool = False) -> pd.DataFrame:
    groups = summary(fit, population_mean)
    return pd.concat([groups, added(fit)], ignore_index=True) if fit.additions.variables else groups


def standard_deviations(fit: "Sampled") -> pd.DataFrame:
    terms = [*fit.model.design.traits, *fit.model.design.item_groups]
    rows = [(term.element, term.meaning if term.group else term.meaning or term.label, term.over) for term in terms]
    values = np.concatenate([fit.draws.sd, fit.draws.item_sd], axis=-1) * [term.unit for term in terms]
    return fit.flagged(diagnosed(pd.DataFrame(rows, columns=["parameter", "cell", "over"]), values))


def effects(fit: "Sampled") -> pd.DataFrame:
    terms = fit.model.design.coefficients
    labels = _named([term._replace(label=term.meaning or "mean") for term in terms], "term")
    return fit.flagged(diagnosed(labels, fit.draws.coefficient * [term.unit for term in terms]))


def items(fit: "Sampled") -> pd.DataFrame:
    design = fit.model.design
    terms = [design.item_groups[group] for group in design.item_group]
    labels = _named([term._replace(label=term.over) for term in terms], "column").assign(item=design.item_levels)
    if any(term.meaning for term in terms):
        labels["term"] = [term.meaning or "mean" for term in terms]
    return fit.flagged(summarise(labels, fit.draws.item_effect * [term.unit for term in terms]))


def _traits(design: Design, draws: Draws, people: np.ndarray) -> np.ndarray:
    """[draw, one of these participants, trait]: deviations, with what the design expects of each."""
    size = len(design.traits)
    expected = design.trait_rows[(people[:, None] * size + np.arange(size)).ravel()]
    return draws.deviation[:, people] + times(expected, draws.coefficient, (len(people), size))


def participants(fit: "Sampled", intervals: bool = False) -> pd.DataFrame:
    model, draws, tables = fit.model, fit.draws.flat(_MOST_DRAWS), []
    data, first, undefined = model.data, model.person_cells, model.undefined
    step = max(_AT_ONCE // (len(draws) * len(model.family.elements)), 1)
    for start in range(0, len(first), step):
        units = first[start : start + step]
        values = model.family.natural(model.person_values(draws, units))
        for name, mask in undefined.items():
            values[name] = np.where(mask[start : start + step], np.nan, values[name])
        if slopes := {k: trait for k, trait in enumerate(model.design.traits) if trait.meaning}:
            traits = _traits(model.design, draws, data.person[units])
            values |= {f"{trait.element}[{trait.meaning}]": traits[..., k] * trait.unit for k, trait in slopes.items()}
        labels = data.labelled(units)
        if intervals:
            parts = [summarise(labels.assign(parameter=name), drawn) for name, drawn in values.items()]
            tables.append(pd.concat(parts).sort_index(kind="stable"))
        else:
            tables.append(
                pd.concat([labels, pd.DataFrame({k: drawn.mean(axis=0) for k, drawn in values.items()})], axis=1)
            )
    return fit.flagged(pd.concat(tables, ignore_index=True))


def contrasts(fit: "Sampled", factors: Sequence[str], by: Sequence[str] = ()) -> pd.DataFrame:
    return _estimated(fit, contrasts_of(fit.model.design, factors, by))


def _estimated(fit: "Sampled", wanted: Contrasts) -> pd.DataFrame:
    groups, tables, (labels, weights) = fit.model.groups, [], wanted
    free = groups.free_contrasts(weights)
    for name, values in groups.in_cells(fit.draws.flat().coefficient).items():
        if free[name].any():
            difference = values @ weights[free[name]].T
            table = summarise(labels[free[name]], difference)
            tables.append(table.assign(parameter=name, p_positive=(difference > 0).mean(axis=0)))
    columns = ["parameter", "contrast", "cell", "mean", "sd", "lower", "upper", "p_positive"]
    return fit.flagged(pd.concat(tables or [pd.DataFrame(columns=columns)], ignore_index=True)[columns])


def all_contrasts(fit: "Sampled") -> pd.DataFrame:
    """The main effect of each within and between factor, and their interactions in pairs."""
    tables = [
        _estimated(fit, wanted).assign(factor=" × ".join(factors))
        for factors, wanted in main_contrasts(fit.model.design).items()
    ]
    tables = [table for table in tables if len(table)]
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=["factor", "cell"])
    return table[["factor", *table.columns.drop(["factor", "cell"])]]


def _participant_covariates(fit: "Sampled", covariates: Any, accept: Sequence[str]) -> dict[str, np.ndarray]:
    """Each covariate's value per fitted participant."""
    model, found = fit.model, {}
    if covariates is None:
        table, names = model.table, [*model.covariates, *model.data.roles.covariates]
    elif isinstance(covariates, list | tuple):
        table, names = model.table, list(covariates)
    else:
        table, added = join_by_id(model.table, read_table(covariates), model.spec)
        names = [name for name in added if name not in model.data.roles.factors and not table.is_text(name)]
    for name in dict.fromkeys(names):
        if (values := participant_values(table, model.data, name)) is not None:
            settle(
                () if covariates is None else outlying(name, values, model.data.names), (*accept, *model.spec.accept)
            )
            found[name] = values
        elif covariates is not None:
            raise InputError(f"Column {name!r} varies within participants. Put it in a formula instead.")
    return found


def correlations(fit: "Sampled", covariates: Any = None, accept: Sequence[str] = ()) -> pd.DataFrame:
    model, draws = fit.model, fit.draws.flat()
    design, values = model.design, [draws.correlation, draws.item_correlation]
    pairs = [
        (terms[k].name, terms[j].name)
        for terms, prior in ((design.traits, design.covariance), (design.item_groups, design.item_covariance))
        for j, k in zip(*prior.pairs, strict=True)
    ]
    rng = np.random.default_rng(fit.seed)
    for name, x in _participant_covariates(fit, covariates, accept).items():
        known = ~np.isnan(x)
        if design.traits and known.sum() > 3 and np.ptp(x[known]) > 0:
            traits = _traits(design, draws, np.flatnonzero(known))
            traits, x = traits - traits.mean(axis=1, keepdims=True), x[known] - x[known].mean()
            r = x @ traits / np.linalg.norm(traits, axis=1) / np.linalg.norm(x)
            # The sample's r leaves the population's uncertain, by 1 / sqrt(n - 3) on Fisher's scale.
            values.append(np.tanh(rng.normal(np.arctanh(r), 1 / np.sqrt(len(x) - 3))))
            pairs += [(trait.name, name) for trait in design.traits]
    drawn = np.hstack(values).reshape(*fit.draws.sd.shape[:2], len(pairs))
    return fit.flagged(diagnosed(pd.DataFrame(pairs, columns=["first", "second"]), drawn))

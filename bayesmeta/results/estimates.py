"""Tables of posterior estimates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.data.doubts import settle
from bayesmeta.data.files import read_table
from bayesmeta.design.contrasts import Contrasts, contrasts_of, main_contrasts
from bayesmeta.design.covariates import join_by_id, outlying, participant_values
from bayesmeta.design.terms import Term
from bayesmeta.errors import InputError
from bayesmeta.posterior.diagnostics import ess_and_r_hat

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_MOST_DRAWS, _AT_ONCE = 4000, 4_000_000


def summarise(labels: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
    """The labels with the mean, SD and 95% interval of draws[..., row]."""
    flat = draws.reshape(int(np.prod(draws.shape[:-1])), draws.shape[-1])
    lower, upper = np.quantile(flat, [0.025, 0.975], axis=0)
    return labels.reset_index(drop=True).assign(mean=flat.mean(0), sd=flat.std(0, ddof=1), lower=lower, upper=upper)


def diagnosed(labels: pd.DataFrame, draws: np.ndarray) -> pd.DataFrame:
    ess, r_hat = ess_and_r_hat(draws) if draws.size else (np.zeros(0), np.zeros(0))
    return summarise(labels, draws).assign(ess_bulk=ess, r_hat=r_hat)


def _named(terms: Sequence[Term], label: str) -> pd.DataFrame:
    return pd.DataFrame([(term.element, term.label) for term in terms], columns=["parameter", label])


def summary(fit: "Sampled", population_mean: bool = False) -> pd.DataFrame:
    groups = fit.model.groups
    values = groups.population_means(fit.draws) if population_mean else groups.values(fit.draws.coefficient)
    return fit.flagged(diagnosed(groups.rows[["parameter", "cell"]], values))


def standard_deviations(fit: "Sampled") -> pd.DataFrame:
    design = fit.model.design
    labels = _named(design.traits, "cell").assign(over="participants")
    labels = pd.concat([labels, _named(design.item_groups, "over").assign(cell="")])
    return fit.flagged(diagnosed(labels, np.concatenate([fit.draws.sd, fit.draws.item_sd], axis=-1)))


def effects(fit: "Sampled") -> pd.DataFrame:
    terms = fit.model.design.coefficients
    labels = _named([term._replace(label=term.meaning or "mean") for term in terms], "term")
    return fit.flagged(diagnosed(labels, fit.draws.coefficient * [term.unit for term in terms]))


def items(fit: "Sampled") -> pd.DataFrame:
    design = fit.model.design
    labels = _named([design.item_groups[group] for group in design.item_group], "column")
    return fit.flagged(summarise(labels.assign(item=design.item_levels), fit.draws.item_effect))


def participants(fit: "Sampled", intervals: bool = False) -> pd.DataFrame:
    model, draws, tables = fit.model, fit.draws.flat(_MOST_DRAWS), []
    data, first, undefined = model.data, model.person_cells, model.undefined
    step = max(_AT_ONCE // (len(draws) * len(model.family.elements)), 1)
    for start in range(0, len(first), step):
        units = first[start : start + step]
        values = model.family.natural(model.person_values(draws, units))
        for name, mask in undefined.items():
            values[name] = np.where(mask[start : start + step], np.nan, values[name])
        labels = data.labelled(units)
        if intervals:
            parts = [summarise(labels.assign(parameter=name), own) for name, own in values.items()]
            tables.append(pd.concat(parts).sort_index(kind="stable"))
        else:
            tables.append(pd.concat([labels, pd.DataFrame({k: own.mean(axis=0) for k, own in values.items()})], axis=1))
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
    names, (rows, columns) = [trait.name for trait in model.design.traits], model.design.covariance.pairs
    pairs, values = [(names[k], names[j]) for j, k in zip(rows, columns, strict=True)], [draws.correlation]
    rng = np.random.default_rng(fit.seed)
    for name, x in _participant_covariates(fit, covariates, accept).items():
        known = ~np.isnan(x)
        if known.sum() > 3 and np.ptp(x[known]) > 0:
            traits = (
                draws.deviation + (model.design.trait_rows @ draws.coefficient.T).T.reshape(draws.deviation.shape)
            )[:, known]
            traits, x = traits - traits.mean(axis=1, keepdims=True), x[known] - x[known].mean()
            r = x @ traits / np.linalg.norm(traits, axis=1) / np.linalg.norm(x)
            # The sample's r leaves the population's uncertain, by 1 / sqrt(n - 3) on Fisher's scale.
            values.append(np.tanh(rng.normal(np.arctanh(r), 1 / np.sqrt(len(x) - 3))))
            pairs += [(trait, name) for trait in names]
    return fit.flagged(summarise(pd.DataFrame(pairs, columns=["first", "second"]), np.hstack(values)))

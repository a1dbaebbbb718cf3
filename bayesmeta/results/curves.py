"""The statistics behind the plots, as tables."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.data.dataset import cell_labels
from bayesmeta.results import estimates
from bayesmeta.results.count_tables import CountTables

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_PRIOR_DRAWS, _BINS = 20_000, 24
_POINTS, _DRAWS = 41, 2000
ROC_RATES = [f"{axis}{part}" for axis in "xy" for part in ("", "_predicted", "_lower", "_upper")]


def _rates(counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Cumulative rates[row, point] of counts[row, column]; NaN in a row without such trials."""
    reached = counts[:, columns].sum(axis=1).cumsum(axis=1)
    return reached[:, :-1] / np.where(reached[:, -1:] > 0, reached[:, -1:], np.nan)


def roc_points(fit: "Sampled", draws: int = 200) -> pd.DataFrame:
    """A row per point of each cell's ROCs, pooled over participants. It is empty if the responses allow none.

    `x` and `y` are the observed rates. The mean and 95% interval of the rates in replicated data follow each.
    """
    model, tables, parts = fit.model, CountTables(fit.model), []
    if curves := model.family.rocs(np.arange(len(tables.tree))):
        replicates = tables.replicates(fit.draws.flat(draws), np.random.default_rng(fit.seed))
        labels = np.array(cell_labels(model.data.units, model.design.factors), object)
        for cell in dict.fromkeys(cell_labels(model.design.cells, model.design.factors)):
            people, within = np.unique(np.stack([model.data.person, tables.within])[:, labels == cell], axis=1)
            counts = np.vstack([tables.observed[people, within].sum(0), replicates[:, people, within].sum(1)])
            for curve in curves:
                rates = np.stack([_rates(counts, curve.x), _rates(counts, curve.y)])
                known = np.isfinite(rates).all(axis=(0, 2))
                if known[0] and known[1:].any():
                    seen, again = rates[:, 0], rates[:, known][:, 1:]
                    values = np.stack([seen, again.mean(1), *np.quantile(again, [0.025, 0.975], axis=1)], axis=1)
                    part = pd.DataFrame(values.reshape(len(ROC_RATES), -1).T, columns=ROC_RATES)
                    parts.append(part.assign(type=curve.type, cell=cell, curve=curve.name))
    columns = ["type", "cell", "curve", *ROC_RATES]
    return fit.flagged(pd.concat(parts or [pd.DataFrame(columns=columns)], ignore_index=True)[columns])


def z_scores(points: pd.DataFrame) -> pd.DataFrame:
    """ROC points on the probit scale, where a rate of 0 or 1 is infinite."""
    return points.assign(**{name: ndtri(points[name].to_numpy(float)) for name in ROC_RATES})


def participant_values(fit: "Sampled") -> list[pd.Series]:
    """For each row of the summary, the posterior means of the participants that it describes, by their numbers."""
    model, means, found = fit.model, estimates.participants(fit), []
    units, person = model.data.units.iloc[model.person_cells], model.data.person[model.person_cells]
    for name, _, index in model.groups.rows.itertuples(index=False):
        factors = [*model.groups.factors[name], *filter(None, [model.data.roles.study])]
        inside = np.ones(len(units), bool)
        for factor, level in model.design.cells[factors].iloc[index].dropna().items():
            inside &= (units[factor] == level).to_numpy()
        found.append(means[name][inside].groupby(person[inside]).mean().dropna())
    return found


def slopes_of(fit: "Sampled") -> list[tuple[str, str]]:
    """Each main parameter with each covariate in its formula."""
    design = fit.model.design
    pairs = [
        (element, name)
        for rule in design.rules
        for name in design.coding.scales
        for element in rule.parameter.elements
        if rule.formula and name in rule.formula.variables
    ]
    return [pair for pair in pairs if pair[0] in estimates.main_parameters(fit, dict(pairs))]


def slope_curves(fit: "Sampled", name: str, covariate: str) -> pd.DataFrame:
    """The group value in each of its cells over the covariate's range `x`, with any other covariate at its mean."""
    model, design, groups = fit.model, fit.model.design, fit.model.groups
    rows = groups.rows[groups.over_studies & (groups.rows["parameter"] == name)]
    low, high = model.data.units[covariate].agg(["min", "max"])
    grid = np.tile(np.linspace(low, high, _POINTS), len(rows))
    frame = design.cells.iloc[rows["index"].repeat(_POINTS)].assign(**{covariate: grid})
    values = model.family.natural(design.linear(frame).fixed_part(fit.draws.flat(_DRAWS).coefficient))[name]
    return estimates.summarise(pd.DataFrame({"cell": rows["cell"].repeat(_POINTS), "x": grid}), values)


def covariate_values(fit: "Sampled", covariate: str) -> pd.Series | None:
    """Each participant's value, unless it changes from trial to trial."""
    values = fit.model.data.units[covariate].groupby(fit.model.data.person)
    return values.first() if (values.nunique() == 1).all() else None


def _histogram(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Heights, of which the greatest is 1, and their bins' edges. Far tails are left off."""
    low, first, third, high = np.quantile(values, [0.002, 0.25, 0.75, 0.998])
    reach = 4 * (third - first)
    counts, edges = np.histogram(values, _BINS, (max(low, first - reach), min(high, third + reach)))
    return counts / counts.max(), edges


def densities(fit: "Sampled") -> pd.DataFrame:
    """A row per group value, whose `prior` and `posterior` each hold a histogram's heights and edges."""
    design, groups, kept = fit.model.design, fit.model.groups, fit.model.groups.over_studies
    prior = np.random.default_rng(0).normal(design.prior_mean, design.prior_sd, (_PRIOR_DRAWS, len(design.prior_sd)))
    return groups.rows.loc[kept, ["parameter", "cell"]].assign(
        prior=[_histogram(values) for values in groups.values(prior).T[kept]],
        posterior=[_histogram(values) for values in groups.values(fit.draws.flat().coefficient).T[kept]],
    )


def rank_excess(ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """A grid on 0-1; the ranks' distribution function there, less the uniform's; and a 95% limit on that.

    The limit is the Dvoretzky-Kiefer-Wolfowitz bound, which holds for the whole curve at once.
    """
    grid = np.linspace(0, 1, 201)
    excess = np.searchsorted(np.sort(ranks), grid, side="right") / len(ranks) - grid
    return grid, excess, np.sqrt(np.log(2 / 0.05) / (2 * len(ranks)))

"""Belief updating, detected by fitting the plain model to successive blocks of trials.

A belief that grows surer looks like a falling p_exp, and one that moves looks like a drifting m_conf.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesmeta.data.files import read_table
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.hu2021.trials import bim_family
from bayesmeta.model import Model
from bayesmeta.posterior.maximum_likelihood import Maxima, summarise_maxima
from bayesmeta.results.finding import Finding


def in_blocks(model: Model, blocks: int = 4, order: str | None = None) -> Model:
    """The model with one more within factor, `block`, which cuts each participant's cell into equal runs of trials.

    `order` is a column of trial numbers. Without it the rows are taken to be in the order of the trials.
    """
    roles, table = model.data.roles, model.table
    if roles.count:
        raise InputError(f"Counts ({roles.count!r}) have no order. Blocks need a row per trial.")
    if "block" in map(str.casefold, model.columns):
        raise InputError("The model has a column called 'block' already. Rename it, or use the model as it is.")
    time = pd.Series(table.numbers(order) if order else table.position)
    table.reject(time.isna().to_numpy(), order or "", "some trials have no number", "Fill it in.")
    keys = [table.labels(name).codes for name in (roles.participant, roles.study, *roles.within) if name]
    cells = time.groupby(keys or np.zeros(len(table)))
    sizes = cells.transform("size")
    if not isinstance(blocks, int | np.integer) or not 2 <= blocks <= sizes.max() // 2:
        raise InputError(
            f"blocks must be 2 or more, and leave two trials in each of up to {sizes.max()}; not {blocks!r}."
        )
    block = ((cells.rank(method="first") - 1) * blocks // sizes).astype(int) + 1
    spec = replace(model.spec, within=(*model.spec.within, "block"))
    frame = table.to_frame(model.columns).assign(block=block)
    return type(model).restore(read_table(frame), spec, model.covariates, model.reading_notes)


def _slopes(values: pd.DataFrame, block: pd.Series, person: np.ndarray, cell: np.ndarray) -> pd.DataFrame:
    """Each person's least-squares change per block, within their cells, over the values that are determined."""
    when = values.notna().where(values.notna()).astype(float).mul(block, axis=0)
    when -= when.groupby(cell).transform("mean")
    return (when * values).groupby(person).sum() / (when**2).groupby(person).sum()


def fit_blocks(model: Model, blocks: int = 4, order: str | None = None) -> Finding:
    """Fit each block by maximum likelihood, and test the mean over participants of each parameter's trend.

    The verdict is "updating" if p_exp falls, with a 95% confidence interval below zero. Arguments are as in
    `in_blocks`, whose model also takes a hierarchical fit.
    """
    names = [name for name in bim_family(model).elements if name.startswith(("p_exp", "m_conf"))]
    if model.data.n_participants < 2:
        raise InputError("The trend is tested across participants. For one person, use in_blocks(model).fit().")
    blocked = in_blocks(model, blocks, order)
    estimates, data = Maxima.of(blocked).table, blocked.data
    slopes = _slopes(
        estimates[names], data.units["block"].astype(int), data.person, data.grouped(model.data.roles.within)[0]
    )

    def summary(table: pd.DataFrame, family: Family | None = None) -> pd.DataFrame:
        found = summarise_maxima(table, family).drop(columns=["ess_bulk", "r_hat"])
        return found[found["parameter"].isin(names)]

    trends = summary(slopes.assign(cell="", log_likelihood=0.0)).drop(columns="cell")
    p_exp = trends.set_index("parameter").loc["p_exp"]
    drifting = [row.parameter for row in trends.itertuples() if row.parameter != "p_exp" and row.lower * row.upper > 0]
    sentence = (
        f"Over {blocks} blocks, p_exp changes by {p_exp['mean']:+.3f} a block (95% CI {p_exp['lower']:+.3f} to "
        f"{p_exp['upper']:+.3f}); belief updating would make it fall. "
        + (f"There is a drift in {', '.join(drifting)}." if drifting else "Mean confidence shows no clear drift.")
    )
    tables = {"trends": trends, "blocks": summary(estimates, model.family), "participants": estimates}
    verdict = "updating" if p_exp["upper"] < 0 else "not detected"
    return Finding("Belief updating", verdict, sentence, {"p_exp_slope": p_exp["mean"]}, tables)

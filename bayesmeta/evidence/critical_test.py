"""The two Bayes factors of the critical tests, and the verdict."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.data.dataset import Dataset
from bayesmeta.evidence.encompassing import RUNGS, encompassing_bayes_factor, stated
from bayesmeta.evidence.odds_ratios import DECISIVE, OddsRatios
from bayesmeta.evidence.region import Region
from bayesmeta.families.base import to_counts
from bayesmeta.families.strength import WeakAndStrong
from bayesmeta.hierarchy.design import Design
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.results.fit import Fit

# A bound on Equation 4 that leaves no doubt: a Bayes factor below 1/150.
_ENOUGH = -5
_SCALES = (0.25, 0.5, 1, 2, 4)
_VERDICTS = {
    "sdt": "The data favour signal detection theory (SDT): errors are less extreme for strong than for weak items.",
    "2ht": (
        "The data favour two-high-threshold theory (2HT): errors look alike for weak and strong items. That counts"
        " against effects of the size that Gaussian SDT predicts, and less against the small ones of Gumbel evidence."
    ),
    "inconclusive": "The data do not decide between signal detection (SDT) and two-high-threshold theory (2HT).",
    "opposite": "Errors are more extreme for strong items than for weak ones, which contradicts both SDT and 2HT.",
}
_CONDITION = "The test holds only if weak and strong items could not be told apart at test."


def conditional_evidence(family: WeakAndStrong, data: Dataset) -> Finding:
    """The verdict, which needs no sampling. Each participant's within cell is a stratum."""
    group, first = data.grouped(data.roles.within)
    errors, scale = family.errors(to_counts(data.pooled(group), len(family.categories))), family.effect_scale
    ratios = OddsRatios.of(errors)
    log_bf, verdict = ratios.log_bf(scale), ratios.verdict(scale)
    estimates = pd.DataFrame(ratios.estimates(scale), columns=["odds_ratio", "lower", "upper"])
    estimates.insert(0, "level", [f"theta_{split}" for split in family.splits])
    curve = [(s * scale, ratios.log_bf(s * scale), ratios.verdict(s * scale)) for s in _SCALES]
    tables = {
        "sensitivity": pd.DataFrame(curve, columns=["effect_scale", "log_bf_2ht_over_sdt", "verdict"]),
        "odds_ratios": estimates,
    }
    if data.roles.study:
        study, rows = data.units[data.roles.study].iloc[first], []
        for name in study.cat.categories:
            mask = (study == name).to_numpy()
            own = OddsRatios.of(errors[mask])
            rows.append((name, len(set(data.person[first][mask])), own.log_bf(scale), own.verdict(scale)))
        tables["by_study"] = pd.DataFrame(rows, columns=["study", "participants", "log_bf_2ht_over_sdt", "verdict"])
    sentence = (
        f"{_VERDICTS['opposite' if ratios.opposite(scale) else verdict]} "
        f"The order-constrained log Bayes factor for 2HT over SDT is {log_bf:.2f}; beyond ±{DECISIVE:.1f} is a verdict."
    )
    values = {"log_bf_2ht_over_sdt": log_bf, "opposite_direction": ratios.opposite(scale)}
    return Finding("SDT or 2HT", verdict, f"{sentence} {_CONDITION}", values, tables)


def _equation_4_region(family: WeakAndStrong, design: Design) -> Region:
    """Every group delta, averaged over studies, is above epsilon."""
    rows = design.cell_rows[: len(design.coding.combinations(design.factors)), len(family.splits) :]
    rows = np.unique(rows.reshape(-1, rows.shape[-1]), axis=0)
    rows = rows[rows.any(axis=1)]
    return Region(rows, np.full(len(rows), -ndtri(family.epsilon)), np.zeros(len(rows), bool))


def critical_evidence(family: WeakAndStrong, fit: "Fit") -> Finding:
    """The verdict, with the paper's Equation 4 beside it."""
    found, region = conditional_evidence(family, fit.model.data), _equation_4_region(family, fit.model.design)
    if not len(region.offset):
        return found
    paper, curve = encompassing_bayes_factor(
        fit, region, complement=False, rungs=RUNGS, progress=fit.progress, enough=_ENOUGH
    )
    doubt = "" if paper["reliable"] else ", which is unreliable"
    sentence = (
        f"Kellen and Klauer's Equation 4, for every group delta above {family.epsilon:g}, gives a log Bayes factor of "
        f"{stated(paper['log_bf'], paper['mcse'], paper['bound'])}{doubt}."
    )
    if paper["log_bf"] > 0 and found.verdict != "2ht":
        sentence += (
            " That leans toward 2HT and the verdict does not, because Equation 4's uniform prior expects SDT's effects"
            " to be far larger than SDT predicts, so a small real effect counts for 2HT."
        )
    elif paper["log_bf"] < 0 and found.verdict == "2ht":
        sentence += (
            " That leans toward SDT and the verdict does not, because Equation 4 counts any delta below"
            f" {family.epsilon:g} against 2HT."
        )
    names = {"log_bf": "log_bf_equation_4", "mcse": "log_bf_equation_4_mcse"}
    values = dict(found.values) | {names.get(key, f"equation_4_{key}"): value for key, value in paper.items()}
    tables = dict(found.tables) | {"equation_4_sensitivity": curve}
    return Finding(found.title, found.verdict, f"{found.sentence} {sentence}", values, tables)

"""The two Bayes factors of the critical tests, and the verdict."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.critical_test.errors import FORMS, Errors
from bayesmeta.critical_test.forms import TYPICAL_RATES
from bayesmeta.critical_test.lure_detection import lure_detection
from bayesmeta.critical_test.strata import Strata
from bayesmeta.critical_test.weighing import ASSURANCE, Weighing
from bayesmeta.data.dataset import Dataset
from bayesmeta.design.design import Design
from bayesmeta.errors import joined
from bayesmeta.evidence.encompassing import RUNGS, encompassing_bayes_factor
from bayesmeta.evidence.figures import DECISIVE, Figure
from bayesmeta.evidence.ladder import Ladder
from bayesmeta.evidence.region import Basis, Region
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.results.finding import Finding, Sensitivity

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

LOG_BF = "log_bf_2ht_over_sdt"
# A bound on Equation 4 that leaves no doubt: a Bayes factor below 1/150.
_ENOUGH = -5
_FOR_2HT = "Bayes factor for 2HT"
_SCALES = (0.25, 0.5, 1, 2, 4)
_VERDICTS = {
    "sdt": "The data favour signal detection theory (SDT){over}: strong items get less extreme errors than weak ones.",
    "2ht": "The data favour two-high-threshold theory (2HT): errors look alike for weak and strong items.",
    "inconclusive": "The data do not decide between signal detection (SDT) and two-high-threshold theory (2HT).",
    "opposite": "Errors are more extreme for strong items than for weak ones, which contradicts both SDT and 2HT.",
}
_EQUAL_LURES = " over a 2HT in which new items are detected as often beside weak items as beside strong ones"
_CONDITION = "The test holds only if weak and strong items could not be told apart at test."


def _figures(weighing: Weighing, scale: float = 1.0) -> dict[str, Any]:
    """The Bayes factor that can give SDT the verdict, the one that can give it to 2HT, and the verdict."""
    closest = min(weighing.by_form(scale).values())
    return {LOG_BF: weighing.log_bf(scale), "log_bf_2ht_over_best_form": closest, "verdict": weighing.verdict(scale)}


def _tables(weighing: Weighing, data: Dataset) -> dict[str, pd.DataFrame]:
    family = weighing.family
    best = np.full((1, 3), np.nan) if family.effect_scale else [curve.best() for curve in weighing.forms.values()]
    by_form = pd.DataFrame(weighing.by_form().items(), columns=["form", LOG_BF])
    by_form[["multiple", "lower", "upper"]] = best
    prior, unit = ("effect_scale", family.effect_scale) if family.effect_scale else ("prior_multiple", 1)
    odds_ratios = pd.DataFrame(weighing.odds_ratios(), columns=["odds_ratio", "lower", "upper"])
    odds_ratios.insert(0, "level", [f"theta_{split}" for split in family.splits])
    tables = {
        "sensitivity": pd.DataFrame([{prior: scale * unit} | _figures(weighing, scale) for scale in _SCALES]),
        "by_form": by_form,
        "odds_ratios": odds_ratios,
    }
    if data.roles.study:
        first = data.grouped(data.roles.within)[1]
        study, rows = data.units[data.roles.study].iloc[first], []
        for name in study.cat.categories:
            mask = (study == name).to_numpy()
            people = len(set(data.person[first][mask]))
            rows.append({"study": name, "participants": people} | _figures(Weighing(family, weighing.strata[mask])))
        tables["by_study"] = pd.DataFrame(rows)
    return tables


def _sensitivity(family: Errors, table: pd.DataFrame) -> Sensitivity:
    scale = "Prior SD of the log odds ratio" if family.effect_scale else "Prior effect, times that which SDT predicts"
    best = {} if family.effect_scale else {"Over its best form": table["log_bf_2ht_over_best_form"]}
    return Sensitivity("The verdict", (scale, _FOR_2HT), table.iloc[:, 0], {"Over SDT": table[LOG_BF]} | best)


def _on_forms(weighing: Weighing, by_form: pd.DataFrame, needed: int | None) -> list[str]:
    """What the forms of SDT say one by one."""
    if weighing.family.effect_scale:
        return [
            f"The log Bayes factor for 2HT over SDT is {weighing.log_bf():.2f}, and a verdict takes ±{DECISIVE:.1f}."
        ]
    rows = by_form.assign(form=by_form["form"].map(FORMS))
    beaten, each = (
        rows[LOG_BF] > DECISIVE,
        joined(f"{value:.2f} for {form}" for form, value in rows[["form", LOG_BF]].values),
    )
    sentences = [
        f"The log Bayes factor for 2HT over SDT is {weighing.log_bf():.2f} ({each} evidence). "
        f"SDT wins if that is below -{DECISIVE:.1f}, and 2HT if each form's is above {DECISIVE:.1f}."
    ]
    if weighing.verdict() == "sdt" and len(known := rows.dropna(subset="multiple")):
        sizes = joined(f"{row.multiple:.2f} for {row.form}" for row in known.itertuples())
        sentences.append(f"As a multiple of what SDT predicts, the effect is {sizes} evidence.")
    if not weighing.opposite and beaten.any() and not beaten.all():
        won, rest = joined(rows["form"][beaten]), joined(rows["form"][~beaten], "or")
        sentences.insert(0, f"2HT beats SDT with {won} evidence, but not with {rest} evidence.")
    if needed:
        sentences.append(
            f"If 2HT is true, about {needed:,} participants like these, before screening, "
            f"would beat every form in {ASSURANCE:.0%} of studies."
        )
    if len(weighing.strata.counts) and not weighing.strata.has_hits:
        weak, strong = TYPICAL_RATES
        sentences.append(f"The table has no hits, so SDT's predictions assume {weak:.0%} and {strong:.0%} of errors.")
    return sentences


def _on_lures(strata: Strata, verdict: str) -> tuple[list[str], dict[str, float]]:
    weak, strong = map(float, lure_detection(strata))
    values = {"lure_detection_weak": weak, "lure_detection_strong": strong, "lure_detection_difference": strong - weak}
    if verdict != "sdt" or not strong > weak:
        return ["2HT is taken to detect new items as often beside weak items as beside strong ones."], values
    return [
        f"2HT would explain these ranks too if new items were detected with a probability of {weak:.2f} beside weak "
        f"items and {strong:.2f} beside strong ones, a difference of {strong - weak:.2f}."
    ], values


def _rounded_up(number: float) -> int | None:
    """To two significant digits."""
    if not np.isfinite(number):
        return None
    unit = 10 ** max(int(np.log10(max(number, 1))) - 1, 0)
    return int(np.ceil(number / unit) * unit)


def conditional_evidence(family: Errors, data: Dataset) -> Finding:
    """The verdict, which needs no sampling."""
    weighing = Weighing(family, Strata.of(family, data))
    values, tables = _figures(weighing), _tables(weighing, data)
    verdict, is_ranking = values.pop("verdict"), bool((weighing.strata.alternatives > 2).any())
    undecided = verdict == "inconclusive" and not weighing.opposite
    needed = _rounded_up(weighing.growth_needed() * len(data.roster)) if undecided else None
    lures, detection = _on_lures(weighing.strata, verdict) if is_ranking else ([], {})
    lead = _VERDICTS["opposite" if weighing.opposite else verdict].format(over=_EQUAL_LURES * is_ranking)
    sentence = " ".join([lead, *lures, *_on_forms(weighing, tables["by_form"], needed), _CONDITION])
    values |= {"opposite_direction": weighing.opposite, "participants_needed": needed} | detection
    return Finding("SDT or 2HT", verdict, sentence, values, tables, (_sensitivity(family, tables["sensitivity"]),))


def planned_verdict(family: Errors, data: Dataset, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, bool]]:
    weighing = Weighing(family, Strata.of(family, data))
    return {"verdict": weighing.verdict(), LOG_BF: weighing.log_bf()}, weighing.false_verdicts(rng)


def _equation_4_region(family: Errors, design: Design) -> Region:
    """Every group delta, averaged over studies, is above epsilon."""
    rows = design.cell_rows[: len(design.coding.combinations(design.factors)), len(family.splits) :]
    rows = np.unique(rows.reshape(-1, rows.shape[-1]), axis=0)
    rows = rows[rows.any(axis=1)]
    return Region(Basis(design), rows, np.full(len(rows), -ndtri(family.epsilon)), np.zeros(len(rows), bool))


def critical_evidence(family: Errors, fit: "Sampled") -> Finding:
    """The verdict, with the paper's Equation 4 beside it."""
    found, region = conditional_evidence(family, fit.model.data), _equation_4_region(family, fit.model.design)
    if not len(region.offset):
        return found
    with progress_bar(fit.progress) as report:
        paper, curve = encompassing_bayes_factor(Ladder(fit, RUNGS, report), region, complement=False, enough=_ENOUGH)
    doubt = "" if paper["reliable"] else ", which is unreliable"
    sentence = (
        f"Kellen and Klauer's Equation 4, for every group delta above {family.epsilon:g}, gives a log Bayes factor of "
        f"{Figure(paper['log_bf'], paper['mcse'], paper['bound'])}{doubt}."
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
    axes = "Prior SD, times that of the model", _FOR_2HT
    drawn = Sensitivity.of(curve, ("log_bf", "mcse"), "Equation 4", paper["bound"], axes=axes, decides=False)
    return Finding(found.title, found.verdict, f"{found.sentence} {sentence}", values, tables, (*found.curves, drawn))

"""Kellen and Klauer's robustness analysis: the critical test on data that each account would produce."""

from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmeta.critical_test.errors import FORMS
from bayesmeta.critical_test.rated_errors import RatedErrors
from bayesmeta.critical_test.rival_studies import TWO_HT, RivalStudies
from bayesmeta.critical_test.verdict import LOG_BF, conditional_evidence
from bayesmeta.critical_test.weighing import Weighing
from bayesmeta.errors import InputError, joined
from bayesmeta.evidence.theory_test import evidence_of
from bayesmeta.families.recognition_ratings import has_label
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.posterior.sampling import Budget, checked_seed
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target

_EQUATION_4 = ("log_bf_equation_4", "log_bf_equation_4_mcse", "equation_4_bound", "equation_4_reliable")
TRUTHS = ("sdt", TWO_HT)
_FEWEST = 20
_PLACES = {
    "sdt": "is typical of SDT and not of 2HT",
    "2ht": "is typical of 2HT and not of SDT",
    "both": "is typical of both accounts, so it does not tell them apart",
    "neither": "is typical of neither account",
}


def _check(model: "Target", replicates: int, equation_4: int) -> None:
    if not isinstance(replicates, Integral) or replicates < _FEWEST:
        raise InputError(f"replicates must be a whole number from {_FEWEST} up, not {replicates!r}.")
    if not isinstance(equation_4, Integral) or not 0 <= equation_4 <= replicates:
        raise InputError(f"equation_4 is a number of replicates from 0 to {replicates}, not {equation_4!r}.")
    if not model.data.has_table:
        raise InputError("This model's responses come from no table. Build it from one that has all the trials.")
    if equation_4 and (model.data.roles.covariates or model.design.item_groups):
        raise InputError("The simulated studies have no covariates or items for Equation 4 to fit. Set equation_4=0.")


def _new_items(test: RatedErrors, model: "Target", label: str | None) -> np.ndarray:
    table = model.table
    if label is None and "new" not in table.labels(test.strength).categories.str.casefold():
        return np.zeros(len(table), bool)
    return has_label(table, test.strength, "new" if label is None else label, "new")


def _replicate(studies: RivalStudies, truth: str, rng: np.random.Generator, sample: bool) -> dict[str, Any]:
    """One study simulated from 2HT or from a form of SDT, screened and tested."""
    test, tally, seed = studies.test, studies.simulate(truth, rng), int(rng.integers(2**31))
    weighing = Weighing(test, studies.screened(tally))
    people = int(studies.passes(tally).sum())
    row: dict[str, Any] = {"truth": TWO_HT, "form": ""} if truth == TWO_HT else {"truth": "sdt", "form": truth}
    row |= {LOG_BF: weighing.log_bf(), "verdict": weighing.verdict(), "participants": people}
    if sample and weighing.strata.errors.any():
        values = evidence_of(Sampled.of(studies.as_model(tally), seed, Budget(), False)).values
        row |= {name: values[name] for name in _EQUATION_4 if name in values}
    return row


def _summarise(studies: RivalStudies, truth: str, replicates: pd.DataFrame, observed: float) -> dict[str, Any]:
    lower, median, upper = replicates[LOG_BF].quantile([0.025, 0.5, 0.975])
    row = {
        "truth": truth,
        "median": median,
        "lower": lower,
        "upper": upper,
        "share_below_observed": (replicates[LOG_BF] < observed).mean(),
        **{f"says_{verdict}": (replicates["verdict"] == verdict).mean() for verdict in TRUTHS},
        "participants": replicates["participants"].mean(),
        "g2": min(studies.g2(form or truth) for form in set(replicates["form"])),
    }
    return row | ({"median_equation_4": replicates[_EQUATION_4[0]].median()} if _EQUATION_4[0] in replicates else {})


def _conclusion(summary: pd.DataFrame, observed: float) -> tuple[str, str]:
    """Which accounts' central 95% hold the observed value, as a word and in sentences."""
    inside = list(summary["truth"][(summary["lower"] <= observed) & (observed <= summary["upper"])])
    verdict = "both" if len(inside) == 2 else inside[0] if inside else "neither"
    between = summary["upper"].min() < observed < summary["lower"].max()
    sentences = [
        f"The observed log Bayes factor for 2HT over SDT, {observed:.2f}, {_PLACES[verdict]}"
        f"{': it falls between them' if between else ''}."
    ]
    for row in summary.to_dict("records"):
        sentences.append(
            f"Where {row['truth'].upper()} is true, 95% of values lie from {row['lower']:.1f} to {row['upper']:.1f}, "
            f"and the test says SDT in {row['says_sdt']:.0%} and 2HT in {row['says_2ht']:.0%} of studies."
        )
    return verdict, " ".join(sentences)


def robustness(
    test: RatedErrors,
    fit: "Sampled",
    *,
    replicates: int = 200,
    equation_4: int = 0,
    distribution: str | None = None,
    variance: str | None = None,
    new: str | None = None,
    seed: int | None = None,
) -> Finding:
    """Fit both accounts to each participant, simulate the design from each, then screen and test again.

    Parameters
    ----------
    replicates
        The number of simulated studies for each account.
    equation_4
        How many of them also get the hierarchical fit and Equation 4.
    distribution, variance
        SDT's evidence, as for `SDT`. By default its replicates take the test's forms in turn. In 2AFC
        the variances are always equal.
    new
        The label of new items. By default it is "new", if there are any.
    seed
        By default, the fit's.
    """
    model, seed = fit.model, checked_seed(fit.seed if seed is None else seed)
    _check(model, replicates, equation_4)
    rows: list[dict[str, Any]] = []
    forms = [distribution] if distribution else test.forms
    with progress_bar(fit.progress) as report:
        studies = RivalStudies(test, model, _new_items(test, model, new), forms, variance)
        for truth, rng in zip(TRUTHS, np.random.default_rng(seed).spawn(2), strict=True):
            for index in range(replicates):
                report(f"Simulating {truth.upper()}", len(rows), 2 * replicates)
                source = truth if truth == TWO_HT else forms[index % len(forms)]
                rows.append(_replicate(studies, source, rng, sample=index < equation_4))

    table, observed = pd.DataFrame(rows), conditional_evidence(test, model.data).log_bf_2ht_over_sdt
    summary = pd.DataFrame([_summarise(studies, truth, table[table["truth"] == truth], observed) for truth in TRUTHS])
    verdict, sentence = _conclusion(summary, observed)
    sentence += f" Each was fitted to all {studies.person.max() + 1} participants and simulated {replicates} times."
    sentence += f" SDT's evidence was {joined(FORMS[form] for form in forms)}{', in turn' * (len(forms) > 1)}."
    if studies.without_new:
        sentence += (
            f" {studies.without_new} of {len(studies.person)} fits rest on weak and strong items alone."
            " If there are new items, give their label with new."
        )
    values = {LOG_BF: observed} | ({_EQUATION_4[0]: evidence_of(fit).values.get(_EQUATION_4[0])} if equation_4 else {})
    return Finding("Robustness", verdict, sentence, values, {"summary": summary, "replicates": table})

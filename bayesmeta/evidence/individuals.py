"""Individual differences: how reliably the data order the participants, and whether that order holds across tasks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayesmeta.errors import InputError, counted
from bayesmeta.evidence.figures import Figure
from bayesmeta.evidence.ties import against, no_correlation
from bayesmeta.options import check_count, check_names
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.estimates import diagnosed, main_parameters, summarise
from bayesmeta.results.finding import Finding

FEWEST_PEOPLE, _DRAWS = 3, 800


def _reliability(fit: Sampled, traits: list[int]) -> pd.DataFrame:
    """The correlation, over the participants with data, between two independent draws of their values.

    Its mean is the share of the true variance that the posterior means account for.
    """
    design, deviation = fit.model.design, fit.draws.flat(_DRAWS).deviation[..., traits]
    seen = abs(design.by_person).sum(axis=0).reshape(design.people, -1)[:, traits] > 0
    centred = seen * (deviation - (deviation * seen).sum(axis=1, keepdims=True) / seen.sum(axis=0))
    with np.errstate(invalid="ignore"):
        scaled = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    rows = [(design.traits[k].element, design.traits[k].meaning or design.traits[k].label) for k in traits]
    values = (scaled * np.roll(scaled, len(scaled) // 2, axis=0)).sum(axis=1)
    table = summarise(pd.DataFrame(rows, columns=["parameter", "cell"]), values).drop(columns="sd")
    return table.assign(n=seen.sum(axis=0))


def pairs_of_cells(fit: Sampled, parameters: Sequence[str]) -> list[tuple[int, str, str, str]]:
    """The free correlations between one parameter's cells: their places, the parameter, and both cells."""
    design = fit.model.design
    pairs = ((design.traits[k], design.traits[j]) for j, k in zip(*design.covariance.pairs, strict=True))
    return [
        (place, one.element, one.label, other.label)
        for place, (one, other) in enumerate(pairs)
        if one.element == other.element and one.element in parameters and not (one.meaning or other.meaning)
    ]


def _verdict(figure: Figure) -> str:
    if not figure.is_precise:
        return "unreliable"
    return "correlated" if figure.wins else "uncorrelated" if figure.inverse().wins else "inconclusive"


def _correlations(fit: Sampled, parameters: Sequence[str], runs: int) -> pd.DataFrame:
    pairs = pd.DataFrame(pairs_of_cells(fit, parameters), columns=["place", "parameter", "first", "second"])
    places = list(pairs.pop("place"))
    figures = [against(fit, no_correlation(fit.model.design, place), runs) for place in places]
    return diagnosed(pairs, fit.draws.correlation[..., places]).assign(
        log_bf=[figure.value for figure in figures],
        mcse=[figure.error for figure in figures],
        bound=[figure.bound or "" for figure in figures],
        verdict=list(map(_verdict, figures)),
    )


def individual_differences(fit: Sampled, parameters: Sequence[str], runs: int) -> Finding:
    traits = fit.model.design.traits
    if not traits or fit.model.design.people < FEWEST_PEOPLE:
        raise InputError(
            f"Individual differences take {FEWEST_PEOPLE} or more participants, whom the model lets differ."
        )
    known = list(dict.fromkeys(trait.element for trait in traits))
    check_names(parameters, known, "parameter", "individual_differences")
    parameters = parameters or main_parameters(fit, known)
    reliability = _reliability(fit, [k for k, trait in enumerate(traits) if trait.element in parameters])
    correlations = _correlations(fit, parameters, check_count("runs", runs, 0))
    sentence = f"Reliability runs from {reliability['mean'].min():.2f} to {reliability['mean'].max():.2f}."
    if len(verdicts := correlations["verdict"]):
        sentence += (
            f" Of {counted(len(verdicts), 'correlation')} between conditions, a Bayes factor of 3 supports "
            f"{(verdicts == 'correlated').sum() or 'none'} and speaks against "
            f"{(verdicts == 'uncorrelated').sum() or 'none'}."
        )
    tables = {"correlations": correlations, "reliability": reliability}
    return Finding("Individual differences", "described", sentence, {}, tables).qualified(fit)

"""The Bayes factor between two fits of the same data."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from bayesmeta.errors import InputError
from bayesmeta.evidence import apa
from bayesmeta.evidence.bridge import Marginal, log_marginal
from bayesmeta.evidence.figures import DECISIVE, Figure
from bayesmeta.evidence.ladder import effective_share
from bayesmeta.options import check_size
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.results.finding import Finding, Sensitivity
from bayesmeta.results.same_data import check_same_data

_SCALES = np.array([0.5, 0.75, 1.0, 1.5, 2.0])
_PRIORS = ("means and effects", "SDs")
_MOST_DRAWS, _BLOCKS = 4000, 20
# Reweighted draws that are worth fewer than this give no reliable figure.
_FEWEST = 50


def marginal_of(fit: Sampled, effort: float) -> Marginal:
    if fit.additions:
        fit.additions.refuse("a marginal likelihood", "it is computed for the model without additions")
    with progress_bar(fit.progress) as report:
        return fit.kept(("marginal", effort), lambda: log_marginal(fit, effort, report))


def _log_prior_ratios(fit: Sampled) -> Iterator[np.ndarray]:
    """By draw, for each of the priors and each scale: the scaled prior's density over the fit's."""
    design, draws = fit.model.design, fit.draws.without_people().flat(_MOST_DRAWS)
    squares = (((draws.coefficient - design.prior_mean) / design.prior_sd) ** 2).sum(axis=1)
    yield from (squares * (1 - scale**-2) / 2 - len(design.prior_sd) * np.log(scale) for scale in _SCALES)
    spreads = [
        (prior, sd, prior.inflation(correlation))
        for prior, sd, correlation in (
            (design.covariance, draws.sd, draws.correlation),
            (design.item_covariance, draws.item_sd, draws.item_correlation),
        )
    ]
    densities = np.array([sum(prior.log_sd_density(sd / scale, v) for prior, sd, v in spreads) for scale in _SCALES])
    yield from densities - densities[_SCALES == 1]


def _changes(fit: Sampled) -> np.ndarray:
    """[change in the log marginal likelihood, its error, or whether enough draws count; prior and scale]."""
    rows = []
    for ratio in _log_prior_ratios(fit):
        mean = logsumexp(ratio) - np.log(len(ratio))
        blocks = [np.exp(block - mean).mean() for block in np.array_split(ratio, _BLOCKS)]
        rows.append((mean, np.std(blocks, ddof=1) / np.sqrt(_BLOCKS), effective_share(ratio) * len(ratio) >= _FEWEST))
    return np.transpose(rows)


def _sensitivity(fit: Sampled, other: Sampled, figure: Figure, is_sound: bool) -> pd.DataFrame:
    (up, error, enough), (down, other_error, other_enough) = _changes(fit), _changes(other)
    table = pd.DataFrame({"prior": np.repeat(_PRIORS, len(_SCALES)), "prior_scale": np.tile(_SCALES, len(_PRIORS))})
    table = table.assign(log_bf=figure.value + up - down, mcse=np.sqrt(figure.error**2 + error**2 + other_error**2))
    precise = [Figure(*row).is_precise for row in table[["log_bf", "mcse"]].to_numpy()]
    return table.assign(reliable=is_sound & (enough * other_enough * precise > 0))


def _default_names(fit: Sampled, other: Sampled) -> tuple[str, str]:
    first, second = (f"the {each.model.family.title}" for each in (fit, other))
    return (first, second) if first != second else ("the first model", "the second model")


def bayes_factor(fit: Any, other: Any, *, names: Sequence[str] = (), effort: float = 1.0) -> Finding:
    """The Bayes factor of one fit's model over another's, nested or not, by bridge sampling.

    The verdict is `first`, `second`, `inconclusive` within a factor of 3, or `unreliable`. `names` are those of the two
    in the sentence. `effort` multiplies the work, and four times as much halves the error.
    """
    if (
        not (isinstance(fit, Sampled) and isinstance(other, Sampled))
        or len(names) not in (0, 2)
        or isinstance(names, str)
    ):
        raise InputError("Give two fits, as in bayes_factor(model.fit(), other.fit()), and two names if any.")
    check_size("effort", effort, 4)
    first, second = names or _default_names(fit, other)
    check_same_data({first: fit.model, second + " " * (first == second): other.model})
    one, two = marginal_of(fit, effort), marginal_of(other, effort)
    figure = Figure(one.value - two.value, float(np.hypot(one.error, two.error)))
    is_sound = one.overlapped and two.overlapped and fit.converged and other.converged
    reliable, table = is_sound and figure.is_precise, _sensitivity(fit, other, figure, is_sound)
    verdict = "first" if figure.wins else "second" if figure.inverse().wins else "inconclusive"
    leads = {"first": f"favour {first} over {second}", "second": f"favour {second} over {first}"}
    ratio = apa.bayes_factor(figure.inverse() if verdict == "second" else figure)
    sentences = [f"The data {leads.get(verdict, f'do not decide between {first} and {second}')} ({ratio})."]
    if not reliable:
        remedy = "Raise effort (--effort 4)" if fit.converged and other.converged else "Fit both until they converge"
        sentences = [f"The Bayes factor was not estimated well enough to report. {remedy}."]
    sentences.append(f"The log Bayes factor for {first} is {figure}; a verdict takes ±{DECISIVE:.1f}.")
    if len(known := table["log_bf"][table["reliable"]]) > len(_PRIORS):
        sentences.append(
            f"Under the narrower and wider priors that could be assessed, it is {known.min():.1f} to {known.max():.1f}."
        )
    values = {"log_bf": figure.value, "mcse": figure.error, "reliable": reliable}
    marginals = pd.DataFrame(
        {"model": [first, second], "log_marginal": [one.value, two.value], "mcse": [one.error, two.error]}
    )
    axes = "Width of both models' priors, times that used", f"Bayes factor for {first}"
    curves = tuple(
        Sensitivity.of(part, ("log_bf", "mcse"), f"Priors on {prior}", None, axes=axes)
        for prior, part in table.groupby("prior", sort=False)
    )
    tables = {"sensitivity": table, "marginal_likelihoods": marginals.assign(reliable=[one.overlapped, two.overlapped])}
    found = Finding("Bayes factor", verdict if reliable else "unreliable", " ".join(sentences), values, tables, curves)
    return found.qualified(other).qualified(fit)

"""The methods paragraphs and their references."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import MISSING
from bayesmeta.data.where import in_words
from bayesmeta.errors import counted, joined, listed
from bayesmeta.evidence.differences import EFFECT_SIZE, SHAPE, WITHOUT_PEOPLE
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.posterior.convergence import LEAST_ESS, MOST_R_HAT
from bayesmeta.references import KELLEN_KLAUER, LOO, NUTPIE, NUTS, R_HAT, WALNUTS
from bayesmeta.results.display import addition_notes, covariance_note, parameter_table
from bayesmeta.results.finding import p_value
from bayesmeta.results.names import Names

if TYPE_CHECKING:
    from bayesmeta.evidence.analysis import Analysis
    from bayesmeta.posterior.target import Target

_KLAUER = TreeFamily.citation
_PRIORS = {
    "mean": "the group means",
    "effects": "effects",
    "spread": "the scale of differences between participants",
    "items": "the SD of item effects",
}

_MEASURES = {
    "trials": "the number of trials",
    "missing": "the number of missing trials",
    "errors": "the number of errors",
    "ratings_used": "the number of ratings used",
    "modal_share": "the share of the commonest rating",
    "mean_confidence": "mean confidence",
    "strength_effect": "the strength effect",
    "participant": "the id",
    "d_prime": "d′",
}

type Cite = Callable[..., str]


def _design(model: "Target", names: Names) -> Iterator[str]:
    data = model.data
    for factor in data.roles.factors:
        levels = listed((names.level(factor, level) for level in data.units[factor].cat.categories), 12)
        role = "within participants" if factor in data.roles.within else "between participants"
        yield f"The factor {names(factor)} ({levels}) varied {role}."
    for name, (mean, sd) in model.design.coding.scales.items():
        yield f"The covariate {names(name)} (M = {mean:.4g}, SD = {sd:.4g}) was standardised."
    sizes = np.bincount(model.design.item_group)
    for group, size in dict(zip((term.over for term in model.design.item_groups), sizes, strict=True)).items():
        yield f"The {size} levels of {names(group)} had random effects."


def _exclusions(model: "Target", names: Names) -> Iterator[str]:
    data, rule = model.data, model.spec.exclude
    meaning = in_words(rule, lambda name: _MEASURES.get(name.casefold(), names(name))) if rule else ""
    for reason, rows in data.left_out().groupby("reason", sort=False):
        if reason == MISSING:
            yield f"We left out {counted(rows['trials'].sum(), 'trial')} with a missing response."
        else:
            why = f"for whom {meaning}" if reason == rule else f"who had {reason}"
            yield f"We excluded {len(rows)} of {len(data.roster)} participants, {why}."
    if rule and rule not in set(data.roster["left_out"]):
        yield f"Participants were to be excluded if {meaning}, and none was."


def _priors(table: pd.DataFrame) -> str:
    sentences = []
    for column, what in _PRIORS.items():
        groups = list(table[table[column] != ""].groupby(column, sort=False)["parameter"])
        parts = [f"{prior} ({listed(names, 30)})" if len(groups) > 1 else str(prior) for prior, names in groups]
        sentences += [f"for {what}, {', '.join(parts)}"] * bool(parts)
    return f"Priors on the link scale were: {'; '.join(sentences)}."


def _model(model: "Target", names: Names, cite: Cite) -> str:
    family, data, table = model.family, model.data, parameter_table(model)
    table["parameter"] = table["parameter"].map(names.parameter)
    links = "; ".join(f"{link} for {listed(each, 30)}" for link, each in table.groupby("link", sort=False)["parameter"])
    people, spec = counted(data.n_participants, "participant"), model.spec
    sentences = [f"We fitted the {family.title}{cite(family.citation)} to {data.n_trials:,} trials from {people}."]
    sentences += [*model.reading_notes, *_exclusions(model, names), *family.notes(data), *_design(model, names)]
    if model.design.traits:
        sentences.append(
            f"The model was hierarchical, with normally distributed latent traits{cite(_KLAUER, KELLEN_KLAUER)}."
        )
    sentences.append(f"The links were {links}." if table["link"].nunique() > 1 else f"The link was {table['link'][0]}.")
    sentences += [f"We fixed {names.subject(name)} at {value}." for name, value in spec.fixed.items()]
    sentences += [f"The formula for {names.subject(name)} was {formula}." for name, formula in spec.formulas.items()]
    if spec.shared or spec.affects:
        chosen = joined(map(names.subject, spec.affects or spec.shared))
        sentences.append(f"The within factors {'changed only' if spec.affects else 'did not change'} {chosen}.")
    if spec.common:
        sentences.append(f"Participants did not differ in {joined(map(names.subject, spec.common))}.")
    return " ".join([*sentences, _priors(table), covariance_note(model)])


def _computation(analysis: "Analysis", has_effects: bool, cite: Cite) -> str:
    fit = analysis.fit
    (chains, draws), convergence = fit.draws.coefficient.shape[:2], fit.convergence
    (name, tuning, acceptance), sampler = fit.sampler, f"the No-U-Turn sampler{cite(NUTS)}"
    if name == "nutpie":
        sampler += f" of nutpie{cite(NUTPIE)}"
    else:
        sampler += f", with steps that adapt within each orbit{cite(WALNUTS)} and a Fisher preconditioner{cite(NUTPIE)}"
    sizes, quantities = "bulk and tail effective sample sizes", "group value, coefficient, SD and correlation"
    if not convergence.tails_checked:
        sizes, quantities = "a bulk effective sample size", "group value, coefficient and SD"
    sentences = [
        f"We sampled the posterior with {sampler}, in {chains} "
        f"chains of {draws:,} draws each after {tuning} tuning steps "
        f"(target acceptance {acceptance}, seed {fit.seed}).",
        f"We required an R-hat of at most {MOST_R_HAT} and {sizes} of at least {LEAST_ESS}{cite(R_HAT)} for every "
        f"{quantities}, and no divergence. "
        f"The chains {'met' if fit.converged else 'DID NOT MEET'} these criteria ({convergence.figures}).",
        *convergence.remarks,
        "Group values are the inverse link of the group mean, and so describe the median participant. We report "
        "posterior means with 95% equal-tailed credible intervals.",
    ]
    if analysis.check:
        tests = " and ".join(f"{row.statistic} ({p_value(row.p)})" for row in analysis.check.statistics.itertuples())
        sentences.append(f"We checked the fit with the posterior predictive statistics {tests}{cite(_KLAUER)}.")
    if analysis.evidence and isinstance(test := fit.model.family, TheoryTest):
        sentences.append(test.method)
    if analysis.hypotheses:
        means = joined(
            f"{finding.expected_difference:.2g} on the {finding.scale} scale" for finding in analysis.hypotheses
        ) + ", in the order of the hypotheses" * (len(analysis.hypotheses) > 1)
        sentences.append(
            "We tested each inequality against no difference, and equalities against a difference, and required a "
            f"Bayes factor of 3. The size of a difference had a gamma prior of shape {SHAPE}, with a mean of "
            f"{means}. An order also had to beat its complement under the priors above."
        )
    if has_effects:
        sentences.append(
            f"Each effect's Bayes factor is against no effect, under a gamma prior of shape {SHAPE} on its size, with "
            f"a mean of {EFFECT_SIZE:g} SDs between participants, or of {WITHOUT_PEOPLE:g} on the link scale where "
            "they do not differ."
        )
    if analysis.loo:
        sentences.append(
            f"We estimated predictive accuracy by Pareto-smoothed leave-one-out cross-validation{cite(LOO)}."
        )
    return " ".join([*sentences, f"Software: {', '.join(' '.join(pair) for pair in fit.versions.items())}."])


def methods(analysis: "Analysis", names: Names, has_effects: bool) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references in the order of the numbers that they cite."""
    numbers: dict[str, int] = {}

    def cite(*references: str) -> str:
        cited = sorted(numbers.setdefault(reference, len(numbers) + 1) for reference in references if reference)
        return f" {cited}" if cited else ""

    return [
        " ".join([_model(analysis.fit.model, names, cite), *addition_notes(analysis.fit)]),
        _computation(analysis, has_effects, cite),
    ], list(numbers)

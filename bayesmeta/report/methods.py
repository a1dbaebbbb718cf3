"""The methods paragraphs and their references."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bayesmeta.errors import counted, listed
from bayesmeta.evidence.differences import SHAPE
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.posterior.convergence import LEAST_ESS, MOST_R_HAT
from bayesmeta.references import KELLEN_KLAUER, LOO, NUTPIE, NUTS, R_HAT, WALNUTS
from bayesmeta.results.display import addition_notes, covariance_note, data_notes, parameter_table
from bayesmeta.results.finding import p_value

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

type Cite = Callable[..., str]


def _priors(model: "Target") -> str:
    table, sentences = parameter_table(model), []
    for column, what in _PRIORS.items():
        groups = list(table[table[column] != ""].groupby(column, sort=False)["parameter"])
        parts = [f"{prior} ({listed(names, 30)})" if len(groups) > 1 else str(prior) for prior, names in groups]
        sentences += [f"for {what}, {', '.join(parts)}"] * bool(parts)
    return f"Priors on the link scale were: {'; '.join(sentences)}."


def _model(model: "Target", cite: Cite) -> str:
    family, data, table = model.family, model.data, parameter_table(model)
    links = "; ".join(
        f"{link} for {listed(names, 30)}" for link, names in table.groupby("link", sort=False)["parameter"]
    )
    fixed = [f"{name} was fixed at {value}." for name, value in model.spec.fixed.items()]
    formulas = [f"The formula for {name} was {formula}." for name, formula in model.spec.formulas.items()]
    people = counted(data.n_participants, "participant")
    sentences = [f"We fitted the {family.title}{cite(family.citation)} to {data.n_trials:,} trials from {people}."]
    if model.design.traits:
        sentences.append(
            f"The model was hierarchical, with normally distributed latent traits{cite(_KLAUER, KELLEN_KLAUER)}."
        )
    return " ".join(
        [
            *sentences,
            *data_notes(model),
            f"The links were {links}.",
            *fixed,
            *formulas,
            _priors(model),
            covariance_note(model),
        ]
    )


def _computation(analysis: "Analysis", cite: Cite) -> str:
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
        means = listed(
            f"{finding.expected_difference:.2g} on the {finding.scale} scale for {finding.hypothesis}"
            for finding in analysis.hypotheses
        )
        sentences.append(
            "We tested each inequality against no difference, and equalities against a difference, and required a "
            f"Bayes factor of 3. The size of a difference had a gamma prior of shape {SHAPE}, with a mean of "
            f"{means}. An order also had to beat its complement under the priors above."
        )
    if analysis.loo:
        sentences.append(
            f"We estimated predictive accuracy by Pareto-smoothed leave-one-out cross-validation{cite(LOO)}."
        )
    return " ".join([*sentences, f"Software: {', '.join(' '.join(pair) for pair in fit.versions.items())}."])


def methods(analysis: "Analysis") -> tuple[list[str], list[str]]:
    """The paragraphs, and the references in the order of the numbers that they cite."""
    numbers: dict[str, int] = {}

    def cite(*references: str) -> str:
        cited = sorted(numbers.setdefault(reference, len(numbers) + 1) for reference in references if reference)
        return f" {cited}" if cited else ""

    return [
        " ".join([_model(analysis.fit.model, cite), *addition_notes(analysis.fit)]),
        _computation(analysis, cite),
    ], list(numbers)

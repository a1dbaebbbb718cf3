"""How models and fits show themselves, in a terminal and in Jupyter."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmeta.data.dataset import MISSING
from bayesmeta.design.contrasts import main_contrasts
from bayesmeta.design.covariance_prior import TAPER
from bayesmeta.errors import counted, listed
from bayesmeta.posterior.convergence import WARNING_COLUMNS
from bayesmeta.results import estimates
from bayesmeta.results.finding import table_html, table_text, wrapped
from bayesmeta.text import printable

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled
    from bayesmeta.posterior.target import Target

_FEW_ROWS = 12
MEDIAN_NOTE = "Group values are those of the median participant, on the natural scale, with 95% intervals."
MEAN_NOTE = "Population means are over participants, on the natural scale, with 95% intervals."


@dataclass(frozen=True)
class Display:
    """A heading, then sentences and tables."""

    heading: str
    parts: list[str | pd.DataFrame]

    def text(self) -> str:
        shown = (wrapped(part) if isinstance(part, str) else f"\n{table_text(part)}\n" for part in self.parts)
        return printable("\n".join([self.heading, *shown]).rstrip())

    def html(self) -> str:
        shown = (f"<p>{html.escape(part)}</p>" if isinstance(part, str) else table_html(part) for part in self.parts)
        return f"<p><b>{html.escape(self.heading)}</b></p>{''.join(shown)}"


def heading(model: "Target") -> str:
    title, data = model.family.title, model.data
    people = counted(data.n_participants, "participant")
    return f"{title[0].upper()}{title[1:]}: {people}, {data.n_trials:,} trials"


def data_notes(model: "Target") -> list[str]:
    """How the data were read, and what was left out."""
    data, notes = model.data, [*model.reading_notes, *model.family.notes(model.data)]
    roles = {"Within": data.roles.within, "Between": data.roles.between, "Studies": filter(None, [data.roles.study])}
    for role, names in roles.items():
        notes += [f"{role}: {name} ({listed(data.units[name].cat.categories)})." for name in names]
    for name, (mean, sd) in model.design.coding.scales.items():
        low, high = data.units[name].agg(["min", "max"])
        notes.append(f"Covariate: {name} (from {low:g} to {high:g}; mean {mean:.4g}, SD {sd:.4g}).")
    for name in model.covariates:
        low, high = pd.Series(model.table.numbers(name)).agg(["min", "max"])
        notes += [f"Correlated with the traits: {name} (from {low:g} to {high:g})."] * (
            name not in data.roles.covariates
        )
    sizes = dict(
        zip((term.over for term in model.design.item_groups), np.bincount(model.design.item_group), strict=True)
    )
    notes += [f"Items: {name} ({size} levels)." for name, size in sizes.items()]
    if data.roles.count:
        notes.append("The table holds counts of trials.")
    for reason, rows in data.left_out().groupby("reason", sort=False):
        if reason == MISSING:
            who = listed(f"{row.participant or 'no id'}: {row.trials}" for row in rows.itertuples())
            lost = counted(rows["trials"].sum(), "trial")
            notes.append(f"Left out: {lost} with a missing response (by participant, {who}).")
        else:
            who = f" ({listed(rows['participant'], 30)})" * (reason == model.spec.exclude)
            notes.append(f"Left out: {len(rows)} of {len(data.roster)} participants{who}, with {reason}.")
    if model.spec.exclude and model.spec.exclude not in set(data.roster["left_out"]):
        notes.append(f"No participant met the rule for exclusion, {model.spec.exclude}.")
    others = data.tally[data.fitted, len(model.family.categories) : -1].sum(axis=0)
    if others.any():
        kinds = "; ".join(f"{name}: {n:,.0f}" for name, n in zip(model.family.unmodelled, others, strict=True) if n)
        notes.append(f"Trials that the model has no term for ({kinds}).")
    return notes


def caveats(model: "Target") -> list[str]:
    notes = [f"{p.name}: {p.caveat}" for p in model.family.parameters if p.caveat and p.name not in model.spec.fixed]
    for name, mask in model.undefined.items():
        who = listed(dict.fromkeys(np.array(model.data.names)[model.data.person[model.person_cells[mask]]]))
        notes.append(f"No {name} is shown for participant {who}: their own data leave it undefined.")
    return notes


def fixed_contrast_notes(model: "Target") -> list[str]:
    """Which differences are not shown, because the model rules them out."""
    notes = []
    for factors, (_, weights) in main_contrasts(model.design).items():
        free = model.groups.free_contrasts(weights)
        fixed = [name for name, mask in free.items() if not mask.any() and name in set(model.groups.rows["parameter"])]
        kind = "effect of" if len(factors) == 1 else "interaction"
        notes += [f"The model allows no {kind} {' × '.join(factors)} in {listed(fixed)}, so none is shown."] * bool(
            fixed
        )
    return notes


def parameter_table(model: "Target") -> pd.DataFrame:
    """Each parameter's meaning, link, structure and priors."""
    design, rows = model.design, []
    for rule in design.rules:
        parameter, elements = rule.parameter, rule.parameter.elements
        if rule.fixed is not None:
            structure = f"fixed at {model.spec.fixed[parameter.name]}"
        else:
            structure = model.spec.formulas.get(parameter.name) or " × ".join((*rule.within, *rule.between))
        terms = {
            "mean": [term for term in design.coefficients if term.is_mean],
            "effects": [term for term in design.coefficients if not term.is_mean],
            "spread": design.traits,
            "items": design.item_groups,
        }
        priors = {
            key: ", ".join(
                dict.fromkeys(
                    t.prior.of_size if key in ("spread", "items") else str(t.prior)
                    for t in chosen
                    if t.element in elements
                )
            )
            for key, chosen in terms.items()
        }
        rows.append({"parameter": parameter.name, "link": parameter.link.name, "depends on": structure} | priors)
    return pd.DataFrame(rows)


def _trait_note(model: "Target") -> str:
    design, shape = model.design, model.design.covariance.shape
    tapered = f", tapered by exp(-(SD / {TAPER:g})^4) for each SD" * bool(model.design.covariance.taper)
    prior = f"a scaled inverse Wishart prior{tapered}" if shape is None else f"an LKJ({shape:g}) prior"
    if not design.traits:
        return "There are no differences between participants to model."
    if len(design.traits) == 1:
        return f"Participants differ in one latent trait, under {prior}."
    scope = {
        "all": "All may correlate",
        "related": "Those of one parameter, or of related ones, may correlate",
        "parameter": "The cells of one parameter may correlate",
        "overall": "One shifts all of a person's criteria together. The cells of one parameter may correlate",
        "none": "None correlate",
    }
    apart = [trait.name for trait in design.traits if trait.block]
    allowed = scope.get(design.correlate, f"Only the cells of {design.correlate} may correlate")
    return f"Participants differ in {len(design.traits)} latent traits. {allowed}, under {prior}." + (
        f" The formulas keep {listed(apart)} apart from the others." * bool(apart)
    )


def covariance_note(model: "Target") -> str:
    items = model.design.item_covariance
    correlated = f" An item's effects in one bracket correlate, under an LKJ({items.shape:g}) prior."
    return _trait_note(model) + correlated * bool(len(items.pairs[0]))


def describe_model(model: "Target") -> Display:
    meanings = [f"{parameter.name}: {parameter.meaning}." for parameter in model.family.parameters]
    priors = ["Priors are on the link scale:", parameter_table(model), covariance_note(model)]
    return Display(heading(model), [*data_notes(model), "", *meanings, *priors])


def addition_notes(fit: "Sampled") -> list[str]:
    return [f"Added to the model in PyMC: {'; '.join(fit.additions.statements)}."] * bool(fit.additions)


def describe_fit(fit: "Sampled", population_mean: bool = False) -> Display:
    summary = estimates.summary(fit, population_mean).drop(columns=WARNING_COLUMNS, errors="ignore")
    notes = [*data_notes(fit.model), str(fit.convergence), MEAN_NOTE if population_mean else MEDIAN_NOTE]
    if fit.model.data.roles.study:
        summary = summary[fit.model.groups.over_studies]
        notes.append("They are averaged over studies; the full summary has each study's.")
    added = [*addition_notes(fit), estimates.added(fit).drop(columns=WARNING_COLUMNS, errors="ignore")]
    return Display(
        heading(fit.model),
        [*notes, summary, *caveats(fit.model), *added[: bool(fit.additions) + bool(fit.additions.variables)]],
    )


def describe_maxima(model: "Target", table: pd.DataFrame, summary: pd.DataFrame, pool: bool) -> Display:
    """A maximum-likelihood fit: the summary and, if they are few, the participants' estimates behind it."""
    parts: list[str | pd.DataFrame] = [*data_notes(model)]
    shown = summary.drop(columns=["ess_bulk", "r_hat"])
    if pool or model.data.n_participants == 1:
        note = f"Maximum-likelihood estimates{' of the pooled counts' * pool}, with standard errors and 95% intervals:"
        parts += [note, shown.drop(columns=["n", "left_out"]).rename(columns={"mean": "estimate", "sd": "se"})]
    else:
        parts += ["Maximum-likelihood estimates:", table] * (len(table) <= _FEW_ROWS)
        note = "Maximum likelihood: means over participants, with their SD and the mean's 95% confidence interval."
        parts += [note, shown]
    if empty := int(summary["left_out"].sum()):
        parts.append(
            f"The data determine no finite value for {counted(empty, 'estimate')}, left empty and out of the means. "
            "People at floor or ceiling may be among them; the hierarchical fit includes everyone."
        )
    if bounded := int((table["at_bound"] != "").sum()):
        parts.append(f"In {bounded} of {len(table)} rows an estimate reached its bound; see at_bound.")
    return Display(heading(model), [*parts, *caveats(model)])


def describe_coding(model: "Target") -> Display:
    """The first rows with what each became, and the trials in each category."""
    data, labels = model.data, [category.label for category in model.family.categories]
    first = np.arange(min(len(model.table), 8))
    observation = data.row_observation[first]
    coded = np.where(
        observation >= 0, np.array(labels)[data.observations.category[np.maximum(observation, 0)]], "not fitted"
    )
    rows = model.table.take(first).to_frame(model.columns).astype(object)
    rows["coded as"] = np.where(observation == -2, "missing", coded)
    totals = model.observed().groupby(["cell", "category"], sort=False)["trials"].sum().unstack("cell", fill_value=0)
    totals = totals.reindex(labels, fill_value=0).astype(int).rename(columns={"": "trials"})
    counts = totals.rename_axis(index=None, columns=None).reset_index(names="response", allow_duplicates=True)
    return Display("As read", [f"The first of {len(model.table):,} rows:", rows, "Trials fitted:", counts])

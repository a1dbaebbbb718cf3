"""Simulation-based calibration: if values drawn from the prior generate the data, their posterior ranks are uniform."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmeta.design.draws import Draws
from bayesmeta.errors import InputError, listed
from bayesmeta.model import Model
from bayesmeta.options import options_of
from bayesmeta.results.finding import Finding
from bayesmeta.simulation import Trials, family_type
from bayesmeta.studies.plans import make_plan
from bayesmeta.studies.runner import FAILED, UNCONVERGED, Replicate, Running, Tables, Task, run

# Far fewer than the effective draws of a converged fit, so that they are nearly independent.
_THINNED = 99
# So small a share of the ranks cannot hide a departure that the test would otherwise see.
_MOST_UNCONVERGED = 0.05


def _quantities(model: Model, draws: Draws) -> dict[str, np.ndarray]:
    """Values by draw. The log-likelihood is among them, since a sampler that ignored the data would pass the rest."""
    design, seen = model.design, model.data.observations
    found = {f"mean {term.name}": draws.coefficient[:, k] for k, term in enumerate(design.coefficients)}
    found |= {f"sd {term.name}": draws.sd[:, k] for k, term in enumerate(design.traits)}
    found |= {f"item sd {term.name}": draws.item_sd[:, k] for k, term in enumerate(design.item_groups)}
    if draws.correlation.size:
        later, earlier = (design.traits[index[0]].name for index in design.covariance.pairs)
        found[f"correlation {earlier}, {later}"] = draws.correlation[:, 0]
    if draws.item_correlation.size:
        found[f"item correlation {design.coords['item_pair'][0]}"] = draws.item_correlation[:, 0]
    if design.traits:
        found[f"deviation {design.traits[0].name}"] = draws.deviation[:, 0, 0]
    t = design.unit_values(draws.effects, draws.deviation)
    return found | {"log-likelihood": model.family.evaluate(seen, t)[0] @ seen.trials}


@dataclass(frozen=True, eq=False)
class _Ranks(Task):
    template: Model

    @property
    def labels(self) -> dict[str, Any]:
        data = self.template.data
        return {"participants": data.n_participants, "trials": round(data.n_trials / len(self.template.person_cells))}

    def rehearse(self, rng: np.random.Generator) -> list[Model]:
        return [self.template]

    def run(self, replicate: Replicate) -> Tables:
        template, design, rng = self.template, self.template.design, replicate.rng
        truth = Draws.from_prior(design, 1, rng)
        t = design.unit_values(truth.effects, truth.deviation)[0]
        model = template.with_observations(template.replicate(t, rng))
        true, drawn = _quantities(model, truth), _quantities(model, replicate.fit(model).draws.flat(_THINNED))
        rank = [uniform_rank(true[name][0], values, rng) for name, values in drawn.items()]
        return {"ranks": pd.DataFrame({"quantity": list(drawn), "rank": rank})}


def uniform_rank(true: float, draws: np.ndarray, rng: np.random.Generator) -> float:
    """The rank, spread at random over its step and any ties, so that it is exactly uniform on 0-1."""
    if np.isnan(true) or np.isnan(draws).any():
        raise FloatingPointError("a ranked quantity is not a number")
    return float(((draws < true).sum() + rng.uniform() * (1 + (draws == true).sum())) / (len(draws) + 1))


def uniformity(ranks: pd.DataFrame) -> pd.DataFrame:
    """Two Kolmogorov-Smirnov tests per quantity, and the smaller p after Bonferroni's correction for all of them.

    The ranks show a shifted posterior. Their distances from one half show one that is too narrow or too wide.
    """
    from scipy.stats import kstest

    rows = [
        (
            name,
            values.mean(),
            values.between(0.05, 0.95).mean(),
            *(kstest(x, "uniform").pvalue for x in (values, abs(2 * values - 1))),
        )
        for name, values in ranks.groupby("quantity", sort=False)["rank"]
    ]
    table = pd.DataFrame(rows, columns=["quantity", "mean_rank", "coverage_90", "p_shift", "p_spread"])
    return table.assign(p_adjusted=(2 * len(table) * table[["p_shift", "p_spread"]].min(axis=1)).clip(upper=1))


def _template(model: Any, participants: int, trials: Trials, options: Mapping[str, Any]) -> Model:
    """A model of this design. Its responses, simulated at the priors' centres, are replaced in every replicate."""
    if stated := [name for name in ("values", "ranges", "sd", "stability") if name in options]:
        raise InputError(f"Calibration draws from the priors, so leave out {listed(stated)}. Set priors instead.")
    kind = family_type(model)
    family = kind(**{name: value for name, value in options.items() if name in options_of(kind)})
    plan = make_plan(kind, {**options, "values": {p.name: p.value(p.centres) for p in family.parameters}})
    return plan.model(plan.source.table(participants, trials, np.random.default_rng(0)))


def calibration(
    model: Any, *, participants: int | None = None, trials: Trials | None = None, alpha: float = 0.05, **options: Any
) -> Finding:
    """Whether the sampler gives the posterior that the stated priors and the simulator imply.

    Parameters
    ----------
    model
        A class or a name, with `participants` and `trials`; or a `Model`, whose design and priors are used.
    alpha
        The chance of calling a correct sampler miscalibrated, over all quantities together.
    options
        `within` and `between` as in `simulate`; the model's options; and those that `bayesmeta.studies` lists.
    """
    running, options = Running.split(options)
    if not (isinstance(alpha, float) and 0 < alpha < 1):
        raise InputError(f"alpha is a probability between 0 and 1, not {alpha!r}.")
    if isinstance(model, Model):
        model.refuse_additions("Calibration")
        if unused := [*options, *["participants"] * (participants is not None), *["trials"] * (trials is not None)]:
            raise InputError(f"A model with data has its design and options already, so leave out {listed(unused)}.")
    elif participants is None or trials is None:
        raise InputError("Give the design to calibrate, as in participants=8, trials=40.")
    else:
        model = _template(model, participants, trials, options)
    results = run([_Ranks(model)], running)
    if not results.tables:
        return results.all_failed("Calibration")
    summary = uniformity(results.tables["ranks"])
    worst = summary.loc[summary[["p_shift", "p_spread"]].min(axis=1).idxmin()]
    p = float(worst["p_adjusted"])
    whole = not results.count(FAILED) and results.count(UNCONVERGED) <= _MOST_UNCONVERGED * running.replicates
    verdict = "miscalibrated" if p < alpha else "calibrated" if whole else "incomplete"
    sentence = (
        f"The ranks of the true values {'depart' if p < alpha else 'show no departure'} from uniformity. Among "
        f"{len(summary)} quantities, the smallest corrected p is {p:.2g}, for {worst['quantity']}."
    )
    if verdict == "incomplete":
        sentence = f"Too many fits went wrong to vouch for the sampler. {sentence}"
    tables = {"summary": summary, **results.tables}
    return results.finding("Calibration", verdict, sentence, tables, "their ranks are included", p_adjusted=p)

"""Models of the same data, compared by maximum likelihood."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesmeta.errors import InputError, counted, joined
from bayesmeta.frequentist.complexity import complexity, has_complexity, least_valid_share
from bayesmeta.frequentist.goodness import LEVEL, Assessed, criteria, reported
from bayesmeta.frequentist.likelihood_ratio import Test
from bayesmeta.frequentist.nesting import nested_test
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.posterior.sampling import checked_seed
from bayesmeta.posterior.target import Target
from bayesmeta.results.finding import Finding
from bayesmeta.results.same_data import check_same_data

# What a difference in each criterion is multiplied by to give the log of a ratio of weights.
_TO_LOG_WEIGHT = {"aic": -0.5, "bic": -0.5, "fia": -1.0}
_TESTS = ["restricted", "general", "g_squared", "df", "p_value", "p_from"]
_TIED = 1e-4


def _named(models: Any) -> dict[str, Target]:
    if isinstance(models, Sequence) and not isinstance(models, str):
        models = {f"model {k + 1}": model for k, model in enumerate(models)}
    if (
        not isinstance(models, Mapping)
        or len(models) < 2
        or not all(isinstance(m, Target | Sampled) for m in models.values())
    ):
        raise InputError("Give two or more models by name, as in compare_ml({'free': model, 'tied': other}).")
    return {str(name): model.model if isinstance(model, Sampled) else model for name, model in models.items()}


def _by_participant(name: str, fit: Assessed) -> pd.DataFrame:
    data = fit.maxima.data
    person = data.person[fit.maxima.cases.is_first]
    sums = [np.bincount(person, values) for values in (fit.log_likelihood, fit.parameters, fit.trials)]
    return data.participants.assign(model=name, log_likelihood=sums[0], **criteria(*sums))


def _best_counts(people: pd.DataFrame, models: int) -> dict[str, np.ndarray]:
    """A participant for whom several models tie is shared among them."""
    counts = {}
    for criterion in "aic", "bic":
        scores = people[criterion].to_numpy().reshape(models, -1)
        best = scores <= scores.min(axis=0) + _TIED
        counts[f"best_by_{criterion}"] = (best / best.sum(axis=0)).sum(axis=1)
    return counts


def _with_fia(table: pd.DataFrame, fits: Mapping[str, Assessed], people: int) -> tuple[pd.DataFrame, float | None]:
    """Also the least number of trials for each of so many people at which FIA is valid, if it applies.

    That is NaN if someone's trials do not determine all their parameters.
    """
    if not all(has_complexity(fit.maxima.cases.family) for fit in fits.values()):
        return table, None
    penalty, integral, error = np.transpose([complexity(fit.maxima.cases, fit.parameters) for fit in fits.values()])
    if np.isnan(penalty).any():
        return table, np.nan
    share = least_valid_share(penalty, table["parameters"].to_numpy())
    columns = {"fia": penalty - table["log_likelihood"], "fia_mcse": error, "fia_log_integral": integral}
    return table.assign(**columns), float(np.ceil(share * next(iter(fits.values())).trials.sum() / people))


def _tests(fits: Mapping[str, Assessed]) -> dict[tuple[str, str], Test]:
    """By restricted and general model. Of two that are each other's restriction, neither is."""
    sizes = {name: fit.parameters.sum() for name, fit in fits.items()}
    pairs = [(a, b) for a, b in itertools.permutations(fits, 2) if sizes[a] <= sizes[b]]
    found = {(a, b): test for a, b in pairs if (test := nested_test(fits[a].maxima, fits[b].maxima))}
    return {(a, b): test for (a, b), test in found.items() if (b, a) not in found}


def _preference(table: pd.DataFrame, used: list[str]) -> tuple[str, str]:
    """The model that all these criteria prefer, or `undecided`; and a sentence."""
    preferring: dict[str, list[str]] = {}
    for criterion in used:
        best = table["model"][table[criterion] <= table[criterion].min() + _TIED]
        preferring.setdefault(joined(best, "or"), []).append(criterion.upper())
    parts = (f"{joined(names)} prefer{'s' * (len(names) == 1)} {model}" for model, names in preferring.items())
    (first, *others), names = preferring, set(table["model"])
    return first if first in names and not others else "undecided", f"{'; '.join(parts)}."


def compare_ml(models: Any, *, pool: bool = False, bootstrap: int | None = None, seed: int = 0) -> Finding:
    """Information criteria of models of the same data, and a likelihood-ratio test of each nested pair.

    `models` maps names to models. Each participant is fitted alone, or with `pool` each group's summed counts.
    `bootstrap` is the number of samples behind each p-value; by default there are some only where χ² does not hold.

    The tables are `models`, `tests` and, unless pooled, `participants` and `participant_tests`.
    """
    named, rng = _named(models), np.random.default_rng(checked_seed(seed))
    check_same_data(named)
    fits = {name: Assessed(Maxima.of(model, pool, conventions=False)) for name, model in named.items()}
    data = next(iter(named.values())).data
    people = 1 if pool else data.n_participants
    table = pd.DataFrame([{"model": name} | fit.totals for name, fit in fits.items()])
    table, least = _with_fia(table, fits, people)
    is_valid = least is not None and least <= data.n_trials / people
    used = ["aic", "bic", *["fia"] * is_valid]
    table = table.assign(**{f"{name}_weight": softmax(_TO_LOG_WEIGHT[name] * table[name]) for name in used})
    verdict, preference = _preference(table, used)
    sentences, rows, by_person = [preference], [], []
    if least is not None and np.isnan(least):
        sentences.append("There is no FIA, because some participants' trials do not determine all their parameters.")
    elif least is not None:
        each = " per participant" * (people > 1)
        validity = "is valid" if is_valid else "has no weights here: it is valid only"
        sentences += [f"FIA {validity} from {counted(least, 'trial')}{each}."] * (least > 0)
    for (restricted, general), test in _tests(fits).items():
        total, statistic, df = test.summed(bootstrap, rng), test.observed.sum(), int(test.df.sum())
        rows.append((restricted, general, statistic, df, float(total.p), str(total.source)))
        result = "is rejected against" if total.p < LEVEL else "does not fit clearly worse than"
        sentences += [
            f"{restricted} {result} {general}: {reported('ΔG²', statistic, df, float(total.p))}.",
            total.sentence,
        ]
        if people > 1:
            own = test.by_case(bootstrap and None, rng)
            columns = restricted, general, test.observed, test.df.astype(int), own.p, own.source
            by_person.append(data.participants.assign(**dict(zip(_TESTS, columns, strict=True))))
    sentences += ["No model is a restriction of another, so there is no likelihood-ratio test."] * (not rows)
    tables = {"models": table, "tests": pd.DataFrame(rows, columns=_TESTS)}
    if people > 1:
        scores = pd.concat([_by_participant(name, fit) for name, fit in fits.items()], ignore_index=True)
        tables |= {"models": table.assign(**_best_counts(scores, len(fits))), "participants": scores}
        tables |= {"participant_tests": pd.concat(by_person, ignore_index=True)} if by_person else {}
    values = {"fia_least_n": least} | (dict(zip(_TESTS[2:], rows[0][2:], strict=True)) if len(rows) == 1 else {})
    return Finding("Maximum-likelihood comparison", verdict, " ".join(filter(None, sentences)), values, tables)

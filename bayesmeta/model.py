"""The front door from data and options to a fit."""

import inspect
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesmeta.catalogue import family_named
from bayesmeta.data.doubts import settle
from bayesmeta.design.guards import doubts_about
from bayesmeta.design.source import Reading, load
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.options import default_of, options_of
from bayesmeta.posterior.target import Target, coded
from bayesmeta.results.display import describe_model

if TYPE_CHECKING:
    import pandas as pd

    from bayesmeta.fit import Fit
    from bayesmeta.frequentist.goodness import Assessed
    from bayesmeta.results.finding import Finding


def all_options(family: type[Family]) -> dict[str, Any]:
    """The fields of everything that a model of this family takes."""
    return options_of(family) | options_of(Spec) | options_of(Reading)


class Model(Target):
    """A hierarchical model of a table of trials or counts. Building one checks the data, and never samples.

    `data` is one or more paths, or a data frame. `family` is a `Family` subclass or its name; classes
    such as `BIM` fill it in. The other options are the family's, the design's and the reader's.
    """

    family_type: ClassVar[type[Family] | None] = None

    def __init_subclass__(cls) -> None:
        """List the options in the signature and the docstring, for `help` and for completion."""
        if cls.family_type is not None:
            fields, named = all_options(cls.family_type), inspect.Parameter
            keywords = [named(name, named.KEYWORD_ONLY, default=default_of(field)) for name, field in fields.items()]
            cls.__signature__ = inspect.Signature([named("data", named.POSITIONAL_OR_KEYWORD), *keywords])  # type: ignore[attr-defined]
            lines = [f"{name}\n    {field.metadata['help']}" for name, field in fields.items()]
            cls.__doc__ = "\n".join([inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "-" * 10, *lines])

    def __init__(self, data: Any, *, family: str | type[Family] | None = None, **options: Any) -> None:
        kind = family_named(family) if isinstance(family, str) else family or self.family_type
        if kind is None:
            raise InputError("Name the family, as in Model(data, family='bim'), or use a class such as BIM.")
        reading = Reading(**{name: options.pop(name) for name in options_of(Reading) if name in options})
        table, spec, covariates, notes, doubts = load(data, reading, Spec.from_options(kind, options))
        notes += settle(doubts, spec.accepted)
        dataset = coded(table, spec)
        notes += settle(doubts_about(table, dataset, spec, covariates), spec.accepted)
        self._build(table, spec, dataset, covariates, tuple(notes))

    def __repr__(self) -> str:
        return describe_model(self).text()

    def _repr_html_(self) -> str:
        return describe_model(self).html()

    def fit(
        self,
        seed: int | None = None,
        *,
        draws: int = 400,
        max_draws: int = 10_000,
        attempts: int = 5,
        time_limit: float | None = None,
        progress: bool | None = None,
    ) -> "Fit":
        """Sample four chains until they have converged.

        Each has at least `draws` and at most `max_draws` draws. After a divergence they start again with
        smaller steps, up to `attempts` times in all. The same seed gives the same draws. After `time_limit` seconds, or
        an interrupt, the fit has what was drawn until then, and has not converged.
        """
        from bayesmeta.fit import Fit
        from bayesmeta.posterior.sampling import Budget

        return Fit.of(self, seed, Budget(draws, max_draws, attempts, time_limit, keep_interrupted=True), progress)

    def fit_ml(
        self,
        starts: int | None = None,
        *,
        pool: bool = False,
        intervals: bool = False,
        bootstrap: int | None = None,
        seed: int = 0,
    ) -> "pd.DataFrame":
        """Maximum likelihood: a row per participant and cell, or with `pool` per cell of the summed counts.

        A value is empty where the data cannot determine it. `at_bound` names the parameters that ended on a bound; one
        that stands for infinity is empty too. Then come `g_squared, df, p_value, p_from, aic, bic`, which cells that
        share a value have in their first row, and each `PARAMETER_se`. `intervals` adds 95% limits.

        `starts` is the number of starting points. `bootstrap` is the number of samples behind each p-value; by default
        there are some only where χ² does not hold.
        """
        return self._assessed(pool, starts).table(intervals, bootstrap, seed)

    def goodness_of_fit(self, *, pool: bool = False, bootstrap: int | None = None, seed: int = 0) -> "Finding":
        """G² with its test, AIC and BIC of `fit_ml`, summed over its rows; and the expected `frequencies`."""
        return self._assessed(pool).finding(bootstrap, seed)

    def _assessed(self, pool: bool, starts: int | None = None) -> "Assessed":
        from bayesmeta.frequentist.goodness import Assessed
        from bayesmeta.posterior.maximum_likelihood import Maxima

        return Assessed(Maxima.of(self, pool, starts))

    def measure_summary(self, splits: int = 5, seed: int = 0) -> "Finding":
        """The group's `means` of the measures in `describe`, and their `contrasts`, with 95% intervals.

        Each mean has its split-half `reliability`, over so many random splits.
        """
        from bayesmeta.posterior.sampling import checked_seed
        from bayesmeta.results.measures import summarise_measures

        return summarise_measures(self, splits, np.random.default_rng(checked_seed(seed)))

    def prior_check(self, draws: int = 400, seed: int = 0) -> "Finding":
        """What the priors alone predict for this design, beside the data."""
        from bayesmeta.results.checks import prior_check

        self.refuse_additions("The prior check")
        return prior_check(self, draws, seed)

"""From a study's arguments to the source of its data, the model that analyses them, and the sizes to try."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from bayesmeta.data.doubts import GUARDS
from bayesmeta.design.spec import Spec
from bayesmeta.errors import InputError, listed
from bayesmeta.evidence.theory_test import TheoryTest
from bayesmeta.families.base import Family
from bayesmeta.fit import Fit
from bayesmeta.model import Model
from bayesmeta.options import check_count, check_names, frozen, options_of
from bayesmeta.simulation import Population, Trials, family_type, total_trials
from bayesmeta.studies.sources import Pilot, Source, Stated

TRUTH = {"values": {}, "ranges": {}, "sd": 0.3, "stability": 0.7, "within": {}, "between": {}}
# A simulated table has a row per trial, from one study.
_AS_SIMULATED = {"participant": "participant", "count": "", "counts": (), "study": "", "accept": GUARDS}
_SET_BY_THE_STUDY = {*_AS_SIMULATED, "check_coding", "within", "between"}


class Size(NamedTuple):
    participants: int
    trials: Trials

    @property
    def labels(self) -> dict[str, Any]:
        return {"participants": self.participants, "trials": total_trials(self.trials)}


def sizes(participants: int | Iterable[int], trials: Trials | Iterable[Trials]) -> list[Size]:
    """Every combination, from the smallest."""

    def ascending(name: str, given: Any) -> list[Any]:
        found = list(given) if isinstance(given, Iterable) and not isinstance(given, Mapping | str) else [given]
        totals = [check_count(name, total_trials(size) if name == "trials" else size) for size in found]
        if not found or len(set(totals)) < len(totals):
            raise InputError(f"{name} needs one number, or several different ones; not {given!r}.")
        return [frozen(found[totals.index(total)]) for total in sorted(totals)]

    return [
        Size(*pair) for pair in itertools.product(ascending("participants", participants), ascending("trials", trials))
    ]


@dataclass(frozen=True, eq=False)
class Plan:
    """Data come from `source`, and are analysed as `spec` says."""

    source: Source
    spec: Spec

    def model(self, table: pd.DataFrame) -> Model:
        return Model(table, family=type(self.spec.family), **self.spec.to_options())


def generating_type(model: Any) -> type[Family]:
    return type(model.model.family) if isinstance(model, Fit) else family_type(model)


def analysing_type(generating: type[Family], analysis: Any) -> type[Family]:
    if isinstance(analysis, Mapping):
        analysis = analysis.get("model")
    return family_type(analysis or generating)


def model_options(*kinds: type[Family]) -> dict[str, Any]:
    """The fields of the options that a study passes on to these families and their hierarchy."""
    known = {name: field for kind in (*kinds, Spec) for name, field in options_of(kind).items()}
    return {name: field for name, field in known.items() if name not in _SET_BY_THE_STUDY}


def _stated(family: Family, spec: Spec, truth: Mapping[str, Any], is_analysed: bool) -> Stated:
    """What the analysed model fixes, shares or holds common is so in its own data too."""
    values, ranges, sd, stability, within, between = (
        frozen(truth.get(name, default)) for name, default in TRUTH.items()
    )
    shared, common = [], []
    if is_analysed and isinstance(values, Mapping):
        names = [parameter.name for parameter in family.parameters]
        fixed = {name: value for name, value in spec.fixed.items() if name not in values and name not in ranges}
        values, common = {**values, **fixed}, [*spec.common, *fixed]
        shared = [name for name in names if name not in spec.affects] if spec.affects else list(spec.shared)
    return Stated(Population(family, values, ranges, sd, stability, shared, common), within, between)


def make_plan(model: Any, options: Mapping[str, Any], analysis: Any = None) -> Plan:
    """Each option goes to whichever of the two models has it. Those in a mapping `analysis` go only to that one."""
    generating = generating_type(model)
    analysing = analysing_type(generating, analysis)
    truth = {name: value for name, value in options.items() if name in TRUTH and value is not None}
    options = {name: value for name, value in options.items() if name not in TRUTH}
    only = {name: value for name, value in analysis.items() if name != "model"} if isinstance(analysis, Mapping) else {}
    check_names(options, [*model_options(generating, analysing), *TRUTH], "option", "study")
    check_names(only, model_options(analysing), "option", "analysis")

    def spec_for(family: Family, inherited: Mapping[str, Any]) -> Spec:
        needed = dict(family.own_data_options) if isinstance(family, TheoryTest) else {}
        of_family = {name: getattr(family, name) for name in options_of(family)}
        given = of_family | dict(inherited) | options | only | needed | _AS_SIMULATED
        known = options_of(analysing) | options_of(Spec)
        return Spec.from_options(analysing, {name: value for name, value in given.items() if name in known})

    if isinstance(model, Fit):
        if unused := [*truth, *(name for name in options if name not in model_options(analysing))]:
            raise InputError(f"A pilot fit sets the population and the design, so leave out {listed(unused)}.")
        pilot = Pilot.of(model)
        inherited = pilot.model.spec.to_options() if analysing is generating else pilot.roles
        return Plan(pilot, spec_for(pilot.family, inherited))
    family = generating(**{name: value for name, value in options.items() if name in options_of(generating)})
    roles = {name: tuple(truth.get(name, ())) for name in ("within", "between")}
    spec = spec_for(family, roles)
    return Plan(_stated(family, spec, truth, analysing is generating and not only), spec)

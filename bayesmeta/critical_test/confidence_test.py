"""Kellen and Klauer's (2015) critical test, on confidence ratings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayesmeta.critical_test.rated_errors import RatedErrors
from bayesmeta.options import check_names
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled

_ROBUSTNESS_OPTIONS = ("replicates", "equation_4", "distribution", "variance", "new", "seed")


@dataclass(frozen=True, kw_only=True)
class ConfidenceTest(RatedErrors):
    name = "critical-test"

    def robustness(self, fit: "Sampled", options: Mapping[str, Any]) -> Finding:
        from bayesmeta.critical_test.robustness import robustness

        check_names(options, _ROBUSTNESS_OPTIONS, "option", "robustness")
        return robustness(self, fit, **options)

"""What a family adds if it exists to decide between theories."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from bayesmeta.data.dataset import Dataset
from bayesmeta.errors import InputError
from bayesmeta.results.finding import Finding

if TYPE_CHECKING:
    from bayesmeta.posterior.sampled import Sampled


class TheoryTest(ABC):
    """Fits, reports and power analyses of such a family lead with its verdict."""

    #: The verdicts that decide.
    theories: ClassVar[tuple[str, ...]]
    #: For a report: the captions of its tables, and the headings of their columns, by name.
    captions: ClassVar[Mapping[str, str]]
    headings: ClassVar[Mapping[str, str]]
    #: For a study in which the test generates its own data: the options that it then needs, and a sentence on
    #: what its sizes count, with a place for the kinds of trial.
    own_data_options: ClassVar[Mapping[str, Any]] = {}
    own_data_note: ClassVar[str] = ""

    @abstractmethod
    def evidence(self, fit: "Sampled") -> Finding: ...

    @abstractmethod
    def planned(self, data: Dataset, rng: np.random.Generator) -> tuple[dict[str, Any], dict[str, bool]]:
        """Without sampling: the `verdict` and its figures; and whether each theory wins on like data of the other."""

    @property
    @abstractmethod
    def method(self) -> str:
        """How the verdict is reached, for a methods section."""

    def statement(self, evidence: Finding) -> tuple[str, str]:
        """The verdict for a results section, and its figures. Neither ends in a full stop."""
        claim, _, rest = evidence.sentence.partition(". ")
        return claim.rstrip("."), rest.rstrip(".")

    def robustness(self, fit: "Sampled", options: Mapping[str, Any]) -> Finding | None:
        """The verdict again, on data simulated from each theory; if the test offers that."""
        return None

    def pictures(self, fit: "Sampled", labels: Mapping[str, str] | None) -> Iterator[tuple[Any, str]]:
        """Plots for a report, each with its caption."""
        return iter(())


def evidence_of(fit: "Sampled") -> Finding:
    if not isinstance(family := fit.model.family, TheoryTest):
        raise InputError(f"The {family.title} has no test of its own. Use fit.hypothesis(...).")
    fit.additions.refuse(f"the verdict of the {family.title}", "its error rates hold for the model as it was built")
    return fit.kept(("evidence",), lambda: family.evidence(fit).qualified(fit))

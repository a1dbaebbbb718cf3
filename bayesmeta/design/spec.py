"""Everything that defines a model apart from its data, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bayesmeta.data.doubts import DIRECTIONS, GUARDS
from bayesmeta.design.covariance_prior import TAPERED
from bayesmeta.errors import InputError
from bayesmeta.families.base import Family
from bayesmeta.options import check_names, normalise, option, options_of, plain

#: What `correlate` takes beside a parameter's name.
SCOPES = ("auto", "all", "related", "overall", "parameter", "none")


@dataclass(frozen=True, kw_only=True)
class Spec:
    """A family with its options, the design, and the priors."""

    family: Family
    participant: str | None = option("participant", "column", "the column of participant ids; none for one person")
    count: str | None = option(None, "column", "a column of frequencies (default: 'count', if there is one)")
    study: str | None = option(None, "column", "a column of studies, each with its own participants and effect")
    within: tuple[str, ...] = option((), "names", "factors that vary within participants")
    between: tuple[str, ...] = option((), "names", "factors that vary between participants")
    formulas: Mapping[str, str] = option(
        {}, "mapping", "a formula per parameter, as in NAME='group * lag + (lag|item)'"
    )
    shared: tuple[str, ...] = option((), "names", "parameters that the within factors leave unchanged")
    affects: tuple[str, ...] = option((), "names", "the only parameters that the within factors change")
    common: tuple[str, ...] = option((), "names", "parameters that do not differ between people")
    fixed: Mapping[str, Any] = option({}, "mapping", "a constant value per parameter, as in NAME=0")
    priors: Mapping[str, str] = option({}, "mapping", "priors by name, as in NAME.mu='normal(0, 0.5)'")
    covariance: str = option("auto", "text", "the covariance prior: inverse-wishart, tapered, lkj, lkj(2) or auto")
    correlate: str = option(
        "auto", "text", "which traits may correlate: all, related, overall, parameter, none, a name or auto"
    )
    numeric: tuple[str, ...] = option((), "names", "columns of a few whole numbers that formulas take as covariates")
    exclude: str | None = option(None, "text", "the participants to leave out, as in 'accuracy < 0.6 or trials < 50'")
    accept: tuple[str, ...] = option((), "names", "doubts about the data to set aside, by the names that errors give")
    check_coding: bool = option(True, "flag", "whether to refuse data that look reversed or swapped")

    def __post_init__(self) -> None:
        normalise(self)
        object.__setattr__(self, "covariance", self._covariance())
        unnamed = (column for column in self.family.confined if column not in self.within)
        object.__setattr__(self, "within", (*self.within, *unnamed))
        check_names(self.accept, GUARDS, "doubt called", "accept")
        if not isinstance(self.exclude, str | None):
            raise InputError(f"exclude is one condition, such as 'accuracy < 0.6'; not {self.exclude!r}.")

    def _covariance(self) -> str:
        """Whoever gives eta a prior has said how large an SD may be, and gets no taper."""
        name, has_eta = self.covariance.strip().lower(), any(key.rpartition(".")[2] == "eta" for key in self.priors)
        if name == TAPERED and has_eta:
            raise InputError("The tapered covariance takes no prior for eta. Set covariance to inverse-wishart or lkj.")
        if name == "auto":
            return TAPERED if self.family.tapered and not has_eta else "inverse-wishart"
        return name

    @property
    def accepted(self) -> tuple[str, ...]:
        return self.accept if self.check_coding else (*self.accept, *DIRECTIONS)

    @classmethod
    def from_options(cls, kind: type[Family], options: Mapping[str, Any]) -> "Spec":
        check_names(options, [*options_of(kind), *options_of(cls)], "option", kind.name)
        of_family = {name: value for name, value in options.items() if name in options_of(kind)}
        return cls(
            family=kind(**of_family), **{name: value for name, value in options.items() if name not in of_family}
        )

    def to_options(self) -> dict[str, Any]:
        """The keyword arguments that would build this model again, as JSON can hold them."""
        return {name: plain(getattr(part, name)) for part in (self.family, self) for name in options_of(part)}

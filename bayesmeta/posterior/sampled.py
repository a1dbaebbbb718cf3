"""A target with its posterior draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd

from bayesmeta.design.draws import Draws
from bayesmeta.posterior.additions import Additions
from bayesmeta.posterior.convergence import NOT_CONVERGED, Convergence, warning_of
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampling import Budget, checked_seed, sample
from bayesmeta.posterior.target import Target
from bayesmeta.provenance import installed_versions

if TYPE_CHECKING:
    from bayesmeta.posterior.stated.extended import Extended


class Sampler(NamedTuple):
    """Its name, walnuts or nutpie; its tuning draws per chain; and the acceptance rate that it aimed at."""

    name: str
    tune: int
    acceptance: float


@dataclass(frozen=True, eq=False, repr=False)
class Sampled:
    """All of a `Fit` that tables, findings and plots are computed from.

    `extended` is the PyMC model that was sampled, if it had `additions`. It is neither saved nor pickled.
    """

    model: Target
    draws: Draws
    statistics: Mapping[str, np.ndarray]
    convergence: Convergence
    seed: int
    attempt: int
    sampler: Sampler
    additions: Additions
    extended: "Extended | None" = None
    progress: bool | None = None
    versions: Mapping[str, str] = field(default_factory=installed_versions)

    def __post_init__(self) -> None:
        for values in (*vars(self.draws).values(), *self.statistics.values(), self.additions.values):
            values.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"extended": None}

    @classmethod
    def of(cls, model: Target, seed: int | None, budget: Budget, progress: bool | None) -> Self:
        seed, design, extended = checked_seed(seed), model.design, model.extension()
        with progress_bar(progress) as report:
            space, additions = (
                (extended.space(), extended.additions) if extended else (model.compiled.space, Additions())
            )
            labels = np.array([f"{name}[{cell}]" if cell else name for name, cell in additions.labels], object)
            sizes, added = Draws.sizes(design), len(labels)

            def monitor(vectors: np.ndarray) -> tuple[list[str], np.ndarray]:
                names, values = model.groups.monitored(Draws.from_vectors(vectors[..., added:], design))
                varying = np.flatnonzero(np.ptp(vectors[..., :added], axis=(0, 1)) != 0)
                return [*names, *labels[varying]], np.concatenate([values, vectors[..., varying]], axis=-1)

            head = added + sum(sizes.values()) - sizes["deviation"]
            found = sample(space, monitor, np.random.SeedSequence(seed), budget, report, head=head)
        care, draws = found.care, Draws.from_vectors(found.vectors[..., added:], design)
        sampler, additions = (
            Sampler("walnuts", care.tune, care.acceptance),
            additions.with_values(found.vectors[..., :added]),
        )
        return cls(
            model,
            draws,
            found.statistics,
            found.convergence,
            seed,
            found.attempt,
            sampler,
            additions,
            extended,
            progress,
        )

    @property
    def converged(self) -> bool:
        return self.convergence.converged

    @property
    def warning(self) -> str:
        """Empty if the fit has converged. Otherwise it says so, and names the worst quantity."""
        return warning_of(self.flagged(pd.DataFrame(index=[0])))

    def flagged(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table, with the columns `warning` and `worst_quantity` if the fit has not converged."""
        if self.converged:
            return table
        worst = self.convergence.worst_quantity
        return table.assign(warning=NOT_CONVERGED, **{"worst_quantity": worst} if worst else {})

    @cached_property
    def findings(self) -> dict[Any, Any]:
        """Where costly findings are kept once they have been computed."""
        return {}

    def kept[Found](self, key: tuple[Any, ...], compute: Callable[[], Found]) -> Found:
        """What `compute` gives, computed once for this fit."""
        if key not in self.findings:
            self.findings[key] = compute()
        return cast(Found, self.findings[key])

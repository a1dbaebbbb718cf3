"""A target with its posterior draws."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmeta.design.draws import Draws
from bayesmeta.posterior.convergence import NOT_CONVERGED, Convergence, warning_of
from bayesmeta.posterior.progress import progress_bar
from bayesmeta.posterior.sampling import Budget, checked_seed, sample
from bayesmeta.posterior.target import Target
from bayesmeta.provenance import installed_versions


@dataclass(frozen=True, eq=False, repr=False)
class Sampled:
    """All of a `Fit` that tables, findings and plots are computed from."""

    model: Target
    draws: Draws
    statistics: Mapping[str, np.ndarray]
    convergence: Convergence
    seed: int
    attempt: int
    progress: bool | None = None
    versions: Mapping[str, str] = field(default_factory=installed_versions)

    def __post_init__(self) -> None:
        for values in (*vars(self.draws).values(), *self.statistics.values()):
            values.flags.writeable = False

    @classmethod
    def of(cls, model: Target, seed: int | None, budget: Budget, progress: bool | None) -> Self:
        seed = checked_seed(seed)
        with progress_bar(progress) as report:
            monitored, seeds = model.groups.monitored, np.random.SeedSequence(seed)
            found = sample(model.design, model.approximation, monitored, seeds, budget, report)
        return cls(model, found.draws, found.statistics, found.convergence, seed, found.attempt, progress)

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

"""What counts as converged, and how a fit that has not says so."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmeta.errors import counted
from bayesmeta.posterior.diagnostics import energy_fraction, ess_and_r_hat, tail_ess

NOT_CONVERGED = "NOT CONVERGED"
LEAST_ESS, MOST_R_HAT = 400, 1.01
MOST_DEPTH, LEAST_BFMI = 10, 0.3


@dataclass(frozen=True)
class Convergence:
    """The worst diagnostics among the group values, coefficients, SDs and correlations.

    Attributes
    ----------
    worst_ess
        The least bulk or tail ESS.
    worst_quantity
        What falls furthest short of its limit, or comes nearest to it.
    saturated
        The number of draws at the greatest tree depth.
    least_bfmi
        The lowest E-BFMI among the chains.
    tails_checked
        False for a fit of format 1, which was judged without tail ESS and correlations.
    """

    divergences: int
    worst_ess: float
    worst_r_hat: float
    worst_quantity: str = ""
    saturated: int = 0
    least_bfmi: float | None = None
    tails_checked: bool = True

    @classmethod
    def of(cls, names: Sequence[str], draws: np.ndarray, statistics: Mapping[str, np.ndarray]) -> "Convergence":
        """From draws[chain, draw, quantity], and the sampler's statistics[chain, draw]."""
        bulk, r_hat = ess_and_r_hat(draws)
        ess = np.minimum(bulk, tail_ess(draws))
        shortfall = np.maximum(LEAST_ESS / ess, (r_hat - 1) / (MOST_R_HAT - 1))
        return cls(
            int(statistics["diverging"].sum()),
            float(ess.min()),
            float(r_hat.max()),
            names[int(shortfall.argmax())],
            int((statistics["depth"] >= MOST_DEPTH).sum()),
            float(energy_fraction(statistics["energy"]).min()),
        )

    @property
    def mixed(self) -> bool:
        return self.worst_ess >= LEAST_ESS and self.worst_r_hat <= MOST_R_HAT

    @property
    def converged(self) -> bool:
        return self.mixed and self.divergences == 0

    @property
    def figures(self) -> str:
        """R-hat is rounded up and ESS down, so that a failing figure never looks like its limit."""
        r_hat, ess = np.ceil(round(self.worst_r_hat * 1000, 9)) / 1000, np.floor(self.worst_ess)
        return f"worst R-hat {r_hat:.3f}, worst ESS {ess:.0f}, {counted(self.divergences, 'divergence')}"

    @property
    def remarks(self) -> list[str]:
        """Signs of a hard posterior, and of an older standard. They do not undo convergence."""
        found = []
        if self.saturated:
            found.append(f"The greatest tree depth was reached in {counted(self.saturated, 'draw')}.")
        if self.least_bfmi is not None and self.least_bfmi < LEAST_BFMI:
            shown = math.floor(100 * self.least_bfmi) / 100
            found.append(f"The E-BFMI is {shown:.2f}, below {LEAST_BFMI}: the tails may be poorly explored.")
        if not self.tails_checked:
            found.append("This saved fit was judged without tail ESS and correlations; fit again to include them.")
        return found

    def __str__(self) -> str:
        if self.converged:
            return " ".join([f"Converged ({self.figures}).", *self.remarks])
        worst = f"; worst for {self.worst_quantity}" * bool(self.worst_quantity)
        return " ".join([f"{NOT_CONVERGED} ({self.figures}{worst}). Do not report these numbers.", *self.remarks])


#: The columns that a table gains when its fit has not converged.
WARNING_COLUMNS = ["warning", "worst_quantity"]


def warning_of(table: pd.DataFrame) -> str:
    """What those columns say, or nothing."""
    warning, worst = (table[name].iloc[0] if name in table and len(table) else "" for name in WARNING_COLUMNS)
    return f"{warning} (worst for {worst})" if worst else warning

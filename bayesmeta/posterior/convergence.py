"""What counts as converged, and how a fit that has not says so."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesmeta.errors import counted
from bayesmeta.numerics.threads import in_threads
from bayesmeta.posterior.diagnostics import energy_fraction, ess_and_r_hat, tail_ess
from bayesmeta.posterior.orbit import MOST_DEPTH

NOT_CONVERGED = "NOT CONVERGED"
LEAST_ESS, MOST_R_HAT = 400, 1.01
LEAST_BFMI = 0.3
TIME_LIMIT, INTERRUPTED = "it reached its time limit", "it was interrupted"
_AT_ONCE = 32


def _diagnostics(draws: np.ndarray) -> np.ndarray:
    """Rows of the lesser of bulk and tail ESS, R-hat, and the factor by which the worse of the two misses its limit."""

    def of(first: int) -> np.ndarray:
        bulk, r_hat = ess_and_r_hat(chosen := draws[..., first : first + _AT_ONCE])
        ess = np.minimum(bulk, tail_ess(chosen))
        return np.array([ess, r_hat, np.maximum(LEAST_ESS / ess, (r_hat - 1) / (MOST_R_HAT - 1))])

    return np.hstack(in_threads(of, range(0, draws.shape[-1], _AT_ONCE)))


def shortfall(draws: np.ndarray) -> np.ndarray:
    """For draws[chain, draw, quantity]: about how many times as many draws each needs."""
    return _diagnostics(draws)[2]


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
    stopped
        Why the sampler was stopped early, if it was. Such a fit has not converged.
    """

    divergences: int
    worst_ess: float
    worst_r_hat: float
    worst_quantity: str = ""
    saturated: int = 0
    least_bfmi: float | None = None
    tails_checked: bool = True
    stopped: str = ""

    @classmethod
    def assessed(
        cls, names: Sequence[str], draws: np.ndarray, statistics: Mapping[str, np.ndarray]
    ) -> tuple["Convergence", np.ndarray]:
        """From draws[chain, draw, quantity], and the sampler's statistics[chain, draw]. Also each one's `shortfall`."""
        ess, r_hat, behind = _diagnostics(draws)
        worst = int(statistics["diverging"].sum()), float(ess.min()), float(r_hat.max()), names[int(behind.argmax())]
        saturated, bfmi = (statistics["depth"] >= MOST_DEPTH).sum(), energy_fraction(statistics["energy"]).min()
        return cls(*worst, int(saturated), float(bfmi)), behind

    @property
    def mixed(self) -> bool:
        return self.worst_ess >= LEAST_ESS and self.worst_r_hat <= MOST_R_HAT

    @property
    def converged(self) -> bool:
        return self.mixed and self.divergences == 0 and not self.stopped

    @property
    def figures(self) -> str:
        """R-hat is rounded up and ESS down, so that a failing figure never looks like its limit."""
        r_hat, ess = np.ceil(round(self.worst_r_hat * 1000, 9)) / 1000, np.floor(self.worst_ess)
        return f"worst R-hat {r_hat:.3f}, worst ESS {ess:.0f}, {counted(self.divergences, 'divergence')}"

    @property
    def remarks(self) -> list[str]:
        """An early stop; and signs of a hard posterior and of an older standard, which do not undo convergence."""
        found = [f"Sampling stopped early, because {self.stopped}."] * bool(self.stopped)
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

"""The static accounts of confidence in a two-choice decision, which `confidence_kernel` states."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesmeta.families import confidence_kernel as kernels
from bayesmeta.families.gradients import check_identified
from bayesmeta.families.parameters import LOG, LOG_GAPS, PROBIT, Parameter, criteria
from bayesmeta.families.two_choice import CRITERION, OnLevels
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import check_names, option

_NOISE = Parameter("sigma", LOG, "SD of the noise in confidence", (-0.5, 0.7), (0.003, 20), label="confidence noise")


class Account(NamedTuple):
    """`spread` is the usual centre and SD of its confidence variable, or None if the criteria are distances from c."""

    code: int
    title: str
    parameters: tuple[Parameter, ...] = ()
    spread: tuple[float, float] | None = None


ACCOUNTS = {
    "sdt": Account(kernels.SDT, "signal detection"),
    "gn": Account(kernels.GN, "Gaussian noise", (_NOISE,), (0.9, 1.0)),
    "pda": Account(
        kernels.PDA,
        "post-decisional accumulation",
        (
            Parameter(
                "b",
                LOG,
                "time of accumulation after the decision, over that before",
                (-0.7, 1.0),
                (1e-3, 50),
                label="post-decisional time",
            ),
        ),
        (1.1, 1.2),
    ),
    "wev": Account(
        kernels.WEV,
        "weighted evidence and visibility",
        (
            _NOISE,
            Parameter(
                "w", PROBIT, "weight of the stimulus's visibility, against the evidence", label="weight of visibility"
            ),
        ),
        (1.0, 1.0),
    ),
    "rce": Account(kernels.RCE, "response-congruent evidence", (), (0.8, 0.7)),
    "ig": Account(
        kernels.IG,
        "independent Gaussian",
        (
            Parameter(
                "m",
                LOG,
                "sensitivity of the second sample, over that of the decision",
                (0.0, 0.7),
                label="sensitivity of the second sample",
            ),
        ),
        (0.4, 1.1),
    ),
    "lognormal": Account(
        kernels.LOGNORMAL,
        "lognormal meta-noise",
        (
            Parameter(
                "sigma",
                LOG,
                "meta-noise: SD of the log of the criteria's distances",
                (-0.7, 0.7),
                (0.003, 5),
                label="meta-noise",
            ),
        ),
    ),
}


@dataclass(frozen=True, kw_only=True)
class StaticConfidence(OnLevels):
    name = "confidence"
    title = "static model of confidence"
    kernel = kernels.accounts_kernel

    account: str = option("sdt", "text", f"the account of confidence: {', '.join(ACCOUNTS)}")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "account", str(self.account).casefold())
        check_names([self.account], ACCOUNTS, "account", "Confidence")
        object.__setattr__(self, "title", f"{ACCOUNTS[self.account].title} model of confidence")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        _, _, own, spread = ACCOUNTS[self.account]
        if spread is None:
            return (
                self.sensitivity,
                CRITERION,
                *own,
                *(self.distances(LOG_GAPS) if self.account == "lognormal" else self.distances()),
            )
        free = criteria(self.n_levels, *spread)
        both = (
            replace(
                free,
                name=f"criteria_s{r}",
                meaning=f"the confidence criteria for S{r}",
                label=f"S{r} confidence criterion",
            )
            for r in (1, 2)
        )
        return (self.sensitivity, CRITERION, *own, *both)

    @property
    def constants(self) -> np.ndarray:
        account = ACCOUNTS[self.account]
        return np.array([account.code, self.n_levels, (self.n_levels - 1) // 2 if account.spread else -1], float)

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """CASANDRE is the lognormal account, and reports the SD of the factor."""
        if self.account != "lognormal":
            return {}
        return {"meta_uncertainty": np.sqrt(np.expm1(np.minimum(values["sigma"], 20) ** 2))}

    @property
    def derived_labels(self) -> Mapping[str, str]:
        return {"meta_uncertainty": "meta-uncertainty"}

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        remedy = "Show both stimuli in each cell, and for wev name a column with two or more levels of difficulty"
        check_identified(self, slots, names, observed, remedy)

    @property
    def ml_starts(self) -> int:
        """Little meta-noise, and much with distant criteria, can be two peaks."""
        return 12 if self.account == "lognormal" else super().ml_starts

    def for_ml(self, data: Observations) -> tuple[Observations, dict[str, np.ndarray]]:
        """Confidence bears on d′ and the criterion too."""
        return super().for_ml(data)[0], {}

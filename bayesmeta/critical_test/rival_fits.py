"""Each participant's ratings as SDT and as 2HT would have them: the truths of the robustness analysis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from bayesmeta.data.files import read_table
from bayesmeta.design.spec import Spec
from bayesmeta.families.sdt import SignalDetection
from bayesmeta.families.strength_classes import StrengthClasses
from bayesmeta.families.two_high_threshold import TwoThresholds
from bayesmeta.numerics.kernel import from_counts
from bayesmeta.posterior.maximum_likelihood import Maxima
from bayesmeta.posterior.target import Target

# How far log theta for strong items may exceed that for weak ones, and still count as in order.
_SLACK = 1e-6


@dataclass(frozen=True, kw_only=True)
class _PredictiveThresholds(TwoThresholds):
    """2HT for its predictions alone, which are unique even where its parameters trade off."""

    name = ""

    def check_design(self, slots: np.ndarray, names: list[str], observed: np.ndarray) -> None:
        pass


def rivals(
    points: int, two_alternative: bool, forms: Sequence[str], variance: str | None
) -> tuple[list[SignalDetection], _PredictiveThresholds]:
    """Both accounts of weak and strong items on one scale. They have the same categories."""
    options: dict[str, Any] = {"scale": (1, points), "levels": points, "classes": ("weak", "strong")}
    options |= {"target": "target", "new": ""} if two_alternative else {"target": "", "new": "new"}
    sdt = [
        SignalDetection(distribution=form, variance=None if two_alternative else variance, **options) for form in forms
    ]
    return sdt, _PredictiveThresholds(**options)


def best_values(family: StrengthClasses, counts: np.ndarray) -> np.ndarray:
    """The maximum-likelihood t[row, element] for counts[row, category]. Every row must have trials."""
    row, category = np.indices(counts.shape).reshape(2, -1)
    frame = pd.DataFrame({"participant": row, "count": counts.ravel()} | family.write(category, np.zeros(len(row))))
    model = Target.restore(read_table(frame), Spec(family=family, count="count"), (), ())
    order = model.data.participants["participant"].astype(int).argsort()
    return Maxima.of(model).found.t[order]


class _Ordered:
    """SDT under the constraint that no theta is larger for strong items than for weak ones."""

    def __init__(self, family: SignalDetection, errors: np.ndarray) -> None:
        self.family, size = family, len(family.categories)
        self.bounds = [parameter.search_range for parameter in family.parameters for _ in parameter.elements]
        self.means, self.sigmas = ([name.startswith(start) for name in family.elements] for start in ("d_", "sigma_"))
        self.each, self.reached = from_counts(np.eye(size)), np.where(errors.cumsum(axis=1) > 0, 0, -np.inf)
        self._at = lru_cache(1)(self._evaluate)

    def _evaluate(self, key: bytes) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """logp[category] and each split's log(weak theta / strong theta), both with their Jacobians."""
        logp, slope = self.family.evaluate(self.each, np.tile(np.frombuffer(key), (len(self.each.category), 1)))
        total = np.logaddexp.reduce(logp + self.reached, axis=-1)
        total_slope = np.exp(logp + self.reached - total[..., None]) @ slope
        return logp, slope, np.diff(total[1] - total[0]), np.diff(total_slope[1] - total_slope[0], axis=0)

    def margin(self, t: np.ndarray) -> np.ndarray:
        return self._at(t.tobytes())[2]

    def holds(self, t: np.ndarray) -> bool:
        return bool((self.margin(t) > -_SLACK).all())

    def solve(self, t: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The constrained maximum, from the unconstrained one."""
        if self.holds(t):
            return t

        def misfit(x: np.ndarray) -> tuple[float, np.ndarray]:
            logp, slope = self._at(x.tobytes())[:2]
            return -counts @ logp / counts.sum(), -counts @ slope / counts.sum()

        # With one mean and one variance for both strengths, the constraint holds.
        alike = t.copy()
        for indices in filter(any, (self.means, self.sigmas)):
            alike[indices] = t[indices].mean()
        order = {"type": "ineq", "fun": self.margin, "jac": lambda x: self._at(x.tobytes())[3]}
        found = [
            minimize(misfit, start, jac=True, method="SLSQP", bounds=self.bounds, constraints=order, tol=1e-8).x
            for start in (t, alike)
        ]
        return min([alike, *filter(self.holds, found)], key=lambda x: misfit(x)[0])


def ordered_values(family: SignalDetection, counts: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """As `best_values`, but errors never grow more extreme with strength.

    errors[weak or strong, level, category] marks the categories that are errors at each level.
    """
    ordered = _Ordered(family, errors)
    with np.errstate(all="ignore"):
        return np.array([ordered.solve(t, row) for t, row in zip(best_values(family, counts), counts, strict=True)])

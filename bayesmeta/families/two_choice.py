"""What the models of a two-choice decision with a confidence rating share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from bayesmeta.data.scale import Ratings
from bayesmeta.data.table import Table
from bayesmeta.families.base import Category, Responses, Roc, to_counts
from bayesmeta.families.parameters import IDENTITY, Parameter
from bayesmeta.families.rated import Rated, clearly_negative, tidy
from bayesmeta.numerics.kernel import Observations
from bayesmeta.options import option

if TYPE_CHECKING:
    from bayesmeta.data.dataset import Dataset

D_PRIME = Parameter("d_prime", IDENTITY, "sensitivity of the decision")
CRITERION = Parameter("criterion", IDENTITY, "criterion of the decision, positive for a bias toward S1")


@dataclass(frozen=True, kw_only=True)
class TwoChoice(Rated):
    """S1 or S2 is shown, and one of them is said. Evidence is N(∓d′/2, 1), and S2 is said above the criterion."""

    outcomes = {Category(f"S{s}", f"said S{r}"): s == r for s in (1, 2) for r in (1, 2)}  # noqa: RUF012

    stimulus: str = option("stimulus", "column", "the column that says which stimulus was shown")
    response: str = option("response", "column", "the column that says which stimulus was chosen")
    positive: str | None = option(None, "text", "the value in those columns that stands for S2")
    bipolar: bool = option(False, "flag", "whether confidence runs from sure S1 to sure S2, in place of a response")

    @property
    def columns(self) -> list[str]:
        return [self.confidence, self.stimulus] if self.bipolar else super().columns

    @property
    def points(self) -> int:
        return super().points // 2 if self.bipolar else super().points

    def ratings(self, table: Table) -> Ratings:
        return self.declared.read_bipolar(table, self.confidence)[1] if self.bipolar else super().ratings(table)

    def read(self, table: Table, study: str | None) -> Responses:
        positive = None if self.positive is None else str(self.positive)
        shown, said = table.sides(self.stimulus, self.stimulus if self.bipolar else self.response, positive)
        if not self.bipolar:
            return self.coded(2 * shown + said, self.ratings(table), self.reverse)
        said, ratings = self.declared.read_bipolar(table, self.confidence)
        return self.coded(2 * shown + (1 - said if self.reverse else said), ratings, reverse=False)

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        shown, said = np.divmod(category // self.n_levels, 2)
        names = np.array([0, 1] if self.positive is None else ["other", str(self.positive)])
        if not self.bipolar:
            rating = self.written_confidence(category, value)
            return {self.stimulus: names[shown], self.response: names[said], self.confidence: rating}
        middle, unit = (self.declared.low + self.declared.high) / 2, self.unit_confidence(category, value)
        # The middle itself stands for neither response.
        distance = self.on_scale(np.maximum(self.writable(unit), 1e-6))
        rating = middle + np.where((said == 1) != self.reverse, distance, -distance)
        written = np.round(rating).astype(int) if self.is_whole else tidy(rating)
        return {self.stimulus: names[shown], self.confidence: written}

    @property
    def extremes(self) -> tuple[float, float]:
        low, high = self.declared.low, self.declared.high
        return ((low + high) / 2, high) if self.bipolar else super().extremes

    def on_scale(self, unit: np.ndarray) -> np.ndarray:
        """On a bipolar scale, confidence is the distance from the middle."""
        if not self.bipolar:
            return super().on_scale(unit)
        half = (self.declared.high - self.declared.low) / 2
        return half - (1 - unit) * (self.points - 1) if self.is_whole else half * unit

    @property
    def reversal(self) -> str:
        return "A bipolar scale must be surest at its ends. Recode it." if self.bipolar else super().reversal

    def rocs(self, columns: np.ndarray) -> list[Roc]:
        outcome = columns.reshape(len(self.outcomes), -1)
        noise, signal = np.hstack([outcome[1::2, ::-1], outcome[::2]])[:, None]
        return [Roc(1, "S2 against S1", noise, signal), *super().rocs(columns)]

    def decisions(self, counts: np.ndarray) -> np.ndarray:
        """counts[row, category] summed to [row, stimulus, response]."""
        return counts[:, : len(self.categories)].reshape(len(counts), 2, 2, -1).sum(axis=-1)

    def finite_rate(self, rate: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Rates of 0 and 1 moved in by half a trial, so that d′ is finite."""
        return rate + ((rate == 0) * 0.5 - (rate == 1) * 0.5) / np.maximum(trials, 1)

    def type_1(self, data: Observations) -> dict[str, np.ndarray]:
        """d′ and C from the rates; NaN unless both stimuli were shown."""
        decisions = self.decisions(to_counts(data, len(self.categories)))
        trials = decisions.sum(axis=-1)
        rate = np.divide(decisions[..., 1], trials, out=np.full(trials.shape, np.nan), where=trials > 0)
        alarms, hits = ndtri(self.finite_rate(rate, trials)).T
        return {"d_prime": hits - alarms, "criterion": -(hits + alarms) / 2}

    def for_ml(self, data: Observations) -> tuple[Observations, dict[str, np.ndarray]]:
        return data, {name: np.nan_to_num(values) for name, values in self.type_1(data).items()}

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        return {name: np.isnan(values) for name, values in self.type_1(data).items()}

    def suspicion(self, data: "Dataset") -> str | None:
        decisions = self.decisions(data.tally)
        if clearly_negative(np.trace(decisions, axis1=1, axis2=2) - decisions.sum(axis=(1, 2)) / 2):
            answer, remedy = self.response, "Recode one of them."
            if self.bipolar:
                answer, remedy = self.confidence, "Change reverse (--reverse), which says that low ratings mean S2."
            return (
                f"Columns {self.stimulus!r} and {answer!r}: most participants are below chance, so the two look "
                f"coded in opposite directions. {remedy}"
            )
        return super().suspicion(data)

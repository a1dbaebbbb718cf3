"""What the models of a two-choice decision with a confidence rating share."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesmeta.data.dataset import Dataset, cell_labels
from bayesmeta.data.doubts import Doubt
from bayesmeta.data.scale import Ratings
from bayesmeta.data.table import Table
from bayesmeta.errors import InputError, listed
from bayesmeta.families.base import Category, Responses, Roc
from bayesmeta.families.direction import Association, below_chance
from bayesmeta.families.efficiency import efficiency
from bayesmeta.families.parameters import IDENTITY, Link, Parameter, ordered
from bayesmeta.families.rated import Rated
from bayesmeta.families.rating_scale import tidy
from bayesmeta.families.scale_use import unused_end
from bayesmeta.numerics.kernel import Observations, from_counts, to_counts
from bayesmeta.options import option

_SCORE = re.compile(r"(.*[\W_])?(acc|accuracy|corr|correct|iscorrect)", re.IGNORECASE)
# A correlation of stimulus with response that is as good as none, and trials among which real people err.
_UNRELATED, _FLAWLESS = 0.1, 200

_GAPS = ordered(-1)
D_PRIME = Parameter("d_prime", IDENTITY, "sensitivity of the decision", label="sensitivity (d′)")
CRITERION = Parameter(
    "criterion", IDENTITY, "criterion of the decision, positive for a bias toward S1", label="decision criterion"
)


@dataclass(frozen=True, kw_only=True)
class TwoChoice(Rated):
    """S1 or S2 is shown, and one of them is said. Evidence is N(∓d′/2, 1), and S2 is said above the criterion."""

    outcomes = {Category(f"S{s}", f"said S{r}"): s == r for s in (1, 2) for r in (1, 2)}  # noqa: RUF012
    tapered = True
    guessing_rate = 0.5

    stimulus: str = option("stimulus", "column", "the column that says which stimulus was shown")
    response: str = option("response", "column", "the column that says which stimulus was chosen")
    correct: str | None = option(None, "column", "the column that says whether the choice was right, in place of that")
    correct_value: str | None = option(None, "text", "the value in that column that means right")
    positive: str | None = option(None, "text", "the value of stimulus and response that stands for S2")
    bipolar: bool = option(False, "flag", "whether confidence runs from sure S1 to sure S2, in place of a response")
    difficulty: str | None = option(None, "column", "a column of levels that change d′ and nothing else")

    @property
    def columns(self) -> list[str]:
        return [self.confidence, self.stimulus, *([] if self.bipolar else [self.correct or self.response])]

    @property
    def confined(self) -> Mapping[str, str]:
        return {self.difficulty: D_PRIME.name} if self.difficulty else {}

    @property
    def sensitivity(self) -> Parameter:
        """Levels of difficulty are chosen to span a wide range."""
        return replace(D_PRIME, prior=(1.0, 2.0)) if self.difficulty else D_PRIME

    def bind(self, table: Table, study: str | None) -> Self:
        if self.correct and (self.bipolar or self.response != "response"):
            raise InputError("correct takes the place of the response, so leave out response and bipolar.")
        if self.edges and self.bipolar:
            raise InputError("edges are for a scale of confidence, and not a bipolar one. Use levels.")
        is_scored = self.response == "response" and not table.has("response") and table.has("correct")
        bound = super().bind(table, study)
        return replace(bound, correct="correct") if is_scored and not (self.correct or self.bipolar) else bound

    def notes(self, data: Dataset) -> list[str]:
        scored = f"Responses follow from the stimulus and the column {self.correct!r}."
        return [*super().notes(data), *[scored] * bool(self.correct), *self._one_stimulus(data)]

    def _one_stimulus(self, data: Dataset) -> Iterator[str]:
        labels = np.array(cell_labels(data.units, data.roles.factors), object)
        shown = pd.DataFrame(data.trials_by_tree(self.tree_of)).groupby(labels, sort=False).sum()
        if len(shown) > 1 and len(cells := shown.index[(shown == 0).any(axis=1)]):
            yield (
                f"Only one stimulus was shown in {listed(map(repr, cells))}. Unless the cells share d_prime or "
                "criterion (--shared), only the priors tell the two apart there, and the fit is slow."
            )

    @property
    def points(self) -> int:
        return super().points // 2 if self.bipolar else super().points

    def ratings(self, table: Table) -> Ratings:
        return self.declared.read_bipolar(table, self.confidence)[1] if self.bipolar else super().ratings(table)

    def read(self, table: Table, study: str | None) -> Responses:
        positive = None if self.positive is None else str(self.positive)
        shown, said = table.sides(
            self.stimulus, self.stimulus if self.bipolar or self.correct else self.response, positive
        )
        if self.correct:
            right = None if self.correct_value is None else str(self.correct_value)
            said = 1 - np.abs(shown - table.binary(self.correct, right, option="correct_value"))
        if not self.bipolar:
            return self.coded(2 * shown + said, self.ratings(table), self.reverse)
        said, ratings = self.declared.read_bipolar(table, self.confidence)
        return self.coded(2 * shown + (1 - said if self.reverse else said), ratings, reverse=False)

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        shown, said = np.divmod(category // self.n_levels, 2)
        names = np.array([0, 1] if self.positive is None else ["other", str(self.positive)])
        if not self.bipolar:
            rating = self.written_confidence(category, value)
            scores = np.array([0, 1] if self.correct_value is None else ["other", str(self.correct_value)])
            answer = {self.correct: scores[(shown == said) * 1]} if self.correct else {self.response: names[said]}
            return {self.stimulus: names[shown], **answer, self.confidence: rating}
        # The middle itself stands for neither response.
        rating = self.rating_at(np.maximum(self.writable(self.unit_confidence(category, value)), 1e-6), said)
        written = np.round(rating).astype(int) if self.is_whole else tidy(rating)
        return {self.stimulus: names[shown], self.confidence: written}

    @property
    def extremes(self) -> tuple[float, float]:
        low, high = self.declared.low, self.declared.high
        return ((low + high) / 2, high) if self.bipolar else super().extremes

    def rating_at(self, unit: np.ndarray, outcome: Any) -> np.ndarray:
        if not self.bipolar:
            return super().rating_at(unit, outcome)
        middle, is_high = (self.declared.low + self.declared.high) / 2, (outcome % 2 == 1) != self.reverse
        return middle + np.where(is_high, 1, -1) * self.on_scale(unit)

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

    def fitted_measures(self, seen: Observations) -> pd.DataFrame:
        if self.is_continuous:
            return super().fitted_measures(seen)
        category = seen.category * self.n_levels + np.rint(seen.value * (self.n_levels - 1)).astype(int)
        counts = to_counts(seen._replace(category=category), len(self.categories))
        return efficiency(counts.reshape(len(counts), 2, 2, -1), self.span)

    def for_ml(self, data: Observations) -> tuple[Observations, dict[str, np.ndarray]]:
        return data, {name: np.nan_to_num(values) for name, values in self.type_1(data).items()}

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        return {name: np.isnan(values) for name, values in self.type_1(data).items()}

    def scale_doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        if not self.bipolar:
            return super().scale_doubts(table, data)
        return unused_end(
            table, data, self.confidence, self.declared, "its middle", only_middle=not self.depends_on_ends
        )

    def _looks_scored(self, table: Table, data: Dataset, chosen: Association) -> bool:
        """Whether the responses are accuracies: so named, or mostly 1 whatever is shown, and then surer."""
        seen = data.observations
        said = seen.category // self.n_levels % 2
        if _SCORE.fullmatch(table.resolve(self.response)):
            return chosen.mean < 3 * _UNRELATED
        surer = Association.of(data, said, self.unit_confidence(seen.category, seen.value))
        return abs(chosen.mean) < _UNRELATED and np.average(said, weights=seen.trials) > 0.6 and surer.z > 4

    def decision_doubts(self, table: Table, data: Dataset) -> Iterator[Doubt]:
        chosen = Association.of(data, *np.divmod(data.observations.category // self.n_levels, 2))
        decisions = self.decisions(data.tally[data.fitted])
        right, trials = np.trace(decisions, axis1=1, axis2=2), decisions.sum(axis=(1, 2))
        answer, remedy = self.response, "Recode one of them."
        if self.bipolar:
            answer, remedy = self.confidence, "Change reverse (--reverse), which says that low ratings mean S2."
        elif self.correct:
            answer, remedy = self.correct, "Say which value means right with correct_value (--correct-value)."
        elif self._looks_scored(table, data, chosen):
            yield Doubt(
                "accuracy-as-response",
                f"Column {answer!r} hardly depends on the stimulus, and looks like the accuracy of the responses. "
                f"If it is, name it with correct (--correct {answer}) in place of response.",
            )
        columns = f"Columns {self.stimulus!r} and {answer!r}"
        if right.sum() == trials.sum() >= _FLAWLESS:
            yield Doubt("no-errors", f"{columns}: nobody ever errs, as if one were a copy of the other. Check both.")
        problem = f"{columns}: participants are below chance, so the two look coded in opposite directions. {remedy}"
        yield from below_chance(data, chosen, right / trials, problem)


@dataclass(frozen=True, kw_only=True)
class OnLevels(TwoChoice):
    """Each response has criteria of its own between the levels of confidence."""

    padding: bool = option(False, "flag", "whether maximum likelihood adds 1/(2 × levels) to every count")

    def distances(self, link: Link = _GAPS) -> tuple[Parameter, ...]:
        """The criteria as distances from that of the decision."""
        size = self.n_levels - 1
        even = link.linear(1.3 * ndtri(0.5 + np.arange(1, self.n_levels) / (2 * self.n_levels)))
        prior = tuple(even.round(2).tolist()), 1.0
        return tuple(
            Parameter(
                f"criteria_s{r}",
                link,
                f"distances of the confidence criteria for S{r}",
                prior,
                size=size,
                label=f"S{r} confidence criterion",
            )
            for r in (1, 2)
        )

    def for_ml(self, data: Observations) -> tuple[Observations, dict[str, np.ndarray]]:
        padded = from_counts(to_counts(data, len(self.categories)) + 0.5 / self.n_levels) if self.padding else data
        return super().for_ml(padded)

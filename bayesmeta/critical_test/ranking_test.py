"""The critical test on ranking judgments (Kellen and Klauer, 2014).

c2 is the probability that the old item is ranked second, given that it is not ranked first. It is
1 - theta_12: the test has one split, between lower ranks and rank 2.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesmeta.critical_test.weak_and_strong import WeakAndStrong
from bayesmeta.data.dataset import Dataset
from bayesmeta.data.table import Table
from bayesmeta.errors import joined
from bayesmeta.families.base import Responses
from bayesmeta.families.rankings import Rankings, check_alternatives, ranked_items
from bayesmeta.options import option


@dataclass(frozen=True, kw_only=True)
class RankTest(WeakAndStrong):
    name = "ranking-test"
    title = "ranking test of SDT against 2HT"
    citation = Rankings.citation
    if_reversed = "the ranks run the other way (number them from 1, for the first choice)"

    rank: str = option("rank", "column", "the column of the old item's rank, where 1 is judged most likely old")
    alternatives: int | None = option(None, "integer", "the items ranked on a trial (default: each study's last rank)")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_alternatives(self.alternatives, 3)

    @property
    def error_names(self) -> list[str]:
        return ["rank 3 or lower", "rank 2"]

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {"c2_weak": 1 - values["theta_12"], "c2_strong": 1 - values["theta_12"] * values["delta_12"]}

    @property
    def derived_labels(self) -> Mapping[str, str]:
        return {f"c2_{strength}": f"c₂ for {strength} items" for strength in ("weak", "strong")}

    def profile(self, weak: np.ndarray, strong: np.ndarray) -> dict[str, np.ndarray]:
        return {"c2_weak": 1 - weak[:, 0], "c2_strong": 1 - strong[:, 0]}

    def bind(self, table: Table, study: str | None) -> Self:
        found = np.unique(ranked_items(table, self.rank, study, self.alternatives))
        return replace(self, alternatives=int(found[0])) if len(found) == 1 else self

    def notes(self, data: Dataset) -> list[str]:
        assert data.row_detail is not None
        sizes = joined(np.unique(data.row_detail[data.row_unit >= 0]).astype(int), "or")
        return [*super().notes(data), f"Each trial ranks {sizes} items."]

    def read(self, table: Table, study: str | None) -> Responses:
        rank, alternatives = table.numbers(self.rank), ranked_items(table, self.rank, study, self.alternatives)
        category = self.coded(table, np.select([rank > 2, rank == 2], [0, 1], -1), np.isnan(rank))
        return Responses(category, detail=alternatives)

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        strength, error = self.decoded(category)
        return {self.strength: strength, self.rank: np.where(error < 0, 1, 3 - error)}

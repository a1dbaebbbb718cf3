"""The critical test on ranking judgments (Kellen and Klauer, 2014).

c2 is the probability that the old item is ranked second, given that it is not ranked first. It is
1 - theta_12: the test has one split, between lower ranks and rank 2.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmeta.data.table import Table
from bayesmeta.families.base import Responses
from bayesmeta.families.strength import WeakAndStrong
from bayesmeta.options import option


@dataclass(frozen=True, kw_only=True)
class RankTest(WeakAndStrong):
    name = "ranking-test"
    title = "ranking test of SDT against 2HT"
    if_reversed = "the ranks run the other way (number them from 1, for the first choice)"

    rank: str = option("rank", "column", "the column of the old item's rank, where 1 is judged most likely old")

    @property
    def error_names(self) -> list[str]:
        return ["rank 3 or lower", "rank 2"]

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {"c2_weak": 1 - values["theta_12"], "c2_strong": 1 - values["theta_12"] * values["delta_12"]}

    def profile(self, weak: np.ndarray, strong: np.ndarray) -> dict[str, np.ndarray]:
        return {"c2_weak": 1 - weak[:, 0], "c2_strong": 1 - strong[:, 0]}

    def read(self, table: Table, study: str | None) -> Responses:
        rank = table.numbers(self.rank)
        problem = "some ranks are not whole numbers from 1 up"
        table.reject((rank < 1) | (rank % 1 > 0), self.rank, problem, "Number the ranks from 1, for the first choice.")
        return Responses(self.coded(table, np.select([rank > 2, rank == 2], [0, 1], -1), np.isnan(rank)))

    def write(self, category: np.ndarray, value: np.ndarray) -> dict[str, Any]:
        return {self.strength: self.written_strength(category), self.rank: 3 - category % 2}

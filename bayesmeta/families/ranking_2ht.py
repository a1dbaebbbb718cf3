"""Two-high-threshold theory for ranks.

A detected old item comes first. Otherwise it takes any place among the new items that are not detected.
"""

from dataclasses import dataclass
from functools import cached_property
from math import comb

from bayesmeta.families.rankings import Rankings
from bayesmeta.families.strength_classes import suffixes_of
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.trees import Restricted, build_tree


@dataclass(frozen=True, kw_only=True)
class RankedThresholds(TreeFamily, Rankings):
    name = "2ht-ranking"
    title = "two-high-threshold model of ranking"
    citation = Rankings.citation

    @cached_property
    def tree(self) -> Restricted:
        detect, lines = [f"detect_{end}" for end in suffixes_of(self.studied)], []
        for k, size, (rank,) in self.outcomes:
            # Of the new items, `left` are not detected.
            places = (
                f"{comb(size - 1, left)}/{left + 1}*(1-detect_new)^{left}*detect_new^{size - 1 - left}"
                for left in range(rank, size)
            )
            lines.append(f"t{k}_{size} r{rank} {f'{detect[k]} + ' * (rank == 0)}(1-{detect[k]})*({' + '.join(places)})")
        # Parameters are listed as they first appear, and the new items' comes last.
        order = f"t0_{self.sizes[0]} r0 0*{'*'.join(detect)}"
        return build_tree("\n".join([str(len(lines) + 1), order, *lines]) + "\n", self.restrict)

    def meaning(self, name: str) -> str:
        return f"probability of detecting {name.removeprefix('detect_')} items"

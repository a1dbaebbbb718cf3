"""The two-high-threshold model for recognition ratings, with conditional independence.

A studied item is detected with probability detect_<class>, and a new one with detect_new. Otherwise "old" or
"right" is guessed with probability guess. Each state then picks a rating on its own half of the scale, the
same way whatever the item's strength: <state>_1 is the probability of the surest rating, <state>_2 that of
the next among those left, and so on. The middle of an odd scale is reached by guessing only.
"""

from dataclasses import dataclass, replace
from functools import cached_property

from bayesmeta.data.dataset import Dataset
from bayesmeta.families.parameters import Parameter
from bayesmeta.families.strength_classes import NEW, OLD, StrengthClasses
from bayesmeta.families.tree_family import TreeFamily
from bayesmeta.options import option
from bayesmeta.trees import Restricted, build_tree

_DETECTED = {"sure_old": "a studied item is detected", "sure_new": "a new item is detected"}


@dataclass(frozen=True, kw_only=True)
class TwoThresholds(TreeFamily, StrengthClasses):
    name = "2ht"
    title = "two-high-threshold model"
    citation = (
        "Snodgrass, J. G., & Corwin, J. (1988). Pragmatics of measuring recognition memory: Applications to dementia "
        "and amnesia. Journal of Experimental Psychology: General, 117(1), 34-50."
    )

    tie_thresholds: bool = option(True, "flag", "whether, with one class of old items, new ones are detected as often")

    def _ratings(self, state: str, high: bool) -> list[tuple[int, str]]:
        """Each rating that a state can give, with the factors that lead to it."""
        half, found = self.n_levels // 2, []
        for step in range(half):
            passed = "".join(f"*(1-{state}_{k + 1})" for k in range(step))
            found.append(
                (self.n_levels - step if high else step + 1, passed + f"*{state}_{step + 1}" * (step < half - 1))
            )
        return found

    @property
    def _tied(self) -> list[str]:
        """With one class of old items, only conditions that change guessing can tell the two thresholds apart."""
        alone = len(self.studied) == 1 and not self.target and not self.restrict and self.tie_thresholds
        return [f"detect_new=detect_{self.suffixes[0]}"] if alone else []

    @cached_property
    def tree(self) -> Restricted:
        middle = "*(1-guess_middle)" * (self.n_levels % 2)
        guesses = [(k, f"{middle}*guess{path}") for k, path in self._ratings("guess_old", high=True)]
        guesses += [(k, f"{middle}*(1-guess){path}") for k, path in self._ratings("guess_new", high=False)]
        guesses += [(self.n_levels // 2 + 1, "*guess_middle")] * (self.n_levels % 2)
        lines = []
        for index, (k, side) in enumerate(self.kinds):
            detect = "0" if side == NEW and self.target else f"detect_{'new' if k < 0 else self.suffixes[k]}"
            sure = self._ratings("sure_new" if side == NEW else "sure_old", side == OLD) if detect != "0" else []
            branches = [(r, detect + path) for r, path in sure] + [(r, f"(1-{detect}){path}") for r, path in guesses]
            lines += [f"t{index} r{rating} {branch}" for rating, branch in sorted(branches)]
        return build_tree("\n".join(lines) + "\n", [*self.restrict, *self._tied])

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(
            replace(each, minor=each.name.rpartition("_")[0] in (*_DETECTED, "guess_old", "guess_new"))
            for each in super().parameters
        )

    def notes(self, data: Dataset) -> list[str]:
        tied = (
            f"With one class of studied items, {tie}. Base rates or payoffs can free them (tie_thresholds)."
            for tie in self._tied
        )
        return [*super().notes(data), *tied]

    def meaning(self, name: str) -> str:
        (state, _, step), (new, old) = name.rpartition("_"), ("left", "right") if self.target else ("new", "old")
        states = _DETECTED | {"guess_old": f"guessing “{old}”", "guess_new": f"guessing “{new}”"}
        if state in states:
            return f"share of the surest rating{'' if step == '1' else ' that is left'}, when {states[state]}"
        fixed = {"guess": f"probability of guessing “{old}”", "guess_middle": "probability of guessing the middle"}
        return fixed.get(name, f"probability of detecting {name.removeprefix('detect_')} items")

"""What figures and sentences call parameters, factors and levels: the user's `labels`, or else readable defaults."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import pandas as pd

from bayesmeta.data.cells import number_of
from bayesmeta.design.labels import Labels
from bayesmeta.errors import InputError

if TYPE_CHECKING:
    from bayesmeta.posterior.target import Target

#: Texts by the name of a parameter, a column or a level. `factor.level` is that factor's level alone.
type Given = Mapping[str, str] | None


def capitalised(text: str) -> str:
    """With a capital, unless its first word is a symbol such as meta-d′ or δ₁₂."""
    word = text.partition(" ")[0]
    return text[:1].upper() + text[1:] if word.islower() and word.replace("-", "").isalpha() and len(word) > 2 else text


class Names:
    """Without a model, it knows only the user's labels."""

    def __init__(self, labels: Given = None, model: "Target | None" = None) -> None:
        if not isinstance(labels, Mapping | None):
            raise InputError(f"labels maps names to texts, as in {{'p_exp': 'Experience'}}; not {labels!r}.")
        self.given = {
            str(key): f"{text:g}" if isinstance(text, float) else str(text) for key, text in (labels or {}).items()
        }
        self._model, self._usual = model, dict(model.family.derived_labels) if model else {}
        for parameter in model.family.parameters if model else ():
            self._usual[parameter.name] = parameter.meaning
            self._usual |= replace(parameter, label=self.given.get(parameter.name, parameter.label)).labels
        self._pairs = cache(self._differences)

    def __call__(self, name: object) -> str:
        return self.given.get(str(name), str(name))

    def parameter(self, name: str) -> str:
        return self.given.get(name) or self._usual.get(name, name)

    def subject(self, name: str) -> str:
        """For a sentence, in which a bare name needs a word before it."""
        return f"parameter {name}" if self.parameter(name) == name else self.parameter(name)

    def title(self, name: str) -> str:
        return name if self.parameter(name) == name else capitalised(self.parameter(name))

    def level(self, factor: str, level: str) -> str:
        """A level that is only a number follows its factor's name."""
        if given := self.given.get(f"{factor}.{level}") or self.given.get(level):
            return given
        return level if math.isnan(number_of(level)) else f"{self(factor)} {level}"

    def cell(self, label: str, parameter: str = "") -> str:
        """One of this parameter's cells, or of the design's."""
        if self._model is None or label in self.given:
            return self.given.get(label) or ", ".join(map(self, label.split(", ")))
        design = self._model.design
        among = *self._model.groups.factors.get(parameter, design.factors), design.roles.study or ""
        levels = Labels(design).levels_in(label, among)
        return ", ".join(itertools.starmap(self.level, levels.items())) if levels else label

    def _differences(self, factor: str) -> dict[str, str]:
        assert self._model is not None
        pairs = itertools.combinations(self._model.data.units[factor].cat.categories, 2)
        return {f"{b} - {a}": f"{self.level(factor, b)} − {self.level(factor, a)}" for a, b in pairs}

    def contrast(self, label: str, factors: Sequence[str] = ()) -> str:
        """A difference between levels or a product of several, of these factors if they are known."""
        known, shown = self._model.design.roles.factors if self._model else (), []
        parts = label[1:-1].split(") × (") if ") × (" in label else [label]
        for k, part in enumerate(parts):
            among = [factor for factor in factors[k : k + 1] if factor in known] or known
            found = {self._pairs(factor)[part] for factor in among if part in self._pairs(factor)}
            shown.append(found.pop() if len(found) == 1 else part)
        return shown[0] if len(shown) == 1 else " × ".join(f"({part})" for part in shown)

    def table(self, table: pd.DataFrame) -> pd.DataFrame:
        """With its parameters, cells, contrasts and factors as a reader should see them."""
        shown, blank = table.copy(), [""] * len(table)
        parameters, factors = table.get("parameter", blank), [text.split(" × ") for text in table.get("factor", blank)]
        cell = cache(self.cell)
        for column in {"cell", *(["first", "second"] if "parameter" in table else [])} & set(table):
            shown[column] = list(map(cell, table[column], parameters))
        if "contrast" in table:
            shown["contrast"] = list(map(self.contrast, table["contrast"], factors))
        if "factor" in table:
            shown["factor"] = [" × ".join(map(self, names)) for names in factors]
        if "parameter" in table:
            shown["parameter"] = list(map(self.title, parameters))
        return shown

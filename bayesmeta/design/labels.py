"""The cells that a label in a hypothesis names. A level may hold any sign, commas and brackets among them."""

import itertools
import re
from collections.abc import Collection, Iterator

import numpy as np

from bayesmeta.data.dataset import cell_labels
from bayesmeta.design.design import Design

_QUOTES = ("", '"', "'", "`")


class Labels:
    def __init__(self, design: Design) -> None:
        self._design = design
        self.levels = [
            (factor, level) for factor in design.roles.factors for level in design.cells[factor].cat.categories
        ]

    @property
    def pattern(self) -> str:
        """A regular expression for a label in its square brackets. It ends at a bracket that is no part of a name."""
        roles = self._design.roles
        names = {*roles.factors, *roles.covariates, *(level for _, level in self.levels)}
        known = "".join(f"{re.escape(name)}(?=.*\\])|" for name in sorted(names, key=len, reverse=True) if "]" in name)
        return rf"\[(?:{known}[^\]])*+\]"

    def _readings(self, text: str, used: frozenset[str]) -> Iterator[dict[str, str]]:
        """Each way to read the text as levels of different factors, which may be quoted and follow `factor=`."""
        if not text:
            yield {}
        for factor, level in (pair for pair in self.levels if pair[0] not in used):
            for spelling in (f"{lead}{quote}{level}{quote}" for lead in ("", f"{factor}=") for quote in _QUOTES):
                rest = text.removeprefix(spelling).lstrip()
                if text.startswith(spelling) and (not rest or rest.startswith(",")):
                    yield from (
                        {factor: level} | reading for reading in self._readings(rest[1:].lstrip(), used | {factor})
                    )

    def levels_in(self, label: str, among: Collection[str]) -> dict[str, str] | None:
        """Its first reading as levels of these factors, if it has one."""
        return next(self._readings(label, frozenset(self._design.roles.factors) - set(among)), None)

    def cells(self, label: str) -> list[np.ndarray]:
        """For each reading, a mask of the cells with all its levels. Studies are averaged unless one is named."""
        design, masks = self._design, []
        if label and (whole := np.array(cell_labels(design.cells, design.roles.factors)) == label).any():
            return [whole]
        for reading in itertools.islice(self._readings(label, frozenset()), 2):
            mask, study = np.ones(len(design.cells), bool), design.roles.study
            for factor, level in reading.items():
                mask &= (design.cells[factor] == level).to_numpy()
            masks.append(mask & (design.cells[study].notna().to_numpy() == (study in reading) if study else True))
        return masks

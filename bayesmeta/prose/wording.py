"""What the sentences on any finding are made of."""

from typing import NamedTuple

from bayesmeta.evidence.apa import Size, decimal
from bayesmeta.families.parameters import CORRELATION, PROBIT, Parameter
from bayesmeta.posterior.target import Target
from bayesmeta.results.names import Given, Names, capitalised


class Statement(NamedTuple):
    """A finding in words alone, and its figures. Neither ends in a full stop."""

    claim: str
    figures: str

    def __str__(self) -> str:
        return f"{capitalised(self.claim)}: {self.figures}."


class Wording(Names):
    """Names, and each quantity's values in its own units."""

    def __init__(self, labels: Given, model: Target) -> None:
        super().__init__(labels, model)
        self._owners = {name: parameter for parameter in model.family.parameters for name in parameter.elements}

    def owner(self, name: str) -> Parameter | None:
        return self._owners.get(name)

    def caveat(self, name: str) -> str:
        """Why it should not be interpreted, if so."""
        return owner.caveat if (owner := self.owner(name)) else ""

    def is_bounded(self, name: str) -> bool:
        return name in self._owners and self._owners[name].link in (PROBIT, CORRELATION)

    def _in_ratings(self, name: str, value: float, is_difference: bool) -> str:
        if (owner := self.owner(name)) is None or owner.ends is None:
            return ""
        low, high = owner.ends
        places = 1 if abs(high - low) > 20 else 2
        if is_difference:
            return f" ({decimal(abs(value * (high - low)), places)} points of the rating scale)"
        return f" (a rating of {decimal(low + value * (high - low), places)})"

    def value(self, name: str, size: Size) -> str:
        return size.text(self.is_bounded(name)) + self._in_ratings(name, size.mean, is_difference=False)

    def difference(self, name: str, first: Size, second: Size, gap: Size) -> str:
        """Two values, and the first less the second."""
        bounded = self.is_bounded(name)
        one, other = (decimal(each.mean, gap.places, bounded) for each in (first, second))
        return (
            f"{one} vs. {other}, difference = {gap.text(bounded)}{self._in_ratings(name, gap.mean, is_difference=True)}"
        )

    def slope(self, name: str, size: Size, per_unit: bool = True) -> str:
        link = self._owners[name].link.name
        scale = "" if link == "identity" else f" on the {link if link.isalpha() else 'link'} scale"
        return f"b = {size.text()}{' per unit' * per_unit}{scale}"

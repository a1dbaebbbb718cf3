"""A tested hypothesis in words."""

import numpy as np

from bayesmeta.arithmetic import Node
from bayesmeta.design.labels import Labels
from bayesmeta.errors import joined
from bayesmeta.evidence.apa import Size, bayes_factor
from bayesmeta.evidence.constraints import Comparison, comparisons_in
from bayesmeta.evidence.figures import Figure
from bayesmeta.evidence.quantities import Quantities
from bayesmeta.posterior.sampled import Sampled
from bayesmeta.prose.wording import Statement, Wording
from bayesmeta.results.finding import Finding

_CALLS = {
    "sd": "the SD of {}",
    "correlation": "the correlation of {} with {}",
    "natural": "{}",
    "sqrt": "the square root of {}",
    "abs": "the size of {}",
    "log": "the log of {}",
    "exp": "the exponential of {}",
    "pnorm": "the inverse probit of {}",
    "qnorm": "the probit of {}",
}
_JOINTS = {"+": ("plus", "minus"), "*": ("times", "divided by"), "^": ("to the power of", "")}
_AGAINST = {
    "no difference": ", and favoured no difference",
    "no difference or reverse": ", and favoured no difference or the reverse",
    "outside": "",
    "difference": "",
    "reverse": ", because a difference ran the other way",
}


class Hypothesis:
    """The text of a finding's hypothesis, read again."""

    def __init__(self, fit: Sampled, finding: Finding, words: Wording) -> None:
        self._finding, self._words, self._draws = finding, words, fit.draws.without_people().flat()
        self._reader = Quantities(finding.hypothesis, fit.model.design, "describe")
        self._comparisons = comparisons_in(self._reader)

    @property
    def terms(self) -> list[tuple[str, str]]:
        """Each quantity that it names, with the term if that is a slope or another coefficient."""
        tokens = (token for each in self._comparisons for side in each[:2] for token in side.names)
        return [
            (name, label * bool(self._reader.effect(name, label))) for name, label in map(self._reader.name, tokens)
        ]

    def _values(self, node: Node) -> np.ndarray:
        return self._reader.natural([node], self._draws)[:, 0]

    def _parts(self, node: Node) -> tuple[str, str, bool]:
        """A name's quantity, the words for its label, and whether that is a coefficient's. Nothing, for any other."""
        if node.kind != "name":
            return "", "", False
        (name, label), design = self._reader.name(node.text), self._reader.design
        if self._reader.effect(name, label):
            return name, joined(map(self._words, label.split(":"))), True
        levels = Labels(design).levels_in(label, design.roles.factors)
        return name, ", ".join(self._words.level(*each) for each in levels.items()) if levels else label, False

    def _phrase(self, node: Node, earlier: str = "") -> str:
        """A quantity that was just named is called "that"."""
        if not node.names:
            return f"{self._values(node)[0]:g}".replace("-", "−")
        name, label, is_effect = self._parts(node)
        if is_effect:
            return f"the effect of {label} on {self._words.subject(name)}"
        if name:
            return ("that" if name == earlier and label else self._words.subject(name)) + f" for {label}" * bool(label)
        inner = [part.parts[0] if part.kind in "-/" and node.kind in "+*" else part for part in node.parts]
        before = ["", *(self._parts(part)[0] for part in inner)]
        texts = [self._phrase(part, last) for part, last in zip(inner, before, strict=False)]
        texts = [
            f"({text})" if part.kind in "+*" and part.names else text for part, text in zip(inner, texts, strict=True)
        ]
        if node.kind not in _JOINTS:
            return _CALLS.get(node.text, "minus {}").format(*texts)
        joints = [_JOINTS[node.kind][part.kind in "-/"] for part in node.parts]
        return " ".join(word for pair in zip(joints, texts, strict=True) for word in pair).removeprefix(
            f"{_JOINTS[node.kind][0]} "
        )

    def _against_constant(self, node: Node, constant: Node, sign: int) -> str:
        (name, label, is_effect), is_zero = self._parts(node), self._values(constant)[0] == 0
        if is_zero and is_effect and label in map(self._words, self._reader.design.coding.scales):
            return f"{self._words.subject(name)} {('did not change', 'rose', 'fell')[sign]} with {label}"
        if is_zero and node.text == "correlation":
            first, second = self._phrase(node.parts[0]), self._phrase(node.parts[1], self._parts(node.parts[0])[0])
            return f"{first} was {('not', 'positively', 'negatively')[sign]} correlated with {second}"
        return f"{self._phrase(node)} was {('', 'above ', 'below ')[sign]}{self._phrase(constant)}"

    def _claim(self, larger: Node, smaller: Node, equal: bool) -> str:
        if not (larger.names and smaller.names):
            sides = (larger, smaller) if larger.names else (smaller, larger)
            return self._against_constant(*sides, 0 if equal else 1 if larger.names else -1)
        (name, first, one_effect), (other, second, other_effect) = self._parts(larger), self._parts(smaller)
        if name == other and first and second and not (one_effect or other_effect):
            relation = f"the same for {first} as for {second}" if equal else f"higher for {first} than for {second}"
            return f"{self._words.subject(name)} was {relation}"
        return f"{self._phrase(larger)} {'equalled' if equal else 'was higher than'} {self._phrase(smaller)}"

    def _size(self, larger: Node, smaller: Node) -> str:
        if larger.names and smaller.names:
            one, other = self._values(larger), self._values(smaller)
            name, _, is_effect = self._parts(larger)
            is_alike = name == self._parts(smaller)[0] and not is_effect
            return self._words.difference(name * is_alike, *map(Size.of, (one, other, one - other)))
        node = larger if larger.names else smaller
        (name, label, is_effect), size = self._parts(node), Size.of(self._values(node))
        if is_effect:
            return self._words.slope(name, size, label in map(self._words, self._reader.design.coding.scales))
        return f"r = {size.text(bounded=True)}" if node.text == "correlation" else self._words.value(name, size)

    @property
    def _interval(self) -> tuple[Node, Node, Node] | None:
        """The quantity and its two bounds, if that is all that the hypothesis says."""
        if len(self._comparisons) == 2 and not any(each.equal for each in self._comparisons):
            for above, below in self._comparisons, self._comparisons[::-1]:
                if above.larger == below.smaller and not (above.smaller.names or below.larger.names):
                    return above.larger, above.smaller, below.larger
        return None

    def _bayes_factor(self) -> str:
        found, equal = self._finding, [each.equal for each in self._comparisons]
        deciding = Figure(found.log_bf_verdict, found.log_bf_verdict_mcse, found.verdict_bound)
        rest = Figure(found.log_bf_complement, found.log_bf_complement_mcse, found.complement_bound)
        if any(equal):
            figure, note = (deciding.inverse(), "") if all(equal) else (deciding, " for the least supported part")
        elif self._interval and found.verdict == "rejected":
            figure, note = rest, " for inside over outside"
        else:
            figure = Figure(found.log_bf_null, found.log_bf_null_mcse, found.null_bound)
            note = " (one-sided)" if len(equal) == 1 else " for the weakest inequality"
            if figure.wins != (found.verdict == "supported"):
                note += f", {bayes_factor(rest, 'BF')} against all other values"
        return bayes_factor(figure) + note + " (unreliable)" * (figure.is_precise and not found.reliable)

    def _as_observed(self, comparison: Comparison) -> Comparison:
        larger, smaller = sorted(comparison[:2], key=lambda side: -self._values(side).mean())
        return Comparison(larger, smaller, False, "")

    def in_words(self) -> Statement:
        verdict, reason, comparisons = self._finding.verdict, self._finding.reason, self._comparisons
        is_found = len(comparisons) == 1 and reason in ("difference", "reverse")
        comparisons = [self._as_observed(comparisons[0])] if is_found else comparisons
        claim = joined(self._claim(*each[:3]) for each in comparisons)
        if self._interval:
            claim = "{} was between {} and {}".format(*map(self._phrase, self._interval))
        if is_found:
            claim = f"contrary to the hypothesis, {claim}" if reason == "reverse" else claim
        elif verdict == "rejected":
            claim = f"the data spoke against the hypothesis that {claim}{_AGAINST[reason]}"
        elif verdict == "inconclusive":
            claim = f"the data did not decide whether {claim}"
        elif any(each.equal for each in comparisons):
            claim = f"the data supported the hypothesis that {claim}"
        sizes = list(dict.fromkeys(self._size(*each[:2]) for each in comparisons))
        return Statement(claim, ("; " if len(sizes) > 1 else ", ").join([*sizes, self._bayes_factor()]))

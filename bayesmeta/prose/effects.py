"""The effects of a design's factors and covariates, in words."""

from bayesmeta.errors import joined
from bayesmeta.evidence.apa import bayes_factor
from bayesmeta.evidence.effects import Effect
from bayesmeta.prose.wording import Statement, Wording

_MOST_LEVELS = 6


def _judged(effect: Effect, found: str, whether: str, none: str) -> str:
    """What was found, that there is none, or neither. Without a Bayes factor, only an estimate is stated."""
    figure = effect.figure
    if figure.is_precise and figure.wins:
        return found
    if figure.is_precise and figure.inverse().wins:
        return f"the data favoured no {none}"
    if figure.is_precise and not figure.bound:
        return f"the data did not decide whether {whether}"
    return f"by the estimates, {found}"


def _of_two_levels(effect: Effect, words: Wording) -> tuple[str, str]:
    assert effect.size is not None
    name, (early, late) = effect.parameter, effect.levels
    high, low, gap = (late, early, effect.size) if effect.size.mean > 0 else (early, late, -effect.size)
    subject, (first, second) = words.subject(name), (words.level(effect.variables[0], each) for each in (high, low))
    claim = _judged(
        effect,
        f"{subject} was higher for {first} than for {second}",
        f"{subject} differed between {first} and {second}",
        f"difference in {subject} between {first} and {second}",
    )
    return claim, words.difference(name, effect.levels[high], effect.levels[low], gap)


def _of_levels(effect: Effect, words: Wording) -> tuple[str, str]:
    name, (factor,), levels = effect.parameter, effect.variables, list(effect.levels)
    differed = f"{words.subject(name)} differed by {words(factor)}"
    claim = _judged(effect, differed, differed, f"difference in {words.subject(name)} by {words(factor)}")
    if is_long := len(levels) > _MOST_LEVELS:
        levels = [pick(levels, key=lambda level: effect.levels[level].mean) for pick in (min, max)]
    values = [f"{words.value(name, effect.levels[level])} for {words.level(factor, level)}" for level in levels]
    return claim, f"from {values[0]} to {values[1]}" if is_long else "; ".join(values)


def _of_interaction(effect: Effect, words: Wording) -> tuple[str, str]:
    name, variables = effect.parameter, joined(map(words, effect.variables))
    interacted = f"{variables} interacted in {words.subject(name)}"
    claim = _judged(
        effect, f"the effects of {interacted}", interacted, f"interaction of {variables} in {words.subject(name)}"
    )
    if effect.size is None:
        return claim, ""
    if effect.is_slope:
        return claim, words.slope(name, effect.size)
    return claim, f"{words.contrast(effect.contrast, effect.variables)} = {effect.size.text(words.is_bounded(name))}"


def _of_slope(effect: Effect, words: Wording) -> tuple[str, str]:
    assert effect.size is not None
    subject, covariate = words.subject(effect.parameter), words(effect.variables[0])
    found = f"{subject} {'rose' if effect.size.mean > 0 else 'fell'} with {covariate}"
    claim = _judged(effect, found, f"{subject} changed with {covariate}", f"change in {subject} with {covariate}")
    return claim, words.slope(effect.parameter, effect.size)


def effect_in_words(effect: Effect, words: Wording) -> Statement:
    if len(effect.variables) > 1:
        claim, sizes = _of_interaction(effect, words)
    elif effect.is_slope:
        claim, sizes = _of_slope(effect, words)
    else:
        claim, sizes = (_of_levels if effect.size is None else _of_two_levels)(effect, words)
    joint = "; " if ";" in sizes else ", "
    return Statement(claim, joint.join(filter(None, [sizes, bayes_factor(effect.figure)])))

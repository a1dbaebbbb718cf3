"""Priors as users write them, and which one applies where."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayesmeta.errors import InputError
from bayesmeta.options import check_names

_FORMS = {"normal": "normal(mean, sd)", "halfnormal": "halfnormal(sd)", "uniform": "uniform(0, upper)"}
_FORMS |= {"exponential": "exponential(rate)"}
# What each key is the prior of, and whether that is a spread, which takes the size of whatever is drawn.
_KEYS = {"mu": False, "beta": False, "eta": True, "item": True}


@dataclass(frozen=True)
class Prior:
    """normal(first, second), uniform(first, second) or exponential(second)."""

    kind: str
    first: float
    second: float

    def __str__(self) -> str:
        numbers = f"{self.second:g}" if self.kind == "exponential" else f"{self.first:.3g}, {self.second:g}"
        return f"{self.kind}({numbers})"

    @property
    def of_size(self) -> str:
        """As the prior of a spread, which takes the size of what is drawn."""
        return f"halfnormal({self.second:g})" if self.kind == "normal" and not self.first else str(self)

    @property
    def largest(self) -> float:
        """A size beyond which there is no mass to speak of."""
        return {"normal": abs(self.first) + 12 * self.second, "uniform": self.second}.get(self.kind, 60 / self.second)

    def log_size_density(self, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The density of log |x| at these sizes, as a log up to a constant, and its slope in log |x|."""
        if self.kind == "normal":
            near, far = (size - abs(self.first)) / self.second, (size + abs(self.first)) / self.second
            value = np.logaddexp(-0.5 * near**2, -0.5 * far**2)
            share = np.exp(-0.5 * near**2 - value)
            return np.log(size) + value, 1 - size * (share * near + (1 - share) * far) / self.second
        rate = self.second if self.kind == "exponential" else 0.0
        return np.log(size) - rate * size, 1 - rate * size

    def sample(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        if self.kind == "exponential":
            return rng.exponential(1 / self.second, shape)
        return getattr(rng, self.kind)(self.first, self.second, shape)


def _parse(key: str, text: str) -> Prior:
    spread = _KEYS[key.rpartition(".")[2]]
    match = re.fullmatch(r"([a-z]+)\((.*)\)", re.sub(r"[\s_-](?=[a-z])|\s", "", str(text).lower()))
    try:
        kind, numbers = (match[1], [float(part) for part in match[2].split(",")]) if match else ("", [])
    except ValueError:
        kind, numbers = "", []
    forms = _FORMS if spread else {"normal": _FORMS["normal"]}
    valid = kind in forms and len(numbers) == forms[kind].count(",") + 1 and np.isfinite(numbers).all()
    if not valid or numbers[-1] <= 0 or (kind == "uniform" and numbers[0] != 0):
        raise InputError(f"The prior for {key} cannot be {text!r}. Write {' or '.join(forms.values())}.")
    first = numbers[0] if len(numbers) == 2 else 0.0
    return Prior("normal" if kind == "halfnormal" else kind, first, numbers[-1])


class Priors:
    """Users' priors. The key `eta` covers all parameters, and `NAME.eta` overrides it for one."""

    def __init__(self, given: Mapping[str, str], parameters: Sequence[str]) -> None:
        self._given = {}
        for name, text in given.items():
            key = f"{name}.mu" if name in parameters and name not in _KEYS else name
            parameter, _, part = key.rpartition(".")
            check_names([parameter] if parameter else [], parameters, "parameter", "priors")
            check_names([part], [*_KEYS, *([] if parameter else parameters)], "prior called", "priors")
            self._given[key] = _parse(key, text)

    def of(self, parameter: str, key: str, default: Prior) -> Prior:
        return self._given.get(f"{parameter}.{key}", self._given.get(key, default))


def sample_sizes(priors: Sequence[Prior], rng: np.random.Generator, draws: int) -> np.ndarray:
    """sizes[draw, prior], for the priors of spreads."""
    return np.abs([prior.sample(rng, (draws,)) for prior in priors]).T.reshape(draws, len(priors))

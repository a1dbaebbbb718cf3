"""meta-d′ (Maniscalco and Lau, 2012).

The decision follows d′ and its criterion. Confidence, given the decision, follows an observer whose
sensitivity is meta-d′ = m_ratio · d′. With evidence turned toward the response and measured from that
observer's criterion, its mean is m, and P(level k) = (Φ(e[k + 1] - m) - Φ(e[k] - m)) / Φ(m) with e[0] = 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayesmeta.families.meta_d_kernel import meta_d_kernel
from bayesmeta.families.parameters import IDENTITY, LOG, Parameter
from bayesmeta.families.two_choice import CRITERION, OnLevels
from bayesmeta.numerics.kernel import Observations, to_counts
from bayesmeta.options import check_names, option

# Each with the centre of its prior.
_LINKS = {"identity": (IDENTITY, 1.0), "log": (LOG, 0.0)}


@dataclass(frozen=True, kw_only=True)
class MetaSensitivity(OnLevels):
    name = "meta-d"
    title = "meta-d′ model"
    citation = (
        "Maniscalco, B., & Lau, H. (2012). A signal detection theoretic approach for estimating metacognitive "
        "sensitivity from confidence ratings. Consciousness and Cognition, 21(1), 422-430."
    )
    kernel = meta_d_kernel

    criterion_rule: str = option("scaled", "text", "scaled, if the criterion scales with meta-d′/d′; or fixed")
    response_specific: bool = option(False, "flag", "whether S1 and S2 responses have a meta-d′ each")
    m_ratio_link: str = option("identity", "text", "identity, so that it can be negative; or log, as in HMeta-d")
    meta_delta: bool = option(False, "flag", "whether to report confidence bias, the criteria's mean distance")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_names([self.criterion_rule], ["scaled", "fixed"], "rule", "criterion_rule")
        check_names([self.m_ratio_link], _LINKS, "link", "m_ratio_link")

    @property
    def _suffixes(self) -> tuple[str, ...]:
        return ("_s1", "_s2") if self.response_specific else ("",)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        link, centre = _LINKS[self.m_ratio_link]
        ratios = (
            Parameter(
                f"m_ratio{end}",
                link,
                f"meta-d′ / d′{end.replace('_s', ' when the response is S')}",
                (centre, 1.0),
                label=f"M-ratio{end.replace('_s', ' for S')}",
            )
            for end in self._suffixes
        )
        # Someone who is confident throughout has small gaps throughout. If only the M-ratio could say so, it would
        # correlate between tasks as overall confidence does.
        distances = (replace(each, overall="overall_caution") for each in self.distances())
        return (self.sensitivity, CRITERION, *ratios, *distances)

    @property
    def constants(self) -> np.ndarray:
        flags = self.criterion_rule == "scaled", self.m_ratio_link == "log"
        return np.array([self.n_levels, len(self._suffixes), *flags], float)

    def derived(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = {f"meta_d{end}": values[f"m_ratio{end}"] * values["d_prime"] for end in self._suffixes}
        if self.meta_delta:
            means = [np.mean([values[name] for name in each.elements], axis=0) for each in self.distances()]
            found |= {"meta_delta": (means[0] + means[1]) / 2, "meta_delta_s1": means[0], "meta_delta_s2": means[1]}
        return found

    @property
    def derived_labels(self) -> Mapping[str, str]:
        stems = {"meta_d": "meta-d′", "meta_delta": "meta-Δ"}
        found = {name + end: stems[name] + end.replace("_s", " for S") for name in stems for end in ("", "_s1", "_s2")}
        return found | {"overall_caution": "overall caution in rating"}

    def undetermined(self, data: Observations) -> dict[str, np.ndarray]:
        """A response bears on the M-ratio only if it is sometimes right, sometimes wrong, and variously rated."""
        used = to_counts(data, len(self.categories)).reshape(-1, 2, 2, self.n_levels) > 0
        telling = used.any(axis=3).all(axis=1) & (used.any(axis=1).sum(axis=2) > 1)
        by_ratio = telling.T if self.response_specific else [telling.any(axis=1)]
        undefined = self.undefined(data)
        ratios = {name: chance | ~told for (name, chance), told in zip(undefined.items(), by_ratio, strict=True)}
        return super().undetermined(data) | ratios

    def undefined(self, data: Observations) -> dict[str, np.ndarray]:
        """Where the hit rate equals the false-alarm rate, d′ is zero, and there is no ratio to it."""
        n = self.decisions(to_counts(data, len(self.categories)))
        return {f"m_ratio{end}": n[:, 0, 0] * n[:, 1, 1] == n[:, 0, 1] * n[:, 1, 0] for end in self._suffixes}

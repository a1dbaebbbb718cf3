"""Simulated examples of every family. A new family gets one without being listed here."""

import numpy as np

import bayesmeta as bm
from bayesmeta.catalogue import all_families
from bayesmeta.options import options_of

STRENGTHS = {"scale": (1, 6), "classes": ["weak", "strong"]}
DUAL_PROCESS = """
(1-R) * pnorm(c1, mu, ss)
(1-R) * (pnorm((c2-mu)/ss) - pnorm(c1, mean = mu, sd = ss))
(1-R) * (pnorm((c3-mu)/ss) - pnorm((c2-mu)/ss))
R + (1-R) * pnorm(c3, mu, ss, lower.tail = FALSE)

pnorm(c1)
pnorm(c2) - pnorm(c1)
(1 - pnorm(c2)) - (1 - pnorm(c3))
1 - pnorm(c3)
"""
ACCOUNTS = ["gn", "pda", "wev", "rce", "ig", "lognormal"]
OPTIONS = {
    "critical-test": {"scale": (1, 6), "screen": False},
    "ranking-test": {"screen": False},
    "sdt": STRENGTHS,
    "2ht": STRENGTHS,
    "m-afc": {"alternatives": 3},
    "mpt": {"equations": "2htsm", "restrict": ["D1=D2=D3", "d1=d2", "a=g"]},
}
FAMILIES = {
    name: (name, OPTIONS.get(name, {"scale": (1, 4)} if "scale" in options_of(family) else {}))
    for name, family in all_families().items()
    if family.__module__.startswith("bayesmeta")
}
VARIANTS = FAMILIES | {
    "bim-continuous": ("bim", {"scale": (0, 100)}),
    "recognition-bim-continuous": ("recognition-bim", {"scale": (0, 100)}),
    "sdrm-2-noise": ("sdrm", {"scale": (1, 4), "variant": 2, "noise": ["sigma_m", "sigma_c"]}),
    "meta-d-specific": ("meta-d", {"scale": (1, 3), "criterion_rule": "fixed", "response_specific": True}),
    "sdt-dual-gumbel": ("sdt", STRENGTHS | {"dual_process": True, "distribution": "gumbel"}),
    "sdt-2afc-logistic": ("sdt", STRENGTHS | {"target": "target", "distribution": "logistic", "new": ""}),
    "meta-d-log": ("meta-d", {"scale": (1, 3), "m_ratio_link": "log", "meta_delta": True}),
    **{f"confidence-{name}": ("confidence", {"scale": (1, 4), "account": name}) for name in ACCOUNTS},
    "sdt-mixture": ("sdt", STRENGTHS | {"mixture": True, "dual_process": True, "distribution": "gumbel-max"}),
    "sdt-reject": ("sdt", {"scale": (1, 6), "lures": "similar", "recall_to_reject": True, "dual_process": True}),
    "2ht-lures": ("2ht", {"scale": (1, 6), "lures": "similar"}),
    "sdt-ranking-gumbel": ("sdt-ranking", {"distribution": "gumbel", "set_size": "set_size", "set_sizes": [3, 5]}),
    "m-afc-sizes": (
        "m-afc",
        {"set_size": "m", "set_sizes": [2, 4, 8], "variance": "unequal", "distribution": "logistic"},
    ),
    "mpt-pnorm": ("mpt", {"equations": DUAL_PROCESS}),
    "critical-test-10": ("critical-test", {"scale": (1, 10), "screen": False}),
}
# 2HT tells detection from guessing only if the strengths differ, and so do the two states' ratings.
IDENTIFYING = {"2ht": {"detect_weak": 0.3, "detect_strong": 0.8, "sure_old_1": 0.9, "guess_old_1": 0.15}}


def family(case):
    name, options = VARIANTS[case]
    return all_families()[name](**options)


def centre(own):
    """The prior means, on the link scale."""
    return np.concatenate([p.centres for p in own.parameters])


def values(own, t):
    """t as the keywords that `log_likelihood` and `simulate` take."""
    return {p.name: p.value(t[span]) for p, span in own.spans()}


def trials(case, participants=6, trials=60, seed=1, **design):
    own, (name, options) = family(case), VARIANTS[case]
    truth = values(own, centre(own) + 0.4) | IDENTIFYING.get(case, {})
    return bm.simulate(name, truth, participants=participants, trials=trials, sd=0.25, seed=seed, **design, **options)


def model(case, frame, **more):
    name, options = VARIANTS[case]
    return bm.Model(frame, family=name, **options | more)


def recognition(participants=12, trials=60, seed=1, **design):
    """Old-new trials from the one-parameter two-high-threshold model, as the cheapest data to fit."""
    truth = design.pop("truth", {"Dn": 0.5, "g": 0.5})
    return bm.simulate(
        "mpt", truth, participants=participants, trials=trials, seed=seed, **{"sd": 0.3} | design, **TWO_HT
    )


TWO_HT = {"equations": "2ht", "restrict": "Dn=Do"}

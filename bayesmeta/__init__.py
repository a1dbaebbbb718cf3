"""Hierarchical Bayesian models of memory and confidence.

Names are imported when first used, so that `import bayesmeta` and `bayesmeta --help` answer at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bayesmeta.version import __version__ as __version__

_HOMES = {
    "errors": ("InputError",),
    "api": (
        "BIM",
        "RecognitionBIM",
        "SDRM",
        "MetaD",
        "Confidence",
        "CriticalTest",
        "RankingTest",
        "SDT",
        "TwoHighThreshold",
        "RankingSDT",
        "RankingTwoHighThreshold",
        "ForcedChoice",
        "MPT",
    ),
    "model": ("Model",),
    "simulation": ("simulate",),
    "fit": ("Fit",),
    "results.finding": ("Finding",),
    "report.documents": ("write_tables",),
    "loading": ("load",),
    "results.comparison": ("compare",),
    "evidence.between_models": ("bayes_factor",),
    "frequentist.comparison": ("compare_ml",),
    "studies.likelihood_ratio_power": ("power_ml",),
}
_PACKAGES = ("hu2021", "plots", "studies", "testing", "trees")
__all__ = [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from bayesmeta.api import *  # noqa: F403
    from bayesmeta.errors import InputError as InputError
    from bayesmeta.evidence.between_models import bayes_factor as bayes_factor
    from bayesmeta.fit import Fit as Fit
    from bayesmeta.frequentist.comparison import compare_ml as compare_ml
    from bayesmeta.loading import load as load
    from bayesmeta.model import Model as Model
    from bayesmeta.report.documents import write_tables as write_tables
    from bayesmeta.results.comparison import compare as compare
    from bayesmeta.results.finding import Finding as Finding
    from bayesmeta.simulation import simulate as simulate
    from bayesmeta.studies.likelihood_ratio_power import power_ml as power_ml


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, *_PACKAGES})

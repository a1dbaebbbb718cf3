"""Every family by its name."""

import importlib
import inspect
import pkgutil
import re

from bayesmeta import families
from bayesmeta.critical_test.confidence_test import ConfidenceTest
from bayesmeta.critical_test.ranking_test import RankTest
from bayesmeta.families.base import Family
from bayesmeta.families.rankings import Rankings
from bayesmeta.options import check_names


def all_families() -> dict[str, type[Family]]:
    """Every family by its command-line name: those in `families`, the tests, and any that a program has defined."""
    for module in pkgutil.iter_modules(families.__path__):
        importlib.import_module(f"{families.__name__}.{module.name}")
    found = {}
    waiting: list[type[Family]] = [ConfidenceTest, RankTest, *Family.__subclasses__()]
    for family in waiting:
        waiting += family.__subclasses__()
        if vars(family).get("name") and not inspect.isabstract(family):
            found[family.name] = family
    return dict(sorted(found.items()))


def family_named(name: str) -> type[Family]:
    """By its command-line name or its class's, in any letter case."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold()).replace("twohighthreshold", "2ht")

    known = all_families()
    name = name if name in known else {plain(other): other for other in known}.get(plain(name), name)
    check_names([name], known, "model", "model")
    return known[name]


def tested_by(generating: type[Family]) -> type[Family]:
    """The family that gives a verdict on this one's data, unless another is asked for."""
    return RankTest if issubclass(generating, Rankings) else generating

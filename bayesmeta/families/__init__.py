"""The models of one participant's responses, one per file."""

import importlib
import inspect
import pkgutil
import re
from typing import TYPE_CHECKING

from bayesmeta.options import check_names

if TYPE_CHECKING:
    from bayesmeta.families.base import Family


def all_families() -> dict[str, type["Family"]]:
    """Every family by its command-line name: those in this folder, and any that a program has defined."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    from bayesmeta.families.base import Family

    found, waiting = {}, Family.__subclasses__()
    for family in waiting:
        waiting += family.__subclasses__()
        if "name" in vars(family) and not inspect.isabstract(family):
            found[family.name] = family
    return dict(sorted(found.items()))


def family_named(name: str) -> type["Family"]:
    """By its command-line name or its class's, in any letter case."""

    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold()).replace("twohighthreshold", "2ht")

    families = all_families()
    name = name if name in families else {plain(own): own for own in families}.get(plain(name), name)
    check_names([name], families, "model", "bayesmeta")
    return families[name]

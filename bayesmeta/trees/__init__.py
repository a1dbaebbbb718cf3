"""Multinomial processing trees: model files, restrictions and their likelihood."""

from bayesmeta.trees.branches import Branches
from bayesmeta.trees.build import build_tree
from bayesmeta.trees.files import library, read_equations, read_restrictions
from bayesmeta.trees.identifiability import check_identifiable
from bayesmeta.trees.mdt import read_mdt
from bayesmeta.trees.tree import Restricted, Tree

__all__ = [
    "Branches",
    "Restricted",
    "Tree",
    "build_tree",
    "check_identifiable",
    "library",
    "read_equations",
    "read_mdt",
    "read_restrictions",
]

"""Runs the Stan baseline, and adds a line with the posterior of its group means and SDs.

python stan_summary.py FOLDER_OF_THE_BASELINE MODEL DATA
"""

import importlib
import sys
from typing import Any

from cmdstanpy import CmdStanModel

fits, sample = [], CmdStanModel.sample


def kept(*arguments: Any, **options: Any) -> Any:
    fits.append(sample(*arguments, **options))
    return fits[-1]


CmdStanModel.sample = kept
sys.path.insert(0, sys.argv[1])
sys.dont_write_bytecode = True
importlib.import_module("run").main(*sys.argv[2:])
print(fits[0].summary().filter(regex=r"^(mu|sigma|item_sd)\[", axis=0)[["Mean", "StdDev", "ESS_bulk"]].to_json())

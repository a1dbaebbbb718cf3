"""The data and the special analyses of Hu et al. (2021)."""

from bayesmeta.hu2021.blocks import fit_blocks, in_blocks
from bayesmeta.hu2021.prediction import predict_ratings
from bayesmeta.hu2021.studies import load
from bayesmeta.hu2021.trials import experience
from bayesmeta.hu2021.updating import simulate_recall_updating, simulate_recognition_updating

__all__ = [
    "experience",
    "fit_blocks",
    "in_blocks",
    "load",
    "predict_ratings",
    "simulate_recall_updating",
    "simulate_recognition_updating",
]

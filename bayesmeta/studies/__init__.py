"""Simulation studies: parameter recovery, model recovery, calibration and power.

Besides its own arguments and the model's options, each takes these:

replicates
    How many experiments to simulate for each design.
seed
    Each replicate's seed derives from it, so results do not depend on where or in what order they run.
store
    A folder in which finished replicates are kept, so that the same call resumes.
workers
    The number of local processes; by default one per core.
client
    A Dask client, to run on its cluster instead.
draws, max_draws, attempts, progress
    As in `Model.fit`.
"""

from bayesmeta.studies.choices import model_recovery
from bayesmeta.studies.estimates import recovery
from bayesmeta.studies.ranks import calibration
from bayesmeta.studies.verdicts import power

__all__ = ["calibration", "model_recovery", "power", "recovery"]

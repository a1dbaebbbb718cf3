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

from bayesmeta.studies.calibration_study import calibration
from bayesmeta.studies.model_recovery_study import model_recovery
from bayesmeta.studies.power_study import power
from bayesmeta.studies.recovery_study import recovery

__all__ = ["calibration", "model_recovery", "power", "recovery"]

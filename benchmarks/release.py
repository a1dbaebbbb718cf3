"""The slowest fits beside release 0.2.0, which is taken from the repository's history.

Both times are the whole process. 0.2.0 stops sooner, since it does not ask tail ESS and correlations to converge.
"""

import shutil
from pathlib import Path

import numpy as np

from benchmarks import examples
from benchmarks.timing import BAYESMETA, SEEDS, process, seconds_by_seed, warm_up

_COMMIT = "cb56bb7"


def _analyses(shared: Path, scratch: Path) -> dict[str, Path]:
    case, folders = "Recognition BIM, continuous", [scratch / name for name in ("continuous", "items")]
    for folder in folders:
        folder.mkdir()
    items = examples.with_items(100, 60)
    study = {"model": "recognition-bim", "data": str(shared / "data/hu2021/study4.csv"), "scale": (1, 4), "seed": 1}
    design = {"within": ["phase", "material"], "between": "group"}
    return {
        "BIM with items": examples.analysis(
            "BIM", items, folders[1], within="condition", formulas={"m_conf": "condition + (1 | item)"}
        ),
        "Study 4": examples.write_toml(scratch / "study4.toml", study | design),
        case: examples.analysis(
            case, examples.trials(case, 100, 100, within=examples.CONDITIONS), folders[0], within="condition"
        ),
    }


def release(shared: Path, scratch: Path) -> None:
    process(["git", "archive", _COMMIT, "--output", scratch / "old.tar"])
    shutil.unpack_archive(scratch / "old.tar", scratch / "old", filter="data")
    warm_up()
    for case in "BIM", "Recognition BIM":
        small = examples.analysis(case, examples.trials(case, 4, 40), scratch)
        process([*BAYESMETA, "run", small, "--posterior-only", "--max-draws", 10], scratch / "old", allowed=(0, 3))
    for name, analysis in _analyses(shared, scratch).items():
        theirs = process([*BAYESMETA, "run", analysis, "--posterior-only"], scratch / "old")[0]
        times, shown = seconds_by_seed(["run", analysis], scratch, SEEDS, 2 * theirs)
        print(f"  {name}: 0.2.0 {theirs:.0f} s, now {shown} s: {theirs / np.max(times):.1f}× (target 4×)", flush=True)


SECTIONS = {release.__name__: release}

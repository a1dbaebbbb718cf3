"""The data of the paper's four studies, from the authors' own files."""

from pathlib import Path

import numpy as np
import pandas as pd
import pooch
from scipy.io import loadmat

from bayesmeta.errors import InputError
from bayesmeta.options import check_names

REPOSITORY = "https://raw.githubusercontent.com/XiaoHuPsy/BIM/6f1a36c1d2a64f59679e312d6604ca34876b7d2b"

# Each file's path under studies/, and its SHA-256.
FILES = {
    "study1": ("study1/data_study1.mat", "fc8024723854d0134e16bdc0bc859a8b67f63fc969237697af3a66712c39953f"),
    "study2_exp1": ("study2/data_study2_exp1.mat", "0a8581f6884a0f9a02853531c66a3222e34247d68a72bfacf31b371f507d3e14"),
    "study2_exp2": ("study2/data_study2_exp2.mat", "e5ecbd4491cfbb963fca874719766806cfce7292de6e0481c79718b794d09f00"),
    "study2_exp3": ("study2/data_study2_exp3.mat", "b28a70d2de80841f66f0b9c6cf3e92c94127d358a209d488b92fb2102aca7013"),
    "study3": ("study3/data_study3.mat", "d3087b935efe9a30c6c3fe625051dcda9710518dda70e772bd39b75498a050c0"),
    "study3_beliefs": (
        "study3/computeJOL/beliefData_study3.mat",
        "2014860c345147212e3e7118eb3e5bbbdfba5f898afef5f29d02235584f39cc4",
    ),
    "study4": (
        "study4/metaTrain_organized_data.mat",
        "ed7c681cb645544455104fd05770080cf8d2ca3023d7d98a4fd580e16717cb76",
    ),
}
_CONDITIONS = {"study1": ["poststudy", "prestudy"], "study2": ["immediate", "delayed"], "study3": ["old", "young"]}
_GROUPS = {1: "control", 2: "experimental"}
_PHASES = {"session_01": "pre", "session_10": "post"}
_MATERIALS = {"abstract": "shapes", "words": "words"}


def _local(name: str, folder: Path) -> Path:
    relative, checksum = FILES[name]
    places = [folder / Path(relative).name, folder / relative, folder / "studies" / relative]
    path = next(filter(Path.is_file, places), None)
    if path is None:
        raise InputError(
            f"{folder} holds neither {places[0].name} nor studies/{relative}. "
            "Name the folder with the authors' files, or leave folder out to download them."
        )
    if pooch.file_hash(str(path)) != checksum:
        raise InputError(f"{path} is not the published file: its checksum differs. Leave folder out to download it.")
    return path


def _download(name: str, url: str, cache: Path) -> Path:
    relative, checksum = FILES[name]
    address = f"{url.rstrip('/')}/studies/{relative}"
    try:
        return Path(pooch.retrieve(address, checksum, Path(relative).name, cache))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot download {address}: {error}\nIf you have the authors' files, set folder.") from None


def _judgments(path: Path, conditions: list[str]) -> pd.DataFrame:
    participant, condition, jol, recalled = loadmat(path)["jol_data"].astype(float).T
    return pd.DataFrame(
        {
            "participant": participant.astype(int),
            "condition": pd.Categorical.from_codes(condition.astype(int) - 1, conditions),
            "jol": jol,
            "recalled": recalled.astype(int),
        }
    )


def _beliefs(path: Path, judgments: pd.DataFrame) -> pd.DataFrame:
    """The file has a row per participant, in the order of their ids, and a column per condition."""
    cells = judgments[["participant", "condition"]].drop_duplicates()
    return cells.sort_values(list(cells), ignore_index=True).assign(belief=loadmat(path)["belief"].ravel())


def _recognition(path: Path) -> pd.DataFrame:
    contents = loadmat(path, simplify_cells=True)
    group = {participant: _GROUPS[code] for participant, code, _ in contents["info"][1:]}
    cells = {
        (participant, group[participant], _PHASES[session], _MATERIALS[material]): trials
        for session, materials in contents["rawData"].items()
        for material, people in materials.items()
        for participant, trials in people.items()
    }
    labels = np.repeat(list(cells), [len(trials) for trials in cells.values()], axis=0)
    frame = pd.DataFrame(labels, columns=["participant", "group", "phase", "material"])
    frame[["stimulus", "response", "confidence"]] = np.vstack(list(cells.values())).astype(int)
    levels = {"group": _GROUPS.values(), "phase": _PHASES.values(), "material": _MATERIALS.values()}
    return frame.astype({name: pd.CategoricalDtype(list(names)) for name, names in levels.items()})


def load(
    name: str, folder: str | Path | None = None, *, url: str = REPOSITORY, cache: str | Path | None = None
) -> pd.DataFrame:
    """One of the paper's data sets, with a row per trial. Every file must match its published checksum.

    Parameters
    ----------
    name
        study1, study2_exp1, study2_exp2, study2_exp3, study3, study3_beliefs or study4.
    folder
        A folder with the authors' files, side by side or as in their repository. Without it they are downloaded.
    url, cache
        Where to download from, and the folder that keeps downloads (default: the user's cache).
    """
    check_names([name], FILES, "data set", "hu2021.load")
    if folder is None:
        path = _download(name, url, Path(cache or pooch.os_cache("bayesmeta") / "hu2021"))
    else:
        path = _local(name, Path(folder).expanduser())
    if name == "study4":
        return _recognition(path)
    if name == "study3_beliefs":
        return _beliefs(path, load("study3", folder, url=url, cache=cache))
    return _judgments(path, _CONDITIONS[name.partition("_")[0]])

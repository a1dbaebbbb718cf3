"""The examples of MPTinR and multiTree, from their own files."""

import json
from itertools import pairwise

import pandas as pd
import pytest
from scipy import stats

import bayesmeta as bm
from bayesmeta.cli import main


@pytest.fixture(scope="module")
def broeder(shared):
    folder = shared / "data/mpt"

    def model(equations="5points.2htm.model", restrict=()):
        restrict = folder / restrict if str(restrict).startswith("broeder") else restrict
        return bm.MPT(folder / "d.broeder.csv", equations=folder / equations, restrict=restrict)

    return model


def test_two_high_threshold_theory(broeder):
    (pooled,), people = broeder().fit_ml(pool=True).itertuples(), broeder().fit_ml()
    assert (pooled.Dn, pooled.Do) == pytest.approx((0.44503, 0.55613), abs=5e-6)
    assert (pooled.g_squared, pooled.df) == pytest.approx((2.835736, 3), abs=5e-7)
    assert (pooled.p_value, pooled.p_from) == (pytest.approx(stats.chi2.sf(2.835736, 3)), "chi-squared")
    assert (people["g_squared"].sum(), people["df"].sum()) == pytest.approx((102.287, 120), abs=5e-4)
    assert set(people["p_from"]) == {"bootstrap"}


def test_signal_detection_from_a_file_with_pnorm(broeder):
    unequal, equal = broeder("broeder.sdt.model"), broeder("broeder.sdt.model", "ss=1")
    (free,), (tied,) = (model.fit_ml(pool=True).itertuples() for model in (unequal, equal))
    assert (free.mu, free.ss, free.g_squared, free.df) == pytest.approx((1.710, 1.377, 7.505, 3), abs=5e-4)
    assert (tied.g_squared, tied.df) == pytest.approx((19.55, 4), abs=5e-3)
    found = bm.compare_ml({"unequal": unequal, "equal": equal, "2HT": broeder()}, pool=True)
    assert found.tests[["restricted", "general", "df"]].to_numpy().tolist() == [["equal", "unequal", 1]]
    assert found.g_squared == pytest.approx(tied.g_squared - free.g_squared) and found.verdict == "2HT"


def test_the_same_from_base_rates_as_a_factor(shared):
    path, options = shared / "faults/baserate_uvsd.csv", {"scale": (0, 1), "within": "baserate", "participant": None}
    sdt = bm.SDT(path, variance="unequal", affects="criteria", **options).fit_ml().iloc[0]
    assert list(sdt[["d_old", "sigma_old", "g_squared", "df"]]) == pytest.approx([1.710, 1.377, 7.505, 3], abs=5e-4)
    thresholds = bm.TwoHighThreshold(path, tie_thresholds=False, affects="guess", **options).fit_ml().iloc[0]
    assert list(thresholds[["detect_new", "detect_old"]]) == pytest.approx([0.44503, 0.55613], abs=5e-6)
    with pytest.raises(bm.InputError, match=r"not identifiable.*--affects criteria"):
        bm.SDT(path, variance="unequal", **options)


def test_restriction_files_are_nested_in_their_order(broeder):
    files = {"free": (), "tied": "broeder.2htm.restr", "ordered": "broeder.2htm.restr.ineq"}
    found = bm.compare_ml({name: broeder(restrict=file) for name, file in files.items()}, pool=True)
    tests = found.tests.set_index(["restricted", "general"])
    assert tests["df"].to_dict() == {("tied", "free"): 1, ("ordered", "free"): 1, ("ordered", "tied"): 0}
    assert list(tests["p_from"]) == ["chi-squared", "bootstrap", "bootstrap"]
    # The order leaves one of 5! arrangements, which are alike but for their trials.
    fia = found.models.set_index("model")["fia"]
    assert 4 < fia["tied"] - fia["ordered"] < 5.2


def test_the_six_point_rocs_from_files_as_mptinr_writes_them(shared):
    steps = ["cr1", "cr1+cr2", "cr3+cr2+cr1", "cr4+cr3+cr2+cr1", "cr5+cr4+cr3+cr2+cr1"]

    def tree(arguments):
        below = [f"pnorm({step}{arguments})" for step in steps]
        return [below[0], *(f"{b} - {a}" for a, b in pairwise(below)), f"1 - {below[-1]}", ""]

    counts = pd.read_csv(shared / "data/mpt/roc6.csv").drop(columns="exp")
    model = bm.MPT(counts, participant="id", equations="\n".join([*tree(", mu, sigma"), *tree("")]))
    assert model.goodness_of_fit(bootstrap=0).g_squared == pytest.approx(1820.568, abs=0.1)


def test_multitree_s_example_from_the_command_line(shared, tmp_path):
    folder = shared / "data/mpt"
    for name, restrictions in {"free": [], "tied": ["a=u"]}.items():
        settings = {"model": "mpt", "data": str(folder / "EA1GR.MDT"), "equations": str(folder / "EA1GR.EQN")}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in (settings | {"restrict": restrictions}).items())
        (tmp_path / f"{name}.toml").write_text("".join(lines))
    assert main(["run", str(tmp_path / "tied.toml"), "--ml", "--out", str(tmp_path / "fit")]) == 0
    people = pd.read_csv(tmp_path / "fit/participants.csv")
    young = people[people["participant"].str.contains("jung")].iloc[0]
    assert list(young[["c", "r", "a"]]) == pytest.approx([0.448, 0.502, 0.254], abs=5e-4)
    free = bm.MPT(folder / "EA1GR.MDT", equations=folder / "EA1GR.EQN").fit_ml().loc[young.name]
    assert list(free[["c", "r", "u"]]) == pytest.approx([0.440, 0.511, 0.250], abs=5e-4)
    files = [str(tmp_path / f"{name}.toml") for name in ("free", "tied")]
    assert main(["compare", *files, "--ml", "--out", str(tmp_path / "both")]) == 0
    tests = pd.read_csv(tmp_path / "both/participant_tests.csv")
    assert list(tests["g_squared"]) == pytest.approx(list(people["g_squared"]), abs=1e-5)
    assert json.loads((tmp_path / "both/result.json").read_text())["df"] == 2

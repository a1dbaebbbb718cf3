"""Saved fits."""

import json
import subprocess
import sys
from pathlib import Path

import examples
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesmeta as bm
from bayesmeta.results.storage import FORMAT

FIXTURES = Path(__file__).parents[1] / "fixtures"
FAMILIES = {
    (version, case): expected
    for version in (1, 2)
    for case, expected in json.loads((FIXTURES / f"format_{version}_families" / "expected.json").read_text()).items()
}
IDS = ["s10", "s2", "007", "=1+1", "<script>", "a/b", "李"]


@pytest.fixture(scope="module")
def fit():
    frame = examples.recognition(7, within={"condition": ["a/b", "李"]})
    frame["participant"] = np.array(IDS)[frame["participant"] - 1]
    return bm.MPT(frame, within="condition", **examples.TWO_HT).fit(seed=1)


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_format_opens_whole(version):
    """Each file is a short fit of simulated data. Beside it is what the release that saved it reported."""
    fit, expected = (
        bm.load(FIXTURES / f"format_{version}.nc"),
        json.loads((FIXTURES / f"format_{version}.json").read_text()),
    )
    for name in ("summary", "participants", "standard_deviations", "effects", "items"):
        table = getattr(fit, name)().drop(columns=["warning", "worst_quantity"], errors="ignore")
        then = pd.DataFrame(expected[name]).replace("group=y", "group (y - x)", regex=True)
        pd.testing.assert_frame_equal(table, then, check_dtype=False)
    assert fit.model.data.left_out()["trials"].sum() == expected["missing"] and fit.seed == expected["seed"]
    assert fit.model.log_likelihood(p_exp=0.5, m_conf=0.5, mu_m=0, rho=0.3)[-1] == pytest.approx(expected["last_trial"])


@pytest.mark.parametrize(("version", "case"), FAMILIES)
def test_every_family_of_an_earlier_format_opens_with_its_estimates_and_likelihood(version, case, tmp_path):
    """Continuous ratings in these files are multiples of 10, which the draws of format 1 took as exact."""
    bm.load(FIXTURES / f"format_{version}_families" / f"{case}.nc").save(tmp_path / "again.nc")
    fit, expected = bm.load(tmp_path / "again.nc"), FAMILIES[version, case]
    draws, seen = fit.draws.flat(), fit.model.data.observations
    t = fit.model.design.unit_values(draws.effects, draws.deviation)
    family = fit.model.family
    found = {
        "summary": fit.summary()["mean"].tolist(),
        "participants": fit.participants().select_dtypes("number").mean().tolist(),
        "sd": fit.standard_deviations()["mean"].tolist(),
        "log_likelihood": fit.model.log_likelihood(**examples.values(family, examples.centre(family))).sum(),
        "fitted": (family.evaluate(seen, t)[0] @ seen.trials).mean(),
    }
    assert all(found[name] == pytest.approx(then, abs=1e-8) for name, then in expected.items())
    assert getattr(family, "effect_scale", None) is None and ("without tail ESS" in str(fit.convergence)) == (
        version == 1
    )
    assert fit.sampler == ("nutpie", 200, 0.82)


def test_a_new_process_gets_the_same_results(fit, saved):
    work = "[fit.summary()['mean'].tolist(), fit.check(50).t1_p, fit.loo().elpd, fit.hypothesis('g < .3').log_bf]"
    program = f"import bayesmeta as bm, sys; fit = bm.load(sys.argv[1]); bm.plots.estimates(fit); print({work})"
    printed = subprocess.run([sys.executable, "-c", program, saved], capture_output=True, text=True, check=True).stdout
    here = [fit.summary()["mean"].tolist(), fit.check(50).t1_p, fit.loo().elpd, fit.hypothesis("g < .3").log_bf]
    assert printed.strip() == str(here)


def test_labels_stay_text_and_nothing_is_pickled(fit, saved):
    assert list(dict.fromkeys(bm.load(saved).participants()["participant"])) == fit.model.data.names
    assert set(fit.model.data.names) == set(IDS) and fit.model.data.names.index("s2") < fit.model.data.names.index(
        "s10"
    )
    with xr.open_datatree(saved) as tree:
        assert list(tree["posterior"]["participant"].values) == fit.model.data.names
        assert {own.dtype.kind for node in tree.subtree for own in node.variables.values()} <= set("fibuUO")
        assert json.loads(tree.attrs["bayesmeta"])["options"]["within"] == ["condition"]


def test_files_that_are_not_whole_fits(saved, tmp_path):
    (tmp_path / "short.nc").write_bytes(saved.read_bytes()[:20_000])
    (tmp_path / "text.nc").write_text("participant,jol\n")
    xr.Dataset({"x": [1.0]}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    with h5py.File(saved, "a") as file:
        file.attrs["bayesmeta_format"] = FORMAT + 1
    messages = {
        "short": "cut short",
        "text": "another kind",
        "foreign": "not a fit",
        "fit": "Upgrade",
        "none": "no file",
    }
    for name, message in messages.items():
        with pytest.raises(bm.InputError, match=message):
            bm.load(tmp_path / f"{name}.nc")


def test_a_failed_save_leaves_the_earlier_file(fit, saved, monkeypatch):
    def fail(tree, path, **options):
        path.write_text("half")
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", fail)
    with pytest.raises(KeyboardInterrupt):
        fit.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]

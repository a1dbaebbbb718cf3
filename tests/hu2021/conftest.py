import functools

import pandas as pd
import pytest

import bayesmeta as bm


@pytest.fixture(scope="session")
def folder(shared):
    return shared / "data" / "hu2021"


@pytest.fixture(scope="session")
def study(folder):
    """A data set by name, from the authors' files."""
    return functools.cache(lambda name: bm.hu2021.load(name, folder / "original"))


@pytest.fixture(scope="session")
def jol_model(study):
    """A model of one of the five sets of JOLs."""

    def build(name, kind=bm.BIM, **options):
        return kind(study(name), confidence="jol", correct="recalled", scale=(0, 100), within="condition", **options)

    return build


@pytest.fixture(scope="session")
def seven_bins(jol_model):
    """The three models that the paper compares."""
    return lambda name: {
        "BIM": jol_model(name, levels=7),
        "SDRM1": jol_model(name, bm.SDRM, levels=7),
        "SDRM2": jol_model(name, bm.SDRM, levels=7, variant=2),
    }


@pytest.fixture(scope="session")
def authors_log_likelihoods(folder):
    table = pd.read_csv(folder / "authors_log_likelihoods.csv", dtype={"participant": str})
    return table.set_index(["study", "participant"]).set_axis(["BIM", "SDRM1", "SDRM2"], axis=1).sort_index()


@pytest.fixture(params=["study1", "study2_exp1", "study2_exp2", "study2_exp3", "study3"])
def jol_set(request):
    return request.param

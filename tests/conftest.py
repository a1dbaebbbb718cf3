import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference code, which cannot be redistributed with the project."""
    folder = Path(os.environ.get("BAYESMETA_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the shared data folder is absent")
    return folder


def _imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session")
def oracle(shared):
    return _imported(shared / "reference" / "oracle.py")


@pytest.fixture(scope="session")
def reference_verdict(shared):
    return _imported(shared / "reference" / "calibrated_verdict.py")

"""Families that users write: yes-no detection, done right and done wrong in each way that would otherwise be silent."""

import math
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import bayesmeta as bm
from bayesmeta.families.base import Category, Family, Responses
from bayesmeta.families.bim import RecallBIM
from bayesmeta.families.parameters import IDENTITY, Parameter
from bayesmeta.numerics.kernel import Kernel
from bayesmeta.numerics.normal import log_cdf, log_cdf_slope

COUNTS = pd.DataFrame({"shown": [0, 0, 1, 1], "said": [0, 1, 0, 1], "count": [850, 150, 270, 730]})


@Kernel
def values_only(t, category, value, count, constants, logp):
    for i in range(len(category)):
        logp[i] = log_cdf((2.0 * (category[i] % 2) - 1) * ((category[i] // 2 - 0.5) * t[0] - t[1]))


@Kernel
def one_wrong_sign(t, category, value, count, constants, logp, gradient):
    for i in range(len(category)):
        side, sign = category[i] // 2 - 0.5, 2.0 * (category[i] % 2) - 1
        logp[i], slope = log_cdf_slope(sign * (side * t[0] - t[1]))
        gradient[0] += count[i] * slope * sign * side
        gradient[1] += count[i] * slope * sign


@Kernel
def unnormalised(t, category, value, count, constants, logp):
    for i in range(len(category)):
        logp[i] = -math.exp(t[category[i] % 2])


@dataclass(frozen=True, kw_only=True)
class Detection(Family):
    name = "test-detection"
    title = "detection model"
    kernel = values_only
    parameters = Parameter("d_prime", IDENTITY, "sensitivity"), Parameter("criterion", IDENTITY, "bias")
    categories = tuple(Category(tree, said) for tree in ("noise", "signal") for said in ("no", "yes"))
    columns = ("shown", "said")

    def read(self, table, study):
        return Responses((2 * table.numbers("shown") + table.numbers("said")).astype(int))

    def write(self, category, value):
        return {"shown": category // 2, "said": category % 2}


class WrongSign(Detection):
    kernel = one_wrong_sign


class Unnormalised(Detection):
    kernel = unnormalised


class Swapped(Detection):
    def write(self, category, value):
        return {"shown": category % 2, "said": category // 2}


def test_a_kernel_of_values_alone_gives_the_closed_form():
    model = bm.Model(COUNTS, family=Detection, participant=None)
    expected = [ndtri(0.73) - ndtri(0.15), -(ndtri(0.73) + ndtri(0.15)) / 2]
    assert model.fit_ml()[["d_prime", "criterion"]].iloc[0].tolist() == pytest.approx(expected, abs=1e-4)
    assert model.fit(1).summary()["mean"].tolist() == pytest.approx(expected, abs=0.02)
    bm.testing.check_family(Detection)


@pytest.mark.parametrize("method", ["fit", "fit_ml"])
def test_a_wrong_gradient_is_refused_at_first_use(method):
    with pytest.raises(bm.InputError, match="wrong gradient for criterion:"):
        getattr(bm.Model(COUNTS, family=WrongSign, participant=None), method)()


@pytest.mark.parametrize(
    ("family", "message"), [(WrongSign, "the gradient is"), (Unnormalised, "sum to"), (Swapped, "undo write")]
)
def test_the_contract_names_what_is_broken(family, message):
    with pytest.raises(AssertionError, match=message):
        bm.testing.check_family(family)


class Nameless(RecallBIM):
    pass


class Namesake(RecallBIM):
    name = "bim"


@pytest.mark.parametrize("family", [Nameless, Namesake])
def test_a_subclass_never_opens_as_its_parent(family, tmp_path):
    trials = pd.DataFrame({"confidence": np.arange(40) % 4 + 1, "correct": np.arange(40) % 3 > 0})
    for kind in family, RecallBIM:
        model = bm.Model(trials, family=kind, scale=(1, 4), participant=None)
        model.fit(1, draws=10, max_draws=10, attempts=1).save(tmp_path / f"{kind.__name__}.nc")
        assert type(bm.load(tmp_path / f"{kind.__name__}.nc").model.family) is kind
    program = f"import bayesmeta; bayesmeta.load('{family.__name__}.nc')"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert f"its family is the class {family.__name__}. Define or import" in done.stderr

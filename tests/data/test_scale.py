import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bayesmeta.data.files import read_table
from bayesmeta.data.scale import Scale
from bayesmeta.errors import InputError

nan = np.nan


def ratings(values):
    return read_table(pd.DataFrame({"r": values}))


@pytest.mark.parametrize(
    ("scale", "values", "levels", "n_levels"),
    [
        (Scale(1, 6), [2, 3, nan], [1, 2, -1], 6),
        (Scale(1, 6), [1, 1], [0, 0], 6),
        (Scale(0, 20), [0, 20], [0, 20], 21),
        (Scale(0, 21), [0, 21], [0, 0], None),
        (Scale(0, 100), [0, 0, nan], [0, 0, -1], None),
        (Scale(0, 100, 5), [0, 19.9, 20, 60, 100], [0, 0, 1, 3, 4], 5),
        (Scale(0, 1, 10), [0.3, 0.6, 0.7], [3, 6, 7], 10),
        (Scale(1, 6, 3), [1, 2, 3, 4, 5, 6], [0, 0, 1, 1, 2, 2], 3),
        (Scale(0, 10), [0, 2.3, 5, 7.1, 10], [0] * 5, None),
        (Scale(0, 1), [0, 1] * 10 + [0.4], [0] * 21, None),
    ],
)
def test_levels(scale, values, levels, n_levels):
    read = scale.read(ratings(values), "r")
    assert (read.level.tolist(), read.n_levels) == (levels, n_levels)
    assert_allclose(read.unit, (np.array(values) - scale.low) / (scale.high - scale.low))


@given(st.integers(-10, 10), st.integers(1, 20))
def test_every_point_of_a_discrete_scale_has_its_own_level(low, span):
    assert Scale(low, low + span).read(ratings(range(low, low + span + 1)), "r").level.tolist() == [*range(span + 1)]


@pytest.mark.parametrize(
    ("scale", "values", "message"),
    [
        (Scale(1, 4), [1, 0, 3], r"(?s)outside the scale of 1 to 4.*position 1"),
        (Scale(0, 100), [0.2, 0.9, 1], "between 0 and 1"),
        (Scale(0, 10), [0.2, 0.9, 1], "between 0 and 1"),
        (Scale(1, 6), [2, 3, 4, 5] * 3 + [3.5], r"(?s)fractions.*position 12"),
        (Scale(1, 4, 5), [1, 2], "only 4"),
    ],
)
def test_mistakes(scale, values, message):
    with pytest.raises(InputError, match=message):
        scale.read(ratings(values), "r")


@pytest.mark.parametrize("arguments", [(6, 1), (1, 1), (0, nan), ("0", "1"), (0, 1, 1), (0, 1, 2.5), (0, 1, 51)])
def test_impossible_scales(arguments):
    with pytest.raises(InputError):
        Scale(*arguments)


@pytest.mark.parametrize("points", [[1, 2, 3, 4, 5, 6], [-3, -2, -1, 1, 2, 3]])
def test_bipolar(points):
    response, confidence = Scale(points[0], points[-1]).read_bipolar(ratings([*points, nan]), "r")
    assert_array_equal(response, [0, 0, 0, 1, 1, 1, nan])
    assert (confidence.level.tolist(), confidence.n_levels) == ([2, 1, 0, 0, 1, 2, -1], 3)


def test_bipolar_slider():
    response, confidence = Scale(0, 100).read_bipolar(ratings([0, 40, 75]), "r")
    assert (response.tolist(), confidence.unit.tolist(), confidence.n_levels) == ([0, 0, 1], [1, 0.2, 0.5], None)


def test_bipolar_midpoint():
    with pytest.raises(InputError, match=r"(?s)0 is the middle.*position 1"):
        Scale(-3, 3).read_bipolar(ratings([-3, 0]), "r")

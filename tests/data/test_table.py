import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesmeta.data.files import read_table
from bayesmeta.errors import InputError

nan = np.nan


def table(**columns):
    return read_table(pd.DataFrame(columns))


def test_names():
    data = read_table(pd.DataFrame({" JOL RT": [1], "ee": [2], "EE": [3], "Accuracy": [4]}))
    assert [data.numbers(name)[0] for name in ("jol_rt", "ee", "EE", "correct")] == [1, 2, 3, 4]
    with pytest.raises(InputError, match="Columns 2, 3"):
        data.numbers("Ee")
    with pytest.raises(InputError, match=r"(?s)'JOL RT', 'ee'.*--confidence"):
        data.numbers("confidence")
    with pytest.raises(InputError, match="--within"):
        data.resolve("block", "within")


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["s10", " s2 ", "007", "NA", None], ["007", "s2", "s10"]),
        ([10.0, 2.0, nan, -1.0, 0.25], ["-1", "0.25", "2", "10"]),
        (["1.0", "1", "1e+05"], ["1", "100000"]),
        (["1.10", "1.1"], ["1.1", "1.10"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["李", "=1+1", "<script>", "a/b", "none"], ["<script>", "=1+1", "a/b", "none", "李"]),
        (pd.Categorical(["post", "pre"], ["pre", "mid", "post"]), ["pre", "post"]),
    ],
)
def test_levels(values, levels):
    data = table(x=values)
    assert list(data.labels("x").categories) == levels
    assert read_table(data.to_frame(["X"])).labels("X").equals(data.labels("x"))


def test_na_can_be_a_label():
    assert table(x=["NA", "NB", ""]).labels("x", missing=False).codes.tolist() == [0, 1, -1]


@pytest.mark.parametrize("slip", ["Delayed", "delayed.", "ｄｅｌａｙｅｄ"])
def test_a_respelled_label_is_not_a_new_level(slip):
    with pytest.raises(InputError, match="position 1"):
        table(x=["delayed", slip, "delayed"]).labels("x")


def test_a_totals_row_is_not_a_participant():
    data = table(id=["a", "b", "Total"])
    with pytest.raises(InputError, match="summary"):
        data.labels("id")
    assert list(data.where("id != Total").labels("id")) == ["a", "b"]


def test_numbers():
    texts = ["80%", "0,5", "1,250", " 1e2", "−3", ".5", "４７", "1\xa0200", "", "NA", "None", "#DIV/0!"]
    assert_array_equal(table(x=texts).numbers("x"), [80, 0.5, 1.25, 100, -3, 0.5, 47, 1200, nan, nan, nan, nan])


@pytest.mark.parametrize("text", ["high", "inf", "1e999", "1_0", "1,234", "1.2.3", "5 6"])
def test_unreadable_numbers(text):
    with pytest.raises(InputError, match=f"(?s)Column 'x'.*position 1 of the data frame: '{text}'"):
        table(x=["1", text]).numbers("x")


@given(st.lists(st.floats(allow_infinity=False), min_size=1))
def test_floats_come_back_exactly(values):
    data = table(x=values)
    assert_array_equal(data.numbers("x"), values)
    assert_array_equal(read_table(data.to_frame(["x"])).numbers("x"), values)


def test_counts():
    assert table(n=["0", "6.0", "12"]).counts("n").tolist() == [0, 6, 12]
    for bad in ("-1", "0.5", "", "1.000", "1e30"):
        with pytest.raises(InputError, match="position 1"):
            table(n=["3", bad]).counts("n")


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ([0, 1, nan], None, [0, 1, nan]),
        ([True, False], None, [1, 0]),
        (["Yes", "no", "YES", "NA"], None, [1, 0, 1, nan]),
        (["incorrect", "correct"], None, [0, 1]),
        (["old", "new"], None, [1, 0]),
        ([1, 1], None, [1, 1]),
        (["no"], None, [0]),
        ([1, 2], "1", [1, 0]),
        ([2, 2], "1", [0, 0]),
        (["hit", "miss"], "Hit", [1, 0]),
    ],
)
def test_binary(values, positive, expected):
    assert_array_equal(table(x=values).binary("x", positive, option="correct_value"), expected)


@pytest.mark.parametrize(
    ("values", "positive", "message"),
    [
        ([1, 2], None, "ambiguous.*--correct-value"),
        ([2, 2], None, "ambiguous"),
        (["hit", "miss"], "hti", "'hti', but"),
        (["miss"], "hti", "'hti', but"),
        ([0, 0, 1, 1, 9], None, "position 4 of the data frame: '9'"),
    ],
)
def test_binary_refusals(values, positive, message):
    with pytest.raises(InputError, match=message):
        table(x=values).binary("x", positive, option="correct_value")


@pytest.mark.parametrize(("s1", "s2"), [(0, 1), (1, 2), (-1, 1), ("new", "old"), ("left", "right"), ("S1", "S2")])
def test_sides(s1, s2):
    data = table(s=[s1, s2], r=[s1, s1])
    assert_array_equal(data.sides("s", "r"), [[0, 1], [0, 0]])
    assert_array_equal(data.sides("s", "r", str(s1)), [[1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("s", "r", "message"), [([0, 1], [1, 2], "codings differ"), (["f", "j"], ["j", "f"], "S2"), ([1], [1], "ambiguous")]
)
def test_sides_refusals(s, r, message):
    with pytest.raises(InputError, match=message):
        table(s=s, r=r).sides("s", "r")


def test_take_keeps_places_and_drops_unused_levels():
    data = table(x=list("abcd")).take([3, 1, 2]).take(np.array([True, False, True]))
    assert (data.position.tolist(), data.n_read, list(data.labels("x").categories)) == ([3, 2], 4, ["c", "d"])
    data.reject(np.zeros(2, bool), "x", "bad", "Mend it.")
    with pytest.raises(InputError) as error:
        data.reject(np.array([True, False]), "x", "bad", "Mend it.")
    assert str(error.value) == "Column 'x': bad.\n  position 3 of the data frame: 'd'\nMend it."


def test_melt():
    cells = {"W1": {"strength": "weak", "rating": "1"}, "S2": {"strength": "strong", "rating": "2"}}
    long = table(id=["a", "b"], w1=[3, 0], s2=[4, 7]).melt(cells, "count")
    assert long.to_frame(long.columns).astype(str).to_dict("list") == {
        "id": ["a", "a", "b", "b"],
        "strength": ["weak", "strong"] * 2,
        "rating": ["1", "2"] * 2,
        "count": ["3", "4", "0", "7"],
    }
    assert (long.position.tolist(), long.n_read) == ([0, 0, 1, 1], 2)
    with pytest.raises(InputError, match=r"(?s)Column 's2'.*position 1 of the data frame: '-7'"):
        table(id=["a", "b"], w1=[3, 0], s2=[4, -7]).melt(cells, "count").counts("count")


@given(st.permutations(range(5)))
def test_join_ignores_the_order_of_rows(order):
    people = table(ID=[1.0, 2, 3, 3, 9], age=[21, 22, 23, 23, 29]).take(order)
    assert table(id=["3", "1", "3", "2"]).join(people, ["id"]).numbers("age").tolist() == [23, 21, 23, 22]


def test_join_on_two_columns():
    people = table(study=["a", "b"], id=[1, 1], age=[20, 70])
    assert table(study=["b", "a"], id=[1, 1]).join(people, ["study", "id"]).numbers("age").tolist() == [70, 20]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        ({"id": [1], "age": [20]}, "no row in"),
        ({"id": [1, 2, 2], "age": [20, 30, 31]}, "another value"),
        ({"id": [1, 2], "group": ["b", "b"]}, "with other values"),
    ],
)
def test_join_refusals(people, message):
    with pytest.raises(InputError, match=message):
        table(id=[1, 2], group=["a", "b"]).join(table(**people), ["id"])

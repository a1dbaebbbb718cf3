from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesmeta.data.files import read_table
from bayesmeta.errors import InputError

TABLE = read_table(
    pd.DataFrame(
        {
            "JOL": [10, 670, None, 100],
            "block name": ["B1", "B2", "B2", None],
            "id": ["007", "7", "s2", "s2"],
            "rt": ["1", "timeout", "3", "4"],
        }
    )
)


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("JOL <= 100", [0, 2, 3]),
        ("not JOL > 100", [0, 2, 3]),
        ("jol!=670", [0, 2, 3]),
        ("JOL = 10.0", [0, 2]),
        ("JOL <= 100 and JOL is not missing", [0, 3]),
        ("JOL is missing", [2]),
        ('JOL <= 100 AND `block name` == "B2"', [2]),
        ("block_name = b2", [1, 2]),
        ("block_name != B2", [0, 3]),
        ("block_name in (B1, 'B2')", [0, 1, 2]),
        ("id not in (s2)", [0, 1]),
        ("id == 007", [0]),
        ("id == s2 or id == 007 and JOL > 50", [2, 3]),
        ("(id == s2 or id == 007) and block_name == B1", [0]),
        ("rt != timeout and rt > 2", [2, 3]),
    ],
)
def test_selection(condition, rows):
    assert TABLE.where(condition).position.tolist() == rows


def test_rows_kept_for_a_missing_number_are_marked():
    assert TABLE.where("JOL <= 100").where("id == s2").undecided.tolist() == [True, False]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("", "expected a column's name"),
        ("JOL <", "a number after <"),
        ("JOL < 5 JOL", "found 'JOL'"),
        ("(JOL < 5", r"expected '\)'"),
        ("id == 's2", "expected a value"),
        ("age > 5", "no column 'age'"),
        ("id != s3", "never holds 's3'"),
        ("rt > 2", "'timeout'"),
        ("id == 99", "No row"),
        ("print('hello')", "Cannot read"),
        ("(" * 100 + "JOL < 5" + ")" * 100, "nesting"),
        ("JOL < 5 or " * 1000, "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(condition, message):
    with pytest.raises(InputError, match=message):
        TABLE.where(condition)


@given(st.lists(st.sampled_from(["JOL", "id", "<", "==", "5", "s2", "(", ")", ",", "in", "not", "or", "is", "'"])))
def test_any_condition_selects_or_explains(words):
    with suppress(InputError):
        assert len(TABLE.where(" ".join(words))) > 0

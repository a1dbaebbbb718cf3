import pytest

from bayesmeta.errors import InputError
from bayesmeta.trees import read_mdt


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "data.mdt").write_bytes(text.encode())
        return read_mdt(tmp_path / "data.mdt")

    return read


@pytest.mark.parametrize("ending", ["", "\r\n===\r\n\r\n"])
def test_blocks_are_matched_by_label(read, ending):
    columns = read("\ufeffSubject 1\r\n10\t3\r\nNA 4\r\n=====\r\n\r\nSubject 2\r\nNA  0\r\n10 7.0" + ending)
    assert columns == {"participant": ["Subject 1", "Subject 2"], "10": [3, 7], "NA": [4, 0]}


def test_blocks_with_one_title_stay_apart(read):
    assert read("Data\na 1\n===\nData\na 2\n===")["participant"] == ["Data (1)", "Data (2)"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S\na -1", "line 2: 'a -1'"),
        ("S\na 1.5", "line 2: 'a 1.5'"),
        ("S\na 1\na 2", "line 3: category 'a' is repeated"),
        ("S\na 1\nb 2\n===\nT\na 1", "line 5: block 'T' has no count for b"),
        ("S\nparticipant 1", "another label"),
        ("", "no counts"),
    ],
)
def test_bad_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)

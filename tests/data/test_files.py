import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bayesmeta.data import files, limits
from bayesmeta.data.files import read_table
from bayesmeta.data.scale import Scale
from bayesmeta.errors import InputError

PLAIN = "participant,jol,correct\nJosé,12.5,1\n007,80,0\ns2,,1\n"
FRAME = pd.DataFrame({"participant": ["José", "007", "s2"], "jol": [12.5, 80, np.nan], "correct": [1, 0, 1]})


def assert_is_sample(table):
    assert list(table.labels("participant")) == ["José", "007", "s2"]
    assert_array_equal(table.numbers("jol"), [12.5, 80, np.nan])
    assert_array_equal(table.binary("correct", option="positive"), [1, 0, 1])


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


SAVED = {
    "plain": PLAIN,
    "windows": PLAIN.replace("\n", "\r\n"),
    "old mac": PLAIN.replace("\n", "\r"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "title": "Study 1,,\n,,\n" + PLAIN,
    "export details": "Study 1\nExported,2024-01-02\nBy,someone\n\n" + PLAIN,
    "empty rows": PLAIN.replace("\n", "\n,,\n\n"),
    "trailing separators": PLAIN.replace("1\n", "1,\n").replace("0\n", "0,\n"),
    "repeated header": PLAIN.replace("s2", "participant,jol,correct\ns2"),
    "spaces and case": PLAIN.replace("participant,jol", " Participant,JOL ").replace(",", ", "),
    "write.csv": '"","participant","jol","correct"\n"1","José",12.5,TRUE\n"2","007",80,FALSE\n"3","s2",NA,TRUE\n',
    "write.table": '"participant" "jol" "correct"\n"1" "José" 12.5 1\n"2" "007" 80 0\n"3" "s2" NA 1\n',
    "spss": "participant;jol;correct\nJosé;12,50;1,00\n007;80,00;,00\ns2; ;1,00\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving_text(write, way):
    assert_is_sample(read_table(write(SAVED[way], "data.txt")))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(write, encoding):
    assert_is_sample(read_table(write(PLAIN, encoding=encoding)))


@given(
    st.lists(st.text('ab1 ,;"=<>/李éЖ', min_size=1, max_size=6).map("x{}y".format), min_size=3, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_labels_survive_a_text_file(tmp_path_factory, labels, separator, encoding):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    with path.open("w", newline="", encoding=encoding) as file:
        rows = [(i, label, i % 2) for i, label in enumerate(labels)]
        csv.writer(file, delimiter=separator).writerows([("trial", "label", "correct"), *rows])
    assert list(read_table(path).labels("label", case_matters=True)) == labels


def test_lines_count_titles_empty_rows_and_line_breaks_in_cells(write):
    table = read_table(write('Title\n\nid,note,jol\n1,"two\nlines",5\n\n2,x,oops\n'))
    assert (table.n_read, list(table.position)) == (2, [0, 1])
    with pytest.raises(InputError, match=r"line 7 of data\.csv: 'oops'"):
        table.numbers("jol")


def test_rows_of_differing_length_in_a_long_file(write):
    table = read_table(write("id,jol,note\n" + "1,5\n" * 1200 + "2,6,late\n" + "3,7\n" * 1200))
    assert np.flatnonzero(table.labels("note") == "late").tolist() == [1200]
    assert table.numbers("jol").sum() == 1200 * 12 + 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n", "no rows"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("a,b,c\n1,2,3\n1,2,5,3\n1,2,3\n", "more cells on line 3"),
        ('a,b,c\n1,2,3\n1,2,"x\n1,2,3\n1,2,3\n', "line 3 .* quotation mark"),
        ("a,b\n1,\0\n", "not plain text"),
    ],
)
def test_malformed_text(write, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text))


@pytest.mark.parametrize("suffix", [".xlsx", ".sav", ".mat", ".parquet"])
def test_damaged_files(write, suffix):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(write(PLAIN, "data" + suffix))


def test_things_that_are_not_files(tmp_path):
    for source, message in [(tmp_path / "x.csv", "no file"), (tmp_path, "folder"), (3, "not int"), ([], "empty")]:
        with pytest.raises(InputError, match=message):
            read_table(source)


def test_header_names_columns_by_position(write):
    path, names = write(PLAIN.partition("\n")[2]), ["participant", "jol", "correct"]
    assert_is_sample(read_table(path, header=names))
    with pytest.raises(InputError, match=r"2 names, but data\.csv has 3"):
        read_table(path, header=names[:2])
    with pytest.raises(InputError, match="already has a header"):
        read_table(write(PLAIN), header=names)


def test_workbook(tmp_path):
    path, book = tmp_path / "data.xlsx", openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    book.create_sheet("Empty")
    sheet = book.create_sheet("Trials")
    for row in [[], [None, "Title"], [None, "id", "jol"], [None, 1.0, 0.1 + 0.7], [None, None, "x"], [None, "007", 3]]:
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    book.save(path)
    table = read_table(path)
    assert list(table.labels("id")) == ["1", "1", "007"]
    assert table.take([0]).numbers("jol")[0] == 0.1 + 0.7
    with pytest.raises(InputError, match=r"row 5 of data\.xlsx: 'x'"):
        table.numbers("jol")

    book.copy_worksheet(sheet).title = "Pilot"
    book.save(path)
    with pytest.raises(InputError, match="'Trials', 'Pilot'"):
        read_table(path)
    assert len(read_table(path, sheet="pilot")) == 3


def test_matlab(tmp_path):
    from scipy.io import savemat

    path = tmp_path / "data.mat"
    savemat(path, {"trials": [[1, 0.25], [2, np.nan]], "other": np.eye(2), "n": 2, "note": "text"})
    with pytest.raises(InputError, match=r"one of 'trials', 'other'\."):
        read_table(path)
    with pytest.raises(InputError, match=r"2 columns .* no names"):
        read_table(path, sheet="trials")
    table = read_table(path, sheet="trials", header=["id", "jol"])
    assert list(table.labels("id")) == ["1", "2"]
    assert_array_equal(table.numbers("jol"), [0.25, np.nan])


def test_spss_value_labels_read_as_labels_or_numbers(tmp_path):
    import pyreadstat

    path, frame = tmp_path / "data.sav", pd.DataFrame({"rating": [1, 2, 3, np.nan], "recalled": [1.0, 2, 2, 1]})
    labels = {"rating": {1: "guess", 3: "sure"}, "recalled": {1: "yes", 2: "no"}}
    pyreadstat.write_sav(frame, path, variable_value_labels=labels)
    for table in (read_table(path), read_table(read_table(path).to_frame(list(frame)))):
        assert_array_equal(table.numbers("rating"), [1, 2, 3, np.nan])
        assert list(table.labels("rating")[:3]) == ["guess", "2", "sure"]
        assert_array_equal(table.binary("recalled", option="positive"), [1, 0, 0, 1])
        assert len(table.where("recalled == yes")) == len(table.where("recalled == 1")) == 2


def test_parquet_polars_and_an_index(tmp_path):
    import polars as pl

    FRAME.to_parquet(tmp_path / "data.parquet")
    for source in (tmp_path / "data.parquet", pl.from_pandas(FRAME), FRAME.set_index("participant")):
        assert_is_sample(read_table(source))
    assert_is_sample(read_table(FRAME.convert_dtypes()))


def test_frame_and_table_do_not_affect_each_other():
    frame = FRAME.copy()
    table = read_table(frame)
    table.where("correct == 1").to_frame(["participant"])
    pd.testing.assert_frame_equal(frame, FRAME)
    frame.loc[0, "jol"] = 99
    assert_is_sample(table)
    assert read_table(table) is table


def test_one_file_per_participant(write):
    paths = [write("jol,correct,note\n10,1,a\n20,0,b\n", "s10.csv"), write("Correct;JOL\n1;x\n", "s2.csv")]
    table = read_table(paths, file_column="participant")
    assert list(table.labels("participant")) == ["s10", "s10", "s2"]
    assert_array_equal(table.numbers("correct"), [1, 0, 1])
    with pytest.raises(InputError, match=r"line 2 of s2\.csv"):
        table.numbers("jol")
    with pytest.raises(InputError, match=r"no column 'note' in s2\.csv"):
        table.labels("note")
    with pytest.raises(InputError, match="more than once"):
        read_table([paths[0], paths[0]])
    with pytest.raises(InputError, match="Several files are called s2"):
        read_table([paths[1], write("jol,correct\n1,1\n", "again/s2.csv")], file_column="participant")


def test_files_keep_their_own_participant_column(write):
    paths = [write(f"Subj_idx,jol\n{i},5\n", f"part{i}.csv") for i in (1, 2)]
    assert list(read_table(paths, file_column="participant").labels("participant")) == ["1", "2"]


def test_limits(write, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    for source in (write(PLAIN), FRAME):
        with pytest.raises(InputError, match="more than 2 rows"):
            read_table(source)
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="more than 10 bytes"):
        read_table(write(PLAIN))


def test_a_csv_loads_no_other_reader(write):
    code = "import sys; from bayesmeta.data.files import read_table; read_table(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, write(PLAIN)], text=True).split()
    assert not {"pymc", "scipy", "polars", "pyreadstat", "python_calamine"} & set(loaded)


def test_confidence_database(shared):
    table = read_table(shared / "data/files/confidence_database_hu_2017.csv")
    stimulus, response = table.sides("stimulus", "response")
    assert len(table.labels("participant").categories) == 35
    assert_array_equal(stimulus == response, table.binary("correct", option="positive"))
    assert Scale(1, 6).read(table, "confidence").level[:3].tolist() == [1, 4, 0]


def test_spss_file_equals_its_csv(shared):
    spss, text = read_table(shared / "data/files/jol_data_study3.sav"), read_table(shared / "data/hu2021/study3.csv")
    ours = zip(spss.labels("condition"), spss.numbers("true_jol"), spss.numbers("recall"), strict=True)
    theirs = zip(text.labels("condition"), text.numbers("jol"), text.numbers("recalled"), strict=True)
    assert sorted(ours) == sorted(theirs)


def test_file_edited_by_hand(shared):
    table = read_table(shared / "data/files/jol_edited_by_hand.csv")
    with pytest.raises(InputError, match=r"line 89 of jol_edited_by_hand\.csv: '670'"):
        Scale(0, 100).read(table, "JOL")
    with pytest.raises(InputError, match="Columns 4, 9"):
        table.labels("Block")
    kept = table.where("JOL <= 100")
    assert len(kept) == 2399
    assert (Scale(0, 100).read(kept, "JOL").level == -1).sum() == 51
    assert np.isnan(kept.binary("Scored", option="positive")).sum() == 541

import gzip

import numpy as np
import openpyxl
import pytest

from lightning_radfs.errors import InputError
from lightning_radfs.io import tables
from lightning_radfs.io.tables import excel, read_table
from lightning_radfs.io.tables.people import index_by_id

CLEAN = "id,dose,1936,centre\n0010500022,1.5,0,north\n1e5,2.25,1,south\nNA12878,NA,1,north\n"
SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs with decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"').replace("2.25", '"2,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "spaces with decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Toxicity, final export\n\n" + CLEAN,
    "padded title": "Toxicity,,,\n,,,\n" + CLEAN,
    "title as wide as the table": "Toxicity of the cohort\n" + CLEAN.replace(",", " "),
    "note below": CLEAN + "\nExported on Monday\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty first column": "," + CLEAN.replace("\n", "\n,"),
    "repeated header": CLEAN.replace("NA12878", "id,dose,1936,centre\nNA12878"),
    "row names from R": CLEAN.removeprefix("id,").replace(",", " "),
    "line break in a cell": CLEAN.replace("south", '"south\n"'),
    "row of units": CLEAN.replace("centre\n", "centre\n,Gy,-,\n"),
    "total row": CLEAN + "Total,3.75,2,\n",
    "no final newline": CLEAN.rstrip(),
}


def assert_clean(path):
    table = index_by_id(read_table(path))
    assert list(table.index) == ["0010500022", "1e5", "NA12878"]
    assert list(table.columns) == ["dose", "1936", "centre"]
    np.testing.assert_array_equal(table[["dose", "1936"]], [[1.5, 0], [2.25, 1], [np.nan, 1]])
    assert list(table["centre"]) == ["north", "south", "north"]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(write, form):
    assert_clean(write(SAVED_AS[form]))


def test_gzip(write):
    assert_clean(write(gzip.compress(CLEAN.encode()), "table.csv.gz"))


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet()
    for row in [["Toxicity"], [], ["id", "dose", 1936, "centre"], ["0010500022", 1.5, 0, "north"]]:
        sheet.append(row)
    sheet.append(["1e5", 2.25, 1, "south "])
    sheet.append(["NA12878", None, "1", "north"])
    book.save(tmp_path / "table.xlsx")
    return tmp_path / "table.xlsx"


def test_excel(workbook):
    assert_clean(workbook)


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("FID IID y\nf a 1\nf b 2\n", ["a", "b"]),
        ("#FID\tIID\ty\nf\ta\t1\nf\tb\t2\n", ["a", "b"]),
        ("#IID y\n01 1\n02 2\n", ["01", "02"]),
        ("FID IID y\nf 1 1\ng 1 2\n", ["f_1", "g_1"]),
        ("ID_1 ID_2 y\n0 0 B\nf a 1\nf b 2\n", ["a", "b"]),
        ("y,Patient ID\n1,007\n2,008\n", ["007", "008"]),
    ],
)
def test_id_columns(write, content, ids):
    table = index_by_id(read_table(write(content)))
    assert list(table.index) == ids
    assert list(table["y"].astype(int)) == [1, 2]


def test_formulas_and_markup_stay_text(write):
    table = index_by_id(read_table(write("id,<b>\n=SUM(A1),1\n<i>,0\n")))
    assert table["<b>"].to_dict() == {"=SUM(A1)": 1, "<i>": 0}


def test_points_beside_decimal_commas(write):
    table = read_table(write("id;gy;cgy;pasted\na;53,8;5.380;1.258\nb;9,5;950;0.5\n"))
    assert table.iloc[:, 1:].to_numpy().tolist() == [[53.8, 5380, 1.258], [9.5, 950, 0.5]]


def test_a_number_that_could_be_a_thousand_is_not_guessed(write):
    assert read_table(write("id\tx\na\t1,234\nb\t2,500\n"))["x"].tolist() == ["1,234", "2,500"]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN[:-9], "t.csv", "line 4 has 2 cells"),
        (CLEAN.replace("1.5", "1,5"), "t.csv", "line 2 has 5 cells"),
        (CLEAN.replace("south", '"south'), "t.csv", "line 3 is never closed"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "t.csv.gz", "cut off"),
        (CLEAN, "t.csv.gz", "Not a gzipped file"),
        (CLEAN, "t.xlsx", "not an Excel workbook"),
        (bytes(range(256)), "t.csv", "not text in"),
        ("", "t.csv", "empty"),
        ("id,y\n", "t.csv", "at least one row"),
        ("id,y\na,1\na,0\n", "t.csv", "repeated in the table: 'a'"),
        ("id,y\n,yes\na,yes\n", "t.csv", "Person 1 .* has no ID"),
        ("id,y\na,1\n,0\n", "t.csv", "Person 2 .* has no ID"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(write, content, name, cause):
    with pytest.raises(InputError, match=cause):
        index_by_id(read_table(write(content, name)))


def test_size_limits(write, workbook, monkeypatch):
    monkeypatch.setattr(tables, "MAX_CHARACTERS", 500)
    monkeypatch.setattr(excel, "MAX_UNPACKED_BYTES", 500)
    bomb = write(gzip.compress(CLEAN.encode() * 100), "t.csv.gz")
    for path in (write(CLEAN * 100), bomb, workbook):
        with pytest.raises(InputError, match="limit of 500"):
            read_table(path)

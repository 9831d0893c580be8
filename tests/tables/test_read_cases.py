"""Kinds of file that are easily misread: encodings, totals, workbooks, archives and MATLAB's formats."""

import gzip
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

import jaxbv
from jaxbv.tables.formats import sources

SMALL = b"a,b\n1,2\n3,5\n4,4\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("named", [False, True])
def test_unicode_is_read_as_such(read, encoding, named):
    frame = read('"ok, or not",y\n✓,1\n✗,2\n✓,4\n'.encode(encoding), encoding=encoding if named else None)
    assert list(frame["ok, or not"]) == ["✓", "✗", "✓"] and not frame.attrs["notes"]


def test_a_named_encoding_is_not_second_guessed(read):
    assert list(read("é,y\n1,2\n".encode(), encoding="latin-1")) == ["Ã©", "y"]
    with pytest.raises(ValueError, match="not utf-8"):
        read("é,y\n1,2\n".encode("cp1252"), encoding="utf-8")


def test_plain_decimals_are_no_thousands(read):
    assert list(read("a;b\n0.25;1\n0.5;2\n1.125;4\n")["a"]) == [0.25, 0.5, 1.125]


def test_every_way_to_write_a_negative(read):
    written = ["(13)", "13-", "($1,200)", "$(1,200.50)", "-$5", "$-5", "$ 7-", "(8 €)", "(5%)", "−2", "4"]
    frame = read("amount\tn\n" + "".join(f"{cell}\t1\n" for cell in written))
    assert list(frame["amount"]) == [-13, -13, -1200, -1200.5, -5, -5, -7, -8, -0.05, -2, 4]
    assert list(read("grade,n\n" + "2-,1\n2+,2\n1,3\n" * 3)["grade"][:3]) == ["2-", "2+", "1"]


def test_na_is_a_word_among_words_and_a_gap_among_numbers_and_dates(read):
    frame = read("region,n,day\nNA,1,2024-01-01\nEMEA,NA,NA\nAPAC,3,2024-01-03\nn/a,4,2024-01-04\n")
    assert frame["region"][0] == "NA" and frame.isna().to_numpy().nonzero()[0].tolist() == [1, 1, 3]


@pytest.mark.parametrize("others", [("TRUE", "FALSE"), ("y", "N"), ("1", "0")])
def test_ways_to_say_yes_are_one_class(read, others):
    with pytest.warns(UserWarning, match="read as"):
        frame = read("x,ok\n" + "".join(f"{i},{word}\n" for i, word in enumerate(["Yes", "No"] * 2 + [*others])))
    assert list(frame["ok"]) == ["Yes", "No"] * 3


def test_letters_alone_stay_codes(read):
    assert read("x,acid\n1,Y\n2,T\n3,F\n5,N\n")["acid"].nunique() == 4


def test_a_cell_may_hold_lines_with_commas_and_comment_signs(read):
    cells = [f"Unit {i}, Block {i}\n# {i} Lane\nLane {i}, Town, XX, YY" for i in range(5)]
    assert list(read(pd.DataFrame({"address": cells, "y": range(5)}).to_csv(index=False))["address"]) == cells


SALES = pd.DataFrame(
    {
        "region": np.repeat(["North", "South", "East"], 4),
        "staff": [41, 15, 55, 27, 25, 45, 46, 44, 17, 15, 36, 23],
        "sales": [188.2, 96.7, 318.8, 158.7, 252.5, 166.2, 266.9, 253.1, 93.6, 191.2, 206.2, 210.4],
    }
)


def line(label, rows, summary="sum"):
    return f"{label},{rows['staff'].agg(summary):.1f},{rows['sales'].agg(summary):.1f}\n"


@pytest.mark.parametrize("label", ["{} Total", "Subtotal", "Total for {}", "Total of the region"])
@pytest.mark.parametrize("subtotal_first", [False, True])
@pytest.mark.parametrize("total_first", [False, True])
def test_totals_are_passed_over_wherever_they_stand(read, label, subtotal_first, total_first):
    parts = []
    for region, rows in SALES.groupby("region", sort=False):
        part = [rows.to_csv(index=False, header=False), line(label.format(region), rows)]
        parts += reversed(part) if subtotal_first else part
    parts.insert(0 if total_first else len(parts), line("Grand total", SALES))
    text = "region,staff,sales\n" + "".join(parts) + line("Average", SALES, "mean")
    assert read(text).to_dict("list") == SALES.to_dict("list")


@pytest.mark.parametrize("last", ["Total knee replacement,389,7\n", "Total,12,140.5\n", line("West", SALES)])
def test_a_total_needs_both_its_label_and_its_sums(read, last):
    assert len(read(SALES.to_csv(index=False) + last)) == 13


def test_a_wrong_total_is_pointed_out_and_spoils_no_right_one(read):
    frame = read(SALES.to_csv(index=False) + line("Total", SALES) + "Total,9000,9000\n")
    assert list(frame["staff"][-2:]) == [23, 9000] and "Kept row 15 as data" in frame.attrs["notes"][-1]


def test_a_category_that_sums_by_chance_is_data(read):
    assert len(read("kind,n\nPart,1\nPart,2\nTotal,3\nPart,5\nTotal,9\nPart,4\nTotal,7\n")) == 7


def workbook(sheets, merged=(), hidden=()):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(content)
    return content.getvalue()


def test_a_hidden_sheet_is_read_only_when_named(read):
    sheets = {"Data": [["a", "b"], [1, 2], [3, 5]], "Lookup": [["code", "rate"], *([i, i / 2] for i in range(99))]}
    content = workbook(sheets, hidden=["Lookup"])
    with pytest.warns(UserWarning, match="Read the sheet 'Data', and not 'Lookup'"):
        assert list(read(content, "a.xlsx")) == ["a", "b"]
    assert len(read(content, "a.xlsx", sheet="lookup")) == 99


def test_merged_cells_hold_their_value_in_every_row(read):
    rows = [["Houses"], ["town", "inputs", None, "price"], [None, "area", "age"]]
    rows += [["Ash", 72, 8, 137], [None, 58, None, 102], ["Elm", 90, 3, 170], [None, 61, 5, 99]]
    shifted = [[], *([None, *row] for row in rows)]
    merged = ["B2:E2", "B3:B4", "C3:D3", "E3:E4", "B5:B6", "D5:D6", "B7:B8"]
    assert read(workbook({"Data": shifted}, merged), "a.xlsx").to_dict("list") == {
        "town": ["Ash", "Ash", "Elm", "Elm"],
        "area": [72, 58, 90, 61],
        "age": [8, 8, 3, 5],
        "price": [137, 102, 170, 99],
    }


def test_a_header_of_two_lines_names_every_column(read):
    assert list(read("inputs,,price\narea,age,\n72,8,137\n58,20,102\n90,3,170\n")) == ["area", "age", "price"]


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_archives(read):
    expected = read(SMALL)
    assert read(gzip.compress(SMALL), "a.csv.gz").equals(expected)
    assert read(zipped({"d/a.csv": SMALL, "__MACOSX/d/._a.csv": b"\0", "README": b"Hi"}), "a.csv.zip").equals(expected)
    whole = zipped({"a.csv": SMALL})
    with pytest.raises(ValueError, match="Is it damaged"):
        read(whole[:36] + whole[39:], "a.zip")
    with pytest.raises(ValueError, match="'a.csv', 'b.csv'"):
        read(zipped({"a.csv": SMALL, "b.csv": SMALL}), "a.zip")


@pytest.mark.parametrize("pack", [lambda data: gzip.compress(data)[:-20], lambda data: zipped({"a.csv": data})])
def test_the_size_limit_stops_the_unpacking(read, monkeypatch, pack):
    """The gzip file lacks its end, so unpacking all of it would give another error."""
    monkeypatch.setattr(sources, "MOST_BYTES", 100_000)
    with pytest.raises(ValueError, match="unpacks to more than the limit of 100,000"):
        read(pack(b"1,2\n" * 2_000_000), "a.csv.gz")


def saved(**variables):
    content = io.BytesIO()
    savemat(content, variables)
    return content.getvalue()


def test_a_matlab_variable_that_cannot_be_used_is_named(read):
    X, y = sparse.csc_matrix([[1.0, 0], [0, 4], [5, 6]]), np.array(["up", "down", "up"], object)
    others = {"cube": np.ones((3, 2, 2)), "short": [1, 2], "Xval": [[1, 2], [3, 4]], "z": [1j, 2, 3], "m": 3}
    with pytest.warns(UserWarning, match="'cube'.*'short'.*'Xval'.*'z'.*'m'"):
        frame = read(saved(X=X, y=y, **others), "a.mat")
    assert frame.to_dict("list") == {"X1": [1, 0, 5], "X2": [0, 4, 6], "y": list(y)}
    with pytest.raises(ValueError, match="variable 'y' cannot be used"):
        read(saved(X=X, y={"a": 1}), "a.mat")


OCTAVE = """# Created by Octave 8.4.0
# name: X
# type: int32 matrix
# ndims: 2
 3 2
  1
  3
  5
  2
  4
  6


# name: settings
# type: scalar struct
# ndims: 2
 1 1
# length: 1
# name: X
# type: scalar
7


# name: t
# type: double_range
# base, limit, increment
0 1 0.5


# name: y
# type: matrix
# rows: 3
# columns: 1
 7.5
 8
 -9e-1
"""


def test_octaves_text_formats(read):
    with pytest.warns(UserWarning, match="'settings'"):
        frame = read(OCTAVE, "a.mat")
    assert frame.to_dict("list") == {"X1": [1, 3, 5], "X2": [2, 4, 6], "t": [0, 0.5, 1], "y": [7.5, 8, -0.9]}
    assert read(" 1.5e+00 2.0e+00\n 3.0e+00 4.5e+00\n", "ascii.mat").to_numpy().tolist() == [[1.5, 2], [3, 4.5]]


def test_an_opendocument_sheet_reads_as_it_was_written(tmp_path):
    table = pd.DataFrame({"area": [1.5, 2.5, 3.5], "price": [10.5, 20.5, 31.5]})
    table.to_excel(tmp_path / "table.ods", index=False)
    pd.testing.assert_frame_equal(jaxbv.read_table(tmp_path / "table.ods"), table)

"""Files as people save them."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import jaxbv

CLEAN = pd.DataFrame(
    {
        "Größe": [1200.5 + 37.25 * i for i in range(12)],
        "città": ["Forlì", "New York", "Zürich"] * 4,
        "price": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8],
    }
)
CSV = CLEAN.to_csv(index=False)
EUROPEAN = CLEAN.to_csv(index=False, sep=";", decimal=",")
HEADER, BODY = CSV.split("\n", 1)


SAME = {
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "spaces": CSV.replace("New York", '"New York"').replace(",", "   "),
    "padding": CSV.replace(",", " , "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("\n1", "\n1."),
    "currency": CSV.replace("\n1", '\n"$1,')
    .replace(",Forlì", '",Forlì')
    .replace(",New", '",New')
    .replace(",Zü", '",Zü'),
    "windows": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "old mac": CSV.replace("\n", "\r"),
    "title": "Prices, 2024\n\n" + CSV,
    "export details": "Report,Sales\nRows,12\n,,\n" + CSV,
    "comments": "# made by a logger\n# version 2\n" + CSV,
    "sep line": "sep=;\n" + EUROPEAN,
    "units": f"{HEADER}\nm²,,EUR\n{BODY}",
    "empty rows and columns": "".join(f",{line},,\n,,,,,\n" for line in CSV.splitlines()),
    "totals": CSV + "Total,,52\n",
    "unlabelled totals": CSV + f"{CLEAN['Größe'].sum()},,52\n",
    "footnote": CSV + "\nSource: a survey\n",
    "scattered notes": CSV + "Source:,,\n,county register,provisional\nChecked by,,accounts\n",
    "a note with a number": CSV + "Rows:,,12\n",
    "a note among the categories": CSV + ",* as spelt locally,\n",
    "one unit": f"{HEADER}\nm²,,\n{BODY}",
    "dashes for units": f"{HEADER}\n-,,-\n{BODY}",
    "header twice": CSV.replace("\n1349.5", f"\n{HEADER}\n1349.5"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table_saved_another_way(read, name):
    assert read(SAME[name]).to_dict("list") == CLEAN.to_dict("list")


def test_workbooks_parquet_and_matlab(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["Some notes"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    CLEAN.to_parquet(tmp_path / "a.parquet")
    with pytest.warns(UserWarning, match="Read the sheet 'Data', and not 'Notes'"):
        assert jaxbv.read_table(tmp_path / "a.xlsx").to_dict("list") == CLEAN.to_dict("list")
    assert jaxbv.read_table(tmp_path / "a.parquet").to_dict("list") == CLEAN.to_dict("list")
    savemat(tmp_path / "a.mat", {"y": [7, 8, 9], "X": [[1, 2], [3, 4], [5, 6]]})
    assert jaxbv.read_table(tmp_path / "a.mat").to_dict("list") == {"X1": [1, 3, 5], "X2": [2, 4, 6], "y": [7, 8, 9]}


def test_two_sheets_of_data_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, rows in (("2023", CLEAN), ("2024", CLEAN[:8])):
            rows.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(ValueError, match="--sheet"):
        jaxbv.read_table(tmp_path / "a.xlsx")
    assert len(jaxbv.read_table(tmp_path / "a.xlsx", sheet="2024")) == 8


@pytest.mark.parametrize("text", [BODY, "A title\n" + BODY, EUROPEAN.split("\n", 1)[1]])
def test_no_header_loses_no_row(read, text):
    assert read(text).to_numpy().tolist() == CLEAN.to_numpy().tolist()


def test_r_row_names_and_numbered_headers(read):
    assert list(read("a b\nr1 1 2\nr2 3 5\nr3 4 4\n")) == ["unnamed1", "a", "b"]
    assert read(pd.DataFrame(np.arange(12).reshape(4, 3) ** 2 + 0.5).to_csv(index=False)).shape == (4, 3)
    assert read("1,2,3\n2,4,6\n3,5,8\n4,1,1\n").shape == (4, 3)


def test_a_workbooks_own_numbers_ignore_the_decimal_commas_in_its_text(tmp_path):
    pd.DataFrame({"typed": ["1,5", "2,25", "3,5"], "stored": [1.234, 2.345, 3.456]}).to_excel(tmp_path / "a.xlsx")
    frame = jaxbv.read_table(tmp_path / "a.xlsx")
    assert list(frame["typed"]) == [1.5, 2.25, 3.5] and list(frame["stored"]) == [1.234, 2.345, 3.456]


def test_negatives_as_accountants_write_them(read):
    assert list(read("a,b\n(1.50),1\n2.25-,2\n3.5,4\n")["a"]) == [-1.5, -2.25, 3.5]


def test_a_stray_word_is_pointed_out_by_row_and_does_not_retype_its_column(read):
    with pytest.warns(UserWarning, match="'price'.*'ask' in row 7"):
        frame = read(CSV.replace(",9\n", ",ask\n"))
    assert frame["price"].dtype == float and list(frame["price"].isna()) == [i == 5 for i in range(12)]


def test_spellings_of_a_category_are_merged_but_codes_are_kept(read):
    with pytest.warns(UserWarning, match="'FORLÌ'"):
        assert read(CSV.replace("Forlì", "FORLÌ", 1))["città"].nunique() == 3
    frame = read("gene,region,garage,y\n" + "AA,NA,None,1\nAa,EU,Big,2\naa,AS,Small,3\n" * 3)
    assert frame.nunique().tolist() == [3] * 4


def test_dates_are_dates_only_where_they_can_be_read_one_way(read):
    assert read("day,y\n01/02/2024,1\n13/02/2024,2\n")["day"][0] == pd.Timestamp("2024-02-01")
    assert read("day,y\n01/02/2024,1\n03/02/2024,2\n")["day"][0] == "01/02/2024"


@pytest.mark.parametrize(
    ("content", "cause", "settled"),
    [
        ("a;b\n1,234;5\n2,345;6\n", "--decimal", {"decimal": "comma"}),
        ("1.5,x,3.5,4\n1.5,2,3.5,4\n1.5,2,3.5,5\n1.5,2,3.5,6\n", "--header", {"header": 0}),
        ("Ѓ,b\n1,2\n".encode("cp1251"), "--encoding", {"encoding": "cp1251"}),
        (CSV.replace(",9\n", ",9,5\n"), "Row 7", None),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n", "Row 3", None),
        ("a,b\n1,5,2,5\n2,5,3,5\n3,5,4,1\n", "decimal commas", None),
        (CSV.replace("Zürich", '"Zürich', 1), "quotation mark", None),
        ("", "empty", None),
        (HEADER, "no rows", None),
        (b"PK\x03\x04 damaged", "cannot be opened", None),
        (bytes(range(256)) * 9, "is not", None),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, content, cause, settled):
    with pytest.raises(ValueError, match=cause):
        read(content)
    assert settled is None or len(read(content, **settled))

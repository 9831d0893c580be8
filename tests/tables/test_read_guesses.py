"""Where the reader must guess, and where it must not: codes, limits, bands, headers and row numbers."""

import io
import logging
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxbv
from jaxbv.tables import gaps, read
from jaxbv.tables.columns import codes, conversion, roles

RNG = np.random.default_rng(0)
SCALE = list(RNG.integers(0, 11, 100))


@pytest.fixture
def load(tmp_path):
    def load(content):
        text = pd.DataFrame(content).to_csv(index=False) if isinstance(content, dict) else content
        (tmp_path / "a.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return conversion.table_of(read.load(tmp_path / "a.csv"))

    return load


@pytest.mark.parametrize(
    "coded",
    [[-(2**31)] * 5, [-(2**31)], [-32768] * 2, [-(2**63)], [-3.4028235e38], [-99, -99, -98], [-999, -998, -997]],
)
def test_limits_of_number_types_and_survey_codes_are_missing(load, coded):
    assert set(codes.find(load({"trust": coded + SCALE, "y": 1}).frame)["trust"]) == set(coded)


@pytest.mark.parametrize("coded", [[99] * 3, [98, 98, 99], [77, 88, 99], [997, 998, 999], [2**31 - 1]])
def test_codes_above_the_rest_get_a_notice(load, coded):
    frame = load({"trust": coded + SCALE, "y": 1}).frame
    (note,) = gaps.coded_notes(frame, "y", codes.find(frame), None)
    assert note.startswith("Kept as values") and all(f"{code} in 'trust'" in note for code in coded)


def test_98_and_99_among_percentages_are_values():
    assert codes.far_above(pd.Series([*range(90), 98, 98, 99, 99])) == []


def test_measurements_past_a_limit_are_numbers_however_many(load):
    nitrate = RNG.lognormal(size=200).round(2)
    written = [">9" if value > 9 else "<0.6" if value < 0.6 else value for value in nitrate]
    table = load({"nitrate": written, "y": 1})
    np.testing.assert_allclose(table.frame["nitrate"], np.where(nitrate < 0.6, 0.3, np.minimum(nitrate, 9)))
    assert "'<0.6'" in table.cells["nitrate"].notes[0] and "half" in table.cells["nitrate"].notes[0]


@pytest.mark.parametrize(
    "bands",
    [
        ["50-", "55-", "60-"],
        ["1935-", "1942-"] * 3,
        ["0", "1-", "5-", "10-"],
        ["72-", "78-", "85+"],
        ["(1)", "(2)"] * 2,
        ["<1", "1", "2", ">2"] * 3,
    ],
)
def test_bands_are_categories(load, bands):
    assert list(load({"band": bands, "y": 1.5}).frame["band"]) == bands


def test_a_decimal_comma_among_decimal_points_gets_a_notice(load):
    (note,) = load({"source": ["1", "4,6", "2"], "y": 0.25}).cells["source"].notes
    assert "'4,6': read with a decimal comma" in note


def test_amounts_that_are_all_negative_are_numbers(load):
    assert list(load({"cost": ["27-", "15-", "12-", "68-", "3-"], "y": 1}).frame["cost"]) == [-27, -15, -12, -68, -3]


@pytest.mark.parametrize("comment", ['"Average" review, as expected', "never below average", "all of it, in sum total"])
def test_a_comment_makes_no_total(load, comment):
    table = load({"comment": ["", "", comment, ""], "pay": [82000, 82000, 82000, 82000], "rise": 2})
    assert len(table.frame) == 4 and not table.sheet.notes


def test_a_rating_called_average_is_data(load):
    ratings, heights = RNG.choice(["Poor", "Average", "Good"], 150), RNG.normal(170, 3, 150).round(1)
    assert len(load({"rating": ratings, "height": heights}).frame) == 150


def test_a_total_may_hold_a_price_and_thousands_points(load):
    assert len(load("item;sold;price\na;900;2,5\nb;1.200;3,5\nc;400;1,5\nTotal;2.500;2,8\n").frame) == 3


@pytest.mark.parametrize("last", ["Zimbabwe,,", "Zimbabwe,NA,", "NA,NA,NA"])
def test_a_last_row_of_missing_values_is_no_footnote(load, last):
    assert len(load(f"country,a,b\nAlbania,1,2\nAlgeria,3,5\nZambia,4,4\n{last}\n").frame) == 4


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("country,1991,1992,1994\nAlbania,0,1,7\nAlgeria,3,42,9\n", ["country", "1991", "1992", "1994"], 2),
        ("country,2020,2010\nAlbania,0,1\nAlgeria,3,42\n", ["country", "2020", "2010"], 2),
        ("Ann,1931,1990\nBo,1920,2001\nCy,1950,2011\n", ["col1", "col2", "col3"], 3),
        ('"","dat"\n"1",2.5\n"2",3.5\n"3",1\n', ["unnamed1", "dat"], 3),
        ('"","eye","hair"\n"1","blue","red"\n"2","grey","red"\n', ["unnamed1", "eye", "hair"], 2),
        ('"","10","25"\n"a",2.5,1\n"b",3.5,7\n', ["unnamed1", "10", "25"], 2),
        (",2.5,1\n0.3,3.5,7\n0.1,4.5,7\n", ["col1", "col2", "col3"], 3),
        ("town,area,tax\n,m²,EUR\nAyr,84.8,1843\n", ["town", "area", "tax"], 1),
        (
            "sold,town,garden,area,tax\n,,,-,-\n2024-01-28,Ayr,no,84.8,1843\n",
            ["sold", "town", "garden", "area", "tax"],
            1,
        ),
    ],
)
def test_headers(load, text, names, rows):
    frame = load(text).frame
    assert (list(frame), len(frame)) == (names, rows)


@pytest.mark.parametrize(
    ("name", "values", "is_first", "why"),
    [
        ("number", 1000 - np.arange(40) ** 2, False, ""),
        ("score", np.arange(40), True, ""),
        ("score", np.arange(40) + 1, False, ""),
        ("number", np.arange(40) + 101, False, "row numbers"),
        ("instant", np.arange(40) + 1, True, "row numbers"),
        ("order_no", 1000 - np.arange(40) ** 2, False, "row numbers"),
    ],
)
def test_a_measurement_is_no_row_number(name, values, is_first, why):
    frame = pd.DataFrame(RNG.normal(size=(40, 2)), columns=["x", "y"])
    frame.insert(0 if is_first else 1, name, values)
    assert roles.why_unusable(name, frame) == why


def test_case_tells_units_apart_but_not_a_typing_slip(load):
    units = ["s"] * 20 + ["S", "kg", "J"]
    frame = load({"unit": units, "sex": ["M", "F"] * 11 + ["m"], "y": 1}).frame
    assert list(frame["unit"]) == units and set(frame["sex"]) == {"M", "F"}


@pytest.mark.parametrize(("saved", "words"), [(None, "'B2', 'B3' have no saved value"), ("0", "all saved as 0")])
def test_formulas_without_values_are_named(tmp_path, saved, words):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["a", "twice", "y"], [1, "=2*A2", 5], [2, "=2*A3", 7], [3, 6, 8]]:
        book.active.append(row)
    book.save(content)

    def with_saved(value):
        with zipfile.ZipFile(content) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
            for name in old.namelist():
                xml = old.read(name).decode().replace("<v></v>", "<v/>").replace("<v />", "<v/>")
                new.writestr(name, xml.replace("<v/>", f"<v>{value}</v>") if value else xml)
        return jaxbv.read_table(tmp_path / "a.xlsx")

    with pytest.warns(UserWarning, match=words):
        with_saved(saved)
    assert with_saved("4").attrs["notes"] == []


def test_text_in_another_encoding_gets_a_notice_and_no_log_line(load, caplog):
    with caplog.at_level(logging.DEBUG, "bs4"):
        table = load("town,y\nЃорче,1\nСкопје,2\n".encode("cp1251"))
        for content, cause in (("a,b\n1,2\n".encode("utf-16-le"), "--encoding"), (b"\xef\xbb\xbf", "empty")):
            with pytest.raises(ValueError, match=cause):
                load(content)
    assert "--encoding" in table.sheet.notes[0] and not caplog.records

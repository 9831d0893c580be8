"""Dates, months, offsets and durations, as files write them."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from jaxbv.tables import read
from jaxbv.tables.columns import conversion, date_text, roles


@pytest.fixture
def load(tmp_path):
    def load(cells, suffix="csv"):
        frame, path = pd.DataFrame({"when": cells, "y": np.arange(len(cells)) ** 2 + 0.5}), tmp_path / f"a.{suffix}"
        {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path, index=False)
        return conversion.table_of(read.load(path))

    return load


MONTHS = pd.date_range("1998-11-01", "2001-02-01", freq="MS")[::-1]


@pytest.mark.parametrize(
    "form", ["%b-%y", "%b %y", "%b '%y", "%B %Y", "%m.%Y", "%m/%Y", "%m-%Y", "%Y-%m", "%Y-%b", "%YM%m", "%b%Y"]
)
def test_a_month_is_its_first_day(load, form):
    assert list(load(MONTHS.strftime(form)).frame["when"]) == list(MONTHS)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_months_that_were_stored_as_numbers_get_a_notice(load, suffix):
    table = load(MONTHS.strftime("%m.%Y").astype(float), suffix)
    assert list(table.frame["when"]) == list(MONTHS) and "a month and a year" in table.cells["when"].notes[0]


@pytest.mark.parametrize("values", [[1.2, 2.2, 3.2], [1.1985, 1.2013, 1.2044], [1.2021, 2.2021, 3.2021, 4.5]])
def test_other_decimals_are_no_months(load, values):
    assert list(load(values).frame["when"]) == values


@pytest.mark.parametrize("form", ["Q%q %Y", "%YQ%q", "%Y-Q%q", "Q%q-%y", "%qQ%Y", "Q%q%Y"])
def test_a_quarter_is_its_first_day(load, form):
    quarters = pd.period_range("2021Q3", "2023Q4", freq="Q")
    assert list(load(quarters.strftime(form)).frame["when"]) == list(quarters.start_time)


DAYS = pd.date_range("2011-01-01", periods=70, freq="7D") + pd.Timedelta(days=2)  # Mondays


@pytest.mark.parametrize(
    ("form", "day_first"),
    [
        ("{0.month}/{0.day}/{0:%y}", False),
        ("{0.day}/{0.month}/{0:%y}", True),
        ("{:%d.%m.%Y}", True),
        ("{:%d-%b-%y}", None),
        ("{:%d%b%Y}", None),
        ("{:%A, %B %d, %Y}", None),
        ("{:%Y/%m/%d}", None),
        ("{:%G-W%V}", None),
    ],
)
def test_days_are_read_where_one_reading_fits_the_whole_column(load, form, day_first):
    table = load([form.format(day) for day in DAYS])
    assert list(table.frame["when"]) == list(DAYS) and table.marks.day_first is day_first


def test_times_with_and_without_seconds(load):
    cells = ["8/6/20 6:57 PM", "7/31/20 12:05 am", "7/31/20 16:50:01.5", "7/30/20", None]
    expected = ["2020-08-06 18:57", "2020-07-31 00:05", "2020-07-31 16:50:01.5", "2020-07-30", None]
    assert list(load(cells).frame["when"]) == [pd.Timestamp(time) for time in expected]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1/1/11", "2/1/11"], "'2/1/11' in row 3 could be day first or month first"),
        (["13/01/2023", "01/14/2023"], "row 2 cannot be month first, and '01/14/2023' in row 3 cannot be day first"),
        (["2023-01-01", "2023-01-02", "soon"], "'soon' in row 4 is no date"),
        (["2023-01-01", "2023-02-30"], "'2023-02-30' in row 3 is no date"),
        (DAYS.strftime("%y-%m-%d"), "or year first"),
        (DAYS[:40].strftime("%b-%d"), "a month and a year, or a month and a day"),
        (["Dec-39", "Jan-40"], "century"),
    ],
)
def test_dates_that_cannot_be_read_stay_text_and_say_why(load, cells, cause):
    column = load(cells).frame["when"]
    assert list(column) == list(cells) and cause in conversion.why_no_dates(column)


def test_date_cells_among_dates_as_text_are_named(load):
    cells = [datetime.datetime(2023, 11, 1), datetime.datetime(2023, 12, 1), "13/01/2023", "14/01/2023"]
    why = conversion.why_no_dates(load(cells, "xlsx").frame["when"])
    assert "mix of date cells and text" in why and "'13/01/2023' in row 4" in why


@pytest.mark.parametrize("cells", [["Market 12", "Junior 10", "Decile 10"], ["08:00-09:00", "09:00-10:00"]])
def test_text_that_only_resembles_dates_is_categories(load, cells):
    assert roles.why_unusable("when", load(cells * 4).frame) == ""


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_time_is_local_and_its_offset_only_orders_the_rows(load, suffix):
    times = pd.date_range("2021-11-06 23:00", periods=5, freq="h", tz="America/New_York")  # the clocks go back
    table = load(times, suffix)
    assert list(table.frame["when"]) == list(times.tz_localize(None))
    assert list(table.frame["when"].dt.hour) == [23, 0, 1, 1, 2]
    assert list(date_text.in_utc(table.frame["when"], table.cells["when"].written)) == list(times.tz_convert(None))


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["36:06:00", "9:12:00", "136:00:36"], [36.1, 9.2, 136.01]),
        (["36:06", "9:12", None], [36.1, 9.2, np.nan]),
        (["-0:30", "1:15"], [-0.5, 1.25]),
        (["1 day, 12:06:00", "9:12:00"], [36.1, 9.2]),
        (pd.to_timedelta([1.5, -0.25], "h"), [1.5, -0.25]),
    ],
)
def test_durations_are_inputs(load, cells, hours):
    frame = load(cells).frame
    np.testing.assert_allclose(frame["when"] / pd.Timedelta(hours=1), hours)
    assert roles.why_unusable("when", frame) == ""


def test_a_word_among_durations_is_missing(load):
    table = load(["26:06:00", "DNF", *["9:12:00"] * 4])
    assert (
        list(table.frame["when"].isna()) == [i == 1 for i in range(6)]
        and "'DNF' in row 3" in table.cells["when"].notes[0]
    )


def test_a_workbooks_durations_are_no_times_of_day(tmp_path):
    book = openpyxl.Workbook()
    for row in [["worked", "bill"], [datetime.timedelta(hours=9.2), 1], [datetime.timedelta(hours=1.5), 2]]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    table = conversion.table_of(read.load(tmp_path / "a.xlsx"))
    assert list(table.frame["worked"] / pd.Timedelta(hours=1)) == [9.2, 1.5]
    assert list(table.sheet.as_typed()["worked"]) == ["9:12:00", "1:30:00"]


def test_one_new_row_is_read_as_its_column_was():
    for cell in ("10.202", "Oct-20", "Q4 2020", "1/10/20"):
        dates = date_text.among_words(pd.Series([cell, "soon"], dtype="string[pyarrow]"), True)
        assert dates[0] == pd.Timestamp("2020-10-01") and pd.isna(dates[1])

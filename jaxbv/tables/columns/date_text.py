"""Read dates, times of day and durations from text. A column is converted only if one reading fits all of it."""

import datetime
import itertools
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.columns.date_parts import MONTHS
from jaxbv.tables.formats.sheet import TEXT
from jaxbv.text import contents
from jaxbv.text.messages import quoted

FIRST_SHORT_YEAR = 1940  # a year of two digits lies in the hundred years from here
LONGEST_SHORT_SPAN = 90  # years. Short years that lie further apart have wrapped around from 2039 to 1940
MONTH_NUMBER_YEARS = (1900, 2099)
FEWEST_MONTHS = 3  # different ones, for numbers such as 12.2022 to be no accident
SAMPLED_CELLS = 200  # that tell whether a column holds dates
EPOCH = datetime.date(1970, 1, 1)  # the day of a time that has none

# The order of the fields, where a date does not show it.
DAY_FIRST, MONTH_FIRST, YEAR_FIRST, NO_YEAR = "day first", "month first", "year first", "no year"

_YEAR = r"(?:1[89]|20)\d\d"
_OTHER_DAYS = (
    rf"q[1-4][-/ ']*{_YEAR}|q[1-4][-/ ']+\d\d|[1-4]q ?{_YEAR}|{_YEAR}[-/ ]?(?:q[1-4]|[mw]\d\d?)|\d\d?[-.]{_YEAR}"
    rf"|{_YEAR}[-/ ]{contents.MONTH}(?:[-/ ]\d\d?)?|(?:\d\d?(?:st|nd|rd|th)?[/ ]?)?{contents.MONTH}[,/]? ?{_YEAR}"
    rf"|(?:\d\d?/)?{contents.MONTH}(?:/| ?')\d\d|\d\d{contents.MONTH}(?:\d\d){{1,2}}"
)
_BEFORE_TIME = r"(?:^|[ t,]+|(?<=\d{4}):|(?<=[a-z]\d\d):)"  # SAS writes 03JAN2022:10:00
_DATE = re.compile(
    rf"(?:(?:{contents.WEEKDAY},? )?(?P<day>{contents.DAY}|{_OTHER_DAYS}))?"
    rf"(?:{_BEFORE_TIME}(?P<time>{contents.TIME})(?(day)(?P<offset>{contents.OFFSET})?))?",
    re.IGNORECASE,
)
_CLOCK = re.compile(
    r"(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?\s*(?:z|utc)?",
    re.IGNORECASE,
)
_DURATION = r"-?(?:\d+ days?,? \+?)?\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_NO_TIME_OF_DAY = r"-.*|.*day.*|(?:2[5-9]|[3-9]\d|\d\d\d+):.*|24:.*[1-9].*"
_YEAR_LAST = r"(?:[A-Za-z.]+,? )?\d\d?[-/.] ?\d\d?[-/.].*"
_ISO = r"(?:[A-Za-z.]+,? )?\d{4}-\d\d-\d\d.*"


class Dates(NamedTuple):
    values: pd.Series | None  # None if the column cannot be read
    day_first: bool | None = None  # None unless the dates show it
    problem: str = ""  # why there are no values, and what to do


def is_date(cell: str) -> bool:
    """Whether it has the form of a date or a time of day."""
    return bool(cell and _DATE.fullmatch(cell))


def are_dates(cells: Iterable[str]) -> bool:
    found = [is_date(cell) for cell in itertools.islice(cells, SAMPLED_CELLS)]
    return sum(found) > len(found) / 2


def read(column: pd.Series, assumed_day_first: bool | None = None) -> Dates:
    """From text with NaN in its gaps. A time is taken as it is written, without its offset from UTC."""
    cells = column.dropna()
    parts = [match.group("day", "time") if (match := _DATE.fullmatch(cell)) else ("?", "?") for cell in cells]
    split = pd.DataFrame(parts, cells.index, ["day", "time"], object).fillna("")
    days, times = split["day"], split["time"]
    seconds = times.map({time: _seconds(time) for time in times.unique()}).astype(float)
    readings = {order: _read_days(days, order) for order in (DAY_FIRST, MONTH_FIRST, YEAR_FIRST, NO_YEAR)}
    if problem := _problem(cells, days, seconds, readings):
        return Dates(None, problem=problem)

    orders = _possible_orders(readings)
    is_ambiguous = any(not readings[order].equals(readings[orders[0]]) for order in orders)
    shows_order = orders in ([DAY_FIRST], [MONTH_FIRST])
    if is_ambiguous and assumed_day_first is not None and orders == [DAY_FIRST, MONTH_FIRST]:
        orders = [DAY_FIRST if assumed_day_first else MONTH_FIRST]
    elif is_ambiguous:
        differs = readings[orders[0]] != readings[orders[-1]]
        options = "a month and a year, or a month and a day" if NO_YEAR in orders else " or ".join(orders)
        return Dates(None, problem=f"{_first(cells, differs)} could be {options}. Write dates as 2024-12-31.")

    midnights = readings[orders[0]]
    years = midnights.dt.year
    if years.max() - years.min() > LONGEST_SHORT_SPAN and not days.str.contains(r"\d{4}").any():
        return Dates(None, problem="its years have two digits, and their century is unclear. Write them with four.")
    values = midnights + (seconds * 1e6).round().to_numpy(np.int64).astype("timedelta64[us]")
    return Dates(values.reindex(column.index), orders == [DAY_FIRST] if shows_order else None)


def among_words(cells: pd.Series, assumed_day_first: bool | None = None) -> pd.Series:
    """For text that is known to hold dates: NaT for each word, and throughout if the dates cannot be read."""
    numbers = pd.Series(numerals.parse(cells).values("."), cells.index)
    if numbers.notna().any() and (months := months_from_numbers(numbers, fewest_months=0)) is not None:
        return months
    column = cells.astype(object).where([is_date(cell) for cell in cells])
    dates = read(column, assumed_day_first).values if column.notna().any() else None
    return pd.Series(pd.NaT, cells.index) if dates is None else dates


def _first(cells: pd.Series, is_chosen: pd.Series | np.ndarray) -> str:
    chosen = cells[is_chosen]
    return f"{quoted(chosen.iloc[:1])} in row {chosen.index[0]}"


def _problem(cells: pd.Series, days: pd.Series, seconds: pd.Series, readings: dict[str, pd.Series]) -> str:
    """Why no reading fits the whole column, or "" if one does."""
    is_unread = pd.DataFrame(readings).drop(columns=NO_YEAR).isna()
    is_no_date = is_unread.all(axis=1) | seconds.isna()
    if is_no_date.any():
        return f"{_first(cells, is_no_date)} is no date. Write dates as 2024-12-31."
    if (days == "").any() and (days != "").any():
        return f"{_first(cells, days == '')} is a time without its day. Write dates as 2024-12-31 18:30."
    if mix := on_mix(cells):
        return mix
    if is_unread.any().all():
        return (
            f"{_first(cells, is_unread[MONTH_FIRST])} cannot be month first, and "
            f"{_first(cells, is_unread[DAY_FIRST])} cannot be day first. Write dates as 2024-12-31."
        )
    return ""


def on_mix(cells: pd.Series) -> str:
    """Sentences on a mix of 2023-11-01 and 13/01/2023, or "" if there is none."""
    text = cells.astype(TEXT)
    is_iso, is_year_last = numerals.matches(text, _ISO), numerals.matches(text, _YEAR_LAST)
    if not (is_iso.any() and is_year_last.any()):
        return ""
    return (
        f"it mixes dates such as {_first(cells, is_iso)} with {_first(cells, is_year_last)}. A spreadsheet "
        "leaves such a mix of date cells and text when it opens another country's dates, and swaps day and month "
        "in the date cells. Use the original file, or import it again with the right order of day and month."
    )


def _possible_orders(readings: dict[str, pd.Series]) -> list[str]:
    """24-12-31 and Dec-31 are rarely year first or without a year, so that counts only if it sorts the rows better."""
    fitting = [order for order, days in readings.items() if days.notna().all()]
    usual = [order for order in fitting if order in (DAY_FIRST, MONTH_FIRST)]
    if not usual:
        return [YEAR_FIRST]
    usual_disorder = min(_disorder(readings[order]) for order in usual)
    return [order for order in fitting if order in usual or 2 * _disorder(readings[order]) + 1 < usual_disorder]


def _disorder(days: pd.Series) -> int:
    """The number of steps from row to row that go against the column's main direction."""
    steps = np.diff(days.to_numpy().astype(np.int64))
    return int(min(np.sum(steps > 0), np.sum(steps < 0)))


def _read_days(days: pd.Series, order: str) -> pd.Series:
    """NaT for each day that does not exist in this order."""
    places, distinct = pd.factorize(days)
    found = np.full(len(distinct), np.datetime64("NaT", "us"))
    for place, day in enumerate(distinct):
        with suppress(ValueError):
            found[place] = _day(day, order)
    return pd.Series(found[places], days.index)


def _day(text: str, order: str) -> datetime.date:
    """A month, a quarter or a week is its first day."""
    if not text:
        return EPOCH
    numbers = re.findall(r"(?<=[Qq])\d(?=\d{4})|\d+", text)  # Q42010 has two
    word = next((word for word in re.findall("[A-Z][a-z]*", text.title()) if word not in ("St", "Nd", "Rd", "Th")), "")
    if not numbers:
        raise ValueError(text)
    if order == NO_YEAR and word[:3] in MONTHS and len(numbers) == 1:
        return datetime.date(2000, MONTHS.index(word[:3]) + 1, int(numbers[0]))  # a leap year has every day

    starts_with_year = len(numbers[0]) == 4 or (order == YEAR_FIRST and not word and len(numbers[-1]) < 4)
    year = _year(numbers.pop(0 if starts_with_year else -1))
    fields = [int(number) for number in numbers]
    if word == "Q":
        return datetime.date(year, 3 * fields[0] - 2, 1)
    if word == "W":
        return datetime.date.fromisocalendar(year, fields[0], 1)
    if word[:3] in MONTHS:
        fields.insert(0, MONTHS.index(word[:3]) + 1)
    elif len(fields) == 2 and not starts_with_year:
        if order not in (DAY_FIRST, MONTH_FIRST):
            raise ValueError(text)
        fields = fields[::-1] if order == DAY_FIRST else fields
    month, day = [*fields, 1][:2]
    return datetime.date(year, month, day)


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    return int(digits) if len(digits) == 4 else FIRST_SHORT_YEAR + (int(digits) - FIRST_SHORT_YEAR) % 100


def _seconds(time: str) -> float:
    """Since midnight, or NaN if no clock shows that time."""
    if not time:
        return 0.0
    clock = _CLOCK.fullmatch(time)
    if not clock or int(clock["hour"]) > 24:
        return np.nan
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"].lower() == "pm" else 0)
    return 3600 * hour + 60 * int(clock["minute"]) + float((clock["second"] or "0").replace(",", "."))


def in_utc(dates: pd.Series, written: pd.Series) -> pd.Series:
    """The local times that were read from `written`, less their offsets from UTC. Rows are put in order by these."""
    if isinstance(written.dtype, pd.DatetimeTZDtype):
        return written.dt.tz_convert(None)
    if written.dtype.kind == "M":
        return dates
    minutes = [_offset_minutes(str(cell)) for cell in written]
    return dates - np.array(minutes, "timedelta64[m]")


def _offset_minutes(cell: str) -> int:
    match = _DATE.fullmatch(cell)
    if not match or not match["offset"]:
        return 0
    digits = match["offset"][1:].replace(":", "")
    minutes = 60 * int(digits[:2]) + int(digits[2:] or 0)
    return -minutes if match["offset"].startswith("-") else minutes


def months_from_numbers(column: pd.Series, fewest_months: int = FEWEST_MONTHS) -> pd.Series | None:
    """The months that numbers such as 12.2022 stand for, or None if any of them is not of that form."""
    values = column.dropna().astype(float)
    if not values.between(1, 13, inclusive="left").all():
        return None
    months, years = values // 1, (values % 1 * 10_000).round(6)
    are_years = years.between(*MONTH_NUMBER_YEARS).all() and not (years % 1).any()
    if not are_years or months.nunique() < fewest_months:
        return None
    if fewest_months and not (years % 100).any():  # 1.2, 2.2 and 3.2 are no months of 2000
        return None
    since_epoch = (12 * (years - EPOCH.year) + months - 1).to_numpy(np.int64)
    return pd.Series(since_epoch.astype("datetime64[M]").astype("datetime64[us]"), values.index).reindex(column.index)


def are_durations(cells: pd.Series, most_words: float) -> bool:
    """Whether all but `most_words` are written as 36:07:00 is, and some can be no time of day."""
    fits = numerals.matches(cells, _DURATION)
    if np.sum(~fits) > most_words or cells[~fits].str.contains("[0-9]").any():
        return False
    cells = cells[fits]
    # Beside 1:02:03, the cell 59:10 could be in hours or in minutes.
    return bool(numerals.matches(cells, _NO_TIME_OF_DAY).any() and cells.str.count(":").nunique() == 1)


def durations(cells: pd.Series) -> pd.Series:
    """From 36:07:00, 36:07 or "2 days 06:00:00". NaT for other text, and for a bare number, which has no unit."""
    with_seconds = cells.mask(numerals.matches(cells, r"[^:]*:\d\d"), cells + ":00")
    return pd.to_timedelta(with_seconds.astype(object).mask(numerals.could_be_numbers(cells)), errors="coerce")

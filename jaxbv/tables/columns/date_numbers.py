"""Numbers that stand for dates, and dates that stand for none."""

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxbv.tables.columns.numerals import is_numeric
from jaxbv.tables.formats.sheet import TEXT
from jaxbv.text.messages import quoted

SERIAL_EPOCH = pd.Timestamp("1899-12-30")  # day 0 of a spreadsheet's dates
SERIAL_DATES = (10_000, 80_000)  # 1927 to 2119, so that neither 2024 nor 20240131 is one
RECENT_SERIALS = (18_264, 49_309)  # 1950 to 2034
MOST_SERIAL_RATIO = 1.5  # of the last to the first, as from 1990 to 2034
ROUND_STEP, MOST_ROUND = 10, 0.5  # amounts are often multiples of ten, and one date in ten is
FEWEST_DATES = 12  # different ones, for the form of the numbers to be no accident

DIGITS = "%Y%m%d%H%M%S"
FIRST_MOMENT = "00000101000000"  # for the digits that are not given
DIGIT_COUNTS = (6, 8, 12, 14)  # to the month, the day, the minute and the second
DIGIT_YEARS = (1900, 2099)

FIRST_YEAR, LAST_YEAR = 1, 9999  # of the calendars of programs
PLACEHOLDER_GAP = 50  # years, from any other date
MOST_PLACEHOLDERS = 3  # more are a table of centuries


def from_serials(values: pd.Series) -> pd.Series | None:
    """The dates that a spreadsheet means by these numbers, if all could be such."""
    if not is_numeric(values) or values.isna().all() or not values.dropna().between(*SERIAL_DATES).all():
        return None
    return SERIAL_EPOCH + pd.to_timedelta(values, unit="D").dt.round("s")


def look_like_serials(values: pd.Series) -> bool:
    """Whether they are days of recent years. Amounts seldom keep to so narrow a band so far from 0."""
    days = values.dropna().unique()
    if len(days) < FEWEST_DATES or days.min() < RECENT_SERIALS[0] or days.max() > RECENT_SERIALS[1]:
        return False
    return bool(days.max() <= MOST_SERIAL_RATIO * days.min() and np.mean(days % ROUND_STEP == 0) < MOST_ROUND)


def on_serials(name: str) -> str:
    return f"The numbers in {quoted([name])} are read as a spreadsheet's dates, which count days from 1900."


def on_possible_serials(name: str) -> str:
    return (
        f"The numbers in {quoted([name])} are taken as amounts. If they are a spreadsheet's dates, which count days "
        "from 1900, format them as dates or name the column in --time."
    )


def from_digits(values: pd.Series) -> pd.Series | None:
    """The dates that numbers such as 20220103 spell, if all do. Zeros or nines alone are no date."""
    if not is_numeric(values) or values.isna().all() or (count := _digit_count(values.max())) not in DIGIT_COUNTS:
        return None
    known = values[values.notna() & (values != 0) & (values != 10**count - 1)]
    is_unusual = ~(known // 10 ** (count - 4)).between(*DIGIT_YEARS)
    if is_unusual.all() or known[is_unusual].nunique() > MOST_PLACEHOLDERS or (known % 1).any():
        return None
    digits = known.astype(np.int64).astype(TEXT).str.zfill(count) + FIRST_MOMENT[count:]
    iso = digits.str.replace("(....)(..)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5:\6", regex=True)
    try:
        dates = pd.Series(pa.array(iso).cast(pa.timestamp("us")).to_numpy(zero_copy_only=False), known.index)
    except pa.ArrowInvalid:
        return None
    return dates.reindex(values.index) if _are_at_new_year(dates[is_unusual]).all() else None


def as_digits(dates: pd.Series, like: float) -> pd.Series:
    """The reverse of `from_digits`, with as many digits as `like`. NaN if that is too unlike a date."""
    count = _digit_count(like)
    is_like_a_date = count in DIGIT_COUNTS and DIGIT_YEARS[0] <= like // 10 ** (count - 4) <= DIGIT_YEARS[1]
    return dates.dt.strftime(DIGITS).str[:count].astype(float).where(dates.notna() & is_like_a_date)


def _digit_count(number: float) -> int:
    return len(f"{number:.0f}")


def are_placeholders(dates: pd.Series, usual: pd.Series | None = None) -> pd.Series:
    """Such as 9999-12-31 or 1753-01-01: at the turn of a year, and far beyond the other dates and the `usual` ones."""
    years = dates.dt.year + (dates.dt.month == 12)  # so that 1899-12-30 lies with 1900-01-01
    is_round = _are_at_new_year(dates)
    usual_years = [] if usual is None else usual.dt.year
    distinct = np.unique([*years.dropna().unique(), *usual_years])
    is_apart = np.diff(distinct, prepend=-np.inf, append=np.inf) > PLACEHOLDER_GAP
    is_suspect = is_round & years.isin(distinct[is_apart[:-1] & is_apart[1:]])
    rest = [*years[~is_suspect].dropna().unique(), *usual_years]
    is_beyond = is_suspect & ~years.between(min(rest, default=FIRST_YEAR), max(rest, default=LAST_YEAR))
    is_calendars_end = dates.dt.year.isin([FIRST_YEAR, LAST_YEAR])
    return is_calendars_end | (is_beyond & (years[is_beyond].nunique() <= MOST_PLACEHOLDERS))


def _are_at_new_year(dates: pd.Series) -> pd.Series:
    return (100 * dates.dt.month + dates.dt.day).isin([1230, 1231, 101])

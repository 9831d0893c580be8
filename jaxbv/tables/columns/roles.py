"""What a column is for, judged by its name and its values: an input, an identifier, row numbers or dates."""

import numpy as np
import pandas as pd

from jaxbv.tables.columns import date_text, names, numerals
from jaxbv.tables.columns.conversion import EXACT_INTEGERS, SAMPLED_DATES, are_na
from jaxbv.tables.formats.grid import TEXT
from jaxbv.tables.layout.header import YEARS
from jaxbv.tables.table import Table
from jaxbv.text import contents

FEWEST_GROUPS = 20  # an identifier with fewer values is a category
FEWEST_COUNTED = 5  # rows, for 1, 2, 3 and so on to be no accident
FEWEST_SHUFFLED = 31  # the same, where the numbers are out of order
LEAST_SERIAL_DATE = 10_000  # spreadsheets count days from 1900


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def are_dates(column: pd.Series) -> bool:
    """Or durations, or text that has the form of dates and could not be read."""
    if column.dtype.kind in "mM":
        return True
    return column.dtype == object and date_text.are_dates(column.dropna().iloc[:SAMPLED_DATES])


def why_unusable(name: str, frame: pd.DataFrame) -> str:
    """Why a column is no input unless it is asked for, or "" if it is one."""
    column = frame[name].dropna()
    distinct = column.nunique()
    if column.empty or _are_separators(column):
        return "empty"
    if column.dtype.kind == "m":
        return "constant" if distinct == 1 else ""
    are_serial_dates = names.DATE.search(name) and is_numeric(column) and column.min() > LEAST_SERIAL_DATE
    if are_serial_dates or are_dates(column):
        return "dates"
    if not is_numeric(column):
        is_declared = isinstance(column.dtype, pd.CategoricalDtype) and distinct <= contents.MOST_CATEGORIES
        if not is_declared and not contents.are_few(distinct, len(column)):
            return f"names or identifiers: {distinct:,} different values"
    elif _are_whole(column):
        if names.ID.fullmatch(name) and distinct > 2:
            return "identifiers"
        if _numbers_rows(name, frame):
            return "row numbers"
    return "constant" if distinct == 1 else ""


def is_named_id(name: str) -> bool:
    return bool(names.ID.fullmatch(name))


def is_numbered_category(name: str, frame: pd.DataFrame) -> bool:
    """Such as the `store_id` of five stores."""
    column = frame[name].dropna()
    if not (names.ID.fullmatch(name) and is_numeric(column) and _are_whole(column)):
        return False
    distinct = column.nunique()
    return 2 < distinct < FEWEST_GROUPS and contents.are_few(distinct, len(column))


def is_row_number(name: str, frame: pd.DataFrame) -> bool:
    """Whether the column says only where a row stands, even if it is called `id`."""
    column = frame[name].dropna()
    if column.empty or not is_numeric(column) or not _are_whole(column):
        return False
    return _counts_up(column) if names.ID.fullmatch(name) else _numbers_rows(name, frame)


def is_time_axis(name: str, column: pd.Series) -> bool:
    """Whether a column says when each row was recorded: it is named as a time, and is sorted or holds years."""
    if not (is_numeric(column) and _is_named_as_time(name)):
        return False
    return column.is_monotonic_increasing or column.is_monotonic_decreasing or column.between(YEARS[0], YEARS[-1]).all()


def _is_named_as_time(name: str) -> bool:
    return bool(names.TIME.search(name.replace("_", " ")) or names.DATE.search(name))


def repeating_identifiers(table: Table) -> list[str]:
    """The columns that name something with several rows, such as a patient. Those with the fewest values come first."""
    named = [name for name in table.frame if names.ID.fullmatch(name)]
    if not named:
        return []
    is_first = ~table.written.astype(str).duplicated().to_numpy()  # a row that was pasted twice repeats its id too
    counts = {}
    for name in named:
        keys = exact_values(name, table)[is_first].dropna()
        if FEWEST_GROUPS <= keys.nunique() < len(keys):
            counts[name] = keys.nunique()
    return sorted(counts, key=counts.__getitem__)


def exact_values(name: str, table: Table) -> pd.Series:
    """The column, or its text where numbers would confuse two values: with stray words, or too long for a float."""
    column = table.frame[name]
    if column.dtype == object and names.ID.fullmatch(name):
        return column.mask(are_na(column))  # or all who lack an id would be taken for one
    if name in table.units:
        return column
    if column.dtype.kind != "f" or not (name in table.cell_notices or (column.abs() >= EXACT_INTEGERS).any()):
        return column
    written = table.written[name].astype(str).astype(TEXT).fillna("")
    return written.astype(object).mask(numerals.are_missing(written))


def _are_separators(column: pd.Series) -> bool:
    """Such as the commas that a spreadsheet leaves at the ends of a semicolon file's lines."""
    return column.dtype == object and all(not str(value).strip(",;") for value in column)


def _are_whole(column: pd.Series) -> bool:
    return not (column % 1).any()


def _counts_up(column: pd.Series) -> bool:
    return len(column) >= FEWEST_COUNTED and column.min() in (0, 1) and bool((np.diff(np.sort(column)) == 1).all())


def _numbers_rows(name: str, frame: pd.DataFrame) -> bool:
    column = frame[name].dropna()
    distinct = column.nunique()
    if len(column) / 2 < distinct < len(column):  # a row that was pasted twice repeats its number too
        column = frame.drop_duplicates()[name].dropna()
    has_other_inputs = frame.shape[1] > 2
    if distinct == len(column) and names.COUNTER.fullmatch(name):
        return has_other_inputs or name.startswith("unnamed")
    if not has_other_inputs or distinct < len(column) or len(column) < FEWEST_COUNTED:
        return False
    is_no_accident = column.is_monotonic_increasing or len(column) >= FEWEST_SHUFFLED
    if names.POSSIBLE_COUNTER.fullmatch(name):
        return bool(np.median(np.diff(column)) == 1 or (_counts_up(column) and is_no_accident))
    # Under any other name, only a first column of 1, 2, 3 and so on. A score or a dose may take each value once.
    is_first = name == frame.columns[0] and not _is_named_as_time(name)
    return bool(is_first and column.min() == 1 and _counts_up(column) and is_no_accident)

"""What a column is for, by its name and its values: an input, a category, an identifier, row numbers or dates."""

import numpy as np
import pandas as pd

from jaxbv.tables.columns import date_text, names, numerals
from jaxbv.tables.columns.cells import Cells, are_na
from jaxbv.tables.columns.conversion import Table
from jaxbv.tables.columns.numerals import EXACT_INTEGERS, is_numeric
from jaxbv.text import contents

FEWEST_GROUPS = 20  # an identifier with fewer values is a category
FEWEST_COUNTED = 5  # rows, for 1, 2, 3 and so on to be no accident
FEWEST_SHUFFLED = 31  # the same, where the numbers are out of order
LEAST_SERIAL_DATE = 10_000  # spreadsheets count days from 1900


def are_dates(column: pd.Series) -> bool:
    """Or durations, or text that has the form of dates and could not be read."""
    return column.dtype.kind in "mM" or (column.dtype == object and date_text.are_dates(column.dropna()))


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
        if not _is_declared(column) and not contents.are_few(distinct, len(column)):
            return f"names or identifiers: {distinct:,} different values"
    elif _are_whole(column):
        if names.ID.fullmatch(name) and distinct > 2:
            return "identifiers"
        if _numbers_rows(name, frame):
            return "row numbers"
    return "constant" if distinct == 1 else ""


def is_numbered_category(name: str, frame: pd.DataFrame) -> bool:
    """Such as the `store_id` of five stores."""
    column = frame[name].dropna()
    if not (names.ID.fullmatch(name) and _are_whole(column)):
        return False
    distinct = column.nunique()
    return 2 < distinct < FEWEST_GROUPS and contents.are_few(distinct, len(column))


def is_row_number(name: str, frame: pd.DataFrame) -> bool:
    """Whether the column says only where a row stands, even if it is called `id`."""
    column = frame[name].dropna()
    if column.empty or not _are_whole(column):
        return False
    return _counts_up(column) if names.ID.fullmatch(name) else _numbers_rows(name, frame)


def _is_named_as_time(name: str) -> bool:
    return bool(names.TIME.search(name.replace("_", " ")) or names.DATE.search(name))


def repeating_identifiers(table: Table) -> list[str]:
    """The columns that name something with several rows, such as a patient. Those with the fewest values come first."""
    named = [name for name in table.frame if names.ID.fullmatch(name)]
    if not named:
        return []
    is_first = ~table.sheet.cells.astype(str).duplicated().to_numpy()  # a row that was pasted twice repeats its id too
    counts = {}
    for name in named:
        keys = exact_values(name, table)[is_first].dropna()
        if FEWEST_GROUPS <= keys.nunique() < len(keys):
            counts[name] = keys.nunique()
    return sorted(counts, key=counts.__getitem__)


def exact_values(name: str, table: Table) -> pd.Series:
    """The column, or its text where numbers would confuse two values: with stray words, or too long for a float."""
    column, cells = table.frame[name], table.cells[name]
    if column.dtype == object and names.ID.fullmatch(name):
        return column.mask(are_na(column))  # or all who lack an id would be taken for one
    is_inexact = column.dtype.kind == "f" and (cells.notes or (column.abs() >= EXACT_INTEGERS).any())
    return cells.words if is_inexact and not cells.unit else column


def are_labels(name: str, table: Table) -> bool:
    """Whether a column of numbers holds no amounts: postcodes, codes with leading zeros, or the ids of a few stores."""
    if not _are_whole(table.frame[name].dropna()):
        return False
    is_postcode = bool(names.POSTCODE.fullmatch(name))
    return is_postcode or is_numbered_category(name, table.frame) or _has_leading_zeros(table.cells[name])


def _has_leading_zeros(cells: Cells) -> bool:
    return cells.is_text and bool(numerals.matches(cells.text, r"0\d+").any())


def labels(name: str, table: Table) -> pd.Series:
    """The column as text, with NaN in its gaps. A code keeps its leading zeros, and a word among codes is one too."""
    column, cells = table.frame[name], table.cells[name]
    if not is_numeric(column):
        return column.astype(object).map(str, na_action="ignore").astype(object)
    if cells.unit or _has_leading_zeros(cells):
        return cells.words
    return exact_values(name, table).astype(object).map(numerals.spelling_of, na_action="ignore").astype(object)


def are_categories(name: str, table: Table) -> bool:
    """Whether the column's labels repeat enough to be categories rather than names."""
    return _is_declared(table.frame[name]) or contents.are_categories(labels(name, table).value_counts().to_numpy())


def _is_declared(column: pd.Series) -> bool:
    """As categories, by a Parquet file."""
    return column.dtype == "category" and column.nunique() <= contents.MOST_CATEGORIES


def words_among_numbers(column: pd.Series) -> list[str]:
    """The words of a column of text that is mostly numbers."""
    if column.dtype != object:
        return []
    text = Cells(column.dropna()).text
    is_number = numerals.could_be_numbers(text)
    return list(text[~is_number].unique()) if is_number.sum() > len(text) / 2 else []


def _are_separators(column: pd.Series) -> bool:
    """Such as the commas that a spreadsheet leaves at the ends of a semicolon file's lines."""
    return column.dtype == object and all(not str(value).strip(",;") for value in column)


def _are_whole(column: pd.Series) -> bool:
    return is_numeric(column) and not (column % 1).any()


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

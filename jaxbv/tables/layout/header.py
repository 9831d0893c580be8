"""Tell which row of a grid names the columns, and where the data starts."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats.sheet import TEXT, flat
from jaxbv.text.messages import quoted

NO_HEADER = 0
SEARCHED_ROWS = 400  # that are looked at to tell the columns' kinds and the header
MOST_TITLE_ROWS = 20
TITLE_CELLS = 2  # as in "Exported, 2024"
NUMBER_PENALTY = 0.5  # for each number in a row that would be the header
YEARS = range(1801, 2200)
MOST_YEARS_BELOW = 0.1  # of the cells under a header of years that are not consecutive
NO_UNIT = ["", "-", "--", "–", "—"]


class Header(NamedTuple):
    row: int  # its number, or NO_HEADER
    names: list[str]  # empty text where a column has none
    data_start: int  # the number of the first row that may hold data


class _FirstRows:
    """The first rows of a grid. Arrays are (row, column), (row,) or (column,), by position and not by number."""

    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.row_numbers = cells.index.to_numpy()
        text = flat(cells)
        self.is_number = numerals.could_be_numbers(text).reshape(cells.shape)
        self.is_filled = (text != "").to_numpy(bool).reshape(cells.shape)
        has_value = ~numerals.are_missing(text).reshape(cells.shape)

        later = slice(len(cells) // 2, None)  # below any titles
        self.widths = self.is_filled.sum(1)
        self.usual_width = np.median(self.widths[later])
        self.is_full = self.widths >= min(max(2, self.usual_width / 2), self.usual_width)
        self.is_full |= ~self.is_filled[:, 0] & self.is_filled[:, 1:].all(1)  # R and pandas name no row names
        self.first_full = int(np.argmax(self.is_full))
        self.is_numeric_column = self.is_number[later].sum(0) >= np.maximum(1, has_value[later].sum(0) / 2)

        # A header shows as words where numbers belong, so these count only in the numeric columns.
        self.words = (has_value & ~self.is_number)[:, self.is_numeric_column].sum(1)
        self.numbers = self.is_number[:, self.is_numeric_column].sum(1)

    def names(self, at: int) -> list[str]:
        return self.cells.iloc[at].tolist()

    def recurs(self, at: int) -> np.ndarray:
        """For each column, whether this row's cell comes again below it."""
        return (self.cells.iloc[at + 1 :] == self.cells.iloc[at]).to_numpy(bool).any(0)

    def holds_units(self, at: int) -> bool:
        """Whether the row has only dashes, or words where the columns have numbers, and data follows it."""
        if at + 1 >= len(self.cells) or self.is_number[at].any():
            return False
        is_unit = ~self.cells.iloc[at].isin(NO_UNIT).to_numpy(bool)
        return not is_unit.any() or bool(self.words[at] and not is_unit[~self.is_numeric_column].any())

    def heads_row_names(self, at: int) -> bool:
        """Whether only the row's first cell is empty, above different names or rising whole numbers."""
        below = self.cells.iloc[at + 1 :, 0]
        if self.is_filled[at, 0] or not self.is_filled[at, 1:].all() or not below.is_unique or (below == "").any():
            return False
        if not self.is_numeric_column[0]:
            return True
        values = numerals.parse(below).values(".")
        return bool((np.diff(values) == 1).all() or not self.is_number[at].any())

    def header_at(self, at: int) -> Header:
        last_line = at + 1 if self.holds_units(at + 1) else at
        return Header(self.row_numbers[at], self.names(at), self.row_numbers[last_line] + 1)

    def data_from(self, at: int) -> Header:
        return Header(NO_HEADER, [""] * self.cells.shape[1], self.row_numbers[at])


def named_by_user(cells: pd.DataFrame, row: int) -> Header:
    if row == NO_HEADER:
        return Header(NO_HEADER, [""] * cells.shape[1], 1)
    if row not in cells.index:
        raise ValueError(f"Row {row} is empty or past the end, so it cannot be the header. Check --header.")
    return Header(row, cells.loc[row].tolist(), row + 1)


def find(cells: pd.DataFrame) -> Header:
    top = _FirstRows(cells.iloc[:SEARCHED_ROWS])
    if len(top.cells) == 1:
        return top.data_from(0) if top.is_number.any() else top.header_at(0)
    if not top.is_numeric_column.any():
        return _among_words(top)

    positions = np.arange(len(top.cells))
    could_name = top.is_full & (top.words > 0) & (top.words >= top.numbers)
    is_no_title = (top.widths > min(TITLE_CELLS, top.usual_width - 1)) | (top.numbers == top.widths)
    could_be_data = top.is_full & is_no_title & (top.numbers > top.words)
    below_titles = positions >= _table_start(top, could_name)

    data_rows = positions[could_be_data & below_titles]
    first_data = data_rows[0] if len(data_rows) else len(positions)
    candidates = positions[could_name & below_titles & (positions < first_data)]
    if len(candidates):
        return _best_of(top, candidates.tolist())
    if top.heads_row_names(top.first_full):
        return top.header_at(top.first_full)
    if not len(data_rows):
        return top.data_from(top.first_full)
    return _numbers_as_names(top, first_data)


def _among_words(top: _FirstRows) -> Header:
    """With no numbers to go by, the first row is data if each of its values comes again."""
    first = top.first_full
    is_data = top.recurs(first)[top.is_filled[first]].all()
    return top.data_from(first) if is_data else top.header_at(first)


def _table_start(top: _FirstRows, could_name: np.ndarray) -> int:
    """A whole row of words after an empty line starts the table, whatever the lines above look like."""
    follows_a_gap = np.diff(top.row_numbers, prepend=top.row_numbers[0]) > 1
    starts = could_name & follows_a_gap & (top.numbers == 0) & (top.widths >= top.usual_width)
    return int(np.flatnonzero(starts[:MOST_TITLE_ROWS]).max(initial=0))


def _best_of(top: _FirstRows, candidates: list[int]) -> Header:
    """The row with the most different names: group names above and units below repeat themselves, or leave gaps."""

    def score(at: int) -> float:
        return len(set(top.names(at)) - {""}) - NUMBER_PENALTY * top.numbers[at]

    chosen = max(candidates, key=score)
    above, below = chosen - 1, chosen + 1
    has_second_line = below in candidates and not top.numbers[below]
    has_group_names = above in candidates and top.row_numbers[above] + 1 == top.row_numbers[chosen]
    names = top.names(chosen)
    # A header of two lines has each column's own name in the lower, or else in the upper. Units fill no gap.
    if has_second_line and (top.is_filled[below] & ~top.is_filled[chosen]).any():
        names = [lower or upper for upper, lower in zip(names, top.names(below), strict=True)]
    elif has_group_names and top.is_filled[chosen, 0]:
        names = [lower or upper for upper, lower in zip(top.names(above), names, strict=True)]
    last_line = below if has_second_line or top.holds_units(below) else chosen
    return Header(top.row_numbers[chosen], names, top.row_numbers[last_line] + 1)


def _numbers_as_names(top: _FirstRows, at: int) -> Header:
    """Columns may be named 0, 1, 2 or by years. Such a row is surely a header if the rows below are unlike it."""
    cells = top.cells.iloc[at]
    values = numerals.parse(cells[top.is_numeric_column & top.is_number[at]].astype(TEXT)).values(".")
    consecutive = len(values) > 1 and (np.diff(values) == 1).all()
    text_is_unique = not top.recurs(at)[~top.is_numeric_column].any()
    from_zero = consecutive and text_is_unique and values[0] == 0

    below = numerals.parse(flat(top.cells.iloc[at + 1 :])).values(".")
    steps = np.diff(values)
    in_order = len(values) > 1 and ((steps > 0).all() or (steps < 0).all())
    unlike_the_rest = np.isin(below, YEARS).mean() < MOST_YEARS_BELOW
    are_years = in_order and np.isin(values, YEARS).all() and text_is_unique and (consecutive or unlike_the_rest)
    fractions_below = np.sum(below % 1 > 0) > len(below) / 2
    corner_is_empty = not top.is_filled[at, 0]
    if are_years or (from_zero and (corner_is_empty or fractions_below)):
        return top.header_at(at)
    if top.words[at] or (from_zero and len(values) > 2):
        number = top.row_numbers[at]
        raise ValueError(
            f"Row {number} ({quoted(cells, 4)}) could be a header or data. Pass --header {number} "
            "if it names the columns, or --header 0 if the file has no header."
        )
    return top.data_from(at)

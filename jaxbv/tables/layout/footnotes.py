"""Find the notes below a table: last rows that hold no data, and whose text would be out of place as data."""

import numpy as np
import pandas as pd

from jaxbv.tables.columns import date_text, numerals
from jaxbv.tables.formats.sheet import TEXT, flat

FEWEST_ROWS_KEPT = 2
MOST_NOTE_ROWS = 50
SAMPLED_ROWS = 20  # that tell which columns hold numbers or dates
_NOTE = r"(?s)[*†#©].*|.*:( .*)?"  # such as "* provisional" and "Source: a survey"


def find(body: pd.DataFrame) -> list[int]:
    """The numbers of those rows."""
    if body.shape[1] == 1 or len(body) <= FEWEST_ROWS_KEPT or (body.iloc[-1] != "").all():
        return []
    sample = body.iloc[: min(SAMPLED_ROWS, len(body) // 2)]
    is_present = ~numerals.are_missing(flat(sample)).reshape(sample.shape)
    holds_values = _are_values(sample).sum(0) > is_present.sum(0) / 2

    first_note = len(body)
    for at in range(len(body) - 1, max(FEWEST_ROWS_KEPT, len(body) - MOST_NOTE_ROWS) - 1, -1):
        if _could_be_data(body, at, holds_values):
            break
        if _is_out_of_place(body, at, holds_values):
            first_note = at
    return body.index[first_note:].tolist()


def _are_values(cells: pd.DataFrame) -> np.ndarray:
    """Whether each cell is a number, a limit such as <0.6, or a date."""
    text = flat(cells)
    is_date = np.array([date_text.is_date(cell) for cell in text], bool)
    return (numerals.parse_with_limits(text).valid | is_date).reshape(cells.shape)


def _could_be_data(body: pd.DataFrame, at: int, holds_values: np.ndarray) -> bool:
    """Whether the row is full, has a number or date, or repeats a category."""
    row = body.iloc[at]
    filled = row[row != ""]
    if len(filled) == len(row) or (len(filled) > 1 and not holds_values.any()):
        return True
    if filled.iloc[0].endswith(":"):  # as in "Exported:", with a date beside it
        return False
    return bool(_are_values(body.iloc[[at]]).any() or any((body[j].iloc[:at] == filled[j]).any() for j in filled.index))


def _is_out_of_place(body: pd.DataFrame, at: int, holds_values: np.ndarray) -> bool:
    """A name with nothing beside it is a row whose values are missing, unless something marks it as a note."""
    row = body.iloc[at].astype(TEXT)
    is_text = ~numerals.are_missing(row)
    follows_a_gap = body.index[at] - body.index[at - 1] > 1
    is_far_longer = any(len(row[j]) > 2 * body[j].iloc[:at].str.len().max() for j in row.index[is_text])
    is_marked = numerals.matches(row, _NOTE).any()
    return bool(is_text.any() and (follows_a_gap or is_far_longer or is_marked or (is_text & holds_values).any()))

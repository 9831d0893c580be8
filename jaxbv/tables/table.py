"""A file's table, with what was noticed in reading it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pandas as pd

from jaxbv.tables.columns.conversion import Marks


class Table(NamedTuple):
    frame: pd.DataFrame  # indexed by the file's row numbers
    notes: list[str]  # on the file as a whole
    omissions: list[str]  # those of the notes that tell of data left unread, or read though hidden
    cell_notices: dict[str, str]  # a notice for each column in which cells were changed
    marks: Marks
    written: pd.DataFrame  # the frame before its text was converted
    as_typed: Callable[[], pd.DataFrame]  # the same again, with each cell and name exactly as in the file
    separator: str | None = None
    units: Mapping[str, str] = {}  # that were taken off a column's numbers
    placeholders: Mapping[str, pd.Series] = {}  # the dates that were taken as missing

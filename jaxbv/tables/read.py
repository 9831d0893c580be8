"""`read_table`: a file as a pandas frame."""

import warnings
from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxbv.tables import columns, layout, sources
from jaxbv.tables.columns import Marks
from jaxbv.tables.grid import Grid

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class Table(NamedTuple):
    frame: pd.DataFrame  # indexed by the file's row numbers
    notes: list[str]  # on the file as a whole
    omissions: list[str]  # those of the notes that tell of data left unread
    cell_notices: dict[str, str]  # a notice for each column in which cells were changed
    marks: Marks
    written: pd.DataFrame  # the frame before its text was converted
    as_typed: Callable[[], pd.DataFrame]  # the same again, with each cell and name exactly as in the file


def load(
    path: str | PathLike[str],
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    assumed: Marks | None = None,
    missing_words: Sequence[str] = (),
) -> Table:
    """`assumed` are another file's marks, for the numbers and dates that this one leaves ambiguous.

    `missing_words` are read as empty cells.
    """
    separator = separator and SEPARATOR_NAMES.get(separator, separator)
    if decimal not in DECIMAL_MARKS or len(separator or " ") != 1:
        raise ValueError(
            "The decimal mark must be 'point' or 'comma', and the separator one character, 'tab' or 'space'."
        )
    opened = sources.open_file(Path(path).expanduser(), sheet, separator, encoding)
    if isinstance(opened, Grid):
        body, names, remarks = layout.find_table(opened, header)
        separator, omissions = opened.separator, list(opened.omissions)
        notes = [*opened.notes, *omissions, *remarks]
    else:
        body, names = opened.frame, list(map(str, opened.frame.columns))
        separator, notes, omissions = None, opened.omissions, opened.omissions

    def as_typed() -> pd.DataFrame:
        cells = opened.as_typed()
        if isinstance(opened, Grid):
            return layout.as_typed(cells, body, names)
        return cells.set_axis(names, axis=1)

    written = body.set_axis(layout.distinct_names(names), axis=1)
    if missing_words:
        written = columns.without_words(written, missing_words)
    frame, cell_notices, marks = columns.typed(written, separator, DECIMAL_MARKS[decimal], assumed or Marks())
    return Table(frame, notes, omissions, cell_notices, marks, written, as_typed)


def read_table(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace tables, xlsx, xls, Parquet or MATLAB, also in gzip or zip, as the command does.

    Every row and column of data is kept, with NaN for what is missing. A changed cell, or a sheet or formula
    that was not read, gives a warning, and `frame.attrs["notes"]` lists all that was noticed. The arguments
    settle what a file leaves ambiguous.

    Args:
        sheet: of a workbook.
        header: the number of the row that names the columns, from 1, or 0 if none does.
        separator: one character, "tab" or "space".
        decimal: "point" or "comma".
        encoding: such as "cp1251".

    Returns:
        A pandas frame.

    Example:
        >>> houses = jaxbv.read_table("houses.csv")
    """
    table = load(path, sheet, header, separator, decimal, encoding)
    for note in (*table.omissions, *table.cell_notices.values()):
        warnings.warn(str(note), stacklevel=2)
    frame = table.frame.droplevel("row") if table.frame.index.nlevels > 1 else table.frame.reset_index(drop=True)
    frame.attrs["notes"] = [str(note) for note in (*table.notes, *table.cell_notices.values())]
    return frame

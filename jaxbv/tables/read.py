"""`read_table`: a file as a pandas frame."""

import warnings
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from jaxbv.tables.columns import conventions
from jaxbv.tables.columns import conversion as columns
from jaxbv.tables.columns.conversion import Marks
from jaxbv.tables.formats import sources
from jaxbv.tables.formats.grid import Grid
from jaxbv.tables.layout import body as layout
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.table import Table

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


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
        omissions += _on_hidden(body.index.intersection(opened.hidden_rows))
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
    return Table(frame, notes, omissions, cell_notices, marks, written, as_typed, separator)


def _on_hidden(rows: pd.Index) -> list[str]:
    if rows.empty:
        return []
    count = f"{len(rows):,} hidden row{'s' * (len(rows) > 1)}"
    return [joined(f"Read {count} with the rest: ", rows_named(rows), ". Delete any that should not count.")]


def read_table(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace tables, xlsx, xls, Parquet, Stata, SAS or MATLAB, also packed, as the command does.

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
    table = conventions.without_placeholders(conventions.applied(table))
    for note in (*table.omissions, *table.cell_notices.values()):
        warnings.warn(str(note), stacklevel=2)
    frame = table.frame.droplevel("row") if table.frame.index.nlevels > 1 else table.frame.reset_index(drop=True)
    frame.attrs["notes"] = [str(note) for note in (*table.notes, *table.cell_notices.values())]
    return frame

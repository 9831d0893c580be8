"""`read_table`: a file as a pandas frame."""

import warnings
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from jaxbv.tables import columns, layout, sources

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class Table(NamedTuple):
    frame: pd.DataFrame  # indexed by the file's row numbers
    notes: list[str]  # on the file as a whole
    mended: dict[str, str]  # by column


def load(
    path: str | PathLike[str],
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Table:
    separator = separator and SEPARATOR_NAMES.get(separator, separator)
    if decimal not in DECIMAL_MARKS or len(separator or " ") != 1:
        raise ValueError(
            "The decimal mark must be 'point' or 'comma', and the separator one character, 'tab' or 'space'."
        )
    opened = sources.open_file(Path(path).expanduser(), sheet, separator, encoding)
    if isinstance(opened, sources.Grid):
        frame, notes = layout.find_table(opened, header)
        separator, notes = opened.separator, opened.notes + notes
    else:
        frame, notes = opened.set_axis(layout.distinct_names(list(map(str, opened.columns))), axis=1), []
    frame, mended = columns.typed(frame, separator, DECIMAL_MARKS[decimal])
    return Table(frame, notes, mended)


def read_table(
    path: str | PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read CSV, TSV, whitespace tables, xlsx, xls, Parquet or a MATLAB file, as the command does.

    Every row and column of data is kept, with NaN for what is missing. A mended cell gives a warning, and
    `frame.attrs["notes"]` lists all that was noticed. The arguments settle what a file leaves ambiguous.

    Args:
        header: the number of the row that names the columns, from 1, or 0 if none does.
        decimal: "point" or "comma".
    """
    frame, notes, mended = load(path, sheet, header, separator, decimal, encoding)
    for note in mended.values():
        warnings.warn(note, stacklevel=2)
    frame = frame.droplevel("row") if frame.index.nlevels > 1 else frame.reset_index(drop=True)
    frame.attrs["notes"] = [*notes, *mended.values()]
    return frame

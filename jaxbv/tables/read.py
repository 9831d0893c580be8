"""A file's table as it is written, its columns by name, and `read_table`."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd

from jaxbv.tables.columns import conversion
from jaxbv.tables.columns.cells import Cells, spelling_key
from jaxbv.tables.formats import sources
from jaxbv.tables.formats.sheet import Sheet
from jaxbv.tables.layout.body import find_table
from jaxbv.text.messages import quoted, suggestion

DECIMAL_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def load(
    path: str | PathLike[str],
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing_words: Sequence[str] = (),
) -> Sheet:
    """The table, not yet converted. `missing_words` are read as empty cells."""
    separator = separator and SEPARATOR_NAMES.get(separator, separator)
    if decimal not in DECIMAL_MARKS or len(separator or " ") != 1:
        raise ValueError(
            "The decimal mark must be 'point' or 'comma', and the separator one character, 'tab' or 'space'."
        )
    opened = sources.open_file(Path(path).expanduser(), sheet, separator, encoding)
    found = find_table(opened, header) if opened.is_grid else opened
    cells = found.cells.set_axis(distinct_names(list(map(str, found.cells))), axis=1)
    return found._replace(cells=without_words(cells, missing_words), decimal=DECIMAL_MARKS[decimal])


def without_words(frame: pd.DataFrame, words: Sequence[str]) -> pd.DataFrame:
    """With an empty cell wherever it has one of these words, in any letter case."""
    keys, emptied = [word.lower() for word in words], frame.copy(deep=False)
    for name in frame if words else ():
        if frame[name].dtype.kind in "OU":
            text = Cells(frame[name]).text
            emptied[name] = text.mask(text.str.lower().isin(keys), "")
    return emptied


def distinct_names(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    result = []
    for j, written in enumerate(names):
        name = " ".join(unicodedata.normalize("NFC", written).split()) or f"unnamed{j + 1}"
        while seen[name]:
            seen[name] += 1
            name = f"{name} ({seen[name]})"
        seen[name] += 1
        result.append(name)
    return result


def find_column(name: str, frame: pd.DataFrame) -> str:
    """The column of that name, in any letter case."""
    matches = [name] if name in frame else [column for column in frame if spelling_key(column) == spelling_key(name)]
    if len(matches) > 1:
        raise ValueError(f"{quoted([name])} could mean {quoted(matches)}. Spell it exactly.")
    if not matches:
        raise ValueError(f"There is no column {quoted([name])}. {suggestion(name, frame.columns)}")
    return matches[0]


def find_columns(listed: str | None, frame: pd.DataFrame) -> list[str]:
    """From names between commas. A name may itself hold commas."""
    keys, parts, found = set(map(spelling_key, frame)), listed.split(",") if listed else [], []
    while parts:
        length = max((n for n in range(1, len(parts) + 1) if spelling_key(",".join(parts[:n])) in keys), default=1)
        name, parts = ",".join(parts[:length]).strip(), parts[length:]
        found += [find_column(name, frame)] if name else []
    return list(dict.fromkeys(found))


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
    written = load(path, sheet, header, separator, decimal, encoding)
    table = conversion.table_of(written)
    on_cells = table.notes_on(table.cells)
    for note in (*written.omissions, *on_cells):
        warnings.warn(str(note), stacklevel=2)
    frame = table.frame.droplevel("row") if table.frame.index.nlevels > 1 else table.frame.reset_index(drop=True)
    frame.attrs["notes"] = [str(note) for note in (*written.omissions, *written.notes, *on_cells)]
    return frame

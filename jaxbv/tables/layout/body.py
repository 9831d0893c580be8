"""Find the table in a grid of cells: below any title, with or without a header, without its totals or footnotes."""

import re
from functools import partial

import numpy as np
import pandas as pd

from jaxbv.tables.formats.sheet import PADDING, Sheet
from jaxbv.tables.layout import footnotes, totals
from jaxbv.tables.layout import header as headers
from jaxbv.tables.notices import joined, rows_named
from jaxbv.text.messages import quoted

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x80-\x9f]")


def find_table(grid: Sheet, header_row: int | None) -> Sheet:
    """Its columns are named as in the file, so some names may be empty or equal."""
    filled = _filled(grid.cells)
    cells = grid.cells.loc[filled.any(1), filled.any(0)]
    if cells.empty:
        raise ValueError("The file holds no table.")
    if grid.separator:
        _check_names(cells.iloc[0].tolist())
    header = headers.find(cells) if header_row is None else headers.named_by_user(cells, header_row)
    has_header = header.row != headers.NO_HEADER

    body = cells.loc[header.data_start :]
    if has_header:  # it comes again where files were joined end to end
        body = body[~(body == cells.loc[header.row]).all(axis=1)]
    footnote_rows = footnotes.find(body)
    body = body.drop(footnote_rows)
    if body.empty:
        raise ValueError("The file has a header but no rows of data.")
    total_rows, doubtful_rows = totals.find(body)
    body = body.drop(total_rows)

    names = header.names
    if grid.separator and _has_row_names(body, names):
        names = ["", *names[:-1]]
    is_kept = _filled(body).any(0) | (np.array(names) != "")
    body = body.loc[:, is_kept]
    names = [name for name, keep in zip(names, is_kept, strict=True) if keep]
    if grid.separator:
        _check_widths(body, names, grid.separator)

    titles = [row for row in cells.index[cells.index < header.data_start] if row != header.row]
    notes, omissions = list(grid.notes), list(grid.omissions)
    if len(hidden := body.index.intersection(grid.hidden_rows)):
        count = f"{len(hidden):,} hidden row{'s' * (len(hidden) > 1)}"
        remedy = "Delete any that should not count."
        omissions.append(joined(f"Read {count} with the rest: ", rows_named(hidden), f". {remedy}"))
    if passed := sorted([*titles, *total_rows, *footnote_rows]):
        notes.append(joined("Passed over a title, units, totals or notes in ", rows_named(passed), "."))
    if doubtful_rows:
        rule = "A total is passed over only if it is labelled as one and sums its rows, so delete it if it is one."
        notes.append(joined("Kept ", rows_named(doubtful_rows), f" as data. {rule}"))
    if not has_header:
        notes.append("The file has no header, so its columns are called col1, col2 and so on.")
        names = [f"col{j + 1}" for j in range(len(names))]
    as_typed = partial(_as_typed, grid, body, names)
    return Sheet(body.set_axis(names, axis=1), as_typed, separator=grid.separator, omissions=omissions, notes=notes)


def _as_typed(grid: Sheet, body: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The table that was found as `body` and `names`, from the grid's untouched cells."""
    cells = grid.as_typed()
    above = cells[cells.index < body.index[0]].to_numpy().ravel()
    padded = {cell.strip(PADDING): cell for cell in above if cell.strip(PADDING)}
    return cells.loc[body.index, body.columns].set_axis([padded.get(name, name) for name in names], axis=1)


def _filled(cells: pd.DataFrame) -> np.ndarray:
    return (cells != "").to_numpy(bool)


def _check_names(names: list[str]) -> None:
    if unreadable := [name for name in names if _CONTROL_CHARACTER.search(name)]:
        raise ValueError(
            f"The file's first row is not readable text: {quoted([unreadable[0][:20]])}. If the file is binary, export "
            "its table as CSV. If it is text, name its encoding with --encoding."
        )


def _has_row_names(body: pd.DataFrame, names: list[str]) -> bool:
    """R writes no name above its row names, so the header is one cell short."""
    is_one_short = bool(names[0]) and not names[-1] and (body.iloc[:, -1] != "").all()
    return bool(is_one_short and body.iloc[:, 0].is_unique)


def _check_widths(body: pd.DataFrame, names: list[str], separator: str) -> None:
    """A row with a cell too many, or too few between spaces, has its values under the wrong names."""
    filled = _filled(body)
    named_width = max((j + 1 for j, name in enumerate(names) if name), default=0)
    usual_width = int(np.flatnonzero(filled.mean(0) > 0.5).max(initial=0)) + 1
    width = max(named_width, usual_width)
    is_misfit = filled[:, width:].any(1)
    if separator == " ":
        is_misfit |= ~filled[:, :width].all(1)
    if is_misfit.any():
        remedy = "Write NA for an empty cell, and put" if separator == " " else "Put"
        raise ValueError(
            f"Row {body.index[is_misfit][0]} does not have the {width} cells of the other rows. {remedy} quotation "
            f"marks around any value that holds {separator!r}, or name the right separator with --separator."
        )
    if separator == "," and 0 < named_width < width:
        raise ValueError(
            "The rows have more cells than the header has names. If the numbers have decimal commas, save the file "
            "with semicolons between its cells. Otherwise name every column."
        )

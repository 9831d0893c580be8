"""Choose a workbook's sheet, and give its cells as text."""

import datetime
import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from jaxbv.tables.columns import numerals
from jaxbv.tables.formats import sheet_xml
from jaxbv.tables.formats.sheet import Sheet, frame_of, refusing_damage, stripped
from jaxbv.text.messages import quoted, suggestion

LEAST_TABLE_SHARE = 0.1  # a sheet with this share of the fullest sheet's numbers could be the table too


class _Values(NamedTuple):
    rows: list[list[Any]]
    first_row: int  # its number

    def cells(self, written: Callable[[Any], str]) -> pd.DataFrame:
        rows = enumerate(self.rows, self.first_row)
        return frame_of((number, [written(value) for value in row]) for number, row in rows)


def read(raw: bytes, wanted: str | None) -> Sheet:
    sheets, names = _open(raw, wanted)
    if not sheets:
        lacking = "no visible sheet. Choose one with --sheet" if wanted is None else f"no sheet {quoted([wanted])}"
        raise ValueError(f"The workbook has {lacking}. {suggestion(wanted or '', names)}")
    grids = {name: stripped(sheet.cells(_unambiguous)) for name, sheet in sheets.items()}
    chosen = _sheet_with_the_table(grids)
    filled_sheets = sum(cells.size > 0 for cells in grids.values())
    has_hidden_sheets = wanted is None and len(sheets) < len(names)
    omissions = []
    if filled_sheets > 1 or has_hidden_sheets:
        others = quoted(name for name in names if name != chosen)
        omissions.append(f"Read the sheet {quoted([chosen])}, and not {others}. Choose another with --sheet.")
    xml = sheet_xml.read(raw, chosen)
    omissions += sheet_xml.on_formulas(xml)
    as_typed = partial(sheets[chosen].cells, _as_shown)
    return Sheet(grids[chosen], as_typed, is_grid=True, omissions=omissions, hidden_rows=sheet_xml.hidden_rows(xml))


def _open(raw: bytes, wanted: str | None) -> tuple[dict[str, _Values], list[str]]:
    """The sheet that is wanted, or else the visible ones; and the names of all."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with refusing_damage("workbook", "Is it damaged, locked with a password, or no spreadsheet?"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        if wanted is None:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [name for name in book.sheet_names if name.lower() == wanted.lower()]
        return {name: _unmerged(book, name) for name in names}, book.sheet_names


def _unmerged(book: Any, name: str) -> _Values:
    """A merged cell gives its value to each of its rows. It is not spread sideways, where it is a title or a note."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    values = sheet.to_python()
    top, left = sheet.start or (0, 0)
    for (first_row, column), (last_row, _) in merged:
        rows = values[first_row - top : last_row - top + 1] if first_row >= top else []
        if rows and 0 <= column - left < len(rows[0]):
            for row in rows[1:]:
                row[column - left] = rows[0][column - left]
    return _Values(values, top + 1)


def _sheet_with_the_table(grids: dict[str, pd.DataFrame]) -> str:
    numbers = {name: sum(numerals.could_be_numbers(cells[j]).sum() for j in cells) for name, cells in grids.items()}
    enough = max(1, LEAST_TABLE_SHARE * max(numbers.values()))
    tables = [name for name, count in numbers.items() if count >= enough]
    if len(tables) > 1:
        raise ValueError(f"The workbook has a table on each of the sheets {quoted(tables)}. Choose one with --sheet.")
    return tables[0] if tables else max(grids, key=lambda name: grids[name].size)


def _as_shown(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return numerals.spelling_of(value)


def _unambiguous(value: Any) -> str:
    """An exponent shows that 1.234 has no thousands point, and "0 days" that 09:12:00 is no time of day."""
    if isinstance(value, datetime.timedelta):
        return str(pd.Timedelta(value))
    text = numerals.spelling_of(value)
    has_three_decimals = isinstance(value, float) and text[-4:-3] == "."
    return f"{text}e0" if has_three_decimals else text

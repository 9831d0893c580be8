"""Tell what each column holds, and convert it: to numbers, dates, durations or categories."""

from collections.abc import Collection
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables.columns import date_numbers, date_text, names, numbers, numerals, spellings
from jaxbv.tables.columns.cells import Cells
from jaxbv.tables.columns.numbers import Marks, Notation
from jaxbv.tables.columns.numerals import EXACT_INTEGERS
from jaxbv.tables.formats.sheet import Sheet
from jaxbv.text import contents
from jaxbv.text.messages import quoted


class Table(NamedTuple):
    frame: pd.DataFrame  # indexed by the file's row numbers
    cells: dict[str, Cells]  # each column before it was converted
    marks: Marks
    sheet: Sheet

    def notes_on(self, columns: Collection[str]) -> list[str]:
        return [note for name in columns for note in self.cells[name].notes]


class Form(Enum):
    """What a column's cells look like."""

    STORED = auto()  # no text, but values with their type
    NUMBERS = auto()
    LISTS = auto()  # of answers, such as 4,5
    DURATIONS = auto()
    DATES = auto()
    WORDS = auto()


def form_of(cells: Cells, decimal: str | None) -> Form:
    if not cells.is_text:
        return Form.STORED
    if numbers.are_numbers(cells):
        return Form.LISTS if decimal != "," and numbers.are_lists(cells) else Form.NUMBERS
    present = cells.text[~cells.is_missing]
    if date_text.are_durations(present, numbers.MOST_STRAY * len(present)):
        return Form.DURATIONS
    return Form.DATES if date_text.are_dates(cells.words.value_counts().index) else Form.WORDS


def read(cells: Cells, form: Form, notation: Notation) -> pd.Series:
    """The values that cells of this form spell. Dates stay text, unless one reading fits them all."""
    if form == Form.NUMBERS or cells.written.dtype.kind == "f":
        values = numbers.read(cells, notation)
        return values.astype(np.int64) if ((values % 1 == 0) & (values.abs() < EXACT_INTEGERS)).all() else values
    if form == Form.LISTS:
        outcome = "read as several answers. If they are numbers, pass --decimal comma"
        cells.note_example(cells.numerals.valid & ~cells.numerals.with_point, outcome)
        return cells.words
    if form == Form.DURATIONS:
        return date_text.durations(cells.text.mask(cells.is_missing, ""))
    if form == Form.DATES:
        dates, cells.day_first, _ = date_text.read(cells.words, notation.assumed.day_first)
        return cells.words if dates is None else dates
    if form == Form.WORDS:
        return spellings.merged(cells)
    has_zone = isinstance(cells.written.dtype, pd.DatetimeTZDtype)
    return cells.written.dt.tz_localize(None) if has_zone else cells.written  # the local time, as in a text file


def table_of(sheet: Sheet, labels: Collection[str] = (), finds_placeholders: bool = True) -> Table:
    """Convert a whole file. Columns in `labels`, or named as codes, have no unit and no dates written as digits."""
    columns = {str(name): Cells(written) for name, written in sheet.cells.items()}
    labels = {*labels, *filter(names.is_of_codes, columns)}
    forms = {name: form_of(cells, sheet.decimal) for name, cells in columns.items()}
    for name in columns:
        if forms[name] == Form.WORDS and name not in labels and (quantities := numbers.as_quantities(columns[name])):
            columns[name], forms[name] = quantities, Form.NUMBERS
            quantities.note(f"is read without its unit, {quoted([quantities.unit])}.")
    numeric = [cells for name, cells in columns.items() if forms[name] == Form.NUMBERS]
    notation = Notation.of(sheet, numeric, Marks())

    frame = {}
    for name, cells in columns.items():
        values = _with_every_digit(cells, read(cells, forms[name], notation))
        values = values if cells.unit else _numbers_as_dates(cells, values, name in labels)
        cells.note_strays(values)
        if name not in labels and (doubt := on_half_converted(values.rename(name))):
            cells.notes.append(doubt)
        frame[name] = without_placeholders(cells, values) if finds_placeholders and values.dtype.kind == "M" else values
    return Table(pd.DataFrame(frame, sheet.cells.index), columns, _marks(notation, numeric, columns.values()), sheet)


def _marks(notation: Notation, numeric: list[Cells], columns: Collection[Cells]) -> Marks:
    used = (notation.mark(cells) for cells in numeric if cells.numerals.ambiguous.any())
    orders = [cells.day_first for cells in columns if cells.day_first is not None]
    # The numbers of a workbook or a Parquet file are stored as such, and show nothing of how their owner writes.
    decimal = (notation.shown or next(used, None)) if notation.sheet.separator else notation.sheet.decimal
    return Marks(decimal, orders[-1] if orders else None)


def _with_every_digit(cells: Cells, values: pd.Series) -> pd.Series:
    """Whole numbers too long for a float: as text if they are keys, or else as integers."""
    if not numerals.is_numeric(values) or not (values.astype(float).abs() >= EXACT_INTEGERS).any():
        return values
    text = cells.text[values.notna()]
    if not numerals.matches(text, r"-?\d+").all():
        return values
    counts = text.value_counts().to_numpy()
    are_confused = values.astype(float).nunique() < len(counts)
    if names.ID.fullmatch(cells.name) or (are_confused and contents.are_categories(counts)):
        return text.astype(object).reindex(values.index)
    with suppress(ValueError, OverflowError):
        return values if values.hasnans else text.astype(object).map(int).astype("int64")
    return values


def _numbers_as_dates(cells: Cells, values: pd.Series, is_label: bool) -> pd.Series:
    """Such as 12.2022 and 20220103."""
    if values.dtype.kind == "f" and (months := date_text.months_from_numbers(values)) is not None:
        cells.note_example(months.notna(), "read as a month and a year")
        return months
    dates = None if is_label else date_numbers.from_digits(values)
    if dates is None or not (names.DATE.search(cells.name) or dates.nunique() >= date_numbers.FEWEST_DATES):
        return values
    cells.note_example(dates.notna(), "read as dates")
    return dates


def without_placeholders(
    cells: Cells, dates: pd.Series, usual: pd.Series | None = None, known: Collection[pd.Timestamp] = ()
) -> pd.Series:
    """With a gap for each date that stands for none. A training file gives new rows `usual` and `known` ones."""
    is_none = date_numbers.are_placeholders(dates, usual) | dates.dt.as_unit("s").isin(known)
    cells.note_rows(is_none, "taken as missing, since it is far from the other dates")
    cells.placeholders = dates[is_none]
    return dates.mask(is_none)


def on_half_converted(column: pd.Series) -> str:
    """A notice if the column mixes date cells and dates as text, or else ""."""
    if column.dtype != object or not date_text.are_dates(column.dropna()):
        return ""
    mix = date_text.on_mix(column.dropna())
    return mix and f"The column {quoted([column.name])} cannot be put in time order: {mix}"


def why_no_dates(column: pd.Series) -> str:
    """For a column that stayed text: sentences that name the cell at fault, and say what to do."""
    words = Cells(column).words
    return date_text.read(words).problem or "it is text. Write dates as 2024-12-31."

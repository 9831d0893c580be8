"""What only a whole column shows: a unit, dates as digits, dates that mean none, and keys too long for a float.

New rows do not come this way. They may be too few to show anything, so they are read as the training file was.
"""

from collections.abc import Collection
from contextlib import suppress

import pandas as pd

from jaxbv.tables import notices
from jaxbv.tables.columns import conversion as columns
from jaxbv.tables.columns import date_numbers, date_text, names, numerals, units
from jaxbv.tables.columns.conversion import EXACT_INTEGERS, FEWEST_MEASURED, MOST_VALUES_NAMED, SAMPLED_DATES
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.table import Table
from jaxbv.text import contents
from jaxbv.text.messages import quoted


def applied(table: Table, labels: Collection[str] = ()) -> Table:
    """The columns in `labels` keep their values as they are written."""
    table = table._replace(frame=table.frame.copy(deep=False), cell_notices=dict(table.cell_notices))
    for name in table.frame:
        table.frame[name] = _exact(name, table)
        if name in labels or names.is_of_codes(name):
            continue
        if doubt := on_half_converted(name, table):
            table.cell_notices[name] = doubt
        table = _with_unit(name, table) if table.frame[name].dtype == object else _with_digits_as_dates(name, table)
    return table


def without_placeholders(table: Table) -> Table:
    """With a gap for each date that stands for none."""
    frame, cell_notices, placeholders = table.frame.copy(deep=False), dict(table.cell_notices), {}
    for name in frame.select_dtypes("datetime"):
        if (is_none := date_numbers.are_placeholders(frame[name])).any():
            placeholders[name] = frame[name][is_none]
            earlier = [cell_notices[name], " "] if name in cell_notices else []
            cell_notices[name] = joined(*earlier, on_placeholders(name, placeholders[name]))
            frame[name] = frame[name].mask(is_none)
    return table._replace(frame=frame, cell_notices=cell_notices, placeholders=placeholders)


def on_placeholders(name: str, dates: pd.Series) -> str:
    days = notices.names(dates.drop_duplicates().to_numpy().astype("datetime64[D]"), MOST_VALUES_NAMED)
    outcome = ", far from the other dates: taken as missing."
    return joined(f"The column {quoted([name])} has ", days, " in ", rows_named(dates.index), outcome)


def on_half_converted(name: str, table: Table) -> str:
    """A notice if the column mixes date cells and dates as text, or else ""."""
    column = table.frame[name]
    if column.dtype != object or not date_text.are_dates(map(str, column.dropna().iloc[:SAMPLED_DATES])):
        return ""
    mix = date_text.on_mix(column.dropna().astype(str))
    return mix and f"The column {quoted([name])} cannot be put in time order: {mix}"


def _exact(name: str, table: Table) -> pd.Series:
    """Whole numbers too long for a float keep every digit: as text if they are keys, or else as integers."""
    column = table.frame[name]
    if column.dtype.kind not in "iuf" or not (column.astype(float).abs() >= EXACT_INTEGERS).any():
        return column
    cells = columns.as_text(table.written[name])[column.notna()]
    if not numerals.matches(cells, r"-?\d+").all():
        return column
    counts = cells.value_counts().to_numpy()
    are_confused = column.astype(float).nunique() < len(counts)
    if names.ID.fullmatch(name) or (are_confused and contents.are_categories(counts)):
        return cells.astype(object).reindex(column.index)
    with suppress(ValueError, OverflowError):
        return cells.astype(object).map(int).astype("int64") if column.notna().all() else column
    return column


def _with_digits_as_dates(name: str, table: Table) -> Table:
    column = table.frame[name]
    dates = date_numbers.from_digits(column)
    if dates is not None and (names.DATE.search(name) or dates.nunique() >= date_numbers.FEWEST_DATES):
        example = quoted([numerals.spelling_of(column[dates.notna()].iloc[0])])
        written = columns.as_text(table.written[name][dates.isna()])
        stray = columns.on_stray("dates", written[~numerals.are_missing(written)])
        note = columns.both(f"has numbers such as {example}: read as dates.", stray)
        table.frame[name], table.cell_notices[name] = dates, joined(f"The column {quoted([name])} ", note)
    return table


def _with_unit(name: str, table: Table) -> Table:
    cells = columns.as_text(table.written[name])
    unit = units.commonest(cells[~numerals.are_missing(cells)])
    if not unit:
        return table
    bare = units.without(unit, cells)
    # Only 0 needs no unit: 950 among 1.2k and 3k is of another size.
    found = numerals.parse_with_limits(bare.where((bare != cells) | (cells == "0"), ""))
    distinct = bare[found.valid].nunique()
    are_categories = distinct <= FEWEST_MEASURED and contents.are_few(distinct, found.valid.sum())
    if are_categories or not columns.holds_numbers(cells, found):
        return table
    mark = columns.voted_mark(found.votes) or table.marks.decimal or columns.usual_mark(name, found, table.separator)
    table.frame[name], note = columns.numbers_from_text(cells, found, mark)
    note = columns.both(note, f"is read without its unit, {quoted([unit])}.")
    table.cell_notices[name] = joined(f"The column {quoted([name])} ", note)
    shown_mark = mark if table.separator and (found.votes or found.ambiguous.any()) else None
    marks = table.marks._replace(decimal=table.marks.decimal or shown_mark)
    return table._replace(marks=marks, units={**table.units, name: unit})

"""Read new rows, from a file or a frame, as a model's training file was read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import notices
from jaxbv.tables.columns import codes, conventions, date_numbers, date_text, numerals, units
from jaxbv.tables.columns import conversion as columns
from jaxbv.tables.columns.conversion import EXACT_INTEGERS, TRUTH, Marks, are_answers, are_na, dates_among, spelling_key
from jaxbv.tables.formats.grid import TEXT
from jaxbv.tables.layout import body as layout
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.preparation import (
    CATEGORIES,
    DATES,
    DAY,
    DURATIONS,
    EPOCH,
    HOUR,
    NUMBERS,
    Input,
    Preparation,
    as_dates,
    as_numbers,
)
from jaxbv.tables.selection import find_column
from jaxbv.tables.table import Table
from jaxbv.text.messages import quoted

MOST_VALUES_NAMED = 3
MISSING_TO_PANDAS = ("NA", "None")  # categories here, and NaN after `pandas.read_csv`
DATABASE_NULL = r"\N"  # a category in some stored models, and NaN after `read_table`


class NewRows(NamedTuple):
    inputs: pd.DataFrame  # the model's columns; NaN where a value is missing or unreadable
    has_gap: pd.Series  # for each row
    has_new_category: pd.Series
    has_far_value: pd.Series
    doubts: list[str]  # notes on values that the training file had nothing like
    on_gaps: list[str]  # notes on missing values and their codes


def of_table(table: Table, preparation: Preparation) -> NewRows:
    prepared: dict[str, pd.Series] = {}
    doubts: list[str] = []
    on_gaps: list[str] = []
    has_gap = has_new_category = has_far_value = pd.Series(False, table.frame.index)
    for column in preparation.inputs:
        name = find_column(column.name, table.frame)
        values = _values(column, name, table, preparation.marks, doubts)
        if column.kind != DATES:
            values = _without_codes(column, values, table.frame[name], on_gaps)
        elif preparation.finds_placeholders:
            values = _without_placeholders(column, values.rename(name), doubts)
        if values.isna().any():
            on_gaps.append(joined(f"{quoted([name])} is missing in ", rows_named(values.index[values.isna()]), "."))
        if preparation.finds_codes:
            doubts += _on_new_codes(values.rename(name))

        is_new = values.notna() & ~values.isin(column.categories) & (column.kind == CATEGORIES)
        if is_new.any():
            outcome = "pooled with the rare values" if column.is_pooled else "unlike any training row"
            doubts.append(_on_values(name, values[is_new], outcome))
        is_far = column.are_far(values)
        if is_far.any():
            doubts.append(_on_values(name, table.written[name][is_far].map(numerals.spelling_of), _far_outside(column)))

        has_gap = has_gap | values.isna()
        has_new_category = has_new_category | is_new
        has_far_value = has_far_value | is_far
        prepared |= column.columns(values)
    return NewRows(pd.DataFrame(prepared), has_gap, has_new_category, has_far_value, doubts, on_gaps)


def _without_codes(column: Input, values: pd.Series, cells: pd.Series, notes: list[str]) -> pd.Series:
    cells = values.rename(cells.name) if column.unit else cells
    is_coded = codes.are_coded(cells, column.codes)
    if is_coded.any():
        notes.append(f"Taken as a code for a missing value: {codes.counted(cells[is_coded].to_frame())}.")
    return values.mask(is_coded)


def _without_placeholders(column: Input, dates: pd.Series, notes: list[str]) -> pd.Series:
    is_none = date_numbers.are_placeholders(dates, as_dates(column.bounds)) | as_numbers(dates).isin(column.codes)
    if is_none.any():
        notes.append(conventions.on_placeholders(str(dates.name), dates[is_none]))
    return dates.mask(is_none)


def of_frame(frame: pd.DataFrame, preparation: Preparation) -> NewRows:
    """For a frame from `read_table` or from pandas, whose rows are then numbered from 0."""
    if frame.empty:
        raise ValueError("X is empty. There is nothing to work with.")
    is_from_read_table = "notes" in frame.attrs
    is_numbered = not preparation.has_header and list(frame.columns) == list(range(frame.shape[1]))
    names = [f"col{name + 1}" if is_numbered else str(name) for name in frame.columns]
    frame = frame.set_axis(layout.distinct_names(names), axis=1).reset_index(drop=True)
    cells, restored = {}, []
    for column in preparation.inputs:
        values = frame[find_column(column.name, frame)]
        lost = next((word for word in MISSING_TO_PANDAS if word in column.categories), None)
        if lost and not is_from_read_table and values.isna().any() and not values.isin([lost]).any():
            values = values.astype(object).mask(values.isna(), lost)
            restored.append(column.name)
        if DATABASE_NULL in column.categories and is_from_read_table:
            values = values.astype(object).mask(values.isna(), DATABASE_NULL)
        cells[column.name] = values
    new = of_table(_typed(pd.DataFrame(cells), preparation), preparation)
    if restored:
        new.doubts.append(
            f"NaN in {quoted(restored)} is taken as the training file's category NA or None, which pandas reads as "
            "NaN. jaxbv.read_table keeps the two apart."
        )
    return new


def target_values(values: pd.Series, preparation: Preparation) -> pd.Series:
    """The target's numbers, or each row's place among the classes. NaN where it is missing or unknown."""
    name, classes = preparation.target, preparation.spellings
    table = _typed(values.infer_objects().to_frame(name), preparation)
    if table.frame[name].dtype.kind in "mM":
        return _durations(table.frame[name]) / HOUR
    column = Input(
        name, CATEGORIES if classes else NUMBERS, preparation.target_codes, classes, unit=preparation.target_unit
    )
    read = _values(column, name, table, preparation.marks, [])
    read = _without_codes(column, read, table.frame[name], [])
    return read.map({label: place for place, label in enumerate(classes)}) if classes else read


def _typed(cells: pd.DataFrame, preparation: Preparation) -> Table:
    """A frame with its text converted, as if it were a CSV file."""
    written = columns.without_words(cells, preparation.missing_words) if preparation.missing_words else cells
    frame, cell_notices, marks = columns.typed(written, ",", None, preparation.marks)
    return Table(frame, [], [], cell_notices, marks, written, lambda: cells)


def _values(column: Input, name: str, table: Table, assumed: Marks, notes: list[str]) -> pd.Series:
    """The table's column `name` as values of the input's kind. What had to be mended is added to `notes`."""
    return _labels(column, name, table) if column.kind == CATEGORIES else _amounts(column, name, table, assumed, notes)


def _far_outside(column: Input) -> str:
    if column.kind == DATES:
        low, high = (f"{EPOCH.as_unit('s') + bound * DAY:%Y-%m-%d}" for bound in column.bounds)
    else:
        low, high = (f"{bound:,.10g}" + " days" * (column.kind == DURATIONS) for bound in column.bounds)
    return f"far outside the training rows, which lie between {low} and {high}"


def _on_values(name: str, values: pd.Series, outcome: str) -> str:
    shown = notices.names(values.unique(), MOST_VALUES_NAMED)
    return joined(f"{quoted([name])} has ", shown, " in ", rows_named(values.index), f": {outcome}.")


def _on_new_codes(values: pd.Series) -> list[str]:
    """A row's prediction must not depend on the other rows, so a code that is new here is only pointed out."""
    is_doubtful = values.isin(codes.find(values.to_frame()).get(values.name, ()))
    if not is_doubtful.any():
        return []
    return [
        f"Kept as a value: {codes.counted(values[is_doubtful].to_frame())}. If it means missing, empty those cells."
    ]


def _amounts(column: Input, name: str, table: Table, assumed: Marks, notes: list[str]) -> pd.Series:
    cells, cell_notices = table.frame[name], table.cell_notices.get(name)
    if column.kind == DATES and (values := date_numbers.from_serials(cells)) is not None:
        notes.append(date_numbers.on_serials(name))
    elif column.kind == DATES and (values := date_numbers.from_digits(cells)) is not None:
        pass
    elif column.kind == DATES:
        values = _dates(cells, name, assumed.day_first)
    elif column.kind == DURATIONS:
        values = _durations(cells)
    elif cells.dtype.kind == "M" and table.written[name].dtype.kind == "M" and column.bounds:
        values = date_numbers.as_digits(cells, column.bounds[0])  # which `read_table` took for dates
    else:
        if cells.dtype == object:  # its notice is on labels
            cell_notices = None
        if unit := _unit(column, table.written[name]):
            cells, cell_notices = _without_unit(unit, table.written[name]), None
        elif (is_limit := _are_limits(table.written[name])).any():  # the reader takes those of a few rows for words
            cells = table.written[name].mask(numerals.are_missing(_text(table.written[name])))
            cell_notices = _on_values(name, cells[is_limit], "read as half of an upper limit, or as a lower limit")
        values = _numbers(cells, table.marks.decimal or assumed.decimal or ".")
    if cell_notices:
        notes.append(cell_notices)
    is_unread = values.isna() & cells.notna() & ~are_na(cells)
    if is_unread.any():
        notes.append(_on_values(name, cells[is_unread], "taken as missing"))
    return values


def _unit(column: Input, written: pd.Series) -> str:
    """A model from Python holds neither ranges nor units, so its column's unit is the one that the new rows have."""
    if written.dtype.kind in "biufmM":
        return ""
    return column.unit if column.bounds or column.unit else units.commonest(_text(written.dropna()))


def _without_unit(unit: str, written: pd.Series) -> pd.Series:
    text = _text(written)
    return units.without(unit, text).astype(object).mask(numerals.are_missing(text))


def _text(column: pd.Series) -> pd.Series:
    return columns.as_text(column.astype(object))


def _dates(cells: pd.Series, name: str, assumed_day_first: bool | None) -> pd.Series:
    if cells.dtype.kind == "M":
        return cells
    if cells.dtype.kind == "m":  # the training file had none over a day, so they were read as times of day
        return EPOCH + cells
    dates = dates_among(_text(cells), assumed_day_first)
    if dates.isna().all() and (cells.notna() & ~are_na(cells)).any():
        raise ValueError(f"The column {quoted([name])} must hold dates, but {columns.why_no_dates(cells)}")
    return dates


def _durations(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "M":  # a few durations under a day are read as times of day
        return (cells - EPOCH).where(cells.dt.normalize() == EPOCH)
    return cells if cells.dtype.kind == "m" else date_text.durations(_text(cells))


def _are_limits(cells: pd.Series) -> np.ndarray:
    """Such as <0.6."""
    limits = None if cells.dtype.kind in "biufmM" else numerals.parse_with_limits(_text(cells)).limits
    return np.zeros(len(cells), bool) if limits is None else limits != ""


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    text = _text(column)
    if are_answers(text[~numerals.are_missing(text)].unique()):  # a model from Python takes booleans as numbers
        return text.astype(object).map(lambda word: TRUTH.get(spelling_key(word), np.nan)).astype(float)
    # In a few rows, a word or two make a column of numbers look like text.
    values = numerals.parse_with_limits(text).values(decimal)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index)


def _labels(column: Input, name: str, table: Table) -> pd.Series:
    """Each cell's category as the model spells it, or else the cell's own text."""
    by_spelling = _spellings(column.categories)

    def category_of(value: Any) -> str | None:
        written = _as_label(value)
        return by_spelling.get(written, by_spelling.get(spelling_key(written)))

    # The text comes first: in a few new rows, the categories 01 and NA look like a number and a gap.
    written, typed = table.written[name].astype(object), table.frame[name].astype(object)
    labels, text = _each_once(category_of, written), _text(written)
    labels = labels.where(labels.notna(), _each_once(category_of, typed))
    # NA is a gap here, unless the training file had it as a category.
    is_filled = (~numerals.are_missing(text) | typed.notna().to_numpy()) & ~are_na(text)
    return labels.mask(labels.isna() & is_filled, _each_once(_as_label, written))


def _as_label(value: Any) -> str:
    """A float too long to be exact may be any of several keys, so it is spelt as none of them."""
    return str(value) if isinstance(value, float) and abs(value) >= EXACT_INTEGERS else numerals.spelling_of(value)


def _each_once(function: Callable[[Any], str | None], cells: pd.Series) -> pd.Series:
    """`function` of each cell, worked out once for each different value."""
    return cells.map({value: function(value) for value in cells.dropna().unique()}).astype(object)


def _by_value(categories: tuple[str, ...]) -> dict[str, str]:
    """Among other rows, a category such as 4,5, 74 bhp or 20220103 may be read as a number or a date."""
    text = pd.Series(categories, categories, TEXT)
    unit = units.commonest(text)
    numbers = pd.Series(numerals.parse(units.without(unit, text) if unit else text).values("."), categories)
    are_dates = date_text.are_dates(categories[: columns.SAMPLED_DATES])
    dates = dates_among(text, None) if are_dates else date_numbers.from_digits(numbers)
    readings = [values.dropna().drop_duplicates(keep=False) for values in (numbers, dates) if values is not None]
    return {numerals.spelling_of(value): category for values in readings for category, value in values.items()}


def _spellings(categories: tuple[str, ...]) -> dict[str, str]:
    """The category that each spelling stands for. A spreadsheet may have taken the zeros from the front of a code."""
    found = _by_value(categories)
    found |= {value.lstrip("0") or "0": value for value in categories if value.isdecimal()}
    found |= {value.removesuffix(".0"): value for value in categories if value.removesuffix(".0").isdecimal()}
    if are_answers(categories):
        by_truth = {TRUTH[spelling_key(value)]: value for value in categories}
        found |= {word: by_truth[truth] for word, truth in TRUTH.items() if truth in by_truth}
    return found | {spelling_key(value): value for value in categories} | {value: value for value in categories}

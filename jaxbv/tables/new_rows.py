"""Read new rows, from a file or a frame, as a model's training file was read.

They may be too few to show what a column holds, so the model's preparation says that.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import exposure, read
from jaxbv.tables.columns import codes, conversion, date_numbers, date_text, numbers, numerals, units
from jaxbv.tables.columns.cells import Cells, spelling_key
from jaxbv.tables.columns.conversion import Form
from jaxbv.tables.columns.numbers import Notation
from jaxbv.tables.columns.spellings import TRUTH, are_answers
from jaxbv.tables.formats.sheet import TEXT, Sheet
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.preparation import (
    CATEGORIES,
    DATES,
    DURATIONS,
    EPOCH,
    HOUR,
    NUMBERS,
    WORDS,
    Input,
    Preparation,
    as_dates,
)
from jaxbv.text.messages import quoted

MISSING_TO_PANDAS = ("NA", "None")  # categories here, and NaN after `pandas.read_csv`
DATABASE_NULL = r"\N"  # a category in some stored models, and NaN after `read_table`


class NewRows(NamedTuple):
    inputs: pd.DataFrame  # the model's columns; NaN where a value is missing or unreadable
    has_new_category: pd.Series  # for each row
    has_far_value: pd.Series
    doubts: list[str]  # notes on values that the training file had nothing like
    on_gaps: list[str]  # notes on missing values and their codes
    known_units: pd.Series  # each row's unit if the model has seen it, and otherwise NaN
    exposure: np.ndarray | None  # if the model is of a rate


def of_sheet(sheet: Sheet, preparation: Preparation) -> NewRows:
    columns = {name: Cells(written) for name, written in sheet.cells.items()}
    numeric = [cells for cells in columns.values() if conversion.form_of(cells, sheet.decimal) == Form.NUMBERS]
    notation = Notation.of(sheet, numeric, preparation.marks)
    prepared: dict[str, pd.Series] = {}
    doubts: list[str] = []
    on_gaps: list[str] = []
    has_new_category = has_far_value = pd.Series(False, sheet.cells.index)
    for column in preparation.inputs:
        name = read.find_column(column.name, sheet.cells)
        cells = columns[name]
        if column.kind == WORDS:
            prepared[column.name] = cells.words.fillna("")
            continue
        values = READERS[column.kind](column, cells, notation).rename(name)
        if column.kind != CATEGORIES:
            cells.note_strays(values)
        if column.kind == DATES and preparation.finds_placeholders:
            values = conversion.without_placeholders(cells, values, as_dates(column.bounds), as_dates(column.codes))
        if column.kind in (NUMBERS, CATEGORIES) and (is_coded := codes.are_coded(values, column.codes)).any():
            on_gaps.append(f"Taken as a code for a missing value: {codes.counted(values[is_coded].to_frame())}.")
            values = values.mask(is_coded)
        if values.hasnans:
            on_gaps.append(joined(f"{quoted([name])} is missing in ", rows_named(values.index[values.isna()]), "."))
        if preparation.finds_codes:  # a prediction must not depend on the other rows, so a new code is only named
            is_doubtful = values.isin(codes.find(values.to_frame()).get(name, ()))
            cells.note_rows(is_doubtful, "kept as a value. If it means missing, empty those cells")

        is_new = values.notna() & ~values.isin(column.categories) & (column.kind == CATEGORIES)
        cells.note_rows(is_new, "pooled with the rare values" if column.is_pooled else "unlike any training row")
        if (is_far := column.are_far(values)).any():
            cells.note_rows(is_far, f"far outside the training rows, which lie between {_bounds(column)}")
        has_new_category, has_far_value = has_new_category | is_new, has_far_value | is_far
        doubts += cells.notes
        prepared |= column.columns(values)
    known_units = pd.Series(None, sheet.cells.index, object)
    if unit := preparation.unit:
        if found := _find_unit(unit, sheet.cells):
            labels = _labels(unit, columns[found], notation)
            known_units = labels.where(labels.isin(unit.categories))
        else:
            doubts.append(f"There is no column {quoted([unit.name])}, so every row is taken to be of a new unit.")
        known_units = known_units.rename(unit.name)
    exposures = None
    if exposed := preparation.exposure:
        values = _numbers(exposed, columns[read.find_column(exposed.name, sheet.cells)], notation).rename(exposed.name)
        exposure.check(values)
        exposures = values.to_numpy(float)
    return NewRows(pd.DataFrame(prepared), has_new_category, has_far_value, doubts, on_gaps, known_units, exposures)


def _find_unit(unit: Input, frame: pd.DataFrame) -> str | None:
    try:
        return read.find_column(unit.name, frame)
    except ValueError:
        return None


def _bounds(column: Input) -> str:
    if column.kind == DATES:
        return " and ".join(f"{date:%Y-%m-%d}" for date in as_dates(column.bounds))
    return " and ".join(f"{bound:,.10g}" + " days" * (column.kind == DURATIONS) for bound in column.bounds)


def of_frame(frame: pd.DataFrame, preparation: Preparation) -> NewRows:
    """For a frame from `read_table` or from pandas, whose rows are then numbered from 0."""
    if frame.empty:
        raise ValueError("X is empty. There is nothing to work with.")
    is_from_read_table = "notes" in frame.attrs
    is_numbered = not preparation.has_header and list(frame.columns) == list(range(frame.shape[1]))
    names = [f"col{name + 1}" if is_numbered else str(name) for name in frame.columns]
    frame = frame.set_axis(read.distinct_names(names), axis=1).reset_index(drop=True)
    cells, restored = {}, []
    for column in preparation.needed:
        values = frame[read.find_column(column.name, frame)]
        lost = next((word for word in MISSING_TO_PANDAS if word in column.categories), None)
        if lost and not is_from_read_table and values.hasnans and not values.isin([lost]).any():
            values = values.astype(object).mask(values.isna(), lost)
            restored.append(column.name)
        if DATABASE_NULL in column.categories and is_from_read_table:
            values = values.astype(object).mask(values.isna(), DATABASE_NULL)
        cells[column.name] = values
    if preparation.unit and (found := _find_unit(preparation.unit, frame)):
        cells[preparation.unit.name] = frame[found]
    new = _as_if_from_csv(pd.DataFrame(cells), preparation)
    if restored:
        new.doubts.append(
            f"NaN in {quoted(restored)} is taken as the training file's category NA or None, which pandas reads as "
            "NaN. jaxbv.read_table keeps the two apart."
        )
    return new


def target_values(values: pd.Series, preparation: Preparation) -> pd.Series:
    """The target's numbers, or each row's place among the classes. NaN where it is missing or unknown."""
    name, classes = preparation.target, preparation.spellings
    written = values.infer_objects().rename(name)
    are_times = written.dtype.kind in "mM" or conversion.form_of(Cells(written), None) in (Form.DATES, Form.DURATIONS)
    kind = CATEGORIES if classes else DURATIONS if are_times else NUMBERS
    target = Input(name, kind, preparation.target_codes, classes, unit=preparation.target_unit)
    alone = replace(preparation, inputs=(target,), unit=None, exposure=None)
    found = _as_if_from_csv(written.to_frame(), alone).inputs[name]
    if classes:
        return found.astype(object).map({label: place for place, label in enumerate(classes)})
    return found / HOUR if are_times else found


def _as_if_from_csv(frame: pd.DataFrame, preparation: Preparation) -> NewRows:
    cells = read.without_words(frame, preparation.missing_words)
    return of_sheet(Sheet(cells, lambda: frame, separator=","), preparation)


def _numbers(column: Input, cells: Cells, notation: Notation) -> pd.Series:
    if cells.written.dtype.kind == "M" and column.bounds:  # digits, which `read_table` took for dates
        return date_numbers.as_digits(cells.written, column.bounds[0])
    if cells.written.dtype.kind in "biuf":
        return numbers.read(cells, notation)
    present = cells.text[~cells.is_missing]
    if are_answers(present.unique()):  # a model from Python takes booleans as numbers
        return _each_once(lambda word: TRUTH[spelling_key(word)], cells.words).astype(float)
    # Such a model holds neither ranges nor units, so its column's unit is the one that the new rows have.
    if unit := column.unit if column.bounds or column.unit else units.commonest(present):
        cells = Cells(cells.written, unit, units.without(unit, cells.text), cells.notes)
    return numbers.read(cells, notation)


def _at_face_value(cells: Cells, notation: Notation) -> pd.Series:
    """What the cells would be without a model. Its notes would mislead, and are dropped."""
    return conversion.read(replace(cells, notes=[]), conversion.form_of(cells, notation.sheet.decimal), notation)


def _dates(column: Input, cells: Cells, notation: Notation) -> pd.Series:
    values = _at_face_value(cells, notation)
    if values.dtype.kind == "M":
        return values
    if values.dtype.kind == "m":  # the training file had none over a day, so they were read as times of day
        return EPOCH + values
    if (dates := date_numbers.from_serials(values)) is not None:
        cells.notes.append(date_numbers.on_serials(cells.name))
        return dates
    if (dates := date_numbers.from_digits(values)) is not None:
        return dates
    dates = date_text.among_words(cells.text, notation.assumed.day_first)
    if dates.isna().all() and not cells.is_missing.all():
        raise ValueError(f"The column {quoted([cells.name])} must hold dates, but {conversion.why_no_dates(values)}")
    return dates


def _durations(column: Input, cells: Cells, notation: Notation) -> pd.Series:
    values = _at_face_value(cells, notation)
    if values.dtype.kind == "M":  # a few durations under a day are read as times of day
        return (values - EPOCH).where(values.dt.normalize() == EPOCH)
    return values if values.dtype.kind == "m" else date_text.durations(cells.text)


def _labels(column: Input, cells: Cells, notation: Notation) -> pd.Series:
    """Each cell's category as the model spells it, or else the cell's own text."""
    by_spelling = {code: code for code in map(numerals.spelling_of, column.codes)} | _spellings(column.categories)

    def category_of(value: Any) -> str | None:
        written = numerals.label_of(value)
        return by_spelling.get(written, by_spelling.get(spelling_key(written)))

    # The text comes first: in a few new rows, the categories 01 and NA look like a number and a gap.
    labels = _each_once(category_of, cells.written)
    labels = labels.where(labels.notna(), _each_once(category_of, _at_face_value(cells, notation)))
    return labels.mask(labels.isna() & ~numerals.are_missing(cells.text), _each_once(numerals.label_of, cells.written))


READERS = {NUMBERS: _numbers, DATES: _dates, DURATIONS: _durations, CATEGORIES: _labels}


def _each_once(function: Callable[[Any], Any], cells: pd.Series) -> pd.Series:
    """`function` of each cell, worked out once for each different value."""
    cells = cells.astype(object)
    return cells.map({value: function(value) for value in cells.dropna().unique()}).astype(object)


def _by_value(categories: tuple[str, ...]) -> dict[str, str]:
    """Among other rows, a category such as 4,5, 74 bhp or 20220103 may be read as a number or a date."""
    text = pd.Series(categories, categories, TEXT)
    unit = units.commonest(text)
    numbers = pd.Series(numerals.parse(units.without(unit, text) if unit else text).values("."), categories)
    dates = date_text.among_words(text) if date_text.are_dates(categories) else date_numbers.from_digits(numbers)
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

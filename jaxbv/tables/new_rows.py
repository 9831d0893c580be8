"""Read another file's columns as a model's own were read."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxbv.tables import codes, notices, numerals
from jaxbv.tables.columns import TRUTH, Marks, are_answers, are_na, dates_among, spelling_key
from jaxbv.tables.grid import TEXT
from jaxbv.tables.notices import joined, rows_named
from jaxbv.tables.preparation import CATEGORIES, DATES, DURATIONS, Input, Preparation
from jaxbv.tables.read import Table
from jaxbv.tables.selection import find_column
from jaxbv.text.messages import quoted

MOST_VALUES_NAMED = 3


class NewRows(NamedTuple):
    cells: pd.DataFrame  # exactly as the file has them
    inputs: pd.DataFrame  # the model's columns; NaN where a value is missing or unreadable
    has_gap: pd.Series  # for each row
    has_new_category: pd.Series
    notes: list[str]


def prepared(table: Table, preparation: Preparation) -> NewRows:
    columns: dict[str, pd.Series] = {}
    notes = list(table.notes)
    has_gap = has_new_category = pd.Series(False, table.frame.index)
    for own in preparation.inputs:
        name = find_column(own.name, table.frame)
        values = (
            _labels(own, name, table)
            if own.kind == CATEGORIES
            else _amounts(own, name, table, preparation.marks, notes)
        )
        is_coded = codes.are_coded(table.frame[name], own.codes)
        if is_coded.any():
            notes.append(f"Taken as a code for a missing value: {codes.counted(table.frame.loc[is_coded, [name]])}.")
        values = values.mask(is_coded)
        if preparation.finds_codes:
            notes += _on_new_codes(values.rename(name))

        is_new = values.notna() & ~values.isin(own.categories) & (own.kind == CATEGORIES)
        if is_new.any():
            outcome = "pooled with the rare values" if own.is_pooled else "unlike any training row"
            notes.append(_on_values(name, values[is_new], outcome))
        if values.isna().any():
            notes.append(joined(f"{quoted([name])} is missing in ", rows_named(values.index[values.isna()]), "."))
        has_gap, has_new_category = has_gap | values.isna(), has_new_category | is_new
        columns |= own.columns(values)
    inputs = pd.DataFrame(columns)
    if inputs.isna().all(axis=None):
        raise ValueError(f"No row has a usable value in {quoted(inputs)}.")
    return NewRows(table.as_typed(), inputs, has_gap, has_new_category, notes)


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


def _amounts(own: Input, name: str, table: Table, assumed: Marks, notes: list[str]) -> pd.Series:
    """A column of numbers, dates or durations. What had to be mended is added to `notes`."""
    column = table.frame[name]
    if own.kind == DATES:
        values = column if column.dtype.kind == "M" else dates_among(_text(column), assumed.day_first)
    elif own.kind == DURATIONS:
        values = column if column.dtype.kind == "m" else _durations(_text(column))
    else:
        values = _numbers(column, table.marks.decimal or assumed.decimal or ".")
    is_unread = values.isna() & column.notna() & ~are_na(column)
    if is_unread.any() and values.isna().all() and own.kind == DATES:
        example = quoted(table.written[name][is_unread].iloc[:1])
        raise ValueError(
            f"In {quoted([name])}, {example} is no date, or could be day first or month first. "
            "Write dates as 2024-12-31."
        )
    if name in table.mended:
        notes.append(table.mended[name])
    if is_unread.any():
        notes.append(_on_values(name, column[is_unread], "taken as missing"))
    return values


def _text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore").astype(TEXT).fillna("").str.strip()


def _durations(text: pd.Series) -> pd.Series:
    """Such as "2 days 06:00:00". A bare number has no unit."""
    return pd.to_timedelta(text.astype(object).mask(numerals.could_be_numbers(text)), errors="coerce")


def _numbers(column: pd.Series, decimal: str) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column.astype(float)
    text = _text(column)
    if are_answers(text[~numerals.are_missing(text)].unique()):  # a model from Python takes booleans as numbers
        return text.astype(object).map(lambda word: TRUTH.get(spelling_key(word), np.nan)).astype(float)
    # In a few rows, a word or two make a column of numbers look like text.
    values = numerals.parse(text).values(decimal)
    return pd.Series(np.where(np.isfinite(values), values, np.nan), column.index)


def _labels(own: Input, name: str, table: Table) -> pd.Series:
    """Each cell's category as the model spells it, or else the cell's own text."""
    by_spelling = _spellings(own.categories)

    def category_of(value: Any) -> str | None:
        written = numerals.spelt(value)
        return by_spelling.get(written, by_spelling.get(spelling_key(written)))

    # The text comes first: in a few new rows, the categories 01 and NA look like a number and a gap.
    written, typed = table.written[name].astype(object), table.frame[name].astype(object)
    labels, text = _each_once(category_of, written), _text(written)
    labels = labels.where(labels.notna(), _each_once(category_of, typed))
    # NA is a gap here, unless the training file had it as a category.
    is_filled = (~numerals.are_missing(text) | typed.notna().to_numpy()) & ~are_na(text)
    return labels.mask(labels.isna() & is_filled, _each_once(numerals.spelt, written))


def _each_once(function: Callable[[Any], str | None], cells: pd.Series) -> pd.Series:
    """`function` of each cell, worked out once for each different value."""
    return cells.map({value: function(value) for value in cells.dropna().unique()}).astype(object)


def _spellings(categories: tuple[str, ...]) -> dict[str, str]:
    """The category that each spelling stands for. A spreadsheet may have taken the zeros from the front of a code."""
    found = {value.lstrip("0") or "0": value for value in categories if value.isdecimal()}
    found |= {value.removesuffix(".0"): value for value in categories if value.removesuffix(".0").isdecimal()}
    if are_answers(categories):
        by_truth = {TRUTH[spelling_key(value)]: value for value in categories}
        found |= {word: by_truth[truth] for word, truth in TRUTH.items() if truth in by_truth}
    return found | {spelling_key(value): value for value in categories} | {value: value for value in categories}

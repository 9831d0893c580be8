"""The user's columns as a float matrix: numbers as they are, dates as days, and categories as indicators."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxbv.features.layout import NEITHER, Layout
from jaxbv.inputs import arrays, frames, matching
from jaxbv.inputs.arrays import DATES, DURATIONS, NUMBERS, TEXT
from jaxbv.inputs.frames import Column
from jaxbv.text import contents
from jaxbv.text.messages import quoted, suggestion, warn


def _read(X: Any, what: str) -> Any:
    """A numeric (row, input) array, left on its device, or else a list of `Column`."""
    if frames.is_frame(X):
        table: Any = [arrays.one_value_a_row(column, what) for column in frames.columns_of(X, what)]
        shape = X.shape
        names = [column.name for column in table]
        if len(set(names)) < len(names):  # such as 1 and "1"
            raise ValueError(f"{what} has two columns named {quoted([max(names, key=names.count)])}. Rename one.")
    elif frames.is_series(X):
        table, shape = [arrays.column_of(X, what)], (len(X), 1)
    else:
        table = X if isinstance(X, jax.Array) else arrays.as_array(X, what)
        if table.ndim not in (1, 2):
            raise ValueError(f"{what} must have shape (rows, inputs) or (rows,), but has shape {table.shape}.")
        table = table[:, None] if table.ndim == 1 else table
        shape = table.shape
        if not isinstance(table, jax.Array) and table.dtype.kind not in "biuf":
            table = [Column(None, values) for values in table.T]
    if 0 in shape:
        raise ValueError(f"{what} has no {'rows' if shape[0] == 0 else 'columns'}. There is nothing to work with.")
    return table


def _days(values: np.ndarray) -> np.ndarray:
    """Durations in days, and dates in days since 1970."""
    if arrays.kind_of(values) == DATES:
        values = values.astype("datetime64[us]") - np.datetime64(0, "us")
    elif values.dtype == object:
        values = values.astype("timedelta64[us]")
    return values / np.timedelta64(1, "D")


def _refuse_non_finite(table: Any, names: tuple[str, ...], what: str) -> None:
    if isinstance(table, jax.Array):
        finite = np.asarray(jnp.isfinite(table).all(0))
    else:
        finite = np.isfinite(table.min(0)) & np.isfinite(table.max(0))  # with no mask of the table's size
    for j in np.flatnonzero(~finite):
        arrays.floats(np.asarray(table[:, j]), arrays.describe(what, names[j]))


def _categories(column: Column, what: str) -> tuple[str, ...] | None:
    """The categories of a column, or None if it holds numbers."""
    arrays.refuse_rows(arrays.missing(column.values), what, "a missing value (NaN)")
    if column.categories is not None:
        return tuple(map(str, column.categories))
    if arrays.kind_of(column.values) != TEXT:
        return None
    found, places = matching.distinct(column.values)
    spellings = np.array([matching.spelt(value) for value in found])
    distinct, spelling_of = np.unique(spellings, return_inverse=True)
    counts = np.bincount(spelling_of[places])
    numeric, few = (
        np.array([contents.is_number(v) for v in distinct]),
        contents.are_few(len(distinct), len(column.values)),
    )
    if contents.are_numbers(numeric, counts) and not (numeric.all() and few):
        return None  # converting it points out any stray word
    if contents.are_dates(distinct):
        raise ValueError(f"{what} holds dates as text. Convert it to a date type, to be used as days, or leave it out.")
    if not few:
        raise ValueError(
            f"{what} is text with {len(distinct)} different values in {counts.sum()} rows, so it looks like names or "
            "identifiers. Leave it out, or give it a categorical type if these really are categories."
        )
    return tuple(distinct.tolist())


def _indicated(categories: tuple[str, ...]) -> tuple[str, ...]:
    """Two categories need one indicator. More get one each, so that the penalty favours none of them."""
    return categories[1:] if len(categories) == 2 else categories


@dataclass(frozen=True)
class Encoder:
    names: tuple[str, ...]
    categories: tuple[tuple[str, ...] | None, ...]  # None for a column of numbers
    named: bool  # whether the names are the user's
    kinds: tuple[str, ...] = ()  # what each column held, such as DATES; empty in a model stored by version 0.1.0

    @classmethod
    def learn(cls, X: Any, what: str = "X") -> "Encoder":
        table = _read(X, what)
        if not isinstance(table, list):
            count = table.shape[1]
            return cls(tuple(f"x{j}" for j in range(count)), (None,) * count, named=False, kinds=(NUMBERS,) * count)
        names = tuple(f"x{j}" if column.name is None else column.name for j, column in enumerate(table))
        categories = tuple(_categories(c, arrays.describe(what, name)) for c, name in zip(table, names, strict=True))
        kinds = [arrays.kind_of(column.values) for column in table]
        # Text without categories is numbers that were written out.
        kinds = [NUMBERS if kind == TEXT and own is None else kind for kind, own in zip(kinds, categories, strict=True)]
        return cls(names, categories, named=table[0].name is not None, kinds=tuple(kinds))

    @property
    def layout(self) -> Layout:
        return tuple(0 if categories is None else len(_indicated(categories)) for categories in self.categories)

    @property
    def inputs(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            name if category is None else f"{name}={category}"
            for name, categories in zip(self.names, self.categories, strict=True)
            for category in ((None,) if categories is None else _indicated(categories))
        ]

    @property
    def owners(self) -> np.ndarray:
        """For each column of the matrix, which of the user's columns it came from."""
        return np.repeat(np.arange(len(self.names)), np.maximum(self.layout, 1))

    @property
    def sources(self) -> tuple[str, ...]:
        """For each column of the matrix, the name of the user's column that it came from."""
        return tuple(self.names[owner] for owner in self.owners)

    def matrix(self, X: Any, what: str = "X", lenient: bool = False, copy: bool = True) -> Any:
        """A checked float64 copy; a JAX array stays as and where it is.

        Args:
            lenient: warn of a new category, in place of refusing it, and count its rows in no known one.
            copy: False where the matrix is not kept, so that it may be X itself.
        """
        table = _read(X, what)
        plain = not any(self.categories) and set(self.kinds) <= {NUMBERS}
        if not isinstance(table, list) and not plain:
            table = [Column(None, values) for values in np.asarray(table).T]
        if isinstance(table, list) and self.named and frames.is_frame(X):
            by_name = {column.name: column for column in table}
            for name in self.names:
                if name not in by_name:
                    raise ValueError(f"{what} lacks the column {quoted([name])}. {suggestion(name, by_name)}")
            table = [by_name[name] for name in self.names]
        count = len(table) if isinstance(table, list) else table.shape[1]
        if count != len(self.names):
            raise ValueError(
                f"{what} has {count} columns, but the model's data has {len(self.names)}. "
                f"Give it the shape (rows, {len(self.names)})."
            )
        if isinstance(table, list):
            return self._filled(table, what, lenient)
        _refuse_non_finite(table, self.names, what)
        return table if isinstance(table, jax.Array) else np.array(table, np.float64, order="C", copy=copy or None)

    def _filled(self, columns: list[Column], what: str, lenient: bool) -> np.ndarray:
        """The matrix, written a column at a time so that it is held only once."""
        matrix = np.empty((len(columns[0].values), len(self.owners)))
        blocks = np.split(matrix, np.cumsum(np.maximum(self.layout, 1))[:-1], axis=1)  # views, one a column
        kinds: tuple[str | None, ...] = self.kinds or (None,) * len(columns)
        for column, block, name, categories, kind in zip(
            columns, blocks, self.names, self.categories, kinds, strict=True
        ):
            described = arrays.describe(what, name)
            arrays.refuse_rows(arrays.missing(column.values), described, "a missing value (NaN)")
            if categories is None:
                block[:, 0] = _numbers(column.values, kind, described)
                continue
            codes = matching.codes(column.values, categories, known_as_text=kind in (TEXT, None))
            _report_new(column.values, codes, categories, described, lenient)
            _indicate(block, codes, len(categories))
        return matrix


def _numbers(values: np.ndarray, expected: str | None, what: str) -> np.ndarray:
    """One column as floats. `expected` is what it held in training, where that is known."""
    kind = arrays.kind_of(values)
    numerals = kind == TEXT and expected == NUMBERS
    if expected not in (kind, None) and not numerals:
        raise ValueError(f"{what} holds {kind}, but the model was fitted on {expected} there. Pass {expected}.")
    return arrays.floats(_days(values) if kind in (DATES, DURATIONS) else values, what)


def _report_new(values: np.ndarray, codes: np.ndarray, categories: tuple[str, ...], what: str, lenient: bool) -> None:
    rows = np.flatnonzero(codes == matching.UNKNOWN)
    if not len(rows):
        return
    message = (
        f"{what} has {quoted([matching.spelt(values[rows[0]])])} in row {rows[0]}, a category that the model has "
        f"not seen. It knows {quoted(categories)}."
    )
    if not lenient:
        raise ValueError(message)
    warn(f"{message} Rows with a new category ({len(rows)} of {len(codes)}) are scored as in none of those.")


def _indicate(block: np.ndarray, codes: np.ndarray, count: int) -> None:
    """Write the indicators of `count` categories into (row, indicator)."""
    if count == 2:
        block[:, 0] = np.where(codes == matching.UNKNOWN, NEITHER, codes)
    else:
        np.equal(codes[:, None], np.arange(count), out=block)

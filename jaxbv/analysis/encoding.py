"""The user's columns as a float matrix: numbers as they are, dates as days, and categories as indicators."""

import datetime
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from jaxbv.analysis import arrays
from jaxbv.analysis.arrays import Column
from jaxbv.core.polynomial import Layout
from jaxbv.tables import text
from jaxbv.tables.text import quoted


def _read(X: Any, what: str) -> Any:
    """A numeric (row, input) array, left on its device, or else a list of `Column`."""
    if arrays.is_frame(X):
        table: Any = arrays.columns_of(X)
        shape = X.shape
        names = [column.name for column in table]
        if len(set(names)) < len(names):
            raise ValueError(f"{what} has two columns named {quoted([max(names, key=names.count)])}. Rename one.")
    elif hasattr(X, "to_numpy") and hasattr(X, "name") and len(X.shape) == 1:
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


def _are_dates(values: np.ndarray) -> bool:
    return values.dtype.kind in "mM" or isinstance(values[0], datetime.date)


def _days(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind != "m":
        values = values.astype("datetime64[us]") - np.datetime64(0, "us")
    return values / np.timedelta64(1, "D")


def _levels(column: Column, what: str) -> tuple[str, ...] | None:
    """The categories of a column, or None if it holds numbers."""
    arrays.refuse_rows(arrays.missing(column.values), what, "a missing value (NaN)")
    if column.levels is not None:
        return tuple(map(str, column.levels))
    if arrays.is_numeric(column.values) or _are_dates(column.values):
        return None
    distinct, counts = np.unique(column.values.astype(str), return_counts=True)
    numeric, few = np.array([text.is_number(v) for v in distinct]), text.are_few(len(distinct), len(column.values))
    if text.are_numbers(numeric, counts) and not (numeric.all() and few):
        return None  # converting it points out any stray word
    if text.are_dates(distinct):
        raise ValueError(f"{what} holds dates as text. Convert it to a date type, to be used as days, or leave it out.")
    if not few:
        raise ValueError(
            f"{what} is text with {len(distinct)} different values in {counts.sum()} rows, so it looks like names or "
            "identifiers. Leave it out, or give it a categorical type if these really are categories."
        )
    return tuple(distinct.tolist())


def _indicated(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Two categories need one indicator. More get one each, so that the penalty favours none of them."""
    return levels[1:] if len(levels) == 2 else levels


@dataclass(frozen=True)
class Encoder:
    names: tuple[str, ...]
    levels: tuple[tuple[str, ...] | None, ...]  # None for a column of numbers
    named: bool  # whether the names are the user's

    @classmethod
    def learn(cls, X: Any, what: str = "X") -> "Encoder":
        table = _read(X, what)
        if not isinstance(table, list):
            return cls(tuple(f"x{j}" for j in range(table.shape[1])), (None,) * table.shape[1], named=False)
        names = tuple(f"x{j}" if column.name is None else column.name for j, column in enumerate(table))
        levels = tuple(_levels(c, arrays.describe(what, name)) for c, name in zip(table, names, strict=True))
        return cls(names, levels, named=table[0].name is not None)

    @property
    def layout(self) -> Layout:
        return tuple(0 if levels is None else len(_indicated(levels)) for levels in self.levels)

    @property
    def inputs(self) -> list[str]:
        """A name for each column of the matrix."""
        return [
            name if level is None else f"{name}={level}"
            for name, levels in zip(self.names, self.levels, strict=True)
            for level in ((None,) if levels is None else _indicated(levels))
        ]

    @property
    def owners(self) -> np.ndarray:
        """For each column of the matrix, which of the user's columns it came from."""
        return np.repeat(np.arange(len(self.names)), np.maximum(self.layout, 1))

    def matrix(self, X: Any, what: str = "X", lenient: bool = False) -> Any:
        """A checked float64 copy; a JAX array stays as and where it is. `lenient` gives new categories no indicator."""
        table = _read(X, what)
        if not isinstance(table, list) and any(self.levels):
            table = [Column(None, values) for values in np.asarray(table).T]
        if isinstance(table, list) and self.named and arrays.is_frame(X):
            by_name = {column.name: column for column in table}
            for name in self.names:
                if name not in by_name:
                    raise ValueError(f"{what} lacks the column {quoted([name])}. {text.suggestion(name, by_name)}")
            table = [by_name[name] for name in self.names]
        count = len(table) if isinstance(table, list) else table.shape[1]
        if count != len(self.names):
            raise ValueError(
                f"{what} has {count} columns, but the model's data has {len(self.names)}. "
                f"Give it the shape (rows, {len(self.names)})."
            )
        if isinstance(table, list):
            return np.column_stack([self._encode(j, column.values, what, lenient) for j, column in enumerate(table)])
        finite = table.__array_namespace__().isfinite(table)
        if not finite.all():
            j = int(finite.all(0).argmin())
            arrays.floats(np.asarray(table[:, j]), arrays.describe(what, self.names[j]))
        return table if isinstance(table, jax.Array) else np.array(table, np.float64, order="C")

    def _encode(self, j: int, values: np.ndarray, what: str, lenient: bool) -> np.ndarray:
        levels, what = self.levels[j], arrays.describe(what, self.names[j])
        arrays.refuse_rows(arrays.missing(values), what, "a missing value (NaN)")
        if levels is None:
            return arrays.floats(_days(values) if _are_dates(values) else values, what)
        values = values.astype(str)
        new = ~np.isin(values, levels)
        if new.any() and not (lenient and len(levels) != 2):
            raise ValueError(
                f"{what} has {quoted([values[new][0]])} in row {np.argmax(new)}, a category that the model has not "
                f"seen. It knows {quoted(levels)}."
            )
        return (values[:, None] == np.array(_indicated(levels))).astype(np.float64)

"""Arrays, lists, series and frames as checked NumPy columns."""

import numbers
import sys
from typing import Any, NamedTuple

import numpy as np

from jaxbv.tables.text import quoted


class Column(NamedTuple):
    name: str | None
    values: np.ndarray
    levels: list[Any] | None = None  # the categories, where the column's own type declares them


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def as_array(data: Any, what: str) -> np.ndarray:
    if data is None:
        raise ValueError(f"{what} is None. Pass an array, a list or a data frame.")
    if hasattr(data, "toarray"):
        raise ValueError(f"{what} is sparse, but standardised terms are dense. Pass {what}.toarray().")
    if np.ma.is_masked(data):
        raise ValueError(f"{what} has masked values. Drop or fill those rows first.")
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"The rows of {what} differ in length. Give every row the same number of values.") from None
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(data, object) if array.dtype.kind == "U" and not isinstance(data, np.ndarray) else array


def column_of(series: Any, what: str) -> Column:
    """From a pandas or Polars series, or any array with one value a row."""
    if is_frame(series) and len(series.columns) == 1:
        return columns_of(series)[0]
    name, dtype, levels = getattr(series, "name", None), getattr(series, "dtype", None), None
    if str(dtype) == "category" or str(dtype).startswith("Enum"):
        levels = list(dtype.categories)  # type: ignore[union-attr]
    elif str(dtype).startswith("Categorical"):
        levels = sorted(series.drop_nulls().unique().to_list())
    if hasattr(dtype, "tz"):
        series = series.dt.tz_convert(None)
    values = as_array(series.to_numpy() if hasattr(series, "to_numpy") else series, what)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{what} must have one value a row, as (rows,) or (rows, 1), but has shape {values.shape}.")
    return Column(None if name in (None, "") else str(name), values, levels)


def columns_of(frame: Any) -> list[Column]:
    series = frame.get_columns() if hasattr(frame, "get_columns") else [column for _, column in frame.items()]
    return [column_of(s, "X")._replace(name=str(name)) for name, s in zip(frame.columns, series, strict=True)]


def describe(what: str, name: str | None) -> str:
    return what if name is None else f"{what}'s column {quoted([name])}"


def missing(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind in "fmM":
        return np.isnan(values)
    if values.dtype.kind != "O":
        return np.zeros(len(values), bool)
    if pandas := sys.modules.get("pandas"):
        return pandas.isna(values)
    return np.array([value is None or value != value for value in values], bool)


def refuse_rows(bad: np.ndarray, what: str, problem: str) -> None:
    if bad.any():
        where = f"in row {np.argmax(bad)} (counting from 0)" + (f" and {bad.sum() - 1} more" if bad.sum() > 1 else "")
        raise ValueError(f"{what} has {problem} {where}. Drop or mend those rows: jaxbv never drops a row on its own.")


def is_numeric(values: np.ndarray) -> bool:
    if values.dtype.kind == "O":
        return all(issubclass(kind, numbers.Number | np.bool_) for kind in set(map(type, values)))
    return values.dtype.kind in "biufc"


def floats(values: np.ndarray, what: str) -> np.ndarray:
    """A finite float64 copy of one column."""
    refuse_rows(missing(values), what, "a missing value (NaN)")
    if values.dtype.kind == "c":
        raise ValueError(f"{what} is complex. Pass real numbers.")
    try:
        values = values.astype(np.float64)
    except (TypeError, ValueError):
        row = next(i for i, value in enumerate(values) if not _converts(value))
        raise ValueError(f"{what} must hold numbers, but row {row} holds {quoted([values[row]])}.") from None
    refuse_rows(np.isnan(values), what, "a missing value (NaN)")
    refuse_rows(np.isinf(values), what, "an infinite value")
    return values


def _converts(value: Any) -> bool:
    try:
        float(value)
    except (TypeError, ValueError):
        return False
    return True


def same_rows(rows: int, values: Any, what: str, other: str = "X") -> None:
    if len(values) != rows:
        raise ValueError(f"{other} has {rows} rows but {what} has {len(values)}. They need one entry for each row.")


def weights_of(sample_weight: Any, rows: int, other: str = "X") -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    w = floats(column_of(sample_weight, "sample_weight").values, "sample_weight")
    same_rows(rows, w, "sample_weight", other)
    refuse_rows(w < 0, "sample_weight", "a negative weight")
    if not w.any():
        raise ValueError("Every sample_weight is zero. At least one row needs a positive weight.")
    return w


def codes_of(groups: Any, rows: int) -> np.ndarray | None:
    """Group numbers from 0, for one column of names or several."""
    if groups is None:
        return None
    if is_frame(groups):
        parts = [column.values for column in columns_of(groups)]
    else:
        array = as_array(groups, "groups")
        parts = list(array.T) if array.ndim == 2 else [column_of(array, "groups").values]
    codes = np.zeros(rows, int)
    for values in parts:
        same_rows(rows, values, "groups")
        refuse_rows(missing(values), "groups", "a missing value (NaN)")
        own = np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]
        codes = np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1]
    return codes


def whole_number(value: Any, what: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value).is_integer() or value < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, but is {value!r}.")
    return int(value)  # type: ignore[call-overload]

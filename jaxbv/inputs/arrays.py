"""Arrays, lists, series and frames as checked NumPy columns."""

import datetime
import numbers
import sys
from typing import Any

import numpy as np

from jaxbv.inputs import frames
from jaxbv.inputs.frames import Column
from jaxbv.text.messages import quoted

# What a column holds. Models store these words, and errors show them.
NUMBERS, DATES, DURATIONS, TEXT = "numbers", "dates", "durations", "text"
MEND = "Drop or mend those rows: jaxbv never drops a row on its own."


def as_array(data: Any, what: str) -> np.ndarray:
    if data is None:
        raise ValueError(f"{what} is None. Pass an array, a list or a data frame.")
    if hasattr(data, "toarray"):
        raise ValueError(f"{what} is sparse, which only X may be. Pass {what}.toarray().")
    if np.ma.is_masked(data):
        raise ValueError(f"{what} has masked values. Drop or fill those rows first.")
    try:
        array = np.asarray(frames.for_numpy(data))
    except ValueError:
        raise ValueError(f"The rows of {what} differ in length. Give every row the same number of values.") from None
    if array.dtype.kind == "T":  # StringDType, whose missing values show only as objects
        return array.astype(object)
    # NumPy would turn the numbers of a mixed list into text.
    return np.array(data, object) if array.dtype.kind == "U" and not isinstance(data, np.ndarray) else array


def column_of(data: Any, what: str) -> Column:
    """From a series, or any frame or array with one value a row."""
    if frames.is_frame(data) and len(data.columns) == 1:
        column = frames.columns_of(data, what)[0]
    else:
        column = frames.from_series(data) if frames.is_series(data) else Column(None, as_array(data, what))
    return one_value_a_row(column, what)


def one_value_a_row(column: Column, what: str) -> Column:
    values = column.values
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{what} must have one value a row, as (rows,) or (rows, 1), but has shape {values.shape}.")
    return column._replace(values=values)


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


def refuse_rows(bad: np.ndarray, what: str, problem: str, remedy: str = MEND) -> None:
    if bad.any():
        where = f"in row {np.argmax(bad)} (counting from 0)" + (f" and {bad.sum() - 1} more" if bad.sum() > 1 else "")
        raise ValueError(f"{what} has {problem} {where}. {remedy}")


def kind_of(values: np.ndarray) -> str:
    """NUMBERS, DATES or DURATIONS where every value is one, and otherwise TEXT."""
    kinds = set(map(_kind_of_type, _types(values)))
    return kinds.pop() if len(kinds) == 1 else TEXT


def _types(values: np.ndarray) -> set[type]:
    return set(map(type, values)) if values.dtype == object else {values.dtype.type}


def _kind_of_type(value_type: type) -> str:
    if issubclass(value_type, datetime.date | np.datetime64):
        return DATES
    if issubclass(value_type, datetime.timedelta | np.timedelta64):  # before numbers: NumPy's is an integer
        return DURATIONS
    return NUMBERS if issubclass(value_type, numbers.Number | np.bool_) else TEXT


def is_numeric(values: np.ndarray) -> bool:
    return kind_of(values) == NUMBERS


def is_plainly_finite(values: np.ndarray) -> bool:
    """By one quick pass. If not, look at each column: there may only be a sum that overflows."""
    with np.errstate(over="ignore", invalid="ignore"):
        return values.dtype.kind in "biuf" and bool(np.isfinite(values.sum()))


def floats(values: np.ndarray, what: str) -> np.ndarray:
    """A finite float64 copy of one column."""
    refuse_rows(missing(values), what, "a missing value (NaN)")
    if values.dtype.kind == "c":
        raise ValueError(f"{what} is complex. Pass real numbers.")
    if times := {DATES, DURATIONS} & set(map(_kind_of_type, _types(values))):  # NumPy would count their ticks
        raise ValueError(f"{what} must hold numbers, but holds {min(times)}.")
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
    if frames.is_frame(groups):
        parts = [column.values for column in frames.columns_of(groups, "groups")]
    elif frames.is_series(groups):
        parts = [column_of(groups, "groups").values]
    else:
        array = as_array(groups, "groups")
        parts = list(array.T) if array.ndim == 2 else [column_of(array, "groups").values]
    codes = np.zeros(rows, int)
    for values in parts:
        same_rows(rows, values, "groups")
        refuse_rows(missing(values), "groups", "a missing value (NaN)")
        column = np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]
        codes = np.unique(codes * (column.max() + 1) + column, return_inverse=True)[1]
    return codes


def whole_number(value: Any, what: str, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not float(value).is_integer() or value < least:
        raise ValueError(f"{what} must be a whole number of at least {least}, but is {value!r}.")
    return int(value)  # type: ignore[call-overload]


def medians(values: np.ndarray) -> Any:
    """Along the last axis. Sorting is vectorised, as NumPy's median is not."""
    count = values.shape[-1]
    return np.sort(values)[..., (count - 1) // 2 : count // 2 + 1].mean(-1)


def median(values: np.ndarray, w: np.ndarray) -> float:
    """As if each value came `w` times. It is 0 where none counts, which leaves the input without effect."""
    counts = w > 0
    values, w = values[counts], w[counts]
    if not len(values):
        return 0.0
    if not np.ptp(w):
        return float(medians(values))
    lower, upper = (sign * np.quantile(sign * values, 0.5, weights=w, method="inverted_cdf") for sign in (1, -1))
    return float((lower + upper) / 2)


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)

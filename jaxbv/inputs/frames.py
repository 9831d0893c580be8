"""pandas, Polars and pyarrow frames and series as NumPy columns. Only they cause narwhals to be imported."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.text.messages import quoted

LABELS_SHOWN = 3


class Column(NamedTuple):
    name: str | None
    values: np.ndarray
    categories: list[Any] | None = None  # the categories, where the column's own type declares them


def is_frame(data: Any) -> bool:
    return hasattr(data, "columns")


def is_series(data: Any) -> bool:
    """Whether it is one column of a frame library. pyarrow's arrays have no `ndim`, and are always one column."""
    return hasattr(data, "to_numpy") and not is_frame(data) and getattr(data, "ndim", 1) == 1


def names_of(frame: Any) -> list[str]:
    return [str(name) for name in getattr(frame, "column_names", frame.columns)]


def among_names(names: Sequence[str], data: Any) -> list[str]:
    """Those that are columns of a frame, or the name of a series."""
    own = names_of(data) if is_frame(data) else [str(getattr(data, "name", None))]
    return [name for name in names if name in own]


def columns_of(frame: Any, what: str = "X") -> list[Column]:
    import narwhals as nw

    try:
        wrapped = _wrapped(frame)
    except nw.exceptions.DuplicateError:
        names = names_of(frame)
        raise ValueError(f"{what} has two columns named {quoted([max(names, key=names.count)])}. Rename one.") from None
    if not isinstance(wrapped, nw.DataFrame):
        raise ValueError(f"{what} is a {type(frame).__name__}. Collect it as a pandas, Polars or pyarrow frame first.")
    return [Column(str(series.name), _values(series), _categories(series)) for series in wrapped.iter_columns()]


def from_series(data: Any) -> Column:
    import narwhals as nw

    series = _wrapped(data)
    name = None if getattr(series, "name", None) in (None, "") else str(series.name)
    if not isinstance(series, nw.Series):  # such as an xarray, which has no categories
        return Column(name, series.to_numpy())
    return Column(name, _values(series), _categories(series))


def _wrapped(data: Any) -> Any:
    """As a narwhals frame or series. Narwhals takes a library's bare arrays only inside that library's containers."""
    import narwhals as nw

    pandas, arrow = nw.dependencies.get_pandas(), nw.dependencies.get_pyarrow()
    if pandas and isinstance(data, pandas.Index | pandas.api.extensions.ExtensionArray):
        data = pandas.Series(data)
    elif arrow and isinstance(data, arrow.Array):
        data = arrow.chunked_array([data])
    elif arrow and isinstance(data, arrow.RecordBatch):
        data = arrow.table(data)
    return nw.from_native(_without_string_views(data), allow_series=True, pass_through=True)


def _without_string_views(data: Any) -> Any:
    """With Arrow's `string_view` as `large_string`: pandas cannot read the first, and pyarrow cannot take its rows."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if arrow is None:
        return data

    def readable(kind: Any) -> Any:
        return arrow.large_string() if kind == arrow.string_view() else kind

    if isinstance(data, arrow.Array | arrow.ChunkedArray):
        return data.cast(readable(data.type))
    if isinstance(data, arrow.Table | arrow.RecordBatch):
        fields = [field.with_type(readable(field.type)) for field in data.schema]
        return data.cast(arrow.schema(fields, data.schema.metadata)) if fields != list(data.schema) else data
    if pandas and isinstance(data, pandas.Series) and _is_pandas_string_view(data.dtype):
        values = pandas.arrays.ArrowExtensionArray(_without_string_views(arrow.array(data.array)))
        return pandas.Series(values, index=data.index, name=data.name)
    if pandas and isinstance(data, pandas.DataFrame) and any(map(_is_pandas_string_view, data.dtypes)):
        return pandas.concat([_without_string_views(column) for _, column in data.items()], axis=1)
    return data


def _is_pandas_string_view(dtype: Any) -> bool:
    return str(getattr(dtype, "pyarrow_dtype", "")) == "string_view"


def _values(series: Any) -> np.ndarray:
    import narwhals as nw

    if series.dtype == nw.Categorical and series.null_count():
        return np.array(series.to_list(), object)  # pyarrow's own conversion would fill each null with a category
    if _is_128_bit(series.dtype):
        return for_numpy(series.to_native())
    return series.to_numpy()


def for_numpy(data: Any) -> Any:
    """The data, or an array of Python's integers if it has Polars' 128-bit ones. Floats would merge long keys."""
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.Series) and _is_128_bit(data.dtype):
        return np.array(data.to_list(), object)
    if polars and isinstance(data, polars.DataFrame) and any(map(_is_128_bit, data.dtypes)):
        return np.array(data.rows(), object)
    return data


def _is_128_bit(dtype: Any) -> bool:
    """Of a type of Polars or narwhals, or of the items in its arrays."""
    return _is_128_bit(dtype.inner) if hasattr(dtype, "inner") else str(dtype) in ("Int128", "UInt128")


def _categories(series: Any) -> list[Any] | None:
    """The categories in their declared order, or sorted where the type declares none."""
    import narwhals as nw

    if series.dtype not in (nw.Categorical, nw.Enum):
        return None
    if series.implementation.is_pandas() and series.to_native().dtype == "category":
        return list(series.to_native().cat.categories)  # narwhals would turn them into text
    if series.dtype == nw.Enum:
        return list(series.dtype.categories)
    return sorted(set(series.drop_nulls().to_list()))


def take(data: Any, rows: np.ndarray) -> Any:
    """These rows, by position, in the type that they came in."""
    has_columns = is_frame(data) or is_series(data)
    return _without_string_views(data).take(rows) if has_columns and hasattr(data, "take") else data[rows]


def renamed(frame: Any, names: Sequence[str]) -> Any:
    """The frame with these names for its columns, by position."""

    if has_index(frame):  # pandas' labels may be of any type, and may repeat
        return frame.set_axis(list(names), axis=1)
    wrapped = _wrapped(frame)
    return wrapped.rename(dict(zip(wrapped.columns, names, strict=True))).to_native()


def columns_at(frame: Any, places: list[int]) -> Any:
    """These columns, by position, in the frame's own type."""
    return _wrapped(frame)[:, places].to_native()


def with_columns(frame: Any, columns: Any) -> Any:
    """The frame with those of another frame or an array, by position. Any of the same name are replaced."""
    import narwhals as nw

    wrapped = _wrapped(frame)
    if is_frame(columns):
        return wrapped.with_columns(*_wrapped(columns).iter_columns()).to_native()
    by_column = np.reshape(np.asarray(columns), (len(wrapped), -1)).T
    added = (nw.new_series(f"extra{j}", values, backend=wrapped.implementation) for j, values in enumerate(by_column))
    return wrapped.with_columns(*added).to_native()


def has_index(data: Any) -> bool:
    """Whether its rows have labels, as in pandas. A list's `index` is a method."""
    return hasattr(getattr(data, "index", None), "equals")


def row_labels(data: Any) -> np.ndarray | None:
    """The index as numbers or text. None where rows have only their positions."""
    if not has_index(data):
        return None
    labels = data.index.to_numpy()
    if labels.dtype.kind in "iu":
        return labels
    return np.array([" ".join(map(str, label)) if isinstance(label, tuple) else str(label) for label in data.index])


def check_row_order(given: dict[str, Any]) -> None:
    """Refuse arguments whose indexes hold the same labels in different orders.

    Rows are paired by position, while pandas would pair those by label, so either could be meant.
    """
    indexes = {name: data.index for name, data in given.items() if has_index(data)}
    for (name, index), (other_name, other) in itertools.combinations(indexes.items(), 2):
        if _is_reordering(index, other):
            start = next(row for row, labels in enumerate(zip(index, other, strict=True)) if labels[0] != labels[1])
            shown = slice(start, start + LABELS_SHOWN)
            raise ValueError(
                f"{name} and {other_name} have the same index in different orders: from row {start}, the index of "
                f"{name} runs {quoted(index[shown])}, and that of {other_name} runs {quoted(other[shown])}. jaxbv "
                "pairs rows by position. Put them in one order, as with y.loc[X.index], or, if the positions are "
                "right, drop one index with .to_numpy()."
            )


def _is_reordering(index: Any, other: Any) -> bool:
    if len(index) != len(other) or index.equals(other):
        return False
    labels, others = index.tolist(), other.tolist()
    return labels != others and set(labels) == set(others)

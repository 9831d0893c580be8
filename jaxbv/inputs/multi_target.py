"""A y with several columns, each a separate target."""

from typing import Any

import numpy as np

from jaxbv.inputs import arrays, frames
from jaxbv.text.messages import quoted


def names_of(y: Any) -> tuple[str, ...]:
    """Empty if y is one target."""
    if frames.is_frame(y):
        return tuple(str(column.name) for column in frames.columns_of(y, "y")) if len(y.columns) > 1 else ()
    if frames.is_series(y):
        return ()
    shape = arrays.as_array(y, "y").shape
    return tuple(f"y{j}" for j in range(shape[1])) if len(shape) == 2 and shape[1] > 1 else ()


def matrix(y: Any, names: tuple[str, ...], what: str) -> np.ndarray:
    """(row, target), in finite float64. A frame that has all of `names` is matched by them."""
    if frames.is_frame(y):
        by_name = {str(column.name): column.values for column in frames.columns_of(y, what)}
        chosen = names if set(names) <= set(by_name) else tuple(by_name)
        values = np.column_stack([arrays.floats(by_name[name], arrays.describe(what, name)) for name in chosen])
    else:
        values = arrays.as_array(y, what)
    if values.ndim != 2 or values.shape[1] != len(names):
        raise ValueError(
            f"{what} needs a column for each of the targets {quoted(names)}, but has shape {values.shape}."
        )
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        for name, column in zip(names, values.T, strict=True):
            arrays.floats(column, arrays.describe(what, name))  # names the row
    return values.astype(np.float64)


def is_one_hot(values: np.ndarray) -> bool:
    return bool((values.sum(1) == 1).all() and np.isin(values, (0, 1)).all())

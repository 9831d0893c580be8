"""An X of more than two axes, such as images. It is held flat, and a network gives each row its shape back."""

import math
from typing import Any

from jaxbv.inputs import arrays


def row_shape(X: Any) -> tuple[int, ...]:
    """The shape of one row, or () for a table."""
    shape = _shaped(X, "X").shape
    return tuple(shape[1:]) if len(shape) > 2 else ()


def flattened(X: Any, shape: tuple[int, ...], what: str = "X") -> Any:
    """(row, value), from rows of that `shape`. A table stays as it is."""
    if not shape:
        return X
    X, values = _shaped(X, what), math.prod(shape)
    if tuple(X.shape[1:]) not in (shape, (values,)):
        wanted = ", ".join(map(str, ("rows", *shape)))
        raise ValueError(f"{what} has shape {tuple(X.shape)}, but the model's data has shape ({wanted}).")
    return X if len(X.shape) == 2 else X.reshape(len(X), values)


def _shaped(X: Any, what: str) -> Any:
    return X if hasattr(X, "shape") else arrays.as_array(X, what)

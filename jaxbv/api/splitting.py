"""`split`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from jaxbv.data.copies import columns_of
from jaxbv.data.copies import find as find_copies
from jaxbv.grid import folds
from jaxbv.inputs import arrays, frames, sparse
from jaxbv.inputs.arrays import row_count
from jaxbv.inputs.options import Splitting
from jaxbv.inputs.target import holds_classes
from jaxbv.inputs.types import Seed


def split(
    X: ArrayLike,
    y: ArrayLike,
    *,
    fractions: Sequence[float] = (0.6, 0.2, 0.2),
    groups: ArrayLike | None = None,
    copies: bool | ArrayLike = True,
    ordered: bool = False,
    seed: Seed = 0,
) -> tuple[tuple[Any, Any], ...]:
    """Cut the rows at random into parts, with the classes in proportion.

    Args:
        fractions: of the rows in each part: by default training, validation and test.
        groups: a label for each row. Groups stay whole.
        copies: True finds the rows that copy one another, and keeps them in one part. False does not.
        ordered: the rows are in time order, and each part is to follow the one before.
        seed: for the cut.

    Returns:
        One (X, y) for each of `fractions`. Frames and series come back as such.

    Example:
        >>> train, validation, test = jaxbv.split(X, y)
    """
    frames.check_row_order({"X": X, "y": y, "groups": groups})
    column = arrays.column_of(y, "y")
    inputs, target = (_with_rows(data) for data in (X, y))
    count = row_count(inputs)
    arrays.same_rows(count, column.values, "y")
    arrays.refuse_rows(arrays.missing(column.values), "y", "a missing value (NaN)")
    labels = None
    if count and holds_classes(column):
        labels = np.unique(column.values.astype(str), return_inverse=True)[1]
    copied, codes = _copies_in(inputs, column.values, copies), arrays.codes_of(groups, count)
    parts = folds.divide_rows(count, fractions, labels, codes, ordered, Splitting(seed=seed).seed, copied)
    return tuple((frames.take(inputs, rows), frames.take(target, rows)) for rows in parts)


def _with_rows(data: Any) -> Any:
    """In a type whose rows can be picked by number."""
    return sparse.indexable(data) if hasattr(data, "shape") or frames.is_series(data) else arrays.as_array(data, "X")


def _copies_in(X: Any, y: np.ndarray, given: Any) -> np.ndarray | None:
    """The `copies` option of `split`, whose X may hold anything."""
    if given is not True:
        return None if given is False else arrays.codes_of(given, len(y))
    return find_copies([y, *columns_of(X)]) if len(y) else None

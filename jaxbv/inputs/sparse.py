"""SciPy's sparse arrays and matrices as X."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxbv.inputs import arrays
from jaxbv.inputs.words import counts_in, worded

MOST_COLUMNS = 2**21
MOST_ENTRIES = 2**30  # so that, with padding, 32-bit indices reach them all
SMALL_COLUMNS, SMALL_VALUES = 500, 2**22  # a matrix within both is fitted more quickly dense


def is_sparse(X: Any) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(X)


def as_csr(X: Any, what: str) -> Any:
    """A `csr_array` that may share X's memory."""
    from scipy.sparse import csr_array

    if X.ndim != 2:
        raise ValueError(f"A sparse {what} must have shape (rows, inputs), but has shape {X.shape}.")
    if X.dtype.kind == "c":
        raise ValueError(f"{what} is complex. Pass real numbers.")
    if X.shape[1] > MOST_COLUMNS or X.nnz > MOST_ENTRIES:
        raise ValueError(
            f"{what} has {X.shape[1]:,} columns and {X.nnz:,} values, past the limits of {MOST_COLUMNS:,} and "
            f"{MOST_ENTRIES:,}. Drop the rarest columns, or hash them into fewer."
        )
    return csr_array(X)


def checked(X: Any, names: tuple[str, ...], what: str) -> Any:
    """A finite float64 copy of a `csr_array`, with no repeated entries. A small one is made dense."""
    X = X.astype(np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    for entry in np.flatnonzero(~np.isfinite(X.data))[:1]:
        column = X.indices[entry]
        arrays.floats(X[:, [column]].toarray()[:, 0], arrays.describe(what, names[column]))  # which names the row
    is_small = X.shape[1] <= SMALL_COLUMNS and X.shape[0] * X.shape[1] <= SMALL_VALUES
    return X.toarray() if is_small else X


def dense_blocks(X: Any, length: int) -> Iterator[np.ndarray]:
    """Of a dense or a sparse (row, input). Rows keep any words."""
    X = X if is_sparse(X) else worded(np.asarray(X), counts_in(X))
    for start in range(0, X.shape[0], length):
        yield X[start : start + length].toarray() if is_sparse(X) else X[start : start + length]


def indexable(X: Any) -> Any:
    """In a format whose rows can be picked by number, if it is sparse."""
    return X.tocsr() if is_sparse(X) else X

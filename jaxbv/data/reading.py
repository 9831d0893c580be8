"""From a user's X to its source: in memory, sparse, or left in its file."""

import mmap
from typing import Any, Literal

import numpy as np

from jaxbv.data import limits, mapped
from jaxbv.data.mapped import MappedRows
from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows, RowSource
from jaxbv.data.sparse_rows import SparseRows
from jaxbv.inputs import arrays, frames, sparse
from jaxbv.inputs.encoding import FILL_OR_MEND, Encoder
from jaxbv.inputs.target import Target

# How training rows may be held. A problem that borrows X's memory must not outlive the call.
Holding = Literal["copy", "borrow", "file"]


def is_mapped(X: Any) -> bool:
    """Whether X is a view of a file's numbers, and more than one block of them."""
    if not isinstance(X, np.ndarray) or np.ma.isMaskedArray(X):
        return False
    owner: Any = X
    while isinstance(owner, np.ndarray):
        owner = owner.base
    is_matrix = X.ndim in (1, 2) and X.dtype.kind in "biuf"
    return isinstance(owner, mmap.mmap) and is_matrix and X.size > mapped.BLOCK_VALUES


def source_of(matrix: Any) -> DenseRows | SparseRows:
    """Of a matrix that is encoded already."""
    return SparseRows.of(matrix) if sparse.is_sparse(matrix) else DenseRows.of(matrix)


def training_source(X: Any, encoder: Encoder, holding: Holding) -> tuple[RowSource, np.ndarray]:
    """With the columns that differ only by rounding made constant, and which columns vary."""
    if holding == "file":
        source = MappedRows.of(X)
        least, greatest = source.range_over_processes()
        _refuse_non_finite(source, least, greatest, encoder, "X")
        return source.without_jitter(least, greatest)
    if not encoder.was_sparse:
        limits.check_values(arrays.row_count(X) * len(encoder.owners), "X", "Use fewer rows, columns or categories.")
    matrix = encoder.matrix(X, copy=holding == "copy")
    is_float = encoder.texts or matrix.dtype.kind == "f"
    return source_of(matrix if is_float else matrix.astype(np.float64)).without_jitter()


def new_source(X: Any, encoder: Encoder, what: str = "X", lenient: bool = False) -> RowSource:
    """Of rows to score or to predict. They stay in their file if they need no encoding."""
    if is_mapped(X) and not encoder.fills and set(encoder.kinds) == {arrays.NUMBERS} and not any(encoder.categories):
        encoder.matrix(X[:1], what)  # which counts the columns
        source = MappedRows.of(X)
        _refuse_non_finite(source, *source.column_range(range(len(source))), encoder, what)
        return source
    return source_of(encoder.matrix(X, what, lenient))


def is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and len(pair) in (2, 3)


def scored_rows(encoder: Encoder, target: Target, pair: Any, name: str) -> Rows:
    """Rows that a model is scored on: (X, y), or (X, y, sample_weight)."""
    if not is_pair(pair):
        raise ValueError(f"{name} must be a pair (X, y), or (X, y, sample_weight).")
    frames.check_row_order(dict(zip((f"{name} X", f"{name} y", f"{name} sample_weight"), pair, strict=False)))
    source, y = new_source(pair[0], encoder, f"{name} X", lenient=True), target.encode(pair[1], f"{name} y")
    arrays.same_rows(len(source), y, f"{name} y", f"{name} X")
    return Rows(source, y, arrays.weights_of(pair[2] if len(pair) == 3 else None, len(y), f"{name} X"))


def _refuse_non_finite(source: MappedRows, least: Any, greatest: Any, encoder: Encoder, what: str) -> None:
    for column in np.flatnonzero(~np.isfinite(least) | ~np.isfinite(greatest)):
        values, described = source.array[:, column], arrays.describe(what, encoder.names[column])
        arrays.refuse_rows(np.isnan(values), described, "a missing value (NaN)", FILL_OR_MEND)
        arrays.refuse_rows(np.isinf(values), described, "an infinite value")

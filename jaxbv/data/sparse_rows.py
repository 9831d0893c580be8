"""A source of rows that is a SciPy sparse array, and the sparse form of a table that has columns of codes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from jaxbv.data import copies
from jaxbv.data.source import BLOCK_VALUES, Index, RowSource
from jaxbv.features.layout import Coded, Layout, term_inputs
from jaxbv.runtime import devices
from jaxbv.runtime.devices import Placement

MOST_DENSE_VALUES = 2**26


@dataclass(frozen=True, eq=False)
class SparseRows:
    """The parts of a `csr_array` of float64 with no repeated entries."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    inputs: int
    in_memory: ClassVar[bool] = True
    can_be_dense: ClassVar[bool] = False

    @classmethod
    def of(cls, matrix: Any) -> "SparseRows":
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])

    @cached_property
    def matrix(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.data, self.indices, self.indptr), shape=(len(self), self.inputs))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> np.ndarray:
        part = self.matrix[rows][:, columns]
        if part.shape[0] * part.shape[1] > MOST_DENSE_VALUES:
            raise ValueError("This needs dense rows, and the sparse X is too large for that. Use fewer of its columns.")
        return part.toarray()

    def gather(self, rows: np.ndarray) -> np.ndarray:
        return self.take(rows.ravel()).reshape(*rows.shape, -1)

    def blocks(self) -> Iterator[Any]:
        """They stay sparse, as every predictor takes them."""
        length = max(BLOCK_VALUES * len(self) // max(self.matrix.nnz, 1), 1)
        return (self.matrix[start : start + length] for start in range(0, len(self), length))

    def without_jitter(self) -> tuple["SparseRows", np.ndarray]:
        """As it is, since its fitter sees to rounding, and which columns vary."""
        return self, self.matrix.min(0).toarray().ravel() < self.matrix.max(0).toarray().ravel()

    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        return copies.columns_of(self.matrix)

    def subset(self, rows: Index) -> "SparseRows":
        return SparseRows.of(self.matrix[rows])

    def followed_by(self, other: RowSource) -> "SparseRows":
        from scipy.sparse import csr_array, vstack

        return SparseRows.of(vstack([self.matrix, *map(csr_array, other.blocks())], format="csr"))

    def whole(self) -> np.ndarray:
        return self.take()

    def placement(self, subsets: int) -> Placement:
        return devices.place(None, subsets)


def as_stored(source: RowSource, rows: Index) -> Any:
    """`source.take(rows)`, but a sparse source's rows stay sparse."""
    return source.matrix[rows] if isinstance(source, SparseRows) else source.take(rows)


def dense_blocks(X: Any, length: int) -> Iterator[np.ndarray]:
    """Of a dense or a sparse (row, input)."""
    is_sparse = hasattr(X, "toarray")
    X = X if is_sparse else np.asarray(X)
    for start in range(0, X.shape[0], length):
        yield X[start : start + length].toarray() if is_sparse else X[start : start + length]


def with_indicators(x: Any, coded: Coded) -> Any:
    """(row, input) as a `csr_array`, with an indicator for each category in place of a column of codes."""
    from scipy.sparse import csr_array

    if not coded:
        return csr_array(x)
    inputs = term_inputs(x.shape[1], coded)
    values, columns = np.array(x, np.float64), np.tile(np.searchsorted(inputs, np.arange(x.shape[1])), (len(x), 1))
    for column, categories in coded:
        values[:, column] = (x[:, column] >= 0) & (x[:, column] < categories)  # a new value is in no category
        columns[:, column] += x[:, column].astype(int)
    is_entry = values != 0
    starts = np.append(0, np.cumsum(is_entry.sum(1)))
    return csr_array((values[is_entry], columns[is_entry], starts), shape=(len(x), len(inputs)))

"""A source of rows that is a SciPy sparse array."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from jaxbv.data import copies
from jaxbv.data.source import BLOCK_VALUES, Index, RowSource
from jaxbv.features.layout import Layout

MOST_DENSE_VALUES = 2**26


@dataclass(frozen=True, eq=False)
class SparseRows(RowSource):
    """The parts of a `csr_array` of float64 with no repeated entries."""

    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    columns: int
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

    @property
    def inputs(self) -> int:
        return self.columns

    def stored(self, rows: Index = slice(None)) -> Any:
        return self.matrix[rows]

    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> np.ndarray:
        part = self.matrix[rows][:, columns]
        if part.shape[0] * part.shape[1] > MOST_DENSE_VALUES:
            raise ValueError("This needs dense rows, and the sparse X is too large for that. Use fewer of its columns.")
        return part.toarray()

    def blocks(self) -> Iterator[Any]:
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

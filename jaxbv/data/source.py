"""Where the encoded rows of X come from. Only a source knows how they are stored."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from jaxbv.runtime import devices
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import precision

ALIGNMENT = 64  # bytes
BLOCK_VALUES = 2**22

Index = np.ndarray | slice


class RowSource(Protocol):
    """A matrix of (row, input). It is compared and hashed by identity."""

    def __len__(self) -> int: ...

    @property
    def inputs(self) -> int:
        """The number of columns."""

    def take(self, rows: Index = ..., columns: Index = ...) -> np.ndarray:
        """These rows and columns, in NumPy's float64. It may be a view, so do not write to it."""

    def gather(self, rows: np.ndarray) -> Any:
        """A copy of these rows, as (*rows.shape, input), for a compiled program. Rows on a device stay there."""

    def blocks(self) -> Iterator[np.ndarray]:
        """All the rows in order, a few at a time, as `take` gives them."""

    def column_range(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's least and greatest value."""

    def subset(self, rows: Index) -> "RowSource":
        """A source of these rows alone."""

    def followed_by(self, other: "RowSource") -> "RowSource":
        """A source of these rows and then the other's."""

    def whole(self) -> Any:
        """One dense array, in NumPy or on its device, to upload to an accelerator."""

    def placement(self, subsets: int) -> Placement:
        """The devices that should fit this many subsets of it."""


@dataclass(frozen=True, eq=False)
class DenseRows:
    """Rows in memory."""

    array: Any  # (row, input): NumPy, or JAX on its device

    def __len__(self) -> int:
        return len(self.array)

    @property
    def inputs(self) -> int:
        return self.array.shape[1]

    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> np.ndarray:
        are_both_arrays = isinstance(rows, np.ndarray) and isinstance(columns, np.ndarray)
        index = np.ix_(rows, columns) if are_both_arrays else (rows, columns)  # type: ignore[arg-type]
        with self._in_float64():
            return np.asarray(self.array[index], np.float64)

    def gather(self, rows: np.ndarray) -> Any:
        if not isinstance(self.array, np.ndarray):
            with self._in_float64():
                return self.array.take(rows, axis=0)
        # A CPU device uses aligned memory without a copy.
        size = rows.size * self.inputs * self.array.itemsize
        buffer = np.empty(size + ALIGNMENT, np.uint8)
        start = -buffer.ctypes.data % ALIGNMENT
        aligned = buffer[start : start + size].view(self.array.dtype).reshape(*rows.shape, -1)
        return self.array.take(rows, axis=0, out=aligned, mode="clip")  # the default mode would buffer it

    def blocks(self) -> Iterator[np.ndarray]:
        length, array = max(BLOCK_VALUES // self.inputs, 1), np.asarray(self.array)
        return (np.asarray(array[start : start + length], np.float64) for start in range(0, len(self), length))

    def column_range(self) -> tuple[np.ndarray, np.ndarray]:
        with self._in_float64():
            return np.asarray(self.array.min(0), np.float64), np.asarray(self.array.max(0), np.float64)

    def subset(self, rows: Index) -> "DenseRows":
        with self._in_float64():
            return DenseRows(self.array[rows])

    def followed_by(self, other: RowSource) -> "DenseRows":
        with self._in_float64():
            return DenseRows(self.array.__array_namespace__().concat([self.array, other.whole()]))

    def whole(self) -> Any:
        return self.array

    def placement(self, subsets: int) -> Placement:
        return devices.place(self.array, subsets)

    def _in_float64(self) -> AbstractContextManager[Any]:
        return nullcontext() if isinstance(self.array, np.ndarray) else precision(np.float64)

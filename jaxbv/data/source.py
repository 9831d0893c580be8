"""Where the encoded rows of X come from. Only a source knows how they are stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from jaxbv.features import rounding
from jaxbv.features.layout import Layout, first_inputs
from jaxbv.runtime import devices
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import precision

ALIGNMENT = 64  # bytes
BLOCK_VALUES = 2**22
SAMPLED_ROWS = 64

Index = np.ndarray | slice


class RowSource(ABC):
    """A matrix of (row, input). It is compared and hashed by identity."""

    in_memory: ClassVar[bool] = True  # or else it is read from its file, a block at a time
    can_be_dense: ClassVar[bool] = True  # whether `take` can give all of it

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def inputs(self) -> int:
        """The number of columns."""

    @abstractmethod
    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> np.ndarray:
        """These rows and columns, in NumPy's float64. It may be a view, so do not write to it."""

    @abstractmethod
    def blocks(self) -> Iterator[Any]:
        """All the rows in order, a few at a time, as `stored` gives them."""

    @abstractmethod
    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        """Columns in which rows that copy one another agree, for `copies.find`."""

    @abstractmethod
    def subset(self, rows: Index) -> "RowSource":
        """A source of these rows alone."""

    @abstractmethod
    def followed_by(self, other: "RowSource") -> "RowSource":
        """A source of these rows and then the other's."""

    def stored(self, rows: Index = slice(None)) -> Any:
        """As `take` gives them, but sparse rows stay sparse. Every predictor takes either."""
        return self.take(rows)

    def gather(self, rows: np.ndarray) -> Any:
        """A copy of these rows, as (*rows.shape, input), for a compiled program. Rows on a device stay there."""
        return self.take(rows.ravel()).reshape(*rows.shape, -1)

    def whole(self) -> Any:
        """One dense array, in NumPy or on its device, to upload to an accelerator."""
        return self.take()

    def placement(self, subsets: int) -> Placement:
        """The devices that should fit this many subsets of it."""
        return devices.place(None, subsets)

    def share(self) -> range:
        """The rows that this process reads."""
        return range(len(self))

    def combined(self, values: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
        """`values` from the shares of all the processes, each of which must make this call."""
        return values


@dataclass(frozen=True, eq=False)
class DenseRows(RowSource):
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

    def without_jitter(self) -> tuple["DenseRows", np.ndarray]:
        """With columns that differ only by rounding (0.1 + 0.2 beside 0.3) made constant, and which columns vary."""
        sample = self.take(slice(None, None, math.ceil(len(self) / SAMPLED_ROWS)))  # which usually shows that all vary
        first = sample[0]
        jitter, reach = rounding.jitter(first), np.abs(sample - first).max(0)
        if not (reach > jitter).all():
            least, greatest = self.column_range()
            reach = np.maximum(greatest - first, first - least)
        varies, X = reach > jitter, self.array
        return DenseRows(X.__array_namespace__().where(varies, X, X[0])) if reach[~varies].any() else self, varies

    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        """Each category is one column of numbers, in which a new one is 0."""
        inputs = self.take().T
        return [
            inputs[first] if size <= 1 else np.arange(1, size + 1) @ inputs[first : first + size]
            for first, size in zip(first_inputs(layout).tolist(), layout, strict=True)
        ]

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

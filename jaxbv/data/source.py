"""Where the encoded rows of X come from. Only a source knows how they are stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from jaxbv.data import copies
from jaxbv.features import rounding
from jaxbv.features.layout import Layout, first_inputs
from jaxbv.inputs import words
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
        """As `take` gives them, but sparse rows stay sparse, and rows keep their words. Predictors take these."""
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
    counts: words.Counts = field(default_factory=dict, kw_only=True)  # of the words in its columns of text

    @classmethod
    def of(cls, matrix: Any) -> "DenseRows":
        """As an encoder or `stored` gives it."""
        return cls(matrix.numbers, counts=matrix.counts) if isinstance(matrix, words.Worded) else cls(matrix)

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

    def stored(self, rows: Index = slice(None)) -> Any:
        return words.worded(self.take(rows), words.taken(self.counts, rows))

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

    def blocks(self) -> Iterator[Any]:
        length, on_host = max(BLOCK_VALUES // self.inputs, 1), DenseRows(np.asarray(self.array), counts=self.counts)
        return (on_host.stored(slice(start, start + length)) for start in range(0, len(self), length))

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
        if reach[~varies].any():
            X = X.__array_namespace__().where(varies, X, X[0])
        varies[list(self.counts)] = [counts.nnz > 0 for counts in self.counts.values()]
        return self if X is self.array else DenseRows(X, counts=self.counts), varies

    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        """Each category is one column of numbers, in which a new one is 0."""
        inputs = self.take().T
        columns = [
            inputs[first] if size <= 1 else np.arange(1, size + 1) @ inputs[first : first + size]
            for first, size in zip(first_inputs(layout).tolist(), layout, strict=True)
        ]
        return columns + [column for counts in self.counts.values() for column in copies.columns_of(counts)]

    def with_columns_of(self, donors: "DenseRows", is_moved: np.ndarray) -> "DenseRows":
        """With the donors' values in the marked inputs."""
        counts = {column: (donors if is_moved[column] else self).counts[column] for column in self.counts}
        return DenseRows(np.where(is_moved, donors.take(), self.take()), counts=counts)

    def beside(self, other: "DenseRows") -> "DenseRows":
        """With the other's columns after its own."""
        counts = {**self.counts, **{self.inputs + column: each for column, each in other.counts.items()}}
        return DenseRows(np.column_stack([self.take(), other.take()]), counts=counts)

    def subset(self, rows: Index) -> "DenseRows":
        with self._in_float64():
            return DenseRows(self.array[rows], counts=words.taken(self.counts, rows))

    def followed_by(self, other: RowSource) -> "DenseRows":
        counts = words.end_to_end(self.counts, getattr(other, "counts", {}))
        with self._in_float64():
            return DenseRows(self.array.__array_namespace__().concat([self.array, other.whole()]), counts=counts)

    def whole(self) -> Any:
        return self.array

    def placement(self, subsets: int) -> Placement:
        return devices.place(self.array, subsets)

    def _in_float64(self) -> AbstractContextManager[Any]:
        return nullcontext() if isinstance(self.array, np.ndarray) else precision(np.float64)

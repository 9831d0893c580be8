"""Rows in a memory-mapped file, and how several processes share the reading of it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import jax
import numpy as np

from jaxbv.data.source import DenseRows, Index, RowSource
from jaxbv.features import rounding
from jaxbv.features.layout import Layout
from jaxbv.runtime import devices
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import precision

BLOCK_VALUES = 2**20
DIGESTS = 4  # of each row


@dataclass(frozen=True, eq=False)
class MappedRows(RowSource):
    """Rows that stay in their file, in its own type. Whatever is read from it becomes float64."""

    array: np.ndarray  # (row, input)
    constants: np.ndarray | None = None  # (input,): the value to read in place of a column's own, or NaN
    appended: RowSource | None = None  # rows that follow the file's
    in_memory: ClassVar[bool] = False

    @classmethod
    def of(cls, X: np.ndarray) -> "MappedRows":
        return cls(np.asarray(X if X.ndim == 2 else X[:, None]))

    def __len__(self) -> int:
        return len(self.array) + len(self.appended or ())

    @property
    def inputs(self) -> int:
        return self.array.shape[1]

    def take(self, rows: Index = slice(None), columns: Index = slice(None)) -> np.ndarray:
        if self.appended is None:
            return self._from_file(rows)[:, columns]
        index = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        in_file = index < len(self.array)
        x = self._from_file(np.where(in_file, index, 0))
        x[~in_file] = self.appended.take(index[~in_file] - len(self.array))
        return x[:, columns]

    def _from_file(self, rows: Index) -> np.ndarray:
        x = np.array(self.array[rows], np.float64, order="C")
        if self.constants is not None:
            np.copyto(x, self.constants, where=~np.isnan(self.constants))
        return x

    def blocks(self) -> Iterator[np.ndarray]:
        return map(self.take, spans(range(len(self)), self.inputs))

    def column_range(self, rows: range) -> tuple[np.ndarray, np.ndarray]:
        """Each column's least and greatest value in these rows. Both are NaN if any value is."""
        least, greatest = np.full(self.inputs, np.inf), np.full(self.inputs, -np.inf)
        for block in map(self.take, spans(rows, self.inputs)):
            least, greatest = np.minimum(least, block.min(0)), np.maximum(greatest, block.max(0))
        return least, greatest

    def range_over_processes(self) -> tuple[np.ndarray, np.ndarray]:
        least, greatest = self.column_range(self.share())
        return self.combined(least, np.minimum), self.combined(greatest, np.maximum)

    def without_jitter(self, least: np.ndarray, greatest: np.ndarray) -> tuple["MappedRows", np.ndarray]:
        """As for rows in memory, given the columns' range."""
        first = self.take(slice(1))[0]
        reach = np.maximum(greatest - first, first - least)
        varies = reach > rounding.jitter(first)
        return replace(self, constants=np.where(varies, np.nan, first)) if reach[~varies].any() else self, varies

    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        """A random combination of each of a few groups of columns."""
        weights = np.random.default_rng(0).uniform(1, 2, self.inputs)
        starts = np.unique(np.arange(DIGESTS) * self.inputs // DIGESTS)
        digests = np.zeros((len(starts), len(self)))
        for span in spans(self.share(), self.inputs):
            # A matrix product could round a row differently in another place.
            digests[:, span] = np.add.reduceat(self.take(span) * weights, starts, axis=1).T
        return list(self.combined(digests))

    def subset(self, rows: Index) -> RowSource:
        if isinstance(rows, slice) and self.appended is None:
            return replace(self, array=self.array[rows])
        return DenseRows(self.take(rows))

    def followed_by(self, other: RowSource) -> "MappedRows":
        return replace(self, appended=other if self.appended is None else self.appended.followed_by(other))

    def placement(self, subsets: int) -> Placement:
        """One device of this process, since it is the rows that are shared out, and not the subsets."""
        return devices.place(self.array, 1)

    def share(self) -> range:
        """The last process also reads any rows that follow the file's."""
        bounds = np.arange(jax.process_count()) * len(self.array) // jax.process_count()
        start, stop = np.append(bounds, len(self))[jax.process_index() :][:2]
        return range(start, stop)

    def combined(self, values: np.ndarray, how: np.ufunc = np.add) -> np.ndarray:
        if jax.process_count() == 1:
            return values
        from jax.experimental import multihost_utils

        with precision(np.float64):
            by_process: Any = multihost_utils.process_allgather(values)
        return how.reduce(np.asarray(by_process))


def spans(rows: range, inputs: int) -> Iterator[slice]:
    """`rows`, a block at a time."""
    length = math.ceil(BLOCK_VALUES / inputs)
    return (slice(start, min(start + length, rows.stop)) for start in rows[::length])

"""Sum a compiled function over some of a subset's rows, a block at a time, so that they are never held together."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from operator import iadd
from typing import Any

import jax
import numpy as np

from jaxbv.data import mapped
from jaxbv.features.design import TiledRows
from jaxbv.grid.gathering import Origin, padded_index
from jaxbv.grid.job import LinearJob
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import waves
from jaxbv.runtime.shapes import padded

SHORTEST_BLOCK = 256  # rows

Kernel = Callable[[TiledRows, Any, Any], Any]  # (block, shared, settings). A block is one tile, without that axis
Summand = Callable[[np.ndarray, Any], Any]  # what to sum, from a block's places in the rows and its result


@dataclass(frozen=True)
class Blocks:
    """A subset's training rows, or its validation rows. A block's y is (row,), or (row, target)."""

    run: Run[LinearJob]
    subset: int | None  # None for rows that several subsets share
    rows: np.ndarray
    origin: Origin  # of this subset alone; its y is (1, target) for several

    @cached_property
    def weight(self) -> float:
        return float(self.run.job.w[self.rows].sum())

    @cached_property
    def _places(self) -> np.ndarray:
        """Where in `rows` this process's share lies, in the file's order."""
        order = np.argsort(self.rows)
        share, rising = self.run.job.source.share(), self.rows[order]
        return order[(share.start <= rising) & (rising < share.stop)]

    def block(self, places: np.ndarray, length: int) -> TiledRows:
        """These places in `rows`, padded to `length`, as a batch of one."""
        job, sets = self.run.job, [self.rows[places]]
        x, _, w = self.run.rows_on_host(np.array([self.subset]), sets, (1, length), self.origin._replace(y=np.zeros(1)))
        y = job.y[padded_index(sets, (1, length))[0]] - self.origin.y
        return TiledRows(x[:, 0], y[:, 0], w[:, 0])

    def total(
        self, kernel: Kernel, settings: Hashable, shared: Any, outputs: int = 1, summand: Summand | None = None
    ) -> Any:
        """The sum of the blocks' results, over all the processes. The kernel makes `outputs` values for a row."""
        job, placement, total = self.run.job, self.run.placement, None
        width = max(job.source.inputs, job.builder.size, outputs)
        length = padded(min(max(mapped.BLOCK_VALUES // width, SHORTEST_BLOCK), len(job.y)))
        starts = range(0, max(len(self._places), 1), length)  # an empty share is one block of padding
        for wave in waves((self._places[start : start + length] for start in starts), placement.cores):
            calls = [(self.block(places, length), shared) for places in wave]
            results = programs.fetch(programs.run_each(kernel, settings, calls, placement, np.float64))
            for places, result in zip(wave, jax.tree.map(lambda array: array[0], results), strict=True):
                result = summand(places, result) if summand else result
                total = jax.tree.map(np.array, result) if total is None else jax.tree.map(iadd, total, result)
        return jax.tree.map(lambda part: job.source.combined(part), total)

"""A job on its devices: gather the rows of a batch of subsets, and map a compiled program over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from jaxbv.features.design import TiledRows
from jaxbv.features.layout import merge_pairs
from jaxbv.grid import gathering
from jaxbv.grid.gathering import Origin, origin_of
from jaxbv.grid.job import Job
from jaxbv.runtime import programs
from jaxbv.runtime.devices import Placement

AnyJob = TypeVar("AnyJob", bound=Job, covariant=True)
Tiles = tuple[int, int]  # how many, and the rows in each


@dataclass
class Run(Generic[AnyJob]):
    job: AnyJob
    placement: Placement

    @cached_property
    def _uploaded(self) -> TiledRows:
        return gathering.upload(self.job, self.placement)

    def rows(self, sets: Sequence[np.ndarray], tiles: Tiles, origin: Origin) -> TiledRows:
        """(set, tile, row, ...): on the devices, if they are accelerators and there is no gap to fill."""
        if self.placement.accelerated and not origin.fillings:
            return gathering.gather_on_devices(self._uploaded, sets, tiles, origin, self.placement)
        return gathering.gather(self.job, sets, tiles, origin)

    def rows_on_host(self, subsets: np.ndarray, sets: Sequence[np.ndarray], tiles: Tiles, origin: Origin) -> TiledRows:
        """A set of rows for each of `subsets`, with their categories as that subset knows them."""
        rows = gathering.gather(self.job, sets, tiles, origin)
        for item, subset in enumerate(subsets):
            merge_pairs(rows.x[item], origin.x[item], self.job.pairs.get(subset, ()))
        return rows

    def _rows_for(self, subsets: np.ndarray, sets: Sequence[np.ndarray], tiles: Tiles, origin: Origin) -> TiledRows:
        if any(subset in self.job.pairs for subset in subsets):
            return self.rows_on_host(subsets, sets, tiles, origin)
        return self.rows(sets, tiles, origin)

    def train_rows(self, subsets: np.ndarray, tiles: Tiles) -> tuple[TiledRows, Origin]:
        job, sets = self.job, self.job.train_sets(subsets)
        origin = origin_of(job, sets)
        rows = self._rows_for(subsets, sets, tiles, origin)
        if job.columns is not None:
            rows = rows._replace(x=rows.x * job.columns[job.locate(subsets)[0], None, None])
        return rows, origin

    def val_rows(self, subsets: np.ndarray, tiles: Tiles, origin: Origin) -> TiledRows:
        return self._rows_for(subsets, self.job.val_sets(subsets), tiles, origin)

    def map(self, kernel: Any, settings: Any, batch: Any, shared: Any) -> Any:
        return programs.run(kernel, settings, batch, shared, self.placement, self.job.dtype)

    def map_each(self, kernel: Any, settings: Any, calls: Sequence[tuple[Any, Any]], unoptimised: bool) -> list[Any]:
        """`map` for each (batch, shared), in parallel on a CPU."""
        return programs.run_each(
            kernel, settings, calls, self.placement._replace(unoptimised=unoptimised), self.job.dtype
        )

"""Gather the rows of a batch of subsets into equal tiles."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import gaps
from jaxbv.features.design import TiledRows
from jaxbv.grid.job import Job
from jaxbv.runtime import programs
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import precision


class Origin(NamedTuple):
    """What is subtracted from x and y, in float64, before any other arithmetic. One for each set of rows."""

    x: np.ndarray  # (set, input)
    y: np.ndarray  # (set,)
    fillings: tuple[gaps.Filling, ...] = ()  # one a set, if the job has gaps. They are filled first of all


def fillings_of(job: Job, sets: Sequence[np.ndarray]) -> tuple[gaps.Filling, ...]:
    return () if job.gaps is None else tuple(gaps.learn(job.source, job.w, job.gaps, rows) for rows in sets)


def origin_of(job: Job, sets: Sequence[np.ndarray]) -> Origin:
    """Each set's first row of positive weight. From there, an input that is constant in the set is exactly 0."""
    first = np.array([rows[0] if job.w[rows[0]] else rows[np.argmax(job.w[rows] > 0)] for rows in sets])
    x, fillings = job.source.take(first).copy(), fillings_of(job, sets)
    for item, filling in enumerate(fillings):
        filling.apply(x[item])
    return Origin(x * job.centred, job.mean_target[first] * job.shifts_y, fillings)


def gather(job: Job, sets: Sequence[np.ndarray], tiles: tuple[int, int], origin: Origin) -> TiledRows:
    """(set, tile, row, ...)."""
    index, is_real = padded_index(sets, tiles)
    x = job.source.gather(index)
    with nullcontext() if isinstance(x, np.ndarray) else precision(np.float64):
        for item, filling in enumerate(origin.fillings):
            filling.apply(x[item])
        x -= origin.x[:, None, None]
    return TiledRows(x, job.mean_target[index] - origin.y[:, None, None], job.w[index] * is_real)


def upload(job: Job, placement: Placement) -> TiledRows:
    """All the job's rows, on each device."""
    with precision(np.float64):
        return programs.put(TiledRows(job.source.whole(), job.mean_target, job.w), placement, np.float64, spread=False)


def gather_on_devices(
    uploaded: TiledRows, sets: Sequence[np.ndarray], tiles: tuple[int, int], origin: Origin, placement: Placement
) -> TiledRows:
    """`gather` for a job without gaps. Only the rows' numbers cross to the devices."""
    items = (*padded_index(sets, tiles), origin.x, origin.y)
    return programs.run(_take, None, items, uploaded, placement, np.float64)


def _take(item: tuple[Any, ...], uploaded: TiledRows, _: None) -> TiledRows:
    index, is_real, x_origin, y_origin = item
    return TiledRows(uploaded.x[index] - x_origin, uploaded.y[index] - y_origin, uploaded.w[index] * is_real)


def padded_index(sets: Sequence[np.ndarray], tiles: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """(set, tile, row): the row numbers, and which of them are not padding."""
    index: np.ndarray = np.empty((len(sets), tiles[0] * tiles[1]), np.intp)
    is_real = np.arange(index.shape[1]) < np.array([len(rows) for rows in sets])[:, None]
    for line, rows in zip(index, sets, strict=True):
        line[: len(rows)] = rows
        line[len(rows) :] = rows[0] if len(rows) else 0
    return index.reshape(-1, *tiles), is_real.reshape(-1, *tiles)

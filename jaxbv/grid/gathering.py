"""Gather the rows of a batch of subsets into equal tiles."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxbv.features.family import Rows
from jaxbv.grid import gaps
from jaxbv.grid.job import Job
from jaxbv.runtime import programs
from jaxbv.runtime.devices import Placement
from jaxbv.runtime.scope import precision

ALIGNMENT = 64  # bytes


class Origin(NamedTuple):
    """What is taken from x and y, in float64, before any other arithmetic. One for each item of a batch."""

    x: Any  # (item, input)
    y: np.ndarray  # (item,)
    fillings: tuple[gaps.Filling, ...] = ()  # one an item, if the job has gaps. They are filled first of all


def origin_of(job: Job, row_sets: Sequence[np.ndarray]) -> Origin:
    """The origin at each set's first row that counts. From there, an input that is constant in the set is exactly 0."""
    rows = np.array([own[0] if job.w[own[0]] else own[np.argmax(job.w[own] > 0)] for own in row_sets])
    fillings = () if job.gaps is None else tuple(gaps.learn(job.X, job.w, job.gaps, own) for own in row_sets)
    with precision(np.float64):
        x = job.X[rows].astype(np.float64)
        for item, filling in enumerate(fillings):
            filling.apply(x[item])
        return Origin(x * job.method.centred, job.y[rows] * job.moves_y, fillings)


def gather(job: Job, row_sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin) -> Rows:
    """(item, tile, row, ...)."""
    index, real = _index(row_sets, shape)
    with precision(np.float64):  # X may be a JAX array
        x = _taken(job.X, index)
        for item, filling in enumerate(origin.fillings):
            filling.apply(x[item])
        x -= origin.x[:, None, None]
    return Rows(x, job.y[index] - origin.y[:, None, None], job.w[index] * real)


def upload(job: Job, placement: Placement) -> Rows:
    """All the job's rows, on each device."""
    with precision(np.float64):
        return programs.put(Rows(job.X, job.y, job.w), placement, np.float64, spread=False)


def gather_there(
    uploaded: Rows, row_sets: Sequence[np.ndarray], shape: tuple[int, int], origin: Origin, placement: Placement
) -> Rows:
    """`gather` on the devices, for a job without gaps. Only the rows' numbers cross to them."""
    return programs.run(_take, None, (*_index(row_sets, shape), origin.x, origin.y), uploaded, placement, np.float64)


def _take(item: tuple[Any, ...], uploaded: Rows, _: None) -> Rows:
    index, real, x_origin, y_origin = item
    return Rows(uploaded.x[index] - x_origin, uploaded.y[index] - y_origin, uploaded.w[index] * real)


def _index(row_sets: Sequence[np.ndarray], shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """(item, tile, row): each place's row, and whether it is no filling."""
    index: np.ndarray = np.empty((len(row_sets), shape[0] * shape[1]), np.intp)
    real = np.arange(index.shape[1]) < np.array([len(rows) for rows in row_sets])[:, None]
    for line, rows in zip(index, row_sets, strict=True):
        line[: len(rows)], line[len(rows) :] = rows, rows[0]
    return index.reshape(-1, *shape), real.reshape(-1, *shape)


def _taken(X: Any, index: np.ndarray) -> Any:
    """X[index]. In NumPy it is aligned so that a CPU device can use it without a copy."""
    if not isinstance(X, np.ndarray):
        return X.take(index, axis=0)
    size = index.size * X.shape[1] * X.itemsize
    buffer = np.empty(size + ALIGNMENT, np.uint8)
    start = -buffer.ctypes.data % ALIGNMENT
    aligned = buffer[start : start + size].view(X.dtype).reshape(*index.shape, -1)
    return X.take(index, axis=0, out=aligned, mode="clip")  # the default mode would buffer it

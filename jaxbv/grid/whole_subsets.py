"""Batches of subsets with their training and validation rows, for a route that fits and scores in one program."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jaxbv.features.family import Rows
from jaxbv.grid.gathering import Origin, origin_of
from jaxbv.grid.run import Run
from jaxbv.runtime.chunks import chunks

Item = TypeVar("Item")


class Side(NamedTuple):
    """Each subset's training rows or its validation rows, in one tile."""

    rows: Rows
    numbers: Any  # (item, row): in the job's X


class Subsets(NamedTuple):
    numbers: np.ndarray  # filled up with repeats
    real: int
    origin: Origin
    train: Side
    val: Side


def batches(run: Run, subsets: np.ndarray, length: int, rows: int, val_rows: int) -> Iterator[Subsets]:
    """`length` subsets at a time, each filled up to `rows` and `val_rows`."""
    job = run.job
    for batch, real in chunks(subsets, length):
        folds, sizes = np.divmod(batch, job.subset_rows.shape[1])
        trains = [job.splits[fold][0][:count] for fold, count in zip(folds, job.subset_rows[folds, sizes], strict=True)]
        vals = [job.splits.val(fold) + job.val_start for fold in folds]
        origin = origin_of(job, trains)
        train, val = _side(run, batch, trains, rows, origin), _side(run, batch, vals, val_rows, origin)
        if job.columns is not None:
            train = train._replace(rows=train.rows._replace(x=train.rows.x * job.columns[folds, None, None]))
        yield Subsets(batch, real, origin, train, val)


def _side(run: Run, batch: np.ndarray, sets: list[np.ndarray], length: int, origin: Origin) -> Side:
    is_real = np.array([len(own) > 0 for own in sets])  # a plain fit has no validation rows
    sets = [own if len(own) else np.zeros(1, int) for own in sets]
    rows = run.gather(batch, sets, (1, length), origin)
    numbers = np.array([np.pad(own, (0, length - len(own)), mode="edge") for own in sets], np.int32)
    return Side(rows._replace(w=rows.w * is_real[:, None, None]), numbers)


def waves(items: Iterator[Item], count: int) -> Iterator[list[Item]]:
    """`count` at a time, to run side by side."""
    while wave := list(itertools.islice(items, count)):
        yield wave

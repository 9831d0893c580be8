"""Cut the rows into segments that subsets share, so that each row's products are summed once."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from jaxbv.grid.job import Job
from jaxbv.runtime.chunks import ceil_div

PIECES_TRIED = (1, 2, 3, 4, 8)  # cutting a segment into this many gives a candidate for the common length


class Segments(NamedTuple):
    """Sets of rows such that every subset and validation set is a sum or a difference of whole ones."""

    rows: list[np.ndarray]
    train: np.ndarray  # (fold, size, segment): how many times each subset holds each segment
    val: np.ndarray  # (fold, segment)


class Holding(NamedTuple):
    """The segments that some rows are made of. Among many folds, each has only a few."""

    segments: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, *index: np.ndarray) -> "Holding":
        """For `counts[index]`, as (item, slot), with slots enough for any index."""
        slots = max(np.count_nonzero(counts, axis=-1).max(), 1)
        segments = np.argsort(counts[index] == 0, axis=-1, kind="stable")[:, :slots]
        return cls(segments, np.take_along_axis(counts[index], segments, -1))


def find(job: Job, folds: np.ndarray, overhead: int) -> Segments:
    """The segments of `folds`, found in the way that takes the least work. A segment costs `overhead` more rows."""
    parts: list[np.ndarray] = []  # for each fold: what each size adds, then the validation rows
    for fold in folds:
        train, val = job.splits[fold]
        parts += [*np.split(train, job.subset_rows[fold])[:-1], val + job.val_start]
    by_fold = len(parts) // len(folds)

    def work(way: tuple[list[np.ndarray], np.ndarray]) -> int:
        rows, counts = way
        return sum(map(len, rows)) + overhead * len(rows) + int(np.count_nonzero(counts))

    ways = list(_shared(parts, len(job.y)))
    if not ways and by_fold == 2:
        ways.append(_left_out(parts))
    rows, counts = min([*ways, _distinct(parts)], key=work)
    counts = counts.reshape(len(folds), by_fold, len(rows))
    return Segments(rows, np.cumsum(counts[:, :-1], axis=1), counts[:, -1])


def _distinct(parts: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Each part as a segment, and (part, segment): how many times each holds each."""
    first_with: dict[bytes, int] = {}
    firsts = [first_with.setdefault(part.tobytes(), place) for place, part in enumerate(parts)]
    distinct = list(first_with.values())
    return [parts[place] for place in distinct], np.eye(len(parts))[firsts][:, distinct]


def _left_out(parts: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """For training and validation sets in turn: each of the first is one whole, less the rows that it leaves out."""
    count = 1 + max(map(np.max, parts[::2]))
    times = [np.bincount(train, minlength=count) for train in parts[::2]]
    most = np.max(times, axis=0)
    whole, *left_out = (np.repeat(np.arange(count), each) for each in (most, *(most - each for each in times)))
    rows, counts = _distinct([whole, *itertools.chain(*zip(left_out, parts[1::2], strict=True))])
    counts[1::2] = counts[0] - counts[1::2]
    return rows, counts[1:]


def _shared(parts: list[np.ndarray], count: int) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
    """The rows that lie in the same parts as a segment, unless there are too many such."""
    # Those rows get the same sum of random tags.
    tags = np.random.default_rng(0).integers(1, 2**63, len(parts), np.uint64)
    signature = np.zeros(count, np.uint64)
    for part, tag in zip(parts, tags, strict=True):
        np.add.at(signature, part, tag)
    order = np.argsort(signature)
    order = order[signature[order] != 0]
    starts = np.flatnonzero(np.diff(signature[order], prepend=np.uint64(0)))
    if len(starts) * len(parts) < sum(map(len, parts)) + len(parts) ** 2:
        rows = [np.sort(segment) for segment in np.split(order, starts[1:])]
        stands_for = np.full(count, len(rows))
        stands_for[[segment[0] for segment in rows]] = np.arange(len(rows))
        yield rows, np.array([np.bincount(stands_for[part], minlength=len(rows) + 1)[:-1] for part in parts], float)


def cut(segments: Segments, overhead: int, longest: int) -> tuple[Segments, int]:
    """The same, with no segment longer than the returned length, which wastes the least on padding."""
    lengths = np.array([len(rows) for rows in segments.rows])
    options = np.unique(np.concatenate([ceil_div(lengths, pieces) for pieces in PIECES_TRIED]).clip(1, longest))
    waste = [ceil_div(lengths, option).sum() * (option + overhead) for option in options]
    length = int(options[np.argmin(waste)])
    owner = np.repeat(np.arange(len(lengths)), ceil_div(lengths, length))
    rows = [rows[start : start + length] for rows in segments.rows for start in range(0, len(rows), length)]
    return Segments(rows, segments.train[..., owner], segments.val[..., owner]), length

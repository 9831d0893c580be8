"""Cut the rows into segments that subsets share, so that each row's products are summed once."""

from typing import NamedTuple

import numpy as np

from jaxbv.grid.job import Job
from jaxbv.runtime.chunks import ceil_div

PIECES_TRIED = (1, 2, 3, 4, 8)  # cutting a segment into this many gives a candidate for the common length


class Segments(NamedTuple):
    """Sets of rows such that every subset and validation set is a sum of whole ones."""

    rows: list[np.ndarray]
    train: np.ndarray  # (fold, size, segment): how many times each subset holds each segment
    val: np.ndarray  # (fold, segment)


def find(job: Job, folds: np.ndarray, overhead: int) -> Segments:
    """The segments of `folds`. One more segment costs as much as `overhead` more rows."""
    parts: list[np.ndarray] = []  # for each fold: what each size adds, then the validation rows
    for fold in folds:
        train, val = job.splits[fold]
        parts += [*np.split(train, job.subset_rows[fold])[:-1], val + job.val_start]

    # Rows that lie in the same parts get the same sum of random tags.
    tags = np.random.default_rng(0).integers(1, 2**63, len(parts), np.uint64)
    signature = np.zeros(len(job.y), np.uint64)
    for part, tag in zip(parts, tags, strict=True):
        np.add.at(signature, part, tag)
    order = np.argsort(signature)
    order = order[signature[order] != 0]
    starts = np.flatnonzero(np.diff(signature[order], prepend=np.uint64(0)))

    each = overhead + len(parts)  # a segment is also weighed into every part
    if len(order) + each * len(starts) < sum(map(len, parts)) + each * len(parts):
        rows = [np.sort(segment) for segment in np.split(order, starts[1:])]
        stands_for = np.full(len(job.y), len(rows))
        stands_for[[segment[0] for segment in rows]] = np.arange(len(rows))
        counts = np.array([np.bincount(stands_for[part], minlength=len(rows) + 1)[:-1] for part in parts], float)
    else:
        rows, counts = parts, np.eye(len(parts))
    counts = counts.reshape(len(folds), -1, len(rows))
    return Segments(rows, np.cumsum(counts[:, :-1], axis=1), counts[:, -1])


def cut(segments: Segments, overhead: int, longest: int) -> tuple[Segments, int]:
    """The same, with no segment longer than the returned length, which wastes the least on padding."""
    lengths = np.array([len(rows) for rows in segments.rows])
    options = np.unique(np.minimum(np.concatenate([ceil_div(lengths, pieces) for pieces in PIECES_TRIED]), longest))
    waste = [ceil_div(lengths, option).sum() * (option + overhead) for option in options]
    length = int(options[np.argmin(waste)])
    owner = np.repeat(np.arange(len(lengths)), ceil_div(lengths, length))
    rows = [rows[start : start + length] for rows in segments.rows for start in range(0, len(rows), length)]
    return Segments(rows, segments.train[..., owner], segments.val[..., owner]), length

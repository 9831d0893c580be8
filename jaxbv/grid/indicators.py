"""A category with two values has one indicator, so a subset that holds only two of its values must use one too."""

import numpy as np

from jaxbv.features.layout import NEITHER
from jaxbv.grid.job import Job

Pair = tuple[int, int]  # the inputs that indicate the two values


def lone_pairs(job: Job) -> dict[int, list[Pair]]:
    """For each subset that has any, the columns of three or more categories of which it holds just two."""
    layout, sizes = job.layout, job.subset_rows
    starts = np.cumsum([0, *np.maximum(layout, 1)])
    rows = job.val_start or len(job.y)
    pairs: dict[int, list[Pair]] = {}
    for start, size in zip(starts, layout, strict=False):
        if size < 3:
            continue
        value = start + job.source.take(slice(rows), slice(start, start + size)).argmax(1)
        third_commonest = np.sort(np.bincount(value, job.w[:rows] > 0, start + size))[-3]
        if third_commonest > rows - sizes.min() and not job.splits.resamples:
            continue
        for fold, (train, _) in enumerate(job.splits):
            counted = np.flatnonzero(job.w[train] > 0)
            present, first = np.unique(value[train[counted]], return_index=True)
            is_present = counted[first] < sizes[fold, :, None]  # (size, value)
            for at_size in np.flatnonzero(is_present.sum(1) == 2):
                pairs.setdefault(int(fold * sizes.shape[1] + at_size), []).append(tuple(present[is_present[at_size]]))
    return pairs


def merge(x: np.ndarray, origin: np.ndarray, pairs: list[Pair]) -> None:
    """Turn each pair of indicators into one, in place. `x` is (..., input), less `origin`."""
    for first, second in pairs:
        neither = 1 - (x[..., first] + origin[first]) - (x[..., second] + origin[second])
        x[..., second] += NEITHER * neither
        x[..., first] = 0

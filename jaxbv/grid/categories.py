"""A category with two values has one indicator, so a subset that holds only two of its values must use one too."""

import numpy as np

from jaxbv.grid.job import Job


def spare_indicators(job: Job) -> np.ndarray:
    """(subset, input): the indicators that a subset must leave out to equal a fit on its own rows."""
    layout, sizes = job.terms.layout, job.subset_rows
    spare = np.zeros((*sizes.shape, job.X.shape[1]), bool)
    starts = np.cumsum([0, *np.maximum(layout, 1)])
    rows = job.val_start or len(job.y)
    for start, size in zip(starts, layout, strict=False):
        if size < 3:
            continue
        value = np.asarray(job.X[:rows, start : start + size]).argmax(1)
        third_commonest = np.sort(np.bincount(value, job.w[:rows] > 0, size))[-3]
        if third_commonest > rows - sizes.min() and not job.splits.resamples:
            continue
        for fold, (train, _) in enumerate(job.splits):
            counted = np.flatnonzero(job.w[train] > 0)
            present, first = np.unique(value[train[counted]], return_index=True)
            held = counted[first] < sizes[fold, :, None]  # (size, value)
            spare[fold, np.arange(len(held)), start + present[held.argmax(1)]] = held.sum(1) == 2
    return spare.reshape(sizes.size, -1)

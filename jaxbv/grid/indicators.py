"""A category with two values has one indicator, so a subset that holds only two of its values must use one too."""

import numpy as np

from jaxbv.data.source import RowSource
from jaxbv.features.layout import Layout, Pair, first_inputs
from jaxbv.grid.splits import Splits


def lone_pairs(
    source: RowSource, layout: Layout, has_weight: np.ndarray, splits: Splits, sizes: np.ndarray
) -> dict[int, list[Pair]]:
    """For each subset that has any, the columns of three or more categories of which it holds just two.

    `has_weight` is (training row,), and `sizes` is each subset's number of rows, as (fold, size).
    """
    rows = len(has_weight)
    pairs: dict[int, list[Pair]] = {}
    for start, size in zip(first_inputs(layout), layout, strict=True):
        if size < 3:
            continue
        value = start + source.take(slice(rows), slice(start, start + size)).argmax(1)
        third_commonest = np.sort(np.bincount(value, has_weight, start + size))[-3]
        if third_commonest > rows - sizes.min() and not splits.resamples:
            continue
        for fold, (train, _) in enumerate(splits):
            counted = np.flatnonzero(has_weight[train])
            present, first = np.unique(value[train[counted]], return_index=True)
            is_present = counted[first] < sizes[fold, :, None]  # (size, value)
            for at_size in np.flatnonzero(is_present.sum(1) == 2):
                pair = tuple(present[is_present[at_size]].tolist())
                pairs.setdefault(int(fold * sizes.shape[1] + at_size), []).append(pair)
    return pairs

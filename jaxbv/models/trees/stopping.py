"""Which of a training set's rows to hold out for early stopping."""

import numpy as np

# This many rows are held out, but within these shares of all.
WANTED_ROWS = 1000
LEAST_SHARE, MOST_SHARE = 0.1, 0.2


def stopping_share(rows: float) -> float:
    return float(np.clip(WANTED_ROWS / rows, LEAST_SHARE, MOST_SHARE))


def stopping_rows(
    w: np.ndarray,
    *,
    labels: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    ordered: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """(row,): a mask of rows with w > 0.

    Args:
        labels: each row's class. Each keeps at least half of its rows for training.
        groups: rows of one group, or copies of one row, stay together.
        ordered: the rows are in time order, so the groups that begin last are held out.
    """
    rows = np.flatnonzero(w > 0)
    share = stopping_share(len(rows))
    label = np.zeros(len(rows), int) if labels is None else np.unique(labels[rows], return_inverse=True)[1]
    _, first, group = np.unique(rows if groups is None else groups[rows], return_index=True, return_inverse=True)
    # Number the units by their first rows, so that their names have no say.
    first_row, unit, size = np.unique(first[group], return_inverse=True, return_counts=True)

    if ordered:
        order, stratum = np.arange(len(size))[::-1], np.zeros(len(size), int)
    else:
        order, stratum = np.random.default_rng(seed).permutation(len(size)), label[first_row]
    is_held = np.zeros(len(size), bool)  # (unit,)
    for each_stratum in np.unique(stratum):
        units = order[stratum[order] == each_stratum]
        is_held[units] = np.cumsum(size[units]) <= share * size[units].sum()
    is_held[order[0]] |= not is_held.any()

    # Giving units back can only help the other classes, so one pass is enough.
    is_short = np.bincount(label, is_held[unit]) > np.bincount(label) / 2
    is_held[unit[is_short[label]]] = False
    held_out = np.zeros(len(w), bool)
    held_out[rows] = is_held[unit]
    return held_out

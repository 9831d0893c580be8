"""Fill a subset's gaps from its own rows.

A job's X holds no NaN. Where a number is missing it holds a stand-in, and another input, its flag, is 1.
"""

from typing import NamedTuple

import numpy as np

from jaxbv.data.source import RowSource
from jaxbv.inputs.arrays import median

FEWEST_GAPS = 5  # rows, by weight. A flag of fewer would only fit their noise


class Filling(NamedTuple):
    """What one set of rows says of the gaps. Each array is (input with gaps,)."""

    inputs: np.ndarray
    flags: np.ndarray
    values: np.ndarray
    is_flagged: np.ndarray  # whether the model is told of the gap

    def apply(self, x: np.ndarray) -> None:
        """Fill (..., input) in place."""
        for column, flag, value, is_flagged in zip(*self, strict=True):
            x[..., column][x[..., flag] == 1] = value
            x[..., flag] *= is_flagged


def learn(source: RowSource, w: np.ndarray, gaps: np.ndarray, rows: np.ndarray) -> Filling:
    """`gaps` is (input with gaps, 2): its column of X, and its flag's."""
    values, is_flagged, weights = np.empty(len(gaps)), np.empty(len(gaps), bool), w[rows]
    for entry, column_and_flag in enumerate(gaps):
        column, flag = source.take(rows, column_and_flag).T
        is_gap = flag == 1
        values[entry] = median(column[~is_gap], weights[~is_gap])
        is_flagged[entry] = weights[is_gap].sum() >= FEWEST_GAPS
    return Filling(gaps[:, 0], gaps[:, 1], values, is_flagged)

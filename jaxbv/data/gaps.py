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
        *rows, entries = np.nonzero(x[..., self.flags] == 1)
        x[*rows, self.inputs[entries]] = self.values[entries]
        x[..., self.flags[~self.is_flagged]] = 0


def learn(source: RowSource, w: np.ndarray, gaps: np.ndarray, rows: np.ndarray) -> Filling:
    """`gaps` is (input with gaps, 2): its column of X, and its flag's."""
    (inputs, flags), x, weights = gaps.T, source.take(rows).T, w[rows]
    is_gap = (x == 1)[flags]
    values = [median(column, weights * ~is_missing) for column, is_missing in zip(x[inputs], is_gap, strict=True)]
    return Filling(inputs, flags, np.array(values), is_gap @ weights >= FEWEST_GAPS)

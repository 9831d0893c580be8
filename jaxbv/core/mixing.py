"""The test that a user's function treats each row on its own. Rows are padded, split and batched at will."""

from collections.abc import Callable, Sequence

import numpy as np

OTHER_ROWS, OTHERS_SPREAD = 4, 100  # rows that join the trial's in a second batch, and how far out they lie
TOLERANCE = 1e-3  # of the largest output. It allows for a function that works in single precision

Batches = tuple[np.ndarray, np.ndarray]  # each is (row, ...)


def mixes_rows(on_batches: Callable[[Batches], Sequence[np.ndarray]], rows: np.ndarray, others: np.ndarray) -> bool:
    """Whether a row's output changes with the other rows of its batch, or with its place among them.

    `on_batches` gives the function's outputs for each batch, as (..., row).
    """
    alone, joined = on_batches((rows, np.concatenate([others, rows[::-1]])))
    is_defined = np.isfinite(alone)
    alone, joined = alone[is_defined], joined[..., len(others) :][..., ::-1][is_defined]
    return not (np.abs(alone - joined) <= TOLERANCE * np.abs(alone).max(initial=0)).all()

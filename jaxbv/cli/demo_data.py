"""The demo's data: the course's files, or seeded data like them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxbv.text.messages import quoted

# Twelve rows tell a different story at each draw. This one tells the course's: degree 8 plainly overfits, and its
# validation error falls and rises again as λ grows.
SEED = 5782
NOISE = 2.0  # in the flow's units
Pair = tuple[np.ndarray, np.ndarray]


class Dam(NamedTuple):
    """The water that flows out of a dam, against the change in its level."""

    train: Pair
    validation: Pair
    test: Pair


def dam(path: str | None) -> Dam:
    if path is None:
        rng = np.random.default_rng(SEED)
        x = np.concatenate(
            [rng.permutation(np.linspace(-46, 38, rows) + rng.uniform(-3.5, 3.5, rows)) for rows in (12, 21, 21)]
        )
        y = 7.5 * np.exp(x / 24) + 1 + rng.normal(0, NOISE, len(x))
        return Dam(*zip(np.split(x, [12, 33]), np.split(np.abs(y), [12, 33]), strict=True))
    from jaxbv.tables.read import read_table

    frame = read_table(path)
    if list(frame) != ["X", "y"] or set(frame.index) != set(Dam._fields):
        raise ValueError(
            f"{quoted([path])} is not like ex5data1.mat, with one input in X, y, Xval, yval, Xtest and ytest. For your "
            "own data, use jaxbv diagnose."
        )
    return Dam(*((frame.loc[part, "X"].to_numpy(), frame.loc[part, "y"].to_numpy()) for part in Dam._fields))


def chips(beside: str | None) -> Pair:
    """Two test results of microchips, and whether each was accepted: ex2data2.txt, if it lies beside that file."""
    if beside and Path(beside).with_name("ex2data2.txt").exists():
        from jaxbv.tables.read import read_table

        values = read_table(Path(beside).with_name("ex2data2.txt")).to_numpy(float)
        return values[:, :2], values[:, -1].astype(int)
    rng = np.random.default_rng(0)
    angle, radius = rng.uniform(0, 2 * np.pi, 118), np.sqrt(rng.random(118))
    X = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return X, (rng.logistic(size=118) < 9 * (0.5 - radius**2 - 0.5 * X.prod(1))).astype(int)

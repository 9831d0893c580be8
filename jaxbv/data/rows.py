"""Encoded rows, with their targets and weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxbv.data import on_disk
from jaxbv.data.source import DenseRows, RowSource
from jaxbv.data.sparse_rows import SparseRows, source_of
from jaxbv.features import rounding
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.encoding import Encoder
from jaxbv.inputs.target import Target

SAMPLED_ROWS = 64


class Data(NamedTuple):
    source: RowSource
    y: np.ndarray
    w: np.ndarray

    def subset(self, rows: np.ndarray | slice) -> "Data":
        return Data(self.source.subset(rows), self.y[rows], self.w[rows])

    def followed_by(self, other: "Data") -> "Data":
        y, w = np.concatenate([self.y, other.y]), np.concatenate([self.w, other.w])
        return Data(self.source.followed_by(other.source), y, w)


def is_pair(pair: Any) -> bool:
    return isinstance(pair, tuple | list) and len(pair) in (2, 3)


def encode_pair(encoder: Encoder, target: Target, pair: Any, name: str) -> Data:
    """Rows that a model is scored on: (X, y), or (X, y, sample_weight)."""
    if not is_pair(pair):
        raise ValueError(f"{name} must be a pair (X, y), or (X, y, sample_weight).")
    frames.check_row_order(dict(zip((f"{name} X", f"{name} y", f"{name} sample_weight"), pair, strict=False)))
    X, what = pair[0], f"{name} X"
    source = on_disk.rows_of(X, encoder, what) or source_of(encoder.matrix(X, what, lenient=True))
    y = target.encode(pair[1], f"{name} y")
    arrays.same_rows(len(source), y, f"{name} y", what)
    return Data(source, y, arrays.weights_of(pair[2] if len(pair) == 3 else None, len(y), f"{name} X"))


def without_jitter(X: Any) -> tuple[RowSource, np.ndarray]:
    """X with columns that differ only by rounding (0.1 + 0.2 beside 0.3) made constant, and which columns vary."""
    source = source_of(X)
    if isinstance(source, SparseRows):  # its fitter sees to rounding
        return source, np.less(*source.column_range())
    sample = source.take(slice(None, None, math.ceil(len(X) / SAMPLED_ROWS)))  # which usually shows that all vary
    first = sample[0]
    jitter, reach = rounding.jitter(first), np.abs(sample - first).max(0)
    if not (reach > jitter).all():
        least, greatest = source.column_range()
        reach = np.maximum(greatest - first, first - least)
    varies = reach > jitter
    if reach[~varies].any():
        source = DenseRows(X.__array_namespace__().where(varies, X, X[0]))
    return source, varies


def robust_spread(y: np.ndarray, w: np.ndarray) -> float:
    """The median absolute deviation or, where most values are equal, the mean one."""

    def median(values: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=w, method="inverted_cdf"))

    deviation = np.abs(y - median(y))
    return median(deviation) or float(np.average(deviation, weights=w)) or 1.0

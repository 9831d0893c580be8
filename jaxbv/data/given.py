"""A source that keeps the user's own X, for a model that takes it as it was given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.data import copies
from jaxbv.data.source import DenseRows, Index, RowSource
from jaxbv.features.layout import Layout
from jaxbv.inputs import arrays, frames
from jaxbv.inputs.arrays import row_count


@dataclass(frozen=True, eq=False)
class GivenRows(DenseRows):
    """The columns that jaxbv can encode, beside the user's own X."""

    given: Any
    appended: Any = None  # the X of a validation set, whose rows follow

    @classmethod
    def around(cls, encoded: RowSource, given: Any, appended: Any = None) -> "GivenRows":
        dense = DenseRows.of(encoded.stored())
        return cls(dense.array, given, appended, counts=dense.counts)

    def as_given(self, rows: Index = slice(None)) -> Any:
        """A copy, since an estimator may write to it. `rows` lie all in X, or all in the validation set."""
        from sklearn.utils import _safe_indexing  # public, despite its name

        count, rows = row_count(self.given), np.arange(len(self))[rows]
        X, rows = (self.given, rows) if rows[0] < count else (self.appended, rows - count)
        taken = X[rows] if type(X) is np.ndarray else _safe_indexing(X, rows)
        return taken.copy() if frames.has_index(taken) else taken  # pandas gives a view of all the rows in order

    def compared_columns(self, layout: Layout) -> list[np.ndarray]:
        """Those of X itself, if it is a matrix of which nothing is encoded."""
        if self.array.any() or len(getattr(self.given, "shape", ())) != 2:
            return super().compared_columns(layout)
        return copies.columns_of(*(X for X in (self.given, self.appended) if X is not None))

    def subset(self, rows: Index) -> "GivenRows":
        return GivenRows.around(super().subset(rows), self.as_given(rows))

    def followed_by(self, other: RowSource) -> "GivenRows":
        return GivenRows.around(super().followed_by(other), self.given, getattr(other, "given", None))

    def with_columns(self, extra: Any) -> "GivenRows":
        """After those of the user's X. The encoded columns stay as they are."""
        X = self.given
        arrays.same_rows(len(self), extra, "extra_features")
        if frames.is_frame(X):
            return GivenRows.around(self, frames.with_columns(X, extra))
        if hasattr(X, "tocsr"):
            from scipy.sparse import hstack

            return GivenRows.around(self, hstack([X, np.reshape(extra, (len(self), -1))], format="csr"))
        return GivenRows.around(self, np.column_stack([X, extra]))

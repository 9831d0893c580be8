"""A user's scikit-learn estimator as a family of one model. It gets its rows of X as they were given."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.data.source import DenseRows, Index, RowSource
from jaxbv.inputs.frames import has_index
from jaxbv.inputs.target import Target
from jaxbv.models.estimator.fitting import fitted_clone
from jaxbv.models.on_host import HostCell, HostFit, HostFitter


@dataclass(frozen=True, eq=False)
class GivenRows(DenseRows):
    """The columns that jaxbv can encode, beside the user's own X."""

    given: Any
    appended: Any = None  # the X of a validation set, whose rows follow

    def as_given(self, rows: np.ndarray) -> Any:
        """A copy, since an estimator may write to it. `rows` lie all in X, or all in the validation set."""
        from sklearn.utils import _safe_indexing  # public, despite its name

        count = row_count(self.given)
        taken = _safe_indexing(self.given, rows) if rows[0] < count else _safe_indexing(self.appended, rows - count)
        return taken.copy() if has_index(taken) else taken  # pandas gives a view where the rows are all, in order

    def subset(self, rows: Index) -> "GivenRows":
        return GivenRows(self.array[rows], self.as_given(np.arange(len(self))[rows]))

    def followed_by(self, other: RowSource) -> "GivenRows":
        return GivenRows(super().followed_by(other).array, self.given, getattr(other, "given", None))


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def is_pairwise(estimator: Any) -> bool:
    """Whether its X is a precomputed kernel or distances, with a column for each training row."""
    from sklearn.utils import get_tags

    return hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).input_tags.pairwise


def _with_columns(X: Any, columns: np.ndarray | None) -> Any:
    from sklearn.utils import _safe_indexing

    return X if columns is None else _safe_indexing(X, columns, axis=1)


@dataclass(frozen=True)
class FittedEstimator:
    """From rows as they were given to linear predictions."""

    estimator: Any
    classes: np.ndarray | None
    columns: np.ndarray | None = None  # of a pairwise X: those of its training rows

    def __call__(self, X: Any) -> np.ndarray:
        X = _with_columns(X, self.columns)
        if self.classes is None:
            return np.ravel(self.estimator.predict(X)).astype(np.float64)
        known = np.asarray(self.estimator.predict_proba(X))
        probabilities = np.zeros((len(self.classes), len(known)), np.result_type(known, np.float32))
        probabilities[np.searchsorted(self.classes, self.estimator.classes_)] = known.T
        eps = np.finfo(probabilities.dtype).eps  # where scikit-learn's log loss clips them
        logs = np.log(np.clip(probabilities, eps, 1 - eps), dtype=np.float64)
        return logs[1] - logs[0] if len(logs) == 2 else logs


class EstimatorError(ValueError):
    """The user's estimator raised."""


@dataclass(eq=False)
class Estimator(HostFitter):
    estimator: Any
    target: Target

    name = "estimator"

    def label(self, value: int) -> str:
        return type(self.estimator).__name__

    def fit(self, cell: HostCell) -> HostFit:
        job, train, classes = cell.job, cell.train, self.target.classes
        source, columns = job.source, train.index if is_pairwise(self.estimator) else None
        assert isinstance(source, GivenRows)
        X = _with_columns(source.as_given(train.index), columns)
        y = train.y if classes is None else classes[train.y.astype(int)]
        repeat = cell.fold * job.splits.repeats // len(job.splits)
        rng = np.random.default_rng([job.seed, repeat])
        try:
            predictor = FittedEstimator(fitted_clone(self.estimator, X, y, train.w, train.units, rng), classes, columns)
            on_val = predictor(source.as_given(cell.val.index)) if len(cell.val.index) else None
            return HostFit(predictor, predictor(source.as_given(train.index)), on_val)
        except Exception as error:  # an estimator may raise anything
            raise EstimatorError(
                f"Your {self.label(1)} failed when trained on {len(y):,} of the rows, with {type(error).__name__}: "
                f"{error}"
            ) from error

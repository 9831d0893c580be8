"""A user's scikit-learn estimator as a family of one model. It gets its rows of X as they were given."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxbv.grid.on_host import HostCell, HostFit, HostFitter
from jaxbv.grid.source import DenseRows, Index, RowSource
from jaxbv.inputs.target import Target


@dataclass(frozen=True, eq=False)
class GivenRows(DenseRows):
    """The columns that jaxbv can encode, beside the user's own X."""

    given: Any
    appended: Any = None  # the X of a validation set, whose rows follow

    def as_given(self, rows: np.ndarray) -> Any:
        """`rows` lie all in X, or all in the validation set."""
        from sklearn.utils import _safe_indexing  # public, despite its name

        count = row_count(self.given)
        return _safe_indexing(self.given, rows) if rows[0] < count else _safe_indexing(self.appended, rows - count)

    def subset(self, rows: Index) -> "GivenRows":
        return GivenRows(self.array[rows], self.as_given(np.arange(len(self))[rows]))

    def followed_by(self, other: RowSource) -> "GivenRows":
        return GivenRows(super().followed_by(other).array, self.given, getattr(other, "given", None))


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


@dataclass(frozen=True)
class FittedEstimator:
    """From rows as they were given to linear predictions."""

    estimator: Any
    classes: np.ndarray | None

    def __call__(self, X: Any) -> np.ndarray:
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
        from sklearn.base import clone

        source, train, classes = cell.job.source, cell.train, self.target.classes
        assert isinstance(source, GivenRows)
        X, y = source.as_given(train.index), train.y if classes is None else classes[train.y.astype(int)]
        weights = {} if (train.w == 1).all() else {weights_argument(self.estimator): train.w}
        try:
            predictor = FittedEstimator(clone(self.estimator), classes)
            predictor.estimator.fit(X, y, **weights)
            on_val = predictor(source.as_given(cell.val.index)) if len(cell.val.index) else None
            return HostFit(predictor, predictor(X), on_val)
        except Exception as error:  # an estimator may raise anything
            raise EstimatorError(
                f"Your {self.label(1)} failed when trained on {len(y):,} of the rows, with {type(error).__name__}: "
                f"{error}"
            ) from error


def weights_argument(estimator: Any) -> str:
    """The name under which its `fit` takes the rows' weights."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{weights_argument(last)}"
    parameters = inspect.signature(estimator.fit).parameters
    if "sample_weight" not in parameters and all(each.kind != each.VAR_KEYWORD for each in parameters.values()):
        raise ValueError(
            f"{type(estimator).__name__} cannot be given weights: its fit has no sample_weight. Leave out "
            "sample_weight=, or use an estimator that takes it."
        )
    return "sample_weight"

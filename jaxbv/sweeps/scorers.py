"""Call a user's metric or a scikit-learn scorer on predictions that the grid has already made."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jaxbv.inputs.target import Target

Scorer = Callable[..., float]  # (estimator, X, y, sample_weight=...) -> number

# scikit-learn's metrics that take scores in place of labels, with the method that its own scorers call for each.
RESPONSE_METHODS = {
    "average_precision_score": "decision_function",
    "brier_score_loss": "predict_proba",
    "d2_brier_score": "predict_proba",
    "d2_log_loss_score": "predict_proba",
    "hinge_loss": "decision_function",
    "log_loss": "predict_proba",
    "roc_auc_score": "decision_function",
    "top_k_accuracy_score": "decision_function",
}
LOWER_IS_BETTER = ("_error", "_loss", "_deviance")  # how scikit-learn ends the names of such metrics
ROWS_ONLY = (
    "In metrics=, a scorer may pass X, or some of its rows, to the estimator, but cannot read or change X's values. "
    "For that, fit each of the sweep's .splits yourself."
)


@dataclass(frozen=True)
class ValidationRows:
    """The X that a scorer gets. It holds the model's predictions for its rows, and none of their values."""

    linear: np.ndarray  # (row,) or (class, row)

    def __len__(self) -> int:
        return self.linear.shape[-1]

    def __getitem__(self, rows: Any) -> "ValidationRows":
        if not isinstance(rows, slice | np.ndarray):
            raise ValueError(ROWS_ONLY)
        return ValidationRows(self.linear[..., rows])

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise ValueError(ROWS_ONLY)


@dataclass(frozen=True)
class CellRegressor:
    """The estimator that a scorer gets: one cell's model, for its `ValidationRows`."""

    target: Target

    def predict(self, X: ValidationRows) -> np.ndarray:
        return self.target.response(X.linear)

    def score(self, X: ValidationRows, y: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        from sklearn.metrics import accuracy_score, r2_score

        metric = r2_score if self.target.classes is None else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "regressor" if self.target.classes is None else "classifier"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))


class CellClassifier(CellRegressor):
    @property
    def classes_(self) -> np.ndarray | None:
        return self.target.classes

    def decision_function(self, X: ValidationRows) -> np.ndarray:
        return X.linear.T

    def predict_proba(self, X: ValidationRows) -> np.ndarray:
        return self.target.probabilities(X.linear).T

    def predict_log_proba(self, X: ValidationRows) -> np.ndarray:
        return np.log(self.predict_proba(X))


def estimator_for(target: Target) -> CellRegressor:
    return CellRegressor(target) if target.classes is None else CellClassifier(target)


def is_scorer(function: Callable[..., float]) -> bool:
    """Whether it takes (estimator, X, y), where a metric takes (y, prediction)."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a compiled function may have no signature
        return False
    required = [p for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty]
    return list(parameters)[:1] == ["estimator"] or (len(required) == 3 and required[2].name != "sample_weight")


def sklearn_name(metric: Callable[..., float]) -> str | None:
    """The name of one of scikit-learn's metrics, bare or under `functools.partial`. None for any other function."""
    function = metric.func if isinstance(metric, partial) else metric
    return function.__name__ if str(getattr(function, "__module__", "")).startswith("sklearn.metrics") else None


def scorer_of(metric: Callable[..., float], target: Target) -> Scorer:
    """A scorer that gives `metric` the predictions or, if it is one of `RESPONSE_METHODS`, the scores that it needs."""
    name = sklearn_name(metric)
    if target.classes is None or name not in RESPONSE_METHODS:
        return lambda estimator, X, y, **weights: metric(y, estimator.predict(X), **weights)
    from sklearn.metrics import make_scorer

    is_multiclass_auc = name == "roc_auc_score" and len(target.classes) > 2
    method = "predict_proba" if is_multiclass_auc else RESPONSE_METHODS[name]
    return make_scorer(metric, response_method=method, **_class_arguments(metric, target.classes))


def _class_arguments(metric: Callable[..., float], classes: np.ndarray) -> dict[str, Any]:
    """What the metric could not tell from one fold's y: all the classes, and which of two is the positive one."""
    unset = dict(inspect.signature(metric).parameters)
    for name in getattr(metric, "keywords", ()):
        del unset[name]
    arguments: dict[str, Any] = {"labels": classes} if "labels" in unset else {}
    if "pos_label" in unset and len(classes) == 2 and unset["pos_label"].default not in classes.tolist():
        arguments["pos_label"] = classes.tolist()[1]
    return arguments

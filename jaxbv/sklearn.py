"""scikit-learn estimators that choose their degree and λ by one sweep. They need the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxbv.api.sweeps import sweep
from jaxbv.core.losses import LossLike
from jaxbv.inputs.frames import has_index, is_frame
from jaxbv.inputs.types import Rule


def _by_position(data: Any) -> Any:
    """scikit-learn pairs rows by position, whatever their index."""
    return data.to_numpy() if has_index(data) else data


class _PolynomialCV(BaseEstimator):
    _loss: LossLike
    l1_ratio, penalty_factor, lam_per_target = 0.0, None, False  # for an estimator that was pickled before it had them

    def __init__(
        self,
        degrees: Any = None,
        lams: Any = None,
        cv: Any = 5,
        rule: Rule = "min",
        scale: bool = True,
        fit_intercept: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        l1_ratio: float = 0.0,
        penalty_factor: Any = None,
        lam_per_target: bool = False,
    ) -> None:
        self.degrees = degrees
        self.lams = lams
        self.cv = cv
        self.rule = rule
        self.scale = scale
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.lam_per_target = lam_per_target

    def _inputs(self, X: Any, reset: bool) -> Any:
        """A frame goes to jaxbv as it is, for its names and categories."""
        if is_frame(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_min_samples=2 if reset else 1)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Sweep the grid, and refit its best cell on all the rows."""
        is_regression = self._loss == "squared"
        y = validate_data(
            self, y=y, y_numeric=is_regression, multi_output=self.__sklearn_tags__().target_tags.multi_output
        )
        X = self._inputs(X, reset=True)
        if self._loss == "logistic":
            check_classification_targets(y)
        self.sweep_ = sweep(
            X,
            y,
            degrees=self.degrees,
            lams=self.lams,
            cv=self.cv,
            groups=_by_position(groups),
            seed=self.random_state,
            loss=self._loss,
            scale=self.scale,
            intercept=self.fit_intercept,
            l1_ratio=self.l1_ratio,
            penalty_factor=self.penalty_factor,
            sample_weight=_by_position(sample_weight),
        )
        best = self.sweep_.best(self.rule, per_target=self.lam_per_target and self.sweep_.target_val_error is not None)
        self.degree_, self.lam_, self.model_ = best.degree, best.lam, best.model
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(self._inputs(X, reset=False))


class PolynomialRidgeCV(RegressorMixin, _PolynomialCV):
    """Polynomial ridge regression. After `fit` it has `degree_`, `lam_`, `model_` and `sweep_`.

    `degrees`, `lams`, `cv`, `scale`, `l1_ratio` and `penalty_factor` are as for `jaxbv.sweep`, and `rule` is "min" or
    "1se". Without `l1_ratio` or `penalty_factor`, y may be (rows, targets), and `lam_per_target` gives each its own λ.
    """

    _loss = "squared"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.l1_ratio and self.penalty_factor is None
        return tags


class PolynomialLogisticCV(ClassifierMixin, _PolynomialCV):
    """Polynomial logistic regression, with the arguments and attributes of `PolynomialRidgeCV`, and `classes_`."""

    _loss = "logistic"

    @property
    def classes_(self) -> np.ndarray:
        assert self.model_.classes is not None
        return self.model_.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict_proba(self._inputs(X, reset=False))

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.decision_function(self._inputs(X, reset=False))

"""scikit-learn estimators that choose their degree and λ by one sweep."""

import numbers
from typing import Any, Literal, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxbv.api.fitting import fit
from jaxbv.api.sweeps import sweep
from jaxbv.core.losses import LossLike
from jaxbv.data.reading import is_mapped
from jaxbv.inputs.arrays import weights_of
from jaxbv.inputs.frames import for_numpy, has_index, is_frame, renamed
from jaxbv.inputs.types import Rule

# The usual tolerance leaves seven digits in a small probability, and scikit-learn compares its estimators to more.
LOGISTIC_REFIT_TOL = 1e-11


def _by_position(data: Any) -> Any:
    """scikit-learn pairs rows by position, whatever their index."""
    return data.to_numpy() if has_index(data) else data


class _PolynomialCV(BaseEstimator):
    _loss: LossLike
    _refit_tol: float | None = None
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

    def _validated(self, X: Any, reset: bool) -> Any:
        """A frame goes to jaxbv as a frame, for its names and categories."""
        if not is_frame(X):
            fewest = 2 if reset else 1
            dtype = None if is_mapped(X) else np.float64  # converting a file's rows would copy them
            return validate_data(self, X, reset=reset, accept_sparse="csr", dtype=dtype, ensure_min_samples=fewest)
        X = validate_data(self, X, reset=reset, skip_check_array=True)
        # scikit-learn has checked the names where it goes by them. Otherwise it pairs columns by position.
        return X if reset else renamed(X, self.model_.encoder.names)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._validated(X, reset=False)

    def _row_weights(self, y: np.ndarray, sample_weight: Any) -> np.ndarray:
        if isinstance(sample_weight, numbers.Real):
            sample_weight = np.full(len(y), sample_weight)
        return weights_of(_by_position(sample_weight), len(y), "y")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Sweep the grid, and refit its best cell on all the rows."""
        is_regression = self._loss == "squared"
        takes_several = self.__sklearn_tags__().target_tags.multi_output
        y = validate_data(self, y=for_numpy(y), y_numeric=is_regression, multi_output=takes_several)
        X = self._validated(X, reset=True)
        if not is_regression:
            check_classification_targets(y)
        options: dict[str, Any] = {
            "loss": self._loss,
            "scale": self.scale,
            "intercept": self.fit_intercept,
            "l1_ratio": self.l1_ratio,
            "penalty_factor": self.penalty_factor,
            "sample_weight": self._row_weights(y, sample_weight),
        }
        splitting = {"cv": self.cv, "groups": _by_position(groups), "seed": self.random_state}
        self.sweep_ = sweep(X, y, degrees=self.degrees, lams=self.lams, **splitting, **options)
        best = self.sweep_.best(self.rule, per_target=self.lam_per_target and self.sweep_.target_val_error is not None)
        self.degree_, self.lam_ = best.degree, best.lam
        self.model_ = fit(X, y, degree=best.degree, lam=best.lam, tol=self._refit_tol, **options)
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self.model_.predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.degrees is None or bool(np.isin(self.degrees, (0, 1)).all())
        return tags


class PolynomialRidgeCV(RegressorMixin, _PolynomialCV):
    """Polynomial ridge regression. After `fit` it has `degree_`, `lam_`, `coef_`, `intercept_`, `model_` and `sweep_`.

    `degrees`, `lams`, `cv`, `scale`, `l1_ratio` and `penalty_factor` are as for `jaxbv.sweep`, and `rule` is "min" or
    "1se". Without `l1_ratio` or `penalty_factor`, y may be (rows, targets), and `lam_per_target` gives each its own λ.
    """

    _loss = "squared"

    @property
    def coef_(self) -> np.ndarray:
        """Of `model_.terms`, in X's units: (terms,), or (targets, terms)."""
        check_is_fitted(self)
        return self.model_.coef.T

    @property
    def intercept_(self) -> Any:
        check_is_fitted(self)
        return self.model_.intercept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self.l1_ratio and self.penalty_factor is None
        return tags


class PolynomialLogisticCV(ClassifierMixin, _PolynomialCV):
    """Polynomial logistic regression, with the arguments and attributes of `PolynomialRidgeCV`, and `classes_`.

    `class_weight` multiplies each row's weight, in training and in validation: "balanced" gives every class the same
    total, and a dictionary gives a factor for some of the classes.
    """

    _loss = "logistic"
    _refit_tol = LOGISTIC_REFIT_TOL
    class_weight: Any = None  # for an estimator that was pickled before it had one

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
        class_weight: Literal["balanced"] | dict[Any, float] | None = None,
    ) -> None:
        super().__init__(
            degrees, lams, cv, rule, scale, fit_intercept, random_state, l1_ratio, penalty_factor, lam_per_target
        )
        self.class_weight = class_weight

    def _row_weights(self, y: np.ndarray, sample_weight: Any) -> np.ndarray:
        w = super()._row_weights(y, sample_weight)
        if self.class_weight != "balanced":
            factors = compute_sample_weight(self.class_weight, y)
            if not (np.isfinite(factors).all() and factors.min() >= 0):
                raise ValueError(f"class_weight must hold finite numbers of at least 0, but is {self.class_weight}.")
            return w * factors
        codes = np.unique(y, return_inverse=True)[1]
        totals = np.bincount(codes, w)  # by weight, so that a weight of 2 still equals the row twice
        return w * totals[totals > 0].mean() / np.where(totals > 0, totals, 1)[codes]

    @property
    def classes_(self) -> np.ndarray:
        assert self.model_.classes is not None
        return self.model_.classes

    @property
    def coef_(self) -> np.ndarray:
        """Of `model_.terms`, in X's units: (1, terms), or above two classes (classes, terms)."""
        check_is_fitted(self)
        return np.atleast_2d(self.model_.coef.T)

    @property
    def intercept_(self) -> np.ndarray:
        check_is_fitted(self)
        return np.atleast_1d(self.model_.intercept)

    def decision_function(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self.model_.decision_function(X)

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._new_rows(X)
        return self.model_.predict_proba(X)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """From the logits, so it stays finite where a probability rounds to 0."""
        logits = self.decision_function(X)
        return log_softmax(np.column_stack([np.zeros_like(logits), logits]) if logits.ndim == 1 else logits, axis=1)

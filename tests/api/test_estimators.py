"""The scikit-learn estimators, against scikit-learn's own."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import jaxbv
from jaxbv.sklearn import PolynomialLogisticCV, PolynomialRidgeCV

X, Y = regression()
LINE = {"degrees": [1], "lams": [1], "scale": False}
slow = pytest.mark.slow


@pytest.mark.parametrize("y", [Y, pytest.param(np.c_[Y, X[:, 0], -Y], marks=slow)])
def test_coefficients_and_a_scalar_weight_equal_ridges(y):
    ours, peer = (estimator.fit(X + 5, y, sample_weight=3) for estimator in (PolynomialRidgeCV(**LINE), Ridge()))
    assert_allclose(ours.coef_, peer.coef_, strict=True)
    assert_allclose(ours.intercept_, peer.intercept_, strict=True)
    assert not hasattr(PolynomialRidgeCV(), "coef_")


@pytest.mark.parametrize("class_weight", ["balanced", {"a": 4}])
@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=slow)])
def test_class_weights_equal_logistic_regressions(classes, class_weight):
    x, codes = classification(classes=6)
    y, w = np.array(list("abbbbb" if classes == 2 else "abbccc"))[codes], 1 + np.arange(60) % 3
    ours = PolynomialLogisticCV(**LINE, class_weight=class_weight).fit(x, y, sample_weight=w)
    peer = LogisticRegression(class_weight=class_weight, solver="newton-cholesky", tol=1e-12)
    peer.fit(x.repeat(w, axis=0), y.repeat(w))
    assert_allclose(ours.coef_, peer.coef_, atol=1e-7, strict=True)
    assert_allclose(ours.intercept_, peer.intercept_, atol=1e-7, strict=True)
    assert_allclose(ours.predict_log_proba(x), peer.predict_log_proba(x), atol=1e-7)
    assert np.isfinite(ours.predict_log_proba(1e5 * x)).all()


@pytest.mark.parametrize("class_weight", ["even", {7: 2}, {0: -1}])
def test_bad_class_weights_are_refused(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        PolynomialLogisticCV(class_weight=class_weight).fit(*classification())


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("labels", [[0, 1], ["a", "b"]])
def test_columns_pair_by_position_unless_both_frames_name_them(labels):
    ours, peer = (
        estimator.fit(pd.DataFrame(X, columns=labels), Y) for estimator in (PolynomialRidgeCV(**LINE), Ridge())
    )
    for new in (pd.DataFrame(X, columns=[1, 0]), pd.DataFrame(X, columns=[7, 8]), pl.DataFrame(X, ["a", "b"]), X):
        assert_allclose(ours.predict(new), peer.predict(X))
    if labels == ["a", "b"]:
        with pytest.raises(ValueError, match="feature names"):
            ours.predict(pd.DataFrame(X, columns=["b", "a"]))


def test_estimators_take_scikit_learns_own_arguments_and_go_by_position():
    def errors(*data, **options):
        fitted = PolynomialRidgeCV(degrees=[1], lams=[1], **options).fit(*data)
        return fitted.sweep_.val_error.tolist()

    assert errors(X, Y, cv=None) == errors(X, Y, cv=5)
    first, again, other = (errors(X, Y, random_state=np.random.RandomState(seed)) for seed in (1, 1, 2))
    assert first == again != other
    columns = (Y, 1 + np.arange(60) % 2, np.arange(60) // 2)  # y, weights and groups
    backwards = pd.DataFrame(X, index=np.arange(60)[::-1])
    assert errors(backwards, *map(pd.Series, columns)) == errors(X, *columns)


@slow
@parametrize_with_checks([PolynomialRidgeCV(), PolynomialLogisticCV()])
def test_estimator_checks(estimator, check):
    check(estimator)


@slow
@pytest.mark.parametrize(
    ("estimator", "make"), [(PolynomialRidgeCV, regression), (PolynomialLogisticCV, classification)]
)
def test_estimators_in_a_pipeline_pickle_and_choose_as_sweep_does(estimator, make):
    x, y = make()
    steps = pickle.loads(pickle.dumps(make_pipeline(SimpleImputer(), estimator()).fit(x, y)))
    best = jaxbv.sweep(x, y).best()
    assert (steps[-1].degree_, steps[-1].lam_, steps[-1].sweep_.best().val_error) == (
        best.degree,
        best.lam,
        best.val_error,
    )
    assert_allclose(steps.predict(x), best.model.predict(x))

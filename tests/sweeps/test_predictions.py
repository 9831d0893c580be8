"""A sweep's out-of-fold predictions equal those of `fit` on each fold."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from scipy import sparse
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

import jaxbv

X, Y = regression(60, 2)
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (X, Y, {}),
        (X, np.column_stack([Y, -Y, X[:, 0]]), {}),
        (*classification(60, 2), {}),
        pytest.param(*classification(60, 2, classes=3), {"loss": "logistic"}, marks=slow),
        pytest.param(X, np.round(np.exp(X[:, 0] / 2)), {"loss": "poisson"}, marks=slow),
        pytest.param(sparse.csr_array(X), Y, {"l1_ratio": 1.0}, marks=slow),
        pytest.param(X, Y, {"family": "spline"}, marks=slow),
    ],
)
def test_each_kind_of_target_and_model(X, y, options):
    result = jaxbv.sweep(X, y, degrees=[1], lams=[10, 1], sizes=[48, 30], keep_predictions=True, **options)
    for train, val in result.splits:
        model = jaxbv.fit(X[train[:30]], y[train[:30]], lam=10, **options)
        expected = model.predict(X[val]) if model.classes is None else model.predict_proba(X[val])
        assert_allclose(result.predictions[0, 0, 1, val], expected, rtol=1e-5, atol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(result)).predictions, result.predictions)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, X[:, 0] ** 3])])
@pytest.mark.parametrize("options", [{}, {"cv": "loo", "degrees": [1, 2], "lams": [0]}])
def test_they_give_the_errors_of_a_grid_that_widens_and_of_leave_one_out(y, options):
    result = jaxbv.sweep(X, y, keep_predictions=True, **options)
    errors = ((result.predictions - y) ** 2 / 2).reshape(*result.mean_val.shape, -1).mean(-1)
    assert_allclose(errors, result.mean_val, rtol=1e-6, atol=1e-12)


def test_an_estimators_equal_cross_val_predict():
    tree = DecisionTreeRegressor(max_depth=3, random_state=0)
    result = jaxbv.sweep(X, Y, model=tree, params={"max_depth": [1, 3]}, keep_predictions=True)
    assert_allclose(result.predictions[1, 0, 0], cross_val_predict(tree, X, Y, cv=result.splits))


def test_rows_that_no_fold_validates_or_that_several_do():
    later = jaxbv.lambda_curve(X, Y, lams=[1], cv="time", keep_predictions=True)
    validated = np.concatenate([val for _, val in later.splits])
    assert (np.isfinite(later.predictions.ravel()) == np.isin(np.arange(60), validated)).all()

    twice = jaxbv.lambda_curve(X, Y, lams=[1], repeats=2, keep_predictions=True)
    by_fold = [jaxbv.fit(X[train], Y[train], lam=1).predict(X[:1]) for train, val in twice.splits if 0 in val]
    assert len(by_fold) == 2 and twice.predictions[0, 0, 0, 0] == pytest.approx(np.mean(by_fold))

    held = jaxbv.lambda_curve(X[:40], Y[:40], lams=[1], validation=(X[40:], Y[40:]), keep_predictions=True)
    assert_allclose(held.predictions.ravel(), jaxbv.fit(X[:40], Y[:40], lam=1).predict(X[40:]))
    assert jaxbv.lambda_curve(X, Y, lams=[1]).predictions is None

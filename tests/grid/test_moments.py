"""Sums of products serve a single fit, gaps and many overlapping rounds, with the answers of plain fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import every_cell, pipeline, regression, sklearn_errors
from sklearn.impute import SimpleImputer

import jaxbv
from jaxbv.grid.linear import by_moments, by_rows


@pytest.fixture(autouse=True)
def _at_any_size(monkeypatch):
    monkeypatch.setattr(by_moments, "SMALL_JOB_FLOPS", 0)


def test_a_single_fit_needs_no_design(monkeypatch):
    monkeypatch.setattr(by_rows, "fit", lambda *_: pytest.fail("the rows were factorised"))
    X, y = regression(300, 3)
    w = np.arange(300) % 3
    model = jaxbv.fit(X + 1e4, y, degree=2, lam=2, sample_weight=w)
    peer = pipeline(2, 2).fit(X.repeat(w, axis=0), y.repeat(w))
    assert_allclose(model.predict(X + 1e4), peer.predict(X), atol=1e-9)
    cost = model.error(X + 1e4, y, w) + np.sum(model.theta[1:] ** 2) / w.sum()
    assert model.converged and model.history.cost[-1] == pytest.approx(cost) and model.history.cost[0] > cost


@pytest.mark.parametrize("options", [{"sizes": [40, 150]}, {"cv": "loo"}, {"metrics": ["mae"]}], ids=str)
def test_each_subset_fills_its_own_gaps(options):
    X, y = regression(200, 3)
    X = X * [1, 1e3, 1e-3] + 50
    X[::9, 0], X[3::11, 1], X[[5, 80], 2] = np.nan, np.nan, np.nan
    found = jaxbv.sweep(X, y, degrees=[1], lams=[0.1, 30], missing="fill", **options)
    assert found.routes == ("gram",)
    for at, _, lam, train, val in list(every_cell(found))[:: 37 if "cv" in options else 1]:
        flags = np.isnan(X)[:, np.isnan(X[train]).sum(0) >= 5]
        filled = np.c_[SimpleImputer(strategy="median").fit(X[train]).transform(X), flags]
        expected = sklearn_errors(filled, y, train, val, 1, lam)
        assert_allclose([found.train_error[at], found.val_error[at]], expected, rtol=1e-7)


@pytest.mark.parametrize("outlier", [0, 1e9])
def test_rounds_that_leave_a_few_rows_out_owe_them_nothing(outlier):
    (X, y), rng = regression(400, 2), np.random.default_rng(0)
    X[0, 0] += outlier
    splits = [np.split(rng.permutation(400), [360]) for _ in range(40)]
    found = jaxbv.sweep(X, y, degrees=[1], lams=[1], cv=splits)
    assert "gram" in found.routes
    for at, degree, lam, train, val in every_cell(found):
        expected = sklearn_errors(X, y, train, val, degree, lam)
        assert_allclose([found.train_error[at], found.val_error[at]], expected, rtol=1e-7)

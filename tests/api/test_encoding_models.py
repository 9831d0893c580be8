"""Many targets: leave-one-out by the hat matrix, penalty factors and correlations, against NumPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import RidgeCV

import jaxbv
from jaxbv.grid.linear import by_targets

ROWS, INPUTS, TARGETS = 40, 4, 3
LAMS = [0.1, 30.0]


def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, INPUTS)) * [1, 2, 3, 4] + 5
    return X, X @ rng.normal(size=(INPUTS, TARGETS)) + 4 * rng.normal(size=(ROWS, TARGETS)) + 50


def ridge(X, Y, w, train, penalties, scale=True):
    """Every row's prediction."""
    centred = X - np.average(X[train], 0, w[train])
    spread = np.sqrt(np.average(centred[train] ** 2, 0, w[train])) if scale else 1
    design = np.column_stack([np.ones(len(X)), centred / spread])
    weighted = design[train].T * w[train]
    return design @ np.linalg.solve(weighted @ design[train] + np.diag([0, *penalties]), weighted @ Y[train])


def check_errors(result, X, Y, w, factors, scale=True):
    for at, lam in enumerate(result.lams):
        for fold, (train, val) in enumerate(result.splits):
            losses = (ridge(X, Y, w, train, lam * np.array(factors), scale) - Y) ** 2 / 2
            of_targets = np.average(losses[val], 0, w[val]) if w[val].any() else np.full(Y.shape[1], np.nan)
            assert_allclose(result.val_error[0, at, 0, fold], of_targets.mean(), rtol=1e-8)
            assert_allclose(result.train_error[0, at, 0, fold], np.average(losses[train], 0, w[train]).mean())
            if Y.shape[1] > 1:
                assert_allclose(result.target_val_error[0, at, 0, fold], of_targets, rtol=1e-8)


def test_leave_one_out_equals_ridge_cv_and_refits():
    (X, Y), w = table(), np.arange(ROWS) % 3.0
    result = jaxbv.sweep(X, Y, degrees=[1], lams=LAMS, cv="loo", scale=False)
    peer = RidgeCV(LAMS, store_cv_results=True, alpha_per_target=True).fit(X, Y)
    assert_allclose(2 * result.target_val_error[0, :, 0], peer.cv_results_.transpose(2, 0, 1), rtol=1e-8)
    assert_allclose(result.best(per_target=True).lam, peer.alpha_)
    weighted = jaxbv.sweep(X, Y, degrees=[1], lams=LAMS, cv="loo", scale=False, sample_weight=w)
    check_errors(weighted, X, Y, w, np.ones(INPUTS), scale=False)
    assert result.routes == weighted.routes == ("leverage",)


@pytest.mark.slow
def test_a_row_of_high_leverage_is_refitted():
    X, Y = table()
    X[0, 0] = 1e4
    result = jaxbv.sweep(X, Y, degrees=[1], lams=LAMS, cv="loo", scale=False)
    check_errors(result, X, Y, np.ones(ROWS), np.ones(INPUTS), scale=False)
    assert result.routes == ("leverage", "qr")


@pytest.mark.slow
def test_leave_one_out_with_penalty_factors_scales_each_fold_by_itself():
    (X, Y), factors = table(), [1, 2, 3, 4]
    result = jaxbv.sweep(X, Y[:, 0], degrees=[1], lams=LAMS, cv="loo", penalty_factor=factors)
    check_errors(result, X, Y[:, :1], np.ones(ROWS), factors)


@pytest.mark.parametrize("factors", [[0, 0, 0.5, 20], pytest.param([1, 3, 0.5, 20], marks=pytest.mark.slow)])
def test_penalty_factors(factors):
    (X, Y), w = table(), 1 + np.arange(ROWS) % 3.0
    result = jaxbv.sweep(X, Y, degrees=[1], lams=[0, *LAMS], cv=2, penalty_factor=factors, sample_weight=w)
    check_errors(result, X, Y, w, factors)
    assert result.converged.all()


@pytest.mark.slow
def test_fit_with_a_free_term_and_a_lambda_for_each_target():
    (X, Y), factors, lams = table(), np.array([0, 1, 0.5, 20]), [0, 1, 30]
    predicted = jaxbv.fit(X, Y, lam=lams, penalty_factor=factors).predict(X)
    for target, lam in enumerate(lams):
        assert_allclose(predicted[:, target], ridge(X, Y, np.ones(ROWS), np.arange(ROWS), lam * factors)[:, target])


@pytest.mark.parametrize("route", ["qr", pytest.param("gram", marks=pytest.mark.slow)])
def test_each_targets_correlation(monkeypatch, route):
    if route == "gram":
        monkeypatch.setattr(by_targets, "QUICK_FLOPS", 0)
    (X, Y), w = table(), 1 + np.arange(ROWS) % 3.0
    Y[:, 2] = 0.3
    options = {"degrees": [1], "lams": LAMS, "cv": 2, "sample_weight": w, "metrics": ["correlation"]}
    result, single = jaxbv.sweep(X, Y, **options), jaxbv.sweep(X, Y[:, 0], **options)
    assert result.routes == (route,)
    for at, lam in enumerate(LAMS):
        for fold, (train, val) in enumerate(result.splits):
            predicted = ridge(X, Y, w, train, np.full(INPUTS, lam))
            repeated = val.repeat(w[val].astype(int))
            expected = [np.corrcoef(predicted[repeated, k], Y[repeated, k])[0, 1] for k in range(2)]
            assert_allclose(result.target_correlation[0, at, 0, fold], [*expected, np.nan], rtol=1e-8)
            assert_allclose(result.scores["correlation"][0, at, 0, fold], np.mean(expected), rtol=1e-8)
            assert_allclose(single.scores["correlation"][0, at, 0, fold], expected[0], rtol=1e-8)

"""What a sweep's plots draw, and how its results print."""

import io
import sys

import numpy as np
import pytest
from reference import regression
from sklearn.linear_model import Lasso

import jaxbv


@pytest.fixture(scope="module")
def lasso():
    X, y = regression(60, 5)
    return X, y, jaxbv.lambda_curve(X, y, l1_ratio=1, lams=[0.1, 1, 3, 10, 30, 100], cv=3)


def test_paths_are_those_of_the_fit_to_all_the_rows(lasso):
    X, y, result = lasso
    terms = (X - X.mean(0)) / X.std(0)
    expected = np.array([Lasso(lam / len(y), tol=1e-12).fit(terms, y).coef_ for lam in result.lams])
    drawn = {line.get_label(): line.get_ydata() for line in result.plot_paths().lines}
    theta = np.column_stack([drawn[f"x{j}"] for j in range(5)])
    np.testing.assert_allclose(theta, expected, atol=1e-8)
    assert np.array_equal(theta == 0, expected == 0) and 0 < (theta == 0).mean() < 1


def test_results_print_on_a_console_without_greek(lasso, monkeypatch):
    result = lasso[-1]
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="cp1252"))
    print(result, result.best())
    assert "lambda = " in repr(result.best()) and "λ = " in result._repr_html_()

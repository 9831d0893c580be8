"""Lines with many columns or many classes, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import jaxbv
from jaxbv.api.options import prepare
from jaxbv.grid.linear import by_columns
from jaxbv.sweeps import axes, running


def table(rows, inputs):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, inputs)) * np.arange(1, inputs + 1) + 3
    return X, X[:, 0] + rng.normal(size=rows)


@pytest.mark.parametrize("factors", [None, pytest.param(np.arange(1.0, 13), marks=pytest.mark.slow)])
def test_a_fold_with_few_columns_is_fitted_on_those_alone(monkeypatch, factors):
    monkeypatch.setattr(by_columns, "COLUMNS_STEP", 4)
    (X, y), kept, predictors = table(40, 12), [[0, 5, 11], [7, 9]], {}
    problem, splits, _ = prepare("sweep", X, y, {"cv": 2, "penalty_factor": factors}, with_sizes=False)
    mask = np.array([np.isin(np.arange(12), columns) for columns in kept])
    result = running.run(
        problem, splits, axes.models(problem, [1]), np.array([3.0]), columns=mask, predictors=predictors
    )
    for fold, ((train, val), columns) in enumerate(zip(splits, kept, strict=True)):
        z = (X[:, columns] - X[train][:, columns].mean(0)) / X[train][:, columns].std(0)
        penalty = 3 * np.diag(np.ones(len(columns)) if factors is None else factors[columns])
        expected = y[train].mean() + z @ np.linalg.solve(z[train].T @ z[train] + penalty, z[train].T @ y[train])
        assert len(predictors[0, 0][fold].inputs) == 4
        assert_allclose(predictors[0, 0][fold](X), expected)
        assert_allclose(result.val_error[0, 0, 0, fold], np.mean((expected - y)[val] ** 2) / 2)


@pytest.mark.slow
def test_a_probe_with_a_thousand_classes_reaches_its_minimum():
    X, y = table(2000, 3)[0], np.arange(2000) % 1000
    model = jaxbv.fit(X, y, loss="logistic", lam=5)
    design = np.column_stack([np.ones(len(X)), (X - X.mean(0)) / X.std(0)])
    slope = design.T @ (softmax(design @ model.theta, axis=1) - np.eye(1000)[y])
    assert model.converged and np.abs(model.theta).max() > 0.1
    assert_allclose(slope, -5 * model.theta * [[0], [1], [1], [1]], atol=1e-4)


def test_past_the_limits_on_classes():
    X, y = table(3003, 1)[0], np.arange(3003)
    with pytest.raises(ValueError, match="1,001 classes, past the limit of 1,000"):
        jaxbv.fit(X, y % 1001, loss="logistic")
    with pytest.raises(ValueError, match="101 classes, past the limit of 100 for diagnose"):
        jaxbv.diagnose(X, y % 101, loss="logistic")

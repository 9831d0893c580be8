"""What the spectrum says of a wide line, against fits in NumPy."""

import numpy as np
import pytest

from jaxbv.data.rows import Rows
from jaxbv.data.source import DenseRows
from jaxbv.models.wide_line import noise_posterior

COLUMNS = 400


def world(seed):
    """Signal and noise of unit variance, so that the floor is a half."""
    rng = np.random.default_rng(seed)
    X, theta = rng.normal(size=(4000, COLUMNS)), rng.normal(size=COLUMNS) / np.sqrt(COLUMNS)
    return X, X @ theta + rng.normal(size=len(X))


def posterior_of(X, y, w=None):
    return noise_posterior(Rows(DenseRows(X), y, np.ones(len(y)) if w is None else w), intercept=True)


@pytest.mark.parametrize("rows", [300, 600])
def test_it_finds_the_floor_and_the_error_of_ridge_on_more_rows(rows):
    floors, ratios, lam = [], [], 100
    for seed in range(5):
        X, y = world(seed)
        found, (A, b) = posterior_of(X[:rows], y[:rows]), (X[: 2 * rows], y[: 2 * rows])
        theta = np.linalg.solve(A.T @ A + lam * np.eye(COLUMNS), A.T @ b)
        fresh = np.mean((X[2 * rows :] @ theta - y[2 * rows :]) ** 2) / 2
        floors.append(found.floor)
        ratios.append(found.quantiles(found.errors(lam, 2 * rows))[1] / fresh)
    assert np.mean(floors) == pytest.approx(0.5, rel=0.15) and np.mean(ratios) == pytest.approx(1, rel=0.15)


def test_units_constant_columns_and_rows_of_no_weight_change_nothing():
    X, y = world(0)
    other = np.column_stack([X[:350] * np.arange(1, COLUMNS + 1) + 7, np.ones(350)])
    plain, found = posterior_of(X[:300], y[:300]), posterior_of(other, y[:350], 1.0 * (np.arange(350) < 300))
    np.testing.assert_allclose(found.errors(None, 900), plain.errors(None, 900), rtol=1e-6)


@pytest.mark.parametrize("lam", [1, 300, 3000])
def test_the_share_of_bias_is_that_of_ridge_on_fresh_training_sets(lam):
    rng, rows, columns = np.random.default_rng(0), 100, 300
    slopes, fits, shares = rng.normal(size=columns) * np.sqrt(4 / columns), [], []
    for _ in range(40):
        X = rng.normal(size=(rows, columns))
        y = X @ slopes + rng.normal(size=rows)
        fits.append(X.T @ np.linalg.solve(X @ X.T + lam * np.eye(rows), y))
        shares.append(posterior_of(X, y).bias_share(lam, rows))
    variance = np.var(fits, axis=0, ddof=1).sum()
    removable = np.mean(np.sum((fits - slopes) ** 2, axis=1))
    assert np.median(shares) == pytest.approx(1 - variance / removable, abs=0.12)

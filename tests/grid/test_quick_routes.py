"""The rows' Gram matrix, a sparse working set and a line in raw units give the answers of the slower ways."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import pipeline, regression
from scipy import sparse
from sklearn.linear_model import Lasso

import jaxbv
from jaxbv.core.sparse import CSR, Runs
from jaxbv.grid.linear import planning, scoring, sparse_path
from jaxbv.runtime import programs


@pytest.mark.parametrize("least", [1, 1e-7], ids=["well conditioned", "ill conditioned"])
def test_a_wide_line_is_that_of_an_svd(least):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 150)) * np.geomspace(1, least, 150) @ rng.normal(size=(150, 1500))
    y, new = rng.normal(size=120), X[120:]
    scaled = (X - X[:120].mean(0)) / X[:120].std(0)
    expected = y.mean() + scaled[120:] @ np.linalg.lstsq(scaled[:120], y - y.mean(), rcond=1e-11)[0]
    assert_allclose(jaxbv.fit(X[:120], y, lam=0).predict(new), expected, atol=1e-6 * np.abs(expected).max())


def times(matrix, dense):
    return matrix.times(dense)


@pytest.mark.parametrize("kind", [CSR, Runs])
@pytest.mark.parametrize("density", [0, 0.001, 0.9])
def test_a_sparse_product_is_scipys(kind, density):
    rng = np.random.default_rng(0)
    matrix = sparse.csr_array((rng.random((300, 200)) < density) * rng.integers(1, 9, (300, 200)).astype("f4"))
    stored = kind.of(CSR(matrix.data, matrix.indices, matrix.indptr), 310, matrix.nnz + 1)
    dense = rng.integers(9, size=(200, 3)).astype("f4")
    assert_array_equal(programs.call(times, stored, dense), np.pad(matrix @ dense, ((0, 10), (0, 0))))


def test_a_sparse_lasso_path_keeps_a_working_set(monkeypatch):
    narrowed, smaller = sparse_path._narrowed, []

    def watched(task, matrix, terms, *rest):
        smaller.append(narrowed(task, matrix, terms, *rest))
        return smaller[-1]

    monkeypatch.setattr(sparse_path, "WORTH_A_WORKING_SET", 0)
    monkeypatch.setattr(sparse_path, "_narrowed", watched)
    rng = np.random.default_rng(0)
    X = sparse.csr_array((rng.random((300, 5000)) < 0.01) * rng.random((300, 5000)))
    y, lams = X[:, :20] @ np.full(20, 5.0) + rng.normal(size=300), np.geomspace(8, 0.5, 12)
    train, val = np.split(np.arange(300), [250])
    found = jaxbv.lambda_curve(X, y, lams=lams, l1_ratio=1.0, scale=False, cv=[(train, val)])
    assert any(smaller) and found.converged.all()
    for lam, error in zip(lams, found.val_error.ravel(), strict=True):
        peer = Lasso(lam / 250, tol=1e-12, max_iter=100_000).fit(X[train], y[train])
        assert error == pytest.approx(np.mean((peer.predict(X[val]) - y[val]) ** 2) / 2, rel=1e-5)


@pytest.mark.parametrize("offset", [0, 2.0**40])
@pytest.mark.parametrize("family", ["polynomial", "trees"])
def test_predicting_loses_no_digits_and_leaves_x_alone(offset, family):
    X, y = regression(80, 3)
    X = np.round(64 * X)
    moved = X + offset
    moved.flags.writeable = False
    if family == "trees":
        assert np.corrcoef(jaxbv.fit(moved, y, family=family).predict(moved), y)[0, 1] > 0.5
    else:
        assert_allclose(jaxbv.fit(moved, y, lam=1).predict(moved), pipeline(1, 1).fit(X, y).predict(X), atol=1e-11)


def ridge_by_svd(terms, y, w, lam, intercept):
    """The slopes and the intercept, in plain NumPy."""
    mean, y_mean = (intercept * np.average(values, 0, w) for values in (terms, y))
    u, s, vt = np.linalg.svd((terms - mean) * np.sqrt(w)[:, None], full_matrices=False)
    gain = np.divide(s, s**2 + lam, out=np.zeros_like(s), where=s > 1e-12 * s[0])
    slopes = gain * (np.sqrt(w) * (y - y_mean) @ u) @ vt
    return slopes, y_mean - mean @ slopes


@pytest.mark.parametrize(
    ("scale", "intercept", "has_copies"),
    [(True, True, False), (True, True, True), (False, True, False), (False, False, False)],
)
def test_a_wide_path_takes_the_rows_gram_matrix_where_that_is_accurate(scale, intercept, has_copies):
    rng, lams = np.random.default_rng(0), [0, 1, 1000]
    X, y, w = 5 + rng.normal(size=(150, 1000)) * rng.uniform(1, 3, 1000), rng.normal(size=150), rng.random(150) + 0.5
    X[:, 7], w[3] = 2.5, 0
    if has_copies:
        X[1] = X[0]
    train, val = np.split(np.arange(150), [120])
    options = {"scale": scale, "intercept": intercept, "sample_weight": w, "cv": [(train, val)]}
    found = jaxbv.lambda_curve(X, y, lams=lams, **options)
    assert found.routes == ("qr" if has_copies else "gram",) and found.converged.all()
    spread = np.sqrt(np.diag(np.cov(X[train].T, aweights=w[train], ddof=0)))
    terms = X / np.where(spread > 1e-9, spread, np.inf) if scale else X
    for lam, error in zip(lams, found.val_error.ravel(), strict=True):
        slopes, constant = ridge_by_svd(terms[train], y[train], w[train], lam, intercept)
        expected = np.average((terms[val] @ slopes + constant - y[val]) ** 2, weights=w[val]) / 2
        assert error == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("family", "rows"), [("spline", 40), ("spline", 5000), ("kernel", 100)])
def test_learned_terms_get_the_ridge_of_an_svd(family, rows):
    X, y = regression(rows, 6)
    model = jaxbv.fit(X, y, family=family, lam=0.01)
    builder, basis, origin = model.predictor.builder, model.predictor.basis, model.predictor.origin
    terms = builder.expand(X - origin, basis)[1:].T
    slopes, constant = ridge_by_svd(terms, y, np.ones(rows), 0.01, intercept=True)
    assert model.converged
    assert_allclose(model.predict(X), terms @ slopes + constant, atol=1e-8)


def test_subsets_that_are_scored_singly_keep_their_own_fillings_and_order(monkeypatch):
    X, y = regression(90, 3)
    X[::4, 1] = np.nan
    grid = {"degrees": [1], "lams": [10, 0.1, 1], "sizes": [40, 60], "metrics": ["mae"], "missing": "fill"}
    together = jaxbv.sweep(X, y, **grid)
    monkeypatch.setattr(scoring, "MANY_PREDICTIONS", 0)
    monkeypatch.setattr(planning, "MOST_CALLS", 0)
    singly = jaxbv.sweep(X, y, **grid)
    assert_allclose(singly.val_error, together.val_error, rtol=1e-10)
    assert_allclose(singly.scores["mae"], together.scores["mae"], rtol=1e-10)

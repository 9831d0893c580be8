"""A sparse X gives what the dense one does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import jaxbv
from jaxbv.inputs import sparse as sparse_input

RNG = np.random.default_rng(0)
X = sparse.csr_array(RNG.random((120, 30)) * (RNG.random((120, 30)) < 0.3))
SIGNAL = X @ RNG.normal(size=30) + RNG.normal(size=120)
W = RNG.integers(0, 3, 120).astype(float)
CLASSES = np.digitize(SIGNAL, np.quantile(SIGNAL, [0.3, 0.7]))


@pytest.fixture
def never_dense(monkeypatch):
    monkeypatch.setattr(sparse_input, "SMALL_COLUMNS", 0)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (SIGNAL + 1e6, {"lams": [0, 0.1, 1, 3, 10, 100], "sizes": [20, 60]}),
        slow(SIGNAL, {"scale": False, "intercept": False, "degrees": [0, 1]}),
        slow(SIGNAL, {"l1_ratio": 1.0, "lams": None}),
        slow(CLASSES > 0, {"l1_ratio": 0.5, "penalty_factor": np.arange(1, 31) / 10}),
        slow(CLASSES, {"loss": "logistic"}),
        slow(SIGNAL, {"loss": "huber"}),
    ],
)
def test_every_cell_equals_the_dense_one(never_dense, y, options):
    options = {"degrees": [1], "lams": [0.3, 3], "cv": 2, "sample_weight": W, "keep_theta": True} | options
    ours, dense = jaxbv.sweep(X, y, **options), jaxbv.sweep(X.toarray(), y, **options)
    assert ours.routes == ("sparse",)
    assert ours.converged.all()
    assert_array_equal(ours.lams, dense.lams)
    assert_allclose(ours.val_error, dense.val_error, rtol=1e-5)
    assert_allclose(ours.train_error, dense.train_error, rtol=1e-5, atol=1e-10)
    assert_allclose(ours.theta, dense.theta, atol=1e-5)


@pytest.mark.slow
def test_a_wide_model_has_the_textbook_coefficients_and_is_saved_whole(tmp_path):
    wide = sparse.hstack([X, sparse.coo_matrix((120, 100_000))])
    model = jaxbv.fit(wide, SIGNAL, lam=2, scale=False)
    centred = X.toarray() - X.mean(0)
    coef = np.linalg.solve(centred.T @ centred + 2 * np.eye(30), centred.T @ SIGNAL)
    assert_allclose(model.coef, np.pad(coef, (0, 100_000)), atol=1e-7)
    model.save(tmp_path / "model.npz")
    for each in (model, jaxbv.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.predict(wide), centred @ coef + SIGNAL.mean(), atol=1e-7)
    assert_allclose(model.intercept + wide @ model.coef, model.predict(wide))


@pytest.mark.slow
def test_a_diagnosis_claims_no_more_than_was_tried(never_dense):
    found = jaxbv.diagnose(X, SIGNAL, lam=0.01, test=(X[:20], SIGNAL[:20]))
    assert found.verdict == "high_variance"
    assert found.flexible is None
    assert found.importance == {}
    assert "no degree or column to spare" not in str(found)
    assert found.winner.model.predict(X).shape == (120,)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_copies_are_found_in_a_validation_set_that_is_dense(never_dense):
    with pytest.warns(UserWarning, match="copies of training rows"):
        jaxbv.sweep(X, SIGNAL, lams=[1, 3], validation=(X[:20].toarray(), SIGNAL[:20]))


def test_a_higher_degree_and_a_value_that_is_not_finite_are_refused():
    with pytest.raises(ValueError, match="sparse X with a degree above 1. It takes only degree 1"):
        jaxbv.sweep(X, SIGNAL, degrees=[1, 2])
    for value, name in ((np.nan, "a missing value"), (np.inf, "an infinite value")):
        spoilt = X.tolil()
        spoilt[77, 5] = value
        with pytest.raises(ValueError, match=f"'x5' has {name}.* in row 77"):
            jaxbv.fit(spoilt, SIGNAL)

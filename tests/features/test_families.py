"""The spline and kernel families, on the same cost, solvers and grid as polynomials."""

import pickle

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, every_cell, regression
from sklearn.linear_model import LogisticRegression, Ridge

import jaxbv

X, Y = regression()
LABELS = classification(classes=3)[1]
each_family = pytest.mark.parametrize("family", ["spline", "kernel"])


def terms_of_model(model, X):
    fitted = model.predictor
    return fitted.models.family.recipe(1, fitted.setting).expand(X - fitted.origin, fitted.basis)[1:].T


@each_family
def test_the_fit_is_scikit_learns_on_the_same_terms(family):
    model = jaxbv.fit(X, Y, family=family, lam=2)
    terms = terms_of_model(model, X)
    assert model.converged and model.family == family
    assert_allclose(model.predict(X), Ridge(alpha=2).fit(terms, Y).predict(terms), atol=1e-7)
    model = jaxbv.fit(X, LABELS, family=family, lam=2, loss="logistic")
    terms = terms_of_model(model, X)
    peer = LogisticRegression(C=1 / 2, solver="newton-cholesky", tol=1e-12).fit(terms, LABELS)
    assert_allclose(model.predict_proba(X), peer.predict_proba(terms), atol=1e-6)


@each_family
@pytest.mark.parametrize(("y", "loss"), [(Y, "squared"), (LABELS, "logistic")])
def test_a_cell_equals_fit_on_its_rows(family, y, loss):
    result = jaxbv.sweep(X, y, family=family, lams=[0.3, 10], sizes=[35, 40], cv=3, loss=loss)
    assert result.val_error.shape == (1, 2, 2, 3) and result.converged.all()
    for at, _, lam, train, val in every_cell(result):
        model = jaxbv.fit(X[train], y[train], family=family, lam=lam, loss=loss)
        assert_allclose(result.val_error[at], model.error(X[val], y[val]), rtol=1e-6)


@pytest.mark.parametrize("options", [{"loss": "poisson"}, {"solver": optax.adam(0.05), "steps": 3000}])
def test_other_losses_and_solvers(options):
    y = np.abs(Y)
    model = jaxbv.fit(X, y, family="spline", **options)
    assert model.error(X, y) < 0.8 * jaxbv.fit(X, y, loss=model.loss).error(X, y)
    assert model.predict(X).mean() == pytest.approx(y.mean(), rel=1e-2)


@each_family
def test_a_model_prints_plots_pickles_and_saves(family, tmp_path):
    model = jaxbv.lambda_curve(X, Y, family=family).best().model
    model.save(tmp_path / "model")
    for again in (jaxbv.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.predict(X), model.predict(X))
    assert repr(model).startswith(f"Model: {family}, λ") and model.plot(X, Y).get_title().startswith(family)
    assert np.abs(model.predict(1e6 * X)).max() < 20 * np.abs(Y).max()  # nothing runs wild far outside the rows


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"degree": 2}, "no degrees"),
        ({"scale": False}, "own terms"),
        ({"lam": [1, 2]}, "one λ"),
        ({"family": "tree"}, "Unknown"),
    ],
)
def test_what_a_family_cannot_take_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.fit(X, Y, **{"family": "kernel"} | options)

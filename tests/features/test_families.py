"""The spline and kernel families, on the same cost, solvers and grid as polynomials."""

import pickle
from dataclasses import replace

import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, every_cell, regression
from sklearn.linear_model import LogisticRegression, Ridge

import jaxbv
from jaxbv.features.origin import moved_to_middle

X, Y = regression()
LABELS = classification(classes=3)[1]
slow = pytest.mark.slow
each_family = pytest.mark.parametrize("family", [pytest.param("spline", marks=slow), "kernel"])


def terms_of_model(model, X):
    fitted = model.predictor
    return fitted.builder.expand(X - fitted.origin, fitted.basis)[1:].T


@slow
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
@pytest.mark.parametrize(("y", "loss"), [(Y, "squared"), pytest.param(LABELS, "logistic", marks=slow)])
def test_a_cell_equals_fit_on_its_rows(family, y, loss):
    result = jaxbv.sweep(X, y, family=family, lams=[0.3, 10], sizes=[35, 40], cv=3, loss=loss)
    assert result.val_error.shape == (1, 2, 2, 3) and result.converged.all()
    for at, _, lam, train, val in every_cell(result):
        model = jaxbv.fit(X[train], y[train], family=family, lam=lam, loss=loss)
        assert_allclose(result.val_error[at], model.error(X[val], y[val]), rtol=1e-6)


@slow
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
        ({"scale": False}, "Leave out scale"),
        ({"lam": [1, 2]}, "one λ"),
        ({"family": "tree"}, "Unknown"),
    ],
)
def test_what_a_family_cannot_take_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.fit(X, Y, **{"family": "kernel"} | options)


@pytest.mark.parametrize(
    "options", [{"degree": 2}, pytest.param({"family": "spline"}, marks=slow), {"family": "kernel"}], ids=str
)
def test_the_origin_moves_off_its_row_and_predictions_stay(options):
    fitted = jaxbv.fit(X + 1e9, Y, lam=2, **options).predictor
    builder = fitted.builder
    origin, basis = moved_to_middle(builder, fitted.origin, fitted.basis)
    assert not np.isin(origin, X + 1e9).any()
    assert_allclose(replace(fitted, origin=origin, basis=basis)(X + 1e9), fitted(X + 1e9), atol=1e-10)


@slow
@pytest.mark.parametrize(("family", "rows"), [("spline", 6000), ("kernel", 3000)])
@pytest.mark.parametrize("as_number", [False, True])
def test_a_rare_category_or_value_counts_in_any_order(family, rows, as_number):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, rows))
    is_rare = np.arange(rows) < 8
    plan = is_rare.astype(float) if as_number else np.where(is_rare, "vip", rng.choice(["basic", "plus"], rows))
    frame, y = pd.DataFrame({"a": a, "b": b, "plan": plan}), a * b + 20 * is_rare + 0.3 * noise
    new = pd.DataFrame({"a": 0.0, "b": 0.0, "plan": plan[[0, -1]]})
    for order in (np.arange(rows), rng.permutation(rows)):
        model = jaxbv.fit(frame.iloc[order], y[order], family=family, lam=0.3)
        assert_allclose(model.predict(new), [20, 0], atol=2)


@slow
def test_a_kernel_cell_equals_fit_when_its_fold_lacks_a_category_and_a_gap():
    frame = pd.DataFrame({"kind": ["rare", *np.tile(["x", "y"], 30)][:60], "a": X[:60, 0], "b": X[:60, 1]})
    frame.loc[1, "a"] = np.nan
    train, val = np.arange(20, 60), np.arange(20)
    options = {"family": "kernel", "missing": "fill"}
    result = jaxbv.sweep(frame, Y[:60], lams=[1], cv=[(train, val)], **options)
    model = jaxbv.fit(frame.iloc[train], Y[train], lam=1, **options)
    with pytest.warns(UserWarning, match="not seen"):
        assert result.val_error.item() == pytest.approx(model.error(frame.iloc[val], Y[val]), rel=1e-6)

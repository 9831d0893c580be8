"""Each cell is a fit, by every route and solver, and the result reads them rightly."""

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, every_cell, features, regression, sklearn_errors
from sklearn import metrics
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.preprocessing import PolynomialFeatures

import jaxbv


@pytest.mark.parametrize("solver", ["auto", pytest.param("lbfgs", marks=pytest.mark.slow)])
def test_squared_cells_equal_sklearn_and_fit(solver):
    X, y = regression()
    result = jaxbv.sweep(
        X, y, degrees=[1, 4], lams=[0, 0.1, 30], sizes=[8, 40], cv=3, solver=solver
    )  # 14 terms on 8 rows
    assert result.converged.all() and result.val_error.shape == (2, 3, 2, 3) and result.loss == "squared"
    for at, degree, lam, train, val in every_cell(result):
        found = [result.train_error[at], result.val_error[at]]
        assert_allclose(found, sklearn_errors(X, y, train, val, degree, lam), rtol=1e-7, atol=1e-14)
        assert_allclose(
            jaxbv.fit(X[train], y[train], degree=degree, lam=lam).error(X[val], y[val]), found[1], rtol=1e-7
        )


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_logistic_cells_equal_sklearn_and_fit(classes):
    X, y = classification(classes=classes)
    result = jaxbv.sweep(X, y, degrees=[1, 4], lams=[0.1, 30], sizes=[9, 40], cv=3, loss="logistic")
    assert result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        found = [result.train_error[at], result.val_error[at]]
        assert_allclose(found, sklearn_errors(X, y, train, val, degree, lam, classes=True), rtol=1e-6)
        if degree == 4:
            model = jaxbv.fit(X[train], y[train], degree=degree, lam=lam, loss="logistic")
            assert_allclose(model.error(X[val], y[val]), found[1], rtol=1e-6)
    assert classes == 2 or abs(model.theta[0].sum()) < 1e-12


@pytest.mark.slow
def test_nearly_separated_classes_reach_newtons_answer():
    X, y = classification(150, 3, seed=4)
    result = jaxbv.sweep(X, y, degrees=[5], lams=[1e-4, 1e-2, 1, 1e4], cv=2)
    assert result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        assert_allclose(result.train_error[at], sklearn_errors(X, y, train, val, degree, lam, True)[0], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("splitting", [{"cv": 4}, {"cv": 2, "repeats": 2}, {"cv": 3, "groups": np.arange(9000) % 50}])
def test_the_gram_route_equals_sklearn(splitting):
    X, y = regression(9000, 7)
    X, y = X * [1, 1e6, 1e-6, 1, 1, 1, 1] + [2000, 0, 0, 5, 0, 0, 0], y + 1e4
    result = jaxbv.sweep(X, y, degrees=[3, 1], lams=[0, 100], sizes=[40, 1000, 2000, 3000, 4000], **splitting)
    assert result.routes == ("gram", "qr")  # 40 rows are too few for a Gram matrix of 119 terms
    for at, degree, lam, train, val in every_cell(result):
        found = [result.train_error[at], result.val_error[at]]
        assert_allclose(found, sklearn_errors(X, y, train, val, degree, lam), rtol=1e-8, atol=1e-14)


@pytest.mark.slow
def test_leave_one_out_refits_the_scaling():
    X, y = regression(700, 4)
    result = jaxbv.sweep(X, y, degrees=[3], lams=[0.5, 20], cv="loo")
    assert "gram" in result.routes
    for fold in (0, 123, 699):
        assert_allclose(
            result.val_error[0, 1, 0, fold], sklearn_errors(X, y, *result.splits[fold], 3, 20)[1], rtol=1e-8
        )


def test_leave_one_out_by_leverage_equals_ridgecv_and_refits():
    X, y = regression(200)
    X[7] *= 300  # a leverage next to 1
    result = jaxbv.sweep(X, y, degrees=[2], lams=[0.01, 5], cv="loo", scale=False)
    assert result.routes == ("leverage", "qr")
    terms = PolynomialFeatures(2, include_bias=False).fit_transform(X)
    peer = RidgeCV(alphas=[0.01, 5], store_cv_results=True, gcv_mode="svd").fit(terms, y).cv_results_.T / 2
    assert_allclose(np.delete(result.val_error[0, :, 0], 7, 1), np.delete(peer, 7, 1), rtol=1e-5)
    for row in (3, 7):
        rest = np.delete(np.arange(200), row)
        misses = Ridge(alpha=5, solver="svd").fit(terms[rest], y[rest]).predict(terms) - y
        found = [result.train_error[0, 1, 0, row], result.val_error[0, 1, 0, row]]
        assert_allclose(found, [np.mean(misses[rest] ** 2) / 2, misses[row] ** 2 / 2], rtol=1e-7)


@pytest.mark.slow
def test_the_three_solvers_agree_on_classes():
    X, y = classification()
    runs = [{}, {"solver": "lbfgs"}, {"solver": optax.adam(optax.cosine_decay_schedule(0.1, 3000)), "steps": 3000}]
    results = [jaxbv.sweep(X, y, degrees=[1, 2], lams=[0.5, 5], cv=3, **run) for run in runs]
    for result in results:
        assert result.converged.all()
        assert_allclose(result.val_error, results[0].val_error, rtol=1e-4)


@pytest.mark.slow
def test_a_cell_that_stopped_short_is_reported_marked_and_never_best():
    X, y = regression()
    with pytest.warns(jaxbv.ConvergenceWarning, match="5 of 10 fits did not converge"):
        result = jaxbv.sweep(X, y, degrees=[4], lams=[1e-3, 200], solver=optax.sgd(0.05), steps=300)
    assert result.mean_val[0, 0, 0] < result.mean_val[0, 1, 0] and result.best().lam == 200
    for x in ("lam", "heatmap"):
        assert "did not converge" in result.plot(x).get_legend_handles_labels()[1]
    with pytest.warns(jaxbv.ConvergenceWarning), pytest.raises(ValueError, match="No cell converged"):
        jaxbv.sweep(X, y, degrees=[4], lams=[1e-3, 1e-2], solver=optax.sgd(0.05), steps=300).best()


def test_regression_metrics_equal_sklearn():
    X, y = regression()
    result = jaxbv.sweep(X, y, degrees=[1, 2], lams=[1], metrics=["rmse", "r2", "mae", metrics.max_error])
    peers = {
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "mae": metrics.mean_absolute_error,
        "max_error": metrics.max_error,
    }
    for at, degree, lam, train, val in every_cell(result):
        predicted = jaxbv.fit(X[train], y[train], degree=degree, lam=lam).predict(X[val])
        assert_allclose([result.scores[name][at] for name in peers], [f(y[val], predicted) for f in peers.values()])
    assert {result.best(metric=name).degree for name in peers} == {2}


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_class_metrics_equal_sklearn(classes):
    X, y = classification(classes=classes)
    y = np.array(["low", "mid", "top"])[y]
    result = jaxbv.sweep(X, y, degrees=[2], lams=[1], cv=3, metrics=["accuracy", "auc"])
    for at, _, _, train, val in every_cell(result):
        model = jaxbv.fit(X[train], y[train], degree=2)
        p = model.predict_proba(X[val])
        assert_allclose(result.scores["accuracy"][at], metrics.accuracy_score(y[val], model.predict(X[val])))
        assert_allclose(
            result.scores["auc"][at], metrics.roc_auc_score(y[val], p[:, 1] if classes == 2 else p, multi_class="ovr")
        )


def test_axes_keep_their_order_and_one_standard_error_goes_simpler():
    X, y = regression()
    degrees, lams = [4, 1, 2, 4, 3], [10, 0, 1, 10, 100]
    result = jaxbv.sweep(X, y, degrees=degrees, lams=lams, sizes=[1.0, 0.5])
    ordered = jaxbv.sweep(X, y, degrees=[1, 2, 3, 4], lams=[0, 1, 10, 100], sizes=[24, 48])
    assert (list(result.degrees), list(result.lams), list(result.sizes)) == (degrees, lams, [48, 24])
    assert_allclose(result.val_error, ordered.val_error[np.ix_([3, 0, 1, 3, 2], [2, 0, 1, 2, 3], [1, 0])])
    mean, se = ordered.mean_val[..., 1], ordered.val_error[:, :, 1].std(-1, ddof=1) / np.sqrt(5)
    assert_allclose(ordered.se[..., 1], se)
    row, column = min(np.argwhere(mean <= mean.min() + se.flat[mean.argmin()]).tolist(), key=lambda at: (at[0], -at[1]))
    assert (result.best("1se").degree, result.best("1se").lam) == (row + 1, ordered.lams[column])
    assert result.best().val_error == pytest.approx(mean.min())
    frame = result.to_frame()
    assert len(frame) == 250 and set(frame.query("degree == 2 and lam == 1 and size == 24").val_error) == set(
        result.val_error[2, 2, 1]
    )


def test_widths_without_an_intercept_keep_theta():
    X, y = regression(40, 30)
    result = jaxbv.sweep(X, y, widths=[25, 3, 20], lams=[0, 2], cv=2, intercept=False, scale=False, keep_theta=True)
    for at in np.ndindex(result.val_error.shape):
        (train, val), width, lam = result.splits[at[3]], result.widths[at[0]], result.lams[at[1]]
        a = np.vstack([X[train, :width], np.sqrt(lam) * np.eye(width)])
        theta = np.linalg.pinv(a) @ np.append(y[train], np.zeros(width))
        assert_allclose(result.theta[at], np.pad(theta, (1, 25 - width)), atol=1e-9)
        assert_allclose(result.val_error[at], np.mean((X[val, :width] @ theta - y[val]) ** 2) / 2)
    assert len(result.plot_paths(width=3).lines) == 3 and result.best().model.predict(X).shape == (40,)


def test_a_model_is_the_same_polynomial_in_every_form():
    X, y = regression()
    X = 10 * X + 50
    model, raw = jaxbv.fit(X, y, degree=3, lam=0.5), PolynomialFeatures(3, include_bias=False).fit(X)
    assert_array_equal(model.terms, raw.get_feature_names_out())
    assert_allclose(model.intercept + raw.transform(X) @ model.coef, model.predict(X), atol=1e-9)
    assert_allclose(model.theta[0] + features(3).fit_transform(X) @ model.theta[1:], model.predict(X), atol=1e-12)
    assert f"{model.intercept:.6g}" in repr(model) and "x0 x1" in repr(model)


@pytest.mark.slow
@pytest.mark.parametrize("make", [regression, classification])
def test_float32_is_close_to_float64(make):
    X, y = make(3000, 4)
    grid = {"degrees": [1, 3], "lams": [0.1, 10], "sizes": [500, 2400]}
    single, double = (jaxbv.sweep(X + 1e6, y, dtype=dtype, **grid) for dtype in (np.float32, np.float64))
    assert single.converged.all() and not np.array_equal(single.val_error, double.val_error)
    assert_allclose(single.val_error, double.val_error, rtol=1e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"y": np.zeros(59)}, "60 rows but y has 59"),
        ({"y": np.zeros((60, 2, 2))}, "one value a row"),
        ({"X": np.zeros((60, 2, 2))}, "shape"),
        ({"X": np.where(np.eye(60, 2, -3), np.nan, 1)}, "NaN.*row 3"),
        ({"y": np.r_[np.inf, np.arange(59)]}, "infinite"),
        ({"lams": [1, -1]}, "negative"),
        ({"lams": [np.nan]}, "finite"),
        ({"sizes": [49]}, "48 rows"),
        ({"degrees": [1.5]}, "whole number"),
        ({"cv": 61}, "61 folds"),
        ({"solver": "newton"}, "Unknown solver"),
        ({"metrics": ["auc"]}, "unknown for squared"),
        ({"sample_weight": -np.ones(60)}, "negative"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.sweep(**dict(zip("Xy", regression(), strict=True)) | change)

"""Several targets at once, against NumPy and each target's own sweep."""

import pickle

import numpy as np
import pandas as pd
import pytest
from reference import every_cell, features, regression
from sklearn.linear_model import Ridge

import jaxbv
from jaxbv.grid.linear import by_targets
from jaxbv.runtime import devices
from jaxbv.sklearn import PolynomialRidgeCV

GRID = {"degrees": [3, 1], "lams": [30, 0, 1], "cv": 3}


def three_targets():
    X, y = regression()
    noise = np.random.default_rng(1).normal(size=(len(y), 2))
    return X, np.column_stack([y, 1e6 + X[:, 0] + noise[:, 0] / 10, noise[:, 1]])


def check_against_numpy(result, X, Y):
    for at, degree, lam, train, val in every_cell(result):
        steps, mean = features(degree).fit(X[train]), Y[train].mean(0)
        u, s, vt = np.linalg.svd(steps.transform(X[train]), full_matrices=False)
        theta = vt.T * np.where(s > 1e-9, s / (s**2 + lam), 0) @ u.T @ (Y[train] - mean)
        errors = [np.mean((steps.transform(X[r]) @ theta - (Y[r] - mean)) ** 2, axis=0) / 2 for r in (train, val)]
        np.testing.assert_allclose(result.target_val_error[at], errors[1], rtol=1e-7)
        assert result.val_error[at] == pytest.approx(errors[1].mean(), 1e-7)
        assert result.train_error[at] == pytest.approx(errors[0].mean(), 1e-7, 1e-12)
    assert result.converged.all()


@pytest.fixture(scope="module")
def result():
    return jaxbv.sweep(*three_targets(), sizes=[6, 40], metrics=["r2", "rmse"], **GRID)


def test_each_target_has_the_errors_and_scores_of_its_own_sweep(result):
    X, Y = three_targets()
    check_against_numpy(result, X, Y)
    own = [jaxbv.sweep(X, Y[:, [t]], sizes=[6, 40], metrics=["r2"], **GRID) for t in range(3)]
    assert own[0].target_val_error is None
    np.testing.assert_allclose(result.target_val_error, np.stack([s.val_error for s in own], -1), rtol=1e-7)
    np.testing.assert_allclose(result.scores["r2"], np.mean([s.scores["r2"] for s in own], 0), rtol=1e-7)


@pytest.mark.parametrize("inputs", [2, pytest.param(80, marks=pytest.mark.slow)])
def test_the_quick_way_in_chunks_of_one_target(monkeypatch, inputs):
    monkeypatch.setattr(by_targets, "QUICK_FLOPS", 0)
    monkeypatch.setattr(devices, "CPU_BUDGET", 1000)
    X, Y = regression(inputs=inputs)[0], three_targets()[1]
    degree = 3 if inputs == 2 else 1
    quick = jaxbv.sweep(X, Y, keep_theta=True, **GRID | {"degrees": [degree]})
    train, val = quick.splits[0]
    theta, held = quick.theta[0, 2, 0, 0], features(degree).fit(X[train]).transform(X[val])
    errors = np.mean((theta[0] + held @ theta[1:] - Y[val]) ** 2, axis=0) / 2
    np.testing.assert_allclose(quick.target_val_error[0, 2, 0, 0], errors, rtol=1e-7)
    assert quick.routes == ("gram",)
    check_against_numpy(quick, X, Y)


@pytest.mark.slow
def test_a_target_with_no_noise_is_left_to_the_direct_solver(monkeypatch):
    monkeypatch.setattr(by_targets, "QUICK_FLOPS", 0)
    X, Y = three_targets()
    Y[:, 1] = X[:, 0]
    exact = jaxbv.sweep(X, Y, **GRID)
    assert exact.routes == ("qr",) and exact.target_val_error[:, 1, ..., 1].max() < 1e-25


@pytest.mark.slow
def test_raw_terms_with_one_validation_set(monkeypatch):
    monkeypatch.setattr(devices, "CPU_BUDGET", 4500)  # two chunks of two targets, one of which is padding
    X, Y = three_targets()
    held = jaxbv.sweep(X[:40], Y[:40], degrees=[1], lams=[5], scale=False, validation=(X[40:], Y[40:]))
    losses = (Ridge(alpha=5).fit(X[:40], Y[:40]).predict(X[40:]) - Y[40:]) ** 2 / 2
    np.testing.assert_allclose(held.target_val_error.ravel(), losses.mean(0), rtol=1e-7)
    assert held.se.item() == pytest.approx(losses.mean(1).std(ddof=1) / np.sqrt(20))


def test_each_target_gets_its_own_lam_and_the_model_is_stored(result, tmp_path):
    X, Y = three_targets()
    best = pickle.loads(pickle.dumps(result)).best(per_target=True)
    errors = result.target_val_error[list(result.degrees).index(best.degree), :, 1].mean(1)
    assert np.array_equal(best.lam, result.lams[errors.argmin(0)]) and len(set(best.lam)) > 1
    assert (result.best("1se", per_target=True).lam >= best.lam).all() and "λ from" in repr(best)
    alone = [jaxbv.fit(X, y, degree=best.degree, lam=lam) for y, lam in zip(Y.T, best.lam, strict=True)]
    best.model.save(tmp_path / "many.jaxbv")
    model = jaxbv.load(tmp_path / "many.jaxbv")
    np.testing.assert_allclose(model.predict(X), np.transpose([own.predict(X) for own in alone]), atol=1e-8)
    np.testing.assert_allclose(model.coef, np.transpose([own.coef for own in alone]), atol=1e-8)
    assert model.error(X, Y) == pytest.approx(np.mean([own.error(X, y) for own, y in zip(alone, Y.T, strict=True)]))


@pytest.mark.slow
def test_frames_and_the_estimator():
    X, Y = three_targets()
    frame = pd.DataFrame(Y, columns=["a", "b", "c"])
    model = jaxbv.fit(X, frame, degree=3, lam=1)
    assert "\n  b = " in repr(model) and model.error(X, frame[["c", "a", "b"]]) == model.error(X, Y)
    estimator = PolynomialRidgeCV(lam_per_target=True, **GRID).fit(X, Y)
    assert estimator.predict(X).shape == Y.shape and estimator.lam_.shape == (3,)


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (jaxbv.diagnose, {}, "takes one target"),
        (jaxbv.decompose, {}, "takes one target"),
        (jaxbv.tune, {}, "takes one target"),
        (jaxbv.fit, {"loss": "poisson"}, "squared loss"),
        (jaxbv.fit, {"l1_ratio": 1}, "only polynomial ridge"),
        (jaxbv.fit, {"lam": [1, 2]}, "each of the 3 targets"),
        (jaxbv.sweep, {"metrics": ["mae"]}, "the metrics are"),
    ],
)
def test_what_takes_one_target_says_so(function, options, words):
    with pytest.raises(ValueError, match=words):
        function(*three_targets(), **options)

"""`cost`, its gradients, `check_gradient` and `solve`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression, Ridge

import jaxbv

X, Y = regression(30, 3)
LABELS = classification(30, 3)[1]
ONE_HOT = np.eye(3)[classification(30, 3, classes=3)[1]]
THETA = np.array([0.3, -1.0, 0.5, 2.0])


def test_cost_is_the_formula():
    w, lam, z = np.arange(30.0), np.array([1.0, 2, 3]), THETA[0] + X @ THETA[1:]
    penalty = lam @ THETA[1:] ** 2 / (2 * w.sum())
    assert_allclose(jaxbv.cost(THETA, X, Y, lam, sample_weight=w), np.average((z - Y) ** 2 / 2, weights=w) + penalty)
    losses = -np.log(np.where(LABELS, expit(z), expit(-z)))
    assert_allclose(jaxbv.cost(THETA, X, LABELS, lam, "logistic", w), np.average(losses, weights=w) + penalty)
    theta = np.outer(THETA, [1, -2, 0.5])
    losses = -(ONE_HOT * log_softmax(theta[0] + X @ theta[1:], axis=1)).sum(1)
    assert_allclose(jaxbv.cost(theta, X, ONE_HOT, 2, "logistic"), losses.mean() + np.sum(theta[1:] ** 2) / 30)


def test_cost_works_under_jit_grad_and_vmap_in_jax_dtype():
    gradients = jax.jit(jax.vmap(jax.grad(jaxbv.cost), (None, None, None, 0)))(
        jnp.array(THETA), X, Y, jnp.array([0.0, 5])
    )
    assert gradients.dtype == jnp.float32
    assert_allclose(gradients[1], jaxbv.analytic_gradient(THETA, X, Y, 5), rtol=1e-4)
    assert jaxbv.cost(THETA, X, Y).dtype == np.float64


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((THETA, np.c_[np.ones(30), X], Y), "column of ones"),
        ((THETA, X, Y[:-1]), "30 rows"),
        ((THETA, X, Y, -1), "negative"),
        ((THETA, X * np.nan, Y), "NaN"),
        ((THETA, X, Y, 0, "logistic"), "0 or 1"),
        ((THETA, X, Y, 0, "hinge"), "Unknown loss"),
        ((THETA, X, Y, 0, lambda p, y: jnp.sum(p - y)), "one float per row"),
    ],
)
def test_cost_names_what_is_wrong(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.cost(*arguments)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("theta", "y", "loss"),
    [
        (THETA, Y, "squared"),
        (0 * THETA, LABELS, "logistic"),
        (np.outer(THETA, [1, -2, 0.5]), ONE_HOT, "logistic"),
        (THETA / 3, LABELS * 3, "poisson"),
        (THETA, Y, jaxbv.huber(0.5)),
        (THETA, Y, lambda p, y: jnp.log1p((p - y) ** 2)),
    ],
)
def test_check_gradient_passes_what_is_right(theta, y, loss):
    check = jaxbv.check_gradient(theta, X, y, lam=2, loss=loss)
    assert check.ok and "agree" in repr(check)
    assert_allclose(check.numeric, check.autodiff, atol=1e-7)


def test_check_gradient_points_at_the_wrong_component():
    def right(theta, X1, y, lam):
        return X1.T @ (X1 @ theta - y) / len(y) + lam / len(y) * np.r_[0, theta[1:]]

    def penalises_intercept(theta, X1, y, lam):
        return jaxbv.cost(theta, X1[:, 1:], y, lam), X1.T @ (X1 @ theta - y) / len(y) + lam / len(y) * theta

    assert jaxbv.check_gradient(THETA, X * [1e6, 1, 1e-6], Y, lam=1, gradient=right).ok
    check = jaxbv.check_gradient(THETA, X, Y, lam=1, gradient=penalises_intercept)
    assert not check.ok and check.wrong == [0] and "penalises the intercept" in repr(check)
    assert jaxbv.check_gradient(THETA, X, Y, gradient=lambda *a: right(*a) * [1, 1, 1.0001, 1]).wrong == [2]
    assert not jaxbv.check_gradient(THETA, X, Y, gradient=lambda *a: right(*a) * np.nan).ok


@pytest.mark.slow
def test_solve_matches_sklearn():
    ridge = Ridge(alpha=2).fit(X, Y, np.arange(30))
    assert_allclose(jaxbv.solve(X, Y, 2, sample_weight=np.arange(30)), [ridge.intercept_, *ridge.coef_], rtol=1e-9)
    peer = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-13).fit(X, ONE_HOT.argmax(1))
    assert_allclose(jaxbv.solve(X, ONE_HOT, 2, "logistic"), np.vstack([peer.intercept_, peer.coef_.T]), atol=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(("y", "loss"), [(Y, "squared"), (0.1 + 0.8 * LABELS, "logistic")])
def test_solve_differentiates_like_finite_differences(y, loss):
    point, rng = (X, y, np.array([0.5, 1, 4])), np.random.default_rng(0)
    with jax.enable_x64(True):
        summary = jax.jit(lambda *at: jaxbv.solve(*at, loss=loss) @ THETA)
        backward, forward = (jax.jit(d(summary, (0, 1, 2)))(*point) for d in (jax.grad, jax.jacfwd))
        for i in range(3):
            move = 1e-5 * rng.normal(size=point[i].shape)
            ahead, behind = (summary(*point[:i], point[i] + sign * move, *point[i + 1 :]) for sign in (1, -1))
            assert_allclose(np.sum(backward[i] * move), (ahead - behind) / 2, rtol=1e-5)
            assert_allclose(forward[i], backward[i], atol=1e-11)


@pytest.mark.slow
def test_solve_under_vmap_in_float32():
    slopes = jax.vmap(jax.grad(lambda lam: jaxbv.solve(X, Y, lam)[1]))(jnp.array([1.0, 10]))
    expected = [(Ridge(alpha=a + 1e-4).fit(X, Y).coef_[0] - Ridge(alpha=a).fit(X, Y).coef_[0]) / 1e-4 for a in (1, 10)]
    assert_allclose(slopes, expected, rtol=2e-3)


@pytest.mark.slow
def test_a_failed_solve_has_no_plausible_gradient():
    separated = (X[:, 0] > 0).astype(float)
    with jax.enable_x64(True):
        value, slope = jax.jit(jax.vmap(jax.value_and_grad(lambda lam: jaxbv.solve(X, separated, lam, "logistic")[1])))(
            jnp.array([0.0, 1])
        )
    value, slope = np.asarray(value), np.asarray(slope)
    assert np.isnan([value[0], slope[0]]).all() and value[1] > 0 > slope[1]
    with pytest.warns(jaxbv.ConvergenceWarning):
        assert np.isnan(jaxbv.solve(X, separated, 0, "logistic")).all()

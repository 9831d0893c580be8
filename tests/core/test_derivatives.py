"""The derivatives of `cost` and `solve` in all their arguments, at the edges of each one's range."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, xlogy

import jaxbv

ROWS, STEP = 24, 1e-5
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 3)) * (RNG.random((ROWS, 3)) < 0.8)
ONES_AND_X = np.c_[np.ones(ROWS), X]
LAM, WEIGHTS = np.array([0.0, 1, 3]), np.resize([1.0, 0, 2, 1, 1], ROWS)
COUNTS = np.r_[0, 0, 1e-300, 1e-20, 1e-5, 1e-3, RNG.poisson(1.5, ROWS - 6)]
TARGETS = {
    "squared": ("squared", np.r_[0, RNG.normal(size=ROWS - 1)]),
    "huber": ("huber", np.r_[0, 2 * RNG.normal(size=ROWS - 1)]),
    "poisson": ("poisson", COUNTS),
    "two classes": ("logistic", np.resize([0.0, 1, 1], ROWS)),
    "three classes": ("logistic", np.eye(3)[RNG.integers(3, size=ROWS)]),
}


def assert_like_finite_differences(function, point):
    """Each step is one-sided, and keeps y, λ and the weights in their ranges."""
    rng, function = np.random.default_rng(1), jax.jit(function)
    gradients = jax.jit(jax.grad(function, range(len(point))))(*point)
    for i, (at, gradient) in enumerate(zip(point, gradients, strict=True)):
        move = rng.uniform(0.5, 1, at.shape) * np.where(at == 1, -1, 1)
        here, near, far = (function(*point[:i], at + k * STEP * move, *point[i + 1 :]) for k in range(3))
        assert_allclose(np.sum(gradient * move), (4 * near - 3 * here - far) / (2 * STEP), rtol=1e-4, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
def test_solve_in_every_argument(target):
    loss, y = TARGETS[target]
    with jax.enable_x64(True):
        assert_like_finite_differences(
            lambda X, y, lam, w: jnp.sin(jaxbv.solve(X, y, lam, loss, w)).sum(), (X, y, LAM, WEIGHTS)
        )


@pytest.mark.parametrize("target", [*TARGETS, "one class"])
@pytest.mark.parametrize("size", [0, 0.4])
def test_cost_in_every_argument(target, size):
    loss, y = TARGETS.get(target, ("logistic", np.ones(ROWS)))
    y = y + 0.5 if loss == "poisson" else y  # y log y has no finite slope at 0
    theta = size * np.random.default_rng(2).normal(size=(4, *y.shape[1:]))
    with jax.enable_x64(True):
        assert_like_finite_differences(
            lambda theta, X, y, lam, w: jaxbv.cost(theta, X, y, lam, loss, w), (theta, X, y, LAM, WEIGHTS)
        )


def test_a_count_of_zero_moves_the_fit_as_any_other_does():
    with jax.enable_x64(True):
        jacobian = np.asarray(jax.jacrev(lambda y: jaxbv.solve(X, y, 2, "poisson"))(jnp.array(COUNTS)))
    mean = np.exp(ONES_AND_X @ jaxbv.solve(X, COUNTS, 2, "poisson"))
    hessian = ONES_AND_X.T * mean @ ONES_AND_X + np.diag([0, 2, 2, 2])
    assert_allclose(jacobian, np.linalg.solve(hessian, ONES_AND_X.T), rtol=1e-7)


def test_poisson_cost_with_counts_of_zero():
    theta = np.array([0.3, 0.2, -0.4, 0.1])
    log_mean = ONES_AND_X @ theta
    deviance = np.exp(log_mean) - COUNTS - COUNTS * log_mean + xlogy(COUNTS, COUNTS)
    assert_allclose(jaxbv.cost(theta, X, COUNTS, loss="poisson"), deviance.mean(), rtol=1e-14)
    with jax.enable_x64(True):
        slope = jax.grad(lambda factor: jaxbv.cost(theta, X, factor * COUNTS, loss="poisson"))(1.0)
    assert_allclose(slope, np.mean(xlogy(COUNTS, COUNTS) - COUNTS * log_mean), rtol=1e-12)


@pytest.mark.parametrize("logit", [-800.0, -40, -1, 0, 1e-300, 1, 40, 800])
@pytest.mark.parametrize("label", [0.0, 1])
def test_autodiff_of_the_logistic_loss_keeps_its_digits(logit, label):
    def cost(intercept):
        return jaxbv.cost(jnp.stack([intercept, 0]), [0.0], [label], loss="logistic")

    sign = 1 - 2 * label
    with jax.enable_x64(True):
        found = [f(jnp.array(float(logit))) for f in (cost, jax.grad(cost), jax.grad(jax.grad(cost)))]
    expected = np.logaddexp(0, sign * logit), sign * expit(sign * logit), expit(logit) * expit(-logit)
    assert_allclose(found, expected, rtol=1e-14)
    check = jaxbv.check_gradient([logit, 0], [0.0], [label], loss="logistic")
    assert check.ok
    assert_allclose(check.autodiff[0], expected[1], rtol=1e-14)

"""A user's loss: where its fit starts, what is refused, and what a failure is put down to."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import minimize

import jaxbv
from jaxbv import ConvergenceWarning, Status

ROWS, THRESHOLD = 80, 4.685
RNG = np.random.default_rng(0)
X = RNG.normal(size=(ROWS, 2))
X = (X - X.mean(0)) / X.std(0)
TRUTH = np.array([100, 1, -0.5])
CLEAN = TRUTH[0] + X @ TRUTH[1:] + RNG.normal(0, 0.3, ROWS)
SPOILT = CLEAN + 1e4 * (np.arange(ROWS) % 10 == 0)  # so that no row is near the mean
WIDE = sparse.hstack([X, sparse.csr_array((ROWS, 600))], format="csr")
slow = pytest.mark.slow


def tukey(prediction, y, xp=jnp):
    return THRESHOLD**2 / 6 * (1 - (1 - xp.minimum(((prediction - y) / THRESHOLD) ** 2, 1)) ** 3)


def linex(prediction, y, xp=jnp):
    return xp.exp(y - prediction) - (y - prediction) - 1


def pinball(prediction, y):
    return jnp.maximum(0.8 * (y - prediction), 0.2 * (prediction - y))


def cox(risk, time):
    """A negative time is censored."""
    at_risk = jnp.abs(time) >= jnp.abs(time)[:, None]
    return jnp.where(time > 0, jnp.log(at_risk @ jnp.exp(risk)) - risk, 0)


def by_scipy(loss, y, lam, l1_ratio=0):
    def cost(theta):
        penalty = l1_ratio * np.abs(theta[1:]).sum() + (1 - l1_ratio) * theta[1:] @ theta[1:] / 2
        return loss(theta[0] + X @ theta[1:], y, np).sum() + lam * penalty

    return minimize(cost, TRUTH, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-13}).x


def theta_of(model):
    assert model.converged
    return np.append(model.intercept, model.coef[:2])


ROUTES = {
    "fit": lambda y, loss: theta_of(jaxbv.fit(X, y, lam=1, loss=loss)),
    "raw": lambda y, loss: theta_of(jaxbv.fit(X, y, lam=1, loss=loss, scale=False)),
    "location": lambda y, loss: theta_of(jaxbv.fit(X, y, lam=1, loss=jaxbv.Loss(loss, location=True))),
    "solve": lambda y, loss: jaxbv.solve(X, y, 1, loss),
    "sparse": lambda y, loss: theta_of(jaxbv.fit(WIDE, y, lam=1, loss=loss)),
    "optax": lambda y, loss: theta_of(jaxbv.fit(X, y, lam=1, loss=loss, solver=optax.sgd(0.3))),
    "sweep": lambda y, loss: jaxbv.sweep(
        X, y, degrees=[1], lams=[0, 1], loss=loss, validation=(X, y), copies=False, keep_theta=True
    ).theta[0, 1, 0, 0],
}


@pytest.mark.parametrize("route", ["fit", *(pytest.param(name, marks=slow) for name in list(ROUTES)[1:])])
@pytest.mark.parametrize(("loss", "y"), [(tukey, SPOILT), pytest.param(linex, CLEAN, marks=slow)])
def test_a_loss_that_is_flat_or_huge_at_zero_reaches_its_minimum(route, loss, y):
    assert_allclose(ROUTES[route](y, loss), by_scipy(loss, y, 1), atol=1e-5)


@slow
@pytest.mark.parametrize(("loss", "y"), [(tukey, SPOILT), (linex, CLEAN)])
def test_so_does_the_lasso(loss, y):
    assert_allclose(theta_of(jaxbv.fit(X, y, lam=3, l1_ratio=1, loss=loss)), by_scipy(loss, y, 3, 1), atol=1e-5)


@slow
def test_so_does_a_network():
    line = jaxbv.Learner(lambda key, inputs, *_: (jnp.zeros(inputs), jnp.zeros(())), lambda p, X: X @ p[0] + p[1])
    theta = by_scipy(tukey, SPOILT, 0)
    assert_allclose(jaxbv.fit(X, SPOILT, model=line, lam=0, loss=tukey).predict(X), theta[0] + X @ theta[1:], atol=1e-3)


@slow
def test_so_does_a_loss_with_a_link():
    logged = jaxbv.Loss(lambda prediction, y: tukey(prediction, jnp.log(y)), jnp.exp)
    assert_allclose(theta_of(jaxbv.fit(X, np.exp(CLEAN), lam=1, loss=logged)), by_scipy(tukey, CLEAN, 1), atol=1e-5)


@slow
def test_a_far_origin_costs_no_convergence():
    model = jaxbv.fit(X, CLEAN + 1e7, loss=lambda prediction, y: (prediction - y) ** 2)
    assert_allclose(theta_of(model) - [1e7, 0, 0], np.linalg.lstsq(np.c_[np.ones(ROWS), X], CLEAN)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("inputs", "options"),
    [
        (X, {}),
        pytest.param(WIDE, {}, marks=slow),
        pytest.param(X, {"l1_ratio": 1}, marks=slow),
        pytest.param(X, {"solver": optax.adam(0.05)}, marks=slow),
    ],
)
def test_a_kink_is_named(inputs, options):
    with pytest.warns(ConvergenceWarning, match="has a kink"):
        model = jaxbv.fit(inputs, CLEAN, lam=0.1, loss=pinball, **options)
    assert model.status == Status.KINK and "larger λ" not in model.reason
    assert np.mean(model.predict(inputs) > CLEAN) == pytest.approx(0.8, abs=0.05)


@slow
def test_a_kink_is_named_by_sweep_and_solve():
    with pytest.warns(ConvergenceWarning, match="has a kink"):
        jaxbv.sweep(
            X, X[:, 0] + CLEAN > 100, degrees=[1], lams=[1], loss=lambda p, y: jnp.maximum(1 - (2 * y - 1) * p, 0)
        )
    with pytest.warns(ConvergenceWarning, match="has a kink"):
        assert np.isnan(jaxbv.solve(X, CLEAN, 1, pinball)).all()


@slow
def test_a_smooth_loss_that_stops_short_is_not_said_to_have_a_kink():
    with pytest.warns(ConvergenceWarning, match="stopped before"):
        jaxbv.fit(X, CLEAN, loss=optax.huber_loss, solver=optax.sgd(0.1), steps=2)


@slow
@pytest.mark.parametrize(("y", "options"), [(1e4 * CLEAN, {}), (CLEAN, {"intercept": False, "lam": 1})])
def test_a_flat_loss_is_named(y, options):
    with pytest.warns(ConvergenceWarning, match="the loss is flat"):
        assert jaxbv.fit(X, y, loss=tukey, **options).status == Status.FLAT


@slow
def test_separated_classes_are_named_under_a_users_loss():
    with pytest.warns(ConvergenceWarning, match="separated"):
        jaxbv.fit(X, X[:, 0] > 0, lam=0, loss=lambda p, y: jnp.logaddexp(0, p) - y * p)


MIXING = {
    "Cox": cox,
    "Cox on sorted rows": lambda risk, event: event * (jax.lax.cumlogsumexp(risk) - risk),
    "ranking": lambda p, y: jnp.mean((y[:, None] > y) * jax.nn.softplus(p - p[:, None]), axis=1),
    "a robust scale": lambda p, y: optax.huber_loss((p - y) / jax.lax.stop_gradient(jnp.median(jnp.abs(p - y)))),
    "the largest y": lambda p, y: (p - y) ** 2 / y.max(),
    "the number of rows": lambda p, y: (p - y) ** 2 / len(y),
    "a weight by position": lambda p, y: (p - y) ** 2 * jnp.arange(len(y)),
}
WAYS_IN = {
    "sweep": lambda loss: jaxbv.sweep(X, CLEAN, loss=loss),
    "learning_curve": lambda loss: jaxbv.learning_curve(X, CLEAN, loss=loss),
    "tune": lambda loss: jaxbv.tune(X, CLEAN, loss=loss),
    "lasso": lambda loss: jaxbv.lambda_curve(X, CLEAN, loss=loss, l1_ratio=1),
    "sparse": lambda loss: jaxbv.fit(WIDE, CLEAN, loss=loss),
    "network": lambda loss: jaxbv.fit(X, CLEAN, loss=loss, model=jaxbv.mlp()),
    "solve": lambda loss: jaxbv.solve(X, CLEAN, 1, loss),
    "solve under jit": lambda loss: jax.jit(lambda lam: jaxbv.solve(X, CLEAN, lam, loss))(1.0),
}


@pytest.mark.parametrize("name", MIXING)
def test_a_loss_that_mixes_rows_is_refused(name):
    with pytest.raises(ValueError, match="each row on its own"):
        jaxbv.fit(X, CLEAN, loss=MIXING[name])


@pytest.mark.parametrize("way", WAYS_IN)
def test_it_is_refused_by_everything_that_fits(way):
    with pytest.raises(ValueError, match="each row on its own"):
        WAYS_IN[way](cox)


def test_its_cost_is_still_right():
    risk = X @ TRUTH[1:]
    expected = np.mean([np.log(np.exp(risk[time <= CLEAN]).sum()) for time in CLEAN] - risk)
    assert_allclose(jaxbv.cost([0, *TRUTH[1:]], X, CLEAN, loss=cox), expected)


@slow
def test_a_loss_may_read_a_traced_value():
    def slope(weight):
        return jaxbv.solve(X, CLEAN, 8, lambda p, y: weight * (p - y) ** 2 / 2)[1]

    expected = [np.linalg.solve(X.T @ X + 8 / weight * np.eye(2), X.T @ CLEAN)[0] for weight in (1, 4)]
    with jax.enable_x64(True):
        assert_allclose(jax.vmap(slope)(jnp.array([1.0, 4])), expected)

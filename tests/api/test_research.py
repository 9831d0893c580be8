"""Custom losses, optax and `tune`."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from reference import classification, every_cell, features, regression
from scipy import optimize, special
from sklearn.linear_model import PoissonRegressor

import jaxbv

X, Y = regression()
TERMS = np.c_[np.ones(60), features(2).fit_transform(X)]
COUNTS = np.random.default_rng(0).poisson(np.exp(1 + X[:, 0] / 2))


@pytest.mark.parametrize("factor", [1, pytest.param(1e6, marks=pytest.mark.slow)])
def test_poisson_equals_sklearn(factor):
    y = COUNTS * factor
    result = jaxbv.sweep(X, y, degrees=[2], lams=[0, 5], cv=3, loss="poisson")
    assert result.converged.all()
    for at, _, lam, train, val in every_cell(result):
        steps = features(2).fit(X[train])
        peer = PoissonRegressor(alpha=lam / len(train), solver="newton-cholesky", tol=1e-10).fit(
            steps.transform(X[train]), y[train]
        )
        assert_allclose(
            result.val_error[at], special.kl_div(y[val], peer.predict(steps.transform(X[val]))).mean(), rtol=1e-6
        )
    assert_allclose(result.best().model.predict(X).mean(), y.mean(), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0.01, 0.5])
def test_huber_equals_scipy(delta):
    y = Y + 30 * (np.arange(60) < 4)
    peer = optimize.least_squares(
        lambda t: TERMS @ t - y,
        np.zeros(6),
        loss="huber",
        f_scale=delta,
        xtol=1e-15,
        ftol=1e-15,
        gtol=1e-15,
        max_nfev=10**4,
    )
    model = jaxbv.fit(X, y, degree=2, lam=0, loss=jaxbv.huber(delta))
    assert model.converged
    assert_allclose(model.theta, peer.x, atol=1e-5)


@pytest.mark.slow
def test_a_lambda_is_a_loss_everywhere():
    def loss(prediction, y):
        return (prediction - y) ** 2 / 2

    grid = {"degrees": [1, 2], "lams": [0, 3]}
    assert_allclose(jaxbv.sweep(X, Y, loss=loss, **grid).val_error, jaxbv.sweep(X, Y, **grid).val_error, rtol=1e-7)
    assert_allclose(jaxbv.tune(X, Y, degree=4, loss=loss).val_error, jaxbv.tune(X, Y, degree=4).val_error, rtol=1e-7)
    model = jaxbv.fit(X, COUNTS, loss=jaxbv.Loss(lambda p, y: jnp.exp(p) - y * p, jnp.exp))
    assert_allclose(model.predict(X), jaxbv.fit(X, COUNTS, loss="poisson").predict(X), rtol=1e-6)


@pytest.mark.slow
def test_a_loss_that_reads_a_changed_variable_is_not_served_from_a_stale_program():
    shift = {"by": 0.0}

    def loss(prediction, y):
        return (prediction - y - shift["by"]) ** 2

    before = jaxbv.fit(X, Y, loss=loss).intercept
    shift["by"] = 5.0
    assert_allclose(jaxbv.fit(X, Y, loss=loss).intercept, before + 5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    ("loss", "y", "converges"),
    [
        (lambda p, y: jnp.log1p((p - y) ** 2), Y, True),
        (lambda p, y: 1 - jnp.exp(-((p - y) ** 2)), Y, True),
        (lambda p, y: jnp.cosh(p - y), Y + 1000, True),
        (lambda p, y: -((p - y) ** 2), Y, False),
        (lambda p, y: 1 - jnp.exp(-((p - y) ** 2)), Y + 1000, True),
        (lambda p, y: jnp.cos(p), Y, None),
    ],
)
def test_an_awkward_loss_converges_or_says_that_it_did_not(loss, y, converges):
    model = jaxbv.fit(X, y, degree=2, lam=0.1, loss=loss)
    assert converges is None or model.converged == converges
    if model.converged:
        with jax.enable_x64(True):
            arguments = (model.theta, TERMS[:, 1:], y, 0.1, loss)
            assert np.abs(jax.grad(jaxbv.cost)(*arguments)).max() < 1e-6
            assert np.linalg.eigvalsh(jax.hessian(jaxbv.cost)(*arguments)).min() > 0


def test_diagnosis_refuses_a_loss_it_has_no_meaning_for():
    for function in (jaxbv.diagnose, jaxbv.decompose):
        with pytest.raises(ValueError, match="only for squared, logistic and Poisson"):
            function(X, Y, loss="huber")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
def test_optax_takes_the_steps_of_a_plain_loop():
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.sgd(optax.exponential_decay(0.3, 10, 0.5)))
    theta, costs, norms = np.zeros(6), [], []
    for step in range(26):
        slope = TERMS.T @ (TERMS @ theta - Y) / 60 + 2 * np.r_[0, theta[1:]] / 60
        costs.append(np.mean((TERMS @ theta - Y) ** 2) / 2 + theta[1:] @ theta[1:] / 60)
        norms.append(np.linalg.norm(slope))
        theta = theta - 0.3 * 0.5 ** (step / 10) * slope * min(1, 0.5 / norms[-1])
    model, exact = jaxbv.fit(X, Y, degree=2, lam=2, solver=optimiser, steps=25), jaxbv.fit(X, Y, degree=2, lam=2)
    assert_allclose([model.history.cost, model.history.grad_norm], [costs, norms], rtol=1e-6)
    line = jaxbv.plot_history({"sgd": model}, exact).lines[0]
    assert_allclose(line.get_ydata(), costs - jaxbv.cost(exact.theta, TERMS[:, 1:], Y, 2), rtol=1e-4)


@pytest.mark.slow
def test_optax_lbfgs_works_too():
    model = jaxbv.fit(X, Y, degree=2, lam=2, solver=optax.lbfgs(), steps=30)
    assert model.converged
    assert_allclose(model.theta, jaxbv.fit(X, Y, degree=2, lam=2).theta, atol=1e-6)


@pytest.mark.parametrize(
    ("make", "degree"),
    [
        (regression, 5),
        pytest.param(regression, 2, marks=pytest.mark.slow),
        pytest.param(classification, 3, marks=pytest.mark.slow),
    ],
)
def test_tune_is_as_good_as_a_fine_grid(make, degree):
    x, y = make()
    tuned = jaxbv.tune(x, y, degree=degree)
    grid = jaxbv.lambda_curve(x, y, degree=degree, lams=np.append(tuned.lam, np.logspace(-4, 5, 400)))
    assert tuned.val_error <= grid.best().val_error * (1 + 1e-7)
    assert_allclose(tuned.val_error, grid.mean_val[0, 0, 0], rtol=1e-7)
    assert "optimistic" in repr(tuned) and tuned.model.lam == tuned.lam


@pytest.mark.slow
def test_a_lambda_for_each_term_beats_one_on_fresh_rows():
    ratios = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(5100, 40))
        y = x[:, :3] @ [1, -1, 0.7] + rng.normal(size=5100)
        each, single = (jaxbv.tune(x[:100], y[:100], per_term=flag) for flag in (True, False))
        assert each.lam[:3].max() < np.median(each.lam[3:])
        ratios.append(each.model.error(x[100:], y[100:]) / single.model.error(x[100:], y[100:]))
    assert max(ratios) < 1 and np.mean(ratios) < 0.9
    expected = jaxbv.solve(features(1).fit_transform(x[:100]), y[:100], each.lam)
    assert_allclose(each.model.theta, expected, atol=1e-8)

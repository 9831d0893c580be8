"""A model under the user's own `grad`, against finite differences of its usual predictions."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from reference import classification, regression

import jaxbv

STEP = 1e-6
slow = pytest.mark.slow


def check(predict, X, double=True):
    """Of the sum of the squares, since probabilities sum to 1."""
    with jax.enable_x64(double):
        gradient = np.asarray(jax.jit(jax.grad(lambda X: jnp.sum(predict(X) ** 2)))(jnp.asarray(X)))
    for column, shift in enumerate(STEP * np.eye(X.shape[1])):
        change = (predict(X + shift) ** 2 - predict(X - shift) ** 2).reshape(len(X), -1).sum(1)
        np.testing.assert_allclose(gradient[:, column], change / (2 * STEP), 1e-5 if double else 1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"degree": 3},
        pytest.param({"family": "spline"}, marks=slow),
        pytest.param({"family": "kernel"}, marks=slow),
        pytest.param({"model": jaxbv.mlp(dropout=0.1), "width": 4, "steps": 20}, marks=slow),
        pytest.param({"loss": "poisson"}, marks=slow),
    ],
)
def test_the_gradient_of_predictions(options):
    X, y = regression()
    model = jaxbv.fit(X, np.abs(y), **options)
    check(model.predict, X[:5] + 0.01)  # off the knots
    check(model.predict, X[:5] + 0.01, double=False)


@slow
@pytest.mark.parametrize("classes", [2, 3])
def test_the_gradient_of_probabilities(classes):
    X, y = classification(classes=classes)
    model = jaxbv.fit(X, y, loss="logistic")
    check(model.predict_proba, X[:5])
    with pytest.raises(ValueError, match="predict_proba"):
        jax.jit(model.predict)(X)


@slow
def test_gaps_are_filled_as_usual_and_categories_are_refused():
    X, y = regression()
    X[:10, 1] = np.nan
    model = jaxbv.fit(X, y, degree=2, missing="fill")
    check(model.predict, X[8:12])
    with pytest.raises(ValueError, match="categories"):
        jax.jit(jaxbv.fit(pd.DataFrame({"x": X[:, 0], "kind": [*"ab"] * 30}), y).predict)(X)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y, t: jaxbv.fit(X, y, lam=t),
        lambda X, y, t: jaxbv.fit(X, y, lam=[t, t]),
        lambda X, y, t: jaxbv.fit(X, y * t),
        lambda X, y, t: jaxbv.fit(X, y, sample_weight=t * np.ones(len(y))),
        lambda X, y, t: jaxbv.sweep(X, y, lams=t * np.ones(2)),
    ],
)
def test_a_fit_under_vmap_names_solve(call):
    with pytest.raises(ValueError, match=r"jaxbv\.solve"):
        jax.eval_shape(jax.vmap(lambda t: call(*regression(), t)), np.ones(2))

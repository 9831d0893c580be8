"""What must hold for any data. Shapes are fixed, so that each property compiles once."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import classification, every_cell, regression

import jaxbv

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
problems = st.builds(
    lambda make, seed: make(30, 3, seed), st.sampled_from([regression, classification]), st.integers(0, 10**6)
)
lams = st.lists(st.floats(-2, 4).map(lambda power: 10**power), min_size=3, max_size=3, unique=True)
GRID = {"degrees": [1, 2], "sizes": [7, 20], "cv": 3}


@pytest.mark.slow
@quick
@given(problems, lams, st.integers(0, 35))
def test_a_cell_equals_fit_on_its_rows(problem, lams, cell):
    X, y = problem
    result = jaxbv.sweep(X, y, lams=lams, **GRID)
    at, degree, lam, train, val = list(every_cell(result))[cell]
    model = jaxbv.fit(X[train], y[train], degree=degree, lam=lam)
    assert_allclose(
        [model.error(X[rows], y[rows]) for rows in (train, val)],
        [result.train_error[at], result.val_error[at]],
        rtol=1e-6,
    )


@pytest.mark.slow
@quick
@given(problems, lams, st.floats(-1e6, 1e6))
def test_validation_rows_change_no_theta(problem, lams, shift):
    X, y = problem
    first = jaxbv.sweep(X, y, lams=lams, keep_theta=True, **GRID)
    X, y, val = X.copy(), y.copy(), first.splits[0][1]
    X[val], y[val] = 3 * X[val] + shift, 1 - y[val]
    second = jaxbv.sweep(X, y, lams=lams, keep_theta=True, **GRID | {"cv": list(first.splits)})
    assert_array_equal(first.theta[:, :, :, 0], second.theta[:, :, :, 0])


@quick
@given(problems, lams)
def test_training_error_never_falls_as_lambda_rises(problem, lams):
    errors = jaxbv.sweep(*problem, lams=sorted(lams), **GRID).train_error
    assert (np.diff(errors, axis=1) >= -1e-7 * errors[:, 1:]).all()


@quick
@given(
    problems,
    lams,
    st.permutations(range(3)),
    st.tuples(*[st.floats(-12, 12)] * 3),
    st.tuples(*[st.floats(-1e4, 1e4)] * 3),
)
def test_column_order_units_and_origins_do_not_matter(problem, lams, order, powers, origins):
    X, y = problem
    moved = ((X + origins) * 10 ** np.array(powers) * [1, -1, 1])[:, order]
    assert_allclose(*(jaxbv.sweep(x, y, lams=lams, **GRID).val_error for x in (X, moved)), rtol=1e-6)


@pytest.mark.slow
@quick
@given(
    st.integers(0, 10**6), st.sampled_from([0, 1e-9, 1, 50, 1e4, 1e100]), st.sampled_from([0, 2, 3]), st.floats(0, 100)
)
def test_autodiff_equals_the_analytic_gradient(seed, size, classes, lam):
    rng = np.random.default_rng(seed)
    X, y = classification(30, 3, seed, classes) if classes else regression(30, 3, seed)
    y, theta = (np.eye(3)[y], rng.normal(size=(4, 3))) if classes == 3 else (y, rng.normal(size=4))
    arguments = (size * theta, X, y, lam, "logistic" if classes else "squared", rng.random(30))
    with jax.enable_x64(True):
        assert_allclose(jax.grad(jaxbv.cost)(*arguments), jaxbv.analytic_gradient(*arguments), rtol=1e-9, atol=1e-13)


@pytest.mark.slow
@quick
@given(problems, st.integers(0, 2**32))
def test_the_same_seed_gives_the_same_result(problem, seed):
    first, again, other = (jaxbv.sweep(*problem, lams=[0.1, 1, 10], seed=s, **GRID) for s in (seed, seed, seed + 1))
    assert_array_equal(first.val_error, again.val_error)
    assert not np.array_equal(first.val_error, other.val_error)

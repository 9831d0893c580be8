"""Data that gives other tools a wrong curve."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import classification, every_cell, exact_errors, regression

import jaxbv

X, Y = regression()
LABELS = classification()[1]
GRID = {"degrees": [1, 3], "lams": [0, 1], "sizes": [20, 48]}
quiet = pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")


def errors(X, y, **options):
    result = jaxbv.sweep(X, y, **GRID | options)
    return np.stack([result.train_error, result.val_error])


def test_containers_and_dtypes_do_not_matter():
    whole, y = np.round(30 * X), np.round(20 * Y).clip(-120, 120)
    index = np.random.default_rng(0).permutation(60)
    for other in (
        (whole.tolist(), y.tolist()),
        (whole.astype(np.int8), y.astype(np.int8)[:, None]),
        (whole.astype(np.float32), y.astype(np.float32)),
        (np.asfortranarray(whole).astype(object), tuple(y)),
        (jnp.asarray(whole), jnp.asarray(y)),
        (pd.DataFrame(whole, index), pd.Series(y, index)),
        (pd.DataFrame(whole).astype("Int64"), pd.DataFrame(y)),
    ):
        assert_allclose(errors(*other), errors(whole, y), rtol=1e-11)
    assert_allclose(errors(X > 0, Y), errors(1.0 * (X > 0), Y), rtol=1e-11)


@pytest.mark.slow
@pytest.mark.filterwarnings("error", "ignore:.*copies of training rows")
@pytest.mark.parametrize(("dtype", "origin"), [(np.float32, 0), (np.float64, 1e7)])
def test_a_jax_array_keeps_every_digit_in_every_function(dtype, origin):
    def answers(x):
        tuned, found = jaxbv.tune(x, Y, degree=2), jaxbv.diagnose(x, Y, test=(x, Y))
        parts = jaxbv.decompose(x, Y, degrees=[2], lams=[1], rounds=5)
        chosen = jaxbv.sweep(x, Y, degrees=[2], validation=(x, Y)).best().model
        return [tuned.val_error, found.noise, found.test_error, parts.error.item(), *chosen.predict(x)]

    x = (X + origin).astype(dtype)
    with jax.enable_x64(True):
        on_device = jnp.asarray(x)
    assert_allclose(answers(on_device), answers(x), rtol=1e-10)
    assert_allclose(jaxbv.split(on_device, Y, fractions=(0.5, 0.5), ordered=True)[0][0], x[:30], rtol=0)


@pytest.mark.parametrize(("y", "lams"), [(Y, [0, 1]), pytest.param(LABELS, [0.1, 1], marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("unit", "origin"),
    [
        ([1e-12, 1e9], 0),
        pytest.param([1e-150, 1e150], 0, marks=pytest.mark.slow),
        pytest.param([1, 3600], [2000, 1.7e9], marks=pytest.mark.slow),
    ],
)
def test_units_and_origins_do_not_matter(y, lams, unit, origin):
    x = np.round(8 * X)
    assert_allclose(errors(x * unit + origin, y, lams=lams), errors(x, y, lams=lams), rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"solver": "lbfgs"}, {"loss": "huber", "lams": [0.1, 1]}])
def test_an_offset_target_does_not_matter(options):
    y = np.round(Y * 1024) / 1024
    assert_allclose(errors(X, y + 1e9, **options), errors(X, y, **options), rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize(("y", "lams"), [(Y, [0, 1]), (LABELS, [0.1, 1])])
def test_a_constant_column_is_as_if_absent(y, lams):
    jitter = np.where(np.arange(60) % 2, 0.3, 0.1 + 0.2)
    for column in (np.full(60, 0.1), jitter):
        assert_allclose(errors(np.c_[X, column], y, lams=lams), errors(X, y, lams=lams), rtol=1e-7)
    within = np.where(np.arange(60) < 48, 0.1, 7.0)
    options = {"lams": lams, "cv": [(np.arange(48), np.arange(48, 60))]}
    assert_allclose(errors(np.c_[X, within], y, **options), errors(X, y, **options), rtol=1e-7)


@pytest.mark.slow
def test_a_constant_column_changes_no_diagnosis():
    first, second = jaxbv.diagnose(X, Y), jaxbv.diagnose(np.c_[X, np.full(60, 0.1)], Y)
    assert_allclose(
        [second.noise, second.bias2, second.recommended.val_error],
        [first.noise, first.bias2, first.recommended.val_error],
    )


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["auto", "lbfgs"])
@pytest.mark.parametrize("kind", ["duplicate columns", "duplicate rows", "two values", "more terms than rows"])
def test_singular_problems_match_high_precision(kind, solver):
    x, y = X[:16].copy(), Y[:16]
    if kind == "duplicate columns":
        x[:, 1] = 2 * x[:, 0]
    elif kind == "duplicate rows":
        x[4:] = np.tile(x[:4], (3, 1))
    elif kind == "two values":
        x[:, 1] = np.arange(16) % 3 > 0
    result = jaxbv.sweep(x, y, degrees=[3], lams=[0, 1e-12, 1], sizes=[6, 12], cv=4, solver=solver)
    assert result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        if at[3] == 0:
            found = [result.train_error[at], result.val_error[at]]
            assert_allclose(found, exact_errors(x, y, train, val, degree, lam), rtol=1e-6, atol=1e-20)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [8, 10, 12])
def test_leave_one_out_on_a_model_that_interpolates(rows):
    result = jaxbv.sweep(X[:rows], Y[:rows], degrees=[3], lams=[0], cv="loo")
    for at, degree, lam, train, val in every_cell(result):
        assert_allclose(result.val_error[at], exact_errors(X[:rows], Y[:rows], train, val, degree, lam)[1], rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"cv": 3}, {"cv": 3, "solver": "lbfgs"}, {"cv": "loo"}])
def test_a_nearly_exact_fit_keeps_its_digits(options):
    x = X[:, :1]
    y = 1000 * x[:, 0] + 1e-6 * np.random.default_rng(1).normal(size=60)
    result = jaxbv.sweep(x, y, degrees=[1, 2], lams=[0], **options)
    for at, degree, lam, train, val in every_cell(result):
        if at[3] < 3:
            assert_allclose(
                [result.train_error[at], result.val_error[at]], exact_errors(x, y, train, val, degree, lam), rtol=1e-4
            )


@pytest.mark.slow
def test_a_nearly_exact_fit_on_many_rows_leaves_the_gram_route():
    x, noise = regression(20_000, 6)[0], 1e-6 * np.random.default_rng(1).normal(size=20_000)
    grid = {"degrees": [1, 3], "lams": [0], "sizes": [8000, 16_000]}
    assert_allclose(errors(x, 1000 * x[:, 0] + noise, **grid), errors(x, noise, **grid), rtol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["all", "some", "three classes"])
def test_separated_classes_have_no_minimum(kind):
    x, y = X, (X[:, 0] > 0).astype(int)
    if kind == "some":  # a line separates only the rows where the second input is 1
        y = LABELS
        x = np.c_[X[:, 0], (y == 1) & (np.arange(60) < 20)]
    elif kind == "three classes":
        y = np.where(X[:, 0] > 0.5, 2, LABELS)
    with pytest.warns(jaxbv.ConvergenceWarning, match="no minimum exists"):
        result = jaxbv.sweep(x, y, degrees=[1], lams=[0, 1], loss="logistic")
    assert not result.converged[:, 0].any() and result.converged[:, 1].all() and result.best().lam == 1
    with pytest.warns(jaxbv.ConvergenceWarning):
        assert "no minimum exists" in jaxbv.fit(x, y, lam=0, loss="logistic").reason


@pytest.mark.parametrize("y", [Y, pytest.param(LABELS, marks=pytest.mark.slow)])
def test_weight_two_is_the_row_twice_and_zero_is_no_row(y):
    w = np.arange(60) % 3
    rows, x = np.repeat(np.arange(60), w), np.where(w[:, None] == 0, 1e200, X)
    assert_allclose(
        jaxbv.fit(x, y, degree=3, lam=2, sample_weight=w).theta,
        jaxbv.fit(X[rows], y[rows], degree=3, lam=2).theta,
        atol=1e-7,
    )

    def folds(ids):
        return [(np.flatnonzero(ids // 25 != k), np.flatnonzero(ids // 25 == k)) for k in range(3)]

    weighted = jaxbv.sweep(x, y, degrees=[3], lams=[2], cv=folds(np.arange(60)), sample_weight=w)
    repeated = jaxbv.sweep(X[rows], y[rows], degrees=[3], lams=[2], cv=folds(rows))
    assert weighted.converged.all()
    assert_allclose([weighted.mean_val, weighted.mean_train], [repeated.mean_val, repeated.mean_train], rtol=1e-7)


@pytest.mark.slow
@quiet
@pytest.mark.parametrize("y", [Y, LABELS])
def test_an_overflow_harms_no_other_cell(y):
    options = {"lams": [1], "scale": False, "sizes": None}
    result = jaxbv.sweep(X * [1e60, 1], y, degrees=[1, 8], **options)
    assert result.converged[0].all() and not result.converged[1].any() and result.best().degree == 1
    assert_allclose(result.val_error[0], jaxbv.sweep(X * [1e60, 1], y, degrees=[1], **options).val_error[0], rtol=1e-7)


@pytest.mark.slow
def test_a_constant_target():
    result = jaxbv.sweep(X, np.full(60, 0.1), **GRID)
    assert result.converged.all() and not result.val_error.any() and result.best().degree == 1
    assert_allclose(jaxbv.fit(X, np.ones(60)).predict(X), 1)
    assert jaxbv.tune(X, np.full(60, 0.1)).val_error == 0
    assert not jaxbv.decompose(X, np.full(60, 0.1), rounds=20).error.any()
    with pytest.raises(ValueError, match="constant"):
        jaxbv.diagnose(X, np.full(60, 0.1))
    with pytest.raises(ValueError, match="only one class"):
        jaxbv.fit(X, ["a"] * 60)


@pytest.mark.slow
def test_one_two_or_no_rows():
    assert_allclose(jaxbv.fit([3], [7], degree=2).predict([0, 9]), 7)
    assert_allclose(jaxbv.fit([1, 3], [10, 20]).predict([2, 5]), [15, 30])
    assert_allclose(jaxbv.sweep([1, 3], [10, 20], cv="loo").val_error, 50)
    assert jaxbv.diagnose([1, 3], [10, 20], cv="loo").verdict == "inconclusive"
    for function in (jaxbv.sweep, jaxbv.diagnose, jaxbv.tune, jaxbv.decompose, jaxbv.split, jaxbv.learning_curve):
        for rows in (0, 1, 2):
            with pytest.raises(ValueError, match="rows"):
                function(X[:rows], Y[:rows])


def test_later_changes_to_the_arrays_do_not_reach_a_result():
    x, y = X.copy(), Y.copy()
    result = jaxbv.sweep(x, y, **GRID)
    x[:], y[:] = 0, 0
    assert_allclose(result.best().model.theta, jaxbv.sweep(X, Y, **GRID).best().model.theta)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_separated_classes_converge_at_any_positive_lambda(seed):
    """The cost is so small there that its changes drown in rounding."""
    x = np.random.default_rng(seed).uniform(size=(21, 3))
    y = np.argsort(np.argsort(x[:, 0])) // 7
    assert jaxbv.sweep(x, y, degrees=[1, 2, 3], lams=np.logspace(-6, 2, 12), loss="logistic").converged.all()

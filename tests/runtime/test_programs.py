"""Which compiled program a call gets, how many are kept, and where none can run."""

import gc
import os
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose
from reference import in_new_process, regression

import jaxbv
from jaxbv.runtime import fingerprints, programs

X, Y = regression()
LARGE = 2000  # values. Newer JAX passes closed-over arrays of over 1,024 bytes as arguments
ALIGNMENT = 64  # bytes. On a CPU, JAX uses a NumPy array that starts at a multiple of this without copying it


def aligned_zeros(length):
    room = np.zeros(length + ALIGNMENT)
    return room[-room.ctypes.data % ALIGNMENT // room.itemsize :][:length]


@pytest.mark.parametrize("as_array", [np.asarray, jnp.asarray])
@pytest.mark.parametrize(
    "closing_over",
    [
        lambda table: lambda x: x * table,
        lambda table: lambda x: table,
        lambda table: jax.jit(lambda x: x * table),
        lambda table: jax.checkpoint(lambda x: x * table),
        lambda table: lambda x: lax.cond(x > 0, jax.jit(lambda: (x * table).sum()), lambda: x),
        lambda table: lambda x: lax.fori_loop(0, 3, lambda i, x: (x * table).sum(), x),
    ],
)
def test_a_fingerprint_sees_every_value_of_a_closed_over_array(closing_over, as_array):
    def fingerprint(middle):
        table = np.ones(LARGE, np.float32)
        table[LARGE // 2] = middle
        return fingerprints.fingerprint(closing_over(as_array(table)), jax.ShapeDtypeStruct((), jnp.float32))

    assert fingerprint(2) == fingerprint(2) != fingerprint(3)


def test_a_fingerprint_sees_closed_over_random_keys():
    def fingerprint(seed):
        keys = jax.random.split(jax.random.key(seed), LARGE)
        return fingerprints.fingerprint(lambda i: jax.random.key_data(keys[i]), jax.ShapeDtypeStruct((), jnp.int32))

    assert fingerprint(0) == fingerprint(0) != fingerprint(1)


def test_losses_that_differ_only_in_a_large_array_get_their_own_results():
    def cost(table):
        def loss(prediction, y):
            return (prediction[:, None] - y[:, None] - table).mean(1) ** 2 / 2

        return jaxbv.cost([0, 0, 0], X, Y, loss=loss)

    table = aligned_zeros(LARGE)
    assert_allclose(cost(table), np.mean(Y**2) / 2)
    table += 1
    assert_allclose(cost(table), np.mean((Y + 1) ** 2) / 2)
    assert_allclose(cost(np.zeros(LARGE)), np.mean(Y**2) / 2)


@pytest.mark.slow
@pytest.mark.parametrize("wrapped", [lambda function: function, jax.jit])
def test_changing_an_array_after_a_fit_changes_no_later_fit(wrapped):
    def intercept(table):
        loss = wrapped(lambda prediction, y: (prediction[:, None] - y[:, None] - table).mean(1) ** 2)
        return jaxbv.fit(X, Y, loss=loss, lam=0).intercept

    least_squares = np.linalg.lstsq(np.c_[np.ones(len(X)), X], Y)[0][0]
    table = aligned_zeros(LARGE)
    assert_allclose(intercept(table), least_squares, atol=1e-6)
    table += 1
    assert_allclose(intercept(np.zeros(LARGE)), least_squares, atol=1e-6)
    assert_allclose(intercept(table), least_squares + 1, atol=1e-6)


def network_error(projection):
    learner = jaxbv.Learner(lambda *_: jnp.zeros((1, 1)), lambda w, X: (X @ projection).sum(1, keepdims=True) @ w)
    return jaxbv.fit(X, X[:, 1], model=learner, lam=0).error(X, X[:, 1])


@pytest.mark.slow
def test_changing_an_array_after_training_changes_no_later_network():
    projection = aligned_zeros(2 * LARGE).reshape(2, LARGE)
    projection[1] = 2 / LARGE
    first = projection.copy()
    assert network_error(projection) < 1e-6
    projection *= -1
    assert network_error(first) < 1e-6


WEIGHT = 1


def weighted_loss(prediction, y):
    return WEIGHT * (prediction - y) ** 2


@pytest.mark.slow
def test_a_result_whose_loss_has_changed_says_so_and_spoils_no_other(monkeypatch):
    model = jaxbv.fit(X, Y, loss=weighted_loss, lam=0)
    sweep = jaxbv.sweep(X, Y, loss=weighted_loss, degrees=[1], lams=[0])
    mse = np.mean((model.predict(X) - Y) ** 2)
    monkeypatch.setitem(globals(), "WEIGHT", 5)
    with pytest.raises(ValueError, match="has changed since this result was made"):
        model.error(X, Y)
    with pytest.raises(ValueError, match="has changed since this result was made"):
        sweep.best().model.predict(X)
    assert_allclose(jaxbv.fit(X, Y, loss=lambda prediction, y: 1 * (prediction - y) ** 2, lam=0).error(X, Y), mse)
    monkeypatch.undo()
    assert_allclose(model.error(X, Y), mse)


@pytest.mark.slow
def test_an_unpickled_model_scores_with_its_loss_as_it_is_now(monkeypatch):
    model = jaxbv.fit(X, Y, loss=weighted_loss, lam=0)
    stored, mse = pickle.dumps(model), np.mean((model.predict(X) - Y) ** 2)
    for weight in (1, 5):
        monkeypatch.setitem(globals(), "WEIGHT", weight)
        assert_allclose(pickle.loads(stored).error(X, Y), weight * mse)


@pytest.mark.slow
def test_learners_that_differ_only_in_a_large_array_get_their_own_results():
    def error(column):
        projection = np.zeros((2, LARGE))
        projection[column] = 1 / LARGE
        return network_error(projection)

    assert error(0) > 0.3 and error(1) < 1e-6


@pytest.mark.slow
def test_jax_arrays_of_changing_shapes_leave_a_bounded_number_of_programs():
    counts = []
    for start in (2, 2 + programs.PROGRAMS_KEPT):
        for rows in range(start, start + programs.PROGRAMS_KEPT):
            jaxbv.cost(jnp.ones(2), np.ones(rows), np.ones(rows))
        gc.collect()
        counts.append(len(jax.devices()[0].client.live_executables()))
    assert counts[1] <= counts[0]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_worker_fits_before_its_parent_has_and_afterwards_only_predicts():
    code = """
        import multiprocessing, jaxbv
        x, y = [0, 1, 2], [1, 3, 5]
        def fit():
            return jaxbv.fit(x, y).coef[0]
        def predict():
            return model.predict([3])[0]
        def in_a_fork(task):
            with multiprocessing.get_context("fork").Pool(1) as pool:
                return pool.apply_async(task).get(timeout=120)
        print(round(in_a_fork(fit), 6))
        model = jaxbv.fit(x, y)
        print(round(in_a_fork(predict), 6))
        try:
            in_a_fork(fit)
        except RuntimeError as error:
            print("spawn" in str(error))
    """
    assert in_new_process(code, JAX_PLATFORMS="cpu").split() == ["2.0", "7.0", "True"]

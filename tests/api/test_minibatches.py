"""Networks as people train them: minibatches, dropout, images and learning rates."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from reference import classification, regression, sklearn_errors

import jaxbv
from jaxbv.core.cost import Design
from jaxbv.runtime import devices
from jaxbv.solvers import minibatches

LINE = jaxbv.Learner(
    lambda key, inputs, outputs, width: {"w": jnp.zeros((inputs, outputs)), "b": 0.0},
    lambda params, X: X.reshape(len(X), -1) @ params["w"] + params["b"],
)
DROPOUT = {"model": jaxbv.mlp(dropout=0.2), "steps": 40}


def over_rates(X, y):
    options = {"widths": [4], "lams": [0.1, 3], "sizes": [10, 70], "cv": [(np.arange(70), np.arange(70, 100))]}
    with pytest.warns(jaxbv.ConvergenceWarning, match="4 of 12 fits"):
        return jaxbv.sweep(X, y, rates=[0.1, 1e3, 0.001], solver=optax.sgd, batch_size=16, **options, **DROPOUT)


@pytest.fixture(scope="module")
def rates():
    X, y = regression(100)
    return X, y, over_rates(X, y)


@pytest.mark.slow
@pytest.mark.parametrize(("accelerated", "budget"), [(True, 10**9), (False, 1)])
def test_rates_are_the_same_as_an_accelerator_takes_them_and_a_cell_at_a_time(rates, accelerated, budget, monkeypatch):
    X, y, expected = rates
    monkeypatch.setattr(devices, "place", lambda *_: devices.Placement(tuple(jax.devices()[:1]), accelerated))
    monkeypatch.setattr(devices.Placement, "budget", budget)
    np.testing.assert_allclose(over_rates(X, y).val_error_by_step[[0, 2]], expected.val_error_by_step[[0, 2]], 1e-8)


@pytest.mark.parametrize("size", [1, pytest.param(0, marks=pytest.mark.slow)])  # the smaller has less than a batch
def test_a_cell_with_batches_and_dropout_equals_its_fit_beside_a_rate_that_diverges(rates, size):
    X, y, result = rates
    rows = slice(result.sizes[size])
    model = jaxbv.fit(X[rows], y[rows], width=4, lam=3, solver=optax.sgd(0.1), batch_size=16, **DROPOUT)
    assert result.val_error[0, 1, size, 0] == pytest.approx(model.error(X[70:], y[70:]), 1e-8)
    assert result.train_error[0, 1, size, 0] == pytest.approx(model.error(X[rows], y[rows]), 1e-8)
    assert result.grad_norm[0, 1, size, 0] == pytest.approx(model.grad_norm) and len(model.history) == 41
    assert result.failed.all((1, 2)).tolist() == [False, True, False]


def test_rates_are_the_first_axis(rates):
    result = pickle.loads(pickle.dumps(rates[-1]))
    assert result.rates.tolist() == [0.1, 1e3, 0.001] and result.widths.tolist() == [4] * 3
    assert (result.best().rate, result.best().width) == (0.1, 4) and "3 rate × 2 λ" in repr(result)
    assert result.to_frame()["rate"].unique().tolist() == result.rates.tolist()
    assert np.array_equal(result.val_error_by_step[0, ..., -1], result.val_error[0])
    assert [tick.get_text() for tick in result.plot().get_yticklabels()] == ["0.001", "0.1", "1000"]
    assert result.plot("rate").get_xscale() == "log"


@pytest.mark.slow
def test_the_best_rates_model_is_a_fit_at_that_rate_and_can_be_saved(rates, tmp_path):
    X, y, result = rates
    result.best().model.save(tmp_path / "net.jaxbv")
    model = jaxbv.fit(X, y, width=4, lam=result.best().lam, solver=optax.sgd(0.1), batch_size=16, **DROPOUT)
    np.testing.assert_allclose(jaxbv.load(tmp_path / "net.jaxbv").predict(X), model.predict(X), 1e-8)


def test_a_batch_draws_rows_in_proportion_to_their_weights():
    share = np.array([0, 1, 2, 0, 3, 1, 1, 0], np.float32) / 8
    design = Design(np.arange(8.0)[None], np.arange(8.0), share, 8.0)

    @jax.jit
    def draw(design):
        return jax.vmap(minibatches.sampler(design, 3))(jax.random.split(jax.random.key(0), 4000))

    batches = jax.device_get(draw(design))
    seen = np.bincount(batches.y.astype(int).ravel(), batches.share.ravel(), 8) / 4000
    np.testing.assert_allclose(seen, share, rtol=0.06)
    assert np.array_equal(batches.columns[:, 0], batches.y)


@pytest.mark.slow
def test_weights_equal_repeated_rows_and_the_seed_draws_the_batches():
    X, y = regression(100)
    w, options = np.arange(100) % 3, {"model": LINE, "lam": 5, "batch_size": 16, "steps": 2000}
    weighted, repeated = jaxbv.fit(X, y, sample_weight=w, **options), jaxbv.fit(X.repeat(w, 0), y.repeat(w), **options)
    np.testing.assert_allclose(weighted.theta, repeated.theta, 1e-8)
    assert not np.allclose(weighted.theta, jaxbv.fit(X, y, sample_weight=w, seed=1, **options).theta, 1e-6)
    ridge = sklearn_errors(X.repeat(w, 0), y.repeat(w), np.arange(w.sum()), np.arange(w.sum()), 1, 5)[0]
    assert weighted.error(X, y, w) == pytest.approx(ridge, 0.01)


@pytest.mark.slow
def test_dropout_on_all_the_rows_is_a_ridge_penalty_and_a_cell_equals_its_fit():
    """Dropping standardised inputs with chance p costs p / (1 − p) Σ w² / 2 on average: ridge at λ = m for p = ½."""

    def apply(params, X, key):
        return LINE.apply(params, X if key is None else 2 * X * jax.random.bernoulli(key, 0.5, X.shape))

    X, y = regression(200)
    options = {"model": jaxbv.Learner(LINE.init, apply, stochastic=True), "steps": 1000}
    train, val = np.arange(60), np.arange(150, 200)
    result = jaxbv.sweep(X, y, widths=[1], lams=[0], sizes=[60, 150], cv=[(np.arange(150), val)], **options)
    assert result.val_error[0, 0, 0, 0] == pytest.approx(
        jaxbv.fit(X[:60], y[:60], lam=0, **options).error(X[val], y[val])
    )
    assert result.train_error[0, 0, 0, 0] == pytest.approx(sklearn_errors(X, y, train, val, 1, 60)[0], 0.02)


@pytest.mark.slow
def test_images_reach_apply_in_their_shape_scaled_as_a_whole_and_a_batch_at_a_time(tmp_path):
    rng, shapes = np.random.default_rng(0), set()
    X = 100 + rng.normal(size=(400, 3, 4)) * np.arange(1, 5)
    y = X[:, 0, 0] + rng.normal(size=400)

    def apply(params, X):
        shapes.add(X.shape)
        return LINE.apply(params, X)

    options = {"model": jaxbv.Learner(LINE.init, apply), "batch_size": 32, "steps": 50}
    result = jaxbv.sweep(X[:300], y[:300], widths=[1], lams=[1], validation=(X[300:], y[300:]), **options)
    assert {shape[1:] for shape in shapes} == {(3, 4)} and max(shapes)[0] <= 256
    rows = result.splits[0][0]
    model = jaxbv.fit(X[rows], y[rows], lam=1, **options)
    scaled = (X - X[:300].mean()) / X[:300].std()
    expected = y[:300].mean() + y[:300].std() * apply(jax.device_get(model.params), scaled)[:, 0]
    np.testing.assert_allclose(model.predict(X), expected, 1e-10)
    assert result.val_error.item() == pytest.approx(np.mean((expected - y)[300:] ** 2) / 2, 1e-8)
    with pytest.raises(ValueError, match=r"\(rows, 3, 4\)"):
        model.predict(X.swapaxes(1, 2))

    perceptron = jaxbv.fit(X, y, model=jaxbv.mlp(), width=2, steps=5)
    perceptron.save(tmp_path / "net.jaxbv")
    assert np.array_equal(jaxbv.load(tmp_path / "net.jaxbv").predict(X), perceptron.predict(X))


@pytest.mark.slow
def test_diagnosis_of_images_with_batches_and_dropout():
    X = np.random.default_rng(0).normal(size=(120, 2, 2))
    y = X[:, 0, 0] * X[:, 1, 1]
    found = jaxbv.diagnose(X, y, model=DROPOUT["model"], width=1, lam=0.1, batch_size=32, steps=200, flexible=False)
    assert found.verdict == "high_bias" and found.remedies[0].action == "wider_model"
    assert found.recommended.model.error(X, y) < y.var() / 2 / 3


def needs_a_key(params, X, key):
    return LINE.apply(params, X) + jax.random.normal(key)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_size": 0}, "batch_size must be a whole number of at least 1"),
        ({"batch_size": 8, "model": None}, "batch_size is for model="),
        ({"rates": [0.1], "model": None}, "model="),
        ({"rates": [0.1], "solver": optax.adam(0.1)}, "function of the rate"),
        ({"solver": optax.adam}, "Call it with a rate"),
        ({"rates": [0.1], "solver": lambda rate: rate}, "must return an optax optimiser"),
        ({"rates": [0.1], "solver": lambda rate: optax.adam(float(rate))}, "as a JAX tracer"),
        ({"rates": [0.1], "widths": [2, 4]}, "one width"),
        ({"rates": [0.1, 0]}, "positive"),
        ({"model": jaxbv.Learner(LINE.init, needs_a_key, stochastic=True)}, "key=None"),
    ],
)
def test_bad_options_are_refused_before_anything_compiles(options, words, monkeypatch):
    monkeypatch.setattr("jaxbv.models.network.training._refuse_mixed_rows", pytest.fail)  # a network's first program
    with pytest.raises(ValueError, match=words):
        jaxbv.sweep(*classification(), **{"model": LINE} | options)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: jaxbv.Learner(LINE.init, LINE.apply, stochastic=True), r"apply\(params, X, key\)"),
        (lambda: jaxbv.Learner(LINE.init, needs_a_key), "stochastic=True"),
        (lambda: jaxbv.Learner(LINE.init, jax.jit(needs_a_key)), "stochastic=True"),
        (lambda: jaxbv.Learner(lambda key: 0.0, LINE.apply), "four arguments"),
        (lambda: jaxbv.mlp(dropout=1), "below 1"),
    ],
)
def test_a_learner_with_the_wrong_arguments_is_refused(make, words):
    with pytest.raises(ValueError, match=words):
        make()

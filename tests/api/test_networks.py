"""A user's own model on the grid, against ridge and a plain optax loop."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from reference import classification, every_cell, regression, sklearn_errors

import jaxbv

LINE = jaxbv.Learner(
    lambda key, inputs, outputs, width: {"w": jnp.zeros((inputs, outputs)), "b": 0.0},
    lambda params, X: X @ params["w"] + params["b"],
)
NET = {"model": jaxbv.mlp(), "steps": 200}


def test_a_linear_learner_gives_ridges_errors_whatever_the_units_of_y():
    X, y = regression()
    y = 1e4 * y + 1e6
    result = jaxbv.sweep(X, y, model=LINE, widths=[1], lams=[20, 0.1], sizes=[20, 40], cv=3)
    for at, _, lam, train, val in every_cell(result):
        errors = [result.train_error[at], result.val_error[at]]
        np.testing.assert_allclose(errors, sklearn_errors(X, y, train, val, 1, lam), rtol=1e-6)
    assert result.converged.all()


def test_a_fit_that_diverges_is_marked_and_harms_no_other():
    X, y = regression()
    with pytest.warns(jaxbv.ConvergenceWarning, match="3 of 6 fits.*diverged"):
        result = jaxbv.lambda_curve(X, y, model=LINE, lams=[1, 1e4], cv=3, solver=optax.sgd(0.5), steps=100)
    assert (result.status[0, 1] == jaxbv.Status.DIVERGED).all() and result.best().lam == 1
    assert result.val_error[0, 0, 0, 0] == pytest.approx(sklearn_errors(X, y, *result.splits[0], 1, 1)[1])


@pytest.mark.slow
def test_training_is_a_plain_optax_loop_on_the_penalised_leaves():
    X, y = classification(classes=3)
    start = {"hidden": np.linspace(-1, 1, 8).reshape(2, 4), "out": np.linspace(1, -1, 12).reshape(4, 3)}

    def apply(params, X):
        return jnp.tanh(X @ params["hidden"]) @ params["out"]

    learner = jaxbv.Learner(lambda *_: start, apply, penalised={"hidden": False, "out": True})
    model = jaxbv.fit(X, y, model=learner, lam=5, loss="logistic", solver=optax.sgd(0.3), steps=10)
    inputs = (X - X.mean(0)) / X.std(0)

    def cost(params):
        losses = optax.softmax_cross_entropy_with_integer_labels(apply(params, inputs), y)
        return losses.mean() + 5 * jnp.sum(params["out"] ** 2) / (2 * len(y))

    with jax.enable_x64(True):
        params, gradient = start, jax.jit(jax.value_and_grad(cost))
        for _ in range(10):
            params = jax.tree.map(lambda p, g: p - 0.3 * np.asarray(g), params, gradient(params)[1])
        value, slope = jax.device_get(gradient(params))
    np.testing.assert_allclose(model.params["hidden"], params["hidden"], rtol=1e-10)
    assert np.array_equal(model.predict(X), (np.tanh(inputs @ params["hidden"]) @ params["out"]).argmax(1))
    assert model.history.cost[-1] == pytest.approx(value) and len(model.history) == 11
    assert model.grad_norm == pytest.approx(np.sqrt(sum(np.sum(leaf**2) for leaf in slope.values())))
    assert not model.converged and "stopped after 10 steps" in repr(model)


@pytest.mark.filterwarnings("error::jaxbv.ConvergenceWarning")
def test_a_stopped_network_is_eligible_equals_its_fit_and_keeps_its_errors_by_step(tmp_path):
    X, y = regression()
    train, val = np.arange(40), np.arange(40, 60)
    result = jaxbv.sweep(X, y, widths=[8], lams=[0.1, 100], cv=[(train, val)], seed=3, **NET)
    assert not result.converged[0, 0].any() and (result.best().width, result.best().lam) == (8, 0.1)
    model = jaxbv.fit(X[train], y[train], width=8, lam=0.1, seed=3, **NET)
    assert result.val_error[0, 0, 0, 0] == pytest.approx(model.error(X[val], y[val]), 1e-6)
    assert result.steps[0] == 0 and result.steps[-1] == 200 and "gradient norm" in repr(result)
    assert np.array_equal(result.val_error_by_step[..., -1], result.val_error)
    np.testing.assert_allclose(result.plot("step").lines[0].get_ydata(), result.train_error_by_step[0, 0, 0, 0, 1:])

    repeated = jaxbv.sweep(X, y, widths=[8], lams=[0.1, 100], cv=[(train, val)], seed=3, repeats=2, **NET)
    first, second = repeated.val_error_by_step[0, 0, 0, :, 0]
    assert first == pytest.approx(result.val_error_by_step[0, 0, 0, 0, 0]) and abs(second / first - 1) > 0.01

    model.save(tmp_path / "net.jaxbv")
    assert np.array_equal(jaxbv.load(tmp_path / "net.jaxbv").predict(X), model.predict(X))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.slow
@pytest.mark.parametrize("known", ["ac", "acd", "c"])  # two values have one indicator
@pytest.mark.filterwarnings("ignore:.*categor")
def test_a_cell_equals_fit_when_its_fold_lacks_a_category(known):
    X, y = regression()
    frame = pd.DataFrame({"kind": [*(known * 40)[:40], *"abcd" * 5], "x": X[:, 0]})
    train, val = np.arange(40), np.arange(40, 60)
    result = jaxbv.sweep(frame, y, widths=[4], lams=[0.1], cv=[(train, val)], **NET)
    model = jaxbv.fit(frame[:40], y[:40], width=4, lam=0.1, **NET)
    assert result.val_error.item() == pytest.approx(model.error(frame[40:], y[40:]), 1e-6)

    with_all_categories = frame.astype({"kind": "category"})
    same = jaxbv.fit(with_all_categories[:40], y[:40], width=4, lam=0.1, **NET)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(same)).predict(frame[:40]), model.predict(frame[:40]), 1e-6)
    assert jax.tree.map(np.shape, same.params) == jax.tree.map(np.shape, model.params)


@pytest.mark.slow
def test_a_cell_equals_fit_when_its_fold_has_no_gap():
    X, y = regression()
    X[45:55, 0] = np.nan
    options = {"missing": "fill", **NET}
    result = jaxbv.sweep(X, y, widths=[4], lams=[0.1], cv=[(np.arange(40), np.arange(40, 60))], **options)
    model = jaxbv.fit(X[:40], y[:40], width=4, lam=0.1, **options)
    assert result.val_error.item() == pytest.approx(model.error(X[40:], y[40:]), 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    "layer", [lambda X: (X - X.mean(1, keepdims=True)) / X.std(1, keepdims=True), lambda X: X.astype(jnp.float32)]
)
def test_an_apply_that_treats_each_row_by_itself_is_taken(layer):
    learner = jaxbv.Learner(LINE.init, lambda params, X: LINE.apply(params, jnp.nan_to_num(layer(X))))
    assert len(jaxbv.fit(*regression(), model=learner, steps=1).history) == 2


def mixing(layer):
    return {"model": jaxbv.Learner(LINE.init, lambda params, X: layer(X @ params["w"]) + params["b"])}


@pytest.mark.slow
def test_an_equinox_model_trains_and_pickles_but_is_no_file_without_code(tmp_path):
    eqx = pytest.importorskip("equinox")
    X, y = regression()
    net = jaxbv.Learner(
        lambda key, inputs, outputs, width: eqx.nn.MLP(inputs, outputs, width, depth=1, key=key),
        lambda module, X: jax.vmap(module)(X),
    )
    model = jaxbv.fit(X, y, model=net, width=8, lam=0.1, steps=200)
    assert model.error(X, y) < sklearn_errors(X, y, np.arange(60), np.arange(60), 1, 0)[0] / 3
    assert isinstance(model.params, eqx.nn.MLP) and "<img" in model._repr_html_()
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="Pickle it"):
        model.save(tmp_path / "net.jaxbv")


def test_diagnosis_of_a_narrow_network():
    X, y = regression(120, 5, noise=0.1)
    narrow = jaxbv.diagnose(X, y, width=1, lam=0.1, flexible=False, **NET)
    assert narrow.verdict == "high_bias" and narrow.remedies[0].action == "wider_model"
    assert narrow.recommended.width == 16 and "width 16" in repr(pickle.loads(pickle.dumps(narrow)))
    assert all(remedy.gain is not None for remedy in narrow.remedies[:-2])  # but for more features and other families
    # The true noise is 0.1² / 2. The floor cannot lie below it, and is at most the error of the wider network.
    assert 0.1**2 / 2 * 0.8 < narrow.noise <= narrow.recommended.val_error < narrow.bias2 / 2


@pytest.mark.slow
def test_diagnosis_of_a_network_that_fits_noise():
    X, y = regression(70, 5, noise=3)
    loose = jaxbv.diagnose(X, y, width=4, lam=0.01, flexible=False, **NET)
    gains = {remedy.action: remedy.gain for remedy in loose.remedies}
    assert loose.verdict == "high_variance" and min(gains["fewer_steps"], gains["higher_lam"]) > 0


@pytest.mark.slow
def test_a_linear_learners_variance_is_that_of_least_squares(monkeypatch):
    monkeypatch.setattr("jaxbv.api.decomposition.noise_of", lambda case: 0.5)  # its search would take most of the time
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 20))
    y = X[:, 0] + rng.normal(size=200)
    parts = jaxbv.decompose(X, y, model=LINE, widths=[1], lams=[0], steps=200, rounds=20)
    noise = np.linalg.lstsq(np.c_[X, np.ones(200)], y)[1].item() / (200 - 21) / 2
    assert parts.variance.item() == pytest.approx(noise * 21 / (160 - 22), rel=0.25)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "mlp"}, "jaxbv.Learner"),
        ({"model": LINE, "degree": 2}, "width"),
        ({"model": LINE, "l1_ratio": 1}, "no terms"),
        ({"model": LINE, "solver": "lbfgs"}, "optax"),
        ({"width": 3}, "model="),
        ({"model": jaxbv.Learner(LINE.init, lambda params, X: X)}, r"\(rows, outputs\)"),
        ({"model": jaxbv.Learner(LINE.init, LINE.apply, penalised=[True])}, "pytree of booleans"),
        ({"model": jaxbv.Learner(lambda *_: jnp.arange(2), LINE.apply)}, "float arrays"),
        (mixing(lambda h: (h - h.mean(0)) / jnp.sqrt(h.var(0) + 1e-5)), "each row on its own"),
        pytest.param(mixing(lambda h: jnp.cumsum(h, 0)), "each row on its own", marks=pytest.mark.slow),
        pytest.param(mixing(lambda h: h / len(h)), "each row on its own", marks=pytest.mark.slow),
    ],
)
def test_a_wrong_model_is_refused(options, words):
    with pytest.raises(ValueError, match=words):
        jaxbv.fit(*regression(), **options)


@pytest.mark.slow
def test_a_polynomial_can_beat_a_network():
    X = np.random.default_rng(0).normal(size=(80, 3))
    found = jaxbv.diagnose(X, X[:, 0] * X[:, 2], model=jaxbv.mlp(), width=2, steps=20, cv=2)
    assert (found.winner.family, found.winner.degree) == ("polynomial", 2)
    np.testing.assert_allclose(found.winner.model.predict(2 * X), 4 * X[:, 0] * X[:, 2], atol=1e-6)

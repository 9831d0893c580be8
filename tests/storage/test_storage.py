"""What is stored opens whole. The files in stored/ are never written again: a later format adds one of its own."""

import copyreg
import io
import pickle
from dataclasses import asdict, replace
from operator import attrgetter

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_equal
from reference import regression

import jaxbv

STORED = ROOT / "tests" / "stored"
X, Y = regression()
FRAME = pd.DataFrame({"size": X[:, 0], "town": ["Ayr", "Bath", "Cork"] * 20, "new": ["no", "yes"] * 30})


@pytest.mark.parametrize("loss", ["squared", "poisson", jaxbv.huber(0.3), lambda p, y: (p - y) ** 2])
def test_models_pickle(loss):
    model = jaxbv.fit(FRAME, np.abs(Y), degree=2, loss=loss)
    again = pickle.loads(pickle.dumps(model))
    assert repr(again) == repr(model)
    assert_allclose(again.predict(FRAME), model.predict(FRAME), rtol=0)


def test_what_format_1_stored_still_opens():
    stored = pickle.loads((STORED / "format-1.pickle").read_bytes())
    for name, (model, rows, predictions) in stored["models"].items():
        expected = predictions if isinstance(predictions[0], str) else pytest.approx(predictions, rel=1e-12)
        assert list(model.predict(rows)) == expected, name
    estimator = stored["models"]["estimator"][0]
    assert estimator.sweep_.best().lam == estimator.lam_ and stored["diagnosis"].verdict == "high_bias"
    assert stored["tuning"].model.converged and stored["decomposition"].to_frame()["error"].idxmin() == 1


def assert_same(found, expected, what):
    if isinstance(expected, dict):
        assert list(found) == list(expected), what
        for key in expected:
            assert_same(found[key], expected[key], f"{what} {key}")
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-10, atol=1e-13, err_msg=what)
    else:
        assert_equal(found, expected, err_msg=what)


@pytest.fixture(scope="module")
def full():
    """Pickled results of every kind, beside the plain values that they gave when they were stored."""
    stored = pickle.loads((STORED / "format-1-full.pickle").read_bytes())
    return stored | {"results": pickle.loads(stored["results"])}


def test_stored_results_keep_their_values(full):
    for name, values in full["values"].items():
        for attribute, expected in values.items():
            assert_same(attrgetter(attribute)(full["results"][name]), expected, f"{name}: {attribute}")
    for name, splits in full["splits"].items():
        assert_equal(list(full["results"][name].splits), splits)
    for name, remedies in full["remedies"].items():
        assert [asdict(remedy) for remedy in full["results"][name].remedies] == remedies


def test_stored_results_still_work(full, tmp_path):
    results = full["results"]
    assert all(map(repr, results.values()))
    for name, (degree, lam, theta) in full["best"].items():
        best = results[name].best()
        assert (best.degree, best.lam) == (degree, lam)
        if name == "time":  # refitted in float32, so to a few roundings of the largest coefficient
            assert np.abs(best.model.theta - theta).max() < 8 * np.finfo(np.float32).eps * np.abs(theta).max()
        else:
            assert_allclose(best.model.theta, theta, rtol=1e-6, atol=1e-9)
    for name, (rows, expected) in full["predictions"].items():
        assert_same(results[name].predict(pd.DataFrame(rows) if isinstance(rows, dict) else rows), expected, name)
    for name, forecasts in full["forecasts"].items():
        for model, expected in zip((results[name], results[name].recommended), forecasts, strict=True):
            assert_same(asdict(model.forecast(500)), expected, name)
    assert results["class metrics"].best(metric="auc").degree == 2
    assert results["unprinted diagnosis"].verdict == "high_variance"
    results["diagnosis"].to_html(tmp_path / "report.html")
    assert results["diagnosis"].remedies[0].title in (tmp_path / "report.html").read_text()


def test_what_format_2_stored_still_opens(tmp_path):
    stored = pickle.loads((STORED / "format-2.pickle").read_bytes())
    for name, own in stored["models"].items():
        (tmp_path / name).write_bytes(own["file"])
        for model in (jaxbv.load(tmp_path / name), pickle.loads(own["pickle"])):
            assert_same(model.decision_function(pd.DataFrame(stored["rows"])), own["linear"], name)
    for name, own in stored["results"].items():
        result = pickle.loads(own["pickle"])
        assert repr(result)
        for attribute, expected in own["values"].items():
            assert_same(attrgetter(attribute)(result), expected, f"{name}: {attribute}")


class OnlyPlainValues(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or (module, name) == ("jaxbv.results.storage", "restore")
        return super().find_class(module, name)


def test_every_result_reduces_to_one_function_and_plain_values(full):
    for name, result in full["results"].items():
        if name not in ("status", "loss"):  # those are settings, not results
            again = OnlyPlainValues(io.BytesIO(pickle.dumps(result))).load()
            assert type(again) is type(result) and repr(again) == repr(result)
            for attribute, expected in full["values"][name].items():
                assert_same(attrgetter(attribute)(again), expected, f"{name}: {attribute}")


def test_a_newer_format_is_refused():
    restore, (kind, version, values) = copyreg.dispatch_table[jaxbv.Model](jaxbv.fit(X, Y))
    assert (kind, version) == ("model", 2)
    with pytest.raises(ValueError, match="newer jaxbv"):
        restore(kind, version + 1, values)


@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"solver": optax.sgd(0.3), "steps": 200},
        {"loss": lambda p, y: (p - y) ** 2},
        {"metrics": {"worst": lambda y, p: np.abs(y - p).max()}},
    ],
)
def test_a_sweep_with_the_users_own_functions_pickles(options, monkeypatch):
    result = jaxbv.sweep(X, Y, degrees=[1], lams=[1], **options)
    stored = pickle.dumps(result)
    assert pickle.loads(stored).best().model.error(X, Y) == result.best().model.error(X, Y)
    monkeypatch.setattr("jaxbv.results.functions.PYTHON", "4.0")  # whose code this would not be
    assert repr(pickle.loads(stored)) == repr(result)


@pytest.mark.parametrize(
    ("y", "loss"),
    [
        (Y, "squared"),
        (np.abs(Y), "poisson"),
        (Y, "huber"),
        (Y > 0, "auto"),
        (np.array(["a", "b", "b", "c"] * 15), "auto"),
    ],
)
def test_a_saved_model_loads_equal(tmp_path, y, loss):
    model = jaxbv.fit(FRAME, y, degree=2, loss=loss)
    model.save(tmp_path / "model")
    again = jaxbv.load(tmp_path / "model")
    assert repr(again) == repr(model) and again.error(FRAME, y) == model.error(FRAME, y)
    assert_equal(again.predict(FRAME), model.predict(FRAME))


def test_a_models_file_holds_no_code(tmp_path):
    gamma = jaxbv.Loss(lambda p, y: y * jnp.exp(-p) + p, inverse_link=jnp.exp)
    model = jaxbv.fit(X, np.exp(Y), loss=gamma)
    model.save(tmp_path / "model")
    assert_equal(jaxbv.load(tmp_path / "model").predict(X), model.predict(X))
    with pytest.raises(ValueError, match="could not be stored"):
        jaxbv.load(tmp_path / "model").error(X, Y)
    with pytest.raises(ValueError, match="inverse link is code"):
        jaxbv.fit(X, np.exp(Y), loss=replace(gamma, inverse_link=lambda p: jnp.exp(p), key=None)).save(tmp_path / "no")


def test_a_damaged_or_newer_file_gets_a_clear_error(tmp_path, monkeypatch):
    model, path = jaxbv.fit(X, Y), tmp_path / "model"
    model.save(path)
    whole = path.read_bytes()
    at = whole.index(model.theta.tobytes())
    for damaged in (b"", whole[: len(whole) // 2], whole[:at] + b"damage" + whole[at + 6 :], pickle.dumps(model)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="is damaged"):
            jaxbv.load(path)
    with monkeypatch.context() as later:
        later.setattr("jaxbv.results.storage.FORMAT", 3)
        model.save(path)
    with pytest.raises(ValueError, match="newer jaxbv"):
        jaxbv.load(path)

"""What is pickled or saved now opens whole, and a file that is no model is refused."""

import copyreg
import dataclasses
import gc
import json
import pickle
import tracemalloc
import zipfile
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_equal
from reference import regression

import jaxbv
from jaxbv.grid.predictor import HostPredictor
from jaxbv.models.trees.fitting import TreeData, fit_trees
from jaxbv.results.storage.codecs import Record

X, Y = regression()
WIDE, _ = regression(inputs=8)  # so that a spline's knots, each a value of some row, make up no row by chance
FRAME = pd.DataFrame({"size": X[:, 0], "town": ["Ayr", "Bath", "Cork"] * 20, "new": ["no", "yes"] * 30})


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize("loss", ["squared", slow("poisson"), slow(jaxbv.huber(0.3)), slow(lambda p, y: (p - y) ** 2)])
def test_models_pickle(loss):
    model = jaxbv.fit(FRAME, np.abs(Y), degree=2, loss=loss)
    again = pickle.loads(pickle.dumps(model))
    assert repr(again) == repr(model)
    assert_allclose(again.predict(FRAME), model.predict(FRAME), rtol=0)


def test_a_newer_format_is_refused():
    restore, (kind, version, values) = copyreg.dispatch_table[jaxbv.Model](jaxbv.fit(X, Y))
    assert (kind, version) == ("model", 4)
    with pytest.raises(ValueError, match="newer jaxbv"):
        restore(kind, version + 1, values)


@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"solver": optax.sgd(0.3), "steps": 200},
        slow({"loss": lambda p, y: (p - y) ** 2}),
        slow({"metrics": {"worst": lambda y, p: np.abs(y - p).max()}}),
    ],
)
def test_a_sweep_with_the_users_own_functions_pickles(options, monkeypatch):
    result = jaxbv.sweep(X, Y, degrees=[1], lams=[1], **options)
    stored = pickle.dumps(result)
    assert pickle.loads(stored).best().model.error(X, Y) == result.best().model.error(X, Y)
    monkeypatch.setattr("jaxbv.results.storage.functions.PYTHON", "4.0")  # whose code this would not be
    assert repr(pickle.loads(stored)) == repr(result)


@pytest.mark.parametrize(
    ("y", "loss"),
    [
        (Y, "squared"),
        slow(np.abs(Y), "poisson"),
        slow(Y, "huber"),
        slow(Y > 0, "auto"),
        slow(np.array(["a", "b", "b", "c"] * 15), "auto"),
    ],
)
def test_a_saved_model_loads_equal(tmp_path, y, loss):
    model = jaxbv.fit(FRAME, y, degree=2, loss=loss)
    model.save(tmp_path / "model")
    again = jaxbv.load(tmp_path / "model")
    assert repr(again) == repr(model) and again.error(FRAME, y) == model.error(FRAME, y)
    assert_equal(again.predict(FRAME), model.predict(FRAME))


@pytest.mark.slow
def test_a_models_file_holds_no_code(tmp_path):
    gamma = jaxbv.Loss(lambda p, y: y * jnp.exp(-p) + p, inverse_link=jnp.exp)
    model = jaxbv.fit(X, np.exp(Y), loss=gamma)
    model.save(tmp_path / "model")
    assert_equal(jaxbv.load(tmp_path / "model").predict(X), model.predict(X))
    assert jaxbv.load(tmp_path / "model").plot(X, np.exp(Y)).lines  # which needs no loss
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
        later.setattr("jaxbv.results.model_file.FORMAT", 5)
        model.save(path)
    with pytest.raises(ValueError, match="newer jaxbv"):
        jaxbv.load(path)


def test_the_format_has_a_place_for_every_field():
    settled_elsewhere = {
        "Fitting": {"loss", "sample_weight"},
        "Predictor": {"builder"},
        "Rules": {"places"},
    }  # in the target, rows, family and job
    records = [found for found in gc.get_objects() if type(found) is Record and found.cls.__name__ != "Splits"]
    assert jaxbv.Sweep in [record.cls for record in records]
    for record in records:
        cls, stored = record.cls, {field.attribute for field in record.fields.values()}
        fields = set(cls._fields) if issubclass(cls, tuple) else {field.name for field in dataclasses.fields(cls)}
        assert fields - stored == settled_elsewhere.get(cls.__name__, set()), cls
        assert all(hasattr(cls, name) or name in cls.__annotations__ for name in stored - fields), cls


@pytest.mark.parametrize(
    "options",
    [
        {},
        slow({"degree": 2, "lam": 1, "l1_ratio": 1.0}),
        slow({"family": "spline"}),
        slow({"family": "kernel"}),
        slow({"model": jaxbv.mlp(), "width": 3, "steps": 5}),
    ],
)
def test_no_array_of_a_saved_model_holds_a_training_row(tmp_path, options):
    assert not arrays_with_a_row(jaxbv.fit(WIDE, Y, **options), tmp_path / "model")


@pytest.mark.parametrize("held", [lambda x: x, np.transpose, lambda x: x[7], lambda x: x.T[:, 7:8]])
@pytest.mark.parametrize("is_moved", [False, True])
def test_that_check_finds_a_row_in_any_shape(tmp_path, held, is_moved):
    model = jaxbv.fit(WIDE, Y)
    leaky = replace(model, theta=held(WIDE - is_moved * model.predictor.origin))
    assert len(arrays_with_a_row(leaky, tmp_path / "model")) == 1


def arrays_with_a_row(model, path):
    """Those of its file that have all the values of some row, as they were or from the model's origin."""
    model.save(path)
    rows = np.concatenate([WIDE, WIDE - model.predictor.origin])[..., None]
    with np.load(path) as arrays:
        return [name for name in arrays if np.isclose(rows, arrays[name].ravel(), 1e-12, 0).any(-1).all(-1).any()]


def peak_bytes_of_refusal(path, cause):
    jaxbv.load  # noqa: B018  Importing it takes memory too.
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=cause):
            jaxbv.load(path)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("size", "cause"), [(10**9 + 1, "past the limit of 1 GB"), (10**8, "no model")])
def test_a_large_file_is_refused_unread(tmp_path, size, cause):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(size)
    assert peak_bytes_of_refusal(tmp_path / "large", cause) < 10**6


def test_a_file_that_unpacks_past_the_limit_or_holds_other_arrays_is_refused_unread(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    np.savez_compressed(path, zeros=np.zeros(10**6))
    assert peak_bytes_of_refusal(path, "no model") < 10**6
    jaxbv.fit(X, Y).save(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("array99.npy", bytes(10**7))
    monkeypatch.setattr("jaxbv.results.model_file.MOST_BYTES", 10**6)
    assert peak_bytes_of_refusal(path, "unpacks to 10,0.*past the limit") < 10**6
    with pytest.raises(ValueError, match="not a file"):
        jaxbv.load(tmp_path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("The file's code ran.",)


def test_a_file_of_format_2_cannot_bring_a_pickled_function(tmp_path):
    function = {"kind": "function", "packed": [{"array": "code"}, None]}
    contents = json.dumps({"format": 2, "model": {"kind": "model", "values": {"target": function}}}).encode()
    arrays = {"contents": contents, "code": pickle.dumps(Trap())}
    np.savez(tmp_path / "model", **{name: np.frombuffer(raw, np.uint8) for name, raw in arrays.items()})
    with pytest.raises(ValueError, match="is damaged"):
        jaxbv.load(tmp_path / "model.npz")


@pytest.mark.slow
def test_trees_are_saved_as_arrays(tmp_path):
    trees, line = fit_trees(TreeData(X, Y, np.ones(len(Y)), (0, 0)), np.arange(len(Y)) % 5 == 0), jaxbv.fit(X, Y)
    replace(line, predictor=HostPredictor(trees)).save(tmp_path / "model")
    assert_equal(jaxbv.load(tmp_path / "model").predict(X), trees(X))

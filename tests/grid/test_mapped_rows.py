"""Memory-mapped rows and terms that are read in blocks, against NumPy, scikit-learn and the same rows in memory."""

import json
import pickle
import socket
import tracemalloc

import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import finish, start_python
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import jaxbv
from jaxbv.data import mapped
from jaxbv.grid.linear import by_blocks
from jaxbv.sklearn import PolynomialRidgeCV

ROWS, INPUTS, BLOCK_VALUES = 900, 4, 1024
slow = pytest.mark.slow


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_VALUES", BLOCK_VALUES)


@pytest.fixture
def on_disk(tmp_path, small_blocks):
    def write(X, name="X.npy"):
        np.save(tmp_path / name, X)
        return np.load(tmp_path / name, mmap_mode="r")

    return write


def table(rows=ROWS, inputs=INPUTS):
    """Far from zero, where a sum in float32 would show."""
    rng = np.random.default_rng(0)
    z = rng.normal(size=(rows, inputs))
    return (100 + z * np.arange(1, inputs + 1)).astype(np.float32), z[:, 0] + z[:, 1] * z[:, 2] + rng.normal(size=rows)


def weights():
    return np.random.default_rng(1).integers(0, 3, ROWS).astype(float)


def three_classes(y):
    return np.digitize(y, [-0.7, 0.7])


def same_sweep(X, on_disk, y, rtol=1e-8, **options):
    found, expected = (jaxbv.sweep(rows, y, **options) for rows in (on_disk(X), X))
    assert_array_equal(found.status, expected.status)
    for name in ("train_error", "val_error", "se", "target_val_error", "target_correlation", "theta"):
        if getattr(expected, name) is not None:
            assert_allclose(getattr(found, name), getattr(expected, name), rtol=rtol, atol=rtol, err_msg=name)
    for name, scores in expected.scores.items():
        assert_allclose(found.scores[name], scores, rtol=rtol)
    return found


def test_ridge_equals_scikit_learns(on_disk):
    (X, y), w = table(), weights()
    result = jaxbv.sweep(on_disk(X), y, degrees=[1], lams=[30], cv=3, sample_weight=w)

    def peer(rows):
        scaled = StandardScaler().fit(X[rows].astype(float), sample_weight=w[rows]).transform(X.astype(float))
        return Ridge(30).fit(scaled[rows], y[rows], w[rows]).predict(scaled)

    expected = [np.average((peer(train) - y)[val] ** 2, weights=w[val]) / 2 for train, val in result.splits]
    assert_allclose(result.val_error.ravel(), expected, rtol=1e-10)
    model = pickle.loads(pickle.dumps(result)).best().model
    assert model.converged
    assert_allclose(model.predict(on_disk(X, "new.npy")), peer(np.arange(ROWS)), atol=1e-9)


@slow
@pytest.mark.parametrize(
    ("options", "route"),
    [
        ({"degrees": [1, 2], "sizes": [300, 600], "metrics": ["mae"], "sample_weight": weights()}, "gram"),
        ({"degrees": [1, 2], "scale": False, "metrics": ["mae"], "rtol": 1e-6}, "blocks"),
        ({"degrees": [2], "sizes": [1, 9, 600], "penalty_factor": [0, 1, 2, 3], "lams": [1, 10]}, "blocks"),
    ],
)
def test_polynomial_ridge_is_as_in_memory(on_disk, options, route):
    X, y = table()
    assert route in same_sweep(X, on_disk, y, **{"lams": [0, 1], "cv": 3, "keep_theta": True} | options).routes


@slow
def test_dependent_and_constant_columns_get_the_least_norm(on_disk):
    X, y = table()
    X = X.astype(float) - 100
    nearly = X[:, 2] + 1e-6 * np.random.default_rng(2).normal(size=ROWS)
    X = np.column_stack([X, X[:, 0] - X[:, 1], nearly, np.where(y > 0, 0.1 + 0.2, 0.3)])
    options = {"degrees": [1], "lams": [0, 1], "keep_theta": True, "validation": (on_disk(X[:400], "v.npy"), y[:400])}
    assert same_sweep(X[400:], on_disk, y[400:], rtol=1e-6, **options).routes == ("blocks",)


@slow
def test_many_targets_are_as_in_memory(on_disk):
    X, y = table()
    Y = np.column_stack([y, 1e6 + X[:, 3] - y, np.full(ROWS, 2.5)])
    options = {"degrees": [1, 2], "lams": [0, 10], "cv": 3, "sample_weight": weights(), "keep_theta": True}
    found = same_sweep(X, on_disk, Y, metrics=["r2", "correlation"], **options)
    assert found.routes == ("blocks",)
    best = found.best(per_target=True)
    assert_allclose(best.model.predict(X), jaxbv.fit(X, Y, degree=2, lam=best.lam, sample_weight=weights()).predict(X))


@slow
@pytest.mark.parametrize(("label", "options"), [(three_classes, {"degrees": [1, 2]}), (np.sign, {"scale": False})])
def test_classes_are_as_in_memory(on_disk, label, options):
    X, y = table()
    options = {"degrees": [1], "lams": np.geomspace(0.01, 100, 9), "sample_weight": weights(), "cv": 2} | options
    found = same_sweep(X, on_disk, label(y), rtol=1e-5, loss="logistic", metrics=["auc"], **options)
    assert found.routes == ("blocks",) and found.converged.all()


@pytest.mark.slow
def test_terms_too_many_to_hold_are_made_in_blocks(monkeypatch, small_blocks):
    monkeypatch.setattr(by_blocks, "MOST_HELD", ROWS * INPUTS)
    monkeypatch.setattr("jaxbv.grid.linear.by_rows.fit", None)
    X, y = table()
    model = jaxbv.fit(X, y > 0, degree=2, lam=1)
    terms = StandardScaler().fit_transform(
        PolynomialFeatures(2, include_bias=False).fit_transform(X - X.mean(0, float))
    )
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(terms, y > 0)
    assert model.converged and model.history.cost[0] == pytest.approx(np.log(2))
    assert_allclose(model.predict_proba(X), peer.predict_proba(terms), atol=1e-6)


@pytest.mark.parametrize(("value", "problem"), [(np.nan, r"a missing value \(NaN\)"), (-np.inf, "an infinite value")])
def test_a_bad_value_is_named_by_its_row(on_disk, value, problem):
    X, y = table()
    good = on_disk(X, "good.npy")
    X[811, 2] = value
    with pytest.raises(ValueError, match=f"^X's column 'x2' has {problem} in row 811 "):
        jaxbv.sweep(on_disk(X), y)
    with pytest.raises(ValueError, match=f"^validation X's column 'x2' has {problem} in row 811 "):
        jaxbv.sweep(good, y, validation=(on_disk(X), y))


@slow
def test_an_estimator_leaves_the_rows_in_their_file(on_disk):
    X, y = table()
    found, expected = (PolynomialRidgeCV(degrees=[1], lams=[30], cv=3).fit(rows, y) for rows in (on_disk(X), X))
    assert isinstance(found.sweep_.problem.data.source, mapped.MappedRows)
    assert_allclose(found.predict(on_disk(X, "new.npy")), expected.predict(X), atol=1e-9)


def test_copies_share_a_fold(on_disk):
    X, y = table(ROWS // 2, 9)
    problem = jaxbv.data.problem.Problem.of(
        on_disk(np.tile(X, (2, 1))), np.tile(y > 0, 2), jaxbv.inputs.options.Fitting(), holding="file"
    )
    assert_array_equal(jaxbv.grid.folds.with_units(problem, None, True).data.copies, np.tile(np.arange(len(X)), 2))


@pytest.mark.parametrize("options", [{"solver": optax.sgd(1)}, {"lam": 0}])
def test_what_must_be_held_whole_keeps_its_limit(on_disk, monkeypatch, options):
    monkeypatch.setattr("jaxbv.data.limits.VALUES", ROWS)
    X, y = table(7000)
    with pytest.raises(ValueError, match="X would hold 28,000 numbers.*are read in blocks"):
        jaxbv.fit(on_disk(X), y > 0, **options)


@slow
def test_a_file_is_never_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "BLOCK_VALUES", 2**17)
    X, y = table(40_000, 128)
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")

    def work():
        jaxbv.sweep(X, y, degrees=[1], lams=[1], cv=2, metrics=["mae"]).best().model.predict(X)
        jaxbv.fit(X, np.column_stack([y, -y]), lam=1)
        jaxbv.fit(X, y > 0, lam=1e7).error(X, y > 0)

    work()  # compiling takes memory too
    tracemalloc.start()
    try:
        work()
        assert tracemalloc.get_traced_memory()[1] < X.nbytes * 0.6
    finally:
        tracemalloc.stop()


SHARED = """
import json, sys
import jax, numpy as np

process, port, folder = sys.argv[1:]
address = f"127.0.0.1:{port}"
jax.distributed.initialize(
    address, 2, int(process), coordinator_bind_address=address, cluster_detection_method="deactivate"
)
import jaxbv
from jaxbv.data import mapped

X, y = np.load(f"{folder}/X.npy", mmap_mode="r"), np.load(f"{folder}/y.npy")
mapped.BLOCK_VALUES = 2**14
was_read, read = np.zeros(len(y), bool), mapped.MappedRows._from_file

def watched(self, rows):
    was_read[rows] = True
    return read(self, rows)

mapped.MappedRows._from_file = watched
result = jaxbv.sweep(X, y, degrees=[1], lams=[1], cv=2, metrics=["mae"])
found = [*result.val_error.ravel(), *result.scores["mae"].ravel(), *result.best().model.theta]
shares = was_read.reshape(2, -1).mean(1).tolist()
try:
    jaxbv.fit(np.load(f"{folder}/bad.npy", mmap_mode="r"), y)
except ValueError as error:
    print(json.dumps([found, shares, str(error)]))
"""


@slow
def test_each_of_two_processes_reads_its_share(tmp_path):
    X, y = table(40_000)
    result = jaxbv.sweep(X, y, degrees=[1], lams=[1], cv=2, metrics=["mae"])
    expected = [*result.val_error.ravel(), *result.scores["mae"].ravel(), *result.best().model.theta]
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", y)
    X[39_000, 1] = np.nan
    np.save(tmp_path / "bad.npy", X)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    processes = [start_python(SHARED, i, port, tmp_path, JAX_PLATFORMS="cpu", no_proxy="127.0.0.1") for i in range(2)]
    try:
        outputs = [finish(process) for process in processes]
    finally:
        for process in processes:
            process.kill()
    for process, output in enumerate(outputs):
        found, shares, error = json.loads(output.splitlines()[-1])
        assert_allclose(found, expected, rtol=1e-8)
        assert shares[process] == 1 and shares[1 - process] < 0.05  # a small sample sets the origin
        assert "in row 39000 " in error

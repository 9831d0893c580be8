"""What is stored opens whole. The files in stored/ are never written again: a later format adds one of its own."""

import pickle
from dataclasses import asdict
from operator import attrgetter

import numpy as np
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
        assert_allclose(best.model.theta, theta, rtol=1e-4 if name == "time" else 1e-6, atol=1e-9)  # time is float32
    for name, (rows, expected) in full["predictions"].items():
        assert_same(results[name].predict(pd.DataFrame(rows) if isinstance(rows, dict) else rows), expected, name)
    for name, forecasts in full["forecasts"].items():
        for model, expected in zip((results[name], results[name].recommended), forecasts, strict=True):
            assert_same(asdict(model.forecast(500)), expected, name)
    assert results["class metrics"].best(metric="auc").degree == 2
    assert results["unprinted diagnosis"].verdict == "high_variance"
    results["diagnosis"].to_html(tmp_path / "report.html")
    assert results["diagnosis"].remedies[0].title in (tmp_path / "report.html").read_text()

"""What each release stored opens whole. The files in stored/ are never written again: a later format adds its own.

Each holds pickles or files, beside the plain values that they gave when they were stored. Refitted trees are checked
on the rows that grew them, since versions of scikit-learn send other rows to different sides of a tied cut.
"""

import io
import lzma
import pickle
import re
import sys
import warnings
from dataclasses import asdict, is_dataclass
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose, assert_equal

import jaxbv

STORED = ROOT / "tests" / "stored"
QUICK_MODELS = ("polynomial", "spline", "kernel", "mlp", "gaps")
WRITTEN_BY = (3, 11)  # the Python that can run the lambdas in them


def test_what_format_1_stored_still_opens():
    stored = pickle.loads((STORED / "format-1.pickle").read_bytes())
    for name, (model, rows, predictions) in stored["models"].items():
        expected = predictions if isinstance(predictions[0], str) else pytest.approx(predictions, rel=1e-12)
        assert list(model.predict(rows)) == expected, name
    estimator = stored["models"]["estimator"][0]
    assert estimator.sweep_.best().lam == estimator.lam_ and stored["diagnosis"].verdict == "high_bias"
    assert stored["tuning"].model.converged and stored["decomposition"].to_frame()["error"].idxmin() == 1


def as_stored(value):
    """Its fields, without the `params` and `state` that no stored remedy had."""
    fields = asdict(value)
    assert not fields.pop("params", None)
    fields.pop("state", None)
    return fields


def assert_same(found, expected, what):
    found = as_stored(found) if is_dataclass(found) else found
    if isinstance(expected, dict):
        assert list(found) == list(expected), what
        for key in expected:
            assert_same(found[key], expected[key], f"{what} {key}")
    elif isinstance(expected, list) and not all(map(np.isscalar, expected)):
        for item, expected_item in zip(found, expected, strict=True):
            assert_same(item, expected_item, what)
    elif np.asarray(expected).dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-10, atol=1e-13, err_msg=what)
    else:
        assert_equal(found, expected, err_msg=what)


@pytest.fixture(scope="module")
def full():
    """Pickled results of every kind, beside the plain values that they gave when they were stored."""
    stored = pickle.loads((STORED / "format-1-full.pickle").read_bytes())
    return stored | {"results": pickle.loads(stored["results"])}


@pytest.mark.slow
def test_stored_results_keep_their_values(full):
    for name, values in full["values"].items():
        for attribute, expected in values.items():
            assert_same(attrgetter(attribute)(full["results"][name]), expected, f"{name}: {attribute}")
    for name, splits in full["splits"].items():
        assert_equal(list(full["results"][name].splits), splits)
    for name, remedies in full["remedies"].items():
        assert [as_stored(remedy) for remedy in full["results"][name].remedies] == remedies


@pytest.mark.slow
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
        is_estimator = module == "jaxbv.sklearn" and name.endswith("CV")
        assert module.startswith("numpy") or is_estimator or (module, name) == ("jaxbv.results.storage", "restore")
        return super().find_class(module, name)


@pytest.mark.slow
def test_every_result_reduces_to_one_function_and_plain_values(full):
    for name, result in full["results"].items():
        if name not in ("status", "loss"):  # those are settings, not results
            again = OnlyPlainValues(io.BytesIO(pickle.dumps(result))).load()
            assert type(again) is type(result) and repr(again) == repr(result)
            for attribute, expected in full["values"][name].items():
                assert_same(attrgetter(attribute)(again), expected, f"{name}: {attribute}")


def cases(what, is_slow=lambda name: False):
    """From every format's file of these."""
    return [
        pytest.param(name, case, id=f"{file.name.rpartition('-')[0]} {name}", marks=[pytest.mark.slow] * is_slow(name))
        for file in sorted(STORED.glob(f"format-*-{what}.pickle.xz"))
        for name, case in pickle.loads(lzma.decompress(file.read_bytes())).items()
    ]


def as_given(rows):
    return pd.DataFrame(rows) if isinstance(rows, dict) else rows


def assert_values(result, values):
    for attribute, expected in values.items():
        assert_same(attrgetter(attribute)(result), expected, attribute)


def old_and_new(pickled):
    """The result, and the same once it has been through today's format."""
    result = pickle.loads(pickled)
    return result, OnlyPlainValues(io.BytesIO(pickle.dumps(result))).load()


@pytest.mark.parametrize(("name", "case"), cases("models", lambda name: name not in QUICK_MODELS))
def test_stored_models(name, case, tmp_path):
    models, rows, values = list(old_and_new(case["pickle"])), as_given(case["rows"]), case["values"]
    can_run_code = sys.version_info[:2] == WRITTEN_BY
    if name == "learner" and not can_run_code:
        assert_same(models[1].theta, values["theta"], name)
        return
    if "file" in case:
        (tmp_path / "old").write_bytes(case["file"])
        jaxbv.load(tmp_path / "old").save(tmp_path / "new")
        models += [jaxbv.load(tmp_path / "old"), jaxbv.load(tmp_path / "new")]
    for model in models:
        assert_values(model, values)
        assert_same(model.decision_function(rows), case["linear"], name)
        assert_same(model.predict(rows), case["predictions"], name)
        if "intervals" in case:
            assert_same(np.array(model.predict_interval(rows)), case["intervals"], name)
    if name != "own loss" or can_run_code:
        assert_same(models[1].error(rows, as_given(case["y"])), case["error"], name)


@pytest.mark.parametrize(("name", "case"), cases("command", lambda name: "codes" not in name))
def test_models_that_the_command_saved(name, case, command, tmp_path):
    model, rows, written = tmp_path / "model", tmp_path / "rows.csv", tmp_path / "written.csv"
    model.write_bytes(case["file"])
    rows.write_text(case["rows"])
    assert command("predict", model, rows, "--predictions", written)[0] == 0
    expected = pd.read_csv(io.StringIO(case["predictions"]))
    pd.testing.assert_frame_equal(pd.read_csv(written)[expected.columns], expected, rtol=1e-9)
    for opened in (jaxbv.load(model), *old_and_new(case["pickle"])):
        assert_values(opened, case["values"])
        with warnings.catch_warnings(action="ignore"):  # of gaps and rare categories
            assert_allclose(opened.predict(pd.read_csv(rows)).astype(float), expected.iloc[:, -1], rtol=1e-5)


def is_slow_to_open(name):
    """Format 1 measures a diagnosis as it opens, and a user's estimator needs a recent scikit-learn and pandas."""
    return name.startswith(("user's", "text ", "text,", "62"))


@pytest.mark.parametrize(("name", "case"), cases("results", is_slow_to_open) + cases("diagnoses", is_slow_to_open))
def test_stored_results(name, case):
    values = dict(case["values"])
    is_unworded = "evidence" in values and values["evidence"].encode() not in case["pickle"]
    evidence, remedies, scores = map(values.pop, ("evidence", "remedies", "scores")) if is_unworded else [None] * 3
    for result in old_and_new(case["pickle"]):
        assert_values(result, values)
        if is_unworded:  # today's sentences, of the same numbers
            assert_same({name: result.scores[name] for name in scores}, scores, "scores")
            assert re.findall(r"\d[\d.]*\d", result.evidence) == re.findall(r"\d[\d.]*\d", evidence)
            assert [as_stored(each) | {"text": ""} for each in result.remedies] == [r | {"text": ""} for r in remedies]
        if hasattr(result, "winner"):
            alike = [m for m in (result.recommended, result.flexible) if m and m.val_error == result.winner.val_error]
            assert not alike or result.winner in alike  # the same object
        assert repr(result)  # an estimator's shows all its arguments
        if "frame" in case:
            assert_same(dict(result.to_frame()[list(case["frame"])].items()), case["frame"], "frame")
        if "splits" in case:
            assert_equal(list(result.splits), case["splits"])
        if "best" in case:
            assert_values(result.best(), case["best"])
        for owner, expected in case.get("forecasts", {}).items():
            model, (error, rows) = getattr(result, owner, result), case["rows for"][owner]
            assert_same(model.forecast([100, 500]), expected, f"{owner} forecast")
            assert model.rows_for(error) == rows


@pytest.mark.filterwarnings("ignore::jaxbv.ConvergenceWarning")
@pytest.mark.parametrize(("name", "case"), cases("results", lambda name: name != "sweep") + cases("diagnoses", bool))
def test_stored_results_refit_and_draw(name, case):
    result = old_and_new(case["pickle"])[1]
    if hasattr(result, "_repr_html_"):
        assert result._repr_html_()
    if "predictions" not in case or (name == "optax sweep" and sys.version_info[:2] != WRITTEN_BY):
        return
    choice = result.best() if hasattr(result, "best") else getattr(result, "winner", result)
    found, expected = getattr(choice, "model", choice).predict(as_given(case["rows"])), case["predictions"]
    if expected.dtype.kind != "f":
        assert_equal(found, expected)
    elif getattr(choice, "family", None) == "kernel" and getattr(choice, "fitted", None) is None:
        assert np.abs(found - expected).mean() < expected.std() / 2  # it is fitted by today's code, with other centres
    else:
        assert_allclose(found, expected, rtol=1e-6, atol=1e-9)
        if "intervals" in case:
            assert_allclose(choice.model.predict_interval(as_given(case["rows"])), case["intervals"], rtol=1e-6)


@pytest.mark.slow
def test_a_stored_gain_of_the_best_model_is_not_pictured_as_the_users():
    stored = pickle.loads(lzma.decompress((STORED / "format-3-frames-diagnoses.pickle.xz").read_bytes()))
    for result in old_and_new(stored["text and a validation set"]["pickle"]):
        page = result._repr_html_()
        assert "The best model on twice" in page and 'class="track"' in page and "<span>More rows</span>" not in page


def test_a_migration_takes_only_public_values_from_todays_diagnosis():
    sources = [file.read_text(encoding="utf-8") for file in (ROOT / "jaxbv/results/storage/migrations").glob("*.py")]
    names = re.findall(r"from jaxbv\.diagnosis\S* import (.*)", "".join(sources))
    assert set(names) == {"ChosenModel", "Forecast"}

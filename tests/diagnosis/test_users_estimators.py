"""A user's scikit-learn estimator as `model=`."""

import io
import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import jaxbv


class Counted(Ridge):
    fits = 0

    def fit(self, X, y, sample_weight=None):
        Counted.fits += 1
        return super().fit(X, y, sample_weight)


def reviews(rows=200):
    """Free text that only the pipeline can read, and a column with gaps."""
    rng = np.random.default_rng(0)
    is_good, stars = rng.random(rows) < 0.5, rng.normal(size=rows)
    text = [f"{'great' if good else 'poor'} item number{row}" for row, good in enumerate(is_good)]
    frame = pd.DataFrame(
        {"text": text, "stars": np.where(rng.random(rows) < 0.1, np.nan, stars)}, np.arange(rows)[::-1]
    )
    columns = make_column_transformer((CountVectorizer(), "text"), (SimpleImputer(), ["stars"]))
    return frame, 3 * is_good + stars + rng.normal(0, 0.3, rows), make_pipeline(columns, Ridge())


def test_a_pipeline_gets_its_rows_untouched_and_stays_where_it_is_best(tmp_path):
    X, y, pipeline = reviews()
    found = jaxbv.diagnose(X[:160], y[:160], model=pipeline, test=(X[160:], y[160:]))
    scores = cross_val_score(pipeline, X[:160], y[:160], cv=found.sweep.splits, scoring="neg_mean_squared_error")
    assert_allclose(found.val_error, -scores.mean() / 2)
    assert (
        found.winner.family == "estimator" and found.winner.lam is None and list(found.importance) == ["text", "stars"]
    )
    assert_allclose(found.winner.test_error, np.mean((found.winner.model.predict(X[160:]) - y[160:]) ** 2) / 2)
    measured = {remedy.action for remedy in found.remedies if remedy.gain is not None}
    assert measured == {"more_rows", "flexible_model", "richer_model", "simpler_model"}
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found) and "Pipeline" in repr(found)
    found.to_html(tmp_path / "report.html")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "is_curved", "verdict"),
    [
        (DecisionTreeRegressor(random_state=0), True, "high_variance"),
        (KNeighborsRegressor(1), False, "high_variance"),
        (GradientBoostingRegressor(n_estimators=3), False, "high_bias"),
        (Ridge(), True, "high_bias"),
        (Ridge(), False, "good_fit"),
    ],
)
def test_verdicts(model, is_curved, verdict):
    X, curved = regression(600, 3, noise=0.7)
    y = curved if is_curved else X.sum(1) + np.random.default_rng(1).normal(size=600)
    found = jaxbv.diagnose(X, y, model=model)
    assert found.verdict == verdict and found.noise == pytest.approx(0.7**2 / 2 if is_curved else 0.5, rel=0.25)
    assert (found.winner.family == "estimator") == (verdict == "good_fit")


def test_it_says_how_many_fits_it_will_take_and_measures_extra_features(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(Counted, "fits", 0)
    X, _ = regression(200, 3)
    y = X.sum(1)
    options = {"extra_features": X[:, 2], "flexible": False, "test": (X[:, :2], y)}
    jaxbv.diagnose(X[:, :2], y, model=Counted(), params={}, **options)
    assert "up to 26 times" in terminal.getvalue() and Counted.fits == 26
    found = jaxbv.diagnose(X[:, :2], y, model=Counted(), **options)
    assert "up to 65 times" in terminal.getvalue() and 26 < Counted.fits - 26 <= 65
    assert found.remedies[0].action == "more_features" and found.remedies[0].gain > 0.99 * found.val_error


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_of_zero_are_clipped_as_scikit_learn_clips_them(classes):
    X, y = classification(200, 2, classes=classes)
    tree, labels = DecisionTreeClassifier(random_state=0), np.array(["a", "b", "c"])[y]
    found = jaxbv.diagnose(X, labels, model=tree, flexible=False)
    assert_allclose(
        found.val_error, -cross_val_score(tree, X, labels, cv=found.sweep.splits, scoring="neg_log_loss").mean()
    )
    assert found.verdict == "high_variance" and "probability of 0" in found.cautions[0]


def test_a_learning_curve_with_weights_equals_fits_by_hand():
    (X, y), w = regression(100), np.random.default_rng(0).uniform(0.5, 2, 100)
    pipeline = make_pipeline(StandardScaler(), Ridge())
    curve = jaxbv.learning_curve(X, y, model=pipeline, sample_weight=w)
    assert curve.val_error.shape == (1, 1, 6, 5) and "Pipeline" in repr(curve) and "λ" not in curve.plot().get_title()
    train, val = curve.splits[2][0][: curve.sizes[1]], curve.splits[2][1]
    predicted = pipeline.fit(X[train], y[train], ridge__sample_weight=w[train]).predict(X[val])
    assert_allclose(curve.val_error[0, 0, 1, 2], np.average((predicted - y[val]) ** 2, weights=w[val]) / 2)


def test_a_list_of_documents_and_a_validation_set():
    X, y, _ = reviews()
    text, labels, pipeline = list(X["text"]), y > 1.5, make_pipeline(CountVectorizer(), LogisticRegression())
    found = jaxbv.diagnose(text[:150], labels[:150], model=pipeline, validation=(text[150:], labels[150:]))
    chances = pipeline.fit(text[:150], labels[:150]).predict_proba(text[150:])
    assert found.val_error == pytest.approx(-np.log(chances[np.arange(50), labels[150:].astype(int)]).mean(), rel=1e-3)
    assert found.flexible is None and repr(found)


@pytest.mark.slow
def test_the_variance_of_one_nearest_neighbour_is_the_noise():
    X, _ = regression(600, 1)
    parts = jaxbv.decompose(X, X[:, 0] + np.random.default_rng(1).normal(size=600), model=KNeighborsRegressor(1))
    assert_allclose([parts.variance.item(), parts.noise.item()], 0.5, rtol=0.25)
    assert "KNeighborsRegressor" in repr(parts)


@pytest.mark.slow
def test_probabilities_of_0_are_no_bias_in_a_decomposition():
    """Three neighbours among 600 rows lie so close that their mean share of a class is the true one."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3))
    parts = jaxbv.decompose(X, rng.random(600) < 1 / (1 + np.exp(-2 * X[:, 0])), model=KNeighborsClassifier(3))
    assert parts.bias2.item() < 0.05 * parts.noise.item() < parts.variance.item()


@pytest.mark.parametrize(
    ("function", "options", "words"),
    [
        (jaxbv.diagnose, {"model": LinearSVC()}, "no probabilities"),
        (jaxbv.diagnose, {"model": KNeighborsRegressor(), "sample_weight": np.arange(60)}, "cannot be given weights"),
        (jaxbv.learning_curve, {"model": Ridge(alpha=-1)}, "Your Ridge failed.*alpha"),
        (jaxbv.diagnose, {"model": Ridge(), "lam": 1}, "Leave out λ"),
        (jaxbv.diagnose, {"model": Ridge(), "scale": False}, "its own settings"),
        (jaxbv.diagnose, {"model": Ridge}, r"as in Ridge\(\)"),
        (jaxbv.fit, {"model": Ridge()}, "goes in diagnose"),
    ],
)
def test_what_cannot_work_gets_a_clear_error(function, options, words):
    with pytest.raises(ValueError, match=words):
        function(*classification(), **options)


@pytest.mark.slow
def test_a_line_on_many_categories_can_beat_an_estimator():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(80, size=600), rng.normal(size=80)
    X = pd.DataFrame({"shop": [f"shop {number}" for number in shop], "size": rng.normal(size=600)})
    y = effects[shop] + X["size"] + rng.normal(0, 0.1, 600)
    found = jaxbv.diagnose(X, y, model=make_pipeline(make_column_transformer(("passthrough", ["size"])), Ridge()))
    assert found.verdict == "high_bias" and found.winner.val_error < found.val_error / 10

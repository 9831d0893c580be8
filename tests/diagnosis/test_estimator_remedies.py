"""Remedies in an estimator's own parameters, and the floor and the verdict beside them."""

import pickle

import numpy as np
import pytest
from reference import classification, regression
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import jaxbv
from jaxbv.models.estimator.settings import capacity_parameters


def remedy(found, action):
    return next(each for each in found.remedies if each.action == action)


def messages(rows=800):
    """One in seven is spam, which draws a third of its words from a list of its own."""
    rng = np.random.default_rng(0)
    is_spam = rng.random(rows) < 1 / 7
    words = np.where(is_spam[:, None] & (rng.random((rows, 12)) < 1 / 3), 0, 30) + rng.zipf(1.3, (rows, 12)) % 30
    return [" ".join(f"w{word}" for word in [*line, *rng.integers(60, 900, 6)]) for line in words], is_spam


def test_a_text_pipeline_is_told_to_weaken_its_penalty():
    (text, is_spam), pipeline = messages(), make_pipeline(TfidfVectorizer(), LogisticRegression())
    found = jaxbv.diagnose(text, is_spam, model=pipeline)
    best = found.remedies[0]
    tuned = clone(pipeline).set_params(**best.params)
    error = -cross_val_score(tuned, text, is_spam, cv=found.sweep.splits, scoring="neg_log_loss").mean()
    assert (found.verdict, best.action) == ("high_bias", "richer_model") and error < found.val_error / 2
    assert found.val_error - best.gain == pytest.approx(error) == found.winner.val_error and found.noise <= error
    assert found.winner.params == best.params and found.winner.model.get_params().items() >= best.params.items()
    assert "Next: Set `logisticregression__" in repr(found)
    copy = pickle.loads(pickle.dumps(found))
    assert copy.remedies == found.remedies and copy.winner.params == best.params


class Counted(DecisionTreeRegressor):
    fits = 0

    def fit(self, X, y):
        Counted.fits += 1
        return super().fit(X, y)


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"cv": 10}, {"cv": "time"}])
def test_it_takes_at_most_three_times_the_fits_of_an_untuned_diagnosis(monkeypatch, options):
    counts = []
    for params in ({}, None):
        monkeypatch.setattr(Counted, "fits", 0)
        found = jaxbv.diagnose(*regression(300, 3, noise=3), model=Counted(), params=params, flexible=False, **options)
        counts.append(Counted.fits)
    assert counts[0] < counts[1] <= 3 * counts[0] and remedy(found, "simpler_model").helps


@pytest.mark.parametrize(
    ("model", "action", "name"),
    [
        (Ridge(1e8), "richer_model", "alpha"),  # across a plateau
        (KNeighborsRegressor(1), "simpler_model", "n_neighbors"),
        (SVR(gamma=1000), "simpler_model", "gamma"),
        (GradientBoostingRegressor(n_estimators=2), "richer_model", "n_estimators"),
        (make_pipeline(PolynomialFeatures(1), Ridge()), "richer_model", "polynomialfeatures__degree"),
        (make_pipeline(PCA(1), SVR()), "richer_model", "pca__n_components"),
    ],
)
def test_the_advice_gains_on_fresh_rows(model, action, name):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2400, 3))
    y = X.sum(1) + X[:, 0] ** 2 + rng.normal(size=2400)
    advice = remedy(jaxbv.diagnose(X[:400], y[:400], model=model, flexible=False), action)
    before, after = (
        np.mean((each.fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) ** 2)
        for each in (clone(model), clone(model).set_params(**advice.params))
    )
    assert advice.helps and name in advice.params and after < 0.8 * before


def test_params_replaces_the_search():
    X, y = regression(200, 3, noise=3)
    params = {"min_samples_leaf": [2, 30], "splitter": ["best", "random"]}
    found = jaxbv.diagnose(X, y, model=DecisionTreeRegressor(random_state=0), params=params, flexible=False)
    search = GridSearchCV(
        DecisionTreeRegressor(random_state=0), params, cv=found.sweep.splits, scoring="neg_mean_squared_error"
    )
    assert remedy(found, "simpler_model").params == search.fit(X, y).best_params_
    assert "no value in params=" in remedy(found, "richer_model").text


class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_with_no_known_parameter_it_claims_no_floor(tmp_path):
    found = jaxbv.diagnose(*regression(200, 3), model=Mean(), flexible=False)
    found.to_html(tmp_path / "report.html")
    assert found.verdict == "inconclusive" and "params=" in repr(found) and "bias or noise" in found.evidence
    assert "floor" not in repr(found) + (tmp_path / "report.html").read_text()
    beside_others = jaxbv.diagnose(*regression(60, 2), model=Mean())
    assert beside_others.verdict == "high_bias" and "params=" in repr(beside_others)


def test_probabilities_of_zero_are_not_bias():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(500, 2))
    y = (X[:, 0] > 0) ^ (rng.random(500) < 0.02)
    found = jaxbv.diagnose(X, y, model=RandomForestClassifier(20, random_state=0), flexible=False, params={})
    assert "probability of 0" in found.cautions[0] and found.verdict == "high_variance"
    assert found.bias2 + found.noise < 0.2  # twice the entropy of 2%


@pytest.mark.slow
@pytest.mark.parametrize("data", [regression(400, 3), classification(400, 3)])
def test_estimators_share_the_tables_floor(data):
    from sklearn import linear_model, neighbors, tree

    kind = "Regressor" if len(set(data[1])) > 2 else "Classifier"
    models = [getattr(tree, f"DecisionTree{kind}")(), getattr(neighbors, f"KNeighbors{kind}")(50)]
    models.append(Ridge() if kind == "Regressor" else linear_model.LogisticRegression())
    floors = [jaxbv.diagnose(*data, model=model).noise for model in models]
    assert max(floors) < 1.1 * min(floors)


def steps(model):
    """For each parameter, its step to a richer model and to a simpler one."""
    found = capacity_parameters(model, None, rows=1000, inputs=10)
    return {each.name: (each.stepped(each.value, True), each.stepped(each.value, False)) for each in found}


def test_parameters_are_known_by_their_names_and_their_owners():
    assert steps(RandomForestRegressor(min_samples_leaf=8)) == {
        "min_samples_leaf": (2, 32),
        "max_depth": (None, 10),
        "max_features": (None, 0.5),
    }
    assert steps(RandomForestClassifier())["max_features"] == (6, 2)  # from the root of ten
    assert steps(Ridge(1e-10)) == {"alpha": (None, 0.01)}
    assert "alpha" not in steps(GradientBoostingRegressor())  # a quantile
    assert steps(SVR(kernel="linear")) == {"C": (10, 0.1)}
    assert steps(MLPRegressor(hidden_layer_sizes=(8, 4)))["hidden_layer_sizes"] == ((32, 16), (2, 1))
    assert not steps(make_pipeline(StandardScaler(), GridSearchCV(Ridge(), {"alpha": [1, 2]})))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("lightgbm", "LGBMRegressor", {"n_estimators": 3, "verbose": -1}),
        ("xgboost", "XGBRegressor", {"max_depth": 1, "learning_rate": 0.01}),
        ("catboost", "CatBoostRegressor", {"n_estimators": 3, "verbose": 0, "allow_writing_files": False}),
    ],
)
def test_the_boosting_libraries(library, name, options):
    model, (X, y) = getattr(pytest.importorskip(library), name)(**options), regression(400, 3)
    found = jaxbv.diagnose(X, y, model=model, flexible=False)
    tuned = clone(model).set_params(**found.remedies[0].params)
    error = -cross_val_score(tuned, X, y, cv=found.sweep.splits, scoring="neg_mean_squared_error").mean() / 2
    assert found.verdict == "high_bias" and error < 0.6 * found.val_error
    swept = jaxbv.sweep(X, y, model=model, params={"max_depth": [1, 3]})
    assert swept.best().params == {"max_depth": 3}

"""Metrics by name, scikit-learn's metrics and its scorers, against its own cross-validation."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, pipeline, regression
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.metrics import check_scoring, get_scorer, make_scorer
from sklearn.model_selection import cross_val_score

import jaxbv

X, Y = regression()
GRID = {"degrees": [2], "lams": [1], "cv": 3}


def peer_scores(result, x, y, scoring):
    model = pipeline(2, 1, classes=result.loss == "logistic")
    return cross_val_score(model, x, y, scoring=scoring, cv=list(result.splits), error_score="raise")


@pytest.mark.parametrize("labels", [[0, 1], [1, 2], pytest.param([0, 1, 2], marks=pytest.mark.slow)])
def test_scikit_learns_metrics_get_what_its_scorers_give_them(labels):
    x, codes = classification(classes=len(labels))
    y = np.array(labels)[codes]
    auc = metrics.roc_auc_score if len(labels) == 2 else partial(metrics.roc_auc_score, multi_class="ovr")
    functions = {
        "roc_auc_ovr": auc,
        "average_precision": metrics.average_precision_score,
        "neg_log_loss": metrics.log_loss,
        "neg_brier_score": metrics.brier_score_loss,
        "balanced_accuracy": metrics.balanced_accuracy_score,
    }
    scorers = {f"scorer {name}": get_scorer(name) for name in functions}
    result = jaxbv.sweep(x, y, loss="logistic", metrics=functions | scorers, **GRID)
    for name in functions:
        expected = peer_scores(result, x, y, name)
        assert_allclose(result.scores[f"scorer {name}"].ravel(), expected, rtol=1e-6)
        assert_allclose(result.scores[name].ravel(), np.abs(expected), rtol=1e-6)


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
def test_average_precision_and_brier_with_ties_weights_and_text_labels(classes):
    x, codes = classification(classes=classes)
    x, y, w = x.round(), np.array(["a", "b", "c"])[codes], 1 + np.arange(60) % 3
    wanted = ["average_precision", "brier", metrics.brier_score_loss]
    result = jaxbv.sweep(x, y, sample_weight=w, metrics=wanted, **GRID)
    for fold, (train, val) in enumerate(result.splits):
        p = jaxbv.fit(x[train], y[train], degree=2, lam=1, sample_weight=w[train]).predict_proba(x[val])
        p = p[:, 1] if classes == 2 else p
        precision = metrics.average_precision_score(codes[val], p.round(12), sample_weight=w[val])
        brier = metrics.brier_score_loss(codes[val], p, sample_weight=w[val])
        assert_allclose([scores[0, 0, 0, fold] for scores in result.scores.values()], [precision, brier, brier], 1e-6)


def test_each_kind_of_metric_knows_which_way_is_better():
    x, y = classification()
    wanted = [metrics.log_loss, metrics.roc_auc_score, get_scorer("neg_log_loss"), "brier", "average_precision"]
    wanted += [lambda y, prediction: np.mean(y != prediction)]
    result = jaxbv.sweep(x, y, metrics=wanted, **GRID | {"degrees": [1, 2]})
    assert list(result.scores) == [
        "log_loss",
        "roc_auc_score",
        "neg_log_loss",
        "brier",
        "average_precision",
        "<lambda>",
    ]
    for name, sign in zip(result.scores, [-1, 1, 1, -1, 1, -1], strict=True):
        assert result.best(metric=name).degree == 1 + np.argmax(sign * result.mean_scores[name])


def test_any_scorer_of_a_regression():
    def on_high_rows(model, X, y):
        return -np.abs(model.predict(X[y > 0]) - y[y > 0]).mean()

    pinball = make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    scorers = {"own": on_high_rows, "made": pinball, "default": check_scoring(Ridge())}
    result = jaxbv.sweep(X, Y, metrics=scorers, **GRID)
    for name, scorer in scorers.items():
        assert_allclose(result.scores[name].ravel(), peer_scores(result, X, Y, scorer))


@pytest.mark.parametrize(
    ("scorer", "cause"),
    [(lambda model, X, y: X[:, 0].mean(), "cannot read"), (get_scorer("roc_auc"), "suits squared loss")],
)
def test_a_scorer_that_cannot_work_says_why(scorer, cause):
    with pytest.raises(ValueError, match=cause):
        jaxbv.sweep(X, Y, metrics=[scorer], **GRID)


@pytest.mark.parametrize("y", [np.full(60, 0.1), np.r_[np.zeros(20), Y[20:]], np.c_[Y, np.full(60, 0.1), np.zeros(60)]])
def test_r2_of_a_constant_target_is_scikit_learns(y):
    rows = np.arange(60)
    result = jaxbv.sweep(X, y, metrics=["r2"], **GRID | {"cv": [(rows[20:], rows[:20])]})
    predicted = jaxbv.fit(X[20:], y[20:], degree=2, lam=1).predict(X[:20])
    assert_allclose(result.scores["r2"].ravel(), metrics.r2_score(y[:20], predicted))

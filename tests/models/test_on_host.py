"""A model that is fitted on the host, against scikit-learn's own cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, regression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.grid import folds
from jaxbv.inputs.options import Fitting, Splitting
from jaxbv.models.family import Models
from jaxbv.models.fitting import fit_problem
from jaxbv.models.on_host import HostFamily
from jaxbv.sweeps.running import run

NO_LAM = np.zeros(1)


def tree(depth):
    return DecisionTreeRegressor(max_depth=depth, random_state=0)


class Trees(HostFamily):
    name = "trees"

    def fit(self, cell):
        return tree(cell.value).fit(cell.rows.source.take(), cell.rows.y, cell.rows.w).predict


class Bayes(HostFamily):
    name = "naive Bayes"

    def fit(self, cell):
        model = GaussianNB().fit(cell.rows.source.take(), cell.rows.y)
        return lambda X: model.predict_log_proba(X).T


def test_errors_metrics_observer_and_predictors_at_each_depth_and_size():
    X, y = regression()
    problem, seen, predictors = Problem.of(X, y, Fitting()), [], {}
    splits, depths, sizes = folds.make(problem, Splitting(cv=3)), np.array([3, 1]), np.array([20, 40])
    models = Models(Trees(), depths)
    found = run(problem, splits, models, NO_LAM, sizes, wanted=["r2"], observer=seen.append, predictors=predictors)
    for row, size in np.ndindex(2, 2):
        cv = [(train[: sizes[size]], val) for train, val in splits]
        scoring = ["neg_mean_squared_error", "r2"]
        peer = cross_validate(tree(depths[row]), X, y, cv=cv, scoring=scoring, return_train_score=True)
        assert_allclose(found.val_error[row, 0, size], -peer["test_neg_mean_squared_error"] / 2)
        assert_allclose(found.train_error[row, 0, size], -peer["train_neg_mean_squared_error"] / 2)
        assert_allclose(found.scores["r2"][row, 0, size], peer["test_r2"])
    assert found.converged.all() and found.routes == ("host",) and len(seen) == found.val_error.size
    for scored in (scored for scored in seen if scored.size == 1):
        predictor = predictors[scored.models[0], 0][scored.fold]
        assert_allclose(scored.linear[0, 0], predictor(X[splits.val(scored.fold)]))


def test_a_weighted_fit_to_all_the_rows():
    X, y = regression()
    w = np.arange(len(y)) % 3
    problem = Problem.of(X, y, Fitting(sample_weight=w))
    fit = fit_problem(problem, Models(Trees(), np.array([2])), 0.0)
    assert_allclose(fit.outcome(problem.data).linear, tree(2).fit(X, y, w).predict(X))
    assert fit.status == jaxbv.Status.CONVERGED and fit.models.label() == "trees" and not fit.theta.size


def test_classes_on_a_validation_set():
    X, y = classification(classes=3)
    problem = Problem.of(X[:40], y[:40], Fitting(loss="logistic"), validation=(X[40:], y[40:]))
    found = run(problem, folds.make(problem, Splitting()), Models(Bayes(), np.array([1])), NO_LAM)
    peer = GaussianNB().fit(X[:40], y[:40])
    assert found.val_error.item() == pytest.approx(log_loss(y[40:], peer.predict_proba(X[40:])))
    assert found.se.item() > 0


def test_predictions_of_the_wrong_shape_are_refused():
    class Column(Trees):
        def fit(self, cell):
            return lambda X: X[:, :1]

    with pytest.raises(ValueError, match=r"must have shape \(60,\)"):
        fit_problem(Problem.of(*regression(), Fitting()), Models(Column(), np.array([1])), 0.0)

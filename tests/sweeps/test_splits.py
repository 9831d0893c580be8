"""Which rows train and which validate."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import every_cell, regression, sklearn_errors
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.diagnosis import decomposition
from jaxbv.inputs.options import Fitting

X, Y = regression()
GRID = {"degrees": [1], "lams": [1]}
GROUPS = np.arange(60) // 5


def test_split_is_a_seeded_partition_in_proportion():
    labels = pd.Series(["rare"] * 10 + ["common"] * 90, np.arange(100)[::-1])
    parts = jaxbv.split(np.arange(100), labels)
    assert sorted(np.concatenate([x for x, _ in parts])) == list(range(100))
    assert [(len(y), sum(y == "rare")) for _, y in parts] == [(60, 6), (20, 2), (20, 2)]
    assert all(((x < 10) == (y == "rare")).all() for x, y in parts)
    assert not np.array_equal(parts[0][0], jaxbv.split(np.arange(100), labels, seed=1)[0][0])


def test_split_respects_groups_and_time():
    assert sum(len(set(x)) for x, _ in jaxbv.split(GROUPS, Y, groups=GROUPS)) == 12
    assert_array_equal(np.concatenate([x for x, _ in jaxbv.split(np.arange(60), Y, ordered=True)]), np.arange(60))


@pytest.mark.parametrize("cv", [4, "loo", "time", GroupKFold(3)])
def test_no_group_is_on_both_sides(cv):
    for train, val in jaxbv.sweep(X, Y, cv=cv, groups=GROUPS, repeats=2, **GRID).splits:
        assert len(val) and not set(GROUPS[train]) & set(GROUPS[val])


def test_a_splitter_that_ignores_the_groups_is_refused():
    with pytest.raises(ValueError, match="group on both sides"), pytest.warns(UserWarning):
        jaxbv.sweep(X, Y, cv=KFold(3), groups=np.arange(60) % 5, **GRID)


@pytest.mark.parametrize("cv", ["time", TimeSeriesSplit(3)])
def test_nothing_trains_on_the_future(cv):
    result = jaxbv.sweep(X, Y, cv=cv, sizes=[5, 15], **GRID)
    for at, degree, lam, train, val in every_cell(result):
        assert train.max() < val.min()
        assert_allclose(result.val_error[at], sklearn_errors(X, Y, train, val, degree, lam)[1])


def test_given_splits_keep_their_order_and_means_are_weighted_by_rows():
    given = [(np.arange(59, 9, -1), np.arange(10)), (np.arange(25), np.arange(25, 60))]
    result = jaxbv.sweep(X, Y, cv=given, **GRID)
    assert_array_equal(result.splits[0][0], given[0][0])
    errors = [sklearn_errors(X, Y, *pair, 1, 1)[1] for pair in given]
    assert_allclose(result.mean_val.item(), np.average(errors, weights=[10, 35]))


@pytest.mark.slow
@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), ("no", "yes"), (False, True)])
def test_every_subset_holds_a_rare_class_whatever_the_order(labels):
    x = regression(300)[0]
    y = np.repeat(labels, [294, 6])
    result = jaxbv.sweep(x, y, sizes=[2, 10, 240], **GRID)
    assert result.loss == "logistic" and result.converged.all()
    for _, _, _, train, val in every_cell(result):
        assert len(set(y[train])) == 2 == len(set(y[val]))
    assert set(result.best().model.predict(x)) <= set(labels)


def test_a_training_fold_without_a_class_is_an_error():
    with pytest.raises(ValueError, match="lack the class 'yes'"):
        jaxbv.sweep(X, ["no"] * 59 + ["yes"], **GRID)


def test_resampled_rounds_respect_groups_and_time():
    problem = Problem.of(X, Y, Fitting())
    for train, val in decomposition.draw(problem.with_labels(groups=GROUPS), 20, 0):
        assert set(GROUPS[train]) == set(range(12)) - set(GROUPS[val]) and len(set(train)) == len(train)
    ordered = problem.with_labels(is_time_ordered=True)
    assert all(train.max() < val.min() for train, val in decomposition.draw(ordered, 20, 0))

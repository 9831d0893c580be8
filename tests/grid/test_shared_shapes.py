"""Jobs under `sharing_shapes` share one compiled program, and give the same numbers."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, pipeline, regression, sklearn_errors

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.data.source import DenseRows
from jaxbv.grid import folds
from jaxbv.inputs.options import Fitting, Splitting
from jaxbv.runtime import programs, shapes
from jaxbv.sweeps import axes
from jaxbv.sweeps.running import run


def test_smaller_grids_and_a_later_refit_compile_nothing():
    X, y = regression(150)
    problem = Problem.of(X, y, Fitting())
    splits = folds.make(problem, Splitting())
    with shapes.sharing_shapes():
        run(problem, splits, axes.models(problem, [1, 5]), np.logspace(-2, 2, 9))
        compiled = programs._compiled.cache_info().misses
        small = run(problem, splits, axes.models(problem, [2]), np.ones(1), np.array([30]))
    fit = small.choice(0, 0).fit
    assert programs._compiled.cache_info().misses == compiled
    (train, val), rows = splits[0], np.arange(150)
    assert small.val_error[0, 0, 0, 0] == pytest.approx(sklearn_errors(X, y, train[:30], val, 2, 1)[1])
    assert_allclose(fit.outcome(problem.data).losses.mean(), sklearn_errors(X, y, rows, rows, 2, 1)[0])


def test_shapes_are_chosen_only_in_the_block_and_go_with_their_rows():
    source = Problem.of(*regression(), Fitting()).data.source
    shapes.reserve(source, "kind", [3, 10], lams=5, val_rows=12)
    assert shapes.find(source, "kind") is None and shapes.shared_rows(source) is None
    with shapes.sharing_shapes():
        shapes.reserve(source, "kind", [3, 10], lams=5, val_rows=12)
        shapes.reserve(source, "kind", [3], lams=1, val_rows=12)
        shapes.reserve(source, "kind", [15], lams=1, val_rows=12)
    assert shapes.find(source, "kind") == shapes.PaddedShapes(rows=64, terms=(10, 15), lams=5, val_rows=256)
    gc.collect()
    known = len(shapes._chosen)
    del source
    assert len(shapes._chosen) == known - 1


def test_most_small_tables_have_the_shapes_of_one_with_a_fifth_more_rows():
    def shapes_of(rows):
        source = DenseRows(np.zeros((rows, 1)))
        with shapes.sharing_shapes():
            shapes.reserve(source, "kind", [3, 10], lams=5, val_rows=rows // 5 + 1)
        return shapes.find(source, "kind")

    sizes = np.geomspace(50, 1700, 100).astype(int).tolist()
    assert np.mean([shapes_of(rows) == shapes_of(rows * 6 // 5) for rows in sizes]) > 0.7


def test_tables_of_similar_width_share_a_program():
    X, y = classification(100, 9)
    jaxbv.fit(X[:, :2], y)
    compiled = programs._compiled.cache_info().misses
    for count in (3, 9):
        model = jaxbv.fit(X[:, :count], y)
        expected = pipeline(1, 1, classes=True).fit(X[:, :count], y).decision_function(X[:, :count])
        assert_allclose(model.decision_function(X[:, :count]), expected, atol=1e-6)
    assert programs._compiled.cache_info().misses == compiled

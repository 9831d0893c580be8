"""The ways in which L-BFGS saves work on large problems change no minimum."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import classification, every_cell, sklearn_errors

import jaxbv
from jaxbv.data.problem import Problem
from jaxbv.grid import folds
from jaxbv.inputs.options import Fitting
from jaxbv.models.linear import linear_job
from jaxbv.solvers import tiling
from jaxbv.solvers.lbfgs import plan as lbfgs_plan
from jaxbv.solvers.lbfgs import search as lbfgs
from jaxbv.sweeps import axes


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "most_hessian"), [(2, 2**25), (3, 0)])
def test_tiles_groups_and_float32_steps_reach_scikit_learns_minimum(
    monkeypatch, patched_programs, classes, most_hessian
):
    for name, value in {"FLOAT32_FLOPS": 0, "CHEAP_HESSIAN": 0, "MOST_HESSIAN_VALUES": most_hessian}.items():
        monkeypatch.setattr(lbfgs_plan, name, value)
    monkeypatch.setattr(tiling, "TILE_PREDICTIONS", 700)
    plans = []
    monkeypatch.setattr(lbfgs, "plan_for", lambda *task: plans.append(lbfgs_plan.plan_for(*task)) or plans[-1])
    X, y = classification(700, 3, classes=classes)
    result = jaxbv.sweep(X, y, degrees=[3], lams=np.logspace(-2, 3, 11), loss="logistic", cv=2)
    assert plans[0].starts_in_float32 and plans[0].tiles > 1 and plans[0].lanes < 11 and result.converged.all()
    for at, degree, lam, train, val in every_cell(result):
        expected = sklearn_errors(X, y, train, val, degree, lam, classes=True)
        assert_allclose([result.train_error[at], result.val_error[at]], expected, rtol=1e-6)


def test_a_wide_probe_is_within_the_limits_unless_it_needs_hessians():
    problem = Problem.of(np.eye(5000, 4096), np.arange(5000) % 10, Fitting(loss="logistic"))
    models, splits = axes.models(problem), folds.whole(problem)
    assert linear_job(problem, models, np.ones(1), splits).counts.tolist() == [4097]
    with pytest.raises(ValueError, match="Hessian of 10 classes.*larger least λ"):
        linear_job(problem, models, np.zeros(1), splits)

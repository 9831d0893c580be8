"""Descend the cross-validated error in log λ."""

from collections.abc import Callable

import numpy as np

from jaxbv.core.losses import SQUARED
from jaxbv.data import limits
from jaxbv.data.problem import Problem
from jaxbv.grid.linear import hypergradient
from jaxbv.grid.splits import Splits
from jaxbv.models import linear
from jaxbv.models.family import Models
from jaxbv.models.fitting import Choice
from jaxbv.models.lams import widened_lams
from jaxbv.models.linear import linear_job
from jaxbv.sweeps import axes
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.running import run

ValueAndGrad = Callable[[np.ndarray], tuple[float, np.ndarray]]

STARTS = 3
MORE_RUNGS = 12  # more values of λ past each end of a sweep's default grid
PRIOR_SPREAD = 3.0  # of the terms' log λ about their mean. Without it, each λ would chase its folds' noise


def tuned(problem: Problem, splits: Splits, models: Models, per_term: bool) -> tuple[Choice, SweepErrors]:
    """The λ with the least cross-validated error, and the coarse sweep that the descent started from."""
    terms = int(linear.counts(problem, models)[0]) - 1
    limits.check_values(len(splits) * problem.rows * terms, "The folds' terms", "Use fewer folds, rows or terms.")
    limits.check_values(4 * (terms * max(problem.classes, 1)) ** 2, "The Hessian", "Use a lower degree.")
    lams = widened_lams(axes.lams(problem), upward=True, rungs=MORE_RUNGS)
    lams = widened_lams(lams, upward=False, rungs=MORE_RUNGS if problem.target.loss == SQUARED else MORE_RUNGS // 2)
    coarse = run(problem, splits, models, lams)
    start = coarse.choice(*coarse.best_index()[:2])
    lam, val_error = start.lam, start.val_error

    at = hypergradient.objective(linear_job(problem, models, lams, splits))
    bounds = np.log([lams[lams > 0].min(), lams.max()])

    def shared(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = at(np.repeat(log_lam, terms))
        return value, gradient.sum(keepdims=True)

    if val_error > coarse.resolution:
        for first in _local_minima(coarse):
            log_lam, value = _descend(shared, np.log([first]), bounds, val_error, 0)
            if value < val_error:
                lam, val_error = float(np.exp(log_lam[0])), value
    if not per_term:
        return Choice(problem, models, lam, val_error), coarse

    each = np.full(terms, max(lam, np.exp(bounds[0])))
    if val_error > coarse.resolution:
        # At either end of λ's range the error is flat, so a descent from there would never leave.
        middle = np.clip(each, *problem.data.w.sum() * np.array([1e-3, 10]))
        precision = 1 / (PRIOR_SPREAD**2 * np.count_nonzero(problem.scored.w))
        for first in np.unique([middle, each], axis=0):
            log_lam, value = _descend(at, np.log(first), bounds, start.val_error, precision)
            if value < val_error:
                each, val_error = np.exp(log_lam), value
    return Choice(problem, models, each, val_error), coarse


def _local_minima(coarse: SweepErrors) -> np.ndarray:
    """The positive λ at the lowest local minima of the coarse sweep."""
    positive = coarse.lams > 0
    errors = np.where(coarse.failed, np.inf, coarse.mean_val)[0, positive, 0]
    around = np.pad(errors, 1, constant_values=np.inf)
    low = np.flatnonzero((errors <= around[:-2]) & (errors < around[2:]))
    return coarse.lams[positive][low[np.argsort(errors[low])][:STARTS]]


def _descend(
    at: ValueAndGrad, start: np.ndarray, bounds: np.ndarray, unit: float, precision: float
) -> tuple[np.ndarray, float]:
    """The minimiser, and the error there. `precision` is that of a Gaussian prior on log λ about its mean."""
    from scipy.optimize import minimize

    def relative(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = at(log_lam)
        if not np.isfinite(value + gradient.sum()):
            return 1e6, np.zeros_like(gradient)
        apart = log_lam - log_lam.mean()
        return value / abs(unit) + precision * apart @ apart, gradient / abs(unit) + 2 * precision * apart

    stops = {"maxfun": 150, "ftol": 1e-8 if precision else 1e-14, "gtol": 1e-9}
    found = minimize(relative, start, jac=True, method="L-BFGS-B", bounds=[bounds] * len(start), options=stops).x
    return found, at(found)[0]

"""Descend the cross-validated error in log λ."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jax import Array, lax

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
from jaxbv.runtime import programs
from jaxbv.runtime.scope import precision
from jaxbv.solvers.lbfgs.step import ARMIJO, WOLFE
from jaxbv.sweeps import axes
from jaxbv.sweeps.errors import SweepErrors
from jaxbv.sweeps.running import run

ValueAndGrad = Callable[[np.ndarray], tuple[float, np.ndarray]]

STARTS = 3
MORE_RUNGS = 12  # more values of λ past each end of a sweep's default grid
PRIOR_SPREAD = 3.0  # of the terms' log λ about their mean. Without it, each λ would chase its folds' noise
MEMORY = 10  # steps that L-BFGS remembers
MOST_EVALUATIONS, MOST_TRIALS = 150, 12  # in a descent, and in one line search
LONGER = 4  # times a step that was too short
SHARED_GAIN, PER_TERM_GAIN = 1e-12, 1e-8  # a descent ends when its next step promises less than this share of the error


class _Point(NamedTuple):
    log_lam: np.ndarray
    error: float
    value: float  # what is minimised: the relative error, with the prior
    gradient: np.ndarray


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
        strength = 1 / (PRIOR_SPREAD**2 * np.count_nonzero(problem.scored.w))
        for first in np.unique([middle, each], axis=0):
            log_lam, value = _descend(at, np.log(first), bounds, start.val_error, strength)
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
    at: ValueAndGrad, start: np.ndarray, bounds: np.ndarray, unit: float, strength: float
) -> tuple[np.ndarray, float]:
    """The minimiser within `bounds`, and the error there. `strength` is that of the prior on log λ.

    The loop is on the host, so that the folds are fitted in parallel.
    """
    evaluations = 0

    def evaluated(log_lam: np.ndarray) -> _Point:
        nonlocal evaluations
        evaluations += 1
        (error, gradient), apart = at(log_lam), log_lam - log_lam.mean()
        value = error / abs(unit) + strength * apart @ apart
        return _Point(log_lam, error, value, gradient / abs(unit) + 2 * strength * apart)

    path = [evaluated(np.clip(start, *bounds))]
    while evaluations < MOST_EVALUATIONS:
        direction = _direction(path, bounds)
        if not -direction @ path[-1].gradient > (PER_TERM_GAIN if strength else SHARED_GAIN):
            break
        if (found := _line_search(evaluated, path[-1], direction, bounds)) is None:
            break
        path.append(found)
    return path[-1].log_lam, path[-1].error


def _direction(path: list[_Point], bounds: np.ndarray) -> np.ndarray:
    """L-BFGS's next step, among the λ that are not pressed against a bound."""
    last, recent = path[-1], ([path[0]] * MEMORY + path)[-MEMORY - 1 :]  # a point that repeats changes nothing
    is_free = last.log_lam != np.where(last.gradient > 0, *bounds)
    log_lams, gradients = is_free * np.stack([(point.log_lam, point.gradient) for point in recent], axis=1)
    if len(path) > 1:
        with precision(np.float64):
            direction = -programs.call(_preconditioned, log_lams, gradients)
        if direction @ last.gradient < 0:
            return direction
    return -gradients[-1] / (np.linalg.norm(gradients[-1]) or 1)


def _preconditioned(log_lams: Array, gradients: Array) -> Array:
    """The last gradient, times the inverse Hessian that these points imply. Both are (point, λ)."""
    import optax  # which is slow to import

    lbfgs = optax.scale_by_lbfgs(MEMORY)

    def remember(state: Any, point: tuple[Array, Array]) -> tuple[Any, Any]:
        return lbfgs.update(point[1], state, point[0])[::-1]

    return lax.scan(remember, lbfgs.init(log_lams[0]), (log_lams, gradients))[1][-1]


def _line_search(
    evaluated: Callable[[np.ndarray], _Point], start: _Point, direction: np.ndarray, bounds: np.ndarray
) -> _Point | None:
    """Lengthen or bisect the step until Wolfe's conditions hold. None if no step lowers the value."""
    found, length, too_short, too_long = None, 1.0, 0.0, np.inf
    for _ in range(MOST_TRIALS):
        goal = start.log_lam + length * direction
        trial = evaluated(np.clip(goal, *bounds))
        slope, new_slope = (point.gradient @ (trial.log_lam - start.log_lam) for point in (start, trial))
        if not (trial.value < start.value + ARMIJO * min(slope, 0) and np.isfinite(new_slope)):
            too_long = length
        elif new_slope < WOLFE * slope and (trial.log_lam == goal).all():
            found, too_short = trial, length
        else:
            return trial
        length = min(LONGER * length, (too_short + too_long) / 2)
    return found

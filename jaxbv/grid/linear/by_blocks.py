"""The fitter for rows or terms that are too many to hold: ridge, for one target or several, and classes.

Ridge is solved on a compressed design, which takes a few passes over the rows. Classes take a pass for each step.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from jaxbv.features.design import TiledRows
from jaxbv.features.rounding import PROBED_ROWS
from jaxbv.grid import gathering
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear import scoring, tasks
from jaxbv.grid.linear.blocks import Blocks
from jaxbv.grid.linear.compression import Compressed, compressed
from jaxbv.grid.outputs import Batch, Fits, Output, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, chunks, equal_length
from jaxbv.solvers.lbfgs.plan import LbfgsPlan
from jaxbv.solvers.lbfgs.step import MAX_STEPS, Point, State, Stepper, evaluate
from jaxbv.solvers.ridge import direct
from jaxbv.solvers.rowspace import with_intercept
from jaxbv.solvers.solution import Solution

MOST_HELD = 250_000_000  # rows × (terms + classes). A smaller job in memory is quicker when it is held whole
MOST_TERMS = 6000  # the side of the Gram matrix
THETAS_A_LAM = 48  # L-BFGS's memory and state, before and after a step
MOST_LAMS = 8  # that step together. A small λ takes more steps than a large one


def suits(job: LinearJob) -> bool:
    if job.monomials is None or job.course_mean is not None or job.columns is not None or not job.solver.exact:
        return False
    rows, terms, targets = len(job.y), int(job.counts[-1]), job.y[0].size
    if not 1 < terms <= min(MOST_TERMS, rows) or terms != job.builder.size:
        return False
    is_mapped = not job.source.in_memory
    if job.loss == SQUARED:
        is_ridge = job.solver.closed_form if job.penalty is None else not job.penalty.l1.any()
        is_past_memory = rows * terms > MOST_HELD and (is_mapped or targets > 1)  # `by_rows` streams one target's terms
        return is_ridge and (is_past_memory or (is_mapped and terms > targets))  # or else y is the larger anyway
    is_penalised = job.loss in (LOGISTIC, SOFTMAX) and job.penalty is None and job.lams[0] > 0
    return bool(is_penalised and (is_mapped or rows * (terms + job.classes) > MOST_HELD))


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job = run.job
    if not suits(job):
        return
    for subset in np.flatnonzero(pending.any(0)).tolist():
        sets = job.train_sets(np.array([subset]))
        origin = gathering.origin_of(job, sets)
        if job.y.ndim == 2:
            origin = origin._replace(y=tasks.origin_of_targets(job)[None])
        train = Blocks(run, subset, sets[0], origin)
        whole, fitter = compressed(train), _ridge if job.loss == SQUARED else _classes
        for model in np.flatnonzero(pending[:, subset])[:, None]:
            for lams, solution in fitter(train, whole, model):
                batch = Batch(np.array([subset]), 1, origin, model, lams, job.counts[model])
                solution = jax.tree.map(itemgetter((None, None)), solution)  # (subset, model, lam, ...)
                fits = Fits(solution, solution.error, jax.tree.map(itemgetter(None), whole.basis))
                for output in scoring.scored_in_blocks(run, Output(batch, fits, None)):
                    yield from fitted(job, "blocks", output)


def _solve_ridge(whole: Compressed, probed: TiledRows, rows: Array, shared: tasks.Shared, method: Method) -> Solution:
    design, targets = whole.design, jnp.atleast_2d(whole.design.y)
    rounding = shared.builder.rounding(probed, whole.basis, shared.rounding)
    task_for = tasks.tasks_of(design._replace(y=targets.mean(0)), whole.basis, rows, rounding, shared, method)
    solution, fit_targets = direct.for_targets(task_for(shared.counts[0]))
    theta, errors = fit_targets(targets)
    return solution._replace(theta=theta.reshape(len(theta), *design.y.shape[:-1], -1), error=errors.mean(1))


def _ridge(train: Blocks, whole: Compressed, model: np.ndarray) -> Iterator[tuple[np.ndarray, Solution]]:
    job, lams = train.run.job, np.arange(len(train.run.job.lams))
    counted = np.flatnonzero(job.w[train.rows])
    probed, shared = train.block(counted[:PROBED_ROWS], PROBED_ROWS), tasks.shared_of(job, job.builder, model, lams)
    found = programs.call(_solve_ridge, whole, probed, np.array(len(counted)), shared, method=job.method)
    # The compressed design lacks the part of y that no term explains. One pass at the least λ gives it.
    least = scoring.score_blocks(train, whole.basis, found.theta[None, :1], scoring.Settings(SQUARED, 0, by_row=False))
    unexplained = least.error.item() - found.error[0]
    yield lams, found._replace(history=found.history + np.array([[unexplained], [0]]), error=found.error + unexplained)


def _classes(train: Blocks, whole: Compressed, model: np.ndarray) -> Iterator[tuple[np.ndarray, Solution]]:
    """By L-BFGS. The λ go in groups from the largest down, each from where the last one ended."""
    job = train.run.job
    classes, is_used = max(job.classes, 1), np.arange(job.builder.size) < job.counts[model]
    observed_rows = job.splits.val_rows.max() if job.observer else 0
    lam_bytes = FLOAT_BYTES * classes * (THETAS_A_LAM * len(is_used) + observed_rows)
    lanes = equal_length(len(job.lams), min(train.run.placement.budget / lam_bytes, MOST_LAMS))
    plan = LbfgsPlan(lanes, tiles=1, starts_from_gram=True, hessian_steps=None, starts_in_float32=False)

    directions, values = programs.call(_directions, np.where(is_used[:, None], whole.design.columns, 0))
    basis, m, tol = whole.basis._replace(gain=whole.basis.gain * is_used), whole.design.m, np.array(job.tol)
    stepper = Stepper(values, m, tol, tol, classes, job.loss, plan, is_penalised=True)

    def rotated(theta: np.ndarray, by: np.ndarray) -> np.ndarray:
        return (theta.reshape(-1, len(by)) @ by).reshape(lanes, -1)

    start = np.zeros(classes * len(is_used))
    for indices, real in reversed(list(chunks(np.arange(len(job.lams)), lanes))):
        lams, trial = job.lams[indices], np.tile(start, (lanes, 1))
        solution: Any = None
        state = programs.call(_first_state, stepper, start)
        while state.active.any() and state.step < MAX_STEPS:
            shared = (job.builder, basis, rotated(trial, directions.T), lams, m)
            value, error, gradient = train.total(_evaluate_block, (job.loss, job.classes), shared, lanes * classes)
            point = Point(trial, value, error, rotated(gradient, directions))
            state, trial, solution = programs.call(_advance, stepper, state, point, lams)
        start = solution.theta[0] if state.converged[0] else start
        theta = rotated(solution.theta, directions.T).reshape(lanes, *job.theta_shape)
        yield indices[:real], solution._replace(theta=theta)


def _directions(columns: Array) -> tuple[Array, Array]:
    """(term, direction), in which a compressed design's Gram matrix is diagonal; and the terms' singular values."""
    terms = jnp.nan_to_num(columns[1:, 1:], posinf=0, neginf=0)  # LAPACK may never return from NaN
    vectors, values, _ = jnp.linalg.svd(terms, full_matrices=False)
    return with_intercept(jnp.where(terms.any(1)[:, None], vectors, 0)), values


def _evaluate_block(rows: TiledRows, shared: tuple[Any, ...], settings: tuple[Loss, int]) -> tuple[Array, Array, Array]:
    (builder, basis, theta, lams, m), (loss, classes) = shared, settings
    design = tasks.design_of(rows, builder, basis, classes, m)
    return evaluate(theta, lams * design.share.sum(), design, loss)  # with the block's share of the penalty


def _first_state(stepper: Stepper, theta: Array) -> State:
    return stepper.first_state(theta, stepper.first_preconditioner(), jnp.ones(stepper.plan.lanes, bool))


def _advance(stepper: Stepper, state: State, trial: Point, lams: Array) -> tuple[State, Array, Solution]:
    """The state after a trial, the θ to try next, and the solution so far."""
    state = stepper.with_direction(stepper.after_trial(state, trial, lams), lams, wanted=state.active)
    return state, state.point.theta + state.move, state.solution()

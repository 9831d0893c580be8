"""The fitter for rows or terms that are too many to hold: ridge, for one target or several, and classes.

Ridge is solved on a compressed design, which takes a few passes over the rows. Classes take a pass for each step.
"""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, cost, error, one_hot
from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from jaxbv.data.mapped import MappedRows
from jaxbv.features.design import TiledRows
from jaxbv.features.rounding import PROBED_ROWS
from jaxbv.grid import gathering
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.job import LinearJob
from jaxbv.grid.linear import blocks, tasks
from jaxbv.grid.linear.blocks import Blocks
from jaxbv.grid.linear.compression import Compressed, compressed
from jaxbv.grid.outputs import Batch, Fits, Output, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import FLOAT_BYTES, chunks, equal_length
from jaxbv.solvers.lbfgs import search as lbfgs
from jaxbv.solvers.lbfgs import streamed
from jaxbv.solvers.protocol import Conditions, Task
from jaxbv.solvers.ridge import many_targets
from jaxbv.solvers.solution import Solution, Status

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
    is_mapped = isinstance(job.source, MappedRows)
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
            origin = origin._replace(y=job.y[None, np.argmax(job.w > 0)] * job.shifts_y)
        train = blocks.training(run, subset, origin)
        fitter = _ridge if job.loss == SQUARED else _classes
        yield from fitter(train, compressed(train), np.flatnonzero(pending[:, subset]))


def _finished(train: Blocks, route: str, model: int, lams: np.ndarray, fits: Fits) -> Iterator[Fitted]:
    """Score one model's fits, whose arrays are (lam, ...)."""
    job, (solution, train_error, basis) = train.run.job, fits
    solution, train_error = jax.tree.map(lambda array: array[None], (solution, train_error))
    val, scores = blocks.validation(train.run, train.subset, train.origin), None
    if len(val.rows) and job.y.ndim == 2:
        scores, extras = blocks.target_scores(val, basis, solution.theta)
        solution = solution._replace(extras=extras)
    elif len(val.rows):
        scores = blocks.scores(val, basis, solution.theta, by_row=job.observer is not None)
    batch = Batch(np.array([train.subset]), 1, train.origin, np.array([model]), lams, job.counts[[model]])
    of_subset = jax.tree.map(lambda array: array[None], (Fits(solution, train_error, basis), scores))
    return fitted(job, route, Output(batch, *of_subset))


def _leading(design: Design, count: Array) -> Design:
    """With only the first `count` terms. If they overflowed, y is NaN."""
    columns = jnp.where(jnp.arange(len(design.columns))[:, None] < count, design.columns, 0)
    is_finite = jnp.isfinite(jnp.sum(columns**2))  # LAPACK may never return from NaN
    return design._replace(columns=jnp.where(is_finite, columns, 0), y=jnp.where(is_finite, design.y, jnp.nan))


def _solve_ridge() -> Any:
    def solve(whole: Compressed, probed: TiledRows, shared: tasks.Shared, most_rank: Array) -> tuple[Solution, Array]:
        design, builder = _leading(whole.design, shared.counts[0]), shared.builder
        targets = jnp.atleast_2d(design.y)
        task = Task(
            design=design._replace(y=targets.mean(0)),
            lams=shared.lams,
            loss=SQUARED,
            tol=shared.tol,
            norms=builder.norms,
            most_rank=most_rank,
            rounding=builder.rounding(probed, whole.basis, shared.rounding),
            conditions=Conditions(linear=True),
            penalty=shared.penalty,
        )
        solution, theta_of = many_targets.linear_in_y(task)

        def of_target(y: Array) -> tuple[Array, Array]:
            theta = theta_of(y)
            return theta, jax.vmap(error, (0, None, None))(theta, design._replace(y=y), SQUARED)

        theta, errors = jax.vmap(of_target, 0, 1)(targets)
        return solution._replace(theta=theta.reshape(len(theta), *design.y.shape[:-1], -1)), errors.mean(1)

    return solve


def _ridge(train: Blocks, whole: Compressed, models: np.ndarray) -> Iterator[Fitted]:
    job, lams = train.run.job, np.arange(len(train.run.job.lams))
    counted = np.flatnonzero(job.w[train.rows])
    probed = train.block(counted[:PROBED_ROWS], PROBED_ROWS)
    for model in models.tolist():
        shared = tasks.shared_of(job, job.builder, np.array([model]), lams)
        most_rank = np.array(len(counted) - job.intercept)
        solution, errors = programs.fetch(programs.call(_solve_ridge, (), whole, probed, shared, most_rank))
        # The compressed design lacks the part of y that no term explains. One pass at the least λ gives it.
        closest = solution.theta[None, :1]
        if job.y.ndim == 2:
            least_error = blocks.target_scores(train, whole.basis, closest)[0].error
        else:
            least_error = blocks.scores(train, whole.basis, closest, by_row=False).error
        unexplained = least_error[0, 0] - errors[0]
        history = solution.history + np.array([unexplained, 0])[:, None]
        fits = Fits(solution._replace(history=history), errors + unexplained, whole.basis)
        yield from _finished(train, "blocks", model, lams, fits)


def _evaluate_block(rows: TiledRows, shared: tuple[Any, ...], settings: tuple[Loss, int]) -> tuple[Array, Array, Array]:
    """A block's part of the cost, the error and the gradient."""
    (builder, basis, theta, lams, m), (loss, classes) = shared, settings
    columns = jnp.where(rows.w > 0, builder.expand(rows.x, basis), 0)
    design = Design(columns, one_hot(rows.y, classes), rows.w / m, m)

    def cost_and_error(theta: Array, lam: Array) -> tuple[Array, Array]:
        theta = theta.reshape(*design.y.shape[:-1], -1)
        return cost(theta, lam * design.share.sum(), design, loss), error(theta, design, loss)

    (value, mean_loss), gradient = jax.vmap(jax.value_and_grad(cost_and_error, has_aux=True))(theta, lams)
    return value, mean_loss, gradient


def _gram() -> Any:
    return lambda design, count: streamed.Gram.of(_leading(design, count))


def _step() -> Any:
    return streamed.step


def _descend(train: Blocks, basis: Any, gram: streamed.Gram, lams: np.ndarray, start: np.ndarray) -> Solution:
    """Its θ is (lam, parameter)."""
    job = train.run.job
    history: list[Any] = []
    state = streamed.start(np.tile(start, (len(lams), 1)), job.classes)
    while np.any(programs.fetch(state.active)) and len(history) < lbfgs.MAX_STEPS:
        shared = (job.builder, basis, state.trial, lams, np.array(train.weight))
        sums = train.total(_evaluate_block, (job.loss, job.classes), shared, len(lams) * job.classes)
        state = programs.call(_step, (), state, streamed.Point(state.trial, *sums), gram, lams, np.array(job.tol))
        point = programs.fetch(state.point)
        history.append([point.value, np.linalg.norm(point.gradient, axis=1)])
    status = np.where(programs.fetch(state.converged), Status.CONVERGED, Status.STOPPED)
    status = np.where(np.isfinite(point.value), status, Status.OVERFLOW).astype(np.int8)
    return Solution(point.theta, history[-1][1], status, np.array(history), error=point.error)


def _classes(train: Blocks, whole: Compressed, models: np.ndarray) -> Iterator[Fitted]:
    """The λ go in groups from the largest down, each from where the last one ended."""
    job, size = train.run.job, train.run.job.builder.size
    observed_rows = job.splits.val_rows.max() if job.observer else 0
    lam_bytes = FLOAT_BYTES * max(job.classes, 1) * (THETAS_A_LAM * size + observed_rows)
    length = equal_length(len(job.lams), min(train.run.placement.budget / lam_bytes, MOST_LAMS))
    for model in models.tolist():
        gram = programs.call(_gram, (), whole.design, np.array(job.counts[model]))
        basis = whole.basis._replace(gain=np.where(np.arange(size) < job.counts[model], whole.basis.gain, 0))
        start = np.zeros(max(job.classes, 1) * size)
        for lams, real in reversed(list(chunks(np.arange(len(job.lams)), length))):
            solution = _descend(train, basis, gram, job.lams[lams], start)
            if solution.status[0] == Status.CONVERGED:
                start = solution.theta[0]
            theta = solution.theta.reshape(length, *job.theta_shape)
            fits = Fits(solution._replace(theta=theta, error=None), solution.error, whole.basis)
            yield from _finished(train, "blocks", model, lams[:real], fits)

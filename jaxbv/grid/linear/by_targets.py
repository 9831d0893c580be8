"""The fitters for several targets: each subset is factorised once, and the targets then pass in chunks.

`from_moments` needs only sums of products. The subsets where those lose too many digits are fitted `directly`.
θ is linear in y, so the status and the gradient's norm are those of the fit to the mean target.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Design, cost, error
from jaxbv.core.losses import SQUARED
from jaxbv.features.design import FEWEST_TERMS, TiledRows
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import padded_index
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear import tasks
from jaxbv.grid.outputs import Batch, Fits, Output, Scores, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime.chunks import (
    FLOAT_BYTES,
    buckets,
    chunk_length,
    chunks,
    equal_length,
    even_wave,
    padded,
    round_up,
    waves,
)
from jaxbv.runtime.scope import one_blas_thread
from jaxbv.solvers.protocol import Task
from jaxbv.solvers.ridge import many_targets
from jaxbv.solvers.ridge.direct import Direct
from jaxbv.solvers.solution import Solution, norms, status_of

ARRAYS_ALIVE = 4  # of each shape
FACTORING_FLOPS = 30  # for each multiplication that the sizes imply
UNOPTIMISED_FLOPS = 1e8  # below this much work, unoptimised loops are done before optimised ones would have compiled
QUICK_FLOPS = 1e9  # below this much work, the direct solver is done before a second program would have compiled


class _Settings(NamedTuple):
    method: Method
    targets: int
    with_theta: bool
    with_correlation: bool


class _Subset(NamedTuple):
    train: TiledRows  # in one tile
    val: TiledRows
    train_index: Any  # (row,): where the rows lie in the targets
    val_index: Any


_Shared = tuple[tasks.Shared, Array]  # with the targets, as (chunk, row, target)


def _prepare(subset: _Subset, shared: tasks.Shared, method: Method) -> tuple[Task, Design, Any]:
    """The mean target's task, the validation rows' design, and the basis."""
    task_for, basis = tasks.prepare(subset.train, shared, method, compress=False)
    x, y, w = (part[0] for part in subset.val)
    used = jnp.arange(shared.builder.size) < shared.counts[0]
    columns = jnp.where(used[:, None] & (w > 0), shared.builder.expand(x, basis), 0)
    return task_for(shared.counts[0]), Design(columns, y, w / w.sum(), w.sum()), basis


def _by_target(by_chunk: Array, settings: _Settings) -> Array:
    """(chunk, lam, target, ...) -> (lam, target, ...)."""
    joined = jnp.moveaxis(by_chunk, 0, 1)
    return joined.reshape(len(joined), -1, *joined.shape[3:])[:, : settings.targets]


def _as_one_model(solution: Solution, train_error: Array, basis: Any, scores: Scores) -> tuple[Fits, Scores]:
    solution, train_error, scores = jax.tree.map(lambda array: array[None], (solution, train_error, scores))
    return Fits(solution, train_error, basis), scores


def _solve_from_moments(subset: _Subset, shared: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    task, val, basis = _prepare(subset, shared[0], settings.method)
    design = task.design
    root, val_root = jnp.sqrt(design.share), jnp.sqrt(jnp.where(val.m > 0, val.share, 0))
    rounding = jnp.sum(jnp.where(design.columns.any(1)[:, None], task.rounding, 0) ** 2)
    terms = design.columns[1:] * root, val.columns[1:] * val_root
    factors = many_targets.factorise(*terms, task.lams / design.m, task.most_rank, rounding)

    def solve(train_y: Array, val_y: Array, with_theta: bool) -> tuple[Any, ...]:
        mean = (design.share * design.columns[0]) @ train_y
        train_y, val_y = (train_y - mean) * root[:, None], (val_y - mean) * val_root[:, None]
        along, theta = factors.along(train_y), None
        if with_theta:
            theta = jnp.insert(factors.theta(along), 0, mean, axis=-1)
        train_error, val_error, is_accurate = many_targets.errors(factors, along, train_y, val_y)
        extras = {"target_val_error": val_error}
        if settings.with_correlation:
            extras["target_correlation"], is_close = many_targets.correlations(factors, along, val_y, val_root)
            is_accurate &= is_close
        return theta, train_error, extras, is_accurate

    def solve_chunk(y: Array) -> tuple[Any, ...]:
        return solve(y[subset.train_index], y[subset.val_index], settings.with_theta)

    *by_chunk, is_chunk_accurate = lax.map(solve_chunk, shared[1])
    theta, train_error, extras = jax.tree.map(lambda part: _by_target(part, settings), by_chunk)
    val_error = extras["target_val_error"] = jnp.where(val.m > 0, extras["target_val_error"], jnp.nan)
    is_accurate = factors.is_safe & is_chunk_accurate.all() & jnp.isfinite(design.y).all()

    mean_theta = solve(design.y[:, None], val.y[:, None], with_theta=True)[0][:, 0]
    value, gradient = jax.vmap(jax.value_and_grad(cost), (0, 0, None, None))(mean_theta, task.lams, design, SQUARED)
    history = jnp.stack([value, norms(gradient)])[None]
    solution = Solution(theta, norms(gradient), status_of(is_accurate, value), history, extras=extras)
    return *_as_one_model(solution, train_error.mean(1), basis, Scores(val_error.mean(1))), is_accurate


def _solve_directly(subset: _Subset, shared: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    task, val, basis = _prepare(subset, shared[0], settings.method)
    design = task.design
    solution, theta_of = many_targets.linear_in_y(task)

    def solve_target(y: Array) -> tuple[Any, ...]:
        train, val_y = design._replace(y=y[subset.train_index]), y[subset.val_index]
        theta = theta_of(train.y)  # (lam, term)
        train_error = jax.vmap(error, (0, None, None))(theta, train, SQUARED)
        varying = theta[:, 1:] @ val.columns[1:]
        losses = SQUARED.fn(varying + theta[:, :1] * val.columns[0], val_y)
        extras = {"target_val_error": losses @ val.share, "target_val_square": losses**2 @ val.share}
        if settings.with_correlation:
            val_y -= val_y @ val.share
            means = (values @ val.share for values in (varying, varying**2, varying * val_y, val_y, val_y**2))
            extras["target_correlation"] = many_targets.correlation(*means)
        return theta if settings.with_theta else None, train_error, extras, losses

    def solve_chunk(y: Array) -> tuple[Any, ...]:
        *by_target, losses = jax.vmap(solve_target, 1, 1)(y)  # (lam, target, ...)
        return by_target, losses.sum(1)

    by_chunk, losses = lax.map(solve_chunk, shared[1])
    theta, train_error, extras = jax.tree.map(lambda part: _by_target(part, settings), by_chunk)
    train_error = jnp.where(jnp.isfinite(design.y).all(), train_error.mean(1), jnp.nan)
    val_error = extras["target_val_error"]
    solution = Solution(theta, solution.grad_norm, solution.status, solution.history, extras=extras)
    scores = Scores(val_error.mean(1), (losses.sum(0) / settings.targets) ** 2 @ val.share)
    return *_as_one_model(solution, train_error, basis, scores), jnp.array(True)


def from_moments(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job = run.job
    if job.observer is not None or job.course_mean is not None or job.penalty is not None:
        return  # it knows nothing of rows' losses, of the course's norm or of terms without a penalty
    work = job.subset_rows.sum() * len(job.lams) * job.y.shape[1] * job.counts
    for model in np.flatnonzero(work > QUICK_FLOPS).tolist():
        for output in _outputs(run, _solve_from_moments, model, np.flatnonzero(pending[model])):
            yield from fitted(job, "gram", output)


def directly(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    for model in np.flatnonzero(pending.any(1)).tolist():
        for output in _outputs(run, _solve_directly, model, np.flatnonzero(pending[model])):
            yield from fitted(run.job, Direct.route, output)


def _outputs(run: Run[LinearJob], kernel: Any, model: int, subsets: np.ndarray) -> Iterator[Output]:
    job, placement, targets = run.job, run.placement, run.job.y.shape[1]
    settings = _Settings(job.method, targets, job.keep_theta or job.keep_predictors, job.keep_correlation)
    sizes, val_rows = job.subset_rows.ravel()[subsets], padded(max(int(job.splits.val_rows.max()), 1))
    thetas = len(job.lams) if kernel is _solve_directly or settings.with_theta else 1  # held for each target

    def flops(rows: Any, terms: Any) -> Any:
        return (rows + val_rows) * terms * (FACTORING_FLOPS * np.minimum(rows, terms) + 4 * thetas * targets)

    # Small models share the program of a larger one.
    alike = buckets(job.counts, lambda terms: len(subsets) * flops(sizes.mean(), terms), placement)
    terms = max(int(job.counts[next(group for group in alike if model in group)].max()), FEWEST_TERMS)
    target_bytes = ARRAYS_ALIVE * FLOAT_BYTES * thetas * (sizes.max() + val_rows + terms)
    y_origin = job.y[np.argmax(job.w > 0)] * job.shifts_y
    y = _in_chunks(job.y - y_origin, placement.budget / target_bytes)
    models, lams = np.array([model]), np.arange(len(job.lams))
    shared = (tasks.shared_of(job, job.builder.leading(terms), models, lams), y)

    def call(subsets: np.ndarray, real: int, rows: int) -> tuple[Batch, _Subset]:
        train, origin = run.train_rows(subsets, (1, rows))
        val = run.val_rows(subsets, (1, val_rows), origin)
        item = _Subset(train, val, _index(job.train_sets(subsets), rows), _index(job.val_sets(subsets), val_rows))
        of_targets = origin._replace(y=np.broadcast_to(y_origin, (len(subsets), targets)))
        return Batch(subsets, real, of_targets, models, lams, job.counts[models]), item

    for group in buckets(sizes, lambda rows: flops(rows, terms), placement):
        rows = padded(int(sizes[group].max()))
        subset_bytes = ARRAYS_ALIVE * FLOAT_BYTES * (rows + val_rows) * terms + target_bytes * y.shape[-1]
        length = chunk_length(len(group), flops(rows, terms), subset_bytes, placement)
        unoptimised = len(group) * flops(rows, terms) < UNOPTIMISED_FLOPS
        at_once = even_wave(len(group), placement.cores) if length == 1 else 1
        for wave in waves((call(*chunk, rows) for chunk in chunks(subsets[group], length)), at_once):
            with one_blas_thread(placement, 0 if len(group) >= placement.cores else min(rows, terms)):
                results = run.map_each(kernel, settings, [(item, shared) for _, item in wave], unoptimised)
            yield from (Output(batch, *result) for (batch, _), result in zip(wave, results, strict=True))


def _index(sets: list[np.ndarray], rows: int) -> np.ndarray:
    return padded_index(sets, (1, rows))[0][:, 0].astype(np.int32)


def _in_chunks(y: np.ndarray, most: float) -> np.ndarray:
    """(row, target) -> (chunk, row, target), padded with targets that are 0."""
    length = equal_length(y.shape[1], most)
    filled = np.pad(y, ((0, 0), (0, round_up(y.shape[1], length) - y.shape[1])))
    return np.moveaxis(filled.reshape(len(y), -1, length), 1, 0)

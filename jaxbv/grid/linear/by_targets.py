"""The fitters for several targets: each subset is factorised once, and the targets then pass in chunks.

`from_moments` needs only sums of products. The subsets where those lose too many digits are fitted `directly`.
θ is linear in y, so the status and the gradient's norm are those of the fit to the mean target.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.features.design import TiledRows
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import padded_index
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear import planning, scoring, tasks
from jaxbv.grid.outputs import Batch, Fits, Output, Scores, fitted
from jaxbv.grid.run import Run
from jaxbv.runtime.chunks import chunks, equal_length, waves
from jaxbv.runtime.scope import one_blas_thread
from jaxbv.runtime.shapes import padded
from jaxbv.solvers.protocol import costs_and_gradients
from jaxbv.solvers.ridge import direct, moments
from jaxbv.solvers.solution import Solution, norms, status_of

QUICK_FLOPS = 1e9  # below this much work, the direct solver is done before a second program would have compiled


class _Settings(NamedTuple):
    method: Method
    scoring: scoring.Settings
    targets: int
    with_theta: bool


class _Subset(NamedTuple):
    train: TiledRows  # in one tile
    val: TiledRows  # likewise
    train_index: Any  # (row,): where the rows lie in the targets
    val_index: Any


_Shared = tuple[tasks.Shared, Array]  # with the targets, as (chunk, row, target)


def _by_target(by_chunk: Array, targets: int) -> Array:
    """(chunk, lam, target, ...) -> (model, lam, target, ...), for one model."""
    joined = jnp.moveaxis(by_chunk, 0, 1)
    return joined.reshape(1, len(joined), -1, *joined.shape[3:])[:, :, :targets]


def _finished(solution: Solution, basis: Any, by_chunk: Any, settings: _Settings) -> tuple[Fits, Scores]:
    """`by_chunk` has θ, the training errors and the scores of each target."""
    theta, train_error, by_target = jax.tree.map(lambda part: _by_target(part, settings.targets), by_chunk)
    solution = jax.tree.map(lambda array: array[None], solution)._replace(theta=theta)
    return Fits(solution, train_error.mean(2), basis), Scores(
        by_target["target_val_error"].mean(2), by_target=by_target
    )


def _solve_from_moments(subset: _Subset, with_targets: _Shared, settings: _Settings) -> tuple[Fits, Scores, Array]:
    (shared, targets), count = with_targets, with_targets[0].counts[0]
    task_for, basis = tasks.prepare(subset.train, shared, settings.method, compress=False)
    task, val = task_for(count), tasks.design_of(subset.val, shared.builder, basis, 0, subset.val.w.sum())
    design, is_used = task.design, jnp.arange(shared.builder.size)[1:, None] < count
    root, val_root = jnp.sqrt(design.share), jnp.sqrt(jnp.where(val.m > 0, val.share, 0))
    rounding = jnp.sum(jnp.where(design.columns.any(1)[:, None], task.rounding, 0) ** 2)
    terms = design.columns[1:] * root, jnp.where(is_used, val.columns[1:], 0) * val_root
    factors = moments.factorise(*terms, task.lams / design.m, task.most_rank, rounding)

    def solve(train_y: Array, val_y: Array, with_theta: bool) -> tuple[Any, Array]:
        mean = (design.share * design.columns[0]) @ train_y
        train_y, val_y = (train_y - mean) * root[:, None], (val_y - mean) * val_root[:, None]
        along, roots = factors.along(train_y), val_root if settings.scoring.with_correlation else None
        train_error, scores, is_accurate = moments.errors(factors, along, train_y, val_y, roots)
        theta = jnp.insert(factors.theta(along), 0, mean, axis=-1) if with_theta else None
        return (
            theta,
            train_error,
            jax.tree.map(lambda score: jnp.where(val.m > 0, score, jnp.nan), scores),
        ), is_accurate

    by_chunk, is_accurate = lax.map(
        lambda y: solve(y[subset.train_index], y[subset.val_index], settings.with_theta), targets
    )
    is_accurate = factors.is_safe & is_accurate.all() & jnp.isfinite(design.y).all()
    of_mean = solve(design.y[:, None], val.y[:, None], with_theta=True)[0][0][:, 0]
    value, gradient = costs_and_gradients(of_mean, task)
    solution = Solution(None, norms(gradient), status_of(is_accurate, value), jnp.stack([value, norms(gradient)])[None])
    return *_finished(solution, basis, by_chunk, settings), is_accurate


def _solve_directly(subset: _Subset, with_targets: _Shared, settings: _Settings) -> tuple[Fits, Scores]:
    shared, targets = with_targets
    task_for, basis = tasks.prepare(subset.train, shared, settings.method, compress=False)
    solution, fit_targets = direct.for_targets(task_for(shared.counts[0]))

    def solve(y: Array) -> tuple[Any, Array | None]:
        theta, train_error = fit_targets(y[subset.train_index].T)
        val = subset.val._replace(y=y[None, subset.val_index])
        scores = scoring.score((val, theta[None], basis), (shared.builder, shared.counts), settings.scoring)
        by_target = jax.tree.map(lambda array: array[0], scores.by_target)
        return (theta if settings.with_theta else None, train_error, by_target), scores.losses

    by_chunk, losses = lax.map(solve, targets)
    fits, scores = _finished(solution, basis, by_chunk, settings)
    if losses is not None:  # each is a mean over a chunk, in which padding has no loss
        losses, w = losses.sum(0) * targets.shape[-1] / settings.targets, subset.val.w[0]
        scores = scores._replace(square=losses**2 @ w / w.sum())
    return fits, scores


def from_moments(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    job = run.job
    if job.observer is not None or job.course_mean is not None or job.penalty is not None:
        return  # it knows nothing of rows' losses, of the course's norm or of terms without a penalty
    is_large = job.subset_rows.sum() * len(job.lams) * job.y.shape[1] * job.counts > QUICK_FLOPS
    for output in _outputs(run, _solve_from_moments, pending & is_large[:, None]):
        yield from fitted(job, "gram", output)


def directly(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    for output in _outputs(run, _solve_directly, pending):
        yield from fitted(run.job, direct.Direct.route, output)


def _outputs(run: Run[LinearJob], kernel: Callable[..., Any], pending: np.ndarray) -> Iterator[Output]:
    job, targets, lams = run.job, run.job.y.shape[1], np.arange(len(run.job.lams))
    settings = _Settings(job.method, scoring.Settings.of(job), targets, job.keep_theta or job.keep_predictors)
    thetas = len(lams) if kernel is _solve_directly or settings.with_theta else 1  # held for each target
    val_tiles, y_origin = (1, padded(int(job.splits.val_rows.max()))), tasks.origin_of_targets(job)

    def calls(plan: planning.Plan, model: np.ndarray, y: np.ndarray) -> Iterator[tuple[Batch, Any]]:
        shared = (tasks.shared_of(job, plan.builder, model, lams), y)
        for subsets, real in chunks(plan.subsets[pending[model, plan.subsets]], plan.length):
            train, origin = run.train_rows(subsets, plan.tiles)
            indices = _index(job.train_sets(subsets), plan.tiles), _index(job.val_sets(subsets), val_tiles)
            item = _Subset(train, run.val_rows(subsets, val_tiles, origin), *indices)
            origin = origin._replace(y=np.broadcast_to(y_origin, (len(subsets), targets)))
            yield Batch(subsets, real, origin, model, lams, job.counts[model]), (item, shared)

    for plan in planning.for_targets(job, run.placement, thetas * targets):
        if not pending[np.ix_(plan.models, plan.subsets)].any():
            continue
        y = _in_chunks(job.y - y_origin, plan.shape.lams / thetas)
        side = 0 if plan.calls_at_once > 1 else min(plan.tiles[1], plan.builder.size)
        for model in plan.models[:, None]:
            for wave in waves(calls(plan, model, y), plan.calls_at_once):
                with one_blas_thread(run.placement, side):
                    results = run.map_each(kernel, settings, [arguments for _, arguments in wave], plan.unoptimised)
                yield from (Output(batch, *result) for (batch, _), result in zip(wave, results, strict=True))


def _index(sets: list[np.ndarray], tiles: tuple[int, int]) -> np.ndarray:
    return padded_index(sets, tiles)[0][:, 0].astype(np.int32)


def _in_chunks(y: np.ndarray, most: float) -> np.ndarray:
    """(row, target) -> (chunk, row, target), padded with targets that are 0."""
    length = equal_length(y.shape[1], most)
    filled = np.pad(y, ((0, 0), (0, -y.shape[1] % length)))
    return np.moveaxis(filled.reshape(len(y), -1, length), 1, 0)

"""The fitter for leave-one-out from a single fit, by the hat matrix. Leaving a row out must not change the terms.

With several targets, the gradient's norm is that of the fit to their mean.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.features.design import TiledRows
from jaxbv.features.standardise import Monomials
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import gather, origin_of, padded_index
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear import tasks
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import ceil_div, equal_length
from jaxbv.runtime.shapes import TILE_ROWS, streamed_tiles
from jaxbv.solvers.protocol import costs_and_gradients
from jaxbv.solvers.solution import Status

# As fractions of the available digits:
LEVERAGE_MARGIN = 1 / 4  # 1 − leverage must stay above eps to this power, or the row is refitted
CONDITION = 3 / 8  # likewise the least singular value, with λ, over the largest

TILE_RESIDUALS = 2**19  # rows × λ × targets that stay in cache
SHORTEST_TILE = 16


class _LeftOut(NamedTuple):
    """For each row of each tile, from the fit without it."""

    train_error: Any  # (tile, row, lam): the mean over the targets
    val_error: Any  # likewise
    by_target: Any  # (tile, row, lam, target): the loss or, for one target, the residual
    is_accurate: Any  # (tile, row)


def suits(job: LinearJob) -> bool:
    if not job.is_plain_ridge or job.gaps is not None or job.keep_theta or job.keep_predictors:
        return False
    has_fixed_units = isinstance(job.builder, Monomials) and job.builder.scale is not None
    unscaled = job.keeps_scale or has_fixed_units or not job.lams.any()
    whole = job.splits.leaves_one_out and job.sizes is None and job.splits.repeats == 1
    return bool(unscaled and whole and len(job.y) > job.counts[-1] + 1)


def _leave_each_out(
    item: tuple[TiledRows, Array | None], shared: tasks.Shared, method: Method
) -> tuple[_LeftOut, Array]:
    """`item` has the rows and, if there are several targets, those as (tile, row, target)."""
    (rows, targets), (builder, (count,), lams, tol, *_) = item, shared
    task_for, basis = tasks.prepare(rows, shared, method, compress=targets is None)
    task, used = task_for(count), jnp.arange(builder.size) < count
    design, eps, m = task.design, jnp.finfo(rows.x.dtype).eps, task.design.m
    root = jnp.sqrt(design.share)
    v, s, ut = jnp.linalg.svd(design.columns[1:] * root, full_matrices=False)
    is_nonzero = jnp.arange(len(s)) < design.columns[1:].any(1).sum()
    inverse = jnp.where(is_nonzero, 1 / (s**2 + lams[:, None] / m), 0)  # (lam, direction)
    y = design.y[:, None] if targets is None else targets.reshape(len(root), -1)
    mean = (design.share * design.columns[0]) @ y
    along_y = s[:, None] * (ut @ (root[:, None] * (y - design.columns[0][:, None] * mean)))  # (direction, target)

    slopes = (inverse * along_y.mean(1)) @ v.T
    theta = jnp.concatenate([jnp.full_like(slopes[:, :1], mean.mean()), slopes], axis=1)
    value, gradient = costs_and_gradients(theta, task)
    grad_norm = jnp.linalg.norm(gradient, axis=1)
    is_accurate = jnp.all(inverse * s[0] ** 2 < eps ** (-2 * CONDITION)) & jnp.isfinite(value).all()
    from_inputs = jnp.linalg.norm(v.T @ task.rounding[1:], axis=1)
    is_accurate &= jnp.all(inverse * from_inputs**2 < 1)
    is_accurate &= jnp.all(grad_norm <= tol * jnp.maximum(s[0], 1) * jnp.sqrt(design.share @ jnp.mean(y**2, 1)))

    def tile(part: tuple[Array, Array, Array]) -> tuple[Array, ...]:
        x, y, w = part
        along = jnp.where(used[1:, None], builder.expand(x, basis)[1:], 0).T @ v  # (row, direction)
        share = w[:, None] / m
        kept = 1 - share * (method.intercept + along**2 @ inverse.T)  # 1 − leverage, (row, lam)
        # Leaving row i out moves every residual by the hat matrix's column i, times row i's residual.
        if targets is None:
            fitted = (along @ (inverse.T * along_y))[..., None]
            residual = (y - mean)[:, None] - fitted  # (row, lam, target)
            cross = residual[..., 0] * (along @ (inverse.T**2 * along_y))
        else:
            shrunk = along[:, None] * inverse  # (row, lam, direction)
            residual = (y - mean)[:, None] - shrunk @ along_y
            # This is residual @ along_y.T, in the order that takes the least work.
            of_fitted = jnp.einsum("rld,dt,et->rle", shrunk, along_y, along_y)
            cross = jnp.sum((((y - mean) @ along_y.T)[:, None] - of_fitted) * shrunk * inverse, -1) / len(mean)
        square = jnp.mean(residual**2, -1)
        reach = method.intercept + along**2 @ (inverse.T * s[:, None]) ** 2
        change = share * (cross * lams / m + share * square / kept * reach / 2) / kept
        left_out = residual / kept[..., None]
        return square, change, kept, left_out if targets is None else left_out**2 / 2

    square, change, kept, by_target = lax.map(tile, (rows.x, rows.y[..., None] if targets is None else targets, rows.w))
    share = rows.w[..., None] / m
    total = jnp.sum(jnp.where(share > 0, share * square, 0), (0, 1)) / 2 + change
    val_error = square / kept**2 / 2
    train = total - share * val_error
    is_stable = (kept > eps**LEVERAGE_MARGIN) & (train > eps**LEVERAGE_MARGIN * total)
    return _LeftOut(train / (1 - share), val_error, by_target, is_stable.all(-1) & is_accurate), grad_norm


def _all_rows(job: LinearJob) -> tuple[TiledRows, np.ndarray | None]:
    every = [np.arange(len(job.y))]
    if job.y.ndim == 1:
        return gather(job, every, streamed_tiles(len(job.y), job.counts[-1]), origin_of(job, every)), None
    longest = np.clip(TILE_RESIDUALS // (len(job.lams) * job.y.shape[1]), SHORTEST_TILE, TILE_ROWS)
    length, origin = equal_length(len(job.y), longest), tasks.origin_of_targets(job)
    shape = ceil_div(len(job.y), length), length
    return gather(job, every, shape, origin_of(job, every)), job.y[padded_index(every, shape)[0]] - origin


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    """The folds where the formula is accurate for every model."""
    job, count = run.job, len(run.job.y)
    if not suits(job):
        return
    rows, by_model = _all_rows(job), []
    is_kept = pending.all(0) & ~np.isin(np.arange(count), list(job.pairs))
    for model in range(len(job.counts)):
        shared = tasks.shared_of(job, job.builder, np.array([model]), np.arange(len(job.lams)))
        output = programs.run(_leave_each_out, job.method, rows, shared, job.source.placement(1), job.dtype)
        left_out, grad_norm = programs.fetch(output)
        left_out = _LeftOut(*(part.reshape(-1, *part.shape[3:])[:count] for part in left_out))
        by_model.append((left_out, grad_norm[0]))
        is_kept &= left_out.is_accurate
    for model, (left_out, grad_norm) in enumerate(by_model if is_kept.any() else ()):
        yield _batch(job, model, is_kept, left_out, grad_norm)


def _batch(job: LinearJob, model: int, is_kept: np.ndarray, left_out: _LeftOut, grad_norm: np.ndarray) -> Fitted:
    folds, kept = np.flatnonzero(is_kept), slice(None) if is_kept.all() else is_kept  # a slice makes no copy
    train_error, val_error, by_target, _ = (part[kept][:, None] for part in left_out)  # (fold, model, lam, ...)
    is_scored, extras = job.w[folds, None, None] > 0, {}
    by_row: Iterable[Any] = ()
    val_error = np.where(is_scored, val_error, np.nan)
    if job.y.ndim == 2:
        extras["target_val_error"] = by_target if is_scored.all() else np.where(is_scored[..., None], by_target, np.nan)
    elif job.observer:
        by_row = zip(job.y[folds, None, None, None] - by_target, np.nan_to_num(val_error[..., None]), strict=True)
    return Fitted(
        route="leverage",
        subsets=folds,
        models=np.array([model]),
        lams=np.arange(len(job.lams)),
        train_error=train_error,
        val_error=val_error,
        status=np.broadcast_to(np.int8(Status.CONVERGED), val_error.shape),
        grad_norm=np.broadcast_to(grad_norm, val_error.shape),
        val_square=val_error**2 if job.observer else None,
        by_row=by_row,
        extras=extras,
    )

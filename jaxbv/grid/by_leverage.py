"""The fitter for leave-one-out from a single fit, by the hat matrix. Leaving a row out must not change the terms."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.core.cost import Norms, cost
from jaxbv.core.losses import SQUARED
from jaxbv.features.family import Recipe, Rows
from jaxbv.grid.fitter import Fitted
from jaxbv.grid.gathering import gather, origin_of
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.chunks import streamed_tiles
from jaxbv.solvers.solution import Status

# As fractions of the available digits:
LEVERAGE_MARGIN = 1 / 4  # 1 − leverage must stay above eps to this power, or the row is refitted
CONDITION = 3 / 8  # likewise the least singular value, with λ, over the largest


def suits(job: LinearJob) -> bool:
    if not job.is_plain_ridge or job.keep_theta or job.keep_predictors:
        return False
    unscaled = job.keeps_scale or job.recipe.norms == Norms.UNEQUAL or not job.lams.any()
    whole = job.splits.leaves_one_out and job.sizes is None and job.splits.repeats == 1
    return bool(unscaled and whole and len(job.y) > job.counts[-1] + 1)


def _leave_each_out(rows: Rows, shared: tuple[Recipe, Array, Array, Array, Array], method: Method) -> tuple[Array, ...]:
    recipe, count, lams, tol, input_error = shared
    design, basis = recipe.design(rows, method.treatment)
    eps, m = jnp.finfo(rows.x.dtype).eps, design.m
    used = jnp.arange(len(design.columns)) < count
    design = design._replace(columns=jnp.where(used[:, None], jnp.nan_to_num(design.columns), 0))
    root = jnp.sqrt(design.share)
    v, s, ut = jnp.linalg.svd(design.columns[1:] * root, full_matrices=False)
    is_nonzero = jnp.arange(len(s)) < design.columns[1:].any(1).sum()
    inverse = jnp.where(is_nonzero, 1 / (s**2 + lams[:, None] / m), 0)  # (lam, direction)
    mean = design.share @ (design.columns[0] * design.y)
    target = ut @ (root * design.y)
    z = inverse * s * target
    theta = jnp.concatenate([jnp.full_like(z[:, :1], mean), z @ v.T], axis=1)
    value, gradient = jax.vmap(jax.value_and_grad(cost), (0, 0, None, None))(theta, lams, design, SQUARED)
    grad_norm = jnp.linalg.norm(gradient, axis=1)
    whole = jax.vmap(lambda t: cost(t, 0 * lams[0], design, SQUARED))(theta)
    is_accurate = jnp.all(inverse * s[0] ** 2 < eps ** (-2 * CONDITION)) & jnp.isfinite(value).all()
    from_inputs = jnp.linalg.norm(v.T @ recipe.rounding(rows, basis, input_error)[1:], axis=1)
    is_accurate &= jnp.all(inverse * from_inputs**2 < 1)
    is_accurate &= jnp.all(grad_norm <= tol * jnp.maximum(s[0], 1) * jnp.sqrt(design.share @ design.y**2))

    def tile(rows: Rows) -> tuple[Array, ...]:
        along = v.T @ jnp.where(used[1:, None], recipe.expand(rows.x, basis)[1:], 0)  # (direction, row)
        share = rows.w / m
        leverage = share * (method.intercept + inverse @ along**2)  # (lam, row)
        residual = (rows.y - mean - z @ along) / (1 - leverage)  # when the row is left out
        # Leaving row i out moves every residual by the hat matrix's column i, times this residual.
        cross = (inverse * lams[:, None] / m * z) @ along
        reach = method.intercept + (inverse * s) ** 2 @ along**2
        total = whole[:, None] + share * residual * (cross + share * residual * reach / 2)
        train = total - share * residual**2 / 2
        is_stable = (1 - leverage > eps**LEVERAGE_MARGIN) & (train > eps**LEVERAGE_MARGIN * total)
        return train / (1 - share), residual, is_stable.all(0) & is_accurate

    train, residual, is_stable = lax.map(tile, rows)
    return jnp.moveaxis(train, 0, 1), jnp.moveaxis(residual, 0, 1), is_stable, grad_norm


def fit(run: Run[LinearJob], pending: np.ndarray) -> Iterator[Fitted]:
    """One batch, of the folds where the formula is accurate for every model."""
    job, count = run.job, len(run.job.y)
    if not suits(job):
        return
    origin = origin_of(job, [np.arange(count)])
    rows = gather(job, [np.arange(count)], streamed_tiles(count, job.counts[-1]), origin)
    train_error, residuals = np.empty((2, *job.shape[:2], count))  # (model, lam, fold)
    grad_norm = np.empty(job.shape[:2])
    is_kept = pending.all(0) & ~np.isin(np.arange(count), list(run.pairs))
    for model, terms in enumerate(job.counts):
        shared = (job.recipe, np.array(terms), job.lams, np.array(job.tol), job.rounding)
        output = programs.run(_leave_each_out, job.method, rows, shared, job.source.placement(1), job.dtype)
        train, residual, is_accurate, norm = programs.fetch(output)
        train_error[model], residuals[model] = _by_row(train, count), _by_row(residual, count)
        grad_norm[model] = norm[0]
        is_kept &= is_accurate.ravel()[:count]
    folds = np.flatnonzero(is_kept)
    if not len(folds):
        return
    train_error, residuals = (np.moveaxis(values.take(folds, -1), -1, 0) for values in (train_error, residuals))
    val_error = np.where(job.w[folds, None, None] > 0, residuals**2 / 2, np.nan)
    yield Fitted(
        route="leverage",
        subsets=folds,
        models=np.arange(len(job.counts)),
        lams=np.arange(len(job.lams)),
        train_error=train_error,
        val_error=val_error,
        status=np.broadcast_to(np.int8(Status.CONVERGED), val_error.shape),
        grad_norm=np.broadcast_to(grad_norm, val_error.shape),
        val_square=val_error**2 if job.observer else None,
        by_row=(
            (job.y[fold] - residual[..., None], np.nan_to_num(error[..., None]))
            for fold, residual, error in zip(folds, residuals, val_error, strict=True)
        ),
    )


def _by_row(values: Any, count: int) -> np.ndarray:
    return values[0].reshape(values.shape[1], -1)[:, :count]

"""The cross-validated error as a function of log λ, with its gradient through every fold's fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import Design, error
from jaxbv.core.features import Recipe, Rows, expand, standardise
from jaxbv.core.losses import SQUARED, Loss
from jaxbv.grid import categories, runtime
from jaxbv.grid.chunks import padded
from jaxbv.grid.job import Job, Method
from jaxbv.grid.scoring import gather, one_hot, origin_at
from jaxbv.solvers.implicit import minimiser


class _Fold(NamedTuple):
    train: Any
    val: Any


def _designs(fold: _Fold, recipe: Recipe, method: Method) -> _Fold:
    compress = method.loss == SQUARED
    train, basis = standardise(
        fold.train, recipe, centred=method.centred, intercept=method.intercept, compress=compress
    )
    val = Rows(*(part[0] for part in fold.val))
    columns = jnp.where(val.w > 0, expand(val.x, basis, recipe.factors), 0)
    held = Design(columns, one_hot(val.y, method.classes), val.w, val.w.sum())
    return _Fold(train._replace(y=one_hot(train.y, method.classes)), held)


def _total_loss(fold: _Fold, log_lam: Array, loss: Loss) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda at: error(minimiser(jnp.exp(at), fold.train, loss), fold.val, loss))(log_lam)


def objective(job: Job) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """A function from one log λ a term to the error and its gradient, which are NaN where a fit fails."""
    placement = runtime.place(job.X, 1)
    trains, vals = zip(*((train, val + job.val_start) for train, val in job.splits), strict=True)
    origin = origin_at(job, np.array([train[np.argmax(job.w[train] > 0)] for train in trains]))
    rows = _Fold(*(gather(job, sets, (1, padded(max(map(len, sets)))), origin) for sets in (trains, vals)))
    for fold, pairs in categories.lone_pairs(job).items():
        for side in rows:
            categories.merge(side.x[fold], origin.x[fold], pairs)
    designs = runtime.run(_designs, job.method, rows, job.recipe, placement, np.float64)
    weight = rows.val.w.sum()

    def at(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = runtime.fetch(runtime.run(_total_loss, job.method.loss, designs, log_lam, placement, np.float64))
        return float(total.sum() / weight), slope.sum(0) / weight

    return at

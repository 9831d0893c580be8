"""The cross-validated error as a function of log λ, with its gradient through every fold's fit."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxbv.core.cost import error, one_hot
from jaxbv.core.losses import Loss
from jaxbv.features.design import DesignBuilder
from jaxbv.grid.job import LinearJob, Method
from jaxbv.grid.linear.tasks import design_of
from jaxbv.grid.run import Run
from jaxbv.runtime import programs
from jaxbv.runtime.shapes import padded
from jaxbv.solvers.lbfgs.implicit import minimiser


class _Fold(NamedTuple):
    train: Any
    val: Any


def _designs(fold: _Fold, builder: DesignBuilder, method: Method) -> _Fold:
    train, basis = builder.design(fold.train, method.design_options)
    val = design_of(fold.val, builder, basis, method.classes, jnp.ones(()))  # so that its error is a sum
    return _Fold(train._replace(y=one_hot(train.y, method.classes)), val)


def _total_loss(fold: _Fold, log_lam: Array, loss: Loss) -> tuple[Array, Array]:
    return jax.value_and_grad(lambda at: error(minimiser(jnp.exp(at), fold.train, loss), fold.val, loss))(log_lam)


def objective(job: LinearJob) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
    """A function from one log λ a term to the error and its gradient, which are NaN where a fit fails."""
    placement = job.source.placement(1)
    run, folds = Run(job, placement._replace(accelerated=False)), np.arange(len(job.splits))  # it gathers on the host
    train, origin = run.train_rows(folds, (1, padded(int(job.splits.train_rows.max()))))
    rows = _Fold(train, run.val_rows(folds, (1, padded(int(job.splits.val_rows.max()))), origin))
    designs = programs.run(_designs, job.method, rows, job.builder, placement, np.float64)
    weight = rows.val.w.sum()

    def at(log_lam: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = programs.fetch(programs.run(_total_loss, job.loss, designs, log_lam, placement, np.float64))
        return float(total.sum() / weight), slope.sum(0) / weight

    return at

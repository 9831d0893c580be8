"""Any optax optimiser, for a fixed number of steps, for all λ at once under `vmap`."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxbv.core.cost import cost, zero_theta
from jaxbv.core.losses import SOFTMAX, Loss
from jaxbv.solvers import curvature, rowspace, training
from jaxbv.solvers.constant import start_of
from jaxbv.solvers.protocol import Task, costs_and_gradients, iterative_flops
from jaxbv.solvers.rowspace import RowSpace, from_directions, rotated
from jaxbv.solvers.separation import mark_unbounded
from jaxbv.solvers.solution import Solution, norms, status_of


@dataclass(frozen=True)
class Optimiser:
    transform: Any = field(compare=False)  # an optax.GradientTransformation
    steps: int
    key: Hashable  # tells optimisers apart when compiled programs are reused

    route: ClassVar[str] = "optax"
    exact: ClassVar[bool] = False
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        space = rowspace.row_space(task)
        return rowspace.finished(_descend(task, space, self), space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return iterative_flops(self.steps, rows, terms, lanes, classes)


def _descend(task: Task, space: RowSpace, optimiser: Optimiser) -> Solution:
    """The optimiser sees the design as it is, so its steps are those of a plain optax loop."""
    design, lams, loss, tol = task.design, task.lams, task.loss, task.tol
    start = start_of(design, loss)
    first_theta = zero_theta(design) if loss.is_built_in else start.theta(design, len(design.columns))
    checkpoints = jnp.arange(optimiser.steps + 1) if task.record else jnp.array([optimiser.steps])

    def minimise(lam: Array) -> tuple[Array, Any]:
        def objective(theta: Array) -> Array:
            return cost(theta, lam, design, loss)

        def measure(theta: Array, _: Array) -> Any:
            value, gradient = jax.value_and_grad(objective)(theta)
            return jnp.stack([value, jnp.linalg.norm(gradient)]) if task.record else None

        return training.train(optimiser.transform, lambda theta, _: objective(theta), measure, first_theta, checkpoints)

    theta, history = jax.vmap(minimise, out_axes=(0, -1))(lams)
    if loss == SOFTMAX:
        theta = theta.at[..., 0].add(-theta[..., 0].mean(1, keepdims=True))
    value, gradient = costs_and_gradients(theta, task)

    # The same test as for L-BFGS: a plain norm would call a slow crawl along a flat valley converged.
    def in_row_space(vector: Array) -> Array:
        return jnp.concatenate([vector[..., :1], vector[..., 1:] @ space.q], axis=-1)

    finite = jnp.isfinite(value)
    first = jnp.argmax(finite)
    hessian = curvature.hessian(in_row_space(theta)[first], rotated(design, space.q), loss)
    shared = curvature.inverted(hessian, lams[first], design.m, rowspace.is_empty(design, space), len(lams) > 1)
    projected = in_row_space(gradient).reshape(len(lams), -1)
    null_part = norms(theta - from_directions(in_row_space(theta), space)) ** 2  # only the penalty acts on it
    decrement = jnp.sum(projected * shared.apply(projected, lams), axis=1) + lams / design.m * null_part
    status = status_of(decrement <= tol**2 * (jnp.abs(value) + curvature.cost_floor(start, tol)), value)
    return Solution(theta, norms(gradient), mark_unbounded(status, theta, task, space, start), history)

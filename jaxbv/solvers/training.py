"""Train any pytree of parameters with optax, and evaluate it at checkpoints."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.solvers import optax_step
from jaxbv.solvers.optax_step import TrainState
from jaxbv.solvers.solution import Status

DEFAULT_RATE = 0.02  # of Adam, for standardised inputs and y. It falls to 0 along half a cosine
CHECKPOINTS = 25
DIVERGENCE = 10  # a cost this many times its first value has diverged


class Trace(NamedTuple):
    """What is measured at a checkpoint. From `train`, arrays are (checkpoint,)."""

    cost: Array
    grad_norm: Array
    train_error: Array
    val_error: Array


def checkpoints(steps: int) -> np.ndarray:
    """The step of each checkpoint: closer together at first, where the errors change fastest."""
    index = np.arange(min(steps, CHECKPOINTS) + 1)
    return index + np.round((steps - index[-1]) * (index / index[-1]) ** 2).astype(int)


def is_optimiser(solver: Any) -> bool:
    return hasattr(solver, "init") and hasattr(solver, "update")


def default_optimiser(rate: Array, steps: Array) -> Any:
    import optax  # most sweeps never need it, and it is slow to import

    return optax.adam(lambda count: rate * jnp.cos(jnp.pi / 2 * count / steps) ** 2)


def train(
    transform: Any,
    cost_at: Callable[[Any, Array], Array],
    measure: Callable[[Any, Array], Trace],
    params: Any,
    checkpoints: Array,
) -> tuple[Any, Trace]:
    """Both functions take the parameters and the number of steps so far. Each step descends `cost_at`."""

    def one_step(step: Array, state: TrainState) -> TrainState:
        return optax_step.step(transform, lambda params: cost_at(params, step), state)

    def to_checkpoint(state: TrainState, steps: tuple[Array, Array]) -> tuple[TrainState, Trace]:
        start, stop = steps
        state = lax.fori_loop(start, stop, one_step, state)
        return state, measure(optax_step.eval_params(state), stop)

    starts = checkpoints - jnp.diff(checkpoints, prepend=0)
    last, trace = lax.scan(to_checkpoint, optax_step.init(transform, params), (starts, checkpoints))
    return optax_step.eval_params(last), trace


def value_and_norm(objective: Callable[[Any], tuple[Array, Array]], params: Any) -> tuple[Array, Array, Array]:
    """The cost, the norm of its gradient, and the error, of an `objective` that gives the cost and the error."""
    (cost, error), gradient = jax.value_and_grad(objective, has_aux=True)(params)
    return cost, jnp.sqrt(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(gradient))), error


def status_after(trace: Trace, tol: Array) -> Array:
    first, last = trace.cost[0], trace.cost[-1]
    status = jnp.where(trace.grad_norm[-1] <= tol * trace.grad_norm[0], Status.CONVERGED.value, Status.TRAINED.value)
    is_sound = (last <= first + DIVERGENCE * jnp.abs(first)) & jnp.isfinite(last + trace.grad_norm[-1])
    return jnp.where(is_sound, status, Status.DIVERGED.value).astype(jnp.int8)

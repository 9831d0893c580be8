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
    """Arrays are (checkpoint, ...)."""

    cost: Array
    grad_norm: Array
    seen: Any


def marks(steps: int) -> np.ndarray:
    """The step of each checkpoint: closer together at first, where the errors change fastest."""
    index = np.arange(min(steps, CHECKPOINTS) + 1)
    return index + np.round((steps - index[-1]) * (index / index[-1]) ** 2).astype(int)


def usual_optimiser(steps: Array) -> Any:
    import optax  # most sweeps never need it, and it is slow to import

    return optax.adam(lambda count: DEFAULT_RATE * jnp.cos(jnp.pi / 2 * count / steps) ** 2)


def train(
    transform: Any,
    objective: Callable[[Any], tuple[Array, Any]],
    evaluate: Callable[[Any], Any],
    params: Any,
    checkpoints: Array,
) -> tuple[Any, Trace]:
    """`objective` gives the cost and an auxiliary value. That and `evaluate(params)` are kept at each checkpoint."""

    def one_step(_: Array, state: TrainState) -> TrainState:
        return optax_step.step(transform, lambda params: objective(params)[0], state)

    def to_checkpoint(state: TrainState, steps: Array) -> tuple[TrainState, Trace]:
        state = lax.fori_loop(0, steps, one_step, state)
        params = optax_step.eval_params(state)
        (value, aux), gradient = jax.value_and_grad(objective, has_aux=True)(params)
        norm = jnp.sqrt(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(gradient)))
        return state, Trace(value, norm, (aux, evaluate(params)))

    last, trace = lax.scan(to_checkpoint, optax_step.init(transform, params), jnp.diff(checkpoints, prepend=0))
    return optax_step.eval_params(last), trace


def status_after(trace: Trace, tol: Array) -> Array:
    first, last = trace.cost[0], trace.cost[-1]
    status = jnp.where(trace.grad_norm[-1] <= tol * trace.grad_norm[0], Status.CONVERGED.value, Status.TRAINED.value)
    is_sound = (last <= first + DIVERGENCE * jnp.abs(first)) & jnp.isfinite(last + trace.grad_norm[-1])
    return jnp.where(is_sound, status, Status.DIVERGED.value).astype(jnp.int8)

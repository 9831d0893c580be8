"""Train any pytree of parameters with optax, and look at it after some of the steps."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxbv.solvers.solution import Status

USUAL_RATE = 0.02  # of Adam, for standardised inputs and y. It falls to 0 along half a cosine
LOOKS = 25
RAN_AWAY = 10  # a cost this many times its first value has diverged


class Trace(NamedTuple):
    """Arrays are (look, ...)."""

    cost: Array
    grad_norm: Array
    seen: Any


def marks(steps: int) -> np.ndarray:
    """After how many steps to look: closer together at first, where the errors change fastest."""
    looks = np.arange(min(steps, LOOKS) + 1)
    return looks + np.round((steps - looks[-1]) * (looks / looks[-1]) ** 2).astype(int)


def usual_optimiser(steps: Array) -> Any:
    import optax  # most sweeps never need it, and it is slow to import

    return optax.adam(lambda count: USUAL_RATE * jnp.cos(jnp.pi / 2 * count / steps) ** 2)


def step(transform: Any, objective: Callable[[Any], tuple[Array, Any]], params: Any, state: Any) -> tuple[Any, Any]:
    import optax

    def cost(params: Any) -> Array:
        return objective(params)[0]

    value, gradient = jax.value_and_grad(cost)(params)
    extras = {"value": value, "grad": gradient, "value_fn": cost}
    change, state = optax.with_extra_args_support(transform).update(gradient, state, params, **extras)
    return optax.apply_updates(params, change), state


def train(
    transform: Any, objective: Callable[[Any], tuple[Array, Any]], look: Callable[[Any], Any], params: Any, at: Array
) -> tuple[Any, Trace]:
    """`objective` gives the cost and something to keep. That and `look(params)` are kept after each count in `at`."""

    def stage(carry: tuple[Any, Any], steps: Array) -> tuple[tuple[Any, Any], Trace]:
        params, state = lax.fori_loop(0, steps, lambda _, carry: step(transform, objective, *carry), carry)
        (value, kept), gradient = jax.value_and_grad(objective, has_aux=True)(params)
        norm = jnp.sqrt(sum(jnp.sum(leaf**2) for leaf in jax.tree.leaves(gradient)))
        return (params, state), Trace(value, norm, (kept, look(params)))

    (params, _), trace = lax.scan(stage, (params, transform.init(params)), jnp.diff(at, prepend=0))
    return params, trace


def status_after(trace: Trace, tol: Array) -> Array:
    first, last = trace.cost[0], trace.cost[-1]
    status = jnp.where(trace.grad_norm[-1] <= tol * trace.grad_norm[0], Status.CONVERGED.value, Status.TRAINED.value)
    is_sound = (last <= first + RAN_AWAY * jnp.abs(first)) & jnp.isfinite(last + trace.grad_norm[-1])
    return jnp.where(is_sound, status, Status.DIVERGED.value).astype(jnp.int8)

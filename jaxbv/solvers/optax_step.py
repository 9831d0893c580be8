"""One step of any optax optimiser, on any pytree of parameters. Linear models and networks both take it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jax import Array

Cost = Callable[[Any], Array]


class TrainState(NamedTuple):
    """What a loop carries from step to step. Read the model from it with `eval_params`."""

    params: Any  # as the optimiser keeps them: under `optax.lookahead`, a fast and a slow copy
    opt_state: Any


def init(transform: Any, params: Any) -> TrainState:
    import optax  # most sweeps never need it, and it is slow to import

    fast_and_slow = optax.LookaheadParams.init_synced(params)
    try:
        lookaheads = _states_of(optax.LookaheadState, jax.eval_shape(transform.init, fast_and_slow))
    except Exception:  # a mask of the user's own may fail in any way on this tree, and then it was not written for it
        lookaheads = []
    params = fast_and_slow if lookaheads else params
    return TrainState(params, transform.init(params))


def step(transform: Any, cost: Cost, state: TrainState) -> TrainState:
    import optax

    params, opt_state = state
    value, grad = jax.value_and_grad(cost)(params.fast if isinstance(params, optax.LookaheadParams) else params)
    extras = {"value": value, "grad": grad, "value_fn": cost}
    if _states_of(optax.contrib.HutchinsonState, opt_state):  # Sophia's. A line search refuses an unknown argument
        extras["obj_fn"] = cost
    # MultiSteps passes extra arguments on, but is not of the class that says so.
    takes_extras = isinstance(transform, optax.GradientTransformationExtraArgs | optax.MultiSteps)
    updates, opt_state = transform.update(grad, opt_state, params, **(extras if takes_extras else {}))
    return TrainState(optax.apply_updates(params, updates), opt_state)


def eval_params(state: TrainState) -> Any:
    """The parameters to predict with. Lookahead and schedule-free optimisers take their gradients elsewhere."""
    import optax

    params = state.params.slow if isinstance(state.params, optax.LookaheadParams) else state.params
    for schedule_free in _states_of(optax.contrib.ScheduleFreeState, state.opt_state):
        params = _averaged(schedule_free, params)
    return params


def first_step(transform: Any, cost: Cost, params: Any) -> tuple[TrainState, Any]:
    """All that an optimiser computes, to tell it from others. One that cannot take a step is refused by name."""
    state = init(transform, params)
    jax.eval_shape(jax.grad(cost), params)  # so that a fault in the cost is not blamed on the optimiser
    try:
        state = step(transform, cost, state)
        return state, eval_params(state)
    except (TypeError, ValueError, AttributeError) as error:
        name = getattr(transform.update, "__qualname__", type(transform).__name__).split(".")[0]
        raise ValueError(
            f"The optimiser ({name}) cannot take a step from the cost and its gradient. Use another as solver=. "
            f"It gave: {error}"
        ) from error


def _states_of(kind: type, opt_state: Any) -> list[Any]:
    """However deep they lie in chains and wrappers."""
    nodes = jax.tree.leaves(opt_state, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def _averaged(schedule_free: Any, params: Any) -> Any:
    """`schedule_free_eval_params`, of the leaves that no mask hides from this optimiser."""
    import optax

    def is_masked(z: Any) -> bool:
        return isinstance(z, optax.MaskedNode)

    def average(z: Any, leaf: Any) -> Any:
        return leaf if is_masked(z) else optax.contrib.schedule_free_eval_params(schedule_free._replace(z=z), leaf)

    return jax.tree.map(average, schedule_free.z, params, is_leaf=is_masked)

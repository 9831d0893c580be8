"""FISTA with restarts, for all λ at once under `vmap`, for fits with too many terms in use for a Hessian."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.penalty import soft_threshold
from jaxbv.solvers.lasso.net_problem import NetProblem, Point

MOST_STEPS = 20_000
LONGER, SHORTER = 1.05, 0.5  # the step's length after it is taken, and after it is refused


class _State(NamedTuple):
    point: Point
    ahead: Point  # the extrapolated point, where the gradient is taken
    length: Array
    age: Array  # steps since the last restart
    running: Array


def finish(problem: NetProblem, lams: Array, points: Point) -> Point:
    """Carry on from those of `points` that have not converged."""
    scale = jnp.where(problem.size > 0, problem.size**2, jnp.inf)

    def needs_steps(point: Point, lam: Array) -> Array:
        return (problem.excess(point, lam).max() > 1) & jnp.isfinite(point.value) & (lam > 0)

    def step(state: _State, lam: Array) -> _State:
        (l1, l2), ahead = problem.penalty_at(lam), state.ahead
        rate = 1 / (scale / state.length + l2)
        point = problem.point(soft_threshold(ahead.theta - rate * ahead.gradient, rate * l1), lam)
        move = point.theta - ahead.theta
        gradient_map = jnp.where(move == 0, 0, move / rate)
        # Gradients show the curvature along the move long after the cost's change is lost in rounding.
        is_taken = move @ (point.gradient - ahead.gradient) <= move @ gradient_map

        travel = point.theta - state.point.theta
        age = jnp.where(gradient_map @ travel < 0, 0, state.age + 1)
        further = problem.point(point.theta + age / (age + 3) * travel, lam)
        taken = _State(point, further, state.length * LONGER, age, needs_steps(point, lam))
        refused = state._replace(length=state.length * SHORTER)
        after = jax.tree.map(lambda a, b: jnp.where(is_taken, a, b), taken, refused)
        return jax.tree.map(lambda a, b: jnp.where(state.running, a, b), after, state)

    def is_running(carry: tuple[_State, Array]) -> Array:
        return carry[0].running.any() & (carry[1] < MOST_STEPS)

    first = _State(points, points, jnp.ones_like(lams), jnp.zeros_like(lams), jax.vmap(needs_steps)(points, lams))
    return lax.while_loop(is_running, lambda c: (jax.vmap(step)(c[0], lams), c[1] + 1), (first, jnp.array(0)))[0].point

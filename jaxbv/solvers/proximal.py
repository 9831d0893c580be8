"""Accelerated proximal gradient steps with every λ as a lane, for fits with too many terms in use for a Hessian."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.penalty import shrunk
from jaxbv.solvers.net_problem import NetProblem, Point

MOST_STEPS = 20_000
LONGER, SHORTER = 1.05, 0.5  # the step's length after it is taken, and after it is refused


class _Lane(NamedTuple):
    point: Point
    ahead: Point  # where momentum has carried it
    length: Array
    age: Array  # steps since momentum was last dropped
    going: Array


def finish(problem: NetProblem, lams: Array, points: Point) -> Point:
    """Carry on from those of `points` that have not converged."""
    scale = jnp.where(problem.size > 0, problem.size**2, jnp.inf)

    def is_unsettled(point: Point, lam: Array) -> Array:
        return (problem.excess(point, lam).max() > 1) & jnp.isfinite(point.value) & (lam > 0)

    def step(lane: _Lane, lam: Array) -> _Lane:
        (l1, l2), ahead = problem.at(lam), lane.ahead
        rate = 1 / (scale / lane.length + l2)
        point = problem.point(shrunk(ahead.theta - rate * ahead.gradient, rate * l1), lam)
        move = point.theta - ahead.theta
        pull = jnp.where(move == 0, 0, move / rate)
        # Gradients show the curvature along the move long after the cost's change has drowned in rounding.
        is_taken = move @ (point.gradient - ahead.gradient) <= move @ pull

        travel = point.theta - lane.point.theta
        age = jnp.where(pull @ travel < 0, 0, lane.age + 1)
        further = problem.point(point.theta + age / (age + 3) * travel, lam)
        taken = _Lane(point, further, lane.length * LONGER, age, is_unsettled(point, lam))
        refused = lane._replace(length=lane.length * SHORTER)
        after = jax.tree.map(lambda a, b: jnp.where(is_taken, a, b), taken, refused)
        return jax.tree.map(lambda a, b: jnp.where(lane.going, a, b), after, lane)

    def is_going(carry: tuple[_Lane, Array]) -> Array:
        return carry[0].going.any() & (carry[1] < MOST_STEPS)

    first = _Lane(points, points, jnp.ones_like(lams), jnp.zeros_like(lams), jax.vmap(is_unsettled)(points, lams))
    return lax.while_loop(is_going, lambda c: (jax.vmap(step)(c[0], lams), c[1] + 1), (first, jnp.array(0)))[0].point

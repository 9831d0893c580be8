"""The elastic net's path: proximal Newton steps, from the largest λ down, each λ starting from the last one's answer.

A step minimises a quadratic model on a *working set* of parameters, by `pivoting`. The model's Hessian is kept for as
long as it serves, which under squared loss is the whole path.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.losses import SQUARED
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.lasso import pivoting
from jaxbv.solvers.lasso.net_problem import NetProblem, Point

MOST_STEPS = 200  # for one λ
GOOD_PROGRESS = 0.1  # a step that leaves more of the subgradient than this calls for a new Hessian
BACKTRACK, SHORTEST = 0.25, 1e-12  # what a rejected step is multiplied by, and the least length that is tried
DAMPING = 0.7  # the Hessian's diagonal is raised by eps to this power, so that dependent terms leave it invertible
SPARE_SLOTS = 8  # with fewer, a working set is full


class _Model(NamedTuple):
    slots: Array  # (slot,): the parameters in the working set
    hessian: Array  # (slot, slot)
    inverse: Array  # among the slots in use


class _State(NamedTuple):
    point: Point
    model: _Model
    excess: Array  # (parameter,)
    is_stale: Array  # whether the last step showed the model to be poor
    step: Array
    running: Array
    history: Array  # (step, 2)


def descend(problem: NetProblem, lams: Array, slots: int) -> tuple[Point, Array]:
    """For rising `lams`: each one's last point, and its history, (lam, step, 2). `slots` is the working set's size."""
    first = problem.point(problem.start, lams[-1])
    zeros = jnp.zeros((slots, slots), first.theta.dtype)
    model = _Model(jnp.arange(slots, dtype=jnp.int32), zeros, zeros)

    def next_lam(carry: tuple[Point, _Model, Array, Array], lam: Array) -> tuple[tuple, tuple[Point, Array]]:
        point, model, is_stale, last_lam = carry
        last = _minimise(problem, lam, problem.with_lam(point, last_lam, lam), model, is_stale, lam != last_lam)
        return (last.point, last.model, last.is_stale, lam), (last.point, last.history)

    return lax.scan(next_lam, (first, model, jnp.array(True), lams[-1]), lams, reverse=True)[1]


def _minimise(problem: NetProblem, lam: Array, point: Point, model: _Model, is_stale: Array, is_new: Array) -> _State:
    slots, is_quadratic = len(model.slots), problem.loss == SQUARED
    has_all = slots == problem.parameters
    l1, l2 = problem.penalty_at(lam)

    def needs_steps(point: Point, excess: Array) -> Array:
        has_slots = has_all or jnp.count_nonzero(point.theta) <= slots - SPARE_SLOTS
        return (excess.max() > 1) & jnp.isfinite(point.value) & has_slots & (lam > 0)

    def record(point: Point) -> Array:
        return jnp.stack([point.value, jnp.linalg.norm(problem.subgradient(point, lam))])

    def new_hessian(s: _State) -> _Model:
        chosen = s.model.slots if has_all else _refilled(s.model.slots, s.point, l1, problem.size)
        return s.model._replace(slots=chosen, hessian=problem.hessian(s.point.theta, chosen))

    def step(s: _State) -> _State:
        is_missing = (s.excess.at[s.model.slots].set(0) > 1).any()
        is_renewed = anywhere(s.running & (s.is_stale | is_missing))
        model = lax.cond(is_renewed, new_hessian, lambda s: s.model, s)
        at, diagonal = model.slots, jnp.diag(model.hessian)
        x, ridge = s.point.theta[at], l2[at] + problem.eps**DAMPING * diagonal + problem.eps**4
        # Under squared loss, new slots leave the Hessian of those in use as it was.
        is_outdated = s.is_stale | (is_renewed & (not is_quadratic)) | ((s.step == 0) & is_new & l2.any())
        is_reinverted = anywhere(s.running & is_outdated)
        inverse = lax.cond(
            is_reinverted, lambda: pivoting.inverse_among(x != 0, model.hessian, ridge), lambda: model.inverse
        )

        tolerance = problem.tolerance(s.point.theta, lam)[at] / 2
        quadratic = pivoting.Quadratic(x, s.point.gradient[at], model.hessian, ridge, l1[at], tolerance)
        x, inverse = pivoting.minimise(quadratic, inverse)
        point, length = _backtracked(problem, lam, s.point, s.point.theta.at[at].set(x))

        excess = problem.excess(point, lam)
        is_slow = excess[at].max() > jnp.maximum(GOOD_PROGRESS * s.excess[at].max(), 1)
        is_stuck = (length == 0) & s.is_stale
        running = needs_steps(point, excess) & ~is_stuck & (s.step + 1 < MOST_STEPS)
        history = s.history.at[s.step + 1].set(record(point))
        return _State(
            point, model._replace(inverse=inverse), excess, is_slow | (length < 1), s.step + 1, running, history
        )

    excess = problem.excess(point, lam)
    history = jnp.full((MOST_STEPS + 1, 2), jnp.nan, point.theta.dtype).at[0].set(record(point))
    first = _State(point, model, excess, is_stale, jnp.array(0, jnp.int32), needs_steps(point, excess), history)
    return lax.while_loop(lambda s: s.running, step, first)


def _refilled(slots: Array, point: Point, l1: Array, size: Array) -> Array:
    """Parameters in use keep their slots. The other slots go to those nearest to coming in."""
    nearness = jnp.where(size > 0, (jnp.abs(point.gradient) - l1) / size, -jnp.finfo(l1.dtype).max)
    candidates = jnp.argsort(jnp.where(point.theta == 0, -nearness, jnp.inf)).astype(slots.dtype)
    is_open = point.theta[slots] == 0
    return jnp.where(is_open, candidates[jnp.cumsum(is_open) - 1], slots)


def _backtracked(problem: NetProblem, lam: Array, point: Point, goal: Array) -> tuple[Point, Array]:
    """A point on the way to `goal` that is no worse, and how far along it is. That is 0 if none was found."""
    highest = point.value + problem.rounding(point)

    def shorten(carry: tuple[Point, Array]) -> tuple[Point, Array]:
        length = carry[1] * BACKTRACK
        # Measured from the goal, so that a whole step keeps its zeros exact.
        return problem.point(goal + (1 - length) * (point.theta - goal), lam), length

    untried = point._replace(value=jnp.full_like(point.value, jnp.nan)), jnp.full_like(point.value, 1 / BACKTRACK)
    tried, length = lax.while_loop(lambda c: ~(c[0].value <= highest) & (c[1] > SHORTEST), shorten, untried)
    is_found = tried.value <= highest
    return jax.tree.map(lambda new, old: jnp.where(is_found, new, old), tried, point), jnp.where(is_found, length, 0)

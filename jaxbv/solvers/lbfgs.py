"""L-BFGS for every λ at once, from a Hessian that all of them share.

The lanes move in step, so a step is one matrix product each way. Each lane backtracks on its own by `where`: under
`vmap`, a line search with branches would copy the design once a lane.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, cost
from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from jaxbv.solvers import curvature, rowspace
from jaxbv.solvers.curvature import Curvature
from jaxbv.solvers.protocol import Task, iterative_flops
from jaxbv.solvers.rowspace import RowSpace, from_directions, rotated
from jaxbv.solvers.solution import Solution, norms, status_of

MAX_STEPS = 2000
TYPICAL_STEPS = 30
NEWTON_STEPS = 3  # curvature changes fastest at first, so these steps each get a new Hessian
ROUND = 8  # steps between later Hessians, and so the pairs that L-BFGS remembers


class _State(NamedTuple):
    """Vectors are (lam, parameter)."""

    step: Array
    age: Array  # steps since the Hessian was taken
    theta: Array
    value: Array
    gradient: Array
    direction: Array
    length: Array  # the part of `direction` to try next
    moves: Array  # (ROUND, lam, parameter): changes of θ
    turns: Array  # (ROUND, lam, parameter): changes of the gradient
    rho: Array  # (ROUND, lam): 1 / (move · turn), or 0 for a pair not to use
    curvature: Curvature
    lane: Array  # where the Hessian was taken
    converged: Array
    active: Array
    history: Array


def _dot(a: Array, b: Array) -> Array:
    return jnp.sum(a * b, axis=-1)


def _two_loop(state: _State) -> Array:
    """The inverse Hessian of L-BFGS times the gradient."""

    def back(k: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        q, alphas = carry
        i = state.age - 1 - k
        alpha = state.rho[i] * _dot(state.moves[i], q)
        return q - alpha[:, None] * state.turns[i], alphas.at[i].set(alpha)

    q, alphas = lax.fori_loop(0, state.age, back, (state.gradient, jnp.zeros_like(state.rho)))

    def forth(i: Array, r: Array) -> Array:
        return r + (alphas[i] - state.rho[i] * _dot(state.turns[i], r))[:, None] * state.moves[i]

    return lax.fori_loop(0, state.age, forth, state.curvature.apply(q))


@dataclass(frozen=True)
class Lbfgs:
    route: ClassVar[str] = "lbfgs"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        space = rowspace.row_space(task)
        solution = _minimise(task.design, space, task.lams, task.loss, task.tol)
        return rowspace.finished(rowspace.least_norm_with_intercept(solution, space, task), space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return iterative_flops(TYPICAL_STEPS, rows, terms, lanes, classes)


def _minimise(design: Design, space: RowSpace, lams: Array, loss: Loss, tol: Array) -> Solution:
    problem = rotated(design, space.q)
    start = curvature.start(problem, loss)
    lanes, shape, dtype = len(lams), (len(lams), *start.shape), start.dtype
    eps = jnp.finfo(dtype).eps
    floor = curvature.cost_floor(problem, loss, tol)
    evaluate = jax.vmap(jax.value_and_grad(lambda theta, lam: cost(theta.reshape(start.shape), lam, problem, loss)))

    def try_step(s: _State) -> tuple[_State, Array]:
        move = jnp.where(s.active[:, None], s.length[:, None] * s.direction, 0)
        value, gradient = evaluate(s.theta + move, lams)
        slope, new_slope, rise = _dot(s.gradient, move), _dot(gradient, move), value - s.value
        # Near the minimum the cost's change drowns in rounding, and only the slopes can tell a good step.
        flat = (rise <= eps**0.75 * (jnp.abs(s.value) + floor / tol)) & (new_slope <= -0.9 * slope)
        taken = (s.step == 0) | (((rise <= 1e-4 * slope) | flat) & jnp.isfinite(new_slope))
        shorter = jnp.where(jnp.isfinite(rise), jnp.clip(slope / (2 * (slope - rise)), 0.1, 0.5), 0.1)
        usable = taken & (new_slope - slope > -1e-6 * slope) & (s.step > 0)
        return s._replace(
            age=s.age + 1,
            theta=jnp.where(taken[:, None], s.theta + move, s.theta),
            value=jnp.where(taken, value, s.value),
            gradient=jnp.where(taken[:, None], gradient, s.gradient),
            length=jnp.where(taken, 1, s.length * shorter),
            moves=s.moves.at[s.age].set(jnp.where(usable[:, None], move, 0)),
            turns=s.turns.at[s.age].set(jnp.where(usable[:, None], gradient - s.gradient, 0)),
            rho=s.rho.at[s.age].set(jnp.where(usable, 1 / (new_slope - slope), 0)),
        ), taken

    def new_curvature(s: _State) -> tuple[Curvature, Array]:
        # The middle of the lanes still running, so that the Hessian follows the slow ones until each has had its own.
        lane = jnp.argmax(2 * jnp.cumsum(s.active) > s.active.sum()).astype(s.lane.dtype)
        return curvature.shared_curvature(s.theta.reshape(shape), lams, lane, problem, loss), lane

    def step(s: _State) -> _State:
        s, taken = try_step(s)
        renew = (s.step < (1 if loss == SQUARED else NEWTON_STEPS)) | (s.age == ROUND)
        shared, lane = lax.cond(renew, new_curvature, lambda s: (s.curvature, s.lane), s)
        s = s._replace(curvature=shared, lane=lane, age=jnp.where(renew, 0, s.age))
        direction = -_two_loop(s)
        if loss == SOFTMAX:
            direction = direction.reshape(shape)
            direction = (direction - direction.mean(1, keepdims=True)).reshape(lanes, -1)
        # Another lane's λ can hide the flattest directions of λ = 0, so that lane waits for a Hessian of its own.
        small = jnp.abs(_dot(s.gradient, direction)) <= tol**2 * (jnp.abs(s.value) + floor)
        converged = s.converged | (s.active & small & ((lams > 0) | (lane == 0)))
        hopeless = ~jnp.isfinite(s.value) | (s.length < eps**2)
        hopeless |= (jnp.arange(lanes) == lane) & ~jnp.isfinite(direction).all(1)
        if loss in (LOGISTIC, SOFTMAX):
            hopeless |= (lams == 0) & (s.value < floor * 1e-4)  # every row is classified with certainty
        return s._replace(
            step=s.step + 1,
            direction=jnp.where(taken[:, None], jnp.where(jnp.isfinite(direction), direction, 0), s.direction),
            converged=converged,
            active=s.active & ~converged & ~hopeless,
            history=s.history.at[s.step].set(jnp.stack([s.value, norms(s.gradient)])),
        )

    zeros, count = jnp.zeros((lanes, start.size), dtype), jnp.zeros((), jnp.int32)
    pairs = jnp.zeros((ROUND, *zeros.shape), dtype)
    first = _State(
        step=count,
        age=count,
        theta=zeros + start.ravel(),
        value=zeros[:, 0],
        gradient=zeros,
        direction=zeros,
        length=zeros[:, 0],
        moves=pairs,
        turns=pairs,
        rho=pairs[..., 0],
        curvature=curvature.empty_curvature(zeros.reshape(shape)),
        lane=count,
        converged=jnp.zeros(lanes, bool),
        active=jnp.diff(lams, prepend=-1) != 0,  # a lane that repeats the one before is filling
        history=jnp.full((MAX_STEPS, 2, lanes), jnp.nan, dtype),
    )
    last = lax.while_loop(lambda s: s.active.any() & (s.step < MAX_STEPS), step, first)
    theta = from_directions(last.theta.reshape(shape), space)
    status = status_of(last.converged, last.value)
    if not loss.location:
        status = curvature.mark_unbounded(status, theta, lams, design, space, loss, tol)
    return Solution(theta, norms(last.gradient), status, last.history)

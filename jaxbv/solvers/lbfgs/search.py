"""L-BFGS for many λ at once, from a Hessian that all of them share.

A *lane* is one λ's row of the batch. All lanes step together, so a step is one matrix product each way. Each lane
backtracks separately by `where`: under `vmap`, a line search with branches would copy the design for each lane.
Steps come in rounds, and each round is preconditioned by one Hessian.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxbv.core.cost import Design, cost, error
from jaxbv.core.losses import LOGISTIC, SOFTMAX, SQUARED, Loss
from jaxbv.solvers import curvature, rowspace, tiling
from jaxbv.solvers.branching import anywhere
from jaxbv.solvers.constant import Constant, start_of
from jaxbv.solvers.curvature import Curvature
from jaxbv.solvers.lbfgs.memory import PAIRS, Memory, dot
from jaxbv.solvers.lbfgs.plan import plan_for
from jaxbv.solvers.protocol import Task, iterative_flops
from jaxbv.solvers.rowspace import RowSpace, from_directions, rotated
from jaxbv.solvers.separation import mark_unbounded
from jaxbv.solvers.solution import Solution, norms, status_of
from jaxbv.solvers.tiling import Tiles

MAX_STEPS = 2000
TYPICAL_STEPS = 30
SHORT_ROUNDS = 2  # curvature changes fastest at first, so these rounds end early
ARMIJO, WOLFE = 1e-4, 0.9  # the line search's c₁ and c₂
LEAST_CURVATURE = 1e-6  # as a share of the slope. A pair with less is not remembered
BACKTRACK = (0.1, 0.5)  # the least and greatest share of a rejected step that is tried next
SEPARATED_COST = 1e-4  # as a share of `cost_floor`

# In float32, a lane stops when gᵀH⁻¹g is this small, or when it is near that and rounding has spoilt a step.
FLOAT32_DECREMENT, FLOAT32_NEAR_DECREMENT = 1e-13, 1e-8
MOST_FLOAT32_STEPS = MAX_STEPS // 2
FLOAT32_ROUNDS = 8  # a task that takes more may need the digits of a Hessian in float64


class _Point(NamedTuple):
    theta: Array  # (lam, parameter)
    value: Array  # (lam,)
    error: Array
    gradient: Array


class _Preconditioner(NamedTuple):
    """The initial Hessian of the two-loop recursion."""

    curvature: Curvature | None  # None if there never is one
    is_gram: Array  # whether the Gram matrix still stands in for it
    gram_scale: Array  # (lam,): the loss's typical second derivative, by which the Gram matrix is multiplied


class _State(NamedTuple):
    step: Array
    round: Array
    point: _Point
    needs_eval: Array  # whether the point is yet to be evaluated
    in_float32: Array
    direction: Array
    length: Array  # the part of `direction` to try next; 1 after a step that was taken
    memory: Memory
    precond: _Preconditioner
    converged: Array
    active: Array
    history: Array


@dataclass(frozen=True)
class Lbfgs:
    route: ClassVar[str] = "lbfgs"
    exact: ClassVar[bool] = True
    closed_form: ClassVar[bool] = False

    def suits(self, loss: Loss) -> bool:
        return True

    def solve(self, task: Task) -> Solution:
        space, start = rowspace.row_space(task), start_of(task.design, task.loss)
        solution = _Search(task, space, start).minimum()
        theta = from_directions(solution.theta, space)
        solution = solution._replace(theta=theta, status=mark_unbounded(solution.status, theta, task, space, start))
        return rowspace.finished(rowspace.least_norm_with_intercept(solution, space, task), space)

    def flops(self, rows: Any, terms: Any, lanes: int, classes: int) -> Any:
        return iterative_flops(TYPICAL_STEPS, rows, terms, lanes, classes)


class _Search:
    """For one task, in the directions of its row space."""

    def __init__(self, task: Task, space: RowSpace, start: Constant) -> None:
        self.task, self.loss = task, task.loss
        terms = 1 + len(space.s)
        self.plan = plan_for(task, terms)
        self.tiles = rotated(task.design, space.q, self.plan.tiles)
        self.float32_tiles = tiling.as_float32(self.tiles) if self.plan.starts_in_float32 else None
        self.is_empty = rowspace.is_empty(task.design, space)
        self.start = start.theta(task.design, terms)
        self.floor = curvature.cost_floor(start, task.tol)
        self.eps = jnp.finfo(self.start.dtype).eps

        def for_each_class(by_term: Array) -> Array:
            return jnp.broadcast_to(by_term, self.start.shape).ravel()

        self.gram = for_each_class(jnp.pad(space.s**2, (1, 0), constant_values=1))
        self.penalised = for_each_class(jnp.arange(terms) > 0) / task.design.m

    def minimum(self) -> Solution:
        lams, lanes = self.task.lams, self.plan.lanes
        padded = jnp.pad(lams, (0, -len(lams) % lanes), mode="edge")
        wanted = jnp.diff(padded, prepend=-1) != 0  # a lane that repeats the one before is padding
        empty = None if self.plan.hessian_steps is None else curvature.empty_curvature(self.start)
        gram_scale = jnp.full(lanes, 1 / len(self.start) if self.loss == SOFTMAX else 1 / 4, lams.dtype)  # at θ = 0
        warm_start = (self.start.ravel(), _Preconditioner(empty, jnp.asarray(self.plan.starts_from_gram), gram_scale))

        def group(warm_start: tuple[Array, _Preconditioner], lams_and_wanted: tuple[Array, Array]) -> tuple[Any, Any]:
            last = self._descend(*warm_start, *lams_and_wanted)
            theta, value, error, gradient = last.point
            found = Solution(theta, norms(gradient), status_of(last.converged, value), error=error)
            precond = last.precond._replace(gram_scale=jnp.full_like(gram_scale, last.precond.gram_scale[0]))
            return (jnp.where(last.converged[0], theta[0], warm_start[0]), precond), (found, last.history)

        if len(padded) == lanes:
            found, history = group(warm_start, (padded, wanted))[1]
        else:
            groups = (padded.reshape(-1, lanes), wanted.reshape(-1, lanes))
            by_group, histories = lax.scan(group, warm_start, groups, reverse=True)[1]
            found, history = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:])[: len(lams)], by_group), histories[0]
        return found._replace(theta=found.theta.reshape(len(lams), *self.start.shape), history=history[..., None])

    def _descend(self, theta: Array, precond: _Preconditioner, lams: Array, wanted: Array) -> _State:
        zeros, count = jnp.zeros((len(lams), len(theta)), theta.dtype), jnp.zeros((), jnp.int32)
        by_lane = jnp.zeros_like(lams)
        first = _State(
            step=count,
            round=count,
            point=_Point(zeros + theta, by_lane, by_lane, zeros),
            needs_eval=jnp.asarray(True),
            in_float32=jnp.asarray(self.plan.starts_in_float32),
            direction=zeros,
            length=by_lane + 1,
            memory=Memory.empty(zeros),
            precond=precond,
            converged=jnp.zeros_like(wanted),
            active=wanted,
            history=jnp.full((MAX_STEPS, 2), jnp.nan, theta.dtype),
        )

        def is_running(s: _State, until: Any) -> Array:
            return anywhere(s.active.any()) & (s.step < until)

        def step(s: _State) -> _State:
            return self._try_step(self._find_direction(s, lams, wanted), lams)

        def one_round(s: _State) -> _State:
            s = s._replace(precond=self._with_new_hessian(s, lams), memory=s.memory._replace(added=count))
            until = jnp.minimum(s.step + s.needs_eval + self._steps_in(s.round), MAX_STEPS)
            s = lax.while_loop(lambda s: is_running(s, until), step, s)
            return s._replace(round=s.round + 1)

        return lax.while_loop(lambda s: is_running(s, MAX_STEPS), one_round, first)

    def _steps_in(self, round: Array) -> Any:
        """A Hessian is taken once the steps since the last have cost as much as it does."""
        if self.plan.hessian_steps is None:
            return MAX_STEPS
        short = PAIRS if self.loss == SQUARED else 2 if self.plan.starts_from_gram else 1
        return jnp.maximum(jnp.where(round < SHORT_ROUNDS, short, PAIRS), self.plan.hessian_steps).astype(round.dtype)

    def _with_new_hessian(self, s: _State, lams: Array) -> _Preconditioner:
        if self.plan.hessian_steps is None:
            return s.precond

        def new() -> _Preconditioner:
            # The middle of the lanes still running, so the Hessian follows the slow ones until each has had one.
            lane = jnp.argmax(2 * jnp.cumsum(s.active) > s.active.sum())
            theta = s.point.theta[lane].reshape(self.start.shape)
            blocks = self._in_precision(
                s.round < FLOAT32_ROUNDS, lambda tiles: curvature.hessian(theta, tiles, self.loss)
            )
            found = curvature.inverted(blocks, lams[lane], self.task.design.m, self.is_empty, len(self.task.lams) > 1)
            has_failed = self.plan.starts_from_gram & ~jnp.isfinite(found.vectors.sum())
            return _Preconditioner(found, has_failed, s.precond.gram_scale)

        return lax.cond(s.round > 0, new, lambda: s.precond) if self.plan.starts_from_gram else new()

    def _in_precision(self, in_float32: Array, compute: Callable[[Tiles], Any]) -> Any:
        float32_tiles = self.float32_tiles
        if float32_tiles is None:
            return compute(self.tiles)
        return lax.cond(in_float32, lambda: compute(float32_tiles), lambda: compute(self.tiles))

    def _precondition(self, precond: _Preconditioner, lams: Array, vector: Array) -> Array:
        def by_gram() -> Array:
            return vector / (precond.gram_scale[:, None] * self.gram + lams[:, None] * self.penalised)

        def by_hessian() -> Array:
            assert precond.curvature is not None
            return precond.curvature.apply(vector, lams)

        if precond.curvature is None:
            return by_gram()
        return lax.cond(precond.is_gram, by_gram, by_hessian) if self.plan.starts_from_gram else by_hessian()

    def _find_direction(self, s: _State, lams: Array, wanted: Array) -> _State:
        """Find each lane's direction, and stop the lanes that have converged or cannot."""
        value, gradient = s.point.value, s.point.gradient
        direction = -s.memory.apply(gradient, lambda vector: self._precondition(s.precond, lams, vector))
        if self.loss == SOFTMAX:
            by_class = direction.reshape(len(lams), *self.start.shape)
            direction = (by_class - by_class.mean(1, keepdims=True)).reshape(direction.shape)
        decrement, was_taken = jnp.abs(dot(gradient, direction)), s.length == 1

        is_small = decrement <= self.task.tol**2 * (jnp.abs(value) + self.floor)
        is_stuck = ~jnp.isfinite(value) | (s.length < self.eps**2)
        has_its_hessian = True if s.precond.curvature is None else s.precond.is_gram | (lams == s.precond.curvature.lam)
        is_stuck |= has_its_hessian & ~jnp.isfinite(decrement)
        if not self.task.conditions.penalised:
            # Another lane's λ can hide the flattest directions of λ = 0, so that lane waits for a Hessian at λ = 0.
            is_small &= (lams > 0) | has_its_hessian
            if self.loss in (LOGISTIC, SOFTMAX):
                is_separated = value < SEPARATED_COST * self.floor  # every row is classified with certainty
                is_stuck |= (lams == 0) & is_separated

        is_tested = s.active & ~s.needs_eval
        s = s._replace(
            direction=jnp.where(was_taken[:, None], jnp.where(jnp.isfinite(direction), direction, 0), s.direction),
            converged=s.converged | (is_tested & is_small & ~s.in_float32),
            active=s.active & ~(is_tested & (is_small | is_stuck)),
        )
        if not self.plan.starts_in_float32:
            return s
        threshold = jnp.where(was_taken, FLOAT32_DECREMENT, FLOAT32_NEAR_DECREMENT)
        is_float32_done = (decrement <= threshold) | (s.step > MOST_FLOAT32_STEPS)
        active = s.active & ~(is_tested & is_float32_done & s.in_float32)
        ends = s.in_float32 & ~active.any()
        return s._replace(
            active=active | (ends & wanted), needs_eval=s.needs_eval | ends, in_float32=s.in_float32 & ~ends
        )

    def _evaluate(self, theta: Array, lams: Array, tiles: Tiles) -> _Point:
        def cost_and_error(theta: Array, lam: Array, tile: Design) -> tuple[Array, Array]:
            theta = theta.reshape(self.start.shape)
            return cost(theta, lam, tile, self.loss), error(theta, tile, self.loss)

        by_lane = jax.vmap(jax.value_and_grad(cost_and_error, has_aux=True), (0, 0, None))
        # The penalty is divided evenly among the tiles.
        at, parts = (array.astype(tiles.stack.columns.dtype) for array in (theta, lams / tiles.used))
        zero = ((jnp.zeros_like(lams), jnp.zeros_like(lams)), jnp.zeros_like(theta))
        (value, mean_loss), gradient = tiles.total(lambda tile: by_lane(at, parts, tile), zero)
        return _Point(theta, value, mean_loss, gradient)

    def _try_step(self, s: _State, lams: Array) -> _State:
        current, is_moving = s.point, anywhere(s.active.any())
        theta_diff = jnp.where((s.active & ~s.needs_eval)[:, None], s.length[:, None] * s.direction, 0)

        def evaluated() -> _Point:
            return self._in_precision(
                s.in_float32, lambda tiles: self._evaluate(current.theta + theta_diff, lams, tiles)
            )

        trial = lax.cond(is_moving, evaluated, lambda: current)
        slope, new_slope = dot(current.gradient, theta_diff), dot(trial.gradient, theta_diff)
        rise = trial.value - current.value
        # Near the minimum the cost's change is lost in rounding, so use the approximate Wolfe condition.
        rounding = jnp.where(s.in_float32, jnp.finfo(jnp.float32).eps ** 0.75, self.eps**0.75).astype(rise.dtype)
        is_flat = rise <= rounding * (jnp.abs(current.value) + self.floor / self.task.tol)
        is_good = (rise <= ARMIJO * slope) | (is_flat & (new_slope <= -WOLFE * slope))
        taken = s.needs_eval | (is_good & jnp.isfinite(new_slope))
        shorter = jnp.where(jnp.isfinite(rise), jnp.clip(slope / (2 * (slope - rise)), *BACKTRACK), BACKTRACK[0])
        usable = taken & (new_slope - slope > -LEAST_CURVATURE * slope) & ~s.needs_eval

        grad_diff = trial.gradient - current.gradient
        point = jax.tree.map(lambda new, old: jnp.where(taken, new.T, old.T).T, trial, current)
        record = jnp.where(is_moving, jnp.stack([point.value[0], jnp.linalg.norm(point.gradient[0])]), jnp.nan)
        return s._replace(
            step=s.step + 1,
            point=point,
            needs_eval=jnp.asarray(False),
            length=jnp.where(taken, 1, s.length * shorter),
            memory=s.memory.with_pair(theta_diff, grad_diff, usable),
            precond=self._rescaled(s.precond, lams, theta_diff, grad_diff, usable),
            history=lax.dynamic_update_index_in_dim(s.history, record, s.step, 0),
        )

    def _rescaled(
        self, precond: _Preconditioner, lams: Array, theta_diff: Array, grad_diff: Array, usable: Array
    ) -> _Preconditioner:
        """Barzilai and Borwein's scaling from the last step, for the loss's part of the Hessian."""
        if not self.plan.starts_from_gram:
            return precond
        penalty = lams[:, None] * self.penalised
        grad_diff -= penalty * theta_diff
        weighed = grad_diff / (precond.gram_scale[:, None] * self.gram + penalty)
        gram_scale = dot(grad_diff, weighed) / dot(self.gram * theta_diff, weighed)
        return precond._replace(
            gram_scale=jnp.where(usable & (gram_scale > 0), jnp.minimum(gram_scale, 1), precond.gram_scale)
        )
